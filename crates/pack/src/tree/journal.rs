//! The units that are on the disk, so that a pack that stopped, or another part, need not write them again.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use patchlens_formats::zarr::Manifest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Output, Result, commit};

const EXTENSION: &str = "journal";

/// Units are flushed and recorded once they have cost this much.
const BATCH_BYTES: u64 = 32 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Line {
    /// The dataset's folder within the finished work.
    pub(super) dataset: String,
    pub(super) start: Vec<u64>,
    /// For each leaf, its metadata and the shards that were written.
    pub(super) arrays: Vec<(Value, Manifest)>,
}

pub(super) struct Journal {
    path: PathBuf,
    earlier: HashMap<String, Vec<Line>>,
    pending: Vec<u8>,
    files: Vec<PathBuf>,
    cost_bytes: u64,
}

impl Journal {
    /// Each run has a file of its own, whose last line may be torn.
    pub(super) fn open(output: &Output) -> Self {
        let entries =
            output.earlier_work().and_then(|done| std::fs::read_dir(done).ok()).into_iter().flatten().flatten();
        let mut paths = Vec::from_iter(
            entries.map(|entry| entry.path()).filter(|path| path.extension() == Some(EXTENSION.as_ref())),
        );
        paths.sort();
        let mut earlier = HashMap::<_, Vec<Line>>::new();
        for text in paths.iter().filter_map(|path| std::fs::read(path).ok()) {
            for line in text.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Line>(line).ok()) {
                earlier.entry(line.dataset.clone()).or_default().push(line);
            }
        }
        let path = output.done().join(commit::unique_name()).with_extension(EXTENSION);
        Self { path, earlier, pending: Vec::new(), files: Vec::new(), cost_bytes: 0 }
    }

    /// The latest line for each of a dataset's units, by where it starts.
    pub(super) fn earlier(&self, dataset: &str) -> HashMap<Vec<u64>, Line> {
        self.earlier.get(dataset).into_iter().flatten().map(|line| (line.start.clone(), line.clone())).collect()
    }

    pub(super) fn add(&mut self, line: &Line, files: Vec<PathBuf>, cost_bytes: u64) -> Result<()> {
        self.pending.extend(format!("{}\n", serde_json::json!(line)).into_bytes());
        self.files.extend(files);
        self.cost_bytes += cost_bytes;
        if self.cost_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        commit::flush(&self.files)?;
        let mut file =
            std::fs::File::options().create(true).append(true).open(&self.path).map_err(Error::writing(&self.path))?;
        file.write_all(&self.pending).and_then(|()| file.sync_all()).map_err(Error::writing(&self.path))?;
        self.forget();
        Ok(())
    }

    /// Drops what has not been recorded, as something else now stands for it.
    pub(super) fn forget(&mut self) {
        (self.pending, self.files, self.cost_bytes) = Default::default();
    }
}

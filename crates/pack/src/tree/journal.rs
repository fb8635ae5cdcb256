//! Records which units of work are on the disk, so that a resumed pack, or the merge of its parts, need not write them
//! again. A unit is one shard's worth of an HDF5 dataset, or all of it; see `units`.
//!
//! Each run appends to a journal file of its own among the finished work, with one line of JSON for each unit.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use patchlens_formats::zarr::{ArraySpec, Manifest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::disk;
use crate::error::{Error, Result};
use crate::output::Output;

const EXTENSION: &str = "journal";

/// Units are flushed to the disk and recorded in batches, whenever their total cost, in bytes, reaches this.
const BATCH_COST: u64 = 32 << 20;

/// The record of one unit that has been written.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct JournalEntry {
    /// The dataset's folder within the finished work.
    pub(super) dataset: String,
    /// Where the unit starts in the dataset.
    pub(super) start: Vec<u64>,
    /// What was written for each of the arrays that the dataset becomes.
    pub(super) arrays: Vec<WrittenShards>,
}

/// The shards that one unit wrote for one array. In the journal it is the pair `[metadata, manifest]`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "(Value, Manifest)", into = "(Value, Manifest)")]
pub(super) struct WrittenShards {
    /// The array's spec as JSON.
    pub(super) metadata: Value,
    pub(super) manifest: Manifest,
}

impl From<(Value, Manifest)> for WrittenShards {
    fn from((metadata, manifest): (Value, Manifest)) -> Self {
        Self { metadata, manifest }
    }
}

impl From<WrittenShards> for (Value, Manifest) {
    fn from(shards: WrittenShards) -> Self {
        (shards.metadata, shards.manifest)
    }
}

impl JournalEntry {
    /// The spec that each array was written with, or `None` if any does not parse.
    pub(super) fn specs(&self) -> Option<Vec<ArraySpec>> {
        self.arrays.iter().map(|array| ArraySpec::from_json(&array.metadata).ok()).collect()
    }

    /// Whether each array's folder, in `folders`, still has the unit's shards at their full sizes.
    pub(super) fn is_on_disk(&self, folders: &[PathBuf]) -> bool {
        folders.iter().zip(&self.arrays).all(|(folder, array)| {
            let is_complete =
                |key: &str, size_bytes| folder.join(key).metadata().is_ok_and(|file| file.len() == size_bytes);
            array.manifest.iter().all(|(key, &size_bytes)| is_complete(key, size_bytes))
        })
    }
}

/// The journals of earlier runs, and this run's own.
pub(super) struct Journal {
    /// This run's file.
    path: PathBuf,
    /// The entries of earlier runs, by their datasets and from the oldest to the newest.
    earlier: HashMap<String, Vec<JournalEntry>>,
    pending: PendingBatch,
}

/// The units that have been written and not yet recorded.
#[derive(Default)]
struct PendingBatch {
    lines: Vec<u8>,
    /// The shards that must be on the disk before the lines may be.
    shard_files: Vec<PathBuf>,
    cost: u64,
}

impl Journal {
    /// Reads the journals of earlier runs. A line that does not parse, such as a truncated last line, is ignored.
    pub(super) fn open(output: &Output) -> Self {
        let mut paths: Vec<PathBuf> = output.earlier_work().iter().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension() == Some(EXTENSION.as_ref()));
        paths.sort();
        let mut earlier = HashMap::<_, Vec<JournalEntry>>::new();
        for text in paths.iter().filter_map(|path| std::fs::read(path).ok()) {
            for line in text.split(|&byte| byte == b'\n') {
                if let Ok(entry) = serde_json::from_slice::<JournalEntry>(line) {
                    earlier.entry(entry.dataset.clone()).or_default().push(entry);
                }
            }
        }
        let path = output.done_folder().join(disk::unique_name()).with_extension(EXTENSION);
        Self { path, earlier, pending: PendingBatch::default() }
    }

    /// The newest entry of an earlier run for each of a dataset's units, by where the unit starts.
    pub(super) fn earlier_entries(&self, dataset: &str) -> HashMap<Vec<u64>, JournalEntry> {
        let entries = self.earlier.get(dataset).into_iter().flatten();
        entries.map(|entry| (entry.start.clone(), entry.clone())).collect()
    }

    /// Adds a unit that has been written to `shard_files`. It is recorded with the next batch.
    pub(super) fn add(&mut self, entry: &JournalEntry, shard_files: Vec<PathBuf>, cost: u64) -> Result<()> {
        self.pending.lines.extend(format!("{}\n", serde_json::json!(entry)).into_bytes());
        self.pending.shard_files.extend(shard_files);
        self.pending.cost += cost;
        if self.pending.cost >= BATCH_COST { self.flush() } else { Ok(()) }
    }

    /// Waits until the pending units are on the disk, and then records them.
    pub(super) fn flush(&mut self) -> Result<()> {
        disk::flush(&self.pending.shard_files)?;
        let append = || {
            let mut file = std::fs::File::options().create(true).append(true).open(&self.path)?;
            file.write_all(&self.pending.lines)?;
            file.sync_all()
        };
        append().map_err(Error::writing(&self.path))?;
        self.discard_pending();
        Ok(())
    }

    /// Drops the units that have not been recorded, for when their whole file has been recorded as finished.
    pub(super) fn discard_pending(&mut self) {
        self.pending = PendingBatch::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_has_a_pair_for_each_array() {
        let line = r#"{"dataset":"a/b","start":[0,8],"arrays":[[{"shape":[4]},{"c.0":21}]]}"#;
        let entry: JournalEntry = serde_json::from_str(line).unwrap();
        assert_eq!(entry.arrays[0].manifest["c.0"], 21);
        assert_eq!(serde_json::to_string(&entry).unwrap(), line);
    }
}

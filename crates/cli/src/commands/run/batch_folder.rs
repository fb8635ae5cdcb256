//! The folder into which `patchlens run --output` writes its batches, one numbered `.npz` file for each.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use patchlens_engine::Error;
use patchlens_recipe::Batch;

/// A folder that held no batches when the run began.
pub(super) struct BatchFolder(PathBuf);

impl BatchFolder {
    /// Makes the folder if need be. It refuses one that has batches already, since those would be taken for this run's,
    /// and are not ours to delete.
    pub(super) fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).with_context(|| format!("{}: cannot make the folder", path.display()))?;
        let is_batch = |name: &str| name.starts_with("batch-") && name.ends_with(".npz");
        if fs::read_dir(path)?.flatten().any(|entry| is_batch(&entry.file_name().to_string_lossy())) {
            let refusal = "batches are already there; remove them, or choose another folder";
            return Err(Error::request(format!("{}: {refusal}", path.display())).into());
        }
        Ok(Self(path.to_owned()))
    }

    /// Writes a batch under a temporary name and then renames it, so that a file with a batch's name is always
    /// complete.
    pub(super) fn write(&self, number: u64, batch: &Batch) -> Result<()> {
        let path = self.0.join(format!("batch-{number:06}.npz"));
        let unfinished = path.with_added_extension("unfinished");
        let written = write_npz(batch, &unfinished).and_then(|()| fs::rename(&unfinished, &path));
        if written.is_err() {
            // Cleaning up is best effort. The write's error is the one to report.
            fs::remove_file(&unfinished).ok();
        }
        written.with_context(|| format!("{}: cannot write", path.display()))
    }
}

fn write_npz(batch: &Batch, path: &Path) -> io::Result<()> {
    let file = BufWriter::new(File::create(path)?);
    let written = batch.write_npz(DeferringWriter { file, outcome: Ok(()), position: 0, size_bytes: 0 })?;
    let DeferringWriter { mut file, outcome, .. } = written;
    outcome.and_then(|()| file.flush())
}

/// A file that keeps its first error for later, and from then on only pretends to be written. The zip library would
/// otherwise try once more to finish the file, and print that failure itself.
struct DeferringWriter {
    file: BufWriter<File>,
    outcome: io::Result<()>,
    position: u64,
    size_bytes: u64,
}

impl Write for DeferringWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.outcome.is_ok() {
            self.outcome = self.file.write_all(bytes);
        }
        self.position += bytes.len() as u64;
        self.size_bytes = self.size_bytes.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for DeferringWriter {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(offset) => self.size_bytes.saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
        };
        if self.outcome.is_ok() && position != self.position {
            self.outcome = self.file.seek(SeekFrom::Start(position)).map(drop);
        }
        self.position = position;
        Ok(position)
    }
}

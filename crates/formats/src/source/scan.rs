//! Reading a little of very many local files, such as each header in a tar file or the class of each sample.
//!
//! Opening a file and checking its version cost far more than such a read. So for as long as a [`Scan`] lives, it keeps
//! the files open, and each serves small reads from a window of its bytes. The window was read from the file's pinned
//! version, like any other bytes.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, Weak};

use super::{Blob, LocalPath};
use crate::Result;
use crate::lock::lock;

/// A window starts at this size, and doubles for as long as the reads move on in small steps.
const MIN_WINDOW_BYTES: usize = 4 << 10;
const MAX_WINDOW_BYTES: usize = 32 << 10;

/// Samples that follow one another by their ids may lie in any of the archives, so many of those are kept.
const MAX_KEPT_ARCHIVES: usize = 1024;

/// Any other file is wanted only while its sample is looked at.
const MAX_KEPT_FILES: usize = 8;

/// The files that are kept open during one pass over a source. Dropping it ends the pass.
#[derive(Default)]
pub struct Scan {
    kept: Mutex<KeptFiles>,
}

#[derive(Default)]
struct KeptFiles {
    archives: HashMap<String, Arc<dyn Blob>>,
    /// The other files, with the latest first.
    recent: VecDeque<RecentFile>,
}

struct RecentFile {
    key: String,
    blob: Arc<dyn Blob>,
}

impl Scan {
    /// The archive at `key`, which `open` is asked for unless it has been kept.
    pub(super) fn archive(
        self: &Arc<Self>,
        key: &str,
        open: impl FnOnce() -> Result<Arc<dyn Blob>>,
    ) -> Result<Arc<dyn Blob>> {
        if let Some(blob) = lock(&self.kept).archives.get(key) {
            return Ok(blob.clone());
        }
        let blob = self.reading_ahead(open()?);
        if blob.local_path().is_some() {
            let mut kept = lock(&self.kept);
            if kept.archives.len() >= MAX_KEPT_ARCHIVES {
                kept.archives.clear();
            }
            kept.archives.insert(key.into(), blob.clone());
        }
        Ok(blob)
    }

    /// As [`Self::archive`], for any other file.
    pub(super) fn file(
        self: &Arc<Self>,
        key: &str,
        open: impl FnOnce() -> Result<Arc<dyn Blob>>,
    ) -> Result<Arc<dyn Blob>> {
        if let Some(recent) = lock(&self.kept).recent.iter().find(|recent| recent.key == key) {
            return Ok(recent.blob.clone());
        }
        let blob = self.reading_ahead(open()?);
        if blob.local_path().is_some() {
            let mut kept = lock(&self.kept);
            kept.recent.truncate(MAX_KEPT_FILES - 1);
            kept.recent.push_front(RecentFile { key: key.into(), blob: blob.clone() });
        }
        Ok(blob)
    }

    /// Gives a local file a window. A remote one is left as it is, since it decides for itself what to fetch.
    pub(super) fn reading_ahead(self: &Arc<Self>, file: Arc<dyn Blob>) -> Arc<dyn Blob> {
        if file.local_path().is_none() {
            return file;
        }
        Arc::new(ReadAhead { file, scan: Arc::downgrade(self), window: Mutex::default() })
    }
}

/// A local file that reads ahead until its scan ends.
struct ReadAhead {
    file: Arc<dyn Blob>,
    scan: Weak<Scan>,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Window {
    offset: u64,
    bytes: Vec<u8>,
    has_read_start: bool,
}

impl Window {
    fn get(&self, offset: u64, len: usize) -> Option<&[u8]> {
        let start = usize::try_from(offset.checked_sub(self.offset)?).ok()?;
        self.bytes.get(start..start.checked_add(len)?)
    }

    /// Reads the window anew from `offset`, after which the file has `bytes_left`.
    fn move_to(&mut self, file: &dyn Blob, offset: u64, bytes_left: u64) -> Result<()> {
        let reach = self.offset + (self.bytes.len() + MIN_WINDOW_BYTES) as u64;
        let is_small_step = (self.offset..reach).contains(&offset);
        let wanted_bytes = if is_small_step { 2 * self.bytes.len() } else { 0 };
        let size_bytes = bytes_left.min(wanted_bytes.clamp(MIN_WINDOW_BYTES, MAX_WINDOW_BYTES) as u64);
        self.offset = offset;
        self.bytes.resize(size_bytes as usize, 0);
        let read = file.read_at(offset, &mut self.bytes);
        if read.is_err() {
            self.bytes.clear();
        }
        read
    }
}

impl Blob for ReadAhead {
    fn name(&self) -> &str {
        self.file.name()
    }

    fn size_bytes(&self) -> Result<u64> {
        self.file.size_bytes()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let bytes_left = self.size_bytes()?.saturating_sub(offset);
        let fits_window = (1..=bytes_left.min(MIN_WINDOW_BYTES as u64)).contains(&(buffer.len() as u64));
        if !fits_window || self.scan.strong_count() == 0 {
            return self.file.read_at(offset, buffer);
        }
        let mut window = lock(&self.window);
        // The file tells by the size of this read whether it has a header, whose checksum it then keeps.
        if offset == 0 && !window.has_read_start {
            window.has_read_start = true;
            return self.file.read_at(offset, buffer);
        }
        if let Some(bytes) = window.get(offset, buffer.len()) {
            buffer.copy_from_slice(bytes);
            return Ok(());
        }
        window.move_to(&*self.file, offset, bytes_left)?;
        buffer.copy_from_slice(&window.bytes[..buffer.len()]);
        Ok(())
    }

    fn local_path(&self) -> Option<LocalPath<'_>> {
        self.file.local_path()
    }

    fn stamp(&self) -> Result<[u64; 2]> {
        self.file.stamp()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Folder, Source};

    const FILE_BYTES: usize = 100_000;

    /// A folder with the file `a`, whose contents are returned too.
    fn folder_with_file() -> (tempfile::TempDir, Vec<u8>) {
        let folder = tempfile::tempdir().unwrap();
        let contents: Vec<u8> = (0..FILE_BYTES).map(|index| (index * 7 % 251) as u8).collect();
        std::fs::write(folder.path().join("a"), &contents).unwrap();
        (folder, contents)
    }

    #[test]
    fn any_sequence_of_reads_gives_the_bytes_of_the_file() {
        let (folder, contents) = folder_with_file();
        let scan = Arc::new(Scan::default());
        let blob = scan.reading_ahead(Folder::open(folder.path()).unwrap().open("a").unwrap());
        for step in [1, 511, 4096, 5000, 40_000, FILE_BYTES - 700] {
            for number in 0..300 {
                let offset = number * step % FILE_BYTES;
                let mut bytes = vec![0; number * 613 % 5000];
                let read = blob.read_at(offset as u64, &mut bytes);
                assert_eq!(read.ok().map(|()| &bytes[..]), contents.get(offset..offset + bytes.len()));
            }
        }
    }

    #[test]
    fn a_file_that_changes_gives_its_old_bytes_or_an_outage() {
        let (folder, contents) = folder_with_file();
        let scan = Arc::new(Scan::default());
        let blob = scan.reading_ahead(Folder::open(folder.path()).unwrap().with_snapshot().open("a").unwrap());
        let mut bytes = [0; 8];
        blob.read_at(100, &mut bytes).unwrap();
        std::fs::write(folder.path().join("a"), vec![0; FILE_BYTES + 1]).unwrap();
        blob.read_at(200, &mut bytes).unwrap();
        assert_eq!(bytes, contents[200..208]);
        for offset in [50_000, 50_008, 200] {
            assert!(blob.read_at(offset, &mut bytes).unwrap_err().is_outage());
        }
    }
}

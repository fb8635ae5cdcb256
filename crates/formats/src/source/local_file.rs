//! A file on this computer as a blob, which gives the bytes of one version of the file or else an error.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::descriptor::{self, Descriptor};
use super::snapshot::{Pin, Snapshot, changed};
use super::version::{Difference, Version};
use super::{Blob, LocalPath};
use crate::lock::lock;
use crate::zarr::checksum;
use crate::{Error, Result, extension};

/// This many of a file's first bytes are compared when its metadata leaves open whether it has changed.
const HEAD_BYTES: u64 = 4 << 10;

/// Files with these extensions may grow while they are read, as the logs of a training run do. Nothing reads them by
/// offsets that it has kept, so their versions are not compared.
const LOG_EXTENSIONS: [&str; 3] = ["jsonl", "log", "txt"];

/// Where a local file lies.
pub(super) struct FileLocation {
    pub(super) path: PathBuf,
    pub(super) key: String,
    pub(super) source_root: PathBuf,
    pub(super) snapshot: Option<Arc<Snapshot>>,
}

impl FileLocation {
    fn open(&self) -> Result<File> {
        let error = match descriptor::open(&self.path) {
            Ok(file) => return Ok(file),
            Err(cause) => self.error(cause),
        };
        if let Some(snapshot) = &self.snapshot
            && !error.is_outage()
        {
            snapshot.check_absence(&self.key)?;
        }
        Err(error)
    }

    fn version_of(&self, file: &File) -> Result<Version> {
        Ok(Version::of(&file.metadata().map_err(|cause| self.error(cause))?))
    }

    fn error(&self, cause: io::Error) -> Error {
        Error::io(self.path.display(), cause)
    }
}

pub(super) struct LocalFile {
    name: String,
    location: FileLocation,
    /// The version whose bytes this blob gives.
    version: Version,
    is_log: bool,
    head_checksum: OnceLock<u32>,
    state: Mutex<OpenState>,
}

struct OpenState {
    descriptor: Descriptor,
    /// The latest version that was found to have the same contents as the first.
    accepted: Version,
}

impl LocalFile {
    pub(super) fn open(location: FileLocation) -> Result<Self> {
        let file = Arc::new(location.open()?);
        let found = location.version_of(&file)?;
        let is_log = LOG_EXTENSIONS.contains(&extension(&location.key).as_str());
        let Pin { version, head_checksum } = match &location.snapshot {
            Some(snapshot) if !is_log => snapshot.pin_for(&location.key, found)?,
            _ => Pin { version: found, head_checksum: None },
        };
        let opened = Self {
            name: location.path.display().to_string(),
            location,
            version,
            is_log,
            head_checksum: head_checksum.map(OnceLock::from).unwrap_or_default(),
            state: Mutex::new(OpenState { descriptor: Descriptor::keep(&file), accepted: version }),
        };
        opened.require_same_contents(&file, found)?;
        Ok(opened)
    }

    /// The open file. If its descriptor has been closed, whatever is at its path now is opened, and must be checked.
    fn file(&self) -> Result<Arc<File>> {
        if let Some(file) = lock(&self.state).descriptor.file() {
            return Ok(file);
        }
        let file = Arc::new(self.location.open()?);
        lock(&self.state).descriptor = Descriptor::keep(&file);
        Ok(file)
    }

    /// Fails unless `file`, whose version is `found`, holds what it did when it was first seen.
    fn require_same_contents(&self, file: &File, found: Version) -> Result<()> {
        if self.is_log || found == lock(&self.state).accepted {
            return Ok(());
        }
        let is_same = match (found.difference_from(&self.version), self.head_checksum.get()) {
            (Difference::Contents, _) => false,
            (Difference::Status, Some(&expected)) => self.read_head_checksum(file)? == expected,
            (Difference::Status | Difference::None, _) => true,
        };
        if !is_same {
            return Err(changed(&self.location.path));
        }
        lock(&self.state).accepted = found;
        Ok(())
    }

    fn read_head_checksum(&self, file: &File) -> Result<u32> {
        let mut head = [0; HEAD_BYTES as usize];
        let head = &mut head[..self.version.size_bytes.min(HEAD_BYTES) as usize];
        read_exact_at(file, &self.name, 0, head)?;
        Ok(checksum(head))
    }

    /// Keeps the checksum of the file's first bytes, the first time that a header is read from them.
    fn remember_head(&self, file: &File) -> Result<()> {
        let Some(snapshot) = &self.location.snapshot else { return Ok(()) };
        if self.head_checksum.get().is_none() {
            let head_checksum = self.read_head_checksum(file)?;
            snapshot.record_head(&self.location.key, *self.head_checksum.get_or_init(|| head_checksum));
        }
        Ok(())
    }
}

impl Blob for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.version.size_bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let file = self.file()?;
        let mut read = read_exact_at(&file, &self.name, offset, buffer);
        // A file that is read whole has no offsets that could go stale, and a store's shard starts with no header.
        let is_header = offset == 0 && (buffer.len() as u64) < self.version.size_bytes.min(16 * HEAD_BYTES);
        if is_header && read.is_ok() {
            read = self.remember_head(&file);
        }
        // A write changes a file's time before its bytes, so a check after the read covers all that was read.
        self.require_same_contents(&file, self.location.version_of(&file)?)?;
        read
    }

    fn local_path(&self) -> Option<LocalPath<'_>> {
        Some(LocalPath { path: &self.location.path, folder: &self.location.source_root })
    }

    fn stamp(&self) -> Result<[u64; 2]> {
        Ok([self.version.size_bytes, self.version.modified])
    }
}

/// Fills `buffer` from `offset` of a file that messages call `name`.
pub(super) fn read_exact_at(file: &File, name: &str, offset: u64, buffer: &mut [u8]) -> Result<()> {
    positioned_read(file, offset, buffer).map_err(|cause| match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::truncated(name, offset + buffer.len() as u64),
        _ => Error::io(name, cause),
    })
}

/// A positioned read shares no cursor, so threads and forked processes may all use one handle.
#[cfg(unix)]
fn positioned_read(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

/// Without positioned reads, threads take turns to move a file's cursor.
#[cfg(not(unix))]
fn positioned_read(mut file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    use std::io::{Read, Seek};

    static CURSOR: Mutex<()> = Mutex::new(());
    let _cursor = lock(&CURSOR);
    file.seek(io::SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

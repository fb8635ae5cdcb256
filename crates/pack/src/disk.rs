//! The file operations of a pack, including those that must survive a kill or a power cut at any moment.

use std::fs::{self, DirEntry, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use patchlens_formats::Error as FormatError;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// Files are flushed from many threads, as requests that wait together share one write of the file system's journal.
const FLUSHING_THREADS: usize = 16;

/// Up to this many files are flushed on the calling thread.
const MAX_FLUSHED_IN_SEQUENCE: usize = 2;

/// Makes a folder, and any of its parents that are missing.
pub(crate) fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).map_err(Error::writing(folder))
}

/// The entries of a folder, ignoring any that cannot be read. A folder that is missing has none.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Deletes the file or folder at `path`, if there is one.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    match removed {
        Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::writing(path)(cause)),
        _ => Ok(()),
    }
}

/// Hard-links `to` to the file `from`, which must never change afterwards. On a file system without hard links, the
/// file is copied.
pub(crate) fn link(from: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    if fs::hard_link(from, to).is_ok() {
        return Ok(());
    }
    match fs::copy(from, to) {
        Ok(_) => Ok(()),
        Err(cause) if from.exists() => Err(Error::writing(to)(cause)),
        Err(cause) => Err(FormatError::io(from.display(), cause).into()),
    }
}

/// Starts writing a file to the disk, so that little is left for [`flush`] to wait for. Only `flush` reports a failure.
#[allow(unsafe_code)]
pub(crate) fn begin_flush(_file: &File) {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open, and the call takes no pointer.
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(_file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}

/// Waits until these files and folders are on the disk.
pub(crate) fn flush(paths: &[PathBuf]) -> Result<()> {
    if paths.len() <= MAX_FLUSHED_IN_SEQUENCE {
        return paths.iter().try_for_each(|path| flush_one(path));
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(FLUSHING_THREADS).build()?;
    pool.install(|| paths.par_iter().try_for_each(|path| flush_one(path)))
}

fn flush_one(path: &Path) -> Result<()> {
    if path.is_dir() {
        return flush_folder_entries(path);
    }
    // Windows and SMB flush a file only through a handle that may write to it.
    let flushed = match File::options().write(true).open(path) {
        // A shard that is linked from a write-protected store cannot be opened so, and was flushed when it was written.
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => Ok(()),
        opened => opened.and_then(|file| file.sync_all()),
    };
    flushed.map_err(Error::writing(path))
}

/// Waits until the names in a folder are on the disk. Not every system can do that, so only a full disk is an error.
fn flush_folder_entries(folder: &Path) -> Result<()> {
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(cause) if is_lack_of_room(&cause) => Err(Error::writing(folder)(cause)),
        _ => Ok(()),
    }
}

/// Whether a write failed because the disk is full, or the user's share of it is.
fn is_lack_of_room(cause: &std::io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}

/// Waits until a folder and everything in it is on the disk.
pub(crate) fn flush_folder(folder: &Path) -> Result<()> {
    let paths: std::io::Result<Vec<PathBuf>> =
        walkdir::WalkDir::new(folder).into_iter().map(|entry| Ok(entry?.into_path())).collect();
    flush(&paths.map_err(Error::writing(folder))?)
}

/// Renames a file or a folder, and waits until the new name is on the disk.
pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).map_err(Error::writing(to))?;
    match to.parent() {
        Some(parent) => flush_one(parent),
        None => Ok(()),
    }
}

/// Writes a JSON file atomically: after a crash, the file is either complete or as it was before.
pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let draft = path.with_added_extension(unique_name());
    let bytes = serde_json::to_vec(value).expect("every key is text");
    let write = || {
        let mut file = File::create(&draft)?;
        file.write_all(&bytes)?;
        file.sync_all()
    };
    if let Err(cause) = write() {
        // The write's error is the one to report.
        fs::remove_file(&draft).ok();
        return Err(Error::writing(path)(cause));
    }
    rename(&draft, path)
}

/// Reads a JSON file, or returns `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path).map_err(|cause| FormatError::io(path.display(), cause)) {
        Err(FormatError::Missing { .. }) => return Ok(None),
        read => read?,
    };
    serde_json::from_slice(&bytes)
        .map_err(|cause| FormatError::damaged(path.display(), format!("the file is damaged: {cause}")).into())
}

/// Makes a file name that no other process or computer has, and that sorts after those made earlier.
pub(crate) fn unique_name() -> String {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{:016x}-{:016x}", now.as_nanos(), RandomState::new().hash_one(now))
}

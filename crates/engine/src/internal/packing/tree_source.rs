//! Makes a location's HDF5 files available to libhdf5. That reads only local files, so remote ones are downloaded
//! first.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use patchlens_dataset::abridged;
use patchlens_formats::Blob;
use patchlens_pack::tree;
use tempfile::TempDir;

use super::PackObserver;
use crate::internal::{Location, Note};
use crate::{Error, Result};

const DOWNLOAD_STEP_BYTES: u64 = 16 << 20;

/// The HDF5 files of a location, on a disk.
pub struct Hdf5Tree {
    pub source: tree::TreeSource,
    /// The folder that holds the files if they were downloaded. Dropping it deletes them.
    pub downloads: Option<TempDir>,
}

impl Hdf5Tree {
    pub fn open(location: &Location, observer: &impl PackObserver) -> Result<Self> {
        let keys = location.source.keys()?;
        if !location.is_remote {
            let source = tree::TreeSource::open(&location.path)?.narrowed(location.source.name(), &keys);
            return Ok(Self { source, downloads: None });
        }

        let (hdf5_keys, other_keys): (Vec<String>, Vec<String>) =
            keys.into_iter().partition(|key| is_hdf5(location, key));
        let Some(first_key) = hdf5_keys.first() else {
            return Err(Error::other(format!("{}: there is no HDF5 file to mirror", location.path.display())));
        };
        if !other_keys.is_empty() {
            observer.note(Note::Remark(format!("left out what is not HDF5: {}", abridged(other_keys)).into()));
        }
        let folder = temporary_folder()?;
        download_all(location, &hdf5_keys, folder.path(), observer)?;
        let top = if location.is_file() { folder.path().join(first_key) } else { folder.path().to_owned() };
        let source = tree::TreeSource::open(&top)?.narrowed(location.source.name(), &hdf5_keys);
        Ok(Self { source, downloads: Some(folder) })
    }
}

pub(super) fn has_hdf5(location: &Location) -> bool {
    location.source.keys().unwrap_or_default().iter().any(|key| is_hdf5(location, key))
}

fn is_hdf5(location: &Location, key: &str) -> bool {
    location.source.open(key).is_ok_and(|file| tree::is_hdf5(&*file))
}

fn download_all(location: &Location, keys: &[String], folder: &Path, observer: &impl PackObserver) -> Result<()> {
    let files = keys.iter().map(|key| location.source.open(key)).collect::<Result<Vec<_>, _>>()?;
    let total_bytes = files.iter().map(|file| file.size_bytes()).sum::<Result<u64, _>>()?;
    let advance = observer.begin_download(total_bytes);
    for (key, file) in keys.iter().zip(files) {
        download(&*file, &folder.join(key), &advance)?;
    }
    Ok(())
}

fn download(remote: &dyn Blob, path: &Path, advance: &dyn Fn(u64)) -> Result<()> {
    let size_bytes = remote.size_bytes()?;
    let no_room = |cause: std::io::Error| {
        Error::other(format!("{}: cannot download it; set TMPDIR to somewhere with room: {cause}", remote.name()))
    };
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(no_room)?;
    }
    let mut file = File::create_new(path).map_err(no_room)?;
    for offset in (0..size_bytes).step_by(DOWNLOAD_STEP_BYTES as usize) {
        let mut bytes = vec![0; DOWNLOAD_STEP_BYTES.min(size_bytes - offset) as usize];
        remote.read_at(offset, &mut bytes)?;
        file.write_all(&bytes).map_err(no_room)?;
        advance(bytes.len() as u64);
    }
    Ok(())
}

/// Makes a folder that only this user can access, and that is deleted when it is dropped.
pub fn temporary_folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("patchlens-").tempdir().map_err(|cause| {
        Error::other(format!("cannot make a temporary folder; set TMPDIR to somewhere with room: {cause}"))
    })
}

//! A store is built beside its destination and renamed when whole, so a failed pack leaves nothing that looks like one.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_dataset::store::Store;
use patchlens_formats::Folder;

use crate::{Error, Result};

pub(crate) struct Staging {
    output: PathBuf,
    /// `OUTPUT.unfinished`, which holds a lock, the new store, and for a moment the one that it replaces.
    folder: PathBuf,
    store: PathBuf,
    _lock: File,
}

impl Staging {
    pub(crate) fn begin(source: &Path, output: &Path, overwrite: bool) -> Result<Self> {
        let is_vacant = !output.exists() || fs::read_dir(output).is_ok_and(|mut entries| entries.next().is_none());
        let is_store = || {
            output.is_dir()
                && Folder::open(output).is_ok_and(|folder| matches!(Store::open(Arc::new(folder)), Ok(Some(_))))
        };
        match is_vacant {
            false if !is_store() => return Err(Error::Occupied(output.to_owned())),
            false if !overwrite => return Err(Error::StoreExists(output.to_owned())),
            _ => {}
        }
        // Resolving gives `.` and a symbolic link the name of the real folder.
        let resolved =
            output.canonicalize().or_else(|_| std::path::absolute(output)).map_err(Error::writing(output))?;
        let resolved: PathBuf = resolved.components().collect();
        let folder = resolved.with_added_extension("unfinished");
        if source.canonicalize().is_ok_and(|source| source.starts_with(&resolved) || source.starts_with(&folder)) {
            return Err(Error::HoldsSource(output.to_owned()));
        }
        fs::create_dir_all(&folder).map_err(Error::writing(output))?;
        let (lock_path, store) = (folder.join("lock"), folder.join("store"));
        if !lock_path.exists() && fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::Occupied(folder));
        }
        let lock = File::create(&lock_path).map_err(Error::writing(output))?;
        // Some cluster file systems have no locks, and packing there must still work.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(Error::Busy(output.to_owned()));
        }
        if store.exists() {
            fs::remove_dir_all(&store).map_err(Error::writing(&store))?;
        }
        Ok(Self { output: resolved, folder, store, _lock: lock })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.store
    }

    pub(crate) fn publish(self) -> Result<()> {
        let replaced = self.folder.join("replaced");
        if self.output.exists() {
            fs::rename(&self.output, &replaced).map_err(Error::writing(&self.output))?;
        }
        let published = fs::rename(&self.store, &self.output);
        if published.is_err() && replaced.exists() {
            fs::rename(&replaced, &self.output).map_err(Error::writing(&self.output))?;
        }
        published.map_err(Error::writing(&self.output))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed is named `.unfinished`, and the next pack clears it.
        fs::remove_dir_all(&self.folder).ok();
    }
}

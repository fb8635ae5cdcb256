//! The lock files that keep two packs from writing one store at the same time.

use std::fs::{File, TryLockError};
use std::path::Path;

use same_file::Handle;

/// Whether other processes may hold the same lock.
#[derive(Clone, Copy)]
pub(crate) enum LockMode {
    Exclusive,
    Shared,
}

/// Locks the file at `path`, making it if need be, until the result is dropped. Returns `None` if another pack holds
/// the lock.
pub(crate) fn try_lock(path: &Path, mode: LockMode) -> std::io::Result<Option<File>> {
    let file = File::options().read(true).append(true).create(true).open(path)?;
    let attempt = match mode {
        LockMode::Exclusive => file.try_lock(),
        LockMode::Shared => file.try_lock_shared(),
    };
    // Other errors are ignored: some cluster file systems have no locks, and packing there must still work.
    let is_busy = matches!(attempt, Err(TryLockError::WouldBlock));
    // A pack that was just ending may have deleted the file after we opened it. So check that the path still leads to
    // the file that we locked.
    let locked = file.try_clone().and_then(Handle::from_file).ok();
    if is_busy || locked != Handle::from_path(path).ok() {
        return Ok(None);
    }
    Ok(Some(file))
}

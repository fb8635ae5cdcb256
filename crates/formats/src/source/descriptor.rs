//! The open file descriptors of the whole process, kept within a share of its limit however many datasets it reads.
//!
//! Descriptors lie in a ring of slots, and each new one closes the oldest. A file holds only a weak reference to its
//! descriptor, and opens another once that has gone. No thread ever waits for a slot, so a child that was forked while
//! one was locked just does without it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

const MAX_SLOTS: usize = 1024;

/// One in this many of the descriptors that the process may have is kept. The rest are for its sockets, for a data
/// loader's shared memory, and for libhdf5.
const SHARE_OF_LIMIT: usize = 4;

static SLOTS: [Mutex<Option<Arc<File>>>; MAX_SLOTS] = [const { Mutex::new(None) }; MAX_SLOTS];
static NEXT_SLOT: AtomicUsize = AtomicUsize::new(0);

/// A claim on a descriptor in the ring. Dropping it closes the descriptor.
pub(super) struct Descriptor {
    file: Weak<File>,
    slot: usize,
}

impl Descriptor {
    /// Puts a file into the ring, in the place of the oldest.
    pub(super) fn keep(file: &Arc<File>) -> Self {
        let slot_count = (descriptor_limit() / SHARE_OF_LIMIT).clamp(1, MAX_SLOTS);
        let slot = NEXT_SLOT.fetch_add(1, Ordering::Relaxed) % slot_count;
        if let Ok(mut kept) = SLOTS[slot].try_lock() {
            *kept = Some(file.clone());
        }
        Self { file: Arc::downgrade(file), slot }
    }

    /// The file, unless it has been closed to make room for others.
    pub(super) fn file(&self) -> Option<Arc<File>> {
        self.file.upgrade()
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Ok(mut kept) = SLOTS[self.slot].try_lock() {
            kept.take_if(|file| Arc::as_ptr(file) == self.file.as_ptr());
        }
    }
}

/// Opens a file for reading.
pub(super) fn open(path: &Path) -> io::Result<File> {
    making_room(|| File::open(path))
}

/// Makes a call that needs a descriptor. If the process has none left, this closes all that are kept and tries again.
pub(super) fn making_room<T>(call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match call() {
        Err(cause) if is_lack_of_descriptors(&cause) => {
            for mut kept in SLOTS.iter().filter_map(|slot| slot.try_lock().ok()) {
                *kept = None;
            }
            call()
        }
        result => result,
    }
}

#[cfg(unix)]
pub(crate) fn is_lack_of_descriptors(cause: &io::Error) -> bool {
    matches!(cause.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

#[cfg(not(unix))]
pub(crate) fn is_lack_of_descriptors(_: &io::Error) -> bool {
    false
}

/// How many descriptors the process may have. It is asked each time, as a program may change it while it runs.
#[cfg(unix)]
#[allow(unsafe_code)]
fn descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live `rlimit`, which the call fills in.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn descriptor_limit() -> usize {
    usize::MAX
}

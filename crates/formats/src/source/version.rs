//! Telling from a local file's metadata whether it is still the file that was seen earlier.

use std::fs::Metadata;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// The clock that stamps files advances in ticks of up to 10 ms.
const CLOCK_TICK: Duration = Duration::from_millis(11);

/// What changes when a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) size_bytes: u64,
    /// When the file was last written, in nanoseconds since 1970.
    pub(super) modified: u64,
    /// When the file's contents, permissions or links last changed. No program can set it, as it can `modified`.
    pub(super) status_changed: u64,
    inode: u64,
}

/// How a file differs from an earlier [`Version`] of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Difference {
    None,
    /// Its size and its time of writing are as they were. That is so after `chmod`, a new hard link, or a new mount of
    /// a network share, but also after a copy over it that kept an equal time.
    Status,
    Contents,
}

impl Version {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, nanoseconds_since_1970);
        let version = Self { size_bytes: metadata.len(), modified, status_changed: modified, inode: 0 };
        #[cfg(unix)]
        let version = {
            use std::os::unix::fs::MetadataExt;
            let status_changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
            Self { status_changed: status_changed.as_nanos() as u64, inode: metadata.ino(), ..version }
        };
        version
    }

    pub(super) fn difference_from(&self, earlier: &Self) -> Difference {
        // Some network file systems number a file anew when they have forgotten it, so the number alone proves nothing.
        let is_another_file = self.inode != earlier.inode && self.status_changed != earlier.status_changed;
        if self.size_bytes != earlier.size_bytes || self.modified != earlier.modified || is_another_file {
            Difference::Contents
        } else if self == earlier {
            Difference::None
        } else {
            Difference::Status
        }
    }

    /// Whether nothing at all has been done to the file. Its number does not count, as another computer may have its own.
    pub(super) fn is_untouched_since(&self, earlier: &Self) -> bool {
        Self { inode: earlier.inode, ..*self } == *earlier
    }

    /// If the file was written within this tick of the clock, waits for the next. Until then another write could leave
    /// the version as it is.
    pub(super) fn wait_until_settled(&self) {
        if let Some(age) = now().checked_sub(self.modified)
            && let Some(wait) = CLOCK_TICK.checked_sub(Duration::from_nanos(age))
        {
            std::thread::sleep(wait);
        }
    }
}

/// The time in nanoseconds since 1970.
pub(super) fn now() -> u64 {
    nanoseconds_since_1970(SystemTime::now())
}

fn nanoseconds_since_1970(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

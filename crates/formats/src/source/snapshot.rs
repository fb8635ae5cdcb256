//! The versions that a folder's files had when a reader first saw them, so that it never mixes them with later ones.
//!
//! A reader remembers much that it read earlier: a table's labels, an archive's index, a Zarr array's shape. Each file
//! is therefore *pinned* to its version when it is first listed or opened, and any other version is refused.
//!
//! A Zarr folder's chunks are too many to list. A chunk is accepted if it was written before the snapshot was taken,
//! and its *anchor* is unchanged. That is the nearest pinned metadata file in the folders above it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::is_zarr_marker;
use super::version::{Difference, Version, now};
use crate::lock::lock;
use crate::names::{file_name_of, folder_of};
use crate::{Error, Result};

pub(super) struct Snapshot {
    root: PathBuf,
    /// When the snapshot was taken, in nanoseconds since 1970.
    taken: u64,
    pins: Mutex<Pins>,
}

#[derive(Default)]
struct Pins {
    files: HashMap<Box<str>, Pin>,
    /// The key of each anchor, by the key of its folder.
    anchors: HashMap<Box<str>, Box<str>>,
    /// Whether a file was seen whose time lay in the future, as happens when a file server's clock is ahead of ours.
    has_clock_skew: bool,
}

/// What a file was like when it was first seen.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Pin {
    pub(super) version: Version,
    /// The checksum of its first bytes, once it has been read. It decides a [`Difference::Status`].
    pub(super) head_checksum: Option<u32>,
}

/// The pins of a snapshot, each with its file's key, for another process to adopt.
#[derive(Serialize, Deserialize)]
pub struct PinnedFiles(Vec<(Box<str>, Pin)>);

/// When a snapshot takes over the pins of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adoption {
    /// Whatever has become of the files. One that has changed is refused when it is read, as it is by the other reader.
    Always,
    /// Only if every file is still as it was pinned.
    IfUnchanged,
}

impl Pins {
    fn insert(&mut self, key: &str, version: Version) -> Pin {
        self.observe(key, version);
        *self.files.entry(key.into()).or_insert(Pin { version, head_checksum: None })
    }

    /// Records what a file that is being pinned says of the others: whether it is an anchor, and whether clocks agree.
    fn observe(&mut self, key: &str, version: Version) {
        if is_zarr_marker(file_name_of(key)) {
            self.anchors.entry(folder_of(key).into()).or_insert_with(|| key.into());
        }
        self.has_clock_skew |= version.status_changed > now();
    }

    /// The key of the anchor of a file, or of a folder whose key ends with `/`.
    fn anchor_of(&self, key: &str) -> Option<&str> {
        if self.anchors.is_empty() {
            return None;
        }
        let mut folders = key.rmatch_indices('/').map(|(slash, _)| &key[..=slash]).chain([""]);
        folders.find_map(|folder| self.anchors.get(folder)).map(|anchor| &**anchor)
    }
}

impl Snapshot {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, taken: now(), pins: Mutex::default() }
    }

    /// Pins the files that were found in a listing of `folder`, unless it lies in a Zarr folder.
    pub(super) fn pin_listing(&self, folder: &str, files: &[(String, Version)]) -> Result<()> {
        if self.check_anchor(folder)? {
            return Ok(());
        }
        self.pin_all(files);
        Ok(())
    }

    /// Pins files by their keys. One that is pinned already keeps its version.
    pub(super) fn pin_all(&self, files: &[(String, Version)]) {
        if let Some((_, newest)) = files.iter().max_by_key(|(_, version)| version.modified) {
            newest.wait_until_settled();
        }
        let mut pins = lock(&self.pins);
        for (key, version) in files {
            pins.insert(key, *version);
        }
    }

    /// The pin that a file which has just been opened must agree with. It is made of `version` if there was none.
    pub(super) fn pin_for(&self, key: &str, version: Version) -> Result<Pin> {
        if let Some(pin) = lock(&self.pins).files.get(key) {
            return Ok(*pin);
        }
        if self.check_anchor(key)? {
            if self.was_written_since(&version) {
                return Err(changed(&self.root.join(key)));
            }
            if !is_zarr_marker(file_name_of(key)) {
                return Ok(Pin { version, head_checksum: None });
            }
        }
        version.wait_until_settled();
        Ok(lock(&self.pins).insert(key, version))
    }

    pub(super) fn pinned_files(&self) -> PinnedFiles {
        PinnedFiles(lock(&self.pins).files.iter().map(|(key, pin)| (key.clone(), *pin)).collect())
    }

    /// Takes over another snapshot's pins, in the place of any of its own for the same files. Returns whether it did.
    pub(super) fn adopt(&self, PinnedFiles(files): PinnedFiles, adoption: Adoption) -> bool {
        let is_unchanged = |key: &str, pin: &Pin| {
            self.root.join(key).metadata().is_ok_and(|found| Version::of(&found).is_untouched_since(&pin.version))
        };
        if adoption == Adoption::IfUnchanged && !files.iter().all(|(key, pin)| is_unchanged(key, pin)) {
            return false;
        }
        let mut pins = lock(&self.pins);
        pins.files.reserve(files.len());
        for (key, pin) in files {
            pins.observe(&key, pin.version);
            pins.files.insert(key, pin);
        }
        true
    }

    pub(super) fn record_head(&self, key: &str, checksum: u32) {
        if let Some(pin) = lock(&self.pins).files.get_mut(key) {
            pin.head_checksum.get_or_insert(checksum);
        }
    }

    /// Fails unless a file's absence is that file's own matter: a chunk that was never written, or a single file that
    /// was deleted. Its folder may instead have been replaced, or be on a disk that is no longer there.
    pub(super) fn check_absence(&self, key: &str) -> Result<()> {
        let was_seen = lock(&self.pins).files.contains_key(key);
        if self.check_anchor(key)? || !was_seen {
            return Ok(());
        }
        let path = self.root.join(key);
        if path.is_symlink() {
            return Err(Error::changed(path.display(), "what it links to has gone since it was opened"));
        }
        let folder = Path::new(".").join(&self.root).join(folder_of(key));
        // A mount point without its disk is an empty folder.
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Ok(());
        }
        Err(Error::changed(path.display(), "its folder has gone or been emptied since it was opened"))
    }

    /// Returns whether `key` has an anchor, and fails if that has changed.
    pub(super) fn check_anchor(&self, key: &str) -> Result<bool> {
        let pins = lock(&self.pins);
        let Some(anchor) = pins.anchor_of(key) else { return Ok(false) };
        let pinned = pins.files[anchor].version;
        let path = self.root.join(anchor);
        drop(pins);
        match path.metadata() {
            Ok(metadata) if Version::of(&metadata).difference_from(&pinned) != Difference::Contents => Ok(true),
            Ok(_) => Err(changed(&path)),
            Err(cause) => match Error::io(path.display(), cause) {
                outage if outage.is_outage() => Err(outage),
                _ => Err(Error::changed(path.display(), "it has been replaced or removed since it was opened")),
            },
        }
    }

    /// Whether a file was written after the snapshot was taken, as far as the clocks can be trusted.
    fn was_written_since(&self, version: &Version) -> bool {
        let is_later = (self.taken..=now()).contains(&version.modified) && version.status_changed >= self.taken;
        is_later && !lock(&self.pins).has_clock_skew
    }
}

/// The error for a file that is not the version that was seen earlier.
pub(super) fn changed(path: &Path) -> Error {
    Error::changed(path.display(), "it has changed since it was opened")
}

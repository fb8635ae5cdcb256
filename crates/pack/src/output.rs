//! Where a pack writes: the store, and `STORE.unfinished` beside it, which holds the lock and the work so far.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use patchlens_dataset::store::format::LayoutRecord;
use patchlens_formats::Folder;
use patchlens_formats::zarr::Codec;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commit::{self, Moves, Place};
use crate::parts::PARTS;
use crate::{Error, Existing, Options, Result, Share};

/// Within the unfinished work: what has been packed, what is being written, and the new store.
const DONE: &str = "done";
const SCRATCH: &str = "scratch";
pub(crate) const NEW: &str = "new";

pub struct Output {
    pub(crate) options: Options,
    pub(crate) store: PathBuf,
    pub(crate) staging: PathBuf,
    /// The description of the store that is added to.
    pub(crate) base: Option<Value>,
    source: String,
    job: Option<Job>,
    locks: Vec<File>,
}

/// The unfinished work's `zarr.json`. Its type is no Zarr reader's, so they all refuse it.
#[derive(Serialize, Deserialize)]
struct Job {
    zarr_format: u8,
    node_type: String,
    /// Whether it replaces the store that is there, rather than adding to it.
    replaces: bool,
    source: String,
    /// The samples or files that it is to hold.
    planned: Vec<String>,
    layout: LayoutRecord,
    codec: Option<String>,
}

impl Output {
    /// Takes the output for this pack alone, or for the parts of one, until this is dropped.
    pub fn open(source: &Path, options: Options) -> Result<Self> {
        // Resolving gives `.` and a symbolic link the name of the real folder.
        let named = &options.output;
        let store = named.canonicalize().or_else(|_| std::path::absolute(named)).map_err(Error::writing(named))?;
        let store: PathBuf = store.components().collect();
        let staging = store.with_added_extension("unfinished");
        let named = source.canonicalize().unwrap_or_else(|_| source.into()).display().to_string();
        let mut output = Self { options, store, staging, source: named, base: None, job: None, locks: Vec::new() };
        output.require_store_or_nothing()?;
        if source
            .canonicalize()
            .is_ok_and(|source| source.starts_with(&output.store) || source.starts_with(&output.staging))
        {
            return Err(output.refusal("the source is inside it, and would be deleted with it; choose another output"));
        }
        if !output.options.is_dry {
            output.lock()?;
        }
        output.take_stock()?;
        Ok(output)
    }

    pub(crate) fn refusal(&self, cause: &str) -> Error {
        Error::Refused(format!("{}: {cause}", self.options.output.display()))
    }

    pub(crate) fn conflict(&self, cause: &str) -> Error {
        Error::Conflict(format!("{}: {cause}", self.options.output.display()))
    }

    fn require_store_or_nothing(&self) -> Result<()> {
        let is_store = commit::read_json::<Value>(&self.store.join("zarr.json"))
            .is_ok_and(|root| root.is_some_and(|root| root["attributes"]["patchlens"]["format_version"].is_u64()));
        let place = match (
            is_store || is_vacant(&self.store),
            is_vacant(&self.staging) || self.staging.join("lock").exists(),
        ) {
            (true, true) => return Ok(()),
            (false, _) => &self.options.output,
            (true, false) => &self.staging,
        };
        let cause = "something other than a store is already there, and is never replaced; choose another output";
        Err(Error::Refused(format!("{}: {cause}", place.display())))
    }

    fn lock(&mut self) -> Result<()> {
        commit::create(&self.staging)?;
        #[cfg(unix)]
        if let [Ok(store), Ok(staging)] = [&self.store, &self.staging].map(fs::metadata)
            && std::os::unix::fs::MetadataExt::dev(&store) != std::os::unix::fs::MetadataExt::dev(&staging)
        {
            fs::remove_dir(&self.staging).ok();
            return Err(self.refusal("it is a mount point, which cannot be renamed; choose a folder inside it"));
        }
        match self.options.share {
            Share::Part { number, .. } => {
                self.take("lock", File::try_lock_shared)?;
                self.take(&format!("lock-{number}"), File::try_lock)?;
                if Moves::are_pending(&self.staging) {
                    return Err(self.conflict("a pack was stopped in its last step; finish it with --resume first"));
                }
            }
            _ => {
                self.take("lock", File::try_lock)?;
                if Moves::are_pending(&self.staging) {
                    Moves::finish(&self.store, &self.staging)?;
                }
                if self.options.existing == Existing::Overwrite && self.options.share == Share::Whole {
                    commit::remove(&self.staging.join("zarr.json"))?;
                }
                if !self.staging.join("zarr.json").exists() {
                    self.clear()?;
                }
                commit::remove(&self.staging.join(NEW))?;
            }
        }
        commit::remove(&self.scratch())
    }

    fn take(&mut self, name: &str, lock: fn(&File) -> Result<(), TryLockError>) -> Result<()> {
        let path = self.staging.join(name);
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .map_err(Error::writing(&self.options.output))?;
        // Some cluster file systems have no locks, and packing there must still work.
        let is_busy = matches!(lock(&file), Err(TryLockError::WouldBlock));
        // A pack that was just ending may have deleted the file that is now locked.
        let held = file.try_clone().and_then(same_file::Handle::from_file).ok();
        if is_busy || held != same_file::Handle::from_path(&path).ok() {
            return Err(self.conflict("another pack is writing this store"));
        }
        self.locks.push(file);
        Ok(())
    }

    fn take_stock(&mut self) -> Result<()> {
        let Options { existing, share, is_dry, .. } = self.options;
        if existing != Existing::Overwrite || share != Share::Whole {
            self.job = commit::read_json(&self.staging.join("zarr.json"))?;
        }
        let has_store = !is_vacant(&self.store);
        let replaces = existing == Existing::Overwrite && share != Share::Merge
            || self.job.as_ref().is_some_and(|job| job.replaces);
        if let Some(job) = self.job.as_ref().filter(|job| {
            job.replaces
                && has_store
                && job.source != self.source
                && existing == Existing::Resume
                && share != Share::Merge
        }) {
            let (source, staging) = (&job.source, self.staging.display());
            return Err(self.refusal(&format!(
                "an unfinished pack of {source} is to replace it; resume that, or delete {staging} to keep the store"
            )));
        }
        match (existing, share) {
            (_, Share::Merge) if self.job.is_none() && has_store => {
                return Err(self.refusal("it is whole already, and there is nothing to merge"));
            }
            (_, Share::Merge) if self.job.is_none() => return Err(self.refusal("no part of it has been packed")),
            (Existing::Refuse, Share::Whole) if self.has_work() && self.job.is_some() => {
                return Err(self.refusal(
                    "an unfinished pack is there; continue it with --resume, or start again with --overwrite",
                ));
            }
            (Existing::Refuse, Share::Whole | Share::Part { .. }) if has_store && !is_dry => {
                return Err(
                    self.refusal("a store is already there; add to it with --resume, or replace it with --overwrite")
                );
            }
            _ => {}
        }
        if !self.has_work() && share == Share::Whole && !replaces {
            self.job = None;
        }
        if has_store && !replaces && (existing == Existing::Resume || share == Share::Merge) {
            self.base = patchlens_dataset::store::description(&Folder::open(&self.options.output)?)?;
        }
        let earlier = self.job.as_ref().and_then(|job| job.codec.as_deref());
        let earlier = earlier.or(self.base.as_ref().and_then(|base| base["provenance"]["codec"].as_str()));
        self.options.codec = self.options.codec.or(Codec::ALL.into_iter().find(|codec| Some(codec.name()) == earlier));
        Ok(())
    }

    /// The layout of the work or the store that this pack goes on with.
    pub fn earlier_layout(&self) -> Option<LayoutRecord> {
        let stored = || LayoutRecord::deserialize(&self.base.as_ref()?["layout"]).ok();
        self.job.as_ref().map(|job| job.layout.clone()).or_else(stored)
    }

    /// Whether a pack that stops now leaves something to resume.
    pub fn has_work(&self) -> bool {
        // A segment, or the record of some of a tree.
        let is_work = |path: PathBuf| path.is_file() || path.join("index").is_dir() && path.join("zarr.json").exists();
        fs::read_dir(self.done()).into_iter().flatten().flatten().any(|entry| is_work(entry.path()))
            || Moves::are_pending(&self.staging)
    }

    /// What the pack that this one goes on with was to hold.
    pub(crate) fn planned(&self) -> &[String] {
        self.job.as_ref().map_or(&[], |job| &job.planned)
    }

    /// Where finished work is, if there is any to go on with.
    pub(crate) fn earlier_work(&self) -> Option<PathBuf> {
        self.job.as_ref().map(|_| self.done())
    }

    pub(crate) fn done(&self) -> PathBuf {
        self.staging.join(DONE)
    }

    pub(crate) fn done_place(&self, name: &str) -> Place {
        Place::Staging(format!("{DONE}/{name}"))
    }

    /// What this process is still writing. No other one touches it.
    pub(crate) fn scratch(&self) -> PathBuf {
        match self.options.share {
            Share::Part { number, .. } => self.staging.join(format!("{SCRATCH}-{number}")),
            _ => self.staging.join(SCRATCH),
        }
    }

    pub(crate) fn codec_name(&self) -> Option<String> {
        self.options.codec.map(|codec| codec.name().into())
    }

    /// Says what is being packed, before any of it is.
    pub(crate) fn begin(&self, layout: &LayoutRecord, planned: &[String]) -> Result<()> {
        let (replaces, codec) = (self.base.is_none() && !is_vacant(&self.store), self.codec_name());
        let job = Job {
            zarr_format: 3,
            node_type: "unfinished".into(),
            replaces,
            source: self.source.clone(),
            planned: planned.into(),
            layout: layout.clone(),
            codec,
        };
        commit::write_json(&self.staging.join("zarr.json"), &job)?;
        [self.done(), self.scratch()].iter().try_for_each(|folder| commit::create(folder))
    }

    /// Puts the folder `new` in the store's place, after `moves`.
    pub(crate) fn replace(&self, mut moves: Moves, new: Place) -> Result<()> {
        self.require_store_or_nothing()?;
        if self.store.exists() {
            moves.discard("");
        }
        moves.push(new, Place::Store(String::new()));
        self.commit(&moves)
    }

    pub(crate) fn commit(&self, moves: &Moves) -> Result<()> {
        commit::create(&self.staging.join(NEW))?;
        commit::flush_folder(&self.staging.join(NEW))?;
        moves.record(&self.staging)?;
        Moves::finish(&self.store, &self.staging)?;
        self.clear()
    }

    /// Deletes the unfinished work, all but its lock.
    fn clear(&self) -> Result<()> {
        let mut entries = fs::read_dir(&self.staging).map_err(Error::writing(&self.staging))?.flatten();
        entries.try_for_each(|entry| if entry.file_name() == "lock" { Ok(()) } else { commit::remove(&entry.path()) })
    }

    pub(crate) fn free_bytes(&self) -> Result<u64> {
        let folder = self.store.ancestors().find(|folder| folder.exists()).unwrap_or(&self.store);
        Ok(fs4::available_space(folder).map_err(|cause| patchlens_formats::Error::io(folder.display(), cause))?)
    }
}

fn is_vacant(folder: &Path) -> bool {
    !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

impl Drop for Output {
    /// What cannot be removed is named `.unfinished`, and the next pack clears it.
    fn drop(&mut self) {
        let is_part = matches!(self.options.share, Share::Part { .. });
        if self.locks.len() > usize::from(is_part) {
            commit::remove(&self.scratch()).ok();
            let is_alone = !is_part || self.locks[0].try_lock().is_ok();
            if is_alone && !self.has_work() && !self.staging.join(PARTS).exists() && self.clear().is_ok() {
                commit::remove(&self.staging).ok();
            }
        }
    }
}

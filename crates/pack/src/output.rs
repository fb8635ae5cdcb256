//! Where a pack writes: the store, and the staging folder `STORE.unfinished` beside it.
//!
//! The staging folder holds the lock and the work so far. The store itself changes only in a pack's last step.
//!
//! A pack may be split into *parts*, which are separate processes that share the staging folder. A *merge* then puts
//! their work together.

use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};

use patchlens_dataset::store::format::LayoutRecord;
use patchlens_formats::Folder;
use patchlens_formats::zarr::Codec;
use patchlens_hint::{Hint, Message};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::disk;
use crate::error::{Error, Result};
use crate::lock::{self, LockMode};
use crate::moves::{Moves, OutputPath};
use crate::options::{Existing, Options, Share};

/// Within the staging folder: the work that is finished and on the disk.
const DONE: &str = "done";
/// Within the staging folder: the work that is still being written.
const SCRATCH: &str = "scratch";
/// Within the staging folder: the new store's metadata, or all of the new store, in the last step.
const NEW: &str = "new";
/// Within the staging folder: the reports of the parts that have finished.
const PARTS: &str = "parts";
/// Within the staging folder: the file that every pack locks.
const LOCK: &str = "lock";

/// The destination of a pack, which is locked until this is dropped.
pub struct Output {
    pub(crate) options: Options,
    /// The store's absolute path. Messages use `options.output`, which is as the user typed it.
    pub(crate) store: PathBuf,
    staging: PathBuf,
    /// The description of the store that this pack adds to, if it adds to one.
    pub(crate) base: Option<Value>,
    /// The source's path, with symbolic links resolved.
    source: String,
    /// The unfinished pack that this one continues.
    earlier_job: Option<JobRecord>,
    /// The lock on the whole output, which parts share.
    output_lock: Option<File>,
    /// The lock on this part's number.
    part_lock: Option<File>,
}

/// What an unfinished pack was asked to do. It is the staging folder's `zarr.json`.
#[derive(Serialize, Deserialize)]
struct JobRecord {
    zarr_format: u8,
    /// A type that no Zarr reader knows, so that they all refuse the folder.
    node_type: String,
    /// Whether the pack replaces the store that is there, rather than adding to it.
    replaces: bool,
    source: String,
    /// The samples or files that the store is to hold.
    planned: Vec<String>,
    layout: LayoutRecord,
    codec: Option<String>,
}

/// The staging folder that goes with a store.
pub(crate) fn staging_folder(store: &Path) -> PathBuf {
    without_trailing_slash(store).with_added_extension("unfinished")
}

fn without_trailing_slash(path: &Path) -> PathBuf {
    path.components().collect()
}

/// Whether there is nothing at `folder`, or only an empty folder.
fn is_vacant(folder: &Path) -> bool {
    !folder.exists() || fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

fn is_store(folder: &Path) -> bool {
    let Ok(Some(root)) = disk::read_json::<Value>(&folder.join("zarr.json")) else { return false };
    root["attributes"]["patchlens"]["format_version"].is_u64()
}

impl Output {
    /// Locks the output, either exclusively or shared among the parts of one pack, and finds the work that is already
    /// there. A dry run takes no lock.
    pub fn open(source: &Path, options: Options) -> Result<Self> {
        // Resolving gives `.` and a symbolic link the name of the real folder.
        let named = &options.output;
        let store = named.canonicalize().or_else(|_| std::path::absolute(named)).map_err(Error::writing(named))?;
        let real_source = source.canonicalize().ok();
        let mut output = Self {
            options,
            staging: staging_folder(&store),
            store: without_trailing_slash(&store),
            base: None,
            source: real_source.as_deref().unwrap_or(source).display().to_string(),
            earlier_job: None,
            output_lock: None,
            part_lock: None,
        };
        output.require_store_or_nothing()?;
        if real_source.is_some_and(|source| source.starts_with(&output.store) || source.starts_with(&output.staging)) {
            return Err(output.refusal("the source is inside it, and would be deleted with it; choose another output"));
        }
        if !output.options.is_dry_run {
            output.lock()?;
        }
        output.find_earlier_work()?;
        Ok(output)
    }

    /// An [`Error::Refused`] that names the output.
    pub(crate) fn refusal(&self, cause: impl Into<Message>) -> Error {
        Error::Refused(cause.into().about(self.options.output.display()))
    }

    /// An [`Error::Conflict`] that names the output.
    pub(crate) fn conflict(&self, cause: impl Into<Message>) -> Error {
        Error::Conflict(cause.into().about(self.options.output.display()))
    }

    /// Fails if the store's or the staging folder's path holds something that a pack did not write.
    fn require_store_or_nothing(&self) -> Result<()> {
        let occupied = if !is_store(&self.store) && !is_vacant(&self.store) {
            &self.options.output
        } else if !is_vacant(&self.staging) && !self.staging.join(LOCK).exists() {
            &self.staging
        } else {
            return Ok(());
        };
        let cause = "something other than a store is already there, and is never replaced; choose another output";
        Err(Error::Refused(Message::from(cause).about(occupied.display())))
    }

    /// Locks the staging folder, and clears away what an earlier pack left half written.
    fn lock(&mut self) -> Result<()> {
        disk::create_folder(&self.staging)?;
        #[cfg(unix)]
        if let [Ok(store), Ok(staging)] = [&self.store, &self.staging].map(fs::metadata)
            && std::os::unix::fs::MetadataExt::dev(&store) != std::os::unix::fs::MetadataExt::dev(&staging)
        {
            fs::remove_dir(&self.staging).ok();
            return Err(self.refusal("it is a mount point, which cannot be renamed; choose a folder inside it"));
        }
        match self.options.share {
            Share::Part { number, .. } => self.lock_as_part(number)?,
            Share::Whole | Share::Merge => self.lock_alone()?,
        }
        disk::remove(&self.scratch_folder())
    }

    fn lock_as_part(&mut self, number: u64) -> Result<()> {
        self.output_lock = Some(self.take_lock(LOCK, LockMode::Shared)?);
        self.part_lock = Some(self.take_lock(&format!("{LOCK}-{number}"), LockMode::Exclusive)?);
        if Moves::are_pending(&self.staging) {
            let cause = Message::from("a pack was stopped in its last step; finish it with ");
            return Err(self.conflict(cause.hint(Hint::Resume).then(" first")));
        }
        Ok(())
    }

    fn lock_alone(&mut self) -> Result<()> {
        self.output_lock = Some(self.take_lock(LOCK, LockMode::Exclusive)?);
        if Moves::are_pending(&self.staging) {
            Moves::finish(&self.store, &self.staging)?;
        }
        if self.starts_afresh() {
            disk::remove(&self.job_file())?;
        }
        if !self.job_file().exists() {
            self.clear_staging()?;
        }
        disk::remove(&self.new_folder())
    }

    fn take_lock(&self, name: &str, mode: LockMode) -> Result<File> {
        let file = lock::try_lock(&self.staging.join(name), mode).map_err(Error::writing(&self.options.output))?;
        file.ok_or_else(|| self.conflict("another pack is writing this store"))
    }

    /// Whether this pack throws unfinished work away. A part never does, as that work may be another part's.
    fn starts_afresh(&self) -> bool {
        self.options.existing == Existing::Overwrite && self.options.share == Share::Whole
    }

    /// Finds the unfinished pack that this one continues and the store that it adds to, and takes over their codec.
    fn find_earlier_work(&mut self) -> Result<()> {
        let Options { existing, share, .. } = self.options;
        if !self.starts_afresh() {
            self.earlier_job = disk::read_json(&self.job_file())?;
        }
        self.require_request_fits_earlier_work()?;

        let is_asked_to_replace = existing == Existing::Overwrite && share != Share::Merge;
        let replaces = is_asked_to_replace || self.earlier_job.as_ref().is_some_and(|job| job.replaces);
        if !self.has_work() && share == Share::Whole && !replaces {
            self.earlier_job = None;
        }
        if !is_vacant(&self.store) && !replaces && (existing == Existing::Resume || share == Share::Merge) {
            self.base = patchlens_dataset::store::read_description(&Folder::open(&self.options.output)?)?;
        }
        if self.options.codec.is_none() {
            self.options.codec = self.earlier_codec();
        }
        Ok(())
    }

    /// Fails if the options do not say what to do with the store or the unfinished pack that is there.
    fn require_request_fits_earlier_work(&self) -> Result<()> {
        let Options { existing, share, .. } = self.options;
        let has_store = !is_vacant(&self.store);
        let cause: Message = match (existing, share, &self.earlier_job) {
            (_, Share::Merge, None) if has_store => "it is whole already, and there is nothing to merge".into(),
            (_, Share::Merge, None) => "no part of it has been packed".into(),
            (_, Share::Merge, Some(_)) => return Ok(()),
            (Existing::Resume, _, Some(job)) if job.replaces && has_store && job.source != self.source => format!(
                "an unfinished pack of {} is to replace it; resume that, or delete {} to keep the store",
                job.source,
                self.staging.display()
            )
            .into(),
            (Existing::Refuse, Share::Whole, Some(_)) if self.has_work() => {
                Message::from("an unfinished pack is there; continue it with ")
                    .hint(Hint::Resume)
                    .then(", or start again with ")
                    .hint(Hint::Overwrite)
            }
            (Existing::Refuse, ..) if has_store && !self.options.is_dry_run => {
                Message::from("a store is already there; add to it with ")
                    .hint(Hint::Resume)
                    .then(", or replace it with ")
                    .hint(Hint::Overwrite)
            }
            _ => return Ok(()),
        };
        Err(self.refusal(cause))
    }

    /// The codec that was requested for the unfinished pack, or else for the existing store.
    fn earlier_codec(&self) -> Option<Codec> {
        let of_job = self.earlier_job.as_ref().and_then(|job| job.codec.as_deref());
        let of_store = self.base.as_ref().and_then(|base| base["provenance"]["codec"].as_str());
        let name = of_job.or(of_store)?;
        Codec::ALL.into_iter().find(|codec| codec.name() == name)
    }

    /// The layout (the rules that map files to samples) of the unfinished pack that this one continues, or else that of
    /// the store that it adds to.
    pub fn earlier_layout(&self) -> Option<LayoutRecord> {
        match &self.earlier_job {
            Some(job) => Some(job.layout.clone()),
            None => LayoutRecord::deserialize(&self.base.as_ref()?["layout"]).ok(),
        }
    }

    /// Whether a pack that stops now leaves something to resume.
    pub fn has_work(&self) -> bool {
        let is_work = |path: PathBuf| {
            // The pack of a tree leaves journals and records, and a pack of samples leaves segments.
            let is_segment = || path.join("index").is_dir() && path.join("zarr.json").exists();
            path.is_file() || is_segment()
        };
        disk::entries(&self.done_folder()).any(|entry| is_work(entry.path())) || Moves::are_pending(&self.staging)
    }

    /// The samples or files that the unfinished pack, which this one continues, was to hold.
    pub(crate) fn planned_earlier(&self) -> &[String] {
        self.earlier_job.as_ref().map_or(&[], |job| &job.planned)
    }

    /// The files and folders of finished work, if this pack continues an earlier one.
    pub(crate) fn earlier_work(&self) -> Vec<DirEntry> {
        if self.earlier_job.is_none() {
            return Vec::new();
        }
        disk::entries(&self.done_folder()).collect()
    }

    fn job_file(&self) -> PathBuf {
        self.staging.join("zarr.json")
    }

    /// The folder of finished work.
    pub(crate) fn done_folder(&self) -> PathBuf {
        self.staging.join(DONE)
    }

    /// The folder in which the last step puts the new store, or its new metadata, together.
    pub(crate) fn new_folder(&self) -> PathBuf {
        self.staging.join(NEW)
    }

    /// The folder of the parts' reports.
    pub(crate) fn parts_folder(&self) -> PathBuf {
        self.staging.join(PARTS)
    }

    /// The folder of what this process is still writing. No other process touches it.
    pub(crate) fn scratch_folder(&self) -> PathBuf {
        match self.options.share {
            Share::Part { number, .. } => self.staging.join(format!("{SCRATCH}-{number}")),
            Share::Whole | Share::Merge => self.staging.join(SCRATCH),
        }
    }

    pub(crate) fn codec_name(&self) -> Option<String> {
        self.options.codec.map(|codec| codec.name().into())
    }

    /// Records what is to be packed, before any of it is.
    pub(crate) fn begin(&self, layout: &LayoutRecord, planned: &[String]) -> Result<()> {
        let job = JobRecord {
            zarr_format: 3,
            node_type: "unfinished".into(),
            replaces: self.base.is_none() && !is_vacant(&self.store),
            source: self.source.clone(),
            planned: planned.into(),
            layout: layout.clone(),
            codec: self.codec_name(),
        };
        disk::write_json(&self.job_file(), &job)?;
        disk::create_folder(&self.done_folder())?;
        disk::create_folder(&self.scratch_folder())
    }

    /// Makes `moves`, and then puts the folder `new_store` in the place of the store.
    pub(crate) fn replace_store(&self, mut moves: Moves, new_store: OutputPath) -> Result<()> {
        self.require_store_or_nothing()?;
        if self.store.exists() {
            moves.discard("");
        }
        moves.push(new_store, OutputPath::Store(String::new()));
        self.commit(&moves)
    }

    /// Makes `moves`, all or none, and deletes what is left of the work.
    pub(crate) fn commit(&self, moves: &Moves) -> Result<()> {
        disk::create_folder(&self.new_folder())?;
        disk::flush_folder(&self.new_folder())?;
        moves.record(&self.staging)?;
        Moves::finish(&self.store, &self.staging)?;
        self.clear_staging()
    }

    /// Deletes everything in the staging folder but the lock.
    fn clear_staging(&self) -> Result<()> {
        for entry in fs::read_dir(&self.staging).map_err(Error::writing(&self.staging))?.flatten() {
            if entry.file_name() != LOCK {
                disk::remove(&entry.path())?;
            }
        }
        Ok(())
    }

    /// The free space on the store's file system.
    pub(crate) fn free_bytes(&self) -> Result<u64> {
        let folder = self.store.ancestors().find(|folder| folder.exists()).unwrap_or(&self.store);
        Ok(fs4::available_space(folder).map_err(|cause| patchlens_formats::Error::io(folder.display(), cause))?)
    }
}

impl OutputPath {
    /// A path within [`Output::done_folder`].
    pub(crate) fn in_done_folder(path: &str) -> Self {
        Self::Staging(format!("{DONE}/{path}"))
    }

    /// A path within [`Output::new_folder`].
    pub(crate) fn in_new_folder(path: &str) -> Self {
        Self::Staging(format!("{NEW}/{path}"))
    }

    /// [`Output::new_folder`] itself.
    pub(crate) fn new_folder() -> Self {
        Self::Staging(NEW.into())
    }
}

impl Drop for Output {
    /// Deletes the staging folder unless it holds something to resume. If that fails, the next pack clears the folder.
    fn drop(&mut self) {
        let Some(output_lock) = &self.output_lock else { return };
        let is_part = self.options.share.is_part();
        if is_part && self.part_lock.is_none() {
            // The scratch folder belongs to the process that has this part's lock.
            return;
        }
        disk::remove(&self.scratch_folder()).ok();
        // A part can upgrade its shared lock to an exclusive one only if no other part is running.
        let is_alone = !is_part || output_lock.try_lock().is_ok();
        if is_alone && !self.has_work() && !self.parts_folder().exists() && self.clear_staging().is_ok() {
            disk::remove(&self.staging).ok();
        }
    }
}

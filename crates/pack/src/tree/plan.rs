//! Plans the pack of a tree: which of the source's HDF5 files are new or have changed, and so must be mirrored.
//!
//! A file's *key* is its path within the source, and its *stamp* is a hash that changes when the file does. "Finished
//! work" is what a pack has written to its staging folder and not yet moved into the store.

use std::collections::HashMap;
use std::fs::DirEntry;

use indexmap::IndexMap;
use patchlens_dataset::abridged;
use patchlens_formats::watching_for_outages;
use patchlens_hint::{Hint, Message};

use super::record::{FileRecord, TreeRoot};
use super::source::TreeSource;
use super::survey::FileSurvey;
use crate::error::{Error, Result};
use crate::loss::Loss;
use crate::options::Share;
use crate::outcome::Counts;
use crate::output::Output;
use crate::progress::{Progress, Stage};
use crate::{disk, parts};

/// Among the finished work, a completed file's [`FileRecord`] lies beside its folder, with this extension.
pub(super) const RECORD_EXTENSION: &str = "record";

/// What the pack of a tree is to do. Making the plan writes nothing.
pub struct TreePlan<'a> {
    pub(super) output: &'a Output,
    pub(super) source: &'a TreeSource,
    /// The root of the store that this pack adds to, if it adds to one.
    pub(super) base: Option<TreeRoot>,
    /// The newest packed version of each file, by its key.
    pub(super) packed: IndexMap<String, PackedFile>,
    /// The files that are missing from the store or have changed. Some may be complete among the finished work already.
    pub(super) outdated: Vec<FileSurvey>,
    pub(super) counts: Counts,
    pub(super) notes: Vec<Message>,
}

/// A file that has been mirrored.
pub(super) struct PackedFile {
    pub(super) record: FileRecord,
    /// Whether it is in the store, rather than among the finished work of a pack that has not ended.
    pub(super) is_published: bool,
}

impl<'a> TreePlan<'a> {
    /// Surveys the source's files, and finds those that are packed already.
    pub fn new(output: &'a Output, source: &'a TreeSource, progress: &dyn Progress) -> Result<Self> {
        if output.options.share == Share::Merge {
            // The parts of a tree report only that they have finished.
            parts::read_reports::<()>(output)?;
        }
        let base = read_base(output, source)?;
        let packed = packed_files(output, source, base.as_ref())?;
        let published_positions = published_positions(base.as_ref());
        let mut plan =
            Self { output, source, base, packed, outdated: Vec::new(), counts: Counts::default(), notes: Vec::new() };

        progress.begin(Stage::Surveying, source.keys.len() as u64);
        for key in &source.keys {
            progress.advance(1);
            plan.add_file(key, published_positions.get(key).copied())?;
        }
        plan.note_vanished_files()?;
        let changed =
            abridged(plan.outdated.iter().map(|file| &file.key).filter(|key| published_positions.contains_key(*key)));
        if !changed.is_empty() {
            plan.notes.push(format!("{changed}, which has changed, was packed again").into());
        }
        plan.counts.retained = plan.packed.len() as u64 - plan.counts.unchanged - plan.counts.changed;
        plan.require_packable()?;

        let largest_chunk = plan.outdated.iter().map(|file| &file.largest_chunk).max_by_key(|chunk| chunk.size_bytes);
        if let Some(chunk) = largest_chunk
            && let Some(warning) = output.options.memory_warning(chunk)?
        {
            plan.notes.push(warning);
        }
        Ok(plan)
    }

    /// Surveys and counts one file, and lists it as outdated unless the store has it as it is now.
    ///
    /// `published_position` is the file's position among those of the store, if the store has any version of it.
    fn add_file(&mut self, key: &str, published_position: Option<usize>) -> Result<()> {
        let earlier = self.packed.get(key);
        // A file that this one links to was deleted once it had been packed, so the packed version must stay.
        if earlier.is_some_and(|file| !file.record.linked_files.iter().all(|linked| self.source.has_file(linked))) {
            return Ok(());
        }
        let survey = watching_for_outages(|| Ok::<_, Error>(FileSurvey::of(self.source, key)))?;
        if let Some(earlier) = earlier
            && earlier.record.folder_hash != survey.folder_hash
            && !earlier.record.nodes.is_empty()
        {
            self.require_same_file(earlier, &survey)?;
            self.counts.unchanged += 1;
            return Ok(());
        }

        match earlier {
            Some(earlier) if earlier.record.stamp == survey.stamp => self.counts.unchanged += 1,
            Some(_) => self.counts.changed += 1,
            None => self.counts.new += 1,
        }
        let published = self.base.as_ref().zip(published_position).map(|(base, position)| &base.tree.files[position]);
        match published {
            Some(record) if record.stamp == survey.stamp => {
                // The store's version is right, even if the finished work has a newer one.
                self.packed.insert(key.into(), PackedFile { record: record.clone(), is_published: true });
            }
            _ => self.outdated.push(survey),
        }
        Ok(())
    }

    /// For a file that has the key of a packed one but lies in another folder, fails unless it is the same file, moved.
    fn require_same_file(&self, earlier: &PackedFile, survey: &FileSurvey) -> Result<()> {
        let is_same = match &self.base {
            Some(base) if earlier.is_published => {
                base.mirrors_file(&self.output.options.output, self.source, &earlier.record)?
            }
            _ => earlier.record.stamp == survey.stamp,
        };
        if is_same {
            return Ok(());
        }
        Err(self.output.conflict(format!(
            "it has another {}, from another folder; rename this one, or pack the folder above both",
            survey.key
        )))
    }

    /// Notes the files that an unfinished pack was to hold, and that are now neither packed nor in the source.
    fn note_vanished_files(&mut self) -> Result<()> {
        let has_vanished = |key: &&String| !self.packed.contains_key(*key) && !self.source.has_file(key);
        let keys = abridged(self.output.planned_earlier().iter().filter(has_vanished));
        if keys.is_empty() {
            return Ok(());
        }
        if self.output.options.share == Share::Merge {
            let cause = format!("the merge of a tree reads its source, which now lacks {keys}; restore that");
            return Err(self.output.conflict(cause));
        }
        self.notes.push(format!("{keys} left the source before being packed").into());
        Ok(())
    }

    /// Fails if the store would be empty, or if something would be lost that the user has not agreed to skip.
    fn require_packable(&self) -> Result<()> {
        if self.outdated.is_empty() && self.packed.is_empty() {
            let cause = format!("{} holds no HDF5 file to mirror; extract any archives first", self.source.name);
            return Err(self.output.conflict(cause));
        }
        let losses = self.surveyed_losses();
        let has_nothing_to_store = self.packed.is_empty() && self.outdated.iter().all(|file| !file.is_readable);
        if !losses.is_empty() && (!self.output.options.skips_unsupported || has_nothing_to_store) {
            return Err(Error::Unsupported(losses));
        }
        Ok(())
    }

    /// What the survey found that cannot be kept of the outdated files.
    pub(super) fn surveyed_losses(&self) -> Vec<Loss> {
        self.outdated.iter().flat_map(|file| file.losses.clone()).collect()
    }

    /// Whether an earlier run has packed this very version of a file.
    pub(super) fn is_packed(&self, file: &FileSurvey) -> bool {
        self.packed.get(&file.key).is_some_and(|packed| packed.record.stamp == file.stamp)
    }

    /// The size of the values that are still to be read. For one part of a split pack, this is an estimate.
    pub(super) fn unread_bytes(&self) -> u64 {
        let unread = self.outdated.iter().filter(|file| !self.is_packed(file));
        let size_bytes = unread.map(|file| file.size_bytes).fold(0, u64::saturating_add);
        match self.output.options.share {
            Share::Part { count, .. } => size_bytes / count,
            Share::Whole | Share::Merge => size_bytes,
        }
    }
}

/// Reads the root of the tree that this pack adds to. It is an error if that tree cannot take the source's files.
fn read_base(output: &Output, source: &TreeSource) -> Result<Option<TreeRoot>> {
    let Some(description) = &output.base else { return Ok(None) };
    let Some(base) = TreeRoot::from_description(description, &output.options.output)? else { return Ok(None) };
    let is_other_kind = base.tree.is_single_file != source.is_single_file;
    if is_other_kind || source.is_single_file && base.tree.files.iter().any(|file| file.key != source.keys[0]) {
        return Err(output.refusal("it mirrors another source; to have several files in one store, pack their folder"));
    }
    Ok(Some(base))
}

/// The position of each of the store's files in its root, by their keys.
fn published_positions(base: Option<&TreeRoot>) -> HashMap<String, usize> {
    let files = base.iter().flat_map(|base| &base.tree.files);
    files.enumerate().map(|(position, file)| (file.key.clone(), position)).collect()
}

/// The newest version of each file that is either in the store or complete among the finished work.
fn packed_files(output: &Output, source: &TreeSource, base: Option<&TreeRoot>) -> Result<IndexMap<String, PackedFile>> {
    let mut packed = IndexMap::new();
    for record in base.iter().flat_map(|base| &base.tree.files) {
        packed.insert(record.key.clone(), PackedFile { record: record.clone(), is_published: true });
    }
    let mut record_files: Vec<DirEntry> = output.earlier_work();
    record_files.retain(|entry| entry.path().extension() == Some(RECORD_EXTENSION.as_ref()));
    record_files.sort_by_key(|entry| entry.metadata().and_then(|metadata| metadata.modified()).ok());
    for entry in record_files {
        if let Ok(Some(record)) = disk::read_json::<FileRecord>(&entry.path()) {
            packed.insert(record.key.clone(), PackedFile { record, is_published: false });
        }
    }

    if source.is_single_file && packed.keys().any(|key| *key != source.keys[0]) {
        let cause = Message::from("an unfinished pack of another source is there; finish that, or start again with ");
        return Err(output.refusal(cause.hint(Hint::Overwrite)));
    }
    Ok(packed)
}

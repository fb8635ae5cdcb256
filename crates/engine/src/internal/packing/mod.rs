//! Packs a location into a store: as samples, or as a *tree* that mirrors the groups and arrays of HDF5 files.
//!
//! `patchlens-pack` does the writing. This module opens the source for it and picks the plan.

mod packable;
mod tree_source;

use std::path::PathBuf;

pub use packable::Packable;
use patchlens_dataset::store::format::TREE;
use patchlens_formats::watching_for_outages;
use patchlens_pack::{Estimate, Options, Outcome, Output, Progress, Share, samples, tree};
pub use tree_source::{Hdf5Tree, temporary_folder};

use super::location::as_url;
use super::{Hdf5Backend, Location, Note, Notes, Opened, SourceRequest, WaitListener, within_memory};
use crate::Result;

/// The least memory that a pack may be limited to. The program and its buffers take about this much whatever it packs.
pub const MIN_MEMORY_BYTES: u64 = 100_000_000;

/// Receives a pack's progress and notes as they arise. A pack may take hours, so its notes cannot wait until the end.
pub trait PackObserver: Progress {
    fn note(&self, note: Note);

    /// Called when a download starts. The returned function is called with the size in bytes of each piece that
    /// arrives, and is dropped when the download ends.
    fn begin_download(&self, _total_bytes: u64) -> Box<dyn Fn(u64)> {
        Box::new(drop)
    }
}

/// What a pack did or would do.
pub struct PackReport {
    pub unit: PackUnit,
    pub result: PackResult,
}

/// The unit in which a pack's outcome is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PackUnit {
    Sample,
    /// The source was taken as a tree.
    File,
}

pub enum PackResult {
    /// It was a dry run, which wrote nothing.
    Estimated(Estimate),
    Packed(Outcome),
}

/// A pack whose output has been claimed, and that has not yet looked at its source.
pub struct Packer {
    source: SourceRequest,
    output: Output,
    is_dry_run: bool,
    is_merge: bool,
}

impl Packer {
    /// Claims the output, or refuses if what is there does not go with the options.
    pub fn new(source: SourceRequest, options: Options) -> Result<Self> {
        let is_dry_run = options.is_dry_run;
        let is_merge = options.share == Share::Merge;
        // The query of a URL may be a signature, which must not be recorded in the store.
        let recorded_source: PathBuf = match as_url(&source.location) {
            Some(url) => patchlens_remote::redacted_url(url).into(),
            None => source.location.clone(),
        };
        let output = Output::open(&recorded_source, options)?;
        Ok(Self { source, output, is_dry_run, is_merge })
    }

    /// Whether finished work lies beside the output, from which a pack that failed can be resumed.
    pub fn has_resumable_work(&self) -> bool {
        self.output.has_work()
    }

    pub fn run(&self, on_wait: WaitListener, observer: &impl PackObserver) -> Result<PackReport> {
        within_memory(|| self.open_and_pack(on_wait, observer))
    }

    fn open_and_pack(&self, on_wait: WaitListener, observer: &impl PackObserver) -> Result<PackReport> {
        let earlier_layout = self.output.earlier_layout();
        // Merging the parts of a pack of samples does not need the source. Merging those of a tree does.
        if self.is_merge && earlier_layout.as_ref().is_some_and(|layout| layout.name != TREE) {
            let outcome = samples::SamplesPlan::merging(&self.output)?.run(observer)?;
            return Ok(PackReport { unit: PackUnit::Sample, result: PackResult::Packed(outcome) });
        }

        let location = self.source.open_location(on_wait.clone())?;
        // The choice between samples and a tree must not depend on which files could be read at this moment.
        let packable = watching_for_outages(|| {
            observing(observer, |notes| Packable::open(&location, &self.source, earlier_layout.as_ref(), notes))
        })?;
        match packable {
            Packable::Samples(opened) => self.pack_samples(*opened, &on_wait, observer),
            Packable::Tree => self.pack_tree(&location, observer),
            Packable::Neither(misfit) => Err(misfit),
        }
    }

    fn pack_samples(&self, opened: Opened, on_wait: &WaitListener, observer: &impl PackObserver) -> Result<PackReport> {
        let selected =
            observing(observer, |notes| self.source.join_and_select(opened, Hdf5Backend::Library, on_wait, notes))?;
        let plan = samples::SamplesPlan::new(&self.output, &selected.opened, &selected.samples, observer)?;
        let result = if self.is_dry_run {
            PackResult::Estimated(plan.estimate()?)
        } else {
            PackResult::Packed(plan.run(observer)?)
        };
        Ok(PackReport { unit: PackUnit::Sample, result })
    }

    fn pack_tree(&self, location: &Location, observer: &impl PackObserver) -> Result<PackReport> {
        self.source.refuse_for_tree()?;
        let files = watching_for_outages(|| Hdf5Tree::open(location, observer))?;
        let plan = tree::TreePlan::new(&self.output, &files.source, observer)?;
        let result = if self.is_dry_run {
            PackResult::Estimated(plan.estimate()?)
        } else {
            PackResult::Packed(plan.run(observer)?)
        };
        Ok(PackReport { unit: PackUnit::File, result })
    }
}

/// Runs one short step of a pack and passes its notes on, whether or not it succeeds.
fn observing<T>(observer: &impl PackObserver, step: impl FnOnce(&mut Notes) -> T) -> T {
    let mut notes = Notes::default();
    let result = step(&mut notes);
    for note in notes {
        observer.note(note);
    }
    result
}

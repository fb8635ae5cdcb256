//! Checks a store: that every byte is as it was written and, if the source is given, that the values equal the
//! source's.

mod compare_samples;
mod verify;

use std::path::Path;
use std::sync::Arc;

use patchlens_dataset::health::Profile;
use patchlens_dataset::store::Store;
use patchlens_dataset::{Addition, Dataset, Error as DatasetError};
use patchlens_formats::{Folder, Source, watching_for_outages};
use patchlens_hint::Message;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::moves::Moves;
use crate::output::staging_folder;
use crate::parallel::on_threads;
use crate::progress::{Progress, Stage};
pub use crate::report::Report;
use crate::samples::LeftOut;
use crate::tree::{self, TreeRoot};

/// The source to compare a store with, or a part of that source, in the form that the store's kind needs.
pub enum Against {
    Samples(Original),
    Tree(tree::TreeSource),
}

/// What a store of samples was packed from.
pub struct Original {
    pub source: Arc<dyn Source>,
    pub additions: Vec<Addition>,
}

/// Reads every value of the samples with these numbers, on every core, and returns a profile for each field of each
/// sample.
pub fn health_scan(dataset: &dyn Dataset, samples: &[usize], progress: &dyn Progress) -> Result<Vec<Vec<Profile>>> {
    progress.begin(Stage::Surveying, samples.len() as u64);
    let scan_sample = |&sample: &usize| {
        let profiles = Profile::scan(dataset, sample)?;
        progress.advance(1);
        Ok(profiles)
    };
    on_threads(|| samples.par_iter().map(scan_sample).collect())
}

/// Verifies every file of a store against its checksums. If they are intact, it then compares the store with `against`.
///
/// Damage and differences are in the report. An error means that the check could not be made.
pub fn check(store: &Path, against: Option<&Against>, progress: &dyn Progress) -> Result<Report> {
    let folder = Arc::new(Folder::open(store)?.with_snapshot());
    if Moves::are_pending(&staging_folder(store)) {
        return Err(DatasetError::Unfinished(store.display().to_string()).into());
    }
    let Some(description) = patchlens_dataset::store::read_description(&*folder)? else {
        let cause = Message::from("this is no store, as it has no zarr.json that patchlens wrote");
        return Err(Error::Conflict(cause.about(store.display())));
    };
    let check_store = || {
        if let Some(root) = TreeRoot::from_description(&description, store)? {
            return check_tree(&root, store, against, progress);
        }
        match Store::open(folder.clone())? {
            Some(opened) => check_samples(&opened, store, against, progress),
            None => Ok(Report::default()),
        }
    };
    let report = on_threads(|| watching_for_outages(check_store))?;
    // If a pack has changed the store meanwhile, this fails, for what looked like damage may be none.
    folder.open("zarr.json")?;
    Ok(report)
}

fn check_tree(root: &TreeRoot, store: &Path, against: Option<&Against>, progress: &dyn Progress) -> Result<Report> {
    let mut report = Report { is_tree: true, skipped: root.tree.skipped(), ..Report::default() };
    verify::verify_tree(root, store, &mut report, progress)?;
    if report.problems.is_empty()
        && let Some(Against::Tree(source)) = against
    {
        root.compare(store, source, &mut report, progress)?;
    }
    Ok(report)
}

fn check_samples(opened: &Store, store: &Path, against: Option<&Against>, progress: &dyn Progress) -> Result<Report> {
    let mut report = Report::default();
    verify::verify_samples(opened, store, &mut report, progress)?;
    // An error is ignored here, because the verification has already reported a damaged record.
    let left_out = LeftOut::of_store(store).unwrap_or_default();
    if report.problems.is_empty()
        && let Some(Against::Samples(original)) = against
    {
        compare_samples::compare(opened, &left_out, original, &mut report, progress)?;
    }
    report.skipped = left_out.skipped;
    Ok(report)
}

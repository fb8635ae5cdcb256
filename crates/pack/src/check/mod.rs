//! Proving a store: that every byte is as it was written, and that its values are its source's.

mod samples;
mod verify;

use std::path::Path;
use std::sync::Arc;

use patchlens_dataset::Dataset;
use patchlens_dataset::health::Profile;
use patchlens_dataset::store::Store;
use patchlens_formats::{Folder, Source};
use rayon::prelude::*;
pub(crate) use samples::field_difference;
use serde::Serialize;
pub(crate) use verify::tree_metadata;

use crate::{Error, Loss, Progress, Result, Stage, tree};

#[derive(Default, Serialize)]
pub struct Report {
    pub is_tree: bool,
    /// What was verified.
    pub shards: u64,
    pub chunks: u64,
    pub stored_bytes: u64,
    /// The samples, or the files of a tree, that were held against the source.
    pub compared: u64,
    pub compared_bytes: u64,
    /// The store is sound if there are none.
    pub problems: Vec<String>,
    /// What the pack could not keep.
    pub skipped: Vec<Loss>,
    pub notes: Vec<String>,
}

/// The source, or a part of it, as the store's kind wants it.
pub enum Against {
    Samples(Arc<dyn Source>),
    Tree(tree::Source),
}

/// Reads every value of `samples`, on every core.
pub fn scan(dataset: &dyn Dataset, samples: &[usize], progress: &dyn Progress) -> Result<Vec<Vec<Profile>>> {
    progress.begin(Stage::Surveying, samples.len() as u64);
    let scan = |&sample: &usize| Ok(Profile::scan(dataset, sample).inspect(|_| progress.advance(1))?);
    crate::on_threads(|| samples.par_iter().map(scan).collect())
}

pub fn check(store: &Path, against: Option<&Against>, progress: &dyn Progress) -> Result<Report> {
    let (folder, mut report) = (Arc::new(Folder::open(store)?), Report::default());
    if crate::commit::Moves::are_pending(
        &store.components().collect::<std::path::PathBuf>().with_added_extension("unfinished"),
    ) {
        return Err(patchlens_dataset::Error::Unfinished(store.display().to_string()).into());
    }
    let Some(description) = patchlens_dataset::store::description(&*folder)? else {
        let cause = "this is no store, as it has no zarr.json that patchlens wrote";
        return Err(Error::Conflict(format!("{}: {cause}", store.display())));
    };
    crate::on_threads(|| {
        if let Some(root) = tree::Root::of(&description, store)? {
            report.is_tree = true;
            report.skipped = root.tree.files.iter().flat_map(|file| file.skipped.clone()).collect();
            verify::tree(&root, store, &mut report, progress)?;
            if let Some(Against::Tree(source)) = against.filter(|_| report.problems.is_empty()) {
                root.compare(store, source, &mut report, progress)?;
            }
        } else if let Some(opened) = Store::open(folder)? {
            verify::samples(&opened, store, &mut report, progress)?;
            let left_out = crate::samples::LeftOut::of_store(store).unwrap_or_default();
            if let Some(Against::Samples(source)) = against.filter(|_| report.problems.is_empty()) {
                samples::compare(&opened, &left_out, source, &mut report, progress)?;
            }
            report.skipped = left_out.skipped;
        }
        Ok(())
    })?;
    Ok(report)
}

//! Lists the arrays of a tree (a store that mirrors HDF5 files), or those that HDF5 files would become, for a user who
//! asks what is in them.

use std::path::Path;

use patchlens_formats::zarr::ArraySpec;
use patchlens_formats::{Error as FormatError, Folder};
use serde::Serialize;

use super::record::TreeRoot;
use super::source::TreeSource;
use super::survey::{ArraySummary, FileSurvey};
use crate::error::Result;
use crate::loss::Loss;
use crate::progress::{Progress, Stage};
use crate::{disk, names};

/// What a tree holds, or would hold.
#[derive(Default, Serialize)]
pub struct TreeSummary {
    /// The number of HDF5 files.
    pub files: usize,
    pub arrays: Vec<ArraySummary>,
    /// The size of all the shards, or `None` if the files have not been packed.
    pub stored_bytes: Option<u64>,
    /// What cannot be kept.
    pub skipped: Vec<Loss>,
    pub notes: Vec<String>,
}

impl TreeSummary {
    /// Surveys files that have not been packed.
    pub fn of_source(source: &TreeSource, progress: &dyn Progress) -> Self {
        progress.begin(Stage::Surveying, source.keys.len() as u64);
        let mut summary = Self { files: source.keys.len(), ..Self::default() };
        for key in &source.keys {
            let survey = FileSurvey::listing_arrays(source, key, &mut |array| summary.arrays.push(array));
            summary.skipped.extend(survey.losses);
            progress.advance(1);
        }
        summary
    }

    /// Reads the metadata of a store, or returns `None` if `store` is not a tree.
    pub fn of_store(store: &Path) -> Result<Option<Self>> {
        let Some(description) = patchlens_dataset::store::read_description(&Folder::open(store)?)? else {
            return Ok(None);
        };
        let Some(TreeRoot { tree, provenance, .. }) = TreeRoot::from_description(&description, store)? else {
            return Ok(None);
        };
        let mut arrays = Vec::new();
        for file in &tree.files {
            for (path, node) in &file.nodes {
                if node.shards.is_some() {
                    arrays.push(stored_array(store, names::join(&tree.group_of(file), path))?);
                }
            }
        }
        Ok(Some(Self {
            files: tree.files.len(),
            arrays,
            stored_bytes: Some(tree.stored_bytes()),
            skipped: tree.skipped(),
            notes: provenance.notes,
        }))
    }
}

fn stored_array(store: &Path, path: String) -> Result<ArraySummary> {
    let metadata_file = store.join(&path).join("zarr.json");
    let metadata = disk::read_json(&metadata_file)?.unwrap_or_default();
    let spec = ArraySpec::from_json(&metadata)
        .map_err(|_| FormatError::damaged(metadata_file.display(), "the file is missing or damaged"))?;
    Ok(ArraySummary { path, dtype: spec.element.name(), shape: Some(spec.shape) })
}

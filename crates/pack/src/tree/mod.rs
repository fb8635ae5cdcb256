//! Mirroring HDF5 files: the same groups, datasets and attributes, with no samples.

mod compare;
mod form;
mod journal;
mod leaves;
pub(crate) mod names;
mod nodes;
mod plan;
mod publish;
mod reader;
mod source;
mod walk;
mod write;

use std::path::Path;

use indexmap::IndexMap;
use patchlens_dataset::store::format::{LayoutRecord, Provenance, TREE};
use patchlens_formats::Folder;
use patchlens_formats::zarr::{ArraySpec, Manifest};
pub use plan::Plan;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use source::{Source, is_hdf5};

use crate::{Loss, Progress, Result, Stage, commit};

/// The root's `patchlens` attribute. `docs/format.md` specifies it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Root {
    format_version: u64,
    layout: LayoutRecord,
    provenance: Provenance,
    pub(crate) tree: Tree,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tree {
    /// Whether the root is one file's own.
    pub(crate) is_file: bool,
    /// What that root's `patchlens` attribute would hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) root: Option<Value>,
    pub(crate) files: Vec<FileRecord>,
    /// The files that are not HDF5.
    pub(crate) left_out: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    pub(crate) key: String,
    /// A hash of where it was.
    place: String,
    stamp: String,
    /// The other files that its links and values lead into.
    uses: Vec<String>,
    pub(crate) skipped: Vec<Loss>,
    /// By their paths from the file's own group. A file that does not open has none.
    pub(crate) nodes: IndexMap<String, NodeRecord>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NodeRecord {
    /// Of its `zarr.json`.
    pub(crate) checksum: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shards: Option<Manifest>,
}

impl FileRecord {
    fn stored_bytes(&self) -> u64 {
        self.nodes.values().flat_map(|node| &node.shards).flat_map(Manifest::values).sum()
    }
}

impl Root {
    /// `None` if the description is not a tree's.
    pub(crate) fn of(description: &Value, store: &Path) -> Result<Option<Self>> {
        let root = description.get(TREE).map(|_| Self::deserialize(description)).transpose();
        Ok(root.map_err(|cause| {
            patchlens_formats::Error::damaged(store.display(), format!("its zarr.json is damaged: {cause}"))
        })?)
    }
}

/// What a tree holds.
#[derive(Default, Serialize)]
pub struct Summary {
    pub files: usize,
    pub arrays: Vec<ArraySummary>,
    pub stored_bytes: Option<u64>,
    pub skipped: Vec<Loss>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct ArraySummary {
    pub path: String,
    pub dtype: &'static str,
    /// That of a list is not known until it is read.
    pub shape: Option<Vec<u64>>,
}

impl Summary {
    pub fn of_source(source: &Source, progress: &dyn Progress) -> Self {
        progress.begin(Stage::Surveying, source.keys.len() as u64);
        let mut summary = Self { files: source.keys.len(), ..Self::default() };
        for key in &source.keys {
            let losses = source.survey(key, &mut |array| summary.arrays.push(array)).losses;
            summary.skipped.extend(losses);
            progress.advance(1);
        }
        summary
    }

    /// `None` unless it is a store that is a tree.
    pub fn of_store(store: &Path) -> Result<Option<Self>> {
        let description = patchlens_dataset::store::description(&Folder::open(store)?)?;
        let Some(Root { tree, provenance, .. }) =
            description.map_or(Ok(None), |description| Root::of(&description, store))?
        else {
            return Ok(None);
        };
        let stored_bytes = Some(tree.files.iter().map(FileRecord::stored_bytes).sum());
        let mut summary = Self { files: tree.files.len(), stored_bytes, notes: provenance.notes, ..Self::default() };
        for file in tree.files {
            for (path, _) in file.nodes.iter().filter(|(_, node)| node.shards.is_some()) {
                let path = names::joined(&Source::group(tree.is_file, &file.key), path);
                let place = store.join(&path).join("zarr.json");
                let spec = ArraySpec::from_json(&commit::read_json(&place)?.unwrap_or_default()).map_err(|_| {
                    patchlens_formats::Error::damaged(place.display(), "the file is missing or damaged")
                })?;
                summary.arrays.push(ArraySummary { path, dtype: spec.element.name(), shape: Some(spec.shape) });
            }
            summary.skipped.extend(file.skipped);
        }
        Ok(Some(summary))
    }
}

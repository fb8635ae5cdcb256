//! The metadata that a tree (a store that mirrors HDF5 files) keeps in the `patchlens` attribute of its root.
//! `docs/format.md` specifies it.

use std::path::Path;

use indexmap::IndexMap;
use patchlens_dataset::store::format::{LayoutRecord, Provenance, TREE};
use patchlens_formats::zarr::Manifest;
use patchlens_formats::{Error as FormatError, Folder, Source};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::loss::Loss;
use crate::names::{self, NOTES_ATTRIBUTE};

/// The `patchlens` attribute of a tree's root.
#[derive(Serialize, Deserialize)]
pub(crate) struct TreeRoot {
    pub(super) format_version: u64,
    pub(super) layout: LayoutRecord,
    pub(super) provenance: Provenance,
    pub(crate) tree: TreeRecord,
}

/// The files that a tree mirrors.
#[derive(Serialize, Deserialize)]
pub(crate) struct TreeRecord {
    /// Whether the source was a single file, whose root group is then the store's root.
    #[serde(rename = "is_file")]
    pub(super) is_single_file: bool,
    /// What that root group's own `patchlens` attribute would hold, if this record did not take its place.
    #[serde(rename = "root", default, skip_serializing_if = "Option::is_none")]
    pub(super) root_notes: Option<Value>,
    pub(crate) files: Vec<FileRecord>,
    /// The source's files that are not HDF5.
    pub(super) left_out: Vec<String>,
}

/// One mirrored HDF5 file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileRecord {
    /// The file's path within the source.
    pub(crate) key: String,
    /// A hash of the path of the folder that the file was in.
    #[serde(rename = "place")]
    pub(super) folder_hash: String,
    /// A hash of the names, sizes and times of the file and its linked files, which changes when any of them does.
    pub(super) stamp: String,
    /// The other files that it links to or that hold its values.
    #[serde(rename = "uses")]
    pub(super) linked_files: Vec<String>,
    pub(crate) skipped: Vec<Loss>,
    /// The groups and arrays, by their paths from the file's own group. A file that does not open has none.
    pub(crate) nodes: IndexMap<String, NodeRecord>,
}

/// One group or array of a mirrored file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NodeRecord {
    /// The checksum of the node's `zarr.json`.
    pub(crate) checksum: u32,
    /// An array's shards. A group has `None`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) shards: Option<Manifest>,
}

/// The layout that a tree records, which has a name and no rules.
pub(super) fn tree_layout() -> LayoutRecord {
    LayoutRecord { name: TREE.into(), toml: String::new(), recipe: None }
}

/// The path of the group that a file of a folder becomes.
pub(super) fn group_of_file_in_folder(key: &str) -> String {
    key.split('/').fold(String::new(), |path, name| names::join(&path, &names::node_name(name.as_bytes()).folder))
}

impl TreeRoot {
    /// Parses the description of the store at `store`, or returns `None` if that is not a tree's.
    pub(crate) fn from_description(description: &Value, store: &Path) -> Result<Option<Self>> {
        if description.get(TREE).is_none() {
            return Ok(None);
        }
        Self::deserialize(description).map(Some).map_err(|cause| Error::damaged_root(store, &cause))
    }

    /// Reads the metadata of the node at `path`. For the root, this record is removed and the group's own notes are
    /// restored.
    pub(crate) fn node_metadata(&self, store: &Path, path: &str) -> Result<Value> {
        let blob = Folder::open(store)?.open(&names::join(path, "zarr.json"))?;
        let mut metadata: Value =
            serde_json::from_slice(&blob.read_all()?).map_err(|cause| FormatError::damaged(blob.name(), cause))?;
        if path.is_empty()
            && let Some(Value::Object(attributes)) = metadata.get_mut("attributes")
        {
            attributes.shift_remove(NOTES_ATTRIBUTE);
            if let Some(notes) = &self.tree.root_notes {
                attributes.insert(NOTES_ATTRIBUTE.into(), notes.clone());
            }
        }
        Ok(metadata)
    }
}

impl TreeRecord {
    /// The path of the group that one of the tree's files has become.
    pub(crate) fn group_of(&self, file: &FileRecord) -> String {
        if self.is_single_file { String::new() } else { group_of_file_in_folder(&file.key) }
    }

    /// The size of all the tree's shards.
    pub(super) fn stored_bytes(&self) -> u64 {
        let nodes = self.files.iter().flat_map(|file| file.nodes.values());
        nodes.flat_map(|node| &node.shards).flat_map(Manifest::values).sum()
    }

    /// What could not be kept of any of the files.
    pub(crate) fn skipped(&self) -> Vec<Loss> {
        self.files.iter().flat_map(|file| file.skipped.clone()).collect()
    }
}

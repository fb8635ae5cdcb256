//! A Zarr hierarchy being written, which remembers its nodes so that they can be consolidated.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_formats::zarr::{ArraySpec, Manifest, ShardedArray};
use patchlens_formats::{Array, Folder};
use serde_json::{Value, json};

use crate::{Error, Result};

pub(crate) struct ZarrFolder {
    root: PathBuf,
    nodes: BTreeMap<String, Value>,
    pub(crate) shards: BTreeMap<String, Manifest>,
}

impl ZarrFolder {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root, nodes: BTreeMap::new(), shards: BTreeMap::new() }
    }

    /// Makes the folder of a node.
    pub(crate) fn create(&self, path: &str) -> Result<PathBuf> {
        let folder = self.root.join(path);
        fs::create_dir_all(&folder).map_err(Error::writing(&folder))?;
        Ok(folder)
    }

    pub(crate) fn group(&mut self, path: &str, attributes: Value) -> Result<()> {
        self.node(path, group_metadata(attributes))
    }

    /// Records an array whose shards have been written, and opens it for reading.
    pub(crate) fn array(&mut self, path: &str, spec: ArraySpec, manifest: Manifest) -> Result<Arc<dyn Array>> {
        self.node(path, spec.to_json())?;
        self.shards.insert(path.to_owned(), manifest.clone());
        Ok(Arc::new(ShardedArray::new(Arc::new(Folder::open(&self.root)?), path.to_owned(), spec, manifest)))
    }

    fn node(&mut self, path: &str, metadata: Value) -> Result<()> {
        if let Some((parent, _)) = path.rsplit_once('/').filter(|(parent, _)| !self.nodes.contains_key(*parent)) {
            self.group(parent, json!({}))?;
        }
        write_metadata(&self.create(path)?, &metadata)?;
        self.nodes.insert(path.to_owned(), metadata);
        Ok(())
    }

    /// Writes the top group, holding a copy of every other node's metadata.
    pub(crate) fn consolidate(self, attributes: Value) -> Result<()> {
        let mut metadata = group_metadata(attributes);
        metadata["consolidated_metadata"] = json!({"kind": "inline", "must_understand": false, "metadata": self.nodes});
        write_metadata(&self.root, &metadata)
    }
}

fn group_metadata(attributes: Value) -> Value {
    json!({"zarr_format": 3, "node_type": "group", "attributes": attributes})
}

fn write_metadata(folder: &Path, metadata: &Value) -> Result<()> {
    let path = folder.join("zarr.json");
    fs::write(&path, metadata.to_string()).map_err(Error::writing(&path))
}

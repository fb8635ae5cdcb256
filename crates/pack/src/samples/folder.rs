//! A Zarr hierarchy being written, which remembers its nodes so that they can be consolidated.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use patchlens_formats::zarr::{ArraySpec, Manifest, ShardedArray};
use patchlens_formats::{Array, Folder};
use serde_json::{Value, json};

use super::held::Held;
use crate::shards::{group_metadata, write_metadata};
use crate::{Result, commit};

pub(super) struct ZarrFolder {
    root: PathBuf,
    nodes: BTreeMap<String, Value>,
    pub(super) shards: BTreeMap<String, Manifest>,
}

impl ZarrFolder {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, nodes: BTreeMap::new(), shards: BTreeMap::new() }
    }

    /// Makes the folder of a node.
    pub(super) fn create(&self, path: &str) -> Result<PathBuf> {
        let folder = self.root.join(path);
        commit::create(&folder)?;
        Ok(folder)
    }

    pub(super) fn group(&mut self, path: &str, attributes: Value) -> Result<()> {
        self.node(path, group_metadata(attributes))
    }

    /// Records an array whose shards have been written, and opens it for reading.
    pub(super) fn array(&mut self, path: &str, spec: ArraySpec, manifest: Manifest) -> Result<Arc<dyn Array>> {
        self.node(path, spec.to_json())?;
        self.shards.insert(path.to_owned(), manifest.clone());
        Ok(Arc::new(ShardedArray::new(Arc::new(Folder::open(&self.root)?), path.to_owned(), spec, manifest)))
    }

    /// Takes over the group `from` of another segment as `to`, without copying its shards.
    pub(super) fn link(&mut self, held: &Held, from: &str, to: &str) -> Result<()> {
        for (path, metadata, manifest) in held.segment.nodes() {
            let Some(within) = path.strip_prefix(from).filter(|within| within.is_empty() || within.starts_with('/'))
            else {
                continue;
            };
            let new = format!("{to}{within}");
            self.node(&new, serde_json::from_str(metadata).expect("it was JSON when its segment was read"))?;
            for key in manifest.iter().flat_map(|manifest| manifest.keys()) {
                commit::link(&held.folder.join(path).join(key), &self.root.join(&new).join(key))?;
            }
            self.shards.extend(manifest.map(|manifest| (new, manifest.clone())));
        }
        Ok(())
    }

    /// Deletes a group that could not be finished.
    pub(super) fn forget(&mut self, group: &str) -> Result<()> {
        let stays = |path: &String| !format!("{path}/").starts_with(&format!("{group}/"));
        self.nodes.retain(|path, _| stays(path));
        self.shards.retain(|path, _| stays(path));
        commit::remove(&self.root.join(group))
    }

    fn node(&mut self, path: &str, metadata: Value) -> Result<()> {
        if let Some((parent, _)) = path.rsplit_once('/').filter(|(parent, _)| !self.nodes.contains_key(*parent)) {
            self.group(parent, json!({}))?;
        }
        write_metadata(&self.root.join(path), &metadata)?;
        self.nodes.insert(path.to_owned(), metadata);
        Ok(())
    }

    /// Writes the top group, holding a copy of every other node's metadata.
    pub(super) fn consolidate(self, attributes: Value) -> Result<()> {
        let mut metadata = group_metadata(attributes);
        metadata["consolidated_metadata"] = json!({"kind": "inline", "must_understand": false, "metadata": self.nodes});
        write_metadata(&self.root, &metadata).map(drop)
    }
}

//! The Zarr groups and arrays of a segment that is being written. A segment is a folder of the store that holds some
//! samples.
//!
//! Their metadata is remembered, and ends up consolidated in the segment's own `zarr.json`, so that a reader opens a
//! segment with one read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use patchlens_dataset::store::SegmentNode;
use patchlens_dataset::store::format::Segment;
use patchlens_formats::zarr::{ArraySpec, Manifest, ShardedArray};
use patchlens_formats::{Array, Folder};
use serde_json::{Value, json};

use super::packed_segment::PackedSegment;
use crate::disk;
use crate::error::Result;
use crate::metadata::{group_metadata, write_metadata};

/// The folder of a new segment. Its methods take paths relative to that folder.
pub(super) struct SegmentFolder {
    root: PathBuf,
    /// The metadata of each group and array.
    nodes: BTreeMap<String, Value>,
    /// The shards of each array.
    manifests: BTreeMap<String, Manifest>,
}

/// What follows `group` in `path`, if `path` is that group or lies within it.
fn path_within<'a>(path: &'a str, group: &str) -> Option<&'a str> {
    path.strip_prefix(group).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl SegmentFolder {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, nodes: BTreeMap::new(), manifests: BTreeMap::new() }
    }

    /// Makes the folder of a node, so that shards can be written into it, and returns its full path.
    pub(super) fn create_node_folder(&self, path: &str) -> Result<PathBuf> {
        let folder = self.root.join(path);
        disk::create_folder(&folder)?;
        Ok(folder)
    }

    pub(super) fn add_group(&mut self, path: &str, attributes: Value) -> Result<()> {
        self.add_node(path, group_metadata(attributes))
    }

    /// Records an array whose shards have been written, and opens it for reading.
    pub(super) fn add_array(&mut self, path: &str, spec: ArraySpec, manifest: Manifest) -> Result<Arc<dyn Array>> {
        self.add_node(path, spec.to_json())?;
        self.manifests.insert(path.to_owned(), manifest.clone());
        Ok(Arc::new(ShardedArray::new(Arc::new(Folder::open(&self.root)?), path.to_owned(), spec, manifest)))
    }

    /// Copies the group `from` of another segment as `to`, with hard links to its shards instead of copies.
    pub(super) fn link_group(&mut self, other: &PackedSegment, from: &str, to: &str) -> Result<()> {
        for SegmentNode { path, metadata, shards: manifest } in other.reader.nodes() {
            let Some(within) = path_within(path, from) else { continue };
            let new_path = format!("{to}{within}");
            self.add_node(&new_path, serde_json::from_str(metadata).expect("it was JSON when its segment was read"))?;
            let Some(manifest) = manifest else { continue };
            for shard in manifest.keys() {
                disk::link(&other.folder.join(path).join(shard), &self.root.join(&new_path).join(shard))?;
            }
            self.manifests.insert(new_path, manifest.clone());
        }
        Ok(())
    }

    /// Deletes a group that could not be finished, with everything in it.
    pub(super) fn remove_group(&mut self, group: &str) -> Result<()> {
        self.nodes.retain(|path, _| path_within(path, group).is_none());
        self.manifests.retain(|path, _| path_within(path, group).is_none());
        disk::remove(&self.root.join(group))
    }

    /// Writes a node's metadata, and that of any group above it that has none yet.
    fn add_node(&mut self, path: &str, metadata: Value) -> Result<()> {
        if let Some((parent, _)) = path.rsplit_once('/')
            && !self.nodes.contains_key(parent)
        {
            self.add_group(parent, json!({}))?;
        }
        write_metadata(&self.root.join(path), &metadata)?;
        self.nodes.insert(path.to_owned(), metadata);
        Ok(())
    }

    /// Writes the segment's own group. It holds `segment`, the list of all shards, and every other node's metadata.
    pub(super) fn finish(self, mut segment: Segment) -> Result<()> {
        segment.shards = self.manifests;
        let mut metadata = group_metadata(json!({"patchlens": segment}));
        metadata["consolidated_metadata"] = json!({"kind": "inline", "must_understand": false, "metadata": self.nodes});
        write_metadata(&self.root, &metadata)?;
        Ok(())
    }
}

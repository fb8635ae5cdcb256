//! Reads every file of a store, and checks it against the checksums and sizes that the store has recorded.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use patchlens_dataset::store::SegmentNode;
use patchlens_dataset::store::Store;
use patchlens_formats::zarr::{ArraySpec, Manifest, ShardedArray, checksum};
use patchlens_formats::{Error as FormatError, Folder, Source};
use patchlens_hint::{Hint, Message};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::metadata::plain_group_metadata;
use crate::progress::{Progress, Stage};
use crate::report::Report;
use crate::samples::LeftOut;
use crate::tree::TreeRoot;
use crate::{disk, names};

/// A group or an array that the store should have.
struct ExpectedNode<'a> {
    /// The node's path from the store's root.
    path: String,
    /// The checksum of its `zarr.json`.
    checksum: u32,
    /// An array's shards. A group has `None`.
    manifest: Option<&'a Manifest>,
}

impl ExpectedNode<'_> {
    /// A group without attributes, for which the store records no checksum because it is always the same.
    fn plain_group(path: &str) -> Self {
        Self { path: path.into(), checksum: checksum(plain_group_metadata().to_string().as_bytes()), manifest: None }
    }
}

/// Verifies the store of samples at `store`, which is open as `opened`.
pub(super) fn verify_samples(opened: &Store, store: &Path, report: &mut Report, progress: &dyn Progress) -> Result<()> {
    let segments = || (0..opened.root().segments.len()).map(|number| opened.segment(number));
    // `flatten` leaves out the segments that do not open. The loop below reports them.
    progress.begin(Stage::Verifying, segments().flatten().map(|segment| segment.stored_bytes()).sum());
    let verifier = Verifier::new(store, None, progress)?;

    let mut top_nodes = Vec::new();
    if let Some(checksum) = opened.root().left_out {
        top_nodes.push(ExpectedNode { path: LeftOut::PATH.into(), checksum, manifest: None });
    }
    top_nodes.push(ExpectedNode::plain_group("segments"));
    verifier.verify_nodes(&top_nodes, report)?;

    for segment in segments() {
        // Opening a segment verifies its own `zarr.json`, which has a copy of the metadata of every node within it.
        let segment = match segment {
            Ok(segment) => segment,
            Err(error) => {
                report.problems.push(Error::from(error).into_problem()?);
                continue;
            }
        };
        let mut nodes = Vec::new();
        for SegmentNode { path, metadata, shards: manifest } in segment.nodes() {
            let path = format!("{}/{path}", segment.record().path);
            nodes.push(ExpectedNode { path, checksum: checksum(metadata.as_bytes()), manifest });
        }
        nodes.sort_by(|a, b| a.path.cmp(&b.path));
        verifier.verify_nodes(&nodes, report)?;
    }
    Ok(())
}

/// Verifies the tree at `store`, whose root is `root`.
pub(super) fn verify_tree(root: &TreeRoot, store: &Path, report: &mut Report, progress: &dyn Progress) -> Result<()> {
    let mut nodes = Vec::new();
    let mut parent_groups = BTreeSet::new();
    for file in root.tree.files.iter().filter(|file| !file.nodes.is_empty()) {
        let group = root.tree.group_of(file);
        parent_groups.extend(names::parent_groups(&group));
        for (path, node) in &file.nodes {
            let path = names::join(&group, path);
            nodes.push(ExpectedNode { path, checksum: node.checksum, manifest: node.shards.as_ref() });
        }
    }
    nodes.extend(parent_groups.iter().map(|group| ExpectedNode::plain_group(group)));
    progress.begin(Stage::Verifying, nodes.iter().flat_map(|node| node.manifest).flat_map(Manifest::values).sum());
    Verifier::new(store, Some(root), progress)?.verify_nodes(&nodes, report)
}

/// Verifies the nodes of one store.
struct Verifier<'a> {
    store: &'a Path,
    files: Arc<dyn Source>,
    /// The store's root, if it is a tree.
    tree_root: Option<&'a TreeRoot>,
    progress: &'a dyn Progress,
}

/// A shard whose chunks all passed their checksums and decoded.
struct IntactShard {
    chunks: u64,
    size_bytes: u64,
}

impl<'a> Verifier<'a> {
    fn new(store: &'a Path, tree_root: Option<&'a TreeRoot>, progress: &'a dyn Progress) -> Result<Self> {
        Ok(Self { store, files: Arc::new(Folder::open(store)?), tree_root, progress })
    }

    /// Verifies nodes on every core. Each intact shard is counted in `report`, and each damaged file is a problem
    /// there.
    fn verify_nodes(&self, nodes: &[ExpectedNode], report: &mut Report) -> Result<()> {
        let results: Vec<Result<IntactShard>> = nodes.par_iter().flat_map_iter(|node| self.verify_node(node)).collect();
        for result in results {
            match result {
                Ok(shard) => {
                    report.shards += 1;
                    report.chunks += shard.chunks;
                    report.stored_bytes += shard.size_bytes;
                }
                Err(error) => report.problems.push(error.into_problem()?),
            }
        }
        Ok(())
    }

    /// Returns a result for each of a node's shards, or one error if the node itself is damaged.
    fn verify_node(&self, node: &ExpectedNode) -> Vec<Result<IntactShard>> {
        match self.verify_metadata(node) {
            Err(error) => vec![Err(error)],
            Ok(None) => Vec::new(),
            Ok(Some(array)) => {
                let shards = array.manifest().iter();
                shards.map(|(key, &size_bytes)| self.verify_shard(node, &array, key, size_bytes)).collect()
            }
        }
    }

    /// Verifies a node's `zarr.json`, and opens the node if it is an array.
    fn verify_metadata(&self, node: &ExpectedNode) -> Result<Option<ShardedArray>> {
        let blob = self.files.open(&names::join(&node.path, "zarr.json"))?;
        let text = match self.tree_root {
            // The checksum of a single file's root group covers its metadata as it was before the store's own record
            // was added.
            Some(root) if node.path.is_empty() => root.node_metadata(self.store, "")?.to_string().into_bytes(),
            _ => blob.read_all()?,
        };
        if checksum(&text) != node.checksum {
            return Err(damaged_file(blob.name(), "the file fails its checksum"));
        }
        let Some(manifest) = node.manifest else { return Ok(None) };
        let metadata = serde_json::from_slice(&text).unwrap_or_default();
        let spec = ArraySpec::from_json(&metadata).map_err(|cause| damaged_file(blob.name(), &cause))?;
        require_no_stray_shard(&self.store.join(&node.path), manifest)?;
        Ok(Some(ShardedArray::new(self.files.clone(), node.path.clone(), spec, manifest.clone())))
    }

    /// Verifies that the shard called `key` has `size_bytes`, and decodes each of its chunks.
    fn verify_shard(
        &self,
        node: &ExpectedNode,
        array: &ShardedArray,
        key: &str,
        size_bytes: u64,
    ) -> Result<IntactShard> {
        let path = self.store.join(&node.path).join(key);
        if let Ok(file) = path.metadata()
            && file.len() != size_bytes
        {
            let change = if file.len() < size_bytes { "is truncated" } else { "has grown" };
            let cause = format!("the shard {change}: it has {} bytes and should have {size_bytes}", file.len());
            return Err(damaged_file(path.display(), &cause));
        }
        let chunks = array.chunks_in(key)?;
        let first_error = chunks.par_iter().find_map_first(|index| array.chunk(index).err());
        if let Some(error) = first_error {
            return Err(error.into());
        }
        self.progress.advance(size_bytes);
        Ok(IntactShard { chunks: chunks.len() as u64, size_bytes })
    }
}

/// Fails if an array's folder has a shard that its manifest does not list, since any other Zarr reader would read that
/// shard as data.
fn require_no_stray_shard(folder: &Path, manifest: &Manifest) -> Result<()> {
    for name in disk::entries(folder).filter_map(|entry| entry.file_name().into_string().ok()) {
        if is_shard_name(&name) && !manifest.contains_key(&name) {
            let cause = "this shard is not the store's; delete it";
            return Err(FormatError::damaged(folder.join(name).display(), cause).into());
        }
    }
    Ok(())
}

/// Whether a file is named like a shard, as `c.0.12` is.
fn is_shard_name(name: &str) -> bool {
    name.strip_prefix('c').is_some_and(|indices| indices.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
}

/// The error for a damaged file of the store, with what the user can do about it.
fn damaged_file(file: impl Display, cause: &str) -> Error {
    let cause = Message::from(format!("{cause}; restore it, or pack again with ")).hint(Hint::Overwrite);
    FormatError::damaged_with_hints(file, cause).into()
}

//! Reading every file of a store, against the checksums and sizes that were recorded.

use std::path::Path;
use std::sync::Arc;

use patchlens_dataset::store::Store;
use patchlens_formats::zarr::{ArraySpec, Manifest, ShardedArray, checksum};
use patchlens_formats::{Error as FormatError, Folder, Source};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::Report;
use crate::samples::LeftOut;
use crate::shards::group_metadata;
use crate::tree::names::{self, NOTES};
use crate::{Progress, Result, Stage, tree};

/// A group or an array, with the checksum of its metadata.
struct Node<'a> {
    path: String,
    checksum: u32,
    manifest: Option<&'a Manifest>,
}

impl Node<'_> {
    fn plain_group(path: &str) -> Self {
        Self { path: path.into(), checksum: checksum(group_metadata(json!({})).to_string().as_bytes()), manifest: None }
    }
}

pub(super) fn samples(opened: &Store, store: &Path, report: &mut Report, progress: &dyn Progress) -> Result<()> {
    let numbers = 0..opened.root().segments.len();
    progress.begin(
        Stage::Verifying,
        numbers.clone().filter_map(|number| opened.segment(number).ok()).map(|segment| segment.stored_bytes()).sum(),
    );
    let left_out = opened.root().left_out.map(|checksum| Node { path: LeftOut::PATH.into(), checksum, manifest: None });
    verify(
        &Vec::from_iter(left_out.into_iter().chain([Node::plain_group("segments")])),
        store,
        None,
        report,
        progress,
    )?;
    for segment in numbers.map(|number| opened.segment(number)) {
        let Ok(segment) = segment.inspect_err(|error| report.problems.push(error.to_string())) else { continue };
        let node = |(path, text, manifest): (&str, &str, _)| Node {
            path: format!("{}/{path}", segment.record().path),
            checksum: checksum(text.as_bytes()),
            manifest,
        };
        let mut nodes = Vec::from_iter(segment.nodes().map(node));
        nodes.sort_by(|a, b| a.path.cmp(&b.path));
        verify(&nodes, store, None, report, progress)?;
    }
    Ok(())
}

pub(super) fn tree(root: &tree::Root, store: &Path, report: &mut Report, progress: &dyn Progress) -> Result<()> {
    let (mut nodes, mut folders) = (Vec::new(), std::collections::BTreeSet::new());
    for file in root.tree.files.iter().filter(|file| !file.nodes.is_empty()) {
        let group = tree::Source::group(root.tree.is_file, &file.key);
        folders.extend(group.match_indices('/').map(|(end, _)| group[..end].to_owned()));
        nodes.extend(file.nodes.iter().map(|(path, node)| Node {
            path: names::joined(&group, path),
            checksum: node.checksum,
            manifest: node.shards.as_ref(),
        }));
    }
    nodes.extend(folders.iter().map(|folder| Node::plain_group(folder)));
    progress.begin(Stage::Verifying, nodes.iter().flat_map(|node| node.manifest).flat_map(Manifest::values).sum());
    verify(&nodes, store, Some(root), report, progress)
}

/// A node's metadata as it would be if it were not the store's root.
pub(crate) fn tree_metadata(root: &tree::Root, store: &Path, path: &str) -> Result<Value> {
    let blob = Folder::open(store)?.open(&names::joined(path, "zarr.json"))?;
    let mut metadata: Value =
        serde_json::from_slice(&blob.read_all()?).map_err(|cause| FormatError::damaged(blob.name(), cause))?;
    if let Some(Value::Object(attributes)) = metadata.get_mut("attributes").filter(|_| path.is_empty()) {
        attributes.shift_remove(NOTES);
        attributes.extend(root.tree.root.clone().map(|notes| (NOTES.into(), notes)));
    }
    Ok(metadata)
}

fn verify(
    nodes: &[Node],
    store: &Path,
    root: Option<&tree::Root>,
    report: &mut Report,
    progress: &dyn Progress,
) -> Result<()> {
    let source: Arc<dyn Source> = Arc::new(Folder::open(store)?);
    let open = |node: &Node| -> Result<Option<ShardedArray>> {
        let blob = source.open(&names::joined(&node.path, "zarr.json"))?;
        let text = match root.filter(|_| node.path.is_empty()) {
            Some(root) => tree_metadata(root, store, "")?.to_string().into_bytes(),
            None => blob.read_all()?,
        };
        let damaged = |cause: &str| {
            FormatError::damaged(blob.name(), format!("{cause}; restore it, or pack again with --overwrite"))
        };
        if checksum(&text) != node.checksum {
            return Err(damaged("the file fails its checksum").into());
        }
        let Some(manifest) = node.manifest else { return Ok(None) };
        let spec = ArraySpec::from_json(&serde_json::from_slice(&text).unwrap_or_default())
            .map_err(|cause| damaged(&cause))?;
        // Any other reader would take a shard that should not be there for values.
        let names = std::fs::read_dir(store.join(&node.path))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let is_stray = |name: &String| {
            !manifest.contains_key(name)
                && name
                    .strip_prefix('c')
                    .is_some_and(|rest| rest.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit()))
        };
        if let Some(stray) = names.into_iter().find(is_stray) {
            return Err(FormatError::damaged(
                store.join(&node.path).join(stray).display(),
                "this shard is not the store's; delete it",
            )
            .into());
        }
        Ok(Some(ShardedArray::new(source.clone(), node.path.clone(), spec, manifest.clone())))
    };
    let shard = |node: &Node, array: &ShardedArray, key: &str, size_bytes: u64| -> Result<[u64; 2]> {
        let path = store.join(&node.path).join(key);
        if let Some(found) = path.metadata().ok().map(|file| file.len()).filter(|&found| found != size_bytes) {
            let what = if found < size_bytes { "is truncated" } else { "has grown" };
            let cause = format!(
                "the shard {what}: it has {found} bytes and should have {size_bytes}; restore it, or pack again with --overwrite"
            );
            return Err(FormatError::damaged(path.display(), cause).into());
        }
        let chunks = array.chunks_in(key)?;
        chunks.par_iter().map(|index| array.chunk(index).map(drop)).find_first(|read| read.is_err()).transpose()?;
        progress.advance(size_bytes);
        Ok([chunks.len() as u64, size_bytes])
    };
    let outcomes = nodes.par_iter().flat_map_iter(|node| match open(node) {
        Ok(array) => array
            .iter()
            .flat_map(|array| array.manifest().iter().map(|(key, &size_bytes)| shard(node, array, key, size_bytes)))
            .collect(),
        Err(error) => vec![Err(error)],
    });
    for outcome in outcomes.collect::<Vec<_>>() {
        match outcome {
            Ok([chunks, size_bytes]) => {
                (report.shards, report.chunks, report.stored_bytes) =
                    (report.shards + 1, report.chunks + chunks, report.stored_bytes + size_bytes)
            }
            Err(error) => report.problems.push(error.to_string()),
        }
    }
    Ok(())
}

//! Writes the groups and arrays of one HDF5 file into a folder among a pack's finished work.
//!
//! A pack may be split into *parts*, which are separate processes. A part writes only the shards of its own *units*
//! (pieces of datasets), and lists them in a journal. The merge then reads the journals, and writes the metadata. A
//! *leaf* is one of the Zarr arrays that a dataset becomes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use patchlens_formats::zarr::{ArraySpec, Manifest};

use super::chunks::Chunk;
use super::hierarchy::Hierarchy;
use super::journal::{Journal, JournalEntry, WrittenShards};
use super::nodes::{DatasetArrays, ObjectMetadata};
use super::reader::DatasetReader;
use super::record::{FileRecord, NodeRecord};
use super::specs::DatasetSpecs;
use super::survey::FileSurvey;
use super::units::WorkUnit;
use crate::error::Result;
use crate::libhdf5::Decoder;
use crate::metadata::write_metadata;
use crate::output::Output;
use crate::progress::Progress;
use crate::shards::{EncodedChunk, ShardWriter};
use crate::{disk, names};

/// Writes the files of one pack, one after another.
pub(super) struct TreeWriter<'a> {
    pub(super) output: &'a Output,
    pub(super) progress: &'a dyn Progress,
    pub(super) journal: Journal,
    /// The total cost of the units so far. It decides which part the next unit belongs to.
    pub(super) cost_so_far: u64,
    /// The cost of all the units of all the files. It is at least 1.
    pub(super) total_cost: u64,
    /// The size of the values that this run has read.
    pub(super) read_bytes: u64,
}

/// A dataset whose shards have been written under its first name.
struct WrittenDataset<'a> {
    reader: DatasetReader<'a>,
    /// The spec of each leaf. A part that has none of the dataset's units may have none.
    specs: Vec<ArraySpec>,
    /// The shards of each leaf.
    manifests: Vec<Manifest>,
}

/// Where a dataset's shards are written.
struct DatasetFolders {
    /// The dataset's path within the finished work.
    path: String,
    /// The folder of each leaf.
    leaves: Vec<PathBuf>,
}

impl TreeWriter<'_> {
    /// Writes this pack's units of a file and, unless this is a part, all the file's metadata.
    pub(super) fn write_file(&mut self, hierarchy: &Hierarchy, survey: &FileSurvey) -> Result<FileRecord> {
        let folder = self.output.done_folder().join(&survey.stamp);
        let is_part = self.output.options.share.is_part();
        let mut record = FileRecord {
            key: survey.key.clone(),
            folder_hash: survey.folder_hash.clone(),
            stamp: survey.stamp.clone(),
            linked_files: survey.linked_files.clone(),
            skipped: survey.losses.clone(),
            nodes: IndexMap::new(),
        };
        for object in hierarchy.named_objects() {
            let first_path = &hierarchy.names[hierarchy.objects[object].names[0]].path;
            let dataset = if hierarchy.is_dataset(object) {
                self.write_dataset(hierarchy, object, names::join(&survey.stamp, first_path)).map(Some)
            } else {
                Ok(None)
            };
            match dataset {
                Err(error) if error.is_read_error() => {
                    let losses = hierarchy.unreadable_losses(object, &error);
                    record.skipped.extend(losses.into_iter().filter(|loss| !survey.losses.contains(loss)));
                    if !is_part {
                        disk::remove(&folder.join(first_path))?;
                    }
                }
                Err(error) => return Err(error),
                // The merge writes the metadata, and any unit that a part did not record.
                Ok(_) if is_part => {}
                Ok(dataset) => write_nodes(&folder, hierarchy, object, dataset.as_ref(), &mut record.nodes)?,
            }
        }
        self.require_distinct_paths(&folder, &record)?;
        Ok(record)
    }

    /// Fails if one node has overwritten another, because the file system ignores letter case.
    fn require_distinct_paths(&self, folder: &Path, record: &FileRecord) -> Result<()> {
        let mut by_lower_case = HashMap::new();
        for path in record.nodes.keys() {
            let Some(twin) = by_lower_case.insert(path.to_lowercase(), path) else { continue };
            if same_file::is_same_file(folder.join(twin), folder.join(path)).unwrap_or(false) {
                return Err(self.output.refusal(format!(
                    "its file system takes /{twin} and /{path} for one name; pack onto one that heeds letter case"
                )));
            }
        }
        Ok(())
    }

    /// Writes a dataset at `path` within the finished work. Only the units that belong to this pack, and that no
    /// earlier run finished, are written.
    fn write_dataset<'h>(
        &mut self,
        hierarchy: &'h Hierarchy,
        object: usize,
        path: String,
    ) -> Result<WrittenDataset<'h>> {
        let reader = DatasetReader::open(hierarchy, object, Decoder::Fastest)?;
        let dataset_folder = self.output.done_folder().join(&path);
        let leaves = reader.leaves.arrays.iter().map(|leaf| dataset_folder.join(&leaf.path)).collect();
        let folders = DatasetFolders { path, leaves };
        let units = reader.units();
        let earlier = self.journal.earlier_entries(&folders.path);
        let finished =
            |unit: &WorkUnit| earlier.get(&unit.region.start).filter(|entry| entry.is_on_disk(&folders.leaves));

        // All the units of a dataset must have the same specs, so those of the first finished unit are kept.
        let mut array_specs = units.iter().find_map(finished).and_then(JournalEntry::specs);
        let mut dataset_specs = None;
        let mut manifests = vec![Manifest::new(); folders.leaves.len()];
        for unit in self.claim_own_units(&units) {
            let entry = if let Some(entry) = finished(unit).filter(|entry| entry.specs() == array_specs) {
                self.progress.advance(unit.size_bytes);
                entry.clone()
            } else {
                let specs = match (dataset_specs.take(), array_specs) {
                    (Some(specs), _) => specs,
                    // Only a dataset of numbers has several units, and its specs can be restored from those of its
                    // arrays.
                    (None, Some(arrays)) => DatasetSpecs::from_arrays(arrays, reader.dataset.shape.len()),
                    (None, None) => reader.choose_specs(self.output.options.codec)?,
                };
                let entry = self.write_unit(&reader, &specs, unit, &folders)?;
                array_specs = Some(specs.arrays.clone());
                dataset_specs = Some(specs);
                entry
            };
            for (manifest, written) in manifests.iter_mut().zip(entry.arrays) {
                manifest.extend(written.manifest);
            }
        }
        Ok(WrittenDataset { reader, specs: array_specs.unwrap_or_default(), manifests })
    }

    /// Adds the units' cost to `cost_so_far`, and returns the units that belong to this pack. A unit belongs to the
    /// part in whose range its midpoint falls.
    fn claim_own_units<'u>(&mut self, units: &'u [WorkUnit]) -> Vec<&'u WorkUnit> {
        let mut own = Vec::new();
        for unit in units {
            self.cost_so_far = self.cost_so_far.saturating_add(unit.cost());
            let middle = (self.cost_so_far - unit.cost().div_ceil(2)).min(self.total_cost - 1);
            if self.output.options.share.includes(middle, self.total_cost) {
                own.push(unit);
            }
        }
        own
    }

    /// Writes the shards of one unit, and adds it to the journal.
    fn write_unit(
        &mut self,
        reader: &DatasetReader,
        specs: &DatasetSpecs,
        unit: &WorkUnit,
        folders: &DatasetFolders,
    ) -> Result<JournalEntry> {
        let mut writers = Vec::new();
        for (folder, spec) in folders.leaves.iter().zip(&specs.arrays) {
            disk::create_folder(folder)?;
            writers.push(ShardWriter::new(folder, spec.clone()));
        }
        let encode = |chunk: Chunk| {
            let ArraySpec { codec, element, .. } = specs.arrays[chunk.leaf];
            Ok(Chunk { bytes: codec.encode(chunk.bytes, element.size_bytes()), ..chunk })
        };
        let progress = self.progress;
        let mut unreported_bytes = unit.size_bytes;
        reader.for_each_chunk(specs, unit, self.output.options.wave_bytes(), encode, |chunks, block_bytes| {
            // The progress total counts only the written regions of a sparse dataset, and its blocks may cover more.
            progress.advance(block_bytes.min(unreported_bytes));
            unreported_bytes = unreported_bytes.saturating_sub(block_bytes);
            append_chunks(&mut writers, chunks)
        })?;
        self.read_bytes += unit.size_bytes;

        let mut arrays = Vec::new();
        let mut shard_files = Vec::new();
        for (writer, folder) in writers.into_iter().zip(&folders.leaves) {
            let metadata = writer.spec.to_json();
            let manifest = writer.finish()?;
            shard_files.extend(manifest.keys().map(|key| folder.join(key)));
            arrays.push(WrittenShards { metadata, manifest });
        }
        let entry = JournalEntry { dataset: folders.path.clone(), start: unit.region.start.clone(), arrays };
        self.journal.add(&entry, shard_files, unit.cost())?;
        Ok(entry)
    }
}

/// Appends each compressed chunk to the writer of its leaf.
fn append_chunks(writers: &mut [ShardWriter], mut chunks: Vec<Chunk>) -> Result<()> {
    chunks.sort_by_key(|chunk| chunk.leaf);
    for same_leaf in chunks.chunk_by(|a, b| a.leaf == b.leaf) {
        let encoded = same_leaf.iter().map(|chunk| EncodedChunk { index: chunk.index.clone(), bytes: &chunk.bytes });
        writers[same_leaf[0].leaf].append(encoded)?;
    }
    Ok(())
}

/// Writes an object's metadata in its file's `folder` under each of its names, and adds those nodes to `records`.
///
/// A dataset's shards lie under its first name, and are linked to the others.
fn write_nodes(
    folder: &Path,
    hierarchy: &Hierarchy,
    object: usize,
    dataset: Option<&WrittenDataset>,
    records: &mut IndexMap<String, NodeRecord>,
) -> Result<()> {
    let object_names = &hierarchy.objects[object].names;
    let first_path = &hierarchy.names[object_names[0]].path;
    let metadata = ObjectMetadata::read(hierarchy, object);
    let arrays = dataset.map(|dataset| DatasetArrays { reader: &dataset.reader, specs: &dataset.specs });
    for node in object_names.iter().flat_map(|&name| metadata.nodes(name, arrays)) {
        let node_folder = folder.join(&node.path);
        let checksum = write_metadata(&node_folder, &node.metadata)?;
        let mut shards = None;
        if let Some(dataset) = dataset
            && let Some(leaf) = node.leaf
        {
            let manifest = &dataset.manifests[leaf];
            let first_folder = folder.join(names::join(first_path, &dataset.reader.leaves.arrays[leaf].path));
            if first_folder != node_folder {
                for key in manifest.keys() {
                    disk::link(&first_folder.join(key), &node_folder.join(key))?;
                }
            }
            shards = Some(manifest.clone());
        }
        records.insert(node.path, NodeRecord { checksum, shards });
    }
    Ok(())
}

//! Compares a tree (a store that mirrors HDF5 files) with the HDF5 files that it was made from: every name, attribute
//! and value.
//!
//! Within this module, a difference travels as an [`Error::Conflict`] until it is added to the report.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use patchlens_dataset::abridged;
use patchlens_formats::zarr::{ArraySpec, Codec, ShardedArray};
use patchlens_formats::{Folder, Region, shape_text, watching_for_outages};
use patchlens_hint::{Hint, Message};
use serde_json::Value;

use super::chunks::Chunk;
use super::hierarchy::Hierarchy;
use super::nodes::{DatasetArrays, ObjectMetadata};
use super::reader::DatasetReader;
use super::record::{FileRecord, TreeRoot};
use super::source::TreeSource;
use super::specs::DatasetSpecs;
use super::survey::FileSurvey;
use crate::error::{Error, Result};
use crate::libhdf5::Decoder;
use crate::loss::Loss;
use crate::names;
use crate::options::DEFAULT_WAVE_BYTES;
use crate::parallel::on_threads;
use crate::progress::{Progress, Stage};
use crate::report::Report;

impl TreeRoot {
    /// Whether the file that `store` has as `record` equals the source's file of the same name.
    pub(super) fn mirrors_file(&self, store: &Path, source: &TreeSource, record: &FileRecord) -> Result<bool> {
        let hierarchy = source.hierarchy(&record.key, DEFAULT_WAVE_BYTES)?;
        let mut report = Report::default();
        let compare = || FileComparison::new(self, store, record, &hierarchy, &()).run(&mut report);
        on_threads(|| watching_for_outages(compare))?;
        Ok(report.problems.is_empty())
    }

    /// Compares each file of `source` with its mirror in `store`. `self` must be that store's root.
    pub(crate) fn compare(
        &self,
        store: &Path,
        source: &TreeSource,
        report: &mut Report,
        progress: &dyn Progress,
    ) -> Result<()> {
        let total_bytes = source.keys.iter().map(|key| FileSurvey::of(source, key).size_bytes).sum();
        progress.begin(Stage::Comparing, total_bytes);
        let mut matched_keys = HashSet::new();
        for key in &source.keys {
            let Some(record) = self.record_for(source, key) else {
                report.problems.push(format!("{key} is not in the store").into());
                continue;
            };
            matched_keys.insert(&record.key);
            match source.hierarchy(key, DEFAULT_WAVE_BYTES) {
                Ok(hierarchy) => FileComparison::new(self, store, record, &hierarchy, progress).run(report)?,
                // The file did not open for the pack either, and the store says so.
                Err(_) if record.nodes.is_empty() => {}
                Err(error) => report.problems.push(error.message()),
            }
        }

        let files = &self.tree.files;
        let only_in_store = abridged(files.iter().map(|file| &file.key).filter(|key| !matched_keys.contains(key)));
        if !only_in_store.is_empty() {
            report.notes.push(format!("the source lacks {only_in_store}, so that was not compared"));
        }
        let linked: HashSet<&String> = files.iter().flat_map(|file| &file.linked_files).collect();
        let not_hdf5 = abridged(source.other_keys.iter().filter(|key| !linked.contains(key)));
        if !not_hdf5.is_empty() {
            report.notes.push(format!("the store does not hold what is not HDF5: {not_hdf5}"));
        }
        Ok(())
    }

    /// The store's record of one of the source's files. A single file matches even if it has been renamed.
    fn record_for(&self, source: &TreeSource, key: &str) -> Option<&FileRecord> {
        if self.tree.is_single_file && source.is_single_file {
            return self.tree.files.first();
        }
        self.tree.files.iter().find(|file| file.key == key)
    }
}

/// The comparison of one HDF5 file with its mirror.
struct FileComparison<'a> {
    root: &'a TreeRoot,
    store: &'a Path,
    record: &'a FileRecord,
    hierarchy: &'a Hierarchy,
    progress: &'a dyn Progress,
    /// The paths of what the pack skipped, without the file's name, which may have changed since.
    skipped_paths: HashSet<&'a str>,
    /// The store's nodes whose metadata has been found to equal the source's.
    matched_nodes: HashSet<String>,
    /// The objects whose metadata has been found equal under at least one of their names.
    matched_objects: HashSet<usize>,
    /// What cannot be read of the source.
    losses: Vec<Loss>,
}

/// A dataset of the source, beside the store's arrays for one of its names.
struct DatasetPair<'a> {
    reader: DatasetReader<'a>,
    /// The store's specs, so that the source is cut into the same chunks.
    specs: DatasetSpecs,
    /// The stored array of each leaf.
    stored: Vec<ShardedArray>,
}

fn difference(text: impl Into<Message>) -> Error {
    Error::Conflict(text.into())
}

fn without_file_name<'a>(display_path: &'a str, file_name: &str) -> &'a str {
    display_path.strip_prefix(file_name).unwrap_or(display_path)
}

impl<'a> FileComparison<'a> {
    fn new(
        root: &'a TreeRoot,
        store: &'a Path,
        record: &'a FileRecord,
        hierarchy: &'a Hierarchy,
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            root,
            store,
            record,
            hierarchy,
            progress,
            skipped_paths: record.skipped.iter().map(|loss| without_file_name(&loss.path, &record.key)).collect(),
            matched_nodes: HashSet::new(),
            matched_objects: HashSet::new(),
            losses: hierarchy.losses.clone(),
        }
    }

    /// Compares everything in the file, and adds the findings to `report`.
    fn run(mut self, report: &mut Report) -> Result<()> {
        for object in 0..self.hierarchy.objects.len() {
            self.compare_object(object, report)?;
        }
        for loss in &self.losses {
            if !self.was_skipped(&loss.path) {
                report.problems.push(loss.message().then("; it is not in the store"));
            }
        }
        // A node that differs is unmatched too, so unmatched nodes are reported only if nothing else is wrong.
        let unmatched = self.record.nodes.keys().filter(|path| !self.matched_nodes.contains(*path));
        let unmatched = abridged(unmatched.map(|path| format!("/{path}")));
        if !unmatched.is_empty() && report.problems.is_empty() {
            let file_name = &self.hierarchy.file_name;
            report.problems.push(format!("{file_name} lacks {unmatched}, which the store has").into());
        }
        report.compared += 1;
        Ok(())
    }

    /// Whether the store records that its pack skipped what messages call `display_path`.
    fn was_skipped(&self, display_path: &str) -> bool {
        self.skipped_paths.contains(without_file_name(display_path, &self.hierarchy.file_name))
    }

    /// Compares an object under each of its names that the pack did not skip.
    fn compare_object(&mut self, object: usize, report: &mut Report) -> Result<()> {
        let hierarchy = self.hierarchy;
        let object_names = &hierarchy.objects[object].names;
        let metadata = ObjectMetadata::read(hierarchy, object);
        let skipped = object_names.iter().map(|&name| hierarchy.display_path(name)).find(|path| self.was_skipped(path));
        if let Some(path) = skipped
            && (!hierarchy.is_dataset(object) || self.read_whole_dataset(object).is_ok())
        {
            let problem = Message::from("it was skipped, and can now be read; add it with ").hint(Hint::PackResuming);
            report.problems.push(problem.about(path));
        }

        for &name in object_names {
            let display_path = hierarchy.display_path(name);
            if self.was_skipped(&display_path) {
                continue;
            }
            match self.compare_name(object, name, &metadata) {
                Ok(size_bytes) => report.compared_bytes += size_bytes,
                Err(Error::Conflict(difference)) => report.problems.push(difference.about(display_path)),
                Err(error) if error.is_read_error() => report.problems.push(error.message()),
                Err(error) => return Err(error),
            }
        }
        if self.matched_objects.contains(&object) {
            self.losses.extend(metadata.losses());
        }
        Ok(())
    }

    /// Reads every value of a dataset, only to see whether that fails.
    fn read_whole_dataset(&self, object: usize) -> Result<()> {
        let reader = DatasetReader::open(self.hierarchy, object, Decoder::Fastest)?;
        let specs = reader.choose_specs(Some(Codec::None))?;
        reader.for_each_chunk(&specs, &reader.whole_unit(), DEFAULT_WAVE_BYTES, |_| Ok(()), |_, _| Ok(()))
    }

    /// Compares an object with what the store has under one of its names, and returns the size of the compared values.
    fn compare_name(&mut self, object: usize, name: usize, metadata: &ObjectMetadata) -> Result<u64> {
        let path = &self.hierarchy.names[name].path;
        // This only checks that the store has the name, so that a missing one is reported before the source is read.
        self.stored_metadata(path)?;
        let dataset = if self.hierarchy.is_dataset(object) { Some(self.open_dataset(object, path)?) } else { None };

        let arrays = dataset.as_ref().map(|pair| DatasetArrays { reader: &pair.reader, specs: &pair.specs.arrays });
        for node in metadata.nodes(name, arrays) {
            if self.stored_metadata(&node.path)? != node.metadata {
                return Err(difference("its attributes differ"));
            }
            self.matched_nodes.insert(node.path);
        }
        let is_first_name = self.matched_objects.insert(object);
        let Some(dataset) = dataset else { return Ok(0) };
        // The total of the progress counts a dataset once, however many names it has.
        dataset.compare_values(if is_first_name { self.progress } else { &() })?;
        Ok(dataset.reader.whole_unit().size_bytes)
    }

    /// Opens a dataset and the store's arrays at `path`. Returns a difference unless their types, shapes and fill
    /// values agree.
    fn open_dataset(&self, object: usize, path: &str) -> Result<DatasetPair<'a>> {
        let reader = DatasetReader::open(self.hierarchy, object, Decoder::Libhdf5)?;
        let mut specs = reader.choose_specs(Some(Codec::None))?;
        let mut stored = Vec::new();
        for (leaf, spec) in reader.leaves.arrays.iter().zip(&mut specs.arrays) {
            let leaf_path = names::join(path, &leaf.path);
            let stored_spec = ArraySpec::from_json(&self.stored_metadata(&leaf_path)?).map_err(difference)?;
            if stored_spec.shape != spec.shape || stored_spec.element != spec.element || stored_spec.fill != spec.fill {
                let text = format!("it is {}, but {} in the store", describe(spec), describe(&stored_spec));
                return Err(difference(text));
            }
            if !leaf.is_list() {
                specs.chunk_shape = stored_spec.chunk_shape[..specs.chunk_shape.len()].into();
            }
            let manifest = self.record.nodes[&leaf_path].shards.clone().unwrap_or_default();
            let store = Arc::new(Folder::open(self.store)?);
            stored.push(ShardedArray::new(store, self.path_in_store(&leaf_path), stored_spec.clone(), manifest));
            *spec = stored_spec;
        }
        Ok(DatasetPair { reader, specs, stored })
    }

    /// The path from the store's root of a node whose `path` is from the file's own group.
    fn path_in_store(&self, path: &str) -> String {
        names::join(&self.root.tree.group_of(self.record), path)
    }

    fn stored_metadata(&self, path: &str) -> Result<Value> {
        if !self.record.nodes.contains_key(path) {
            return Err(difference("it is not in the store"));
        }
        self.root.node_metadata(self.store, &self.path_in_store(path))
    }
}

fn describe(spec: &ArraySpec) -> String {
    format!("{} {} filled with {}", spec.element.name(), shape_text(&spec.shape), spec.fill)
}

impl DatasetPair<'_> {
    /// Compares each chunk of the source that is not all fill value with the store's, and checks that the store has no
    /// other chunks.
    fn compare_values(&self, progress: &dyn Progress) -> Result<()> {
        let Self { reader, specs, stored } = self;
        let require_equal = |Chunk { leaf, index, bytes }| {
            if stored[leaf].chunk(&index)? == Some(bytes) {
                return Ok(());
            }
            let start = Region::cell(&index, &specs.arrays[leaf].chunk_shape).start;
            Err(difference(format!("its values differ, in the chunk at {start:?}")))
        };
        let mut source_chunks = 0;
        reader.for_each_chunk(
            specs,
            &reader.whole_unit(),
            DEFAULT_WAVE_BYTES,
            require_equal,
            |equal, block_bytes| {
                source_chunks += equal.len();
                progress.advance(block_bytes);
                Ok(())
            },
        )?;

        let mut stored_chunks = 0;
        for array in stored {
            for shard in array.manifest().keys() {
                stored_chunks += array.chunks_in(shard)?.len();
            }
        }
        if stored_chunks != source_chunks {
            return Err(difference("the store has values where it has only its fill value"));
        }
        Ok(())
    }
}

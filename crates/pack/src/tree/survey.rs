//! Looks at an HDF5 file's metadata before anything is written, to find its size and which of its contents cannot be
//! kept.

use serde::Serialize;
use xxhash_rust::xxh3::Xxh3;

use super::hierarchy::{Hierarchy, reason_for};
use super::nodes::ObjectMetadata;
use super::reader::DatasetReader;
use super::source::TreeSource;
use crate::libhdf5::Decoder;
use crate::loss::Loss;
use crate::names;
use crate::options::LargestChunk;

/// What the metadata of one HDF5 file says, without any dataset's values being read.
#[derive(Default)]
pub(super) struct FileSurvey {
    /// The file's path within the source.
    pub(super) key: String,
    /// A hash of the path of the folder that the file is in.
    pub(super) folder_hash: String,
    /// A hash of the names, sizes and times of the file and its linked files, which changes when any of them does.
    pub(super) stamp: String,
    /// The other files that it links to or that hold its values.
    pub(super) linked_files: Vec<String>,
    /// The cost in bytes of writing the file, for dividing the work among parts.
    pub(super) cost: u64,
    /// The size of the values that must be read.
    pub(super) size_bytes: u64,
    pub(super) largest_chunk: LargestChunk,
    pub(super) losses: Vec<Loss>,
    /// Whether the file opens at all.
    pub(super) is_readable: bool,
}

/// One array that a tree has, or would have.
#[derive(Serialize)]
pub struct ArraySummary {
    pub path: String,
    pub dtype: &'static str,
    /// `None` for the arrays of lists in a source, whose lengths are not known until they are read.
    pub shape: Option<Vec<u64>>,
}

impl FileSurvey {
    /// Surveys one file of a source.
    pub(super) fn of(source: &TreeSource, key: &str) -> Self {
        Self::listing_arrays(source, key, &mut |_| {})
    }

    /// As [`Self::of`], and calls `on_array` with each array that the file would become.
    pub(super) fn listing_arrays(source: &TreeSource, key: &str, on_array: &mut dyn FnMut(ArraySummary)) -> Self {
        let folder_hash = source.blob(key).map(|blob| patchlens_dataset::folder_hash(&*blob)).unwrap_or_default();
        let mut survey = Self { key: key.into(), folder_hash, ..Self::default() };
        // No values are read, so there is no need for a chunk cache.
        let hierarchy = match source.hierarchy(key, 0) {
            Ok(hierarchy) => hierarchy,
            Err(error) => {
                survey.losses.push(Loss { path: key.into(), reason: reason_for(&error) });
                return survey;
            }
        };
        survey.is_readable = true;
        survey.losses.clone_from(&hierarchy.losses);

        let file_group = source.group_of(key);
        for object in hierarchy.named_objects() {
            if !hierarchy.is_dataset(object) {
                survey.losses.extend(ObjectMetadata::read(&hierarchy, object).losses());
                continue;
            }
            match DatasetReader::open(&hierarchy, object, Decoder::Fastest) {
                Err(error) => survey.losses.extend(hierarchy.unreadable_losses(object, &error)),
                Ok(reader) => {
                    survey.losses.extend(ObjectMetadata::read(&hierarchy, object).losses());
                    survey.add_dataset(&reader);
                    for &name in &hierarchy.objects[object].names {
                        list_arrays(&reader, &names::join(&file_group, &hierarchy.names[name].path), on_array);
                    }
                }
            }
        }
        // This comes last, because the linked files are known only once every dataset has been opened.
        survey.stamp_files(source, &hierarchy);
        survey
    }

    fn add_dataset(&mut self, reader: &DatasetReader) {
        for unit in reader.units() {
            self.cost = self.cost.saturating_add(unit.cost());
            self.size_bytes = self.size_bytes.saturating_add(unit.size_bytes);
        }
        let size_bytes = reader.source_chunk_bytes();
        if size_bytes > self.largest_chunk.size_bytes {
            self.largest_chunk = LargestChunk { name: format!("{}: a chunk", reader.display_path), size_bytes };
        }
    }

    /// Sets `stamp` and `linked_files` from the files that have been opened.
    ///
    /// Stores keep the stamp, so what is hashed here must never change.
    fn stamp_files(&mut self, source: &TreeSource, hierarchy: &Hierarchy) {
        let mut hasher = Xxh3::new();
        for path in hierarchy.folder.used_files() {
            let used_key = path.to_string_lossy().into_owned();
            let file_stamp = source.blob(&used_key).and_then(|blob| blob.stamp()).ok();
            hasher.update(format!("{used_key} {file_stamp:?}").as_bytes());
            if used_key != self.key {
                self.linked_files.push(used_key);
            }
        }
        hasher.update(self.key.as_bytes());
        self.stamp = format!("{:016x}", hasher.digest());
    }
}

/// Calls `on_array` with each array that a dataset becomes at `dataset_path` in the store.
fn list_arrays(reader: &DatasetReader, dataset_path: &str, on_array: &mut dyn FnMut(ArraySummary)) {
    for leaf in &reader.leaves.arrays {
        let shape = if leaf.is_list() { None } else { Some([&reader.dataset.shape[..], &leaf.inner_shape].concat()) };
        on_array(ArraySummary { path: names::join(dataset_path, &leaf.path), dtype: leaf.element().name(), shape });
    }
}

//! Writes the ragged lists of a segment, which is a folder of the store that holds some samples. A ragged list stores
//! rows of different lengths end to end.
//!
//! A ragged list is a group of two arrays: row `n` is `data[offsets[n]:offsets[n + 1]]`.

use indexmap::IndexMap;
use patchlens_compute::{DType, Element};
use patchlens_dataset::store::format::{RaggedRun, index};
use patchlens_formats::zarr::Codec;

use super::array_copy::write_values;
use super::flat::FlatField;
use super::packed_field::PackedField;
use super::segment_folder::SegmentFolder;
use super::stream::ArrayStream;
use crate::error::Result;

/// Writes a ragged list that is small enough to gather in memory. Each row holds any number of items, and an item is an
/// array of `item_shape`, or a single element if that is empty. The offsets count items.
pub(super) fn write_ragged<T: Element>(
    folder: &mut SegmentFolder,
    path: &str,
    item_shape: &[usize],
    rows: impl Iterator<Item = Vec<T>>,
) -> Result<()> {
    let item_len: usize = item_shape.iter().product();
    let mut data = Vec::new();
    let mut offsets = vec![0u64];
    for row in rows {
        data.extend(row);
        offsets.push((data.len() / item_len) as u64);
    }
    let data_shape = [&[data.len() / item_len], item_shape].concat();
    write_values(folder, &index::ragged_data(path), &data_shape, &data, None)?;
    write_values(folder, &index::ragged_offsets(path), &[offsets.len()], &offsets, None)
}

/// A ragged list that is written as its rows come, because it may be too large for memory. Its data is one-dimensional,
/// so the offsets count elements.
pub(super) struct RaggedStream {
    path: String,
    data: ArrayStream,
    offsets: Vec<u64>,
}

impl RaggedStream {
    pub(super) fn new(path: String, dtype: DType, data_codec: Option<Codec>) -> Self {
        Self { data: ArrayStream::new(index::ragged_data(&path), dtype, data_codec), path, offsets: vec![0] }
    }

    /// The number of elements in all the rows so far.
    pub(super) fn element_count(&self) -> u64 {
        self.data.element_count()
    }

    pub(super) fn push(&mut self, folder: &SegmentFolder, row: &[u8]) -> Result<()> {
        self.data.extend(folder, row)?;
        self.offsets.push(self.data.element_count());
        Ok(())
    }

    pub(super) fn finish(self, folder: &mut SegmentFolder, offsets_codec: Option<Codec>) -> Result<()> {
        self.data.finish(folder)?;
        write_values(folder, &index::ragged_offsets(&self.path), &[self.offsets.len()], &self.offsets, offsets_codec)
    }
}

/// The ragged lists of a segment's flat fields, which are the small arrays and the image files that get no Zarr arrays
/// of their own. Each field name has one list for each dtype, and one for image files.
pub(super) struct FlatLists {
    by_path: IndexMap<String, RaggedStream>,
    codec: Option<Codec>,
}

impl FlatLists {
    pub(super) fn new(codec: Option<Codec>) -> Self {
        Self { by_path: IndexMap::new(), codec }
    }

    /// Appends one sample's field called `name` to its list. Returns the field's record, whose placement now holds the
    /// list's path and the field's position in the list.
    pub(super) fn append(&mut self, folder: &SegmentFolder, name: &str, field: FlatField) -> Result<PackedField> {
        let FlatField { stored: values, packed: mut record } = field;
        let list_name = if record.placement.encoded.is_some() { "encoded" } else { values.dtype().name() };
        let path = format!("flat/{name}/{list_name}");
        let new_list = || RaggedStream::new(path.clone(), values.dtype(), self.codec);
        let list = self.by_path.entry(path.clone()).or_insert_with(new_list);

        let shape = values.shape().iter().map(|&len| len as u64).collect();
        // The run is the stretch of the list's data that holds this field.
        record.placement.run = Some(RaggedRun { start: list.element_count(), shape });
        record.placement.path = path;
        list.push(folder, values.bytes())?;
        Ok(record)
    }

    pub(super) fn finish(self, folder: &mut SegmentFolder) -> Result<()> {
        for list in self.by_path.into_values() {
            list.finish(folder, self.codec)?;
        }
        Ok(())
    }
}

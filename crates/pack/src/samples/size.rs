//! The size of a sample, by which a pack fills its segments, divides its work and bounds its memory.

use patchlens_dataset::Field;

use super::flat;

/// How much there is of one sample. A field that it shares with the sample before it is not counted.
#[derive(Clone, Copy, Default)]
pub(crate) struct SampleSize {
    /// The size of every array once it is decoded, and of every image file that is stored as it is.
    pub(crate) total_bytes: u64,
    /// The part of `total_bytes` that is in flat fields, which are small enough to be stored in shared ragged lists.
    pub(super) flat_bytes: u64,
    /// The size of the flat fields once their image files are decoded too.
    pub(super) decoded_flat_bytes: u64,
    /// Whether any field is stored as an array of its own.
    pub(super) has_arrays: bool,
}

impl SampleSize {
    /// Counts a field that is stored in a ragged list.
    pub(super) fn add_flat(&mut self, field: &Field) {
        let stored_bytes = flat::stored_array(field).info().size_bytes();
        self.total_bytes = self.total_bytes.saturating_add(stored_bytes);
        self.flat_bytes += stored_bytes;
        self.decoded_flat_bytes = self.decoded_flat_bytes.saturating_add(field.info().size_bytes());
    }

    /// Counts a field that is stored as an array of its own.
    pub(super) fn add_array(&mut self, field: &Field) {
        self.total_bytes = self.total_bytes.saturating_add(field.info().size_bytes());
        self.has_arrays = true;
    }
}

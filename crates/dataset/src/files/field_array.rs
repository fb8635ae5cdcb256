//! A field's array once it has been found in its file. It may hold one sample, or have a row for each of many.

use std::sync::Arc;

use patchlens_compute::Tensor;
use patchlens_formats::{Array, InMemory, NumericArray, Rows, StringArray};

use crate::Result;
use crate::layout::GivenSpace;

/// What a file holds for a field.
#[allow(clippy::large_enum_variant, reason = "most fields are a whole array")]
pub(super) enum FieldArray {
    /// A numeric array that belongs entirely to one sample.
    Whole(NumericArray),
    /// Numbers with a sample at each index along the first axis.
    Rows(Arc<Rows>),
    /// Byte strings, such as encoded images: one for the only sample, or one for each row.
    Strings(StringArray),
}

impl FieldArray {
    /// The length of the first axis, if the rows can be samples.
    pub(super) fn row_count(&self) -> Option<u64> {
        match self {
            Self::Whole(_) => None,
            Self::Rows(rows) => Some(rows.info().shape[0]),
            Self::Strings(strings) => Some(strings.shape.first().copied().unwrap_or(1)),
        }
    }

    /// The part that belongs to the sample in `row`, which is 0 where there is only one sample.
    pub(super) fn of_sample(&self, row: u64) -> Result<Arc<dyn Array>> {
        Ok(match self {
            Self::Whole(numbers) => numbers.array.clone(),
            Self::Rows(rows) => rows.row(row),
            Self::Strings(strings) => {
                let bytes = (strings.get)(row)?;
                Arc::new(InMemory::from(Tensor::from_values(&[bytes.len()], &bytes)))
            }
        })
    }

    /// The array with its file's axes, affine and levels. `None` unless the entire array is one sample's numbers.
    pub(super) fn whole(&self) -> Option<&NumericArray> {
        match self {
            Self::Whole(numbers) => Some(numbers),
            Self::Rows(_) | Self::Strings(_) => None,
        }
    }
}

/// A field's array, with where it was found.
pub(super) struct LocatedArray {
    pub(super) array: FieldArray,
    /// What messages call the array, with the full path of its file.
    pub(super) location: String,
    /// As `location`, but with the file's path relative to the source.
    pub(super) relative_location: String,
    /// What the attributes and the JSON file that the layout names say of space.
    pub(super) space: GivenSpace,
    /// Whether the array is the whole file, and not one of those within it.
    pub(super) is_whole_file: bool,
}

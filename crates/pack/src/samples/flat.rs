//! Decides which fields are *flat*, and reads them.
//!
//! A flat field is a small array or an image file. A segment (a folder of the store) concatenates the flat fields of
//! all its samples in ragged lists, so that they need no files or metadata of their own.

use std::sync::Arc;

use patchlens_compute::Tensor;
use patchlens_dataset::statistics::Tally;
use patchlens_dataset::store::format::Placement;
use patchlens_dataset::{Dataset, Field, Level, Opened, Role};
use patchlens_formats::{Array, Encoding, Error as FormatError, InMemory, Picture, Region, read_region};

use super::packed_field::PackedField;
use crate::error::Result;

/// A 2D image above this size gets its own arrays, with coarser levels.
const MAX_IMAGE_BYTES: u64 = 64 << 10;

/// Any other array above this size gets its own Zarr array.
const MAX_ARRAY_BYTES: u64 = 1 << 20;

/// In a dataset of at least this many samples, images and volumes also stay flat up to [`MAX_ARRAY_BYTES`].
const MANY_SAMPLES: usize = 1000;

/// The field's image file, if the store keeps that file as it is.
///
/// TIFF is seldom compressed well, and may be a stack or a slide, so it is stored as arrays unless it does not decode.
fn verbatim_file(field: &Field) -> Option<&Picture> {
    let picture = field.picture.as_deref()?;
    let is_decodable_tiff = picture.header.encoding == Encoding::Tiff && picture.header.problem.is_none();
    if is_decodable_tiff { None } else { Some(picture) }
}

/// Whether a field of one of the samples of `files` goes into a ragged list, rather than into an array of its own.
pub(super) fn is_flat(field: &Field, dataset: &Opened) -> bool {
    if verbatim_file(field).is_some() {
        return true;
    }
    let size_bytes = field.info().size_bytes();
    if dataset.sample_count() >= MANY_SAMPLES || field.meaning.role == Role::Array {
        return size_bytes <= MAX_ARRAY_BYTES;
    }
    let is_volume = field.geometry.spatial_axes().len() >= 3;
    !is_volume && size_bytes <= MAX_IMAGE_BYTES
}

/// What the store holds of a flat field: the bytes of its image file, or else its values.
pub(super) fn stored_array(field: &Field) -> &dyn Array {
    match verbatim_file(field) {
        Some(picture) => &*picture.bytes,
        None => field.array(),
    }
}

/// A flat field that has been read and measured, and is ready to be appended to a list.
pub(super) struct FlatField {
    /// The contents of [`stored_array`].
    pub(super) stored: Tensor,
    /// The field's record. Its position in the new segment is filled in when the field is appended.
    pub(super) packed: PackedField,
}

impl FlatField {
    /// Reads a field of the source, and computes its statistics and its thumbnail.
    pub(super) fn from_source(field: &Field) -> Result<Self> {
        let mut placement = Placement::new(String::new(), field);
        placement.encoded = verbatim_file(field).map(|picture| picture.header.clone());
        let stored = read_whole(stored_array(field))?;
        let values = match &mut placement.encoded {
            None => stored.clone(),
            Some(header) => match field.check().and_then(|()| read_whole(field.array())) {
                Err(FormatError::Undecodable { cause, .. }) => {
                    header.problem = Some(cause);
                    return Ok(Self { stored, packed: PackedField::undecodable(placement) });
                }
                decoded => decoded?,
            },
        };
        let mut tally = Tally::of_part(field, &vec![0; values.shape().len()], &values);
        tally.add_to_digest(&[], values.bytes());
        let decoded = Field { levels: vec![Level::full(Arc::new(InMemory::from(values)))], ..field.clone() };
        let packed = PackedField::new(placement, &decoded, tally.finish(), stored.bytes().len() as u64)?;
        Ok(Self { stored, packed })
    }

    /// Reads a field of another segment, which already has its statistics and its thumbnail in `packed`.
    pub(super) fn from_segment(field: &Field, packed: PackedField) -> Result<Self> {
        Ok(Self { stored: read_whole(stored_array(field))?, packed })
    }
}

fn read_whole(array: &dyn Array) -> patchlens_formats::Result<Tensor> {
    read_region(array, &Region::whole(&array.info().shape))
}

//! Compares one field of a packed sample with the same field in the source, element by element.
//!
//! A check uses this to verify a store. A pack uses it to tell whether a sample from different files is already packed.

use patchlens_dataset::{Field, Geometry, Role};
use patchlens_formats::{Array, ArrayRead, Region, Selection, shape_text};
use patchlens_hint::Message;

use crate::error::{Error, Result};
use crate::options::DEFAULT_WAVE_BYTES;
use crate::parallel::{in_waves, load_in_parallel};
use crate::progress::Progress;
use crate::tiling::SourceGrid;

/// The sizes that a header gives in float32 agree to within this fraction.
const MAX_SIZE_ERROR: f64 = 1e-6;

/// The first difference between a field in a store and in its source, as words to follow the field's name.
///
/// A field is `None` where the sample lacks it. Image files are compared as they are, without being decoded.
pub(crate) fn field_difference(
    in_store: Option<&Field>,
    in_source: Option<&Field>,
    progress: &dyn Progress,
) -> Result<Option<Message>> {
    match (in_store, in_source) {
        (None, None) => Ok(None),
        (None, Some(_)) => Ok(Some("is not in the store".into())),
        (Some(_), None) => Ok(Some("is not in the source".into())),
        (Some(in_store), Some(in_source)) => content_difference(in_store, in_source, progress),
    }
}

/// As [`field_difference`], but for the decoded values alone.
pub(crate) fn value_difference(in_store: &Field, in_source: &Field) -> Result<Option<Message>> {
    let values_of = |field: &Field| Field { geometry: Geometry::default(), picture: None, ..field.clone() };
    content_difference(&values_of(in_store), &values_of(in_source), &())
}

fn content_difference(in_store: &Field, in_source: &Field, progress: &dyn Progress) -> Result<Option<Message>> {
    let arrays = match (&in_store.picture, &in_source.picture) {
        (Some(stored), Some(source)) if stored.header.applied_orientation != source.header.applied_orientation => {
            return Ok(Some("is turned by its EXIF orientation in only one of the store and the source".into()));
        }
        (Some(stored), Some(source)) => ArrayPair { stored: &*stored.bytes, source: &*source.bytes },
        _ => ArrayPair { stored: in_store.array(), source: in_source.array() },
    };
    let stored_type = type_and_shape(arrays.stored);
    let source_type = type_and_shape(arrays.source);
    if stored_type != source_type {
        return Ok(Some(format!("is {source_type}, but {stored_type} in the store").into()));
    }
    if !keeps_geometry(&in_store.geometry, &in_source.geometry, in_source.meaning.role) {
        return Ok(Some("has other axes, or another spacing, in the store".into()));
    }

    let grid = SourceGrid::from(arrays.source.info());
    let is_pyramid = in_store.levels.len() > 1;
    let chunk_shape = if is_pyramid { arrays.stored.info().chunk_shape.clone() } else { grid.plain_chunk_shape() };
    let block_shape = grid.block_shape(&chunk_shape, DEFAULT_WAVE_BYTES);
    let blocks = Region::whole(grid.shape).split(&block_shape);
    let wave_len = DEFAULT_WAVE_BYTES / grid.size_bytes(&block_shape);
    match in_waves(blocks, wave_len, |region| arrays.require_equal(region, progress), Ok) {
        Ok(()) => Ok(None),
        Err(Error::Conflict(difference)) => Ok(Some(difference)),
        Err(error) => Err(error),
    }
}

/// Whether a store says nothing of a field's geometry that its source contradicts.
///
/// Earlier releases read no origin, and no spacing from some formats. They also gave labels their image's spacing, and
/// kept a header's affine even if the layout gave another spacing.
fn keeps_geometry(stored: &Geometry, source: &Geometry, role: Role) -> bool {
    let has_place_of_its_own = source.affine.is_some() || (source.origin.is_some() && stored.origin.is_none());
    let may_have_spacing_of_image = matches!(role, Role::Labels | Role::Depth) && has_place_of_its_own;
    let has_same_spacing = stored.spacing == source.spacing && stored.unit == source.unit;
    let has_outdated_affine = has_same_spacing && !has_spacing_of_affine(stored) && has_spacing_of_affine(source);
    stored.axes == source.axes
        && (has_same_spacing || stored.spacing.is_none() || may_have_spacing_of_image)
        && (stored.origin == source.origin || stored.origin.is_none())
        && (stored.affine == source.affine || stored.affine.is_none() || has_outdated_affine)
}

/// Whether two maps between indices differ only by the rounding of the arithmetic that gave them.
pub(crate) fn are_alike(one: &[[f64; 4]; 3], other: &[[f64; 4]; 3]) -> bool {
    one.as_flattened().iter().zip(other.as_flattened()).all(|(one, other)| (one - other).abs() < 1e-9)
}

fn has_spacing_of_affine(geometry: &Geometry) -> bool {
    let steps = geometry.world().world_from_voxel.matrix3;
    let sizes = geometry.xyz(&geometry.scale(), f64::NAN);
    (0..3).all(|axis| sizes[axis].is_nan() || (steps.col(axis).length() / sizes[axis] - 1.0).abs() < MAX_SIZE_ERROR)
}

fn type_and_shape(array: &dyn Array) -> String {
    format!("{} {}", array.info().dtype, shape_text(&array.info().shape))
}

/// Two arrays that should be equal.
struct ArrayPair<'a> {
    stored: &'a dyn Array,
    source: &'a dyn Array,
}

impl ArrayPair<'_> {
    /// Compares one region. A difference is an [`Error::Conflict`], so that it stops the comparison of later regions.
    fn require_equal(&self, region: &Region, progress: &dyn Progress) -> Result<()> {
        let selection = Selection::of(region);
        let stored = load_in_parallel(&ArrayRead::plan(self.stored, &selection)?)?;
        let source = load_in_parallel(&ArrayRead::plan(self.source, &selection)?)?;
        progress.advance(stored.bytes().len() as u64);
        if stored.bytes() == source.bytes() {
            return Ok(());
        }
        // Locate the first differing element, for the message.
        let equal_bytes = stored.bytes().iter().zip(source.bytes()).take_while(|(a, b)| a == b).count();
        let element = equal_bytes / self.source.info().dtype.size_bytes();
        let index = region.clone().indices().nth(element).unwrap_or_default();
        let difference =
            format!("is {} at {index:?}, but {} in the store", source.format(element), stored.format(element));
        Err(Error::Conflict(difference.into()))
    }
}

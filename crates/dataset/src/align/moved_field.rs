//! A field as it is seen on an image's grid: with that image's geometry, and with a level for each of its levels.

use std::sync::Arc;

use patchlens_world::{DAffine3, DVec3};

use super::alignment::Fit;
use super::moved_array::{MovedArray, Outside};
use super::sampling::Sampling;
use crate::{Field, Level};

/// A coarse level is left out if more than this many of the field's voxels lie under each of its own, as it would be no
/// quicker to read than a finer one.
const MAX_VOXELS_PER_LEVEL_VOXEL: f64 = 8.5;

/// A coarse level is made from one that has at least this many voxels under each of its own, if there is any.
const MIN_VOXELS_PER_LEVEL_VOXEL: f64 = 0.45;

/// A level of up to this size is quick to read whole, however coarse a view of it is.
const SMALL_LEVEL_BYTES: u64 = 4 << 20;

/// The field on the grid of `image`. It keeps its dtype, the order of its axes, its channels and its time points.
pub(super) fn moved_field(field: &Field, image: &Field, own_from_image: DAffine3, fit: Fit) -> Field {
    let sampling = match fit {
        Fit::Rearranged => Sampling::Exact,
        Fit::Linear => Sampling::Linear,
        _ => Sampling::Nearest,
    };
    let mut levels = vec![moved_level(field, &field.levels[0], image, &image.levels[0], own_from_image, sampling)];

    let coarse_sampling = if sampling == Sampling::Linear { sampling } else { Sampling::Nearest };
    for image_level in &image.levels[1..] {
        let own_from_coarse = own_from_image * full_from_level(image, image_level);
        let map_to = |level: &Level| full_from_level(field, level).inverse() * own_from_coarse;
        let voxels_under = |level: &Level| map_to(level).matrix3.determinant().abs();
        let own_level = field
            .levels
            .iter()
            .rfind(|level| voxels_under(level) >= MIN_VOXELS_PER_LEVEL_VOXEL)
            .unwrap_or(&field.levels[0]);
        if voxels_under(own_level) <= MAX_VOXELS_PER_LEVEL_VOXEL
            || own_level.array.info().size_bytes() <= SMALL_LEVEL_BYTES
        {
            levels.push(moved_level(field, own_level, image, image_level, map_to(own_level), coarse_sampling));
        }
    }
    Field { geometry: field.geometry.on_grid_of(&image.geometry), levels, ..field.clone() }
}

/// The map from the indices of a level to those at full resolution.
fn full_from_level(field: &Field, level: &Level) -> DAffine3 {
    let factors = DVec3::from_array(field.geometry.xyz(&level.factors, 1.0));
    DAffine3::from_translation((factors - 1.0) / 2.0) * DAffine3::from_scale(factors)
}

fn moved_level(
    field: &Field,
    own_level: &Level,
    image: &Field,
    image_level: &Level,
    own_from_image: DAffine3,
    sampling: Sampling,
) -> Level {
    let spatial_axes = ['x', 'y', 'z'].map(|letter| field.geometry.axis(letter));
    let image_shape = image.geometry.xyz(&image_level.array.info().shape, 1);
    let image_factors = image.geometry.xyz(&image_level.factors, 1.0);
    let mut shape = own_level.array.info().shape.clone();
    let mut factors = own_level.factors.clone();
    for (spatial, axis) in spatial_axes.into_iter().enumerate() {
        if let Some(axis) = axis {
            shape[axis] = image_shape[spatial];
            factors[axis] = image_factors[spatial];
        }
    }
    let own = own_level.array.clone();
    let array = MovedArray::new(own, spatial_axes, shape, own_from_image, sampling, Outside::of(field));
    Level { array: Arc::new(array), factors }
}

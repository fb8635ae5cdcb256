//! What a NIfTI header says of how its volume lies in space: the axes, the size of a voxel, and the affine.

use std::array::from_fn;

use patchlens_world::{AffineRows, WorldMap, completed_affine};

use super::header::{Header, Qform, Version};

/// A quaternion that was written with few digits may have a squared length of this much more than 1.
const MAX_EXCESS_OF_QUATERNION: f64 = 1e-3;

/// A letter for each axis of the array. The colours of an RGB file are one more axis, after those of the header.
pub(super) fn axes(header: &Header, has_colours: bool) -> Option<&'static str> {
    match (header.shape.len(), has_colours) {
        (2, false) => Some("xy"),
        (2, true) => Some("xyc"),
        (3, false) => Some("xyz"),
        (3, true) | (4, false) => Some("xyzc"),
        (4, true) | (5, false) => Some("xyztc"),
        _ => None,
    }
}

/// The size of a voxel along each spatial axis.
///
/// It is `pixdim`, even if the affine disagrees. Where `pixdim` is unset it is the length of the affine's step, or 1
/// across a single slice.
pub(super) fn spacing(header: &Header, affine: Option<AffineRows>) -> Vec<f64> {
    let size_along = |axis: usize| match affine {
        _ if header.pixdim[axis + 1].is_normal() => header.pixdim[axis + 1].abs(),
        Some(rows) => WorldMap::anatomical(rows).world_from_voxel.matrix3.col(axis).length(),
        None if header.shape[axis] == 1 => 1.0,
        None => f64::NAN,
    };
    let sizes = (0..header.shape.len().min(3)).map(size_along);
    if header.version == Version::Nifti2 { sizes.collect() } else { sizes.map(shortest_decimal).collect() }
}

/// The shortest decimal that is the same `f32`. That gives 0.7 for 0.699999988.
fn shortest_decimal(value: f64) -> f64 {
    (value as f32).to_string().parse().unwrap_or(value)
}

/// The matrix from a voxel's index to the world, as the header spells it out.
pub(super) fn sform(header: &Header) -> Option<AffineRows> {
    unless_flattening(header.sform?, header)
}

/// The matrix from a voxel's index to the world, as the header's quaternion gives it.
pub(super) fn qform(header: &Header) -> Option<AffineRows> {
    unless_flattening(affine_of_qform(header.qform.as_ref()?, header)?, header)
}

/// A matrix that is not finite, or that flattens the volume, counts as none.
fn unless_flattening(rows: AffineRows, header: &Header) -> Option<AffineRows> {
    let is_flat = from_fn(|axis| header.shape.get(axis).is_none_or(|&len| len == 1));
    completed_affine(rows, is_flat)
}

/// The formula and its letters are those of the NIfTI-1 standard. `None` if the quaternion is no rotation.
fn affine_of_qform(qform: &Qform, header: &Header) -> Option<AffineRows> {
    let [b, c, d] = qform.quatern;
    // In a half turn `a` is zero, and the square root would magnify the rounding of the other three.
    let epsilon = if header.version == Version::Nifti2 { f64::EPSILON } else { f32::EPSILON.into() };
    let a_squared = 1.0 - b * b - c * c - d * d;
    if a_squared < -MAX_EXCESS_OF_QUATERNION {
        return None;
    }
    let a = if a_squared < 3.0 * epsilon { 0.0 } else { a_squared.sqrt() };
    let norm_squared = a * a + b * b + c * c + d * d;
    let rotation = [
        [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
        [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
        [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
    ];
    let [handedness, sizes @ ..] = header.pixdim;
    let [step_x, step_y, step_z] = sizes.map(|size| if size.is_normal() { size.abs() } else { 1.0 });
    let step_z = if handedness < 0.0 { -step_z } else { step_z };
    Some(from_fn(|row| {
        let [along_x, along_y, along_z] = rotation[row].map(|part| part / norm_squared);
        [along_x * step_x, along_y * step_y, along_z * step_z, qform.qoffset[row]]
    }))
}

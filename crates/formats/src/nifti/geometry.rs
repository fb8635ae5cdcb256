//! What a NIfTI header says of how its volume lies in space: the axes, the size of a voxel, and the affine.

use nifti::NiftiHeader;

/// The bits of `xyzt_units` that give the unit of space. The others give the unit of time.
const SPACE_UNIT_BITS: u8 = 0b111;

/// A letter for each axis of an array with `rank` axes.
pub(super) fn axes(rank: usize) -> Option<&'static str> {
    match rank {
        2 => Some("xy"),
        3 => Some("xyz"),
        4 => Some("xyzc"),
        5 => Some("xyztc"),
        _ => None,
    }
}

/// The size of a voxel along each spatial axis.
pub(super) fn spacing(header: &NiftiHeader, rank: usize) -> Vec<f64> {
    header.pixdim[1..=rank.min(3)].iter().map(|step| shortest_decimal(step.abs())).collect()
}

/// The unit of the spacing as OME-Zarr spells it, or an empty string if the header names none.
pub(super) fn unit(header: &NiftiHeader) -> &'static str {
    match header.xyzt_units & SPACE_UNIT_BITS {
        1 => "meter",
        2 => "millimeter",
        3 => "micrometer",
        _ => "",
    }
}

/// Converts to `f64` by way of the shortest decimal form. That gives 0.7, where a cast would give 0.699999988.
fn shortest_decimal(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}

/// The matrix from a voxel's index to the world: the header's own (the sform), or else one made from its quaternion
/// (the qform). A matrix that is not finite counts as none.
pub(super) fn affine(header: &NiftiHeader) -> Option<[[f64; 4]; 3]> {
    let rows = if header.sform_code > 0 {
        [header.srow_x, header.srow_y, header.srow_z].map(|row| row.map(f64::from))
    } else if header.qform_code > 0 {
        affine_from_quaternion(header)
    } else {
        return None;
    };
    if rows.as_flattened().iter().all(|value| value.is_finite()) { Some(rows) } else { None }
}

/// The formula and its letters are those of the NIfTI-1 standard.
fn affine_from_quaternion(header: &NiftiHeader) -> [[f64; 4]; 3] {
    let [b, c, d] = [header.quatern_b, header.quatern_c, header.quatern_d].map(f64::from);
    let a = (1.0 - b * b - c * c - d * d).max(0.0).sqrt();
    let rotation = [
        [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
        [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
        [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
    ];
    let [handedness, step_x, step_y, step_z, ..] = header.pixdim.map(f64::from);
    let step_z = if handedness < 0.0 { -step_z } else { step_z };
    let origin = [header.quatern_x, header.quatern_y, header.quatern_z].map(f64::from);
    std::array::from_fn(|row| {
        let [along_x, along_y, along_z] = rotation[row];
        [along_x * step_x, along_y * step_y, along_z * step_z, origin[row]]
    })
}

//! Making a usable affine of the one that a file or a layout states.

use crate::{AffineRows, Orientation, WorldKind, WorldMap};

/// `rows` if they are finite and span a volume, and otherwise `None`.
///
/// A single slice need not say how its third axis runs. So if the column of an axis that `is_flat` is zero, it becomes
/// the slice's normal, with a length of 1.
pub fn completed_affine(rows: AffineRows, is_flat: [bool; 3]) -> Option<AffineRows> {
    let mut world_from_voxel = WorldMap::anatomical(rows).world_from_voxel;
    let axes = &mut world_from_voxel.matrix3;
    for axis in (0..3).filter(|&axis| is_flat[axis]) {
        if axes.col(axis).length() == 0.0 {
            *axes.col_mut(axis) = axes.col((axis + 1) % 3).cross(axes.col((axis + 2) % 3)).try_normalize()?;
        }
    }
    let is_usable = world_from_voxel.is_finite() && Orientation::nearest(world_from_voxel.matrix3).is_some();
    if is_usable { Some(WorldMap { world_from_voxel, kind: WorldKind::Anatomical }.rows()) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flat_axis_may_lack_its_column() {
        let slice = [[-2.0, 0.0, 0.0, 5.0], [0.0, 3.0, 0.0, 6.0], [0.0, 0.0, 0.0, 7.0]];
        assert_eq!(completed_affine(slice, [false, false, true]).unwrap()[2], [0.0, 0.0, -1.0, 7.0]);
        assert_eq!(completed_affine(slice, [true, false, false]), None);
        assert_eq!(completed_affine([[0.0; 4]; 3], [true; 3]), None);
        assert_eq!(completed_affine([slice[0], slice[1], [0.0, 0.0, 1.0, f64::NAN]], [false; 3]), None);
    }
}

//! The map from an array's indices to the world, and what kind of world that is.

use glam::{DAffine3, DMat4, DVec3};
use serde::{Deserialize, Serialize};

use crate::Orientation;

/// The first three rows of an affine's 4×4 matrix, as files and stores hold it.
pub type AffineRows = [[f64; 4]; 3];

/// How much is known of the world in which an array lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum WorldKind {
    /// Nothing is known, so the world's coordinates are the indices.
    #[default]
    Indices,
    /// The size of a voxel is known, or where the first one lies, but not which way a patient lay.
    Physical,
    /// The world's x, y and z run to a patient's right, front and top.
    Anatomical,
}

/// Where the voxels of an array lie in the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorldMap {
    /// From the indices along x, y and z to the centre of that voxel. An axis that the array lacks has the index 0.
    pub world_from_voxel: DAffine3,
    pub kind: WorldKind,
}

impl WorldMap {
    /// The map of a file that has an affine into a patient's world.
    pub fn anatomical(rows: AffineRows) -> Self {
        let column = |number: usize| DVec3::from_array(rows.map(|row| row[number]));
        let world_from_voxel = DAffine3::from_cols(column(0), column(1), column(2), column(3));
        Self { world_from_voxel, kind: WorldKind::Anatomical }
    }

    /// The map of a file that has only a voxel's size and the place of the first voxel.
    pub fn physical(spacing: [f64; 3], origin: [f64; 3]) -> Self {
        let world_from_voxel = DAffine3::from_translation(origin.into()) * DAffine3::from_scale(spacing.into());
        Self { world_from_voxel, kind: WorldKind::Physical }
    }

    pub fn rows(&self) -> AffineRows {
        let matrix = DMat4::from(self.world_from_voxel);
        std::array::from_fn(|row| matrix.row(row).to_array())
    }

    /// The orientation of the axes x, y and z. `None` unless the world is a patient's.
    pub fn orientation(&self) -> Option<Orientation> {
        if self.kind == WorldKind::Anatomical { Orientation::nearest(self.world_from_voxel.matrix3) } else { None }
    }

    /// The largest angle between one of the axes and the direction that [`Self::orientation`] gives it.
    pub fn obliquity_degrees(&self) -> Option<f64> {
        let mut least_cosine = 1.0_f64;
        for (axis, direction) in self.orientation()?.directions().into_iter().enumerate() {
            let step = self.world_from_voxel.matrix3.col(axis).normalize();
            least_cosine = least_cosine.min(step[direction.world_axis()].abs());
        }
        Some(libm::acos(least_cosine).to_degrees())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tilted_scan_has_its_nearest_orientation_and_its_angle() {
        let (sine, cosine) = 20_f64.to_radians().sin_cos();
        let rows = [[-2.0, 0.0, 0.0, 5.0], [0.0, cosine, -3.0 * sine, 6.0], [0.0, sine, 3.0 * cosine, 7.0]];
        let map = WorldMap::anatomical(rows);
        assert_eq!(map.rows(), rows);
        assert_eq!(map.world_from_voxel.transform_point3(DVec3::X), DVec3::new(3.0, 6.0, 7.0));
        assert_eq!(map.orientation(), "LAS".parse().ok());
        assert!((map.obliquity_degrees().unwrap() - 20.0).abs() < 1e-9);
        assert_eq!(WorldMap::physical([1.0; 3], [0.0; 3]).orientation(), None);
    }
}

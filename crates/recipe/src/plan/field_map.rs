//! Where a box that a step cut lies in the field as it is stored, so that the viewer can draw it there.

use patchlens_world::{DAffine3, DVec3};

use super::geometry::ValueGeometry;
use super::placement::unit_step;

/// A map that differs from a plain resizing by no more than this, in voxels, is one.
const RESIZING_TOLERANCE: f64 = 1e-6;

/// How a volume lies in the field that it came from, after steps that have cut, flipped or turned it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldMap {
    /// From the indices along the volume's spatial axes, in their order, to the field's along x, y and z.
    field_from_volume: DAffine3,
    /// The field's lengths along x, y and z.
    pub field_shape: [u64; 3],
}

/// A box of a field's voxels along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldBox {
    pub origin: [i64; 3],
    pub shape: [u64; 3],
}

impl FieldMap {
    /// The map of a value. It is `None` if the value is the whole field, at most resized, or has no one place in it.
    pub(crate) fn of(geometry: &ValueGeometry) -> Option<Self> {
        if geometry.world().is_err() || geometry.has_tiles() {
            return None;
        }
        let axes = geometry.spatial_axes();
        let map = Self { field_from_volume: geometry.field_from_index(&axes), field_shape: geometry.field_shape() };
        let field_lens = DVec3::from_array(map.field_shape.map(|len| len as f64));
        let first_edge = map.field_from_volume.transform_point3(DVec3::splat(-0.5));
        let spans_field = |&axis: &usize| {
            let axis = &geometry.axes[axis];
            (axis.field_step * axis.len as f64).abs_diff_eq(unit_step(axis.letter) * field_lens, RESIZING_TOLERANCE)
        };
        let is_resizing =
            first_edge.abs_diff_eq(DVec3::splat(-0.5), RESIZING_TOLERANCE) && axes.iter().all(spans_field);
        if is_resizing { None } else { Some(map) }
    }

    /// The box of the field's voxels around a box of the volume's.
    pub fn field_box(&self, origin: &[i64], shape: &[usize]) -> FieldBox {
        let origin = DVec3::from_array(std::array::from_fn(|axis| origin.get(axis).map_or(0.0, |&start| start as f64)));
        let centre = self.field_from_volume.transform_point3(origin + (lens(shape) - 1.0) / 2.0);
        let field_lens = self.lens_in_field(shape);
        FieldBox {
            origin: (centre - (field_lens - 1.0) / 2.0).round().to_array().map(|start| start as i64),
            shape: field_lens.to_array().map(|len| len as u64),
        }
    }

    /// The origin in the volume of the box of `shape` whose [`Self::field_box`] starts at `field_origin`.
    pub fn volume_origin(&self, field_origin: [i64; 3], shape: &[usize]) -> Vec<i64> {
        let centre =
            DVec3::from_array(field_origin.map(|start| start as f64)) + (self.lens_in_field(shape) - 1.0) / 2.0;
        let origin = self.field_from_volume.inverse().transform_point3(centre) - (lens(shape) - 1.0) / 2.0;
        origin.round().to_array()[..shape.len()].iter().map(|&start| start as i64).collect()
    }

    fn lens_in_field(&self, shape: &[usize]) -> DVec3 {
        (self.field_from_volume.matrix3.abs() * lens(shape)).round().max(DVec3::ONE)
    }
}

/// A box's lengths. It is one voxel thick along an axis that it lacks.
fn lens(shape: &[usize]) -> DVec3 {
    DVec3::from_array(std::array::from_fn(|axis| shape.get(axis).map_or(1.0, |&len| len as f64)))
}

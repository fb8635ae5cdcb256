//! A field's voxels as a box in the world, and measures of how two such boxes lie to each other.
//!
//! Everything here is along x, y and z, whatever the order of a field's axes. An axis that it lacks has one voxel.

use patchlens_world::{DAffine3, DVec3, Orientation};

use crate::Field;

/// The overlap of two boxes is measured at this many points along each axis.
const OVERLAP_POINTS: u32 = 16;

/// Rounding moves the voxel that it affects least by no more than this many voxels.
const ROUNDED_ORIGIN: f64 = 0.05;

/// For each voxel along an axis, a rounded size or direction adds up to this much error. It allows for a size that was
/// written with three decimals, and for a quaternion in float32.
const ROUNDED_STEP: f64 = 5e-4;

/// However long the axes are, rounding never brings a voxel nearer to its neighbour's place than to its own.
const MAX_ROUNDING: f64 = 0.45;

/// The shape of a field, and where its voxels lie.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub(super) shape: DVec3,
    pub(super) world_from_voxel: DAffine3,
}

impl Grid {
    /// The grid of a field. `None` if it is empty, or if its affine flattens it.
    pub(super) fn of(field: &Field) -> Option<Self> {
        let mut world_from_voxel = field.geometry.world().world_from_voxel;
        // Files say anything about the thickness of a picture, so that is taken from the other two axes.
        if let Some(absent) = "xyz".chars().position(|letter| field.geometry.axis(letter).is_none()) {
            let axes = &mut world_from_voxel.matrix3;
            let normal = axes.col((absent + 1) % 3).cross(axes.col((absent + 2) % 3));
            *axes.col_mut(absent) = normal / normal.length().sqrt();
        }
        let shape = shape_of(field);
        let is_solid = world_from_voxel.is_finite() && Orientation::nearest(world_from_voxel.matrix3).is_some();
        (is_solid && shape.min_element() >= 1.0).then_some(Self { shape, world_from_voxel })
    }

    /// The same grid in a world whose lengths are `factor` times as large.
    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { world_from_voxel: DAffine3::from_scale(DVec3::splat(factor)) * self.world_from_voxel, ..self }
    }

    pub(super) fn voxel_size(&self) -> DVec3 {
        DVec3::from_array([0, 1, 2].map(|axis| self.world_from_voxel.matrix3.col(axis).length()))
    }

    /// Whether the first voxel lies at the world's origin, as it does when no origin was set.
    pub(super) fn lacks_origin(&self) -> bool {
        self.world_from_voxel.translation == DVec3::ZERO
    }

    /// Whether the first voxel lies at the world's origin and the axes are the world's, as when only a spacing was set.
    pub(super) fn has_only_spacing(&self) -> bool {
        self.world_from_voxel == DAffine3::from_scale(self.diagonal())
    }

    fn diagonal(&self) -> DVec3 {
        DVec3::from_array([0, 1, 2].map(|axis| self.world_from_voxel.matrix3.col(axis)[axis]))
    }

    /// Whether the map is what a program writes when it is told nothing: the identity, in an RAS world or in ITK's LPS.
    pub(super) fn is_identity(&self) -> bool {
        let diagonal = self.diagonal();
        self.has_only_spacing() && (diagonal == DVec3::ONE || diagonal == DVec3::new(-1.0, -1.0, 1.0))
    }

    /// The map from the indices of `other` to those of this grid.
    pub(super) fn indices_from(&self, other: &Self) -> DAffine3 {
        self.world_from_voxel.inverse() * other.world_from_voxel
    }

    /// The share of this grid's box that lies within that of `other`.
    pub(super) fn share_within(&self, other: &Self) -> f64 {
        let other_from_own = other.indices_from(self);
        let total = OVERLAP_POINTS.pow(3);
        let is_within = |point: &u32| {
            let cell = [1, OVERLAP_POINTS, OVERLAP_POINTS.pow(2)].map(|step| f64::from(point / step % OVERLAP_POINTS));
            let index = (DVec3::from_array(cell) + 0.5) / f64::from(OVERLAP_POINTS) * self.shape - 0.5;
            let from_edge = other_from_own.transform_point3(index) + 0.5;
            from_edge.cmpge(DVec3::ZERO).all() && from_edge.cmplt(other.shape).all()
        };
        (0..total).filter(is_within).count() as f64 / f64::from(total)
    }

    /// Whether the two boxes have the same faces, to less than one of the larger voxels.
    pub(super) fn has_box_of(&self, other: &Self) -> bool {
        let own_from_other = self.indices_from(other);
        let [low, high] = mapped_bounds(own_from_other, DVec3::splat(-0.5), other.shape - 0.5);
        let tolerance = (own_from_other.matrix3.abs() * DVec3::ONE).max(DVec3::ONE) * 0.99;
        (low + 0.5).abs().cmplt(tolerance).all() && (high + 0.5 - self.shape).abs().cmplt(tolerance).all()
    }

    /// Whether two maps from this grid's indices differ only as rounded numbers in a header make them.
    pub(super) fn differs_by_rounding(&self, one: DAffine3, other: DAffine3) -> bool {
        let error = |corner| (one.transform_point3(corner) - other.transform_point3(corner)).abs().max_element();
        let errors = corners(DVec3::ZERO, self.shape - 1.0).map(error);
        let tolerance = (ROUNDED_ORIGIN + ROUNDED_STEP * self.shape.max_element()).min(MAX_ROUNDING);
        errors.iter().any(|&error| error <= ROUNDED_ORIGIN) && errors.iter().all(|&error| error <= tolerance)
    }

    /// The flips, the permutation and the whole shift that a map from this grid's indices is but for rounding, if any.
    pub(super) fn rearrangement(&self, map: DAffine3) -> Option<DAffine3> {
        let columns = Orientation::nearest(map.matrix3)?.directions().map(|direction| {
            let mut column = DVec3::ZERO;
            column[direction.world_axis()] = if direction.is_positive() { 1.0 } else { -1.0 };
            column
        });
        let exact = DAffine3::from_cols(columns[0], columns[1], columns[2], map.translation.round());
        self.differs_by_rounding(map, exact).then_some(exact)
    }
}

/// A field's lengths along x, y and z.
pub(super) fn shape_of(field: &Field) -> DVec3 {
    DVec3::from_array(field.geometry.xyz(&field.info().shape, 1).map(|len| len as f64))
}

fn corners(low: DVec3, high: DVec3) -> [DVec3; 8] {
    std::array::from_fn(|corner| {
        DVec3::from_array([0, 1, 2].map(|axis| if (corner >> axis) & 1 == 0 { low[axis] } else { high[axis] }))
    })
}

/// The least and the greatest coordinates that `map` gives to the box from `low` to `high`.
pub(super) fn mapped_bounds(map: DAffine3, low: DVec3, high: DVec3) -> [DVec3; 2] {
    let mapped = corners(low, high).map(|corner| map.transform_point3(corner));
    [mapped.into_iter().fold(DVec3::INFINITY, DVec3::min), mapped.into_iter().fold(DVec3::NEG_INFINITY, DVec3::max)]
}

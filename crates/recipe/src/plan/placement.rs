//! Where a value lies in the field that it came from, and so in the world.
//!
//! The map to a value's base starts afresh whenever a kernel is emitted. This one never does: it leads from the value's
//! indices all the way back to the field's voxels. Each [`Axis`](super::geometry::Axis) holds its own column of it, so a
//! transposition needs no code.

use std::sync::Arc;

use patchlens_dataset::Geometry;
use patchlens_world::{DAffine3, DMat3, DVec3, WorldKind, WorldMap};

use super::geometry::{ValueGeometry, Warp};

/// The letters of the spatial axes, in the order of a vector's components.
const SPACE_LETTERS: [char; 3] = ['x', 'y', 'z'];

/// Two maps are the same if they differ by no more than this share of a voxel.
const SAME_MAP_TOLERANCE: f64 = 1e-3;

/// The part of a value's map to its field that belongs to no one axis. Vectors are in the field's voxels along x, y and z.
#[derive(Clone)]
pub(crate) struct Placement {
    /// From the field's voxels to the world.
    field_world: WorldMap,
    /// The field's lengths along x, y and z.
    field_shape: [u64; 3],
    /// Where index zero lies.
    origin: DVec3,
    /// For each of x, y and z that the value lacks, the step that it had or would have. These complete the matrix.
    absent_steps: DMat3,
    /// For each tile along the axis `n`, how far it lies from `origin`. It is `None` unless a step has cut tiles.
    tile_offsets: Option<Arc<[DVec3]>>,
    /// What has been done to the value that leaves it no one place, in words that follow its name.
    lost_by: Option<&'static str>,
    /// What else has been done to it that keeps a prediction from being put back, in the same kind of words.
    irreversible_by: Option<&'static str>,
    /// What the value has had of its field after every step so far. Anything beyond that is padding.
    kept: KeptBox,
}

/// The edges of a box in a field's voxels along x, y and z. The first voxel reaches from −0.5 to 0.5.
#[derive(Clone, Copy, Debug)]
pub struct KeptBox {
    pub start: DVec3,
    pub end: DVec3,
}

/// Where an output's elements come from, by which a prediction for it is put back.
#[derive(Clone, Debug)]
pub struct Provenance {
    /// The dataset's name for the field.
    pub field: String,
    /// From the indices along the output's spatial axes, in their order, to the field's voxels along x, y and z.
    pub field_from_index: DAffine3,
    /// The part of the field that the output has. Its elements outside this are padding.
    pub kept: KeptBox,
}

impl Placement {
    /// The placement of a whole field.
    pub(super) fn new(shape: &[u64], stored: &Geometry) -> Self {
        Self {
            field_world: stored.world(),
            field_shape: stored.xyz(shape, 1),
            origin: DVec3::ZERO,
            absent_steps: DMat3::IDENTITY,
            tile_offsets: None,
            lost_by: None,
            irreversible_by: None,
            kept: KeptBox {
                start: DVec3::splat(-0.5),
                end: DVec3::from_array(stored.xyz(shape, 1).map(|len| len as f64)) - 0.5,
            },
        }
    }

    /// Whether the value's field has an anatomical affine of its own, which is not that of the other's field.
    pub(crate) fn is_in_another_scan_than(&self, other: &Self) -> bool {
        self.field_world.kind == WorldKind::Anatomical && self.field_world != other.field_world
    }

    /// Records that the value no longer has one place, because it `was_changed` so.
    pub(crate) fn lose(&mut self, was_changed: &'static str) {
        self.lost_by.get_or_insert(was_changed);
    }

    /// Records that a prediction for the value cannot be put back on its field, although the value has a place.
    pub(crate) fn make_irreversible(&mut self, was_changed: &'static str) {
        self.irreversible_by.get_or_insert(was_changed);
    }
}

/// The component of a vector that belongs to the axis with this letter, if it is spatial.
fn component_of(letter: char) -> Option<usize> {
    SPACE_LETTERS.iter().position(|&own| own == letter)
}

/// One step along the axis of a field that has this letter.
pub(super) fn unit_step(letter: char) -> DVec3 {
    component_of(letter).map_or(DVec3::ZERO, |component| DVec3::AXES[component])
}

impl ValueGeometry {
    /// Records that index `i` of an axis now lies where `start + i × stride` did. The caller moves the elements.
    pub(crate) fn regrid(&mut self, axis: usize, start: f64, stride: f64) {
        let axis = &mut self.axes[axis];
        self.placement.origin += axis.field_step * start;
        axis.field_step *= stride;
        axis.spacing *= stride.abs();
    }

    /// As [`Self::regrid`], for new elements that are `scale` old ones wide and start at the same edge.
    pub(crate) fn regrid_from_edge(&mut self, axis: usize, scale: f64) {
        self.regrid(axis, (scale - 1.0) / 2.0, scale);
    }

    /// Records the effect of [`Self::warp`].
    pub(super) fn warp_placement(&mut self, axes: &[usize], warp: &Warp) {
        let Warp { matrix, centre, offset } = warp;
        let old_steps: Vec<DVec3> = axes.iter().map(|&axis| self.axes[axis].field_step).collect();
        for (j, &axis) in axes.iter().enumerate() {
            let step: DVec3 = (0..axes.len()).map(|i| old_steps[i] * matrix[i][j]).sum();
            self.axes[axis].field_step = step;
            self.placement.origin += (old_steps[j] - step) * centre[j] - step * offset[j];
        }
    }

    /// Records that only the element at `index` of an axis is left. The caller then drops the axis.
    pub(super) fn place_selection(&mut self, axis: usize, index: usize) {
        if self.axes[axis].letter == 'n'
            && let Some(offsets) = self.placement.tile_offsets.take()
        {
            self.placement.origin += offsets.get(index).copied().unwrap_or_default();
        }
        self.keep_absent_step(axis);
    }

    /// Records that all the elements along an axis become one, which lies in their middle. The caller then drops the axis.
    pub(super) fn place_projection(&mut self, axis: usize) {
        if self.axes[axis].letter == 'n' && self.placement.tile_offsets.take().is_some() {
            self.placement.lose("has had its tiles merged");
        }
        if component_of(self.axes[axis].letter).is_some() && self.len_of(axis) > 1 {
            self.placement.make_irreversible("has been projected along an axis");
        }
        self.regrid(axis, (self.len_of(axis) as f64 - 1.0) / 2.0, 1.0);
        self.keep_absent_step(axis);
    }

    fn keep_absent_step(&mut self, axis: usize) {
        let axis = &self.axes[axis];
        if let Some(component) = component_of(axis.letter) {
            *self.placement.absent_steps.col_mut(component) = axis.field_step;
        }
    }

    /// Records that the axis `n` runs through these tiles, of which the value has the first one's placement.
    pub(crate) fn place_tiles(&mut self, tiles: &[Self]) {
        let offsets = tiles.iter().map(|tile| tile.placement.origin - self.placement.origin);
        self.placement.tile_offsets = Some(offsets.collect());
    }

    /// Whether a step has cut the value into tiles, each of which has a place of its own.
    pub(crate) fn has_tiles(&self) -> bool {
        self.placement.tile_offsets.is_some()
    }

    /// The lengths along x, y and z of the field that the value came from.
    pub(super) fn field_shape(&self) -> [u64; 3] {
        self.placement.field_shape
    }

    /// From the indices along `axes` to the field's voxels. The spatial axes that the value lacks come after them.
    pub(super) fn field_from_index(&self, axes: &[usize]) -> DAffine3 {
        let present = axes.iter().map(|&axis| self.axes[axis].field_step);
        let absent = (0..3).filter(|&component| self.axis(SPACE_LETTERS[component]).is_none());
        let mut steps = present.chain(absent.map(|component| self.placement.absent_steps.col(component)));
        let [first, second, third] = std::array::from_fn(|_| steps.next().unwrap_or_default());
        DAffine3::from_cols(first, second, third, self.placement.origin)
    }

    /// From the indices along the spatial axes, in their order, to the world. With tiles, it is the first one's. An
    /// error is the rest of a sentence that starts with the value's name.
    pub(crate) fn world(&self) -> Result<WorldMap, String> {
        self.world_along(&self.spatial_axes())
    }

    /// As [`Self::world`], with the spatial axes in the order of `axes`.
    pub(super) fn world_along(&self, axes: &[usize]) -> Result<WorldMap, String> {
        let Placement { field_world, lost_by, .. } = self.placement;
        if let Some(was_changed) = lost_by {
            return Err(format!("{was_changed}, so its voxels have no one place in the world"));
        }
        if axes.is_empty() {
            return Err("has no spatial axes".into());
        }
        Ok(WorldMap { world_from_voxel: field_world.world_from_voxel * self.field_from_index(axes), ..field_world })
    }

    /// Records that whatever lies outside the value now is gone, even if a later step pads it.
    pub(super) fn narrow_kept_box(&mut self) {
        let mut centre = self.placement.origin;
        let mut half_size = DVec3::ZERO;
        for (component, letter) in SPACE_LETTERS.into_iter().enumerate() {
            let axis = self.axis(letter).map(|axis| &self.axes[axis]);
            let step = axis.map_or(self.placement.absent_steps.col(component), |axis| axis.field_step);
            let len = axis.map_or(1.0, |axis| axis.len as f64);
            centre += step * (len - 1.0) / 2.0;
            half_size += step.abs() * len / 2.0;
        }
        // The origin of tiles is that of only the first.
        if !self.has_tiles() {
            let kept = &mut self.placement.kept;
            kept.start = kept.start.max(centre - half_size);
            kept.end = kept.end.min(centre + half_size);
        }
    }

    /// Where the elements lie in `field`. An error is the rest of a sentence that starts with the value's name.
    pub(super) fn provenance(&self, field: &str) -> Result<Provenance, &'static str> {
        let Placement { lost_by, irreversible_by, kept, .. } = self.placement;
        match lost_by.or(irreversible_by).or(self.has_tiles().then_some("is cut into tiles")) {
            Some(was_changed) => Err(was_changed),
            None => Ok(Provenance {
                field: field.into(),
                kept,
                field_from_index: self.field_from_index(&self.spatial_axes()),
            }),
        }
    }

    /// As [`Self::world`], for each tile. A value without tiles counts as one.
    pub(super) fn world_of_each_tile(&self) -> Result<Vec<WorldMap>, String> {
        let first = self.world()?;
        let Some(offsets) = &self.placement.tile_offsets else { return Ok(vec![first]) };
        let moved = |&offset: &DVec3| {
            let mut tile = first;
            tile.world_from_voxel.translation += self.placement.field_world.world_from_voxel.transform_vector3(offset);
            tile
        };
        Ok(offsets.iter().map(moved).collect())
    }

    /// Whether the elements of two values with the same spatial axes come from the same voxels of their fields, or else
    /// from the same places in the world.
    pub(crate) fn lies_on(&self, other: &Self) -> bool {
        let (Ok(own_tiles), Ok(other_tiles)) = (self.world_of_each_tile(), other.world_of_each_tile()) else {
            return false;
        };
        let [own_map, other_map] = [self, other].map(|geometry| geometry.field_from_index(&geometry.spatial_axes()));
        let have_same_voxels =
            are_same(own_map, other_map) && self.placement.tile_offsets == other.placement.tile_offsets;
        let mut pairs = own_tiles.iter().zip(&other_tiles);
        have_same_voxels || pairs.all(|(own, other)| are_same(own.world_from_voxel, other.world_from_voxel))
    }
}

fn are_same(one: DAffine3, other: DAffine3) -> bool {
    one.abs_diff_eq(other, SAME_MAP_TOLERANCE * one.matrix3.x_axis.length())
}

//! How well one predicted mask matches the true one.

use glam::{DMat3, DVec3};
use patchlens_dataset::Field;
use patchlens_world::{WorldKind, unit_factor};
use serde::Serialize;

use super::mask::Mask;
use super::nearest::PointTree;
use crate::percentile::percentile_of;
use crate::slabs::shape_xyz;

/// A distance may exceed the tolerance by this share, because headers round spacings to float32.
const TOLERANCE_SLACK: f64 = 1e-6;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Metrics {
    pub dice: f64,
    pub iou: f64,
    /// The larger of the 95th percentiles of the distances from each surface to the other.
    pub hd95: f64,
    /// The share of the voxels of both surfaces that lie within the tolerance of the other.
    pub surface_dice: f64,
}

impl Metrics {
    pub const NAMES: [&str; 4] = ["dice", "iou", "hd95", "surface_dice"];

    /// The values in the order of [`Self::NAMES`].
    pub fn values(self) -> [f64; 4] {
        [self.dice, self.iou, self.hd95, self.surface_dice]
    }

    /// `None` if there are none to average.
    pub fn mean(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        let all = Vec::from_iter(all);
        let mean = |metric: usize| all.iter().map(|each| each.values()[metric]).sum::<f64>() / all.len() as f64;
        let [dice, iou, hd95, surface_dice] = std::array::from_fn(mean);
        (!all.is_empty()).then_some(Self { dice, iou, hd95, surface_dice })
    }

    /// `None` if both masks are empty. If only one is, every overlap is 0 and the distance is the grid's diagonal.
    pub(super) fn of(truth: &Mask, prediction: &Mask, grid: &Grid, tolerance: f64) -> Option<Self> {
        let counts = [truth, prediction].map(Mask::voxel_count);
        match counts {
            [0, 0] => return None,
            [0, _] | [_, 0] => return Some(Self { hd95: grid.diagonal(), ..Self::default() }),
            _ => {}
        }
        let total = counts.iter().sum::<u64>() as f64;
        let common = truth.intersection(prediction).voxel_count() as f64;

        let true_surface = truth.surface(grid.shape);
        let predicted_surface = prediction.surface(grid.shape);
        let distances: [Vec<f64>; 2] = rayon::join(
            || grid.distances(&true_surface, &predicted_surface),
            || grid.distances(&predicted_surface, &true_surface),
        )
        .into();
        let is_near = |&&distance: &&f64| distance <= tolerance * (1.0 + TOLERANCE_SLACK);
        let near_count = distances.iter().flatten().filter(is_near).count();
        let surface_dice = near_count as f64 / distances.iter().map(Vec::len).sum::<usize>() as f64;
        let hd95 = distances.into_iter().map(|mut each| percentile_of(&mut each, 95.0)).fold(0.0, f64::max);
        Some(Self { dice: 2.0 * common / total, iou: common / (total - common), hd95, surface_dice })
    }
}

/// The voxels that masks lie on.
pub(super) struct Grid {
    shape: [u64; 3],
    /// The step from a voxel to the next along x, y and z.
    steps: DMat3,
    /// What the steps are measured in.
    pub(super) unit: String,
}

impl Grid {
    pub(super) fn of(field: &Field) -> Self {
        let world = field.geometry.world();
        let steps = world.world_from_voxel.matrix3;
        let shape = shape_xyz(field);
        let own_unit = match &field.geometry.unit {
            _ if world.kind == WorldKind::Indices => "voxels",
            Some(unit) => unit,
            // The files that have an affine are in millimetres unless they say otherwise.
            None if world.kind == WorldKind::Anatomical => "mm",
            None => "the spacing's unit",
        };
        match unit_factor(own_unit, "mm") {
            Some(factor) => Self { shape, steps: steps * factor, unit: "mm".into() },
            None => Self { shape, steps, unit: own_unit.into() },
        }
    }

    /// Whether the voxels of both grids have the same size, to one part in a hundred.
    pub(super) fn has_steps_of(&self, other: &Self) -> bool {
        (0..3).all(|axis| (self.steps.col(axis).length() / other.steps.col(axis).length() - 1.0).abs() < 0.01)
    }

    fn place(&self, voxel: u64) -> DVec3 {
        let [width, height, _] = self.shape;
        self.steps
            * DVec3::from([voxel % width, voxel / width % height, voxel / width / height].map(|index| index as f64))
    }

    /// The distance from the first voxel to the last.
    fn diagonal(&self) -> f64 {
        self.place(self.shape.iter().product::<u64>() - 1).length()
    }

    /// The distance from each voxel of `from` to the nearest of `to`, in no particular order.
    fn distances(&self, from: &Mask, to: &Mask) -> Vec<f64> {
        let mut distances = vec![0.0; from.intersection(to).voxel_count() as usize];
        let tree = PointTree::new(to.voxels().map(|voxel| self.place(voxel)).collect());
        distances.extend(tree.distances(from.without(to).voxels().map(|voxel| self.place(voxel))));
        distances
    }
}

//! A whole volume, made small enough to be drawn in three dimensions.

use patchlens_compute::Tensor;

use crate::{Brick, Layer, Shade};

/// The most voxels along a side, and the size of the largest level that they are taken from.
const SIDE: u64 = 128;
const MAX_BYTES: u64 = 512 << 20;

impl Layer {
    /// `None` if that would read too much.
    pub fn solid_brick(&self, channel: u64) -> Option<Brick<'_>> {
        let is_sharp = |tiling: &&crate::Tiling| tiling.shape.iter().any(|&len| len >= 3 * SIDE / 4);
        let level = self.tilings.iter().filter(|tiling| tiling.is_stored()).rfind(is_sharp).unwrap_or(&self.tilings[0]);
        let tiling = level.glimpse(None, SIDE);
        (!tiling.shape.contains(&0)
            && self.field.levels[tiling.level].array.info().size_bytes()
                <= MAX_BYTES * self.field.channels().clamp(1, 8)
            && tiling.brick_cost()[1] <= MAX_BYTES / 2)
            .then(|| self.brick(tiling, [0; 3], Shade::Channel(channel)))
    }
}

/// Two bytes for each of x × y × z voxels: the image as a share of `range`, and the labels' id wrapped into 1 to 255.
/// Either is a finished brick, or `None` if it is all zeros.
pub fn solid(shape: [usize; 3], image: Option<&Tensor>, [low, high]: [f64; 2], labels: Option<&Tensor>) -> Vec<u8> {
    let at = |brick: &Tensor, voxel: [usize; 3]| {
        (0..3).fold(0, |at, axis| {
            at * brick.shape()[axis] + (2 * voxel[axis] + 1) * brick.shape()[axis] / (2 * shape[axis])
        })
    };
    let voxels = (0..shape[0]).flat_map(|x| (0..shape[1]).flat_map(move |y| (0..shape[2]).map(move |z| [x, y, z])));
    let bytes = |voxel| {
        let value = image.map_or(0.0, |image| image.values::<f32>()[at(image, voxel)]);
        let id = labels.map_or(0, |labels| labels.values::<u32>()[at(labels, voxel)]);
        [(255.0 * (f64::from(value) - low) / (high - low)) as u8, crate::wrapped(id)]
    };
    voxels.flat_map(bytes).collect()
}

//! A whole volume, made small enough for the viewer to draw in three dimensions.

use patchlens_compute::Tensor;

use crate::brick::{Brick, DrawnChannels};
use crate::layer::Layer;
use crate::tiling::Tiling;
use crate::voxel_values::id_as_byte;

/// The most voxels along a side of the result.
const MAX_SIDE: u64 = 128;

/// The size limit, for each channel, of the level that the voxels are taken from.
const MAX_LEVEL_BYTES: u64 = 512 << 20;

/// The limit on a level's size grows with its number of channels, up to this many.
const MAX_COUNTED_CHANNELS: u64 = 8;

/// The most that the reads may decode to.
const MAX_READ_BYTES: u64 = MAX_LEVEL_BYTES / 2;

impl Layer {
    /// One brick that covers all of the layer, or `None` if the layer is empty or that would read too much.
    pub fn volume_brick(&self, channel: u64) -> Option<Brick<'_>> {
        let is_sharp = |tiling: &&Tiling| tiling.shape.iter().any(|&len| len >= 3 * MAX_SIDE / 4);
        let coarsest_sharp = self.tilings.iter().filter(|tiling| tiling.is_stored()).rfind(is_sharp);
        let tiling = coarsest_sharp.unwrap_or(&self.tilings[0]).overview(None, MAX_SIDE);

        let level_bytes = self.field.levels[tiling.level].array.info().size_bytes();
        let max_level_bytes = MAX_LEVEL_BYTES * self.field.channels().clamp(1, MAX_COUNTED_CHANNELS);
        if tiling.shape.contains(&0) || level_bytes > max_level_bytes || tiling.brick_cost().size_bytes > MAX_READ_BYTES
        {
            return None;
        }
        Some(self.brick(tiling, [0; 3], DrawnChannels::Channel(channel)))
    }
}

/// The x × y × z voxels of a small volume.
pub struct VolumeVoxels {
    /// Two bytes for each voxel: the image's value from 0 to 255, and the label's id wrapped into 1 to 255.
    pub texture: Vec<u8>,
    /// The whole id of each voxel, which tells apart the classes that share a byte. It is empty without labels.
    pub ids: Vec<u32>,
}

/// Joins an image, with `range` mapped to 0 to 255, and its labels. `image` and `labels` are results of
/// [`Brick::finish`] of any shape, or `None` if they are all zeros.
pub fn volume_voxels(
    shape: [usize; 3],
    image: Option<&Tensor>,
    range: [f64; 2],
    labels: Option<&Tensor>,
) -> VolumeVoxels {
    let [low, high] = range;
    let mut texture = Vec::with_capacity(2 * shape.iter().product::<usize>());
    let mut ids = Vec::new();
    for x in 0..shape[0] {
        for y in 0..shape[1] {
            for z in 0..shape[2] {
                let index_in = |brick: &Tensor| nearest_index([x, y, z], shape, brick.shape());
                let value = image.map_or(0.0, |image| image.values::<f32>()[index_in(image)]);
                let id = labels.map(|labels| labels.values::<u32>()[index_in(labels)]);
                texture.push((255.0 * (f64::from(value) - low) / (high - low)) as u8);
                texture.push(id.map_or(0, id_as_byte));
                ids.extend(id);
            }
        }
    }
    VolumeVoxels { texture, ids }
}

/// The row-major index of the voxel of a brick that lies under the centre of `voxel`, if both cover the same volume.
fn nearest_index(voxel: [usize; 3], shape: [usize; 3], brick_shape: &[usize]) -> usize {
    let mut index = 0;
    for axis in 0..3 {
        let along = (2 * voxel[axis] + 1) * brick_shape[axis] / (2 * shape[axis]);
        index = index * brick_shape[axis] + along;
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coarser_labels_are_stretched_over_the_image() {
        let image = Tensor::from_values(&[1, 1, 4], &[0.0f32, 5.0, 10.0, 99.0]);
        let labels = Tensor::from_values(&[1, 1, 2], &[0u32, 257]);
        let voxels = volume_voxels([1, 1, 4], Some(&image), [0.0, 10.0], Some(&labels));
        assert_eq!(voxels.texture, [0, 0, 127, 0, 255, 2, 255, 2]);
        assert_eq!(voxels.ids, [0, 0, 257, 257]);
    }
}

//! Statistics of a field that has not been packed, from a small part of it.

use std::array::from_fn;

use patchlens_compute::{DType, Tensor};
use patchlens_formats::Region;

use crate::layer::{Layer, Reading};
use patchlens_dataset::statistics::{Statistics, Tally};

/// A field of up to this size is read whole, and of a larger one so many boxes of about that size.
const WHOLE_BYTES: u64 = 16 << 20;
const BOXES: u64 = 24;
const BOX_BYTES: u64 = 128 << 10;

/// Even one chunk is too much past this size.
const MAX_CHUNK_BYTES: u64 = 512 << 20;

/// Multiples of these fall evenly within a cube. They are the inverse powers of the root of x⁴ = x + 1.
const SPREAD: [f64; 3] = [0.819_172_513, 0.671_043_607, 0.549_700_478];

impl Layer {
    /// What to read for [`Self::statistics`], and whether that is every voxel. The first lies around `near`.
    pub fn sampling(&self, near: Option<[u64; 3]>) -> (Vec<Reading<'_>>, bool) {
        let tiling = self.tilings.iter().rfind(|tiling| tiling.is_stored()).expect("a field has a level");
        let (grain, whole) = (tiling.grain, Region::whole(&tiling.shape));
        let read = |region: Region| match self.is_labels() {
            true => self.reading(tiling, &region, self.select(&region, 0)),
            false => self.reading(tiling, &region, self.field.select_xyz(&region, self.leading_channels())),
        };
        let grains = whole.cells(&grain.shape);
        if whole.is_empty() || grain.size_bytes > MAX_CHUNK_BYTES {
            return (Vec::new(), false);
        } else if grains.len() == 1 || grains.len().saturating_mul(grain.size_bytes) <= WHOLE_BYTES {
            return (vec![read(whole)], tiling.level == 0);
        }
        // A box grows along the axes that the grain has begun to, which for a plain file keeps it one run of bytes.
        let (mut shape, mut room) = (grain.shape, BOX_BYTES / grain.size_bytes.max(1));
        let mut axes = [0, 1, 2];
        axes.sort_by_key(|&axis| {
            std::cmp::Reverse((shape[axis] > 1, self.field.geometry.axis(char::from(b"xyz"[axis]))))
        });
        for axis in axes {
            let count = room.clamp(1, grains.shape[axis]);
            (shape[axis], room) = (shape[axis] * count, room / count);
        }
        let first: [f64; 3] =
            near.map_or([0.5; 3], |near| from_fn(|axis| (near[axis] as f64 + 0.5) / self.shape()[axis] as f64));
        let mut boxes = indexmap::IndexSet::new();
        for number in 0..BOXES.min(WHOLE_BYTES / grain.size_bytes).max(1) {
            let cell = |axis: usize| {
                ((first[axis] + number as f64 * SPREAD[axis]).fract() * tiling.shape[axis] as f64) as u64 / shape[axis]
            };
            boxes.insert(Region::cell(&[0, 1, 2].map(cell), &shape).intersection(&whole));
        }
        (boxes.into_iter().map(read).collect(), false)
    }

    /// With the voxels that they are of. `parts` are what [`Self::sampling`] gave.
    pub fn statistics(&self, parts: Vec<Tensor>) -> (Statistics, u64) {
        let (mut tally, total, mut voxels) = (Tally::default(), parts.iter().map(|part| part.len() as u64).sum(), 0);
        for part in parts.into_iter().map(|part| self.rounded(part)) {
            let channels = match &self.parts {
                Some(parts) => parts.end - parts.start,
                None if self.field.is_one_hot() && part.shape().len() == self.field.geometry.axes.len() => {
                    self.field.channels()
                }
                None => 1,
            };
            let (count, is_unfolded) = (part.len() / channels as usize, channels > 1);
            voxels += count as u64;
            tally.merge(match self.is_labels() {
                true if is_unfolded => Tally::of_labels(
                    DType::Uint32,
                    crate::display_values(&self.field, part, [count, 1, 1]).bytes(),
                    None,
                ),
                true => Tally::of_labels(part.dtype(), part.bytes(), None),
                false => Tally::of_image(&part, total, self.field.invalid()),
            });
        }
        (tally.finish(), voxels)
    }
}

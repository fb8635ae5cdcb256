//! Estimates the statistics of a field that has not been packed, from boxes that are spread evenly through it.
//!
//! Each box is a whole number of *grains*. A grain is the smallest box worth reading, such as a chunk.

use std::array::from_fn;
use std::cmp::Reverse;

use patchlens_compute::{DType, Tensor};
use patchlens_dataset::labels::LabelTally;
use patchlens_dataset::statistics::{Statistics, Tally};
use patchlens_formats::Region;

use crate::layer::{Layer, ReadRequest};
use crate::raw_array::with_one_marker;
use crate::tiling::Tiling;
use crate::voxel_values::display_values;

/// A field of up to this size is read whole. The boxes of a larger one stay within this size too.
const MAX_TOTAL_BYTES: u64 = 16 << 20;

/// A coarse level with fewer voxels than this tells too little of the field's range and classes.
const MIN_LEVEL_VOXELS: u64 = 4096;

/// How many boxes are read of a large field, and about how large each is.
const MAX_BOXES: u64 = 24;
const BOX_BYTES: u64 = 128 << 10;

/// Past this size, even one chunk is too much to read for an estimate.
const MAX_CHUNK_BYTES: u64 = 512 << 20;

/// The steps of a low-discrepancy sequence: the fractional parts of their multiples spread evenly through the unit
/// cube. They are the inverse powers of the positive root of x⁴ = x + 1.
const EVEN_STEPS: [f64; 3] = [0.819_172_513, 0.671_043_607, 0.549_700_478];

/// What to read for [`Layer::statistics`].
pub struct SamplingReads<'a> {
    pub reads: Vec<ReadRequest<'a>>,
    /// Whether the reads cover every voxel at full resolution.
    pub is_complete: bool,
}

/// Statistics of some of a layer's voxels.
pub struct SampledStatistics {
    pub statistics: Statistics,
    /// How many voxels they were taken from.
    pub voxels: u64,
}

impl Layer {
    /// Chooses what to read, from the coarsest stored level that has enough voxels, or else from the finest. The first
    /// box lies around the voxel `near`.
    pub fn sampling_reads(&self, near: Option<[u64; 3]>) -> SamplingReads<'_> {
        let is_telling =
            |tiling: &Tiling| tiling.level == 0 || tiling.shape.iter().product::<u64>() >= MIN_LEVEL_VOXELS;
        let tiling =
            self.tilings.iter().rfind(|tiling| tiling.is_stored() && is_telling(tiling)).expect("a field has a level");
        let whole = Region::whole(&tiling.shape);
        if whole.is_empty() || tiling.grain.size_bytes > MAX_CHUNK_BYTES {
            return SamplingReads { reads: Vec::new(), is_complete: false };
        }
        let grain_count = whole.cells(&tiling.grain.shape).len();
        if grain_count == 1 || grain_count.saturating_mul(tiling.grain.size_bytes) <= MAX_TOTAL_BYTES {
            return SamplingReads { reads: vec![self.sampling_read(tiling, &whole)], is_complete: tiling.level == 0 };
        }
        let boxes = self.spread_boxes(tiling, near);
        let reads = boxes.iter().map(|region| self.sampling_read(tiling, region)).collect();
        SamplingReads { reads, is_complete: false }
    }

    fn sampling_read(&self, tiling: &Tiling, region: &Region) -> ReadRequest<'_> {
        let selection = if self.is_labels() {
            self.select(region, 0)
        } else {
            self.field.select_xyz(region, self.covered_channels())
        };
        self.read(tiling, region, selection)
    }

    /// The shape of a box, in voxels, as a whole number of grains. It grows first along the axes that the grain already
    /// spans, innermost first, so that in an unchunked file the box stays contiguous.
    fn box_shape(&self, tiling: &Tiling) -> [u64; 3] {
        let grain = tiling.grain;
        let grain_counts = Region::whole(&tiling.shape).cells(&grain.shape).shape;
        let mut axes = [0, 1, 2];
        axes.sort_by_key(|&axis| {
            let stored_axis = self.field.geometry.axis(['x', 'y', 'z'][axis]);
            Reverse((grain.shape[axis] > 1, stored_axis))
        });

        let mut shape = grain.shape;
        let mut spare_grains = BOX_BYTES / grain.size_bytes.max(1);
        for axis in axes {
            let count = spare_grains.clamp(1, grain_counts[axis]);
            shape[axis] *= count;
            spare_grains /= count;
        }
        shape
    }

    /// Distinct boxes that lie evenly through the level.
    fn spread_boxes(&self, tiling: &Tiling, near: Option<[u64; 3]>) -> Vec<Region> {
        let whole = Region::whole(&tiling.shape);
        let box_shape = self.box_shape(tiling);
        let first_fraction: [f64; 3] = match near {
            Some(near) => from_fn(|axis| (near[axis] as f64 + 0.5) / self.shape()[axis] as f64),
            None => [0.5; 3],
        };
        let count = MAX_BOXES.min(MAX_TOTAL_BYTES / tiling.grain.size_bytes).max(1);
        let mut boxes = Vec::new();
        for number in 0..count {
            let box_index: [u64; 3] = from_fn(|axis| {
                let fraction = (first_fraction[axis] + number as f64 * EVEN_STEPS[axis]).fract();
                (fraction * tiling.shape[axis] as f64) as u64 / box_shape[axis]
            });
            let region = Region::cell(&box_index, &box_shape).intersection(&whole);
            if !boxes.contains(&region) {
                boxes.push(region);
            }
        }
        boxes
    }

    /// The statistics of `parts`, which are the values that were read for [`Self::sampling_reads`].
    pub fn statistics(&self, parts: Vec<Tensor>) -> SampledStatistics {
        let total_values = parts.iter().map(|part| part.len() as u64).sum();
        let mut tally = Tally::default();
        let mut voxels = 0;
        for part in parts {
            let part = self.round_if_asked(part);
            let channels = self.channels_per_id(&part);
            let part_voxels = part.len() / channels as usize;
            voxels += part_voxels as u64;
            let part_tally = if self.is_labels() {
                self.label_tally(part, part_voxels).into()
            } else {
                let invalid = self.field.invalid().or(self.missing_values.first().copied());
                Tally::of_image(&with_one_marker(part, &self.missing_values), total_values, invalid)
            };
            tally.merge(part_tally);
        }
        SampledStatistics { statistics: tally.finish(), voxels }
    }

    /// Counts the ids of some `voxels` of labels. Any channels that make the ids are the last axis of `values`.
    pub(crate) fn label_tally(&self, values: Tensor, voxels: usize) -> LabelTally {
        if values.len() == voxels {
            return LabelTally::of_ids(values.dtype(), values.bytes());
        }
        LabelTally::of_ids(DType::Uint32, display_values(&self.field, values, [voxels, 1, 1]).bytes())
    }

    /// How many of the values that were read make one voxel's id. It is 1 for an image, and where the read has already
    /// folded one-hot channels.
    fn channels_per_id(&self, part: &Tensor) -> u64 {
        if let Some(channels) = &self.id_channels {
            return channels.end - channels.start;
        }
        let has_channel_axis = part.shape().len() == self.field.geometry.axes.len();
        if self.field.is_one_hot() && has_channel_axis { self.field.channels() } else { 1 }
    }
}

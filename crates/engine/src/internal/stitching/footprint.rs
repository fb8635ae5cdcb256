//! The voxels of a source that one patch covers, and where each of them lies in the patch.
//!
//! Crops, pads, flips, turns and resampling all keep a patch's axes along those of its source. So the way back is one
//! short table for each axis.

use patchlens_recipe::Provenance;

/// The standard deviation of the weights, as a share of a patch's length. nnU-Net and MONAI use the same.
const SIGMA_SHARE: f64 = 0.125;

/// Places that differ by less than this share of a voxel are the same.
const TOLERANCE: f64 = 1e-6;

/// Where one voxel of the source lies along one axis of a patch.
#[derive(Clone, Copy)]
pub(super) struct Tap {
    /// The voxel's index along the source's axis.
    pub(super) voxel: usize,
    /// The offsets in the patch of the elements before and after it.
    pub(super) before: usize,
    pub(super) after: usize,
    /// How far it lies from the one towards the other, from 0 to 1.
    pub(super) fraction: f32,
    /// This falls from 1 in the middle of the patch, where a model sees the most context.
    pub(super) weight: f32,
}

impl Tap {
    pub(super) fn nearest(self) -> usize {
        if self.fraction < 0.5 { self.before } else { self.after }
    }
}

/// The taps along the source's x, y and z.
pub(super) struct Footprint(pub(super) [Vec<Tap>; 3]);

/// One axis of a patch. Its element `i` lies at `origin + i × step` along the source's axis.
struct PatchAxis {
    origin: f64,
    step: f64,
    len: usize,
    /// The distance between its elements in memory.
    stride: usize,
}

impl Footprint {
    /// `None` if the patch is turned against the source by another angle than a right one.
    pub(super) fn new(provenance: &Provenance, patch_shape: &[usize], source_shape: [usize; 3]) -> Option<Self> {
        let Provenance { field_from_index: source_from_patch, kept, .. } = provenance;
        let mut taps = [const { None }; 3];
        for patch_axis in 0..3 {
            let step = source_from_patch.matrix3.col(patch_axis);
            let axis = step.abs().max_position();
            if step.abs().element_sum() >= step[axis].abs() * (1.0 + TOLERANCE) {
                return None;
            }
            let along = PatchAxis {
                origin: source_from_patch.translation[axis],
                step: step[axis],
                // A patch is one element thick along an axis that it lacks.
                len: patch_shape.get(patch_axis).copied().unwrap_or(1),
                stride: patch_shape.iter().skip(patch_axis + 1).product(),
            };
            taps[axis] = Some(along.taps(kept.start[axis], kept.end[axis], source_shape[axis]));
        }
        let [x, y, z] = taps;
        Some(Self([x?, y?, z?]))
    }
}

impl PatchAxis {
    /// The taps of the voxels from `start` to `end`, beyond which the patch has only padding.
    fn taps(&self, mut start: f64, mut end: f64, source_len: usize) -> Vec<Tap> {
        let edges = [start, end].map(|edge| (edge - self.origin) / self.step);
        let first = (edges[0].min(edges[1]) - TOLERANCE).ceil().max(0.0);
        let last = (edges[0].max(edges[1]) + TOLERANCE).floor().min(self.len as f64 - 1.0);
        if start >= end || first > last {
            return Vec::new();
        }
        // Resampling rounds its number of elements, and so may stop short of the source's edge by less than one.
        let slack = self.step.abs() - TOLERANCE;
        if start + 0.5 < slack {
            start = -0.5;
        }
        if source_len as f64 - 0.5 - end < slack {
            end = source_len as f64;
        }

        let tap = |voxel: usize| {
            let index = ((voxel as f64 - self.origin) / self.step).clamp(first, last);
            let sigmas = (index - first.midpoint(last)) / (SIGMA_SHARE * (last - first + 1.0));
            Tap {
                voxel,
                before: index.floor() as usize * self.stride,
                after: index.ceil() as usize * self.stride,
                fraction: index.fract() as f32,
                weight: (-0.5 * sigmas * sigmas).exp() as f32,
            }
        };
        let first_voxel = (start - TOLERANCE).ceil() as usize;
        let end_voxel = ((end + TOLERANCE).floor() + 1.0) as usize;
        (first_voxel..end_voxel.min(source_len)).map(tap).collect()
    }
}

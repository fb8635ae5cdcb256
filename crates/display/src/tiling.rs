//! How a level (one resolution of a field) is divided into *bricks*, the boxes of voxels that the viewer loads, and
//! what reading one costs. This is arithmetic on shapes alone.
//!
//! Bricks follow the level's *grain*, which is the smallest box worth reading: a chunk, or a short contiguous range of
//! an unchunked file. The viewer shows three *planes*, each a slice perpendicular to one axis, its *normal*. A
//! cube-like chunk is a brick for all three planes. Otherwise each plane has flat bricks of its own.

use std::array::from_fn;
use std::ops::RangeInclusive;

use patchlens_formats::Region;

/// A chunk whose number of voxels is in this range makes a good brick for all three planes, unless it is thinner than
/// `MIN_CHUNK_SIDE`.
const GOOD_CHUNK_VOXELS: RangeInclusive<u64> = 1 << 12..=1 << 18;
const MIN_CHUNK_SIDE: u64 = 8;

/// The sides of a flat brick lie between these.
const MIN_FLAT_SIDE: u64 = 256;
const MAX_FLAT_SIDE: u64 = 2048;

/// Subsampled tilings are added until no side of a plane is longer than this.
const COARSEST_SIDE: u64 = 512;

/// A plane shows up to this many texels.
const PLANE_TEXELS: u64 = 1 << 20;

/// A plane's bricks hold up to this many voxels in all, including the neighbouring slices within their thickness.
const PLANE_VOXELS: u64 = 12 << 20;

/// One read takes about this much at most, however large the box that a brick is picked from.
const MAX_PART_BYTES: u64 = 8 << 20;

/// The smallest box of a level that is worth reading.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grain {
    pub(crate) level_shape: [u64; 3],
    pub(crate) shape: [u64; 3],
    /// The size of the box once it is decoded, including the channels and other axes that are decoded with it.
    pub(crate) size_bytes: u64,
    pub(crate) is_chunk: bool,
}

impl Grain {
    /// Whether the grain is a chunk that can serve as a brick for all three planes.
    pub(crate) fn is_good_brick(&self) -> bool {
        let is_thick = (0..3).all(|axis| self.shape[axis] >= self.level_shape[axis].min(MIN_CHUNK_SIDE));
        let voxels = self.shape.iter().fold(1u64, |voxels, &len| voxels.saturating_mul(len));
        let is_whole_small_level = voxels < *GOOD_CHUNK_VOXELS.start() && self.shape == self.level_shape;
        self.is_chunk && is_thick && (GOOD_CHUNK_VOXELS.contains(&voxels) || is_whole_small_level)
    }
}

/// A level, or a subsample of its voxels, divided into bricks.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The index of the field's level that is read.
    pub(crate) level: usize,
    pub(crate) grain: Grain,
    /// The step between the level's voxels that the tiling takes, along each axis. It is 1 to take them all.
    pub(crate) stride: [u64; 3],
    pub shape: [u64; 3],
    /// How many voxels of full resolution one of the tiling's own spans.
    pub factors: [f64; 3],
    pub brick_shape: [u64; 3],
    /// The only axis that the tiling is to be sliced along, if its bricks are flat.
    pub normal: Option<usize>,
}

/// What reading one brick takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrickCost {
    /// The number of reads, if no two can be joined.
    pub reads: u64,
    /// What those reads decode to.
    pub size_bytes: u64,
}

/// A box of the level to read, and where the voxels that are picked from it go in a brick.
pub(crate) struct BrickPart {
    pub(crate) region: Region,
    pub(crate) offset: [usize; 3],
    pub(crate) shape: [usize; 3],
}

/// A [`BrickPart`] along one axis.
#[derive(Clone, Copy)]
struct PartSpan {
    offset_in_brick: usize,
    /// How many voxels are picked.
    len: usize,
    start_in_level: u64,
}

impl Tiling {
    /// The tilings that have every voxel of a level: one if its chunks are good bricks, and else one for each plane.
    pub(crate) fn stored(level: usize, factors: [f64; 3], grain: Grain) -> Vec<Self> {
        let flat = |normal: usize| Self::flat(level, factors, grain, normal, [1; 3]);
        if grain.is_good_brick() {
            vec![Self { brick_shape: grain.shape, normal: None, ..flat(0) }]
        } else {
            (0..3).map(flat).collect()
        }
    }

    /// For each plane, tilings with strides of 2, 4, 8 and so on. They continue the pyramid past the coarsest stored
    /// level.
    pub(crate) fn subsampled(level: usize, factors: [f64; 3], grain: Grain) -> Vec<Self> {
        let mut tilings = Vec::new();
        for normal in 0..3 {
            let mut coarsest_stride = grain.level_shape.map(|len| len.div_ceil(COARSEST_SIDE).next_power_of_two());
            coarsest_stride[normal] = 1;
            let halvings = coarsest_stride.iter().max().map_or(0, |stride| stride.ilog2());
            for halving in 1..=halvings {
                let stride = coarsest_stride.map(|stride| stride.min(1 << halving));
                tilings.push(Self::flat(level, factors, grain, normal, stride));
            }
        }
        tilings
    }

    /// A tiling whose bricks serve only the plane across `normal`.
    fn flat(level: usize, level_factors: [f64; 3], grain: Grain, normal: usize, stride: [u64; 3]) -> Self {
        let shape: [u64; 3] = from_fn(|axis| grain.level_shape[axis].div_ceil(stride[axis]));
        let area = (0..3).filter(|&axis| axis != normal).fold(1u64, |area, axis| area.saturating_mul(shape[axis]));
        // The number of slices that the budget of voxels allows, rounded down to a power of two.
        let max_thickness = 1 << (PLANE_VOXELS / area.clamp(1, PLANE_TEXELS)).ilog2();
        let side = |axis: usize| {
            let grain_len = grain.shape[axis].div_ceil(stride[axis]);
            if axis == normal {
                grain_len.min(max_thickness)
            } else if grain_len > 1 && !grain.is_chunk && shape[axis] <= MAX_FLAT_SIDE {
                // A file that is not in chunks is read in the longest runs if a brick spans its inner axes.
                shape[axis]
            } else {
                MIN_FLAT_SIDE.next_multiple_of(grain_len).min(MAX_FLAT_SIDE)
            }
        };
        Self {
            level,
            grain,
            stride,
            shape,
            factors: from_fn(|axis| level_factors[axis] * stride[axis] as f64),
            brick_shape: from_fn(|axis| side(axis).min(shape[axis]).max(1)),
            normal: Some(normal),
        }
    }

    /// The same level, subsampled to at most `max_side` voxels along each axis but `normal`. With a `normal`, each
    /// brick is one entire slice. Without one, a single brick covers the volume.
    pub(crate) fn overview(&self, normal: Option<usize>, max_side: u64) -> Self {
        let mut stride = self.grain.level_shape.map(|len| len.div_ceil(max_side).max(1));
        if let Some(normal) = normal {
            stride[normal] = 1;
        }
        let shape: [u64; 3] = from_fn(|axis| self.grain.level_shape[axis].div_ceil(stride[axis]));
        let level_factors: [f64; 3] = from_fn(|axis| self.factors[axis] / self.stride[axis] as f64);
        Self {
            level: self.level,
            grain: self.grain,
            stride,
            shape,
            factors: from_fn(|axis| level_factors[axis] * stride[axis] as f64),
            brick_shape: from_fn(|axis| if Some(axis) == normal { 1 } else { shape[axis].max(1) }),
            normal,
        }
    }

    /// Whether the tiling is a stored level rather than a subsample of one.
    pub fn is_stored(&self) -> bool {
        self.stride == [1; 3]
    }

    /// How many grains a brick is picked from along each axis.
    fn grains_per_brick(&self) -> [u64; 3] {
        from_fn(|axis| {
            let spanned_voxels = (self.brick_shape[axis] - 1) * self.stride[axis] + 1;
            self.brick_shape[axis].min(spanned_voxels.div_ceil(self.grain.shape[axis]))
        })
    }

    pub fn brick_cost(&self) -> BrickCost {
        let reads = self.grains_per_brick().iter().product::<u64>();
        BrickCost { reads, size_bytes: reads.saturating_mul(self.grain.size_bytes) }
    }

    /// How many bricks lie within one grain along each axis, and so share its cost.
    pub fn bricks_per_grain(&self) -> [u64; 3] {
        from_fn(|axis| self.grain.shape[axis].div_ceil(self.brick_shape[axis] * self.stride[axis]))
    }

    fn start_of_brick(&self, index: [u64; 3]) -> [u64; 3] {
        from_fn(|axis| index[axis].saturating_mul(self.brick_shape[axis]))
    }

    /// The shape of the brick at `index`, which is cut short at the edge.
    pub(crate) fn shape_of_brick(&self, index: [u64; 3]) -> [usize; 3] {
        let start = self.start_of_brick(index);
        from_fn(|axis| self.brick_shape[axis].min(self.shape[axis].saturating_sub(start[axis])) as usize)
    }

    /// The boxes to read for the brick at `index`.
    pub(crate) fn parts(&self, index: [u64; 3]) -> Vec<BrickPart> {
        let grains_per_part = self.grains_per_part();
        let [x_spans, y_spans, z_spans] = from_fn(|axis| self.part_spans(index, axis, grains_per_part[axis]));
        let mut parts = Vec::new();
        for &x in &x_spans {
            for &y in &y_spans {
                for &z in &z_spans {
                    parts.push(self.part([x, y, z]));
                }
            }
        }
        parts
    }

    /// How many grains one read covers along each axis.
    fn grains_per_part(&self) -> [u64; 3] {
        // Where the stride is longer than the grain, each voxel is a part, so that nothing between them is read.
        let mut grains: [u64; 3] =
            from_fn(|axis| if self.stride[axis] > self.grain.shape[axis] { 1 } else { self.grains_per_brick()[axis] });
        while grains.iter().product::<u64>().saturating_mul(self.grain.size_bytes) > MAX_PART_BYTES {
            let Some(longest) = grains.iter_mut().filter(|count| **count > 1).max() else { break };
            *longest = longest.div_ceil(2);
        }
        grains
    }

    /// Groups a brick's voxels along one axis by the part that they are read with.
    fn part_spans(&self, index: [u64; 3], axis: usize, grains_per_part: u64) -> Vec<PartSpan> {
        let brick_start = self.start_of_brick(index)[axis];
        let voxel_in_level = |offset: usize| (brick_start + offset as u64) * self.stride[axis];
        let grain_of = |offset: usize| voxel_in_level(offset) / self.grain.shape[axis];
        let part_of = |offset: usize| (grain_of(offset) - grain_of(0)) / grains_per_part;

        let mut spans: Vec<PartSpan> = Vec::new();
        for offset in 0..self.shape_of_brick(index)[axis] {
            match spans.last_mut() {
                Some(span) if part_of(span.offset_in_brick) == part_of(offset) => span.len += 1,
                _ => spans.push(PartSpan { offset_in_brick: offset, len: 1, start_in_level: voxel_in_level(offset) }),
            }
        }
        spans
    }

    fn part(&self, spans: [PartSpan; 3]) -> BrickPart {
        let region = Region {
            start: spans.map(|span| span.start_in_level).into(),
            shape: (0..3).map(|axis| (spans[axis].len as u64 - 1) * self.stride[axis] + 1).collect(),
        };
        BrickPart { region, offset: spans.map(|span| span.offset_in_brick), shape: spans.map(|span| span.len) }
    }
}

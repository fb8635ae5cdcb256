//! How a level is cut into bricks, and what reading one costs. Triples are x, y, z.

use std::array::from_fn;

use patchlens_formats::Region;

/// A chunk of so many voxels makes a good brick for all three planes, unless it is thinner than this.
const CHUNK_VOXELS: std::ops::RangeInclusive<u64> = 1 << 12..=1 << 18;
const MIN_CHUNK_SIDE: u64 = 8;

/// Other bricks serve one plane, with sides between these.
const BRICK_SIDES: (u64, u64) = (256, 2048);

/// Voxels are skipped along an axis until it is no longer than this.
const COARSEST_SIDE: u64 = 512;

/// A plane shows up to a million texels. With the slices that come along, its bricks hold up to this many.
const PLANE_VOXELS: u64 = 12 << 20;

/// One read takes about this much at most, however large the box that a brick is picked from.
const MAX_PART_BYTES: u64 = 8 << 20;

/// How a level lies in its file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grain {
    /// Of the level, and of the least box that is worth a read.
    pub(super) level_shape: [u64; 3],
    pub(super) shape: [u64; 3],
    /// What that box decodes to, with all that comes along on other axes.
    pub(super) size_bytes: u64,
    pub(super) is_chunk: bool,
}

impl Grain {
    pub(super) fn is_good_brick(&self) -> bool {
        let is_thick = (0..3).all(|axis| self.shape[axis] >= self.level_shape[axis].min(MIN_CHUNK_SIDE));
        let voxels = self.shape.iter().fold(1u64, |voxels, &len| voxels.saturating_mul(len));
        self.is_chunk
            && is_thick
            && (CHUNK_VOXELS.contains(&voxels) || voxels < *CHUNK_VOXELS.start() && self.shape == self.level_shape)
    }
}

/// A level, or every so many of its voxels, in bricks.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub(super) level: usize,
    pub(super) grain: Grain,
    pub(super) stride: [u64; 3],
    pub shape: [u64; 3],
    /// How many voxels of full resolution one of its own spans.
    pub factors: [f64; 3],
    pub brick_shape: [u64; 3],
    /// The only axis that it is to be sliced along, if there is one.
    pub normal: Option<usize>,
}

/// A box of the level to read, and where its chosen voxels go in a brick.
pub(super) struct Part {
    pub(super) region: Region,
    pub(super) at: [usize; 3],
    pub(super) shape: [usize; 3],
}

impl Tiling {
    fn strided(level: usize, factors: [f64; 3], grain: Grain, normal: usize, stride: [u64; 3]) -> Self {
        let shape: [u64; 3] = from_fn(|axis| grain.level_shape[axis].div_ceil(stride[axis]));
        let area = (0..3).filter(|&axis| axis != normal).fold(1u64, |area, axis| area.saturating_mul(shape[axis]));
        let side = |axis: usize| match grain.shape[axis].div_ceil(stride[axis]) {
            len if axis == normal => len.min(1 << (PLANE_VOXELS / area.clamp(1, 1 << 20)).ilog2()),
            // A file that is not in chunks is read in the longest runs, if a brick spans its inner axes.
            2.. if !grain.is_chunk && shape[axis] <= BRICK_SIDES.1 => shape[axis],
            len => BRICK_SIDES.0.next_multiple_of(len).min(BRICK_SIDES.1),
        };
        let (factors, brick_shape) =
            (from_fn(|axis| factors[axis] * stride[axis] as f64), from_fn(|axis| side(axis).min(shape[axis]).max(1)));
        Self { level, grain, stride, shape, factors, brick_shape, normal: Some(normal) }
    }

    /// From fine to coarse. The last level of a field goes on by skipping voxels.
    pub(super) fn all(level: usize, factors: [f64; 3], grain: Grain, is_last: bool) -> Vec<Self> {
        let own = |normal: usize| Self::strided(level, factors, grain, normal, [1; 3]);
        let mut tilings = match grain.is_good_brick() {
            true => vec![Self { brick_shape: grain.shape, normal: None, ..own(0) }],
            false => (0..3).map(own).collect(),
        };
        for normal in (0..3).filter(|_| is_last) {
            let most: [u64; 3] = from_fn(|axis| {
                if axis == normal { 1 } else { grain.level_shape[axis].div_ceil(COARSEST_SIDE).next_power_of_two() }
            });
            let steps = most.iter().max().map_or(0, |most| most.ilog2());
            tilings.extend(
                (1..=steps)
                    .map(|step| Self::strided(level, factors, grain, normal, most.map(|most| most.min(1 << step)))),
            );
        }
        tilings
    }

    /// Up to `side` voxels each way as one brick: of a slice along `normal`, or of everything.
    pub(super) fn glimpse(&self, normal: Option<usize>, side: u64) -> Self {
        let stride: [u64; 3] =
            from_fn(|axis| if Some(axis) == normal { 1 } else { self.grain.level_shape[axis].div_ceil(side).max(1) });
        let whole = Self::strided(
            self.level,
            from_fn(|axis| self.factors[axis] / self.stride[axis] as f64),
            self.grain,
            2,
            stride,
        );
        Self {
            brick_shape: from_fn(|axis| if Some(axis) == normal { 1 } else { whole.shape[axis].max(1) }),
            normal,
            ..whole
        }
    }

    /// Whether it is a level of the field, which costs less to read than a finer one.
    pub fn is_stored(&self) -> bool {
        self.stride == [1; 3]
    }

    /// How many grains a brick is picked from along each axis.
    fn grains(&self) -> [u64; 3] {
        from_fn(|axis| {
            self.brick_shape[axis]
                .min(((self.brick_shape[axis] - 1) * self.stride[axis] + 1).div_ceil(self.grain.shape[axis]))
        })
    }

    /// The reads that a brick takes if no two can be joined, and what they decode to.
    pub fn brick_cost(&self) -> [u64; 2] {
        let reads = self.grains().iter().product::<u64>();
        [reads, reads.saturating_mul(self.grain.size_bytes)]
    }

    /// How many bricks lie within one grain along each axis, and so share its cost.
    pub fn bricks_per_grain(&self) -> [u64; 3] {
        from_fn(|axis| self.grain.shape[axis].div_ceil(self.brick_shape[axis] * self.stride[axis]))
    }

    /// A brick's start and shape, which is cut short at the edge.
    pub(super) fn brick(&self, index: [u64; 3]) -> ([u64; 3], [usize; 3]) {
        let start: [u64; 3] = from_fn(|axis| index[axis].saturating_mul(self.brick_shape[axis]));
        (start, from_fn(|axis| self.brick_shape[axis].min(self.shape[axis].saturating_sub(start[axis])) as usize))
    }

    pub(super) fn parts(&self, index: [u64; 3]) -> Vec<Part> {
        // Where the stride is longer than the grain, each voxel is a part, so that nothing between them is read.
        let mut grains: [u64; 3] =
            from_fn(|axis| if self.stride[axis] > self.grain.shape[axis] { 1 } else { self.grains()[axis] });
        while grains.iter().product::<u64>().saturating_mul(self.grain.size_bytes) > MAX_PART_BYTES {
            let Some(longest) = grains.iter_mut().filter(|count| **count > 1).max() else { break };
            *longest = longest.div_ceil(2);
        }
        let (start, shape) = self.brick(index);
        let [xs, ys, zs] = from_fn(|axis| {
            let along = Vec::from_iter((0..shape[axis]).map(|n| (n, (start[axis] + n as u64) * self.stride[axis])));
            let origin = along.first().map_or(0, |(_, first)| first / self.grain.shape[axis]);
            let run = |(_, voxel): &(usize, u64)| (voxel / self.grain.shape[axis] - origin) / grains[axis];
            Vec::from_iter(along.chunk_by(|a, b| run(a) == run(b)).map(|run| (run[0].0, run.len(), run[0].1)))
        });
        let part = |runs: [(usize, usize, u64); 3]| Part {
            region: Region {
                start: runs.map(|(.., first)| first).into(),
                shape: (0..3).map(|axis| (runs[axis].1 as u64 - 1) * self.stride[axis] + 1).collect(),
            },
            at: runs.map(|(at, ..)| at),
            shape: runs.map(|(_, len, _)| len),
        };
        let (ys, zs) = (&ys, &zs);
        xs.iter().flat_map(|&x| ys.iter().flat_map(move |&y| zs.iter().map(move |&z| [x, y, z]))).map(part).collect()
    }
}

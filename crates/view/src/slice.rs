//! The visible part of one layer in one plane: which bricks it needs, and its texels from those that are here.

use std::ops::Range;

use crate::bricks::Bricks;
use crate::camera::{Camera, Plane};
use patchlens_protocol::{BrickKey, COLOUR, LayerInfo, LevelInfo};

/// An image's texel that has not been loaded. The shader knows this NaN, and the data's own are made another.
const NOT_LOADED: u32 = u32::MAX;

/// A slice has about a texel for each pixel, within these bounds. The least keeps usual scans at full resolution,
/// and the most bounds memory, as every texel brings a brick's depth of others with it.
const TEXELS: (f64, f64) = (512.0 * 512.0, 1024.0 * 1024.0);
const MAX_SIDE: u64 = 2048;

/// The next brick along the normal is fetched when the slice is this near to it, if it takes no more reads and bytes.
const PREFETCH_SLICES: u64 = 6;
const PREFETCH_COST: [u64; 2] = [512, 64 << 20];

/// A slice waits to be asked for if it reads more than the second, or more than the first and either much of its array
/// or in so many places.
const COSTLY_BYTES: (u64, u64) = (256 << 20, 1 << 30);
const COSTLY_READS: u64 = 50_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    /// The layer and level, with an index of zero.
    key: BrickKey,
    plane: Plane,
    /// At full resolution.
    index: u64,
    /// The texels along the plane's two axes, at the level.
    spans: [Range<u64>; 2],
    /// Its own level and the coarser ones that serve its plane, each with its number.
    levels: Vec<(usize, LevelInfo)>,
    is_reduced: bool,
    is_labels: bool,
    array_bytes: u64,
}

/// Rows of 32-bit values.
pub struct Texels {
    pub values: Vec<u32>,
    /// Whether nothing was filled in from a coarser level, or left out.
    pub is_complete: bool,
}

impl Slice {
    /// `None` if none of the layer is in view.
    pub fn visible(camera: &Camera, scene: u64, layer: usize, channel: u64, info: &LayerInfo) -> Option<Self> {
        let (plane, near, far) =
            (camera.plane, camera.point_from_pixel([0.0; 2]), camera.point_from_pixel(camera.pane));
        let spans_at = |level: &LevelInfo| {
            plane.across.map(|axis| {
                let factor = level.factors[axis];
                (near[axis] / factor) as u64..((far[axis] / factor).ceil() as u64).min(level.shape[axis])
            })
        };
        let most = (camera.pane[0] * camera.pane[1]).clamp(TEXELS.0, TEXELS.1);
        let fits = |(_, level): &(usize, LevelInfo)| {
            let [width, height] = spans_at(level).map(|span| span.end.saturating_sub(span.start));
            width as f64 * height as f64 <= most && width.max(height) <= MAX_SIDE
        };
        let serves = |(_, level): &(usize, LevelInfo)| level.normal.is_none_or(|normal| normal == plane.normal);
        let mut levels = Vec::from_iter(info.levels.iter().copied().enumerate().filter(serves));
        let finer = levels.drain(..levels.iter().position(fits)?).count();
        let (spans, index) = (spans_at(&levels[0].1), camera.navigation.cursor[plane.normal]);
        let key = BrickKey { scene, layer, channel, level: levels[0].0, index: [0; 3] };
        let (is_labels, array_bytes) = (info.is_labels, info.size_bytes);
        let is_in_view = spans.iter().all(|span| !span.is_empty()) && !info.shape().contains(&0);
        is_in_view.then_some(Self { key, plane, index, spans, levels, is_reduced: finer > 0, is_labels, array_bytes })
    }

    /// Whether it has fewer texels than there are voxels.
    pub fn is_reduced(&self) -> bool {
        self.is_reduced
    }

    pub fn is_colour(&self) -> bool {
        self.key.channel == COLOUR
    }

    /// Columns and rows.
    pub fn size(&self) -> [usize; 2] {
        self.spans.clone().map(|span| (span.end - span.start) as usize)
    }

    /// The left, top, right and bottom of the texels in a pane.
    pub fn bounds(&self, camera: &Camera) -> [f64; 4] {
        let (mut near, mut far) = ([0.0; 3], [0.0; 3]);
        for (span, axis) in self.spans.iter().zip(self.plane.across) {
            [near[axis], far[axis]] = [span.start, span.end].map(|edge| edge as f64 * self.levels[0].1.factors[axis]);
        }
        let ([left, top], [right, bottom]) = (camera.pixel_from_point(near), camera.pixel_from_point(far));
        [left, top, right, bottom]
    }

    /// The reads and the bytes that `count` of its bricks take.
    fn cost(&self, count: usize) -> [u64; 2] {
        let (level, ranges) = (&self.levels[0].1, self.ranges(0, self.index));
        let lens = ranges.map(|range| range.end - range.start);
        let shared: u64 = (0..3).map(|axis| lens[axis].div_ceil(level.sharing[axis])).product();
        level.brick_cost.map(|cost| cost.saturating_mul(shared.min(count as u64)))
    }

    /// The bytes that `count` of its bricks take, if they should be read only on request.
    pub fn costly_bytes(&self, count: usize) -> Option<u64> {
        let [reads, bytes] = self.cost(count);
        let is_most = bytes > COSTLY_BYTES.0 && bytes > self.array_bytes / 3;
        (is_most || bytes > COSTLY_BYTES.1 || reads > COSTLY_READS && bytes > COSTLY_BYTES.0)
            .then_some(bytes.min(self.array_bytes))
    }

    /// The bricks of a first, rough picture.
    pub fn coarse_bricks(&self) -> Vec<BrickKey> {
        let coarsest = self.levels.iter().rposition(|(_, level)| level.is_stored).filter(|&place| place > 0);
        let is_cheap = |keys: &Vec<BrickKey>, place: usize| {
            keys.len() as u64 * self.levels[place].1.brick_cost[1] <= PREFETCH_COST[1]
        };
        coarsest
            .and_then(|place| Some(self.bricks_at(place, self.index)).filter(|keys| is_cheap(keys, place)))
            .unwrap_or_default()
    }

    pub fn bricks(&self) -> Vec<BrickKey> {
        self.bricks_at(0, self.index)
    }

    /// The bricks that a few more steps through the slices would need.
    pub fn nearby_bricks(&self) -> Vec<BrickKey> {
        let (level, normal) = (&self.levels[0].1, self.plane.normal);
        let steps = PREFETCH_SLICES.min((level.brick_shape[normal] as f64 * level.factors[normal]).ceil() as u64);
        let is_cheap = self.cost(usize::MAX).iter().zip(PREFETCH_COST).all(|(cost, most)| *cost <= most);
        let indices = [self.index.saturating_sub(steps), self.index + steps];
        indices.into_iter().filter(|_| is_cheap).flat_map(|index| self.bricks_at(0, index)).collect()
    }

    /// The voxel of one of its levels at the middle of one of its texels, or along the normal of a slice.
    fn voxel(&self, place: usize, axis: usize, texel: u64) -> u64 {
        let (level, own) =
            (&self.levels[place].1, if axis == self.plane.normal { 1.0 } else { self.levels[0].1.factors[axis] });
        (((texel as f64 + 0.5) * own / level.factors[axis]) as u64).min(level.shape[axis] - 1)
    }

    /// The indices of a level's bricks along each axis.
    fn ranges(&self, place: usize, index: u64) -> [Range<u64>; 3] {
        let mut ends = [[index; 2]; 3];
        (0..2).for_each(|side| ends[self.plane.across[side]] = [self.spans[side].start, self.spans[side].end - 1]);
        [0, 1, 2].map(|axis| {
            let [first, last] =
                ends[axis].map(|texel| self.voxel(place, axis, texel) / self.levels[place].1.brick_shape[axis]);
            first..last + 1
        })
    }

    /// In the order that they are stored, so that neighbours in this list can share a request.
    fn bricks_at(&self, place: usize, index: u64) -> Vec<BrickKey> {
        let [xs, ys, zs] = &self.ranges(place, index);
        let indices = xs.clone().flat_map(|x| ys.clone().flat_map(move |y| zs.clone().map(move |z| [x, y, z])));
        indices.map(|index| BrickKey { level: self.levels[place].0, index, ..self.key }).collect()
    }

    /// Paints coarser bricks under the slice's own wherever those are missing.
    pub fn texels(&self, bricks: &Bricks) -> Texels {
        let is_here = |place: usize| self.bricks_at(place, self.index).iter().all(|key| bricks.get(key).is_some());
        let base = (0..self.levels.len()).find(|&place| is_here(place));
        let mut values = vec![if self.is_labels { 0 } else { NOT_LOADED }; self.size().iter().product()];
        for place in (0..=base.unwrap_or(self.levels.len() - 1)).rev() {
            for key in self.bricks_at(place, self.index) {
                if let Some(brick) = bricks.get(&key) {
                    self.paint(&mut values, place, &key, brick);
                }
            }
        }
        Texels { values, is_complete: base == Some(0) }
    }

    /// An empty `brick` is all zeros.
    fn paint(&self, texels: &mut [u32], place: usize, key: &BrickKey, brick: &[u32]) {
        let ((start, shape), normal) = (self.levels[place].1.brick(key.index), self.plane.normal);
        let strides = [shape[1] * shape[2], shape[2], 1];
        let in_slice = (self.voxel(place, normal, self.index) - start[normal]) * strides[normal];
        // For each side, the texels that the brick covers and the offset of each within it.
        let [columns, rows] = [0, 1].map(|side| {
            let axis = self.plane.across[side];
            let offset =
                |texel| self.voxel(place, axis, texel).checked_sub(start[axis]).filter(|&along| along < shape[axis]);
            let covered = |(number, texel)| Some((number, offset(texel)? * strides[axis]));
            Vec::from_iter(self.spans[side].clone().enumerate().filter_map(covered))
        });
        let width = self.size()[0];
        for (row, row_offset) in rows {
            for (column, column_offset) in &columns {
                let value = brick.get((in_slice + row_offset + column_offset) as usize).copied().unwrap_or(0);
                texels[row * width + column] =
                    if value == NOT_LOADED && !self.is_labels { f32::NAN.to_bits() } else { value };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use patchlens_compute::DType;

    use super::*;
    use crate::camera::Navigation;

    const SHAPE: [u64; 3] = [21, 13, 10];

    fn layer() -> LayerInfo {
        let level = |factor: u64| LevelInfo {
            shape: SHAPE.map(|len| len.div_ceil(factor)),
            factors: [factor as f64; 3],
            normal: None,
            is_stored: true,
            brick_cost: [1, 512],
            sharing: [1; 3],
            brick_shape: [8, 4, 4],
        };
        LayerInfo {
            name: "image".into(),
            is_labels: false,
            is_depth: false,
            is_other_side: false,
            dtype: DType::Float32,
            channels: 1,
            is_colour: false,
            times: 1,
            size_bytes: 10_920,
            slowness: None,
            sampled: None,
            spacing: [1.0; 3],
            levels: vec![level(1), level(2)],
            histogram: Default::default(),
            window: [0.0, 1.0],
            non_finite: 0,
            classes: Vec::new(),
        }
    }

    /// Each voxel holds its own level and index.
    fn code(level: usize, [x, y, z]: [u64; 3]) -> u32 {
        (1_000_000 * (level as u64 + 1) + 10_000 * x + 100 * y + z) as u32
    }

    fn load(bricks: &mut Bricks, keys: Vec<BrickKey>) {
        for key in keys {
            let (start, [nx, ny, nz]) = layer().levels[key.level].brick(key.index);
            let voxel = |n: u64| [start[0] + n / (ny * nz), start[1] + n / nz % ny, start[2] + n % nz];
            bricks.finish(key, Ok((0..nx * ny * nz).map(|n| code(key.level, voxel(n))).collect()));
        }
    }

    #[test]
    fn every_plane_shows_coarse_bricks_until_its_own_arrive() {
        for plane in Plane::ALL {
            let navigation = Navigation { cursor: [17, 5, 9], centre: [12.0, 6.0, 5.0], zoom: 1.5 };
            let slice =
                Slice::visible(&Camera::new(plane, navigation, SHAPE, [1.0; 3], [300.0, 200.0]), 0, 0, 0, &layer())
                    .unwrap();
            let expected = |level: usize| -> Vec<u32> {
                let texel = |row: u64, column: u64| {
                    let mut voxel = navigation.cursor;
                    (voxel[plane.across[0]], voxel[plane.across[1]]) = (column, row);
                    code(level, voxel.map(|index| index >> level))
                };
                slice.spans[1]
                    .clone()
                    .flat_map(|row| slice.spans[0].clone().map(move |column| texel(row, column)))
                    .collect()
            };
            let mut bricks = Bricks::new(1 << 20);
            assert!(slice.texels(&bricks).values.iter().all(|&value| value == NOT_LOADED));
            load(&mut bricks, slice.coarse_bricks());
            let coarse = slice.texels(&bricks);
            assert_eq!((coarse.values, coarse.is_complete), (expected(1), false));
            load(&mut bricks, slice.bricks());
            let fine = slice.texels(&bricks);
            assert_eq!((fine.values, fine.is_complete), (expected(0), true));
        }
    }
}

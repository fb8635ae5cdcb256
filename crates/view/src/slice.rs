//! The visible part of one layer in one plane: which bricks it needs, and its texels from those that are here.

use std::ops::Range;

use crate::bricks::Bricks;
use crate::camera::{Camera, Plane};
use crate::protocol::{BrickKey, LayerInfo, LevelInfo};

/// An image's texel that has not been loaded. The shader knows this NaN, and the data's own are made another.
pub const NOT_LOADED: u32 = u32::MAX;

/// A slice has about a texel for each pixel, within these bounds. The least keeps usual scans at full resolution,
/// and the most bounds memory, as every texel brings a brick's depth of others with it.
const TEXELS: (f64, f64) = (512.0 * 512.0, 1024.0 * 1024.0);
const MAX_SIDE: u64 = 2048;

/// The next brick along the normal is fetched when the slice is this near to it.
const PREFETCH_SLICES: u64 = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    /// The layer and level, with an index of zero.
    key: BrickKey,
    plane: Plane,
    /// At full resolution.
    index: u64,
    /// The texels along the plane's two axes, at the level.
    spans: [Range<u64>; 2],
    levels: Vec<LevelInfo>,
    is_labels: bool,
}

/// Rows of 32-bit values.
pub struct Texels {
    pub values: Vec<u32>,
    /// Whether nothing was filled in from a coarser level, or left out.
    pub is_complete: bool,
}

impl Slice {
    /// `None` if none of the layer is in view.
    pub fn visible(camera: &Camera, sample: usize, layer: usize, channel: u64, info: &LayerInfo) -> Option<Self> {
        let (near, far) = (camera.point_from_pixel([0.0; 2]), camera.point_from_pixel(camera.pane));
        let spans_at = |level: &LevelInfo| {
            camera.plane.across.map(|axis| {
                let factor = level.factors[axis] as f64;
                (near[axis] / factor) as u64..((far[axis] / factor).ceil() as u64).min(level.shape[axis])
            })
        };
        let most = (camera.pane[0] * camera.pane[1]).clamp(TEXELS.0, TEXELS.1);
        let fits = |level: &LevelInfo| {
            let [width, height] = spans_at(level).map(|span| span.end.saturating_sub(span.start));
            width as f64 * height as f64 <= most && width.max(height) <= MAX_SIDE
        };
        let level = info.levels.iter().position(fits)?;
        let (spans, index) = (spans_at(&info.levels[level]), camera.navigation.cursor[camera.plane.normal]);
        let is_in_view = spans.iter().all(|span| !span.is_empty()) && index < info.shape()[camera.plane.normal];
        let key = BrickKey { sample, layer, channel, level, index: [0; 3] };
        is_in_view.then(|| Self {
            key,
            plane: camera.plane,
            index,
            spans,
            levels: info.levels.clone(),
            is_labels: info.is_labels,
        })
    }

    pub fn level(&self) -> usize {
        self.key.level
    }

    /// Columns and rows.
    pub fn size(&self) -> [usize; 2] {
        self.spans.clone().map(|span| (span.end - span.start) as usize)
    }

    /// The left, top, right and bottom of the texels in a pane.
    pub fn bounds(&self, camera: &Camera) -> [f64; 4] {
        let (mut origin, mut shape) = ([0; 3], [0; 3]);
        for (span, axis) in self.spans.iter().zip(self.plane.across) {
            let factor = self.levels[self.key.level].factors[axis];
            (origin[axis], shape[axis]) = ((span.start * factor) as i64, (span.end - span.start) * factor);
        }
        camera.bounds_of(origin, shape)
    }

    /// The bricks of a first, rough picture.
    pub fn coarse_bricks(&self) -> Vec<BrickKey> {
        self.bricks_at(self.levels.len() - 1, self.index)
    }

    pub fn bricks(&self) -> Vec<BrickKey> {
        self.bricks_at(self.key.level, self.index)
    }

    /// The bricks that a few more steps through the slices would need.
    pub fn nearby_bricks(&self) -> Vec<BrickKey> {
        let last = self.levels[0].shape[self.plane.normal] - 1;
        let indices = [self.index.saturating_sub(PREFETCH_SLICES), last.min(self.index + PREFETCH_SLICES)];
        indices.into_iter().flat_map(|index| self.bricks_at(self.key.level, index)).collect()
    }

    /// How many of the slice's own texels one texel of `level` spans, along each of the plane's axes.
    fn ratios(&self, level: usize) -> [u64; 2] {
        self.plane
            .across
            .map(|axis| (self.levels[level].factors[axis] / self.levels[self.key.level].factors[axis]).max(1))
    }

    /// In the order that they are stored, so that neighbours in this list can share a request.
    fn bricks_at(&self, level: usize, index: u64) -> Vec<BrickKey> {
        let (info, normal) = (&self.levels[level], self.plane.normal);
        let layer = index / info.factors[normal] / info.brick_shape[normal];
        let mut ranges = [(); 3].map(|()| layer..layer + 1);
        for ((span, axis), ratio) in self.spans.iter().zip(self.plane.across).zip(self.ratios(level)) {
            let texels = ratio * info.brick_shape[axis];
            ranges[axis] = span.start / texels..span.end.div_ceil(texels);
        }
        let [xs, ys, zs] = &ranges;
        let indices = xs.clone().flat_map(|x| ys.clone().flat_map(move |y| zs.clone().map(move |z| [x, y, z])));
        indices.map(|index| BrickKey { level, index, ..self.key }).collect()
    }

    /// Paints coarser bricks under the slice's own wherever those are missing.
    pub fn texels(&self, bricks: &Bricks) -> Texels {
        let is_here = |level: usize| self.bricks_at(level, self.index).iter().all(|key| bricks.get(key).is_some());
        let base = (self.key.level..self.levels.len()).find(|&level| is_here(level));
        let mut values = vec![if self.is_labels { 0 } else { NOT_LOADED }; self.size().iter().product()];
        for level in (self.key.level..=base.unwrap_or(self.levels.len() - 1)).rev() {
            for key in self.bricks_at(level, self.index) {
                if let Some(brick) = bricks.get(&key) {
                    self.paint(&mut values, &key, brick);
                }
            }
        }
        Texels { values, is_complete: base == Some(self.key.level) }
    }

    /// An empty `brick` is all zeros.
    fn paint(&self, texels: &mut [u32], key: &BrickKey, brick: &[u32]) {
        let (info, normal, ratios) = (&self.levels[key.level], self.plane.normal, self.ratios(key.level));
        let (start, shape) = info.brick(key.index);
        let strides = [shape[1] * shape[2], shape[2], 1];
        let in_slice = (self.index / info.factors[normal] - start[normal]) * strides[normal];
        // For each side, the texels that the brick covers and the offset of each within it.
        let [columns, rows] = [0, 1].map(|side| {
            let (axis, span, ratio) = (self.plane.across[side], &self.spans[side], ratios[side]);
            let covered = span.start.max(start[axis] * ratio)..span.end.min((start[axis] + shape[axis]) * ratio);
            covered
                .map(|texel| ((texel - span.start) as usize, (texel / ratio - start[axis]) * strides[axis]))
                .collect::<Vec<_>>()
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
            factors: [factor; 3],
            brick_shape: [8, 4, 4],
        };
        LayerInfo {
            name: "image".into(),
            is_labels: false,
            is_packed: false,
            dtype: DType::Float32,
            channels: 1,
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

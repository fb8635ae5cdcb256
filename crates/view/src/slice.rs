//! The visible part of one layer in one plane: which bricks it needs, and the texture that is made from the bricks that
//! have loaded.
//!
//! A layer has *levels* of resolution, and each level is read in boxes of voxels called *bricks*. A slice is drawn from
//! the finest level that gives about one value, or *texel*, for each pixel. Coarser levels fill in until its bricks
//! arrive.

use std::ops::Range;

use patchlens_protocol::{BrickBounds, BrickKey, COLOUR_CHANNEL, LayerInfo, LevelInfo, ReadCost};

use crate::bricks::BrickCache;
use crate::camera::{Camera, Plane};

/// Marks an image's texel that has not been loaded. It is a NaN bit pattern that the shader recognises. If the data has
/// this same pattern, it is replaced by the standard NaN.
const NOT_LOADED: u32 = u32::MAX;

/// However small its pane, a slice may have this many texels, which keeps usual scans at full resolution.
const MIN_TEXEL_BUDGET: f64 = 512.0 * 512.0;

/// No slice has more texels than this. It bounds memory, as loading a texel also loads the voxels in front of it and
/// behind it in its brick.
const MAX_TEXEL_BUDGET: f64 = 1024.0 * 1024.0;

/// The longest side of a texture that WebGL2 is sure to have.
const MAX_SIDE: u64 = 2048;

/// The next brick along the normal is fetched ahead when the slice is this near to it.
const PREFETCH_SLICES: u64 = 6;

/// Bricks that would cost more than this are not fetched ahead.
const MAX_PREFETCH_COST: ReadCost = ReadCost { reads: 512, bytes: 64 << 20 };

/// A slice that reads more bytes than this is always costly, which means that the user is asked before it is loaded.
const HUGE_BYTES: u64 = 1 << 30;

/// A slice that reads more bytes than this is costly if that is over a third of its array, or takes [`MANY_READS`].
const LARGE_BYTES: u64 = 256 << 20;
const MANY_READS: u64 = 50_000;

/// The part of a layer that one pane shows.
#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    /// The key of the first brick of the slice's own level. Other bricks' keys are made from it.
    key: BrickKey,
    plane: Plane,
    /// The slice's position along the plane's normal, at full resolution.
    index: u64,
    /// The visible voxels of the slice's own level, across the pane and down it.
    spans: [Range<u64>; 2],
    /// The level that the finished picture is drawn from, called the slice's *own* level, and then the coarser ones
    /// that can be sliced in its plane.
    levels: Vec<Level>,
    is_reduced: bool,
    is_labels: bool,
    /// The size of the layer's whole array.
    array_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Level {
    /// The level's index among all of the layer's.
    number: usize,
    info: LevelInfo,
}

/// The contents of a slice's texture.
pub struct Texels {
    /// Row by row as the pane shows them, the bits of a float, a label's id or a packed colour.
    pub values: Vec<u32>,
    /// Whether every texel came from the slice's own level.
    pub is_complete: bool,
}

/// The voxels of `level` that the camera's pane shows, across it and down it.
fn visible_spans(camera: &Camera, level: &LevelInfo) -> [Range<u64>; 2] {
    let top_left = camera.point_from_pixel([0.0; 2]);
    let bottom_right = camera.point_from_pixel(camera.pane);
    camera.plane.across.map(|axis| {
        let start = (top_left[axis].min(bottom_right[axis]) / level.factors[axis]) as u64;
        let end = (top_left[axis].max(bottom_right[axis]) / level.factors[axis]).ceil() as u64;
        start..end.min(level.shape[axis])
    })
}

/// Whether the visible part of `level` has few enough voxels to be the pane's texture.
fn fits_texture(camera: &Camera, level: &LevelInfo) -> bool {
    let budget = (camera.pane[0] * camera.pane[1]).clamp(MIN_TEXEL_BUDGET, MAX_TEXEL_BUDGET);
    let [width, height] = visible_spans(camera, level).map(|span| span.end.saturating_sub(span.start));
    width as f64 * height as f64 <= budget && width.max(height) <= MAX_SIDE
}

impl Slice {
    /// What `camera` sees of one channel of a layer. It is `None` if none of the layer is in view.
    pub fn visible(camera: &Camera, scene: u64, layer: usize, channel: u64, info: &LayerInfo) -> Option<Self> {
        let plane = camera.plane;
        let all_levels = info.levels.iter().enumerate().map(|(number, &info)| Level { number, info });
        let mut levels =
            Vec::from_iter(all_levels.filter(|level| level.info.normal.is_none_or(|axis| axis == plane.normal)));
        let too_fine_count = levels.iter().position(|level| fits_texture(camera, &level.info))?;
        levels.drain(..too_fine_count);
        let spans = visible_spans(camera, &levels[0].info);
        if spans.iter().any(Range::is_empty) || info.shape().contains(&0) {
            return None;
        }
        Some(Self {
            key: BrickKey { scene, layer, channel, level: levels[0].number, index: [0; 3] },
            plane,
            index: camera.navigation.cursor[plane.normal],
            spans,
            levels,
            is_reduced: too_fine_count > 0,
            is_labels: info.is_labels,
            array_bytes: info.size_bytes,
        })
    }

    fn own_level(&self) -> &Level {
        &self.levels[0]
    }

    /// Whether the slice has fewer texels than there are voxels in view.
    pub fn is_reduced(&self) -> bool {
        self.is_reduced
    }

    pub fn is_colour(&self) -> bool {
        self.key.channel == COLOUR_CHANNEL
    }

    /// The texture's width and height.
    pub fn size(&self) -> [usize; 2] {
        self.spans.clone().map(|span| (span.end - span.start) as usize)
    }

    /// The left, top, right and bottom of the texture in its pane, in pixels.
    pub fn bounds(&self, camera: &Camera) -> [f64; 4] {
        let mut start = [0.0; 3];
        let mut end = [0.0; 3];
        for (span, axis) in self.spans.iter().zip(self.plane.across) {
            let factor = self.own_level().info.factors[axis];
            start[axis] = span.start as f64 * factor;
            end[axis] = span.end as f64 * factor;
        }
        camera.bounds_between(start, end)
    }

    /// The most that it costs to read `brick_count` of the slice's own bricks. Neighbours may share their reads.
    fn cost(&self, brick_count: usize) -> ReadCost {
        let level = self.own_level();
        let bricks_along = self.brick_ranges(level, self.index).map(|range| range.end - range.start);
        let group_count: u64 =
            (0..3).map(|axis| bricks_along[axis].div_ceil(level.info.bricks_per_read[axis])).product();
        let times = group_count.min(brick_count as u64);
        let ReadCost { reads, bytes } = level.info.brick_cost;
        ReadCost { reads: reads.saturating_mul(times), bytes: bytes.saturating_mul(times) }
    }

    /// The bytes to be read for `brick_count` of the slice's bricks, if that is so costly that the user is asked first.
    pub fn costly_bytes(&self, brick_count: usize) -> Option<u64> {
        let ReadCost { reads, bytes } = self.cost(brick_count);
        let is_wasteful = bytes > self.array_bytes / 3 || reads > MANY_READS;
        let is_costly = bytes > HUGE_BYTES || (bytes > LARGE_BYTES && is_wasteful);
        if is_costly { Some(bytes.min(self.array_bytes)) } else { None }
    }

    /// The bricks of a first, rough picture: those of the coarsest stored level, if there is one and they are cheap.
    pub fn coarse_bricks(&self) -> Vec<BrickKey> {
        let Some(coarsest) = self.levels[1..].iter().rfind(|level| level.info.is_stored) else { return Vec::new() };
        let keys = self.bricks_at(coarsest, self.index);
        let is_cheap = keys.len() as u64 * coarsest.info.brick_cost.bytes <= MAX_PREFETCH_COST.bytes;
        if is_cheap { keys } else { Vec::new() }
    }

    /// The bricks of the finished picture.
    pub fn bricks(&self) -> Vec<BrickKey> {
        self.bricks_at(self.own_level(), self.index)
    }

    /// The bricks that a few more steps through the slices would need, if they are cheap.
    pub fn nearby_bricks(&self) -> Vec<BrickKey> {
        let cost = self.cost(usize::MAX);
        if cost.reads > MAX_PREFETCH_COST.reads || cost.bytes > MAX_PREFETCH_COST.bytes {
            return Vec::new();
        }
        let level = self.own_level();
        let normal = self.plane.normal;
        let brick_depth = (level.info.brick_shape[normal] as f64 * level.info.factors[normal]).ceil() as u64;
        let steps = PREFETCH_SLICES.min(brick_depth);
        [self.bricks_at(level, self.index.saturating_sub(steps)), self.bricks_at(level, self.index + steps)].concat()
    }

    /// The voxel of `level` that lies at the middle of a `position` along `axis`. Within the plane, a position counts
    /// the voxels of the slice's own level. Along the normal, it counts those of full resolution.
    fn voxel_at(&self, level: &Level, axis: usize, position: u64) -> u64 {
        let position_factor = if axis == self.plane.normal { 1.0 } else { self.own_level().info.factors[axis] };
        let at_full_resolution = (position as f64 + 0.5) * position_factor;
        ((at_full_resolution / level.info.factors[axis]) as u64).min(level.info.shape[axis] - 1)
    }

    /// Along each axis, the indices of the bricks of `level` that show the slice at `index`.
    fn brick_ranges(&self, level: &Level, index: u64) -> [Range<u64>; 3] {
        let mut first_and_last = [[index; 2]; 3];
        for (span, axis) in self.spans.iter().zip(self.plane.across) {
            first_and_last[axis] = [span.start, span.end - 1];
        }
        [0, 1, 2].map(|axis| {
            let brick_at = |position| self.voxel_at(level, axis, position) / level.info.brick_shape[axis];
            let [first, last] = first_and_last[axis].map(brick_at);
            first..last + 1
        })
    }

    /// The keys of the bricks of `level` that show the slice at `index`, in the order that they are stored, so that
    /// neighbours in the list can share a request.
    fn bricks_at(&self, level: &Level, index: u64) -> Vec<BrickKey> {
        let [xs, ys, zs] = self.brick_ranges(level, index);
        let mut keys = Vec::new();
        for x in xs {
            for y in ys.clone() {
                keys.extend(zs.clone().map(|z| BrickKey { level: level.number, index: [x, y, z], ..self.key }));
            }
        }
        keys
    }

    /// Builds the texture from the bricks that have loaded. It starts from the finest level that is fully loaded, and
    /// paints any finer bricks over that.
    pub fn texels(&self, bricks: &BrickCache) -> Texels {
        let is_loaded = |level: &Level| self.bricks_at(level, self.index).iter().all(|key| bricks.get(key).is_some());
        let finest_loaded = self.levels.iter().position(is_loaded);
        let useful_levels = &self.levels[..=finest_loaded.unwrap_or(self.levels.len() - 1)];
        let background = if self.is_labels { 0 } else { NOT_LOADED };
        let mut values = vec![background; self.size().iter().product()];
        for level in useful_levels.iter().rev() {
            for key in self.bricks_at(level, self.index) {
                if let Some(brick) = bricks.get(&key) {
                    self.paint(&mut values, level, &key, brick);
                }
            }
        }
        Texels { values, is_complete: finest_loaded == Some(0) }
    }

    /// Copies the part of a brick that lies in the slice. An empty `brick` is all zeros.
    fn paint(&self, texels: &mut [u32], level: &Level, key: &BrickKey, brick: &[u32]) {
        let BrickBounds { start, shape } = level.info.brick_bounds(key.index);
        let strides = [shape[1] * shape[2], shape[2], 1];
        let normal = self.plane.normal;
        let slice_offset = (self.voxel_at(level, normal, self.index) - start[normal]) * strides[normal];
        // For each side, the texture's columns or rows that the brick covers, each with its offset within the brick.
        let [columns, rows] = [0, 1].map(|side| {
            let axis = self.plane.across[side];
            let mut covered = Vec::new();
            let span = &self.spans[side];
            for position in span.clone() {
                let texel = if self.plane.is_reversed[axis] { span.end - 1 - position } else { position - span.start };
                let voxel = self.voxel_at(level, axis, position);
                if (start[axis]..start[axis] + shape[axis]).contains(&voxel) {
                    covered.push((texel as usize, (voxel - start[axis]) * strides[axis]));
                }
            }
            covered
        });
        let [width, _] = self.size();
        for (row, row_offset) in rows {
            for (column, column_offset) in &columns {
                let value = brick.get((slice_offset + row_offset + column_offset) as usize).copied().unwrap_or(0);
                let looks_unloaded = value == NOT_LOADED && !self.is_labels;
                texels[row * width + column] = if looks_unloaded { f32::NAN.to_bits() } else { value };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use patchlens_compute::DType;
    use patchlens_protocol::Convention;
    use patchlens_world::Orientation;

    use super::*;
    use crate::camera::Navigation;

    const SHAPE: [u64; 3] = [21, 13, 10];

    fn layer() -> LayerInfo {
        let level = |factor: u64| LevelInfo {
            shape: SHAPE.map(|len| len.div_ceil(factor)),
            factors: [factor as f64; 3],
            normal: None,
            is_stored: true,
            brick_cost: ReadCost { reads: 1, bytes: 512 },
            bricks_per_read: [1; 3],
            brick_shape: [8, 4, 4],
        };
        LayerInfo {
            name: "image".into(),
            is_labels: false,
            is_depth: false,
            pair_side: None,
            dtype: DType::Float32,
            axes: "xyz".into(),
            channels: 1,
            is_colour: false,
            stated_channels: Vec::new(),
            settings_warning: None,
            measured_windows: Default::default(),
            time_points: 1,
            size_bytes: 10_920,
            speed_warning: None,
            sampled_share: None,
            spacing: [1.0; 3],
            world: Default::default(),
            unit: None,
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

    fn load(bricks: &mut BrickCache, keys: Vec<BrickKey>) {
        for key in keys {
            let BrickBounds { start, shape: [nx, ny, nz] } = layer().levels[key.level].brick_bounds(key.index);
            let voxel = |n: u64| [start[0] + n / (ny * nz), start[1] + n / nz % ny, start[2] + n % nz];
            bricks.finish(key, Ok((0..nx * ny * nz).map(|n| code(key.level, voxel(n))).collect()));
        }
    }

    /// Asserts that each pixel of the pane has the value that `level` has for the voxel under it.
    fn assert_shows_level(camera: &Camera, slice: &Slice, bricks: &BrickCache, level: usize) {
        let texels = slice.texels(bricks).values;
        let [width, height] = slice.size();
        let [left, top, right, bottom] = slice.bounds(camera);
        for (x, y) in (0..300).step_by(7).flat_map(|x| (0..200).step_by(7).map(move |y| (x, y))) {
            let pixel = [f64::from(x) + 0.3, f64::from(y) + 0.3];
            let Some(voxel) = camera.voxel_from_pixel(pixel) else { continue };
            let column = ((pixel[0] - left) / (right - left) * width as f64) as usize;
            let row = ((pixel[1] - top) / (bottom - top) * height as f64) as usize;
            assert_eq!(texels[row * width + column], code(level, voxel.map(|index| index >> level)), "{camera:?}");
        }
    }

    #[test]
    fn each_pixel_of_an_upright_plane_has_its_voxel_at_every_level() {
        // The sides are odd, so the coarse level reaches past one end of the volume, which may be either of the pane's.
        let navigation = Navigation { cursor: [17, 5, 9], centre: [15.0, 8.0, 4.0], zoom: 1.5 };
        for orientation in Orientation::all() {
            for plane in Plane::for_array(SHAPE, Some(orientation), Convention::Radiological) {
                let camera = Camera::new(plane, navigation, SHAPE, [1.0; 3], [300.0, 200.0]);
                let slice = Slice::visible(&camera, 0, 0, 0, &layer()).unwrap();
                let mut bricks = BrickCache::new(1 << 20);
                load(&mut bricks, slice.coarse_bricks());
                assert_shows_level(&camera, &slice, &bricks, 1);
                load(&mut bricks, slice.bricks());
                assert_shows_level(&camera, &slice, &bricks, 0);

                // A full resolution that serves only another plane leaves the coarse level as the slice's own.
                let mut coarse_layer = layer();
                coarse_layer.levels[0].normal = Some(plane.across[0]);
                let reduced = Slice::visible(&camera, 0, 0, 0, &coarse_layer).unwrap();
                load(&mut bricks, reduced.bricks());
                assert_shows_level(&camera, &reduced, &bricks, 1);
            }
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
                    voxel[plane.across[0]] = column;
                    voxel[plane.across[1]] = row;
                    code(level, voxel.map(|index| index >> level))
                };
                slice.spans[1]
                    .clone()
                    .flat_map(|row| slice.spans[0].clone().map(move |column| texel(row, column)))
                    .collect()
            };
            let mut bricks = BrickCache::new(1 << 20);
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

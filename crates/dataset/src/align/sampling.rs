//! Computing a box of voxels on a new grid from the box of a field that lies under it.
//!
//! A voxel's place is worked out from its index in the whole grid, by additions and multiplications alone. So its value
//! is the same on every processor, and whatever region it is read with.

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{DType, Element, with_element};
use patchlens_formats::Region;
use patchlens_world::{DAffine3, DVec3};

use super::grid::mapped_bounds;

/// This is added to each coordinate, so that one which is a tie but for rounding errors always goes up.
const TIE_BREAK: f64 = 1e-9;

/// A neighbour with less weight than this is not blended in, so that its NaN does not spread.
const MIN_WEIGHT: f64 = 1e-6;

/// How a value is taken from the field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sampling {
    /// The map only flips, permutes and shifts by whole voxels.
    Exact,
    Nearest,
    /// The neighbours are blended in float32, and the result is rounded to the field's dtype.
    Linear,
}

impl Sampling {
    /// How far from a coordinate the voxels that are used may reach, with a margin for rounding errors.
    pub(super) fn reach(self) -> f64 {
        match self {
            Self::Exact => 0.0,
            Self::Nearest => MIN_WEIGHT,
            Self::Linear => 0.5 + MIN_WEIGHT,
        }
    }
}

/// Where each voxel of the new grid comes from. Axes that are not spatial, such as channels, stay as they are.
pub(super) struct Mapping {
    /// The numbers of the axes x, y and z.
    pub(super) spatial_axes: [Option<usize>; 3],
    pub(super) own_shape: Vec<u64>,
    pub(super) own_from_grid: DAffine3,
    pub(super) sampling: Sampling,
}

/// The offset of an element in the box that was read, and in the result.
#[derive(Clone, Copy)]
struct Offsets {
    from: usize,
    to: usize,
}

/// How one voxel is made.
struct Tap {
    /// The offsets of its first element. Its source is the nearest voxel, or the first of those that are blended.
    offsets: Offsets,
    /// The weight of the next voxel along x, y and z.
    weights: [f32; 3],
}

/// One spatial axis of the result.
#[derive(Clone, Copy)]
struct Walk {
    first: u64,
    len: usize,
    stride: usize,
    /// How the place in the field changes with each voxel.
    step: DVec3,
}

impl Walk {
    fn advance(&self, place: DVec3, index: usize) -> DVec3 {
        place + self.step * (self.first + index as u64) as f64
    }
}

impl Mapping {
    /// Picks the numbers for x, y and z from `values`, which has one for each axis.
    pub(super) fn xyz(&self, values: &[u64], absent: u64) -> DVec3 {
        DVec3::from_array(self.spatial_axes.map(|axis| axis.map_or(absent, |axis| values[axis]) as f64))
    }

    fn spatial_strides(&self, layout: &Layout) -> [usize; 3] {
        self.spatial_axes.map(|axis| axis.map_or(0, |axis| layout.strides[axis]))
    }

    /// Writes the voxels of `region` that lie within the field into `out`. `source` holds the box `own_region` of the
    /// field. Both are in row-major order.
    pub(super) fn sample(&self, dtype: DType, source: (&[u8], &Region), target: (&mut [u8], &Region)) {
        let (source, own_region) = source;
        let (out, region) = target;
        if self.sampling == Sampling::Exact {
            return self.copy(dtype.size_bytes(), (source, own_region), (out, region));
        }
        let strides = self.spatial_strides(&Layout::row_major(&own_region.shape_usize()));
        let elements = self.elements_of_voxel(own_region, region);
        self.for_each_row(own_region, region, &mut |taps| match (self.sampling, dtype.size_bytes()) {
            (Sampling::Linear, _) => with_element!(dtype, T => blend::<T>(taps, &elements, strides, source, out)),
            (_, 1) => pick::<1>(taps, &elements, source, out),
            (_, 2) => pick::<2>(taps, &elements, source, out),
            (_, 4) => pick::<4>(taps, &elements, source, out),
            _ => pick::<8>(taps, &elements, source, out),
        });
    }

    /// Copies all of `source` to its place in `out`, with its axes flipped and permuted.
    fn copy(&self, element_size: usize, source: (&[u8], &Region), target: (&mut [u8], &Region)) {
        let (source, own_region) = source;
        let (out, region) = target;
        let own_first = self.xyz(&own_region.start, 0);
        let own_last = own_first + self.xyz(&own_region.shape, 1) - 1.0;
        let [first, last] = mapped_bounds(self.own_from_grid.inverse(), own_first, own_last);

        let mut shape = region.shape_usize();
        let mut to = Layout::row_major(&shape);
        let mut from = Layout::row_major(&own_region.shape_usize());
        let own_strides = DVec3::from_array(self.spatial_strides(&from).map(|stride| stride as f64));
        from.offset = (self.own_from_grid.transform_point3(first) - own_first).dot(own_strides) as usize;
        for (spatial, axis) in self.spatial_axes.into_iter().enumerate() {
            let Some(axis) = axis else { continue };
            shape[axis] = (last[spatial] - first[spatial]) as usize + 1;
            to.offset += (first[spatial] as u64 - region.start[axis]) as usize * to.strides[axis];
            from.strides[axis] = self.own_from_grid.matrix3.col(spatial).dot(own_strides) as isize as usize;
        }
        strided::copy(element_size, &shape, (source, &from), (out, &to));
    }

    /// The offsets of a voxel's elements from its first one. It has one for each channel and time point.
    fn elements_of_voxel(&self, own_region: &Region, region: &Region) -> Vec<Offsets> {
        let from = Layout::row_major(&own_region.shape_usize());
        let to = Layout::row_major(&region.shape_usize());
        let mut voxel = Region::whole(&region.shape);
        for axis in self.spatial_axes.into_iter().flatten() {
            voxel.shape[axis] = 1;
        }
        let offset = |layout: &Layout, index: &[u64]| layout.at(index.iter().map(|&index| index as usize)).offset;
        voxel.indices().map(|index| Offsets { from: offset(&from, &index), to: offset(&to, &index) }).collect()
    }

    /// Calls `visit` for each row of `region`, with a tap for each of its voxels that lie within the field.
    fn for_each_row(&self, own_region: &Region, region: &Region, visit: &mut dyn FnMut(&[Tap])) {
        let to_strides = self.spatial_strides(&Layout::row_major(&region.shape_usize()));
        let mut order = [0, 1, 2];
        order.sort_by_key(|&spatial| self.spatial_axes[spatial]);
        let [outer, middle, inner] = order.map(|spatial| Walk {
            first: self.xyz(&region.start, 0)[spatial] as u64,
            len: self.xyz(&region.shape, 1)[spatial] as usize,
            stride: to_strides[spatial],
            step: self.own_from_grid.matrix3.col(spatial),
        });
        let source = SourceBox {
            field_shape: self.xyz(&self.own_shape, 1),
            first: self.xyz(&own_region.start, 0).to_array().map(|first| first as i64),
            shape: self.xyz(&own_region.shape, 1).to_array().map(|len| len as i64),
            strides: self.spatial_strides(&Layout::row_major(&own_region.shape_usize())),
            sampling: self.sampling,
        };
        let mut taps = Vec::with_capacity(inner.len);
        for i in 0..outer.len {
            let plane = outer.advance(self.own_from_grid.translation + TIE_BREAK, i);
            for j in 0..middle.len {
                let row = middle.advance(plane, j);
                let row_offset = i * outer.stride + j * middle.stride;
                let tap = |k: usize| source.tap(inner.advance(row, k), row_offset + k * inner.stride);
                taps.clear();
                taps.extend((0..inner.len).filter_map(tap));
                visit(&taps);
            }
        }
    }
}

/// The box of a field that was read, along x, y and z.
struct SourceBox {
    field_shape: DVec3,
    first: [i64; 3],
    shape: [i64; 3],
    strides: [usize; 3],
    sampling: Sampling,
}

impl SourceBox {
    /// The tap of the voxel at the offset `to`, whose place in the field is `place`. `None` if that is outside it.
    ///
    /// A field reaches half a voxel past its outermost centres, and has their values there.
    fn tap(&self, place: DVec3, to: usize) -> Option<Tap> {
        let from_edge = place + 0.5;
        if !(from_edge.cmpge(DVec3::ZERO).all() && from_edge.cmplt(self.field_shape).all()) {
            return None;
        }
        let is_linear = self.sampling == Sampling::Linear;
        let mut tap = Tap { offsets: Offsets { from: 0, to }, weights: [0.0; 3] };
        for axis in 0..3 {
            let coordinate = if is_linear { place[axis].max(0.0) } else { from_edge[axis] };
            // The coordinate is not negative, so the cast rounds it down.
            let whole = coordinate as i64;
            let index = (whole - self.first[axis]).clamp(0, self.shape[axis] - 1);
            tap.offsets.from += index as usize * self.strides[axis];
            let fraction = coordinate - whole as f64;
            if is_linear && fraction >= MIN_WEIGHT && index + 1 < self.shape[axis] {
                tap.weights[axis] = fraction as f32;
            }
        }
        Some(tap)
    }
}

fn pick<const N: usize>(taps: &[Tap], elements: &[Offsets], source: &[u8], out: &mut [u8]) {
    let (source, _) = source.as_chunks::<N>();
    let (out, _) = out.as_chunks_mut::<N>();
    for element in elements {
        for Tap { offsets, .. } in taps {
            out[offsets.to + element.to] = source[offsets.from + element.from];
        }
    }
}

fn blend<T: Element>(taps: &[Tap], elements: &[Offsets], strides: [usize; 3], source: &[u8], out: &mut [u8]) {
    let size = size_of::<T>();
    let load = |offset: usize| bytemuck::pod_read_unaligned::<T>(&source[offset * size..][..size]).to_f32();
    for element in elements {
        for Tap { offsets, weights } in taps {
            let mut sum = 0.0;
            for corner in 0..8 {
                let mut weight = 1.0;
                let mut offset = offsets.from + element.from;
                for axis in 0..3 {
                    let is_next = (corner >> axis) & 1 == 1;
                    weight *= if is_next { weights[axis] } else { 1.0 - weights[axis] };
                    offset += if is_next { strides[axis] } else { 0 };
                }
                if weight > 0.0 {
                    sum += weight * load(offset);
                }
            }
            // Processors differ in the bits of the NaN that arithmetic gives.
            let value = T::from_f32(if sum.is_nan() { f32::NAN } else { sum });
            out[(offsets.to + element.to) * size..][..size].copy_from_slice(bytemuck::bytes_of(&value));
        }
    }
}

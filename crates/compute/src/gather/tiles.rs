//! Walking the output of a gather in *tiles*: stretches of a row whose coordinates are worked out together, eight at a
//! time. `tiled_nearest` and `tiled_linear` then sample the input at those coordinates.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x8};

use super::boxed::indices_inside;
use super::displacement::{Lattice, Path};
use super::kernel::{Coordinate, FRACTION_BITS, Gather};
use super::warped::Displacement;
use crate::simd::{Isa, LANES};
use crate::strided::{Layout, for_each_row};

/// The most elements in a tile.
pub(super) const TILE_LEN: usize = 128;

/// The most vectors in a tile.
pub(super) const TILE_VECTORS: usize = TILE_LEN / LANES;

/// The rows of a plane that are done before those of the next plane. A slanted plane uses little of each cache line that
/// it touches, and with so few rows those lines are still in the cache when the next plane needs them.
const BAND_ROWS: usize = 16;

/// How many planes of the output ahead the input is prefetched.
const PLANES_AHEAD: i64 = 5;

/// A number for each element of a tile.
pub(super) type TileIntegers = [[i32; LANES]; TILE_VECTORS];

/// An axis of the input whose coordinate is fractional.
#[derive(Clone, Copy)]
pub(super) struct SampledAxis {
    pub(super) len: usize,
    /// The number of input elements between neighbours along the axis.
    pub(super) stride: usize,
}

impl SampledAxis {
    /// A placeholder that has no effect, as its coordinate is always zero.
    const STILL: Self = Self { len: 2, stride: 0 };
}

/// Where the elements of a stretch of a row lie in the input.
pub(super) struct Tile {
    pub(super) len: usize,
    /// The input offset that the whole-number coordinates of the first element add up to.
    first_offset: i32,
    /// How that offset changes from one element to the next.
    offset_step: i32,
    /// The fixed-point coordinates along each of [`TileWalk::axes`]. Those past `len` mean nothing.
    pub(super) coordinates: [TileIntegers; 3],
}

impl Tile {
    /// The number of vectors that hold its elements.
    #[inline(always)]
    pub(super) fn vector_count(&self) -> usize {
        self.len.div_ceil(LANES).min(TILE_VECTORS)
    }

    /// The input offset that the whole-number coordinates of element `n` add up to.
    #[inline(always)]
    pub(super) fn whole_offset(&self, n: usize) -> i32 {
        self.first_offset.wrapping_add(self.offset_step.wrapping_mul(n as i32))
    }

    /// As [`Self::whole_offset`], for the elements of a vector.
    #[inline(always)]
    pub(super) fn whole_offsets<S: Simd>(&self, simd: S, vector: usize) -> i32x8<S> {
        progression(simd, self.whole_offset(vector * LANES), self.offset_step)
    }
}

/// The numbers `first`, `first + step` and so on.
#[inline(always)]
fn progression<S: Simd>(simd: S, first: i32, step: i32) -> i32x8<S> {
    i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]) * i32x8::splat(simd, step) + i32x8::splat(simd, first)
}

/// Whether a gather can be run in tiles: it has one to three fractional coordinates, and all its numbers fit an `i32`.
pub(super) fn suits(kernel: &Gather) -> bool {
    let fractional_count = kernel.coordinates.iter().filter(|axis| axis.fractional).count();
    let input_len = kernel.coordinates.iter().fold(1u64, |len, axis| len.saturating_mul(axis.len as u64));
    let fits = |axis: &Coordinate| {
        let reaches = axis.steps.iter().zip(&kernel.output_shape);
        let reach: i128 = reaches.map(|(&step, &len)| i128::from(step).abs() * len as i128).sum();
        i128::from(axis.origin).abs() + reach + (1 << FRACTION_BITS) <= i128::from(i32::MAX)
    };
    (1..=3).contains(&fractional_count) && input_len <= i32::MAX as u64 && kernel.coordinates.iter().all(fits)
}

/// The whole-number coordinates of a row.
struct WholePart {
    /// The elements for which all of them are within the input.
    inside: Range<usize>,
    /// The input offset that they add up to at element 0, which may be outside the input.
    offset: i64,
    offset_step: i64,
}

/// The order in which a gather's output is made.
pub(super) struct TileWalk<'a> {
    pub(super) isa: Isa,
    /// The input's fractional axes, after as many placeholders as make three.
    pub(super) axes: [SampledAxis; 3],
    /// The coordinates of the fractional axes.
    fractional: Vec<&'a Coordinate>,
    kernel: &'a Gather,
    lattice: Option<Lattice<'a>>,
    input_strides: Vec<usize>,
    /// The axis of the output along which rows run. Short last axes, such as a photograph's channels, are passed over.
    row_axis: usize,
    row_len: usize,
}

impl<'a> TileWalk<'a> {
    pub(super) fn new(isa: Isa, kernel: &'a Gather, displacement: Option<&'a Displacement>) -> Self {
        let input_strides = kernel.input_strides();
        let mut axes = [SampledAxis::STILL; 3];
        let mut fractional = Vec::new();
        for (coordinate, &stride) in kernel.coordinates.iter().zip(&input_strides) {
            if coordinate.fractional {
                axes = [axes[1], axes[2], SampledAxis { len: coordinate.len, stride }];
                fractional.push(coordinate);
            }
        }
        assert!(fractional.len() <= axes.len(), "at most three coordinates are fractional");
        let shape = &kernel.output_shape;
        let longest_axis = (0..shape.len()).max_by_key(|&axis| shape[axis]);
        let row_axis = shape.iter().rposition(|&len| len >= LANES).or(longest_axis).unwrap_or(0);
        let row_len = shape.get(row_axis).copied().unwrap_or(1);
        Self { isa, axes, fractional, kernel, lattice: displacement.map(Lattice::of), input_strides, row_axis, row_len }
    }

    /// How many of [`Self::axes`] are placeholders.
    pub(super) fn placeholder_count(&self) -> usize {
        self.axes.len() - self.fractional.len()
    }

    /// Fills `out` with the elements that `sample` makes of each tile, and with `fill` wherever a whole-number
    /// coordinate is outside the input.
    pub(super) fn fill<T: Copy>(&self, out: &mut [T], fill: T, sample: &mut dyn FnMut(&Tile, &mut [T; TILE_LEN])) {
        if out.is_empty() {
            return;
        }
        let output_strides = Layout::row_major(&self.kernel.output_shape).strides;
        let stride = output_strides.get(self.row_axis).copied().unwrap_or(1);
        let mut tile = Tile { len: 0, first_offset: 0, offset_step: 0, coordinates: [[[0; LANES]; TILE_VECTORS]; 3] };
        let mut elements = [fill; TILE_LEN];
        let mut line = Vec::new();
        self.visit_rows(&mut |index| {
            let row_start: usize = index.iter().zip(&output_strides).map(|(index, stride)| index * stride).sum();
            let row = &mut out[row_start..];
            let whole = self.whole_part(index);
            for n in (0..whole.inside.start).chain(whole.inside.end..self.row_len) {
                row[n * stride] = fill;
            }
            for first in whole.inside.clone().step_by(TILE_LEN) {
                tile.len = TILE_LEN.min(whole.inside.end - first);
                tile.first_offset = (whole.offset + whole.offset_step * first as i64) as i32;
                tile.offset_step = whole.offset_step as i32;
                self.find_coordinates(index, first, &mut tile, &mut line);
                sample(&tile, &mut elements);
                write_strided(&elements[..tile.len], &mut row[first * stride..], stride);
            }
        });
    }

    /// Calls `visit` with the index of the first element of each row, a band of rows at a time.
    fn visit_rows(&self, visit: &mut dyn FnMut(&[usize])) {
        let shape = &self.kernel.output_shape;
        let rank = shape.len();
        // These count the rows along each axis. The spare last axis is the one that `for_each_row` does not walk.
        let mut counts: Vec<usize> = shape.iter().copied().chain([1]).collect();
        counts[self.row_axis] = 1;
        let band_axis = counts.iter().rposition(|&count| count > BAND_ROWS).unwrap_or(rank);
        let row_count = counts[band_axis];
        let mut index = vec![0; rank + 1];
        for band_start in (0..row_count).step_by(BAND_ROWS) {
            counts[band_axis] = BAND_ROWS.min(row_count - band_start);
            for_each_row(&counts, |index_in_band| {
                index[..rank].copy_from_slice(&index_in_band[..rank]);
                index[band_axis] += band_start;
                visit(&index[..rank]);
            });
        }
    }

    /// How much a coordinate changes from one element of a row to the next.
    fn step_of(&self, coordinate: &Coordinate) -> i32 {
        coordinate.steps.get(self.row_axis).copied().unwrap_or(0)
    }

    /// A coordinate at element `n` of the row that starts at `index`.
    fn value_of(&self, coordinate: &Coordinate, index: &[usize], n: usize) -> i64 {
        let to_row: i64 = index.iter().zip(&coordinate.steps).map(|(&i, &step)| i as i64 * i64::from(step)).sum();
        i64::from(coordinate.origin) + to_row + n as i64 * i64::from(self.step_of(coordinate))
    }

    fn whole_part(&self, index: &[usize]) -> WholePart {
        let mut inside = 0..self.row_len as i64;
        let mut offset = 0;
        let mut offset_step = 0;
        for (coordinate, &stride) in self.kernel.coordinates.iter().zip(&self.input_strides) {
            if coordinate.fractional {
                continue;
            }
            let start = self.value_of(coordinate, index, 0);
            let step = i64::from(self.step_of(coordinate));
            let len = coordinate.len as i64;
            if step != 0 {
                let allowed = indices_inside(start, step, len);
                inside = inside.start.max(allowed.start)..inside.end.min(allowed.end);
            } else if !(0..len).contains(&start) {
                inside = 0..0;
            }
            offset += start * stride as i64;
            offset_step += step * stride as i64;
        }
        let inside = if inside.is_empty() { 0..0 } else { inside.start as usize..inside.end as usize };
        WholePart { inside, offset, offset_step }
    }

    /// Sets the coordinates of the tile that starts at element `first` of the row at `index`.
    fn find_coordinates(&self, index: &[usize], first: usize, tile: &mut Tile, line: &mut Vec<[i32; 4]>) {
        let len = tile.len;
        let vector_count = tile.vector_count();
        let coordinates = &mut tile.coordinates[self.placeholder_count()..];
        for (coordinate, vectors) in self.fractional.iter().zip(coordinates.iter_mut()) {
            let start = self.value_of(coordinate, index, first) as i32;
            fill_progression(self.isa, &mut vectors[..vector_count], start, self.step_of(coordinate));
        }

        let Some(lattice) = &self.lattice else { return };
        let start = lattice.axes.each_ref().map(|axis| self.value_of(axis, index, first) as i32);
        let step = lattice.axes.each_ref().map(|axis| self.step_of(axis));
        lattice.displace(self.isa, &Path { start, step, len }, coordinates, line);
    }

    /// The input offset from an element to the one that is some planes of the output further on, in the order in which
    /// those are made.
    pub(super) fn offset_ahead(&self) -> isize {
        let shape = &self.kernel.output_shape;
        let mut outer_axes = (0..shape.len()).rev().filter(|&axis| axis != self.row_axis && shape[axis] > BAND_ROWS);
        let Some(plane_axis) = outer_axes.nth(1) else { return 0 };
        let along = |(coordinate, &stride): (&Coordinate, &usize)| {
            let change = i64::from(coordinate.steps[plane_axis]) * PLANES_AHEAD;
            let shift = if coordinate.fractional { FRACTION_BITS } else { 0 };
            change / (1 << shift) * stride as i64
        };
        self.kernel.coordinates.iter().zip(&self.input_strides).map(along).sum::<i64>() as isize
    }
}

fn fill_progression(isa: Isa, vectors: &mut [[i32; LANES]], first: i32, step: i32) {
    dispatch!(isa.0, simd => {
        let mut numbers = progression(simd, first, step);
        let advance = i32x8::splat(simd, step.wrapping_mul(LANES as i32));
        for vector in vectors.iter_mut() {
            numbers.store_array(vector);
            numbers += advance;
        }
    });
}

/// Copies `elements` to every `stride`th place of `out`.
fn write_strided<T: Copy>(elements: &[T], out: &mut [T], stride: usize) {
    if stride == 1 {
        out[..elements.len()].copy_from_slice(elements);
        return;
    }
    for (n, &element) in elements.iter().enumerate() {
        out[n * stride] = element;
    }
}

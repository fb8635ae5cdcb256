//! The plain way to run any gather: the output is filled a row at a time, and the input is sampled for each element,
//! either at the nearest element or by blending the neighbours. It defines the bits that `tiles` must give.

use alloc::vec::Vec;

use super::kernel::{FRACTION_BITS, Gather};
use crate::dtype::{Element, with_size};
use crate::simd::CANONICAL_NAN;
use crate::strided::for_each_row;
use crate::tensor::Tensor;
use crate::with_element;

/// One whole step, as a fixed-point coordinate.
const FIXED_ONE: i64 = 1 << FRACTION_BITS;

/// The bits of a fixed-point coordinate that are after the point.
const FRACTION_MASK: i64 = FIXED_ONE - 1;

/// How the coordinate along one input axis changes along a row of the output.
#[derive(Clone, Copy)]
struct AxisWalk {
    /// The fixed-point coordinate of the row's first element.
    start: i64,
    /// The fixed-point change from one element of the row to the next.
    step: i64,
    /// The input's length along the axis.
    len: usize,
    /// The number of input elements between neighbours along the axis.
    stride: usize,
}

/// One of the two input indices around a fractional coordinate, as its offset in the input and its interpolation
/// weight.
#[derive(Clone, Copy)]
pub(super) struct Neighbour {
    offset: usize,
    weight: f32,
}

impl AxisWalk {
    /// A placeholder axis that has no effect, for when fewer than three axes are interpolated.
    const STILL: Self = Self { start: 0, step: 0, len: 1, stride: 0 };

    /// The fixed-point coordinate of the row's element `n`.
    #[inline(always)]
    fn coordinate(&self, n: usize) -> i64 {
        self.start + self.step * n as i64
    }

    /// Whether every element of the row has an integer coordinate, so that nothing is blended along this axis.
    #[inline(always)]
    fn is_integral(&self) -> bool {
        (self.start | self.step) & FRACTION_MASK == 0
    }

    /// The offset of an integer index along the axis, unless it is outside the input.
    #[inline(always)]
    fn offset_of(&self, index: i64) -> Option<usize> {
        // A negative index becomes a huge one, so one comparison tests both ends.
        if (index as u64) < self.len as u64 { Some(index as usize * self.stride) } else { None }
    }

    /// The offset of the index that is nearest to the row's element `n`, unless it is outside the input.
    #[inline(always)]
    fn nearest(&self, n: usize) -> Option<usize> {
        self.offset_of((self.coordinate(n) + FIXED_ONE / 2) >> FRACTION_BITS)
    }

    /// The lower and the upper neighbour of the row's element `n`.
    #[inline(always)]
    fn neighbours(&self, n: usize) -> [Neighbour; 2] {
        neighbours_at(self.coordinate(n), self.len, self.stride)
    }
}

/// The lower and the upper neighbour of a fixed-point coordinate, along an axis of this length and stride. A neighbour
/// outside the input has no weight.
#[inline(always)]
pub(super) fn neighbours_at(coordinate: i64, len: usize, stride: usize) -> [Neighbour; 2] {
    let axis = AxisWalk { start: coordinate, step: 0, len, stride };
    let lower_index = coordinate >> FRACTION_BITS;
    let upper_weight = (coordinate & FRACTION_MASK) as f32 / FIXED_ONE as f32;
    let neighbour = |index, weight| match axis.offset_of(index) {
        Some(offset) => Neighbour { offset, weight },
        None => Neighbour { offset: 0, weight: 0.0 },
    };
    [neighbour(lower_index, 1.0 - upper_weight), neighbour(lower_index + 1, upper_weight)]
}

/// Fills `out` with the input element that is nearest to each output's coordinates.
pub(super) fn nearest(input: &Tensor, kernel: &Gather, out: &mut [u8]) {
    with_size!(input.dtype().size_bytes(), N => {
        let input = input.bytes().as_chunks::<N>().0;
        let out = out.as_chunks_mut::<N>().0;
        let fill = kernel.fill.as_chunks::<N>().0[0];
        fill_rows(kernel, out, fill, |base, walks, row| nearest_row(input, fill, base, walks, row));
    });
}

/// Fills `out` with a float32 blend of the input elements around each output's coordinates.
pub(super) fn linear(input: &Tensor, kernel: &Gather, out: &mut [u8]) {
    let fill = f32::from_le_bytes(kernel.fill.as_chunks().0[0]);
    let out: &mut [f32] = bytemuck::cast_slice_mut(out);
    with_element!(input.dtype(), T => {
        let input = input.values::<T>();
        fill_rows(kernel, out, fill, |base, walks, row| linear_row(input, fill, base, walks, row));
    });
}

/// Calls `fill_row(base, walks, row)` for each row of the output. `walks` are the input axes that move or are blended
/// along the row, and `base` is the input offset that the other axes add up to. If the coordinate along one of those
/// other axes is outside the input, the row is set to `fill` instead.
fn fill_rows<T: Copy>(kernel: &Gather, out: &mut [T], fill: T, mut fill_row: impl FnMut(usize, &[AxisWalk], &mut [T])) {
    // Trailing axes of length one are left out, because they would make every row a single element.
    let row_axis = kernel.output_shape.iter().rposition(|&len| len != 1);
    let shape = &kernel.output_shape[..row_axis.map_or(0, |axis| axis + 1)];
    let row_len = shape.last().copied().unwrap_or(1);
    let mut rows = out.chunks_mut(row_len.max(1));
    let strides = kernel.input_strides();
    let mut walks = Vec::new();
    for_each_row(shape, |index| {
        let row = rows.next().expect("one output row for each index");
        let mut base = 0;
        walks.clear();
        for (axis, &stride) in kernel.coordinates.iter().zip(&strides) {
            let from_origin: i64 = index.iter().zip(&axis.steps).map(|(&i, &step)| i as i64 * i64::from(step)).sum();
            let start = i64::from(axis.origin) + from_origin;
            let step = row_axis.map_or(0, |row_axis| i64::from(axis.steps[row_axis]));
            let fixed_point_shift = if axis.fractional { 0 } else { FRACTION_BITS };
            let walk =
                AxisWalk { start: start << fixed_point_shift, step: step << fixed_point_shift, len: axis.len, stride };
            if axis.fractional || step != 0 {
                walks.push(walk);
            } else if let Some(offset) = walk.nearest(0) {
                base += offset;
            } else {
                row.fill(fill);
                return;
            }
        }
        fill_row(base, &walks, row);
    });
}

/// The input offset of a row's element `n`: `base`, plus that of the nearest index along each of `walks`. It is `None`
/// if any of those indices is outside the input.
#[inline(always)]
fn nearest_offset<'a>(base: usize, mut walks: impl Iterator<Item = &'a AxisWalk>, n: usize) -> Option<usize> {
    walks.try_fold(base, |offset, walk| Some(offset + walk.nearest(n)?))
}

fn nearest_row<const N: usize>(input: &[[u8; N]], fill: [u8; N], base: usize, walks: &[AxisWalk], row: &mut [[u8; N]]) {
    // A row that follows consecutive elements of the input, and stays inside it, is one copy.
    if let [walk] = walks
        && walk.stride == 1
        && walk.step == FIXED_ONE
        && let Some(first) = walk.nearest(0)
        && let Some(last) = walk.nearest(row.len() - 1)
    {
        row.copy_from_slice(&input[base + first..=base + last]);
        return;
    }
    for (n, out) in row.iter_mut().enumerate() {
        *out = match nearest_offset(base, walks.iter(), n) {
            Some(offset) => input[offset],
            None => fill,
        };
    }
}

fn linear_row<T: Element>(input: &[T], fill: f32, base: usize, walks: &[AxisWalk], row: &mut [f32]) {
    let mut fractional_walks = walks.iter().filter(|walk| !walk.is_integral()).copied();
    let blended: [AxisWalk; 3] = core::array::from_fn(|_| fractional_walks.next().unwrap_or(AxisWalk::STILL));
    for (n, out) in row.iter_mut().enumerate() {
        // An integer coordinate needs no blending. At most one such axis moves along a row: the channels.
        let integral_walks = walks.iter().filter(|walk| walk.is_integral());
        let value = match nearest_offset(base, integral_walks, n) {
            Some(offset) => blend(|at| input[at].to_f32(), fill, offset, blended.map(|walk| walk.neighbours(n))),
            None => fill,
        };
        *out = if value.is_nan() { CANONICAL_NAN } else { value };
    }
}

/// Blends the eight corners that two neighbours along each of three axes make. Their offsets count from `base`,
/// `element_at` reads them, and a corner outside the input has the value `fill`.
#[inline(always)]
pub(super) fn blend(element_at: impl Fn(usize) -> f32, fill: f32, base: usize, neighbours: [[Neighbour; 2]; 3]) -> f32 {
    let weight_inside: f32 = neighbours.iter().map(|[lower, upper]| lower.weight + upper.weight).product();
    let reaches_outside = weight_inside < 1.0;
    let mut sum = if reaches_outside && fill != 0.0 { (1.0 - weight_inside) * fill } else { 0.0 };
    // This is the value that every corner so far has had, and NaN once two have differed.
    let mut common_value = if reaches_outside { Some(fill) } else { None };
    let [along_a, along_b, along_c] = neighbours;
    for a in along_a {
        for b in along_b {
            for c in along_c {
                // A corner without weight is not read: it may be NaN.
                let weight = a.weight * b.weight * c.weight;
                if weight != 0.0 {
                    let x = element_at(base + a.offset + b.offset + c.offset);
                    sum += weight * x;
                    let is_same = common_value.is_none_or(|common| common == x);
                    common_value = Some(if is_same { x } else { f32::NAN });
                }
            }
        }
    }
    // If all corners are equal, return their value exactly, so that rounding adds no noise to a constant region.
    match common_value {
        Some(common) if !common.is_nan() => common,
        _ => sum,
    }
}

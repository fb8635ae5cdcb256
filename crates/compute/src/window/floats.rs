//! Running a window kernel in float32, with vector instructions.
//!
//! The array is seen as three axes: the *outer* one is all the axes before the window's, and the *inner* one is all
//! those after it. Vector lanes never run along the window's own axis. Each lane works on a different output and reads
//! its taps (the inputs of that output) in order, so the rounding does not depend on the processor.

use alloc::vec;
use core::slice;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};

use super::kernel::{Window, WindowOp};
use crate::dtype::DType;
use crate::simd::{Isa, LANES, TILE, canonicalise_nans, map_in_place, zip_in_place};
use crate::tensor::{Buffers, Tensor};

/// The length of a tile along the outer axis. Its elements lie far apart in memory, so it is shorter than [`TILE`].
const OUTER_TILE: usize = 64;

/// Runs a window with any op but `BlendBytes`.
pub(super) fn combine(isa: Isa, input: &Tensor, kernel: &Window, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(DType::Float32, &kernel.output_shape(), buffers);
    let values = out.values_mut::<f32>();
    let lines = Lines::of(kernel);
    let mut totals = vec![0.0; lines.tile_len];
    let mut tap_values = vec![0.0; lines.tile_len];
    let mut common_values = vec![0.0; lines.tile_len];
    dispatch!(isa.0, simd => {
        for line in 0..lines.count {
            for start in (0..lines.len).step_by(lines.tile_len) {
                let tile = lines.tile(line, start);
                let padded_len = tile.len.next_multiple_of(LANES);
                let mut accumulator = Accumulator {
                    op: kernel.op,
                    totals: &mut totals[..padded_len],
                    tap_values: &mut tap_values[..padded_len],
                    common_values: &mut common_values[..padded_len],
                };
                let mut weights = kernel.weights.iter();
                for (index, &span) in kernel.spans.iter().enumerate() {
                    accumulator.combine_span(simd, input, &tile, span, &mut weights);
                    tile.store(index, accumulator.totals, values);
                }
            }
        }
    });
    out
}

/// The lines of elements along which vector lanes run. They follow the inner axis, or the outer one if the inner is too
/// short to fill the lanes. There is a line for each index of the other of those two axes.
struct Lines {
    follow_outer_axis: bool,
    count: usize,
    len: usize,
    /// How many elements of a line are worked on at a time.
    tile_len: usize,
    /// The length of the inner axis.
    inner: usize,
    /// The number of elements between neighbours along the outer axis, in the input and in the output.
    input_outer_stride: usize,
    output_outer_stride: usize,
}

impl Lines {
    #[inline(always)]
    fn of(kernel: &Window) -> Self {
        let outer: usize = kernel.input_shape[..kernel.axis].iter().product();
        let inner = kernel.inner();
        let follow_outer_axis = inner < 2 * LANES && outer > inner;
        Self {
            follow_outer_axis,
            count: if follow_outer_axis { inner } else { outer },
            len: if follow_outer_axis { outer } else { inner },
            tile_len: if follow_outer_axis { OUTER_TILE } else { TILE },
            inner,
            input_outer_stride: kernel.input_shape[kernel.axis] * inner,
            output_outer_stride: kernel.spans.len() * inner,
        }
    }

    /// The tile that begins at element `start` of line number `line`.
    #[inline(always)]
    fn tile(&self, line: usize, start: usize) -> Tile {
        let elements = |outer_stride: usize| {
            if self.follow_outer_axis {
                Elements { offset: start * outer_stride + line, stride: outer_stride }
            } else {
                Elements { offset: line * outer_stride + start, stride: 1 }
            }
        };
        Tile {
            len: self.tile_len.min(self.len - start),
            axis_stride: self.inner,
            in_input: elements(self.input_outer_stride),
            in_output: elements(self.output_outer_stride),
        }
    }
}

/// A stretch of a line, which can be read or written at any index along the window's axis.
struct Tile {
    len: usize,
    /// The number of elements between neighbours along the window's axis.
    axis_stride: usize,
    in_input: Elements,
    in_output: Elements,
}

/// Where a tile's elements lie in an array, at index 0 along the window's axis.
struct Elements {
    offset: usize,
    stride: usize,
}

impl Tile {
    /// Reads the tile's inputs at `index` along the window's axis into the start of `values`.
    #[inline(always)]
    fn load(&self, index: usize, input: &Tensor, values: &mut [f32]) {
        let Elements { offset, stride } = self.in_input;
        input.load_f32(offset + index * self.axis_stride, stride, &mut values[..self.len]);
    }

    /// Writes the start of `values` as the tile's outputs at `index` along the window's axis.
    #[inline(always)]
    fn store(&self, index: usize, values: &[f32], output: &mut [f32]) {
        let Elements { offset, stride } = self.in_output;
        let output = &mut output[offset + index * self.axis_stride..];
        if stride == 1 {
            output[..self.len].copy_from_slice(&values[..self.len]);
        } else {
            for (n, value) in values[..self.len].iter().enumerate() {
                output[n * stride] = *value;
            }
        }
    }
}

/// The working memory for one tile. Each slice has a value for each of the tile's elements, and is padded to whole
/// vectors with values that are computed but never stored.
struct Accumulator<'a> {
    op: WindowOp,
    /// The result so far.
    totals: &'a mut [f32],
    /// The inputs of the current tap.
    tap_values: &'a mut [f32],
    /// The value that every tap so far has had, or NaN if they have differed.
    common_values: &'a mut [f32],
}

impl Accumulator<'_> {
    /// Leaves the tile's outputs for one span in `totals`. If the op has weights, the span's are taken from `weights`.
    #[inline(always)]
    fn combine_span<S: Simd>(
        &mut self,
        simd: S,
        input: &Tensor,
        tile: &Tile,
        span: [usize; 2],
        weights: &mut slice::Iter<f32>,
    ) {
        let [first, end] = span;
        // In these ops, a span of equal values must return that value exactly, so that rounding adds no noise to a
        // constant region.
        let keeps_constants = matches!(self.op, WindowOp::Mean | WindowOp::Blend);
        self.totals.fill(if self.op == WindowOp::Max { f32::NEG_INFINITY } else { 0.0 });
        let mut taps_read = 0;
        for tap in first..end {
            let weight = match self.op {
                WindowOp::FirstSet => (tap - first + 1) as f32,
                _ => weights.next().copied().unwrap_or(1.0),
            };
            // A tap without weight is not read: it may be NaN.
            if weight == 0.0 {
                continue;
            }
            tile.load(tap, input, self.tap_values);
            self.add_tap(simd, weight);
            if keeps_constants && taps_read == 0 {
                self.common_values.copy_from_slice(self.tap_values);
            } else if keeps_constants {
                self.forget_values_that_differ(simd);
            }
            taps_read += 1;
        }
        if self.op == WindowOp::Mean {
            self.divide_totals(simd, (end - first) as f32);
        }
        if keeps_constants && taps_read > 0 {
            self.prefer_common_values(simd);
        }
        canonicalise_nans(simd, self.totals);
    }

    /// Combines the current tap with the totals. For `Any` and `FirstSet`, `weight` is the result if this tap is the
    /// first that is not zero.
    #[inline(always)]
    fn add_tap<S: Simd>(&mut self, simd: S, weight: f32) {
        let op = self.op;
        let weight = f32x8::splat(simd, weight);
        zip_in_place(
            simd,
            self.totals,
            self.tap_values,
            #[inline(always)]
            |total, x| match op {
                WindowOp::Any | WindowOp::FirstSet => (total.simd_eq(0.0) & !x.simd_eq(0.0)).select(weight, total),
                WindowOp::Mean => total + x,
                WindowOp::Weighted | WindowOp::Blend | WindowOp::BlendBytes => total + x * weight,
                // Only NaN is unequal to itself, and a NaN input makes the maximum NaN.
                WindowOp::Max => (x.simd_gt(total) | !x.simd_eq(x)).select(x, total),
            },
        );
    }

    /// Sets the common value to NaN wherever the current tap differs from it.
    #[inline(always)]
    fn forget_values_that_differ<S: Simd>(&mut self, simd: S) {
        zip_in_place(
            simd,
            self.common_values,
            self.tap_values,
            #[inline(always)]
            |common, x| x.simd_eq(common).select(common, f32x8::splat(simd, f32::NAN)),
        );
    }

    #[inline(always)]
    fn divide_totals<S: Simd>(&mut self, simd: S, divisor: f32) {
        map_in_place(
            simd,
            self.totals,
            #[inline(always)]
            |total| total / divisor,
        );
    }

    /// Replaces the total with the common value wherever there is one, which is wherever it is not NaN.
    #[inline(always)]
    fn prefer_common_values<S: Simd>(&mut self, simd: S) {
        zip_in_place(
            simd,
            self.totals,
            self.common_values,
            #[inline(always)]
            |total, common| common.simd_eq(common).select(common, total),
        );
    }
}

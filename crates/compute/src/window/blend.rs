//! The fast way to run a window whose op is `Blend`, which is how floats are resized and blurred.
//!
//! It gives the very bytes of `floats`: each lane works on a different output, and adds its taps in order. But the sums
//! stay in registers, and an axis that is nearly the innermost is transposed instead of being read with a stride.

use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::kernel::{Window, WindowOp};
use crate::dtype::DType;
use crate::memory::{reserved, zeroed};
use crate::simd::{CACHE_LINE_BYTES, CANONICAL_NAN, Isa, LANES, prefetch_after};
use crate::tensor::{Buffers, Tensor};
use crate::transpose::{Rows, transpose_floats};

/// The lanes of a vector here. No lane depends on another, so the usual number may be doubled for processors that have
/// such registers.
const WIDE_LANES: usize = 2 * LANES;

/// The vectors of sums that are made side by side, so that no addition waits for the one before it.
const STRIP_VECTORS: usize = 2;

/// The outputs that those vectors hold.
const STRIP: usize = STRIP_VECTORS * WIDE_LANES;

/// Long rows are blended this many columns at a time, so that a row is still in the cache for the next output.
const BAND_WIDTH: usize = 1024;

/// The most elements in a block that is transposed, which bounds the working memory.
const MAX_TRANSPOSED_BLOCK_LEN: usize = 1 << 16;

/// One input of an output.
#[derive(Clone, Copy)]
struct Tap {
    /// Its index along the axis.
    index: u32,
    weight: f32,
}

/// A blend that is ready to run. A *block* is all the elements that share their indices before the axis, and a *row* is
/// those of a block that share their index along it.
pub(super) struct Blend {
    /// The taps of each output in turn. Those without weight are left out, as their inputs may be NaN.
    taps: Vec<Tap>,
    /// For each output, where its taps end.
    tap_ends: Vec<usize>,
    input_rows: usize,
    row_len: usize,
}

impl Blend {
    /// Prepares a window, if it is a blend whose shape can fill the strips.
    pub(super) fn of(kernel: &Window) -> Option<Self> {
        let input_rows = kernel.input_shape[kernel.axis];
        let row_len = kernel.inner();
        let block_count: usize = kernel.input_shape[..kernel.axis].iter().product();
        let longest_block_len = input_rows.max(kernel.spans.len()).saturating_mul(row_len);
        let can_fill_strips =
            row_len >= STRIP || (block_count >= LANES && longest_block_len <= MAX_TRANSPOSED_BLOCK_LEN);
        let is_empty = kernel.input_shape.contains(&0) || kernel.spans.is_empty();
        if kernel.op != WindowOp::Blend || is_empty || !can_fill_strips {
            return None;
        }

        let mut taps = reserved(kernel.weights.len());
        let mut tap_ends = reserved(kernel.spans.len());
        let mut weights = kernel.weights.iter();
        for &[first, end] in &kernel.spans {
            for index in first..end {
                let weight = *weights.next()?;
                if weight != 0.0 {
                    taps.push(Tap { index: u32::try_from(index).ok()?, weight });
                }
            }
            tap_ends.push(taps.len());
        }
        Some(Self { taps, tap_ends, input_rows, row_len })
    }

    /// Runs the blend that was prepared from `kernel`.
    pub(super) fn run(&self, isa: Isa, input: &Tensor, kernel: &Window, buffers: &dyn Buffers) -> Tensor {
        let mut out = Tensor::scratch(DType::Float32, &kernel.output_shape(), buffers);
        if self.row_len >= STRIP {
            self.run_on_long_rows(isa, input, out.values_mut());
        } else {
            self.run_on_short_rows(isa, input, out.values_mut());
        }
        out
    }

    /// Blends each block where it lies, a band of columns at a time.
    fn run_on_long_rows(&self, isa: Isa, input: &Tensor, out: &mut [f32]) {
        let row_len = self.row_len;
        let is_float32 = input.dtype() == DType::Float32;
        let mut converted = zeroed(if is_float32 { 0 } else { self.input_rows * row_len.min(BAND_WIDTH) });
        for (block, target) in out.chunks_mut(self.tap_ends.len() * row_len).enumerate() {
            for column in (0..row_len).step_by(BAND_WIDTH) {
                // The last band may overlap the one before it, so that it is as wide as a strip.
                let column = column.min(row_len - STRIP);
                let width = BAND_WIDTH.min(row_len - column);
                let start = block * self.input_rows * row_len + column;
                let source = if is_float32 {
                    Rows { values: &input.values::<f32>()[start..], stride: row_len }
                } else {
                    let band = &mut converted[..self.input_rows * width];
                    load_rows(isa, input, start, row_len, Rows { values: band, stride: width });
                    Rows { values: &converted[..], stride: width }
                };
                self.blend_rows(isa, width, source, Rows { values: &mut target[column..], stride: row_len });
            }
        }
    }

    /// Transposes a strip's worth of blocks, which puts them side by side, blends them together, and transposes them
    /// back.
    fn run_on_short_rows(&self, isa: Isa, input: &Tensor, out: &mut [f32]) {
        let input_block_len = self.input_rows * self.row_len;
        let output_block_len = self.tap_ends.len() * self.row_len;
        let width = STRIP * self.row_len;
        let is_float32 = input.dtype() == DType::Float32;
        let mut converted = zeroed(if is_float32 { 0 } else { STRIP * input_block_len });
        let mut transposed = zeroed(STRIP * input_block_len);
        let mut blended = zeroed(STRIP * output_block_len);
        for (batch, target) in out.chunks_mut(STRIP * output_block_len).enumerate() {
            let block_count = target.len() / output_block_len;
            let start = batch * STRIP * input_block_len;
            let source = if is_float32 {
                &input.values::<f32>()[start..][..block_count * input_block_len]
            } else {
                let blocks = &mut converted[..block_count * input_block_len];
                load_rows(isa, input, start, input_block_len, Rows { values: blocks, stride: input_block_len });
                &converted[..]
            };
            // A transposition jumps about too much for the processor to foresee its reads and writes.
            for values in [source, &*target] {
                values.iter().step_by(CACHE_LINE_BYTES / size_of::<f32>()).for_each(prefetch_after);
            }
            transpose_floats(
                isa,
                [block_count, input_block_len],
                Rows { values: source, stride: input_block_len },
                Rows { values: &mut transposed, stride: STRIP },
            );
            self.blend_rows(
                isa,
                width,
                Rows { values: &transposed, stride: width },
                Rows { values: &mut blended, stride: width },
            );
            transpose_floats(
                isa,
                [output_block_len, block_count],
                Rows { values: &blended, stride: STRIP },
                Rows { values: target, stride: output_block_len },
            );
        }
    }

    /// Blends the first `width` columns of `source` into those of `target`. They must be at least a strip.
    fn blend_rows(&self, isa: Isa, width: usize, source: Rows<&[f32]>, target: Rows<&mut [f32]>) {
        dispatch!(isa.0, simd => {
            let mut tap_start = 0;
            for (row, &tap_end) in target.values.chunks_mut(target.stride).zip(&self.tap_ends) {
                let taps = &self.taps[tap_start..tap_end];
                tap_start = tap_end;
                if taps.is_empty() {
                    row[..width].fill(0.0);
                    continue;
                }
                for column in (0..width).step_by(STRIP) {
                    // The last strip overlaps the one before it, so that every strip is whole.
                    let column = column.min(width - STRIP);
                    let columns = Rows { values: &source.values[column..], stride: source.stride };
                    blend_strip(simd, taps, columns, &mut row[column..][..STRIP]);
                }
            }
        });
    }
}

/// Fills the rows of `target` with float32 copies of rows of `input`, which begin at `start` and lie `stride` apart.
fn load_rows(isa: Isa, input: &Tensor, start: usize, stride: usize, target: Rows<&mut [f32]>) {
    dispatch!(isa.0, _simd => {
        for (number, row) in target.values.chunks_mut(target.stride).enumerate() {
            input.load_f32(start + number * stride, 1, row);
        }
    });
}

/// Blends the first strip of the rows of `source` that `taps` name. There must be at least one.
#[inline(always)]
fn blend_strip<S: Simd>(simd: S, taps: &[Tap], source: Rows<&[f32]>, target: &mut [f32]) {
    let zeros = f32x16::splat(simd, 0.0);
    let firsts = load_strip(simd, &source, taps[0]);
    let mut totals = [zeros; STRIP_VECTORS];
    let mut are_constant = [zeros.simd_eq(zeros); STRIP_VECTORS];
    for &tap in taps {
        let weight = f32x16::splat(simd, tap.weight);
        let inputs = load_strip(simd, &source, tap);
        for n in 0..STRIP_VECTORS {
            totals[n] += inputs[n] * weight;
            are_constant[n] &= inputs[n].simd_eq(firsts[n]);
        }
    }
    for (n, vector) in target.as_chunks_mut::<WIDE_LANES>().0.iter_mut().enumerate() {
        // Only NaN is unequal to itself.
        let total = totals[n].simd_eq(totals[n]).select(totals[n], f32x16::splat(simd, CANONICAL_NAN));
        are_constant[n].select(firsts[n], total).store_array(vector);
    }
}

/// The first strip of the row that a tap reads.
#[inline(always)]
fn load_strip<S: Simd>(simd: S, source: &Rows<&[f32]>, tap: Tap) -> [f32x16<S>; STRIP_VECTORS] {
    let start = tap.index as usize * source.stride;
    let (vectors, _) = source.values[start..start + STRIP].as_chunks::<WIDE_LANES>();
    let mut strip = [f32x16::splat(simd, 0.0); STRIP_VECTORS];
    for (loaded, vector) in strip.iter_mut().zip(vectors) {
        *loaded = f32x16::load_array_ref(simd, vector);
    }
    strip
}

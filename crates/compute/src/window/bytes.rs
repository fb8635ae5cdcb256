//! Running a window kernel that blends bytes to bytes, which is how an 8-bit image is resized. The sums are Pillow's
//! fixed-point ones. Because they use integers, every instruction set gives the same bytes.

use alloc::vec;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x16, u8x16, u16x16};

use super::kernel::Window;
use crate::dtype::DType;
use crate::filter::WEIGHT_BITS;
use crate::simd::Isa;
use crate::tensor::{Buffers, Tensor};
use crate::transpose::{BAND_ROWS, band_of_columns, columns_of_band, overlapping_starts};

/// The sums in a vector.
const SUM_LANES: usize = 16;

/// The bytes in one column of a band of RGB pixels.
const RGB_BAND: usize = 3 * BAND_ROWS;

/// A half in fixed point. A sum starts from this, so that dropping its fraction rounds it.
const FIXED_HALF: i32 = 1 << (WEIGHT_BITS - 1);

/// Runs a window whose op is `BlendBytes`. A block is all the elements that share their indices before the axis.
pub(super) fn blend(isa: Isa, input: &Tensor, kernel: &Window, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(DType::Uint8, &kernel.output_shape(), buffers);
    if out.is_empty() {
        return out;
    }
    let weights: Vec<i32> = kernel.weights.iter().map(|&weight| weight as i32).collect();
    let inner = kernel.inner();
    let input_block_len = kernel.input_shape[kernel.axis] * inner;
    let output_block_len = kernel.spans.len() * inner;
    if inner >= SUM_LANES {
        for (source, target) in input.bytes().chunks(input_block_len).zip(out.bytes_mut().chunks_mut(output_block_len))
        {
            blend_rows(isa, source, target, inner, &kernel.spans, &weights);
        }
        return out;
    }

    // The axis is nearly the innermost, so a block is too narrow to fill a vector. A band of blocks at a time is
    // transposed, which puts them side by side. They are blended together, and transposed back.
    let mut columns = vec![[0; BAND_ROWS]; input_block_len];
    let mut blended = vec![[0; BAND_ROWS]; output_block_len];
    let sources = input.bytes().chunks(BAND_ROWS * input_block_len);
    let targets = out.bytes_mut().chunks_mut(BAND_ROWS * output_block_len);
    for (source, target) in sources.zip(targets) {
        columns_of_band(isa, source, &mut columns);
        blend_rows(isa, columns.as_flattened(), blended.as_flattened_mut(), inner * BAND_ROWS, &kernel.spans, &weights);
        band_of_columns(isa, &blended, target);
    }
    out
}

/// Makes each row of `target` the weighted sum of a span of the rows of `source`. Rows have `width` bytes, which is at
/// least [`SUM_LANES`].
fn blend_rows(isa: Isa, source: &[u8], target: &mut [u8], width: usize, spans: &[[usize; 2]], weights: &[i32]) {
    dispatch!(isa.0, simd => match width {
        // With a constant width, the loop over strips vanishes.
        RGB_BAND => blend_strips::<_, 3>(simd, source, target, RGB_BAND, spans, weights),
        ..RGB_BAND => blend_strips::<_, 1>(simd, source, target, width, spans, weights),
        _ => blend_strips::<_, 3>(simd, source, target, width, spans, weights),
    });
}

/// Does [`blend_rows`] a strip of columns at a time, whose sums stay in `COUNT` vectors.
#[inline(always)]
fn blend_strips<S: Simd, const COUNT: usize>(
    simd: S,
    source: &[u8],
    target: &mut [u8],
    width: usize,
    spans: &[[usize; 2]],
    mut weights: &[i32],
) {
    let strip_len = COUNT * SUM_LANES;
    for (row, &[first, end]) in target.chunks_exact_mut(width).zip(spans) {
        let (span_weights, later_weights) = weights.split_at(end - first);
        weights = later_weights;
        for column in overlapping_starts(width, strip_len) {
            let mut sums = [i32x16::splat(simd, FIXED_HALF); COUNT];
            let mut start = first * width + column;
            for &weight in span_weights {
                let strip = source[start..start + strip_len].as_chunks::<SUM_LANES>().0;
                for n in 0..COUNT {
                    sums[n] += widened(simd, &strip[n]) * weight;
                }
                start += width;
            }
            let strip = row[column..column + strip_len].as_chunks_mut::<SUM_LANES>().0;
            for n in 0..COUNT {
                narrowed(sums[n] >> WEIGHT_BITS).store_array(&mut strip[n]);
            }
        }
    }
}

#[inline(always)]
fn widened<S: Simd>(simd: S, bytes: &[u8; SUM_LANES]) -> i32x16<S> {
    let mut lanes = [0; SUM_LANES];
    for lane in 0..SUM_LANES {
        lanes[lane] = bytes[lane].into();
    }
    i32x16::load_array(simd, lanes)
}

/// Clamps each number to a byte.
#[inline(always)]
fn narrowed<S: Simd>(numbers: i32x16<S>) -> u8x16<S> {
    let (low, high) = numbers.split();
    let halves: u16x16<S> = low.saturating_narrow(high).max(0).bitcast();
    let (low, high) = halves.split();
    low.saturating_narrow(high)
}

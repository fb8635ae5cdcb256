//! Running a window kernel that blends bytes to bytes, which is how an 8-bit image is resized. The sums are Pillow's
//! fixed-point ones. Because they use integers, every instruction set gives the same bytes.

use alloc::vec;
use alloc::vec::Vec;

use fearless_simd::dispatch;

use super::kernel::Window;
use crate::dtype::DType;
use crate::filter::WEIGHT_BITS;
use crate::simd::Isa;
use crate::tensor::{Buffers, Tensor};
use crate::transpose::{Rows, transpose_bytes};

/// The width of a strip: the number of sums that are made side by side, which the compiler turns into vector
/// instructions.
const STRIP: usize = 32;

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
    if inner >= STRIP {
        for (source, target) in input.bytes().chunks(input_block_len).zip(out.bytes_mut().chunks_mut(output_block_len))
        {
            blend_rows(isa, source, target, inner, &kernel.spans, &weights);
        }
        return out;
    }

    // The axis is nearly the innermost, so a block is too narrow to fill a strip. `STRIP` blocks at a time are
    // transposed, which puts them side by side. They are blended together, and transposed back.
    let mut transposed = vec![0; STRIP * input_block_len];
    let mut blended = vec![0; STRIP * output_block_len];
    let sources = input.bytes().chunks(STRIP * input_block_len);
    let targets = out.bytes_mut().chunks_mut(STRIP * output_block_len);
    for (source, target) in sources.zip(targets) {
        let block_count = source.len() / input_block_len;
        transpose_bytes(
            isa,
            [block_count, input_block_len],
            Rows { values: source, stride: input_block_len },
            Rows { values: &mut transposed, stride: STRIP },
        );
        blend_rows(isa, &transposed, &mut blended, inner * STRIP, &kernel.spans, &weights);
        transpose_bytes(
            isa,
            [output_block_len, block_count],
            Rows { values: &blended, stride: STRIP },
            Rows { values: target, stride: output_block_len },
        );
    }
    out
}

/// Makes each row of `target` the weighted sum of a span of the rows of `source`. Rows have `width` bytes, which is at
/// least a strip.
fn blend_rows(isa: Isa, source: &[u8], target: &mut [u8], width: usize, spans: &[[usize; 2]], mut weights: &[i32]) {
    dispatch!(isa.0, _simd => {
        for (row, &[first, end]) in target.chunks_mut(width).zip(spans) {
            let (span_weights, later_weights) = weights.split_at(end - first);
            weights = later_weights;
            for column in (0..width).step_by(STRIP) {
                // The last strip overlaps the one before it, so that every strip is whole.
                let column = column.min(width - STRIP);
                let mut sums = [FIXED_HALF; STRIP];
                for (tap, &weight) in span_weights.iter().enumerate() {
                    let bytes = &source[(first + tap) * width + column..][..STRIP];
                    for lane in 0..STRIP {
                        sums[lane] = sums[lane].wrapping_add(weight.wrapping_mul(bytes[lane].into()));
                    }
                }
                for (byte, sum) in row[column..][..STRIP].iter_mut().zip(sums) {
                    *byte = (sum >> WEIGHT_BITS).clamp(0, 255) as u8;
                }
            }
        }
    });
}

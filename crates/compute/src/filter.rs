//! Resampling filters: the weights that Pillow gives them, and its fixed-point sum for bytes.

use alloc::vec;
use alloc::vec::Vec;
use core::f64::consts::PI;

use fearless_simd::dispatch;

use crate::{Buffers, DType, Isa, Tensor, Window, transpose};

/// A weight of [`crate::WindowOp::BlendBytes`] has this many bits after the point, so float32 holds it exactly.
pub const WEIGHT_BITS: u32 = 22;

/// Sums that are made side by side.
const STRIP: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Box,
    Linear,
    /// Keys' cubic, with a = −0.5.
    Cubic,
    /// With three lobes.
    Lanczos,
}

/// The inputs of one output along an axis: a weight for each index from `first`.
#[derive(Clone, Debug, PartialEq)]
pub struct Taps {
    pub first: usize,
    pub weights: Vec<f64>,
}

impl Filter {
    fn support(self) -> f64 {
        match self {
            Self::Box => 0.5,
            Self::Linear => 1.0,
            Self::Cubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    fn at(self, offset: f64) -> f64 {
        let sinc = |x: f64| if x == 0.0 { 1.0 } else { libm::sin(x * PI) / (x * PI) };
        match (self, offset.abs()) {
            (Self::Box, _) => f64::from(offset > -0.5 && offset <= 0.5),
            (Self::Linear, x @ ..1.0) => 1.0 - x,
            (Self::Cubic, x @ ..1.0) => (1.5 * x - 2.5) * x * x + 1.0,
            (Self::Cubic, x @ ..2.0) => (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5,
            (Self::Lanczos, _) if (-3.0..3.0).contains(&offset) => sinc(offset) * sinc(offset / 3.0),
            _ => 0.0,
        }
    }

    /// The taps of output `index`, where an output is `scale` inputs wide and both start at the same edge.
    /// With `antialias` the filter widens as the axis shrinks.
    pub fn taps(self, len: usize, scale: f64, index: usize, antialias: bool) -> Taps {
        let width = if antialias { scale.max(1.0) } else { 1.0 };
        let (centre, support) = (((index as f64 + 0.5) * scale).min(len as f64 - 1e-6), self.support() * width);
        let (first, end) = ((centre - support + 0.5) as usize, len.min((centre + support + 0.5) as usize));
        let mut weights: Vec<f64> =
            (first..end).map(|tap| self.at((tap as f64 - centre + 0.5) * (1.0 / width))).collect();
        let sum: f64 = weights.iter().sum();
        if sum != 0.0 {
            weights.iter_mut().for_each(|weight| *weight /= sum);
        }
        Taps { first, weights }
    }
}

/// The input that each of `count` outputs lies on. The steps are added up, as Pillow's are, which settles ties.
pub fn nearest_indices(len: usize, scale: f64, count: usize) -> Vec<u32> {
    let centres = core::iter::successors(Some(scale * 0.5), |centre| Some(centre + scale));
    centres.take(count).map(|centre| (centre as usize).min(len - 1) as u32).collect()
}

pub(crate) fn weighted_bytes(isa: Isa, input: &Tensor, kernel: &Window, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(DType::Uint8, &kernel.output_shape(), buffers);
    if out.is_empty() {
        return out;
    }
    let (inner, weights): (_, Vec<i32>) =
        (kernel.inner(), kernel.weights.iter().map(|&weight| weight as i32).collect());
    let (from_len, to_len) = (kernel.input_shape[kernel.axis] * inner, kernel.spans.len() * inner);
    let (source, target) = (input.bytes(), out.bytes_mut());
    if inner >= STRIP {
        for (from, to) in source.chunks(from_len).zip(target.chunks_mut(to_len)) {
            sum_rows(isa, from, to, inner, &kernel.spans, &weights);
        }
        return out;
    }
    // The axis is nearly the innermost, so a strip of lines is turned on its side to give the sums their width.
    let (mut turned, mut summed) = (vec![0; STRIP * from_len], vec![0; STRIP * to_len]);
    for (from, to) in source.chunks(STRIP * from_len).zip(target.chunks_mut(STRIP * to_len)) {
        let lines = from.len() / from_len;
        transpose::bytes(isa, [lines, from_len], (from, from_len), (&mut turned, STRIP));
        sum_rows(isa, &turned, &mut summed, inner * STRIP, &kernel.spans, &weights);
        transpose::bytes(isa, [to_len, lines], (&summed, STRIP), (to, to_len));
    }
    out
}

/// Rows are at least a strip wide. The sums are of integers, so any instruction set gives the same bytes.
fn sum_rows(isa: Isa, source: &[u8], target: &mut [u8], width: usize, spans: &[[usize; 2]], mut weights: &[i32]) {
    dispatch!(isa.0, _simd => {
        for (row, &[first, end]) in target.chunks_mut(width).zip(spans) {
            let own;
            (own, weights) = weights.split_at(end - first);
            for start in (0..width).step_by(STRIP) {
                // The last strip overlaps the one before it.
                let start = start.min(width - STRIP);
                let mut sums = [1i32 << (WEIGHT_BITS - 1); STRIP];
                for (tap, &weight) in own.iter().enumerate() {
                    let bytes = &source[(first + tap) * width + start..][..STRIP];
                    for lane in 0..STRIP {
                        sums[lane] = sums[lane].wrapping_add(weight.wrapping_mul(bytes[lane].into()));
                    }
                }
                for (byte, sum) in row[start..][..STRIP].iter_mut().zip(sums) {
                    *byte = (sum >> WEIGHT_BITS).clamp(0, 255) as u8;
                }
            }
        }
    });
}

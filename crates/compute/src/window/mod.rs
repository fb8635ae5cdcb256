//! The separable kernel: each output is a reduction of a window along one axis. It is `any`, every pooling
//! and every resize.

use alloc::vec;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};
use serde::{Deserialize, Serialize};

use crate::simd::{LANES, TILE, canonicalise_nans, update};
use crate::{Buffers, DType, Fresh, Isa, Taps, Tensor, WEIGHT_BITS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WindowOp {
    /// 1 if any value is not zero.
    Any,
    /// The place, counted from 1, of the first value that is not zero, or else 0.
    FirstSet,
    Mean,
    /// NaN wins, as in NumPy and PyTorch.
    Max,
    /// The sum of each value times its weight. A value without weight is not read: it may be NaN.
    Weighted,
    /// `Blend` from uint8 to uint8, with whole weights that count [`crate::WEIGHT_BITS`] bits after the point.
    BlendBytes,
    /// `Weighted`, with weights that add up to 1. Here and in `Mean`, equal values give that very value, so that
    /// rounding does not make noise of a constant.
    Blend,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub op: WindowOp,
    pub input_shape: Vec<usize>,
    pub axis: usize,
    /// For each output along the axis, its first input and the one after its last.
    pub spans: Vec<[usize; 2]>,
    /// If the op takes them, those of each span's inputs in turn.
    pub weights: Vec<f32>,
}

impl Window {
    pub fn new(op: WindowOp, input_shape: &[usize], axis: usize, spans: Vec<[usize; 2]>) -> Self {
        Self { op, input_shape: input_shape.to_vec(), axis, spans, weights: Vec::new() }
    }

    /// One weighted sum of the whole axis.
    pub fn sum(input_shape: &[usize], axis: usize, weights: Vec<f32>) -> Self {
        Self { weights, ..Self::new(WindowOp::Weighted, input_shape, axis, vec![[0, input_shape[axis]]]) }
    }

    /// A blend for each of `taps`, in fixed point if the values are bytes that stay bytes.
    pub fn blend(input_shape: &[usize], axis: usize, taps: &[Taps], keeps_bytes: bool) -> Self {
        let op = if keeps_bytes { WindowOp::BlendBytes } else { WindowOp::Blend };
        let spans = taps.iter().map(|taps| [taps.first, taps.first + taps.weights.len()]).collect();
        let stored =
            |&weight: &f64| if keeps_bytes { libm::round(weight * f64::from(1 << WEIGHT_BITS)) } else { weight };
        let weights = taps.iter().flat_map(|taps| &taps.weights).map(|weight| stored(weight) as f32).collect();
        Self { weights, ..Self::new(op, input_shape, axis, spans) }
    }

    pub fn output_dtype(&self) -> DType {
        if self.op == WindowOp::BlendBytes { DType::Uint8 } else { DType::Float32 }
    }

    /// Windows of `size` every `stride`, as PyTorch's `ceil_mode` has them: the last may be short.
    pub fn regular_spans(len: usize, size: usize, stride: usize) -> Vec<[usize; 2]> {
        let starts = (0..=len.saturating_sub(size).div_ceil(stride)).map(|n| n * stride);
        starts.filter(|&start| start < len).map(|start| [start, len.min(start + size)]).collect()
    }

    /// The `count` bins of PyTorch's adaptive pooling, which overlap where `count` does not divide `len`.
    pub fn adaptive_spans(len: usize, count: usize) -> Vec<[usize; 2]> {
        let (len, count) = (len as u64, count as u64);
        (0..count).map(|n| [(n * len / count) as usize, ((n + 1) * len).div_ceil(count) as usize]).collect()
    }

    pub fn output_shape(&self) -> Vec<usize> {
        let mut shape = self.input_shape.clone();
        shape[self.axis] = self.spans.len();
        shape
    }

    /// The number of elements between neighbours along the axis.
    pub fn inner(&self) -> usize {
        self.input_shape[self.axis + 1..].iter().product()
    }
}

/// Pools `input` along each axis that has spans, the first axis first.
pub fn pool(isa: Isa, mut input: Tensor, op: WindowOp, spans: Vec<Option<Vec<[usize; 2]>>>) -> Tensor {
    for (axis, spans) in spans.into_iter().enumerate() {
        if let Some(spans) = spans {
            input = window(isa, &input, &Window::new(op, input.shape(), axis, spans), &Fresh);
        }
    }
    input
}

pub fn window(isa: Isa, input: &Tensor, kernel: &Window, buffers: &dyn Buffers) -> Tensor {
    if kernel.op == WindowOp::BlendBytes {
        return crate::filter::weighted_bytes(isa, input, kernel, buffers);
    }
    let mut out = Tensor::scratch(DType::Float32, &kernel.output_shape(), buffers);
    let values = out.values_mut::<f32>();
    let (len, count, inner) = (kernel.input_shape[kernel.axis], kernel.spans.len(), kernel.inner());
    let outer: usize = kernel.input_shape[..kernel.axis].iter().product();

    // Lanes run along the inner axes, or along the outer ones where the inner are too short to fill them.
    let across_outer = inner < 2 * LANES && outer > inner;
    let (lines, line_len, tile_len) = if across_outer { (inner, outer, 64) } else { (outer, inner, TILE) };
    let place = |line: usize, along: usize, index: usize, len: usize| {
        let (outer, within) = if across_outer { (along, line) } else { (line, along) };
        (outer * len + index) * inner + within
    };
    let (input_stride, output_stride) = if across_outer { (len * inner, count * inner) } else { (1, 1) };

    // `common` is the value that every tap so far has had, or NaN.
    let [mut total, mut row, mut common] = [(); 3].map(|()| vec![0.0; tile_len]);
    let keeps_constants = matches!(kernel.op, WindowOp::Mean | WindowOp::Blend);
    dispatch!(isa.0, simd => {
        for line in 0..lines {
            for along in (0..line_len).step_by(tile_len) {
                let used = tile_len.min(line_len - along);
                let padded = used.next_multiple_of(LANES);
                let (total, mut weights) = (&mut total[..padded], kernel.weights.iter());
                for (index, &[first, end]) in kernel.spans.iter().enumerate() {
                    total.fill(if kernel.op == WindowOp::Max { f32::NEG_INFINITY } else { 0.0 });
                    let mut taps_read = 0;
                    for tap in first..end {
                        let number = match kernel.op {
                            WindowOp::FirstSet => (tap - first + 1) as f32,
                            _ => weights.next().map_or(1.0, |weight| *weight),
                        };
                        if number != 0.0 {
                            input.load_f32(place(line, along, tap, len), input_stride, &mut row[..used]);
                            accumulate(simd, kernel.op, total, &row[..padded], number);
                            match taps_read {
                                _ if !keeps_constants => {}
                                0 => common[..padded].copy_from_slice(&row[..padded]),
                                _ => merge(simd, &mut common[..padded], &row, #[inline(always)] |common, x| x.simd_eq(common).select(common, f32x8::splat(simd, f32::NAN))),
                            }
                            taps_read += 1;
                        }
                    }
                    if kernel.op == WindowOp::Mean {
                        update(simd, total, #[inline(always)] |sum| sum / (end - first) as f32);
                    }
                    if keeps_constants && taps_read > 0 {
                        merge(simd, total, &common, #[inline(always)] |total, common| common.simd_eq(common).select(common, total));
                    }
                    canonicalise_nans(simd, total);
                    let out = &mut values[place(line, along, index, count)..];
                    if output_stride == 1 {
                        out[..used].copy_from_slice(&total[..used]);
                    } else {
                        total[..used].iter().enumerate().for_each(|(i, value)| out[i * output_stride] = *value);
                    }
                }
            }
        }
    });
    out
}

/// `number` is the tap's weight, or the mark that it leaves.
#[inline(always)]
fn accumulate<S: Simd>(simd: S, op: WindowOp, totals: &mut [f32], row: &[f32], number: f32) {
    let number = f32x8::splat(simd, number);
    merge(
        simd,
        totals,
        row,
        #[inline(always)]
        |total, x| match op {
            WindowOp::Any | WindowOp::FirstSet => (total.simd_eq(0.0) & !x.simd_eq(0.0)).select(number, total),
            WindowOp::Mean => total + x,
            WindowOp::Weighted | WindowOp::Blend | WindowOp::BlendBytes => total + x * number,
            WindowOp::Max => (x.simd_gt(total) | !x.simd_eq(x)).select(x, total),
        },
    );
}

/// Replaces each whole group of lanes with `f` of it and its fellow in `others`.
#[inline(always)]
fn merge<S: Simd>(simd: S, values: &mut [f32], others: &[f32], f: impl Fn(f32x8<S>, f32x8<S>) -> f32x8<S>) {
    for (out, other) in values.as_chunks_mut::<LANES>().0.iter_mut().zip(others.as_chunks::<LANES>().0) {
        f(f32x8::load_array_ref(simd, out), f32x8::load_array_ref(simd, other)).store_array(out);
    }
}

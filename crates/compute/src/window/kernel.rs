//! The description of a window kernel: which span of inputs each output combines along an axis, and how. The CPU and
//! the GPU both work from it.

use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::filter::{Taps, WEIGHT_BITS};

/// How the values in a span are combined into one.
// The GPU's `window.wgsl` knows the variants by their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WindowOp {
    /// Gives 1 if any value is not zero, and otherwise 0.
    Any,
    /// Gives the position in the span, counted from 1, of the first value that is not zero, and 0 if there is none.
    FirstSet,
    /// Gives the arithmetic mean. A span of equal values gives exactly that value, as in `Blend`.
    Mean,
    /// Gives the greatest value. Any NaN makes the result NaN, as in NumPy and PyTorch.
    Max,
    /// Gives the sum of each value times its weight. A value with a weight of zero is not read, so it may be NaN.
    Weighted,
    /// Like `Blend`, but from uint8 to uint8, as Pillow computes it. The weights are fixed-point numbers with
    /// [`WEIGHT_BITS`] fractional bits, stored as integers.
    BlendBytes,
    /// Like `Weighted`, with weights that add up to 1. A span of equal values gives exactly that value, so that
    /// rounding adds no noise to a constant region.
    Blend,
}

/// A kernel that makes each output from a span of inputs along one axis. [`crate::window()`] runs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// How the values in a span are combined.
    pub op: WindowOp,
    /// The shape that the flat input is treated as having.
    pub input_shape: Vec<usize>,
    /// The axis along which the spans lie.
    pub axis: usize,
    /// For each output along the axis, the index of its first input and the index after its last.
    pub spans: Vec<[usize; 2]>,
    /// A weight for each input of each span in turn. It is empty if the op takes no weights.
    pub weights: Vec<f32>,
}

impl Window {
    /// A window without weights.
    pub fn new(op: WindowOp, input_shape: &[usize], axis: usize, spans: Vec<[usize; 2]>) -> Self {
        Self { op, input_shape: input_shape.to_vec(), axis, spans, weights: Vec::new() }
    }

    /// A window with one output along the axis, which is a weighted sum of the whole axis.
    pub fn sum(input_shape: &[usize], axis: usize, weights: Vec<f32>) -> Self {
        let whole_axis = [0, input_shape[axis]];
        Self { weights, ..Self::new(WindowOp::Weighted, input_shape, axis, vec![whole_axis]) }
    }

    /// A window with an output for each of `taps`, which is the blend that they describe. With `keeps_bytes`, the input
    /// must be uint8 and is blended in fixed point to uint8. Otherwise the result is float32.
    pub fn blend(input_shape: &[usize], axis: usize, taps: &[Taps], keeps_bytes: bool) -> Self {
        let op = if keeps_bytes { WindowOp::BlendBytes } else { WindowOp::Blend };
        let spans = taps.iter().map(|taps| [taps.first, taps.first + taps.weights.len()]).collect();
        let stored_weight = |&weight: &f64| {
            if keeps_bytes { fixed_weight(weight) as f32 } else { weight as f32 }
        };
        let weights = taps.iter().flat_map(|taps| &taps.weights).map(stored_weight).collect();
        Self { weights, ..Self::new(op, input_shape, axis, spans) }
    }

    /// The spans of `size` inputs that start every `stride`, along an axis of length `len`. The last may be short, as
    /// with PyTorch's `ceil_mode`.
    pub fn regular_spans(len: usize, size: usize, stride: usize) -> Vec<[usize; 2]> {
        let last_span = len.saturating_sub(size).div_ceil(stride);
        let starts = (0..=last_span).map(|span| span * stride).filter(|&start| start < len);
        starts.map(|start| [start, len.min(start + size)]).collect()
    }

    /// The `count` spans of PyTorch's adaptive pooling, along an axis of length `len`. They overlap where `count` does
    /// not divide `len`.
    pub fn adaptive_spans(len: usize, count: usize) -> Vec<[usize; 2]> {
        // The products may not fit the 32-bit `usize` of wasm.
        let len = len as u64;
        let count = count as u64;
        let span = |n: u64| {
            let first = n * len / count;
            let end = ((n + 1) * len).div_ceil(count);
            [first as usize, end as usize]
        };
        (0..count).map(span).collect()
    }

    /// The dtype of the result: uint8 for a blend of bytes, and otherwise float32.
    pub fn output_dtype(&self) -> DType {
        if self.op == WindowOp::BlendBytes { DType::Uint8 } else { DType::Float32 }
    }

    /// The input's shape, with the axis as long as the list of spans.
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

/// The nearest fixed-point number to a weight, with halves rounded away from zero. It is several times as fast as
/// `libm::round`, and a blur has thousands of weights.
fn fixed_weight(weight: f64) -> i64 {
    let scaled = weight * f64::from(1 << WEIGHT_BITS);
    // With a whole half, the sum for the number just below a half would round up to 1.
    (scaled + 0.5f64.next_down().copysign(scaled)) as i64
}

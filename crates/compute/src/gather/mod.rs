//! The gather kernel, in which each output element comes from input coordinates that are linear in its index.
//!
//! That covers cropping, padding, flipping, transposing, broadcasting and rotating. Coordinates are integers or
//! fixed-point numbers, so the CPU and every GPU pick the same voxels. A gather that is a plain copy of a box is run by
//! `boxed`, and any other by `sampled`.

mod boxed;
mod kernel;
mod sampled;

pub use kernel::{Coordinate, FRACTION_BITS, Gather, Sampling};

use crate::tensor::{Buffers, Tensor};
use boxed::BoxCopy;

/// Runs a gather on `input`. The result has the kernel's output shape, and the dtype of [`Gather::output_dtype`].
pub fn gather(input: &Tensor, kernel: &Gather, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(kernel.output_dtype(input.dtype()), &kernel.output_shape, buffers);
    gather_into(input, kernel, out.bytes_mut());
    out
}

/// Runs a gather into `out`, which must have the size and the alignment of the result.
pub(crate) fn gather_into(input: &Tensor, kernel: &Gather, out: &mut [u8]) {
    if let Some(box_copy) = BoxCopy::of(kernel) {
        box_copy.run(input, kernel, out);
        return;
    }
    match kernel.sampling {
        Sampling::Nearest => sampled::nearest(input, kernel, out),
        Sampling::Linear => sampled::linear(input, kernel, out),
    }
}

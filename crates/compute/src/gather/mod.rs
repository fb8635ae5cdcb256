//! The gather kernel, in which each output element comes from input coordinates that are linear in its index.
//!
//! That covers cropping, padding, flipping, transposing, broadcasting and rotating. Coordinates are integers or
//! fixed-point numbers, so the CPU and every GPU pick the same voxels. A gather that is a plain copy of a box is run by
//! `boxed`, a rotation or a [`WarpedGather`] in `tiles`, and any other by `sampled`.

mod boxed;
mod displacement;
mod kernel;
mod sampled;
#[cfg(test)]
mod tests;
mod tiled_linear;
mod tiled_nearest;
mod tiles;
mod warped;

pub use kernel::{Coordinate, FRACTION_BITS, Gather, Sampling};
pub use warped::{Displacement, WarpedGather};

use crate::simd::Isa;
use crate::tensor::{Buffers, Tensor};
use boxed::BoxCopy;
use tiles::TileWalk;

/// Runs a gather on `input`. The result has the kernel's output shape, and the dtype of [`Gather::output_dtype`].
pub fn gather(input: &Tensor, kernel: &Gather, buffers: &dyn Buffers) -> Tensor {
    gather_with(Isa::best(), input, kernel, buffers)
}

/// As [`gather`], with a given instruction set.
pub(crate) fn gather_with(isa: Isa, input: &Tensor, kernel: &Gather, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(kernel.output_dtype(input.dtype()), &kernel.output_shape, buffers);
    gather_into(isa, input, kernel, out.bytes_mut());
    out
}

/// Runs a gather into `out`, which must have the size and the alignment of the result.
pub(crate) fn gather_into(isa: Isa, input: &Tensor, kernel: &Gather, out: &mut [u8]) {
    if let Some(box_copy) = BoxCopy::of(kernel) {
        box_copy.run(input, kernel, out);
    } else if tiles::suits(kernel) {
        gather_in_tiles(input, &TileWalk::new(isa, kernel, None), kernel, None, out);
    } else {
        match kernel.sampling {
            Sampling::Nearest => sampled::nearest(input, kernel, out),
            Sampling::Linear => sampled::linear(input, kernel, out),
        }
    }
}

/// Runs a warped gather on `input`. The result has the shape and the dtype that its plain gather would give.
pub(crate) fn warped_gather(isa: Isa, input: &Tensor, kernel: &WarpedGather, buffers: &dyn Buffers) -> Tensor {
    let WarpedGather { gather, clip, displacement } = kernel;
    let mut out = Tensor::scratch(gather.output_dtype(input.dtype()), &gather.output_shape, buffers);
    gather_in_tiles(input, &TileWalk::new(isa, gather, displacement.as_ref()), gather, *clip, out.bytes_mut());
    out
}

fn gather_in_tiles(input: &Tensor, walk: &TileWalk, kernel: &Gather, clip: Option<[f32; 2]>, out: &mut [u8]) {
    match kernel.sampling {
        Sampling::Nearest => tiled_nearest::run(input, walk, kernel.fill, out),
        Sampling::Linear => tiled_linear::run(input, walk, clip, kernel.fill, out),
    }
}

//! The window kernel, in which each output combines a span of inputs along one axis. The inputs of an output are called
//! its *taps*.
//!
//! It implements `any`, all pooling, and every resize that interpolates. Several axes take one kernel each. A blend of
//! bytes is run in fixed point by `bytes`, and everything else in float32 by `floats`. For most blends of floats, `blend`
//! gives the same result sooner.

mod blend;
mod bytes;
mod floats;
mod kernel;

use alloc::vec::Vec;

pub use kernel::{Window, WindowOp};

use crate::simd::Isa;
use crate::tensor::{Buffers, Fresh, Tensor};
use blend::Blend;

/// Runs a window kernel on `input`. The result has [`Window::output_shape`] and [`Window::output_dtype`].
pub fn window(isa: Isa, input: &Tensor, kernel: &Window, buffers: &dyn Buffers) -> Tensor {
    if kernel.op == WindowOp::BlendBytes {
        bytes::blend(isa, input, kernel, buffers)
    } else if let Some(blend) = Blend::of(kernel) {
        blend.run(isa, input, kernel, buffers)
    } else {
        floats::combine(isa, input, kernel, buffers)
    }
}

/// Pools `input` with `op` along several axes, the first axis first. `spans` has an entry for each axis: what
/// [`Window::spans`] holds, or `None` to leave that axis as it is.
pub fn pool(isa: Isa, mut input: Tensor, op: WindowOp, spans: Vec<Option<Vec<[usize; 2]>>>) -> Tensor {
    for (axis, spans) in spans.into_iter().enumerate() {
        if let Some(spans) = spans {
            input = window(isa, &input, &Window::new(op, input.shape(), axis, spans), &Fresh);
        }
    }
    input
}

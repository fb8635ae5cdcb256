//! Array kernels that give the same bytes on every processor.
//!
//! A recipe lowers to a [`Graph`] of four kernels: [`Gather`], an element-wise [`Op`] program, a reduction to
//! [`Moments`], and [`Window`]. This crate runs them on the CPU. It knows nothing of files, samples or steps.

#![no_std]

extern crate alloc;

mod dtype;
mod gather;
mod graph;
mod histogram;
mod map;
mod mode;
mod position;
mod reduce;
mod simd;
pub mod strided;
mod tensor;
mod window;

pub use dtype::{DType, Element};
pub use gather::{Coordinate, FRACTION_BITS, Gather, Sampling, gather};
pub use graph::{Evaluation, Graph, Kernel, Node, Probe, ValueId};
pub use histogram::Histogram;
pub use map::{Op, Scalar, Slot, map};
pub use mode::mode_pool;
pub use position::{Position, standard_normal, unit_uniform};
pub use reduce::{Moments, moments};
pub use simd::Isa;
pub use tensor::{Buffers, Fresh, Tensor};
pub use window::{Window, WindowOp, pool, window};

#[doc(hidden)]
pub use half::f16;

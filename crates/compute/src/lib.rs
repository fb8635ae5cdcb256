//! Array kernels that give the same bytes on every processor.
//!
//! A recipe lowers to a [`Graph`] of a few kernels: [`Gather`], [`Take`] and [`join`] move elements, an [`Op`] program
//! and [`convert`] change each one, a reduction gives [`Moments`], and [`Window`] filters along an axis. This crate
//! runs them on the CPU. It knows nothing of files, samples or steps.

#![no_std]

extern crate alloc;

mod arrange;
mod checksum;
mod convert;
mod dtype;
mod filter;
mod gather;
mod graph;
mod histogram;
mod map;
mod mode;
mod position;
mod reduce;
mod select;
mod simd;
pub mod strided;
mod tensor;
mod transpose;
mod window;

pub use arrange::{Take, join, take};
pub use checksum::fold_crc32c;
pub use convert::{as_stored, convert, element_bytes};
pub use dtype::{DType, Element};
pub use filter::{Filter, Taps, WEIGHT_BITS, nearest_indices};
pub use gather::{Coordinate, FRACTION_BITS, Gather, Sampling, gather};
pub use graph::{Evaluation, Graph, Kernel, Node, ValueId};
pub use histogram::Histogram;
pub use map::{Groups, Op, Scalar, Slot, map};
pub use mode::mode_pool;
pub use position::{Position, fill_normal, standard_normal, unit_uniform};
pub use reduce::{Moments, Probe, moments, reduce};
pub use select::{find_set, percentiles};
pub use simd::Isa;
pub use tensor::{Buffers, Fresh, Tensor};
pub use window::{Window, WindowOp, pool, window};

#[doc(hidden)]
pub use half::f16;

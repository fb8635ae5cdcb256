//! Array kernels that give the same bytes on every processor.
//!
//! A recipe is compiled to a [`Graph`] of a few kernels. [`Gather`], [`Take`] and [`join`] move elements, an [`Op`]
//! program and [`convert`] change each one, a reduction gives [`Moments`], and [`Window`] filters along an axis. This
//! crate runs them on the CPU, on arrays that are [`Tensor`]s. It knows nothing of files, samples or steps, and needs
//! an allocator but not the standard library.
//!
//! The bytes are the same everywhere because vector code has a fixed number of lanes, sums follow index order,
//! transcendental functions come from `libm` or are our own series, and a NaN that arithmetic makes is always written
//! with the same bits.

#![no_std]

extern crate alloc;

mod arrange;
mod checksum;
mod convert;
mod dtype;
mod elementary;
mod filter;
mod gather;
#[doc(hidden)]
pub mod generate;
mod graph;
mod histogram;
mod ids;
mod intensity;
mod map;
mod memory;
mod mode;
mod moments;
mod op;
mod pair;
#[doc(hidden)]
pub mod parts;
mod position;
mod program;
mod recolour;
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
pub use gather::{Coordinate, Displacement, FRACTION_BITS, Gather, Sampling, WarpedGather, gather};
pub use graph::{Evaluation, Graph, Kernel, Node, ValueId};
pub use histogram::Histogram;
pub use ids::{nearest_id, snap_to_ids};
pub use map::map;
pub use mode::mode_pool;
pub use moments::Moments;
pub use op::{Groups, Op, Scalar, Slot};
pub use pair::PairOp;
pub use position::{Position, fill_normal, standard_normal, unit_uniform};
pub use recolour::{ColourChange, Recolour};
pub use reduce::{Probe, moments, reduce};
pub use select::{find_set, percentiles};
pub use simd::Isa;
pub use tensor::{Buffers, Fresh, Tensor};
pub use window::{Window, WindowOp, pool, window};

// These are for patchlens's other crates, and may change.
#[cfg(feature = "std")]
#[doc(hidden)]
pub use memory::catch_out_of_memory;
#[doc(hidden)]
pub use memory::{OutOfMemory, reserved, zeroed};
#[doc(hidden)]
pub use moments::Measured;

// `with_element!` names this type in its callers' crates.
#[doc(hidden)]
pub use half::f16;

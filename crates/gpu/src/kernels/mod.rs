//! The GPU versions of the kernels in `patchlens-compute`. Each kernel is a method of [`Recorder`] in `name.rs`, which
//! records its dispatches page by page, and `name.wgsl` holds its shaders. A page is one of the buffers that an array
//! is split into, so that each fits one binding.
//!
//! A dispatch binds one page of input, one page of output, and a *job*: a small buffer of 32-bit words that holds the
//! dispatch's parameters. A kernel whose output page may depend on any input page is dispatched once for each pair of
//! pages, and each dispatch adds the part that comes from its own input page.

mod arrange;
mod convert;
mod gather;
mod map;
mod pair;
mod pipelines;
mod recolour;
mod recorder;
mod reduce;
mod window;

pub(crate) use pipelines::Pipelines;
pub(crate) use recolour::submit_recolour;
pub(crate) use recorder::{KernelContext, Recorder};
pub(crate) use reduce::{MOMENTS_BYTES, decode_moments};

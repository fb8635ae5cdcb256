//! Everything that runs on the GPU.
//!
//! An [`Evaluator`] runs a graph of `patchlens-compute` kernels, each of which has a counterpart in WGSL here. Two
//! renderers draw slices and volumes for the viewer, on WebGPU or WebGL2. This crate knows nothing of a recipe's steps.

mod context;
mod evaluator;
mod kernels;
mod picture;
mod render;
mod slices;
mod tensor;
mod volume;

pub use context::{Error, Gpu};
pub use evaluator::{Evaluator, GpuEvaluation, Limits};
pub use picture::GpuPicture;
pub use slices::{Channel, Layer, Panel, SliceRenderer, Texels};
pub use tensor::GpuTensor;
pub use volume::{VolumeRenderer, VolumeTexture, VolumeView};

/// How far the GPU's float32 results may be from the CPU's, as a fraction of the largest magnitude among them. The CPU
/// sums in float64 and the GPU in float32, and WGSL allows division to be out by 2.5 units in the last place. Ids,
/// masks and positions are exact.
pub const TOLERANCE: f32 = 1e-5;

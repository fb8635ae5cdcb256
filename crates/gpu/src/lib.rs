//! The GPU: a WGSL twin of each kernel in `patchlens-compute`, and the renderers of slices and of volumes. It knows no steps.

mod context;
mod evaluator;
mod kernels;
mod slices;
mod solid;
mod tensor;

pub use context::{Error, Gpu};
pub use evaluator::{Evaluator, GpuEvaluation, Limits};
pub use slices::{Layer, Panel, Picture, SliceRenderer, Texels};
pub use solid::{Look, Solid, SolidRenderer};
pub use tensor::GpuTensor;

/// How far the GPU's float32 results may be from the CPU's, as a share of the largest magnitude among them. The
/// CPU sums in float64 and the GPU in float32, and WGSL allows division to be out by 2.5 units in the last place.
/// Ids, masks and positions are exact.
pub const TOLERANCE: f32 = 1e-5;

//! The interface through which something other than the CPU computes an example. It keeps this crate free of wgpu.

use patchlens_compute::{Graph, Tensor, ValueId};

/// Something other than the CPU, such as a GPU, that can evaluate a graph of kernels.
pub trait Device: Sync {
    /// Evaluates the `wanted` nodes and returns their values as flat tensors. An input that they do not need may be
    /// `None`.
    fn evaluate(&self, graph: &Graph, inputs: Vec<Option<Tensor>>, wanted: &[ValueId]) -> Result<Vec<Tensor>, String>;
}

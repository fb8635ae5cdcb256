//! The GPU of `patchlens run --device gpu`, as a device that all of an epoch's threads can use.

use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow};
use patchlens_compute::{Graph, Tensor, ValueId};
use patchlens_gpu::{Evaluator, Gpu};
use patchlens_recipe::Device;

/// A GPU that threads use one at a time, which bounds its memory use. They still read their samples in parallel.
pub(super) struct SharedGpu {
    evaluator: Mutex<Evaluator>,
    gpu: Gpu,
}

impl SharedGpu {
    pub(super) fn open() -> Result<Self> {
        let gpu = pollster::block_on(Gpu::headless())
            .map_err(|error| anyhow!("{error}; install a Vulkan driver, or use --device cpu"))?;
        Ok(Self { evaluator: Mutex::new(Evaluator::new(&gpu)), gpu })
    }

    pub(super) fn name(&self) -> String {
        self.gpu.name()
    }
}

impl Device for SharedGpu {
    fn evaluate(&self, graph: &Graph, inputs: Vec<Option<Tensor>>, wanted: &[ValueId]) -> Result<Vec<Tensor>, String> {
        let evaluator = self.evaluator.lock().unwrap_or_else(PoisonError::into_inner);
        pollster::block_on(evaluator.evaluate(graph, inputs, wanted))
            .map_err(|error| format!("{error}; try --device cpu"))
    }
}

//! The CPU as the device on which the steps are held against their fixtures.

use std::borrow::Cow;

use patchlens_compute::{Fresh, Graph, Isa, Tensor, ValueId};

use crate::steps::Device;

pub struct Cpu;

impl Device for Cpu {
    const EXTRA_TOLERANCE: f32 = 0.0;

    async fn evaluate(&self, graph: &Graph, inputs: Vec<Option<Tensor>>, wanted: &[ValueId]) -> Vec<Tensor> {
        let borrowed = inputs.iter().map(|input| input.as_ref().map(Cow::Borrowed)).collect();
        graph.evaluate(Isa::best(), borrowed, wanted, &Fresh, |_| {}).values
    }
}

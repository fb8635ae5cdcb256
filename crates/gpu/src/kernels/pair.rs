//! Dispatching the element-wise kernel that has a second input. Its shader is in `pair.wgsl`.

use patchlens_compute::{Op, PairOp};

use super::map::append_program;
use super::pipelines::Shader;
use super::recorder::{Binding, Dispatch, Recorder};
use crate::tensor::GpuTensor;

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::Node::MapPair`]. A dispatch has only one input, so the output
    /// starts as a copy of `second`.
    pub(crate) fn map_pair(&mut self, first: &GpuTensor, second: &GpuTensor, program: &[Op], op: PairOp) -> GpuTensor {
        let output = self.map(second, &[]);
        // These are the op's number among the `PAIR_` constants of `pair.wgsl`, and its operand.
        let mut parameters = match op {
            PairOp::AddScaled(factor) => vec![0, factor.to_bits()],
            PairOp::Multiply => vec![1, 0],
        };
        append_program(&mut parameters, program);
        for (input_page, output_page) in first.pages.iter().zip(output.pages.iter()) {
            self.record(Dispatch {
                shader: Shader::Pair,
                invocations: output_page.elements.len(),
                input_dtype: first.dtype,
                input: Binding::of(input_page),
                output: Binding::of(output_page),
                parameters: &parameters,
            });
        }
        output
    }
}

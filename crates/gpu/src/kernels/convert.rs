//! Dispatching the kernel that converts an array to another dtype. Its shader is in `convert.wgsl`.

use patchlens_compute::DType;

use super::pipelines::Shader;
use super::recorder::{Binding, Dispatch, Recorder, to_words, word_count};
use crate::tensor::GpuTensor;

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::convert`].
    pub(crate) fn convert(&mut self, input: &GpuTensor, dtype: DType) -> GpuTensor {
        let output = self.new_output(dtype, input.len);
        let parameters = to_words(&[dtype.kind() as usize, dtype.size_bytes()]);
        for (input_page, output_page) in input.pages.iter().zip(output.pages.iter()) {
            self.record(Dispatch {
                shader: Shader::Convert,
                invocations: word_count(output_page.elements.len(), dtype),
                input_dtype: input.dtype,
                input: Binding::of(input_page),
                output: Binding::of(output_page),
                parameters: &parameters,
            });
        }
        output
    }
}

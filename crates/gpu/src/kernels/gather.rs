//! Dispatching the gather kernel, which crops, pads, flips, transposes and rotates. Its shaders are in `gather.wgsl`.

use patchlens_compute::{Gather, Sampling};

use super::arrange::fill_words;
use super::pipelines::Shader;
use super::recorder::{Recorder, to_words};
use crate::tensor::GpuTensor;

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::gather`].
    pub(crate) fn gather(&mut self, input: &GpuTensor, gather: &Gather) -> GpuTensor {
        let output = self.new_output(gather.output_dtype(input.dtype), gather.output_shape.iter().product());
        let shader = match gather.sampling {
            Sampling::Nearest => Shader::Nearest,
            Sampling::Linear => Shader::Linear,
        };
        self.record_page_pairs(shader, input, &output, &parameters(gather));
        output
    }
}

/// Lays a gather out as the words that `gather.wgsl` reads.
fn parameters(gather: &Gather) -> Vec<u32> {
    let output_rank = gather.output_shape.len();
    let input_rank = gather.coordinates.len();
    let mut words = fill_words(gather.fill);
    words.extend(to_words(&[output_rank, input_rank]));
    words.extend(to_words(&gather.output_shape));
    for (axis, stride) in gather.coordinates.iter().zip(gather.input_strides()) {
        words.extend([axis.len as u32, stride as u32, axis.fractional.into(), axis.origin as u32]);
        words.extend(axis.steps.iter().map(|&step| step as u32));
    }
    words
}

//! Dispatching the gather kernel, which crops, pads, flips, transposes and rotates. Its shaders are in `gather.wgsl`.

use patchlens_compute::{Coordinate, Displacement, Gather, Sampling, WarpedGather};

use super::arrange::fill_words;
use super::pipelines::Shader;
use super::recorder::{Recorder, to_words};
use crate::tensor::GpuTensor;

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::gather`].
    pub(crate) fn gather(&mut self, input: &GpuTensor, gather: &Gather) -> GpuTensor {
        self.record_gather(input, gather, &parameters(gather, None, None))
    }

    /// Records a gather that may clip its elements and displace its coordinates.
    pub(crate) fn warped_gather(&mut self, input: &GpuTensor, kernel: &WarpedGather) -> GpuTensor {
        let WarpedGather { gather, clip, displacement } = kernel;
        self.record_gather(input, gather, &parameters(gather, *clip, displacement.as_ref()))
    }

    fn record_gather(&mut self, input: &GpuTensor, gather: &Gather, parameters: &[u32]) -> GpuTensor {
        let output = self.new_output(gather.output_dtype(input.dtype), gather.output_shape.iter().product());
        let shader = match gather.sampling {
            Sampling::Nearest => Shader::Nearest,
            Sampling::Linear => Shader::Linear,
        };
        self.record_page_pairs(shader, input, &output, parameters);
        output
    }
}

/// Lays a gather out as the words that `gather.wgsl` reads.
fn parameters(gather: &Gather, clip: Option<[f32; 2]>, displacement: Option<&Displacement>) -> Vec<u32> {
    let output_rank = gather.output_shape.len();
    let input_rank = gather.coordinates.len();
    let mut words = fill_words(gather.fill);
    words.extend(to_words(&[output_rank, input_rank]));
    words.extend([u32::from(displacement.is_some()), u32::from(clip.is_some())]);
    words.extend(clip.unwrap_or_default().map(f32::to_bits));
    words.extend(to_words(&gather.output_shape));
    for (axis, stride) in gather.coordinates.iter().zip(gather.input_strides()) {
        add_axis(&mut words, axis, stride);
    }
    if let Some(Displacement { lattice, vectors }) = displacement {
        // The shader finds a node from the lattice's lengths, and so needs no strides.
        for axis in lattice {
            add_axis(&mut words, axis, 0);
        }
        words.extend(vectors.as_flattened().iter().map(|&component| component as u32));
    }
    words
}

/// Adds the record of an axis.
fn add_axis(words: &mut Vec<u32>, axis: &Coordinate, stride: usize) {
    words.extend([axis.len as u32, stride as u32, axis.fractional.into(), axis.origin as u32]);
    words.extend(axis.steps.iter().map(|&step| step as u32));
}

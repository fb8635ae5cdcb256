//! The gather kernel's dispatches.

use patchlens_compute::{Gather, Sampling};

use super::{Recorder, words};
use crate::GpuTensor;

impl Recorder<'_> {
    pub(crate) fn gather(&mut self, input: &GpuTensor, gather: &Gather) -> GpuTensor {
        let output = self.zeros(gather.output_dtype(input.dtype), gather.output_shape.iter().product());
        let mut words =
            words(&[&[gather.output_shape.len(), gather.coordinates.len()], &gather.output_shape[..]].concat());
        for (axis, stride) in gather.coordinates.iter().zip(gather.input_strides()) {
            words.extend([axis.len as u32, stride as u32, axis.fractional.into(), axis.origin as u32]);
            words.extend(axis.steps.iter().map(|&step| step as u32));
        }
        let shader = if gather.sampling == Sampling::Linear { "linear" } else { "nearest" };
        self.for_each_pair(shader, input, &output, gather.fill, &words);
        output
    }
}

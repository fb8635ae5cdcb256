//! The conversion kernel's dispatches.

use patchlens_compute::DType;

use super::{Dispatch, Recorder, bound, word_count, words};
use crate::GpuTensor;

impl Recorder<'_> {
    pub(crate) fn convert(&mut self, input: &GpuTensor, dtype: DType) -> GpuTensor {
        let (output, words) = (self.zeros(dtype, input.len), &words(&[dtype.kind() as usize, dtype.size_bytes()]));
        for (from, to) in input.pages.iter().zip(output.pages.iter()) {
            let invocations = word_count(to.elements.len(), dtype);
            self.dispatch(Dispatch {
                shader: "convert",
                invocations,
                dtype: input.dtype,
                input: bound(from),
                output: bound(to),
                words,
            });
        }
        output
    }
}

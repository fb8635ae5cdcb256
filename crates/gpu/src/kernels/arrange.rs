//! Dispatching the kernels that rearrange elements along one axis: `take` picks them by a list, and `join` concatenates
//! arrays. Their shaders are in `arrange.wgsl`. A page is one of the buffers that a [`GpuTensor`] is split into.

use patchlens_compute::Take;

use super::pipelines::Shader;
use super::recorder::{Binding, Dispatch, Recorder, to_words, word_count};
use crate::context::WORD_BYTES;
use crate::tensor::GpuTensor;

/// Where one part of a join goes. The output is a series of equal rows, and each part supplies a stretch of every row.
struct PartLayout {
    /// The elements in a row of the output.
    row_len: usize,
    /// Where in a row this part's stretch starts.
    start: usize,
    /// The elements in this part's stretch.
    len: usize,
}

impl PartLayout {
    /// The index in the output of the part's element number `index`.
    fn output_index(&self, index: usize) -> usize {
        index / self.len * self.row_len + self.start + index % self.len
    }
}

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::take`].
    pub(crate) fn take(&mut self, input: &GpuTensor, take: &Take) -> GpuTensor {
        let output = self.new_output(input.dtype, take.output_shape().iter().product());
        let mut parameters = fill_words(take.fill);
        parameters.extend(to_words(&[take.input_shape[take.axis], take.indices.len(), take.inner()]));
        parameters.extend_from_slice(&take.indices);
        self.record_page_pairs(Shader::Take, input, &output, &parameters);
        output
    }

    /// Records the GPU version of [`patchlens_compute::join`].
    pub(crate) fn join(&mut self, parts: &[GpuTensor], outer: usize) -> GpuTensor {
        let output = self.new_output(parts[0].dtype, parts.iter().map(|part| part.len).sum());
        let row_len = output.len / outer.max(1);
        let mut start = 0;
        for part in parts.iter().filter(|part| part.len > 0) {
            let layout = PartLayout { row_len, start, len: part.len / outer };
            self.record_part(part, &layout, &output);
            start += layout.len;
        }
        output
    }

    /// Copies one part of a join into `output`. Each of its pages is dispatched only over the output words that the
    /// page can write to.
    fn record_part(&mut self, part: &GpuTensor, layout: &PartLayout, output: &GpuTensor) {
        let dtype = output.dtype;
        for input_page in part.pages.iter() {
            let reach_start = layout.output_index(input_page.elements.start);
            let reach_end = layout.output_index(input_page.elements.end - 1) + 1;
            for output_page in output.pages.iter() {
                let elements = &output_page.elements;
                let within_page = |index: usize| index.clamp(elements.start, elements.end) - elements.start;
                let first = within_page(reach_start);
                let end = within_page(reach_end);
                if first >= end {
                    continue;
                }
                let first_word = first * dtype.size_bytes() / WORD_BYTES;
                // A join never uses its fill value, but the parameters must start with one.
                let mut parameters = fill_words([0; 8]);
                parameters.extend(to_words(&[layout.row_len, layout.start, layout.len, first_word]));
                self.record(Dispatch {
                    shader: Shader::Join,
                    invocations: word_count(end, dtype) - first_word,
                    input_dtype: dtype,
                    input: Binding::of(input_page),
                    output: Binding::of(output_page),
                    parameters: &parameters,
                });
            }
        }
    }

    /// Runs a shader on each word of the output, once for each page of the input.
    pub(super) fn record_page_pairs(
        &mut self,
        shader: Shader,
        input: &GpuTensor,
        output: &GpuTensor,
        parameters: &[u32],
    ) {
        for output_page in output.pages.iter() {
            let dispatch_from = |input_binding| Dispatch {
                shader,
                invocations: word_count(output_page.elements.len(), output.dtype),
                input_dtype: input.dtype,
                input: input_binding,
                output: Binding::of(output_page),
                parameters,
            };
            for input_page in input.pages.iter() {
                self.record(dispatch_from(Binding::of(input_page)));
            }
            // An empty input has no page, but its output must still be filled. Any buffer will do as the input.
            if input.pages.is_empty() {
                self.record(dispatch_from(Binding { buffer: self.slots, elements: 0..0 }));
            }
        }
    }
}

/// The two words of a fill value, with which the parameters of a take, a join and a gather all start.
pub(super) fn fill_words(fill: [u8; 8]) -> Vec<u32> {
    bytemuck::cast::<_, [u32; 2]>(fill).to_vec()
}

//! The dispatches of the kernels that pick and join.

use patchlens_compute::Take;

use super::{Dispatch, Recorder, bound, word_count, words};
use crate::GpuTensor;

impl Recorder<'_> {
    pub(crate) fn take(&mut self, input: &GpuTensor, take: &Take) -> GpuTensor {
        let output = self.zeros(input.dtype, take.output_shape().iter().product());
        let lens = words(&[take.input_shape[take.axis], take.indices.len(), take.inner()]);
        self.for_each_pair("take", input, &output, take.fill, &[lens, take.indices.clone()].concat());
        output
    }

    pub(crate) fn join(&mut self, parts: &[&GpuTensor], outer: usize) -> GpuTensor {
        let output = self.zeros(parts[0].dtype, parts.iter().map(|part| part.len).sum());
        let (dtype, run_len, mut start) = (output.dtype, output.len / outer.max(1), 0);
        for part in parts.iter().filter(|part| part.len > 0) {
            let own_len = part.len / outer;
            let place = |index: usize| index / own_len * run_len + start + index % own_len;
            for (from, to) in part.pages.iter().flat_map(|from| output.pages.iter().map(move |to| (from, to))) {
                let [first, end] = [place(from.elements.start), place(from.elements.end - 1) + 1]
                    .map(|index| index.clamp(to.elements.start, to.elements.end) - to.elements.start);
                if first < end {
                    let first_word = first * dtype.size_bytes() / 4;
                    let (invocations, words) =
                        (word_count(end, dtype) - first_word, &words(&[0, 0, run_len, start, own_len, first_word]));
                    self.dispatch(Dispatch {
                        shader: "join",
                        invocations,
                        dtype,
                        input: bound(from),
                        output: bound(to),
                        words,
                    });
                }
            }
            start += own_len;
        }
        output
    }

    /// Runs a shader on each word of the output, once for each page of the input.
    pub(super) fn for_each_pair(
        &mut self,
        shader: &str,
        input: &GpuTensor,
        output: &GpuTensor,
        fill: [u8; 8],
        rest: &[u32],
    ) {
        let words = &[&bytemuck::cast::<_, [u32; 2]>(fill), rest].concat();
        for to in output.pages.iter() {
            let invocations = word_count(to.elements.len(), output.dtype);
            // An empty input has no page, and its output is all fill.
            let nothing = input.pages.is_empty().then_some((self.slots, 0..0));
            for from in input.pages.iter().map(bound).chain(nothing) {
                self.dispatch(Dispatch {
                    shader,
                    invocations,
                    dtype: input.dtype,
                    input: from,
                    output: bound(to),
                    words,
                });
            }
        }
    }
}

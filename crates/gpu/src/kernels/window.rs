//! Dispatching the window kernel, which pools, filters and resizes along one axis. Its shader is in `window.wgsl`.
//!
//! Each output combines a span of inputs, which are called its taps. An output may be built up over several passes.

use std::ops::Range;

use patchlens_compute::{DType, Window, WindowOp};

use super::pipelines::Shader;
use super::recorder::{Binding, Dispatch, Recorder, to_words};
use crate::tensor::{GpuTensor, Page};

/// Some drivers silently cut a long loop short, so a window's taps are taken this many at a time.
const TAPS_PER_PASS: usize = 4096;

/// The number of words before the table of spans, and the number for each span in that table. `window.wgsl` has the
/// same constants.
const HEADER_WORDS: usize = 8;
const SPAN_WORDS: usize = 3;

/// One dispatch towards a page of the output. It adds the taps from `first_tap` on that lie in one page of the input.
struct Pass<'a> {
    first_tap: usize,
    input_page: &'a Page,
}

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::window`].
    pub(crate) fn window(&mut self, input: &GpuTensor, window: &Window) -> GpuTensor {
        // A blend of bytes accumulates its sums in uint32, and is converted to uint8 after the last pass.
        let blends_bytes = window.op == WindowOp::BlendBytes;
        let sum_dtype = if blends_bytes { DType::Uint32 } else { DType::Float32 };
        let output = self.new_output(sum_dtype, window.output_shape().iter().product());

        let table = span_table(window);
        let most_taps = window.spans.iter().map(|[first, end]| end - first).max().unwrap_or(0);
        for output_page in output.pages.iter() {
            let passes = passes(input, input_reach(window, &output_page.elements), most_taps);
            for (number, pass) in passes.iter().enumerate() {
                let is_first = number == 0;
                let is_last = number + 1 == passes.len();
                let header: [usize; HEADER_WORDS] = [
                    window.op as usize,
                    window.input_shape[window.axis],
                    window.spans.len(),
                    window.inner(),
                    pass.first_tap,
                    pass.first_tap + TAPS_PER_PASS,
                    is_first.into(),
                    is_last.into(),
                ];
                let mut parameters = to_words(&header);
                parameters.extend_from_slice(&table);
                self.record(Dispatch {
                    shader: Shader::Window,
                    invocations: output_page.elements.len(),
                    input_dtype: input.dtype,
                    input: Binding::of(pass.input_page),
                    output: Binding::of(output_page),
                    parameters: &parameters,
                });
            }
        }
        if blends_bytes { self.convert(&output, DType::Uint8) } else { output }
    }
}

/// The parameters after the header: each span's first input, its end and the word at which its weights begin, and then
/// all the weights.
fn span_table(window: &Window) -> Vec<u32> {
    let mut table = Vec::new();
    let mut weights_start = HEADER_WORDS + SPAN_WORDS * window.spans.len();
    for &[first, end] in &window.spans {
        table.extend(to_words(&[first, end, weights_start]));
        weights_start += end - first;
    }
    table.extend(window.weights.iter().map(|weight| weight.to_bits()));
    table
}

/// The input elements on which `outputs` may depend: all that share their indices along the axes before the window's.
fn input_reach(window: &Window, outputs: &Range<usize>) -> Range<usize> {
    let input_block_len = window.input_shape[window.axis] * window.inner();
    let output_block_len = window.spans.len() * window.inner();
    let first_block = outputs.start / output_block_len;
    let end_block = outputs.end.div_ceil(output_block_len);
    first_block * input_block_len..end_block * input_block_len
}

/// The passes that together read up to `tap_count` taps for each output, from the pages that overlap `reach`.
fn passes(input: &GpuTensor, reach: Range<usize>, tap_count: usize) -> Vec<Pass<'_>> {
    let mut passes = Vec::new();
    for first_tap in (0..tap_count).step_by(TAPS_PER_PASS) {
        for input_page in input.pages.iter() {
            if input_page.elements.start < reach.end && reach.start < input_page.elements.end {
                passes.push(Pass { first_tap, input_page });
            }
        }
    }
    passes
}

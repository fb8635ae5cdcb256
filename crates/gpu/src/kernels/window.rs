//! The separable kernel's dispatches.

use patchlens_compute::{DType, Window, WindowOp};

use super::{Dispatch, Recorder, bound, words};
use crate::GpuTensor;

/// Some drivers cut a long loop short without a word, so a window's taps are taken this many at a time.
const TAPS_PER_PASS: usize = 4096;
const HEADER_WORDS: usize = 8;

impl Recorder<'_> {
    pub(crate) fn window(&mut self, input: &GpuTensor, window: &Window) -> GpuTensor {
        // A sum of bytes needs a whole word until its last pass.
        let is_bytes = window.op == WindowOp::BlendBytes;
        let output =
            self.zeros(if is_bytes { DType::Uint32 } else { DType::Float32 }, window.output_shape().iter().product());
        let (len, count, inner) = (window.input_shape[window.axis], window.spans.len(), window.inner());
        let (mut table, mut weights_at) = (Vec::new(), HEADER_WORDS + 3 * count);
        for &[first, end] in &window.spans {
            table.extend(words(&[first, end, weights_at]));
            weights_at += end - first;
        }
        table.extend(window.weights.iter().map(|weight| weight.to_bits()));

        let taps = window.spans.iter().map(|[first, end]| end - first).max().unwrap_or(0);
        for to in output.pages.iter() {
            let reach = to.elements.start / (count * inner) * len * inner
                ..to.elements.end.div_ceil(count * inner) * len * inner;
            let pages =
                input.pages.iter().filter(|page| page.elements.start < reach.end && reach.start < page.elements.end);
            let passes: Vec<_> =
                (0..taps).step_by(TAPS_PER_PASS).flat_map(|tap| pages.clone().map(move |page| (tap, page))).collect();
            for (n, &(tap, from)) in passes.iter().enumerate() {
                let (is_first, is_last) = (n == 0, n + 1 == passes.len());
                let header: [usize; HEADER_WORDS] =
                    [window.op as usize, len, count, inner, tap, tap + TAPS_PER_PASS, is_first.into(), is_last.into()];
                let (invocations, words) = (to.elements.len(), &[&words(&header), &table[..]].concat());
                self.dispatch(Dispatch {
                    shader: "window",
                    invocations,
                    dtype: input.dtype,
                    input: bound(from),
                    output: bound(to),
                    words,
                });
            }
        }
        if is_bytes { self.convert(&output, DType::Uint8) } else { output }
    }
}

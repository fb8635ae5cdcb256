//! The reduction's dispatches.

use patchlens_compute::{Groups, Probe};

use super::{Dispatch, MOMENTS_BYTES, Recorder, bound, map, words};
use crate::GpuTensor;
use crate::tensor::storage;

/// The elements that one invocation of `measure` reads, and the summaries that one of `merge` does.
const RUN: usize = 128;

impl Recorder<'_> {
    /// Each page is summarised in runs, and the summaries of each group are merged as a tree, into its slot.
    pub(crate) fn reduce(&mut self, input: &GpuTensor, probe: &Probe) {
        let (gpu, dtype, Groups { count, stride }) = (&self.evaluator.gpu, input.dtype, probe.groups);
        for page in input.pages.iter() {
            // A group's members are numbered in order. This many of them come before an element of the array.
            let before = |element: usize, group: usize| {
                element / (count * stride) * stride
                    + (element % (count * stride)).saturating_sub(group * stride).min(stride)
            };
            let (first, end) = (before(page.elements.start, count - 1), before(page.elements.end, 0));
            let words = &map::encode(words(&[count, stride, probe.skips_nan.into(), first, end]), &probe.program);
            let mut runs = (end - first).div_ceil(RUN);
            let mut summaries = storage(gpu, runs * count * MOMENTS_BYTES);
            let (invocations, output) = (runs * count, (&summaries, 0..runs * count));
            self.dispatch(Dispatch { shader: "measure", invocations, dtype, input: bound(page), output, words });
            loop {
                let fewer = runs.div_ceil(RUN);
                let (merged, first) = match fewer {
                    1 => (self.slots.clone(), probe.slot),
                    _ => (storage(gpu, fewer * count * MOMENTS_BYTES), 0),
                };
                let (input, output) = ((&summaries, 0..runs * count), (&merged, first..first + fewer * count));
                self.dispatch(Dispatch {
                    shader: "merge",
                    invocations: fewer * count,
                    dtype,
                    input,
                    output,
                    words: &[],
                });
                if fewer == 1 {
                    break;
                }
                (summaries, runs) = (merged, fewer);
            }
        }
    }
}

//! Dispatching the reduction, which measures the mean, spread and range of an array or of each group of its elements.
//! Its shaders are in `reduce.wgsl`.
//!
//! One shader summarises a few elements in each invocation. Another then merges those summaries as a tree, until each
//! group has one, which goes to the group's slot: its entry in the buffer of results. A group is the elements that
//! share an index along one axis, such as a channel, and those elements are its members.

use patchlens_compute::{DType, Groups, Moments, Probe};

use super::map::append_program;
use super::pipelines::Shader;
use super::recorder::{Binding, Dispatch, Recorder, to_words};
use crate::tensor::{GpuTensor, Page};

/// The size of `Moments` in `common.wgsl`.
pub(crate) const MOMENTS_BYTES: usize = 20;

/// The most elements, or summaries, that one invocation turns into one summary.
const FAN_IN: usize = 128;

/// A buffer of partial results, each of which is the moments of some members of one group.
struct Summaries {
    buffer: wgpu::Buffer,
    /// How many summaries each group has.
    per_group: usize,
}

impl Recorder<'_> {
    /// Records the GPU version of [`patchlens_compute::reduce`], for one probe.
    pub(crate) fn reduce(&mut self, input: &GpuTensor, probe: &Probe) {
        for page in input.pages.iter() {
            let summaries = self.measure_page(page, input.dtype, probe);
            self.merge_into_slots(summaries, input.dtype, probe);
        }
    }

    fn measure_page(&mut self, page: &Page, dtype: DType, probe: &Probe) -> Summaries {
        let groups = probe.groups;
        // This range of member numbers covers the page for every group. Before any given element, the last group has
        // the fewest members and the first group has the most.
        let first_member = members_before(page.elements.start, groups.count - 1, groups);
        let end_member = members_before(page.elements.end, 0, groups);
        let mut parameters = to_words(&[groups.count, groups.stride, probe.skips_nan.into(), first_member, end_member]);
        append_program(&mut parameters, &probe.program);

        let per_group = (end_member - first_member).div_ceil(FAN_IN);
        let summary_count = per_group * groups.count;
        let buffer = self.context.gpu.storage_buffer(summary_count * MOMENTS_BYTES);
        self.record(Dispatch {
            shader: Shader::Measure,
            invocations: summary_count,
            input_dtype: dtype,
            input: Binding::of(page),
            output: Binding { buffer: &buffer, elements: 0..summary_count },
            parameters: &parameters,
        });
        Summaries { buffer, per_group }
    }

    /// Merges each group's summaries with each other, and with what earlier pages have left in the group's slot.
    fn merge_into_slots(&mut self, mut summaries: Summaries, dtype: DType, probe: &Probe) {
        let group_count = probe.groups.count;
        while summaries.per_group > FAN_IN {
            let per_group = summaries.per_group.div_ceil(FAN_IN);
            let merged_count = per_group * group_count;
            let buffer = self.context.gpu.storage_buffer(merged_count * MOMENTS_BYTES);
            self.record_merge(&summaries, group_count, dtype, Binding { buffer: &buffer, elements: 0..merged_count });
            summaries = Summaries { buffer, per_group };
        }
        let slots = Binding { buffer: self.slots, elements: probe.slot..probe.slot + group_count };
        self.record_merge(&summaries, group_count, dtype, slots);
    }

    /// Records one level of the tree, with an invocation for each summary of `output`.
    fn record_merge(&mut self, summaries: &Summaries, group_count: usize, input_dtype: DType, output: Binding) {
        self.record(Dispatch {
            shader: Shader::Merge,
            invocations: output.elements.len(),
            input_dtype,
            input: Binding { buffer: &summaries.buffer, elements: 0..summaries.per_group * group_count },
            output,
            parameters: &[],
        });
    }
}

/// How many members of group number `group` come before the array's element number `element`.
fn members_before(element: usize, group: usize, groups: Groups) -> usize {
    // The groups take turns, each with `stride` elements in a row.
    let cycle_len = groups.count * groups.stride;
    let in_whole_cycles = element / cycle_len * groups.stride;
    let in_last_cycle = (element % cycle_len).saturating_sub(group * groups.stride).min(groups.stride);
    in_whole_cycles + in_last_cycle
}

/// Reads a slot that has been downloaded, which is laid out as `Moments` in `common.wgsl`.
pub(crate) fn decode_moments(bytes: &[u8; MOMENTS_BYTES]) -> Moments {
    let [count, floats @ ..]: [u32; 5] = bytemuck::pod_read_unaligned(bytes);
    if count == 0 {
        return Moments::EMPTY;
    }
    let [mean, squares, min, max] = floats.map(f32::from_bits);
    Moments { count: count.into(), mean: mean.into(), squares: squares.into(), min, max }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_before_agrees_with_counting_them() {
        let groups = Groups { count: 3, stride: 4 };
        for element in 0..30 {
            for group in 0..groups.count {
                let counted = (0..element).filter(|earlier| earlier / groups.stride % groups.count == group).count();
                assert_eq!(members_before(element, group, groups), counted);
            }
        }
    }
}

//! Measuring a value's mean, spread and range, for steps such as `normalise`. The results go into numbered slots of the
//! graph, which later ops read.

use patchlens_compute::{Groups, Kernel, Node, Op, Probe, Slot, Tensor, ValueId};

use super::Emitter;
use crate::plan::value::Value;
use crate::plan::value_error::ValueResult;

/// The most groups in one measurement. A group is a set of elements with its own statistics, such as a channel, and
/// takes one slot.
const MAX_GROUPS: usize = 1 << 20;

/// What a measurement does with NaN in a field that has no invalid value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum UndeclaredNan {
    /// It makes the mean and the spread NaN, as in NumPy.
    Counts,
    IsSkipped,
}

impl Emitter<'_> {
    /// Measures the valid elements of a value as they are at this point, and returns the slot of the first group.
    ///
    /// The pending ops stay pending: the measurement runs its own copy of them. So measurements of one base, before and
    /// after a clip for example, can share a single pass over it.
    pub(crate) fn measure(&mut self, value: &mut Value, groups: Groups) -> ValueResult<Slot> {
        self.measure_with(value, groups, UndeclaredNan::Counts)
    }

    /// As [`Self::measure`], for all of a value except its NaNs, whether the field declares them invalid or not.
    pub(crate) fn measure_without_nan(&mut self, value: &mut Value) -> ValueResult<Slot> {
        self.measure_with(value, Groups::ONE, UndeclaredNan::IsSkipped)
    }

    fn measure_with(&mut self, value: &mut Value, groups: Groups, nan: UndeclaredNan) -> ValueResult<Slot> {
        if groups.count > MAX_GROUPS {
            return Err(format!("has {} indices to measure apart, past the limit of {MAX_GROUPS}", groups.count).into());
        }
        self.emit_if_cast(value)?;
        let input = self.emit_geometry(value)?;
        let mut measured = value.clone();
        self.invalid_to_nan(&mut measured)?;
        let first_slot = self.graph.slot_count;
        let probe = Probe {
            program: measured.pending.ops.unwrap_or_default(),
            slot: first_slot,
            groups,
            skips_nan: measured.invalid.are_nan || nan == UndeclaredNan::IsSkipped,
        };

        let node = self.reduction_for(input, &probe);
        self.node_steps[node].push(self.step);
        let Node::Apply(Kernel::Reduce(probes), _) = &mut self.graph.nodes[node] else {
            unreachable!("`reduction_for` returns a reduction")
        };
        if let Some(same) = probes.iter().find(|other| **other == Probe { slot: other.slot, ..probe.clone() }) {
            return Ok(same.slot);
        }
        probes.push(probe);
        self.graph.slot_count += groups.count;
        self.slot_nodes.resize(self.graph.slot_count, node);
        Ok(first_slot)
    }

    /// A slot that holds the least and the greatest of a value's valid elements.
    pub(crate) fn measure_range(&mut self, value: &mut Value) -> ValueResult<Slot> {
        let Some(known) = self.known_moments(value, None)? else { return self.measure(value, Groups::ONE) };
        let mut ends = self.constant(Tensor::from_values(&[2], &[known[0].min, known[0].max]));
        self.measure(&mut ends, Groups::ONE)
    }

    /// The reduction over `input` that is to run `probe`. The latest such reduction is reused if it comes after every
    /// measurement that the probe's ops read. Otherwise an empty reduction is added.
    fn reduction_for(&mut self, input: ValueId, probe: &Probe) -> ValueId {
        let last_needed = probe.program.iter().flat_map(Op::slots).map(|slot| self.slot_nodes[slot]).max();
        let reduces_input = |node: &Node| matches!(node, Node::Apply(Kernel::Reduce(_), source) if *source == input);
        match self.graph.nodes.iter().rposition(reduces_input) {
            Some(node) if last_needed.is_none_or(|needed| node > needed) => node,
            _ => self.add_node(Node::Apply(Kernel::Reduce(Vec::new()), input), Vec::new()),
        }
    }
}

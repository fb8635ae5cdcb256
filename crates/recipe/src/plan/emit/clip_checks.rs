//! Emitting the nodes that pick some of the values which go into a clip. See [`flattening`](crate::plan::flattening).

use patchlens_compute::{Kernel, Node, Op, Take, ValueId};

use super::Emitter;
use crate::plan::flattening::{ClipCheck, ImageClip, PendingClip, indices_to_pick};
use crate::plan::value::Value;

impl Emitter<'_> {
    /// Asks for a check of `clip`, which must be the last of the value's pending ops.
    pub(crate) fn check_clip(&self, value: &mut Value, clip: ImageClip) {
        if self.checks_clips
            && let Some(ops) = &value.pending.ops
        {
            value.pending.clips.push(PendingClip { clip, earlier_ops: ops.len() - 1 });
        }
    }

    /// Adds the nodes for each of `clips`, which are among the `ops` that are about to run on the `len` elements of
    /// `source`. The nodes come before that map, so that it can still overwrite its input.
    pub(super) fn emit_clip_checks(&mut self, clips: Vec<PendingClip>, ops: &[Op], source: ValueId, len: usize) {
        for PendingClip { clip, earlier_ops } in clips {
            let is_same = |check: &ClipCheck| check.clip.step == clip.step && check.clip.field == clip.field;
            if len == 0 || self.clip_checks.iter().any(is_same) {
                continue;
            }
            let take = Take { input_shape: vec![len], axis: 0, indices: indices_to_pick(len), fill: [0; 8] };
            let taken = self.add_node(Node::Apply(Kernel::Take(take), source), Vec::new());
            let picked = self.add_node(Node::Apply(Kernel::Map(ops[..earlier_ops].to_vec()), taken), Vec::new());
            self.clip_checks.push(ClipCheck { clip, source, taken, picked });
        }
    }

    /// Drops the checks that would need a read or a kernel which `outputs` do not need.
    pub(crate) fn drop_costly_clip_checks(&mut self, outputs: &[ValueId]) {
        if self.clip_checks.is_empty() {
            return;
        }
        let uses = self.graph.uses(outputs);
        let Self { graph, inputs, loaded, clip_checks, .. } = self;
        let is_loaded = |input: usize| inputs[input].as_read().is_some() && loaded.get(inputs, input).is_some();
        let needed_inputs = graph.inputs_used(outputs);
        clip_checks.retain(|check| {
            let is_at_hand = |input: usize| needed_inputs.contains(&input) || is_loaded(input);
            let needs_no_kernel = uses[check.source] > 0 || matches!(graph.nodes[check.source], Node::Input(_));
            needs_no_kernel && graph.inputs_used(&[check.picked]).into_iter().all(is_at_hand)
        });
    }
}

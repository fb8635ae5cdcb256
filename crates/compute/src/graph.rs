//! Kernels joined into a graph, and the graph's evaluation on the CPU. A recipe's planner emits a [`Graph`], and either
//! [`Graph::evaluate`] or its counterpart on the GPU runs the nodes that the wanted values depend on.
//!
//! A node's result is an array, called its *value*. A reduction instead writes its statistics to numbered *slots*, from
//! which later element-wise ops read them.

use alloc::borrow::Cow;
use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::arrange::{Take, join, take};
use crate::convert::convert;
use crate::dtype::DType;
use crate::gather::{Gather, WarpedGather, gather_into, gather_with, warped_gather};
use crate::map::map;
use crate::moments::Moments;
use crate::op::{Op, Slot};
use crate::pair::{PairOp, map_pair};
use crate::recolour::{Recolour, recolour};
use crate::reduce::{Probe, reduce};
use crate::simd::Isa;
use crate::tensor::{Buffers, Tensor, recycle_if_owned};
use crate::window::{Window, window};

/// The index of a node in its graph, which also identifies that node's result.
pub type ValueId = usize;

/// An operation on one array.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kernel {
    /// Crops, pads, flips, transposes or rotates, as [`crate::gather()`] does.
    Gather(Gather),
    /// Picks indices along an axis, as [`take()`] does.
    Take(Take),
    /// Runs a program on each element, as [`map()`] does.
    Map(Vec<Op>),
    /// Changes the dtype, as [`convert()`] does.
    Convert(DType),
    /// Measures the array, as [`reduce()`] does. This kernel fills slots, and has no value.
    Reduce(Vec<Probe>),
    /// Pools or filters along an axis, as [`window()`] does.
    Window(Window),
    /// Changes the colours of an image.
    Recolour(Recolour),
    /// Gathers at coordinates that may be displaced, from elements that may be clipped.
    WarpedGather(WarpedGather),
}

/// One step of a graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// The array at this index among the caller's inputs.
    Input(usize),
    /// A kernel, applied to the value of an earlier node.
    Apply(Kernel, ValueId),
    /// The values of earlier nodes, concatenated as [`join()`] describes.
    Join { parts: Vec<ValueId>, outer: usize },
    /// Runs `program` on each element of `first`, as [`map()`] does, and then `op` on the result and the element of
    /// `second` that has the same index. The two values must be equally long, and the result is float32.
    MapPair { program: Vec<Op>, first: ValueId, second: ValueId, op: PairOp },
}

/// A computation on arrays, as a list of nodes.
///
/// A node's value is a flat run of elements. Kernels carry the shapes that they need, so adding or dropping an axis of
/// length one costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    /// The nodes, in an order in which each follows those that it needs.
    pub nodes: Vec<Node>,
    /// The number of slots that the graph's reductions write to.
    pub slot_count: usize,
}

/// The results of running a graph.
pub struct Evaluation<T> {
    /// The values that were asked for, in the order in which they were asked for.
    pub values: Vec<T>,
    /// What the reductions measured. A slot that nothing needed is [`Moments::EMPTY`].
    pub slots: Vec<Moments>,
}

impl Kernel {
    /// The first slot of each measurement that the kernel reads.
    fn slots_read(&self) -> Vec<Slot> {
        match self {
            Self::Map(program) => program.iter().flat_map(Op::slots).collect(),
            Self::Reduce(probes) => probes.iter().flat_map(|probe| &probe.program).flat_map(Op::slots).collect(),
            Self::Gather(_)
            | Self::WarpedGather(_)
            | Self::Take(_)
            | Self::Convert(_)
            | Self::Window(_)
            | Self::Recolour(_) => Vec::new(),
        }
    }

    /// Runs the kernel and returns its value, unless it is a reduction. An owned input is overwritten or recycled.
    fn run(&self, isa: Isa, input: Cow<'_, Tensor>, slots: &mut [Moments], buffers: &dyn Buffers) -> Option<Tensor> {
        let value = match self {
            Self::Map(program) => return Some(map(isa, input, program, slots, buffers)),
            Self::Recolour(kernel) => return Some(recolour(isa, input, kernel, buffers)),
            Self::Gather(kernel) => Some(gather_with(isa, &input, kernel, buffers)),
            Self::WarpedGather(kernel) => Some(warped_gather(isa, &input, kernel, buffers)),
            Self::Take(kernel) => Some(take(&input, kernel, buffers)),
            Self::Convert(dtype) => Some(convert(&input, *dtype, buffers)),
            Self::Window(kernel) => Some(window(isa, &input, kernel, buffers)),
            Self::Reduce(probes) => {
                reduce(isa, &input, probes, slots);
                None
            }
        };
        recycle_if_owned(input, buffers);
        value
    }
}

impl Graph {
    /// How often each node is needed, by later nodes and by `wanted`. A node with a count of zero need not run. A
    /// reduction is needed once for each of its probes whose slot is read.
    pub fn uses(&self, wanted: &[ValueId]) -> Vec<usize> {
        let mut uses = vec![0; self.nodes.len()];
        let mut is_slot_read = vec![false; self.slot_count];
        for &id in wanted {
            uses[id] += 1;
        }
        // Going backwards, all the users of a node are counted before it is reached.
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if let Node::Apply(Kernel::Reduce(probes), _) = node {
                uses[id] += probes.iter().filter(|probe| is_slot_read[probe.slot]).count();
            }
            if uses[id] == 0 {
                continue;
            }
            match node {
                Node::Input(_) => {}
                Node::Apply(kernel, input) => {
                    uses[*input] += 1;
                    for slot in kernel.slots_read() {
                        is_slot_read[slot] = true;
                    }
                }
                Node::MapPair { program, first, second, .. } => {
                    uses[*first] += 1;
                    uses[*second] += 1;
                    for slot in program.iter().flat_map(Op::slots) {
                        is_slot_read[slot] = true;
                    }
                }
                Node::Join { parts, .. } => {
                    for &part in parts {
                        uses[part] += 1;
                    }
                }
            }
        }
        uses
    }

    /// The indices of the caller's inputs that `wanted` depends on.
    pub fn inputs_used(&self, wanted: &[ValueId]) -> Vec<usize> {
        let mut inputs = Vec::new();
        for (node, uses) in self.nodes.iter().zip(self.uses(wanted)) {
            if let Node::Input(input) = node
                && uses > 0
            {
                inputs.push(*input);
            }
        }
        inputs
    }

    /// Computes the `wanted` values from `inputs`, and calls `ran` with the id of each kernel or join when it is done.
    /// A gather that writes straight into a join counts as part of that join. An owned input is overwritten or
    /// recycled.
    ///
    /// Panics if an input that [`Self::inputs_used`] names is absent.
    pub fn evaluate(
        &self,
        isa: Isa,
        mut inputs: Vec<Option<Cow<'_, Tensor>>>,
        wanted: &[ValueId],
        buffers: &dyn Buffers,
        mut ran: impl FnMut(ValueId),
    ) -> Evaluation<Tensor> {
        let mut live = LiveValues { values: vec![None; self.nodes.len()], uses_left: self.uses(wanted) };
        let mut slots = vec![Moments::EMPTY; self.slot_count];
        let fused_gathers: Vec<Vec<FusedGather>> =
            (0..self.nodes.len()).map(|id| self.gathers_fused_into(id, &live.uses_left)).collect();
        let mut is_fused = vec![false; self.nodes.len()];
        for fused in fused_gathers.iter().flatten() {
            is_fused[fused.id] = true;
        }

        for (id, node) in self.nodes.iter().enumerate() {
            if live.uses_left[id] == 0 || is_fused[id] {
                continue;
            }
            let value = match node {
                Node::Input(input) => {
                    live.values[id] = inputs[*input].take();
                    continue;
                }
                Node::Apply(kernel, input) => kernel.run(isa, live.claim(*input), &mut slots, buffers),
                Node::Join { parts, outer } if fused_gathers[id].is_empty() => Some(live.join(parts, *outer, buffers)),
                Node::Join { .. } => Some(live.join_fused(isa, &fused_gathers[id], buffers)),
                Node::MapPair { program, first, second, op } => {
                    Some(live.with_pair(*first, *second, buffers, |first, second| {
                        map_pair(isa, first, second, program, *op, &slots, buffers)
                    }))
                }
            };
            live.values[id] = value.map(Cow::Owned);
            ran(id);
        }
        let values = wanted.iter().map(|&id| live.claim(id).into_owned()).collect();
        Evaluation { values, slots }
    }

    /// The gathers that can write straight into the result of node `id`. There are none unless that node is a needed
    /// join that lays its parts end to end, and all its parts are gathers that nothing else needs.
    fn gathers_fused_into(&self, id: ValueId, uses: &[usize]) -> Vec<FusedGather<'_>> {
        let Node::Join { parts, outer: 1 } = &self.nodes[id] else { return Vec::new() };
        if uses[id] == 0 {
            return Vec::new();
        }
        let mut fused = Vec::new();
        for &part in parts {
            match &self.nodes[part] {
                Node::Apply(Kernel::Gather(kernel), input) if uses[part] == 1 => {
                    fused.push(FusedGather { id: part, kernel, input: *input });
                }
                _ => return Vec::new(),
            }
        }
        fused
    }
}

/// A gather that writes straight into its part of a join, which saves a copy. The tiles of an image are cut in this
/// way.
struct FusedGather<'a> {
    /// The gather's own node, which is then not run by itself.
    id: ValueId,
    kernel: &'a Gather,
    input: ValueId,
}

impl FusedGather<'_> {
    fn output_len(&self) -> usize {
        self.kernel.output_shape.iter().product()
    }
}

/// The values that later nodes, or the caller, still need. Both lists are indexed by [`ValueId`].
struct LiveValues<'a> {
    values: Vec<Option<Cow<'a, Tensor>>>,
    uses_left: Vec<usize>,
}

impl LiveValues<'_> {
    /// Looks at a value without counting a use of it.
    fn get(&self, id: ValueId) -> &Tensor {
        self.values[id].as_deref().expect("a node follows its input")
    }

    /// Counts a use of a value, and lends the value to that user. The last user gets ownership instead.
    fn claim(&mut self, id: ValueId) -> Cow<'_, Tensor> {
        self.uses_left[id] -= 1;
        if self.uses_left[id] > 0 {
            return Cow::Borrowed(self.get(id));
        }
        self.values[id].take().expect("a node follows its input")
    }

    /// Records that one user has finished with a value. After the last use, the value's memory is recycled.
    fn release(&mut self, id: ValueId, buffers: &dyn Buffers) {
        recycle_if_owned(self.claim(id), buffers);
    }

    /// Counts a use of two values, and runs a `kernel` on them. It gets ownership of the first if it is its last user.
    fn with_pair(
        &mut self,
        first: ValueId,
        second: ValueId,
        buffers: &dyn Buffers,
        kernel: impl FnOnce(Cow<'_, Tensor>, &Tensor) -> Tensor,
    ) -> Tensor {
        self.uses_left[first] -= 1;
        let owned = if self.uses_left[first] == 0 { self.values[first].take() } else { None };
        let out = kernel(owned.unwrap_or_else(|| Cow::Borrowed(self.get(first))), self.get(second));
        self.release(second, buffers);
        out
    }

    fn join(&mut self, parts: &[ValueId], outer: usize, buffers: &dyn Buffers) -> Tensor {
        let tensors: Vec<&Tensor> = parts.iter().map(|&part| self.get(part)).collect();
        let out = join(&tensors, outer, buffers);
        for &part in parts {
            self.release(part, buffers);
        }
        out
    }

    /// Runs each of `gathers` into its own stretch of one flat result.
    fn join_fused(&mut self, isa: Isa, gathers: &[FusedGather], buffers: &dyn Buffers) -> Tensor {
        let dtype = gathers[0].kernel.output_dtype(self.get(gathers[0].input).dtype());
        let len = gathers.iter().map(FusedGather::output_len).sum();
        let mut out = Tensor::scratch(dtype, &[len], buffers);
        let mut unwritten = out.bytes_mut();
        for fused in gathers {
            let (stretch, rest) = unwritten.split_at_mut(fused.output_len() * dtype.size_bytes());
            gather_into(isa, self.get(fused.input), fused.kernel, stretch);
            unwritten = rest;
        }
        for fused in gathers {
            self.release(fused.input, buffers);
        }
        out
    }
}

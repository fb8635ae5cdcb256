//! Kernels joined into a graph, and its evaluation on the CPU.

use alloc::borrow::Cow;
use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::gather::gather_into;
use crate::{Buffers, DType, Gather, Isa, Moments, Op, Probe, Slot, Take, Tensor, Window};

/// The number of a node, standing for its result.
pub type ValueId = usize;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kernel {
    Gather(Gather),
    Take(Take),
    Map(Vec<Op>),
    Convert(DType),
    /// Fills slots and has no value.
    Reduce(Vec<Probe>),
    Window(Window),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    /// The caller's array of this number.
    Input(usize),
    Apply(Kernel, ValueId),
    /// See [`crate::join`].
    Join {
        parts: Vec<ValueId>,
        outer: usize,
    },
}

/// Nodes in an order in which each follows those that it needs. A value is a flat run of elements: kernels
/// carry the shapes they need, so adding or dropping an axis of length one costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub slot_count: usize,
}

/// The values asked of a graph, and its slots. A slot that nothing needed is [`Moments::EMPTY`].
pub struct Evaluation<T> {
    pub values: Vec<T>,
    pub slots: Vec<Moments>,
}

impl Kernel {
    fn slots_used(&self) -> Vec<Slot> {
        match self {
            Self::Map(program) => program.iter().flat_map(Op::slots).collect(),
            Self::Reduce(probes) => probes.iter().flat_map(|probe| &probe.program).flat_map(Op::slots).collect(),
            Self::Gather(_) | Self::Take(_) | Self::Convert(_) | Self::Window(_) => Vec::new(),
        }
    }
}

impl Graph {
    /// How often each node is needed, by later nodes and by `wanted`. Those with a count of zero need not run.
    pub fn uses(&self, wanted: &[ValueId]) -> Vec<usize> {
        let mut uses = vec![0; self.nodes.len()];
        let mut slot_used = vec![false; self.slot_count];
        wanted.iter().for_each(|&value| uses[value] += 1);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if let (Node::Join { parts, .. }, 1..) = (node, uses[id]) {
                parts.iter().for_each(|&part| uses[part] += 1);
            }
            let Node::Apply(kernel, input) = node else { continue };
            if let Kernel::Reduce(probes) = kernel {
                uses[id] += probes.iter().filter(|probe| slot_used[probe.slot]).count();
            }
            if uses[id] > 0 {
                uses[*input] += 1;
                kernel.slots_used().into_iter().for_each(|slot| slot_used[slot] = true);
            }
        }
        uses
    }

    /// The inputs that `wanted` depends on.
    pub fn inputs_used(&self, wanted: &[ValueId]) -> Vec<usize> {
        let used = self.nodes.iter().zip(self.uses(wanted)).filter(|(_, uses)| *uses > 0);
        used.filter_map(|(node, _)| if let Node::Input(input) = node { Some(*input) } else { None }).collect()
    }

    /// The parts of a join that lays them end to end, if they are all gathers that nothing else needs.
    fn cuts_of(&self, node: &Node, uses: &[usize]) -> Vec<Cut<'_>> {
        let Node::Join { parts, outer: 1 } = node else { return Vec::new() };
        let cut = |&id: &ValueId| match &self.nodes[id] {
            Node::Apply(Kernel::Gather(gather), input) if uses[id] == 1 => Some(Cut { id, gather, input: *input }),
            _ => None,
        };
        parts.iter().map(cut).collect::<Option<_>>().unwrap_or_default()
    }

    /// Computes `wanted`, calling `ran` after each kernel. An owned input is overwritten or recycled.
    ///
    /// Panics if an input named by [`Self::inputs_used`] is absent.
    pub fn evaluate(
        &self,
        isa: Isa,
        mut inputs: Vec<Option<Cow<'_, Tensor>>>,
        wanted: &[ValueId],
        buffers: &dyn Buffers,
        mut ran: impl FnMut(ValueId),
    ) -> Evaluation<Tensor> {
        let mut live = Live { values: vec![None; self.nodes.len()], uses: self.uses(wanted) };
        let mut slots = vec![Moments::EMPTY; self.slot_count];
        let cuts = Vec::from_iter(self.nodes.iter().map(|node| self.cuts_of(node, &live.uses)));
        let mut is_cut = vec![false; self.nodes.len()];
        cuts.iter()
            .zip(&live.uses)
            .filter(|(_, uses)| **uses > 0)
            .flat_map(|(cuts, _)| cuts)
            .for_each(|cut| is_cut[cut.id] = true);
        for (id, node) in self.nodes.iter().enumerate() {
            let (kernel, input) = match node {
                _ if live.uses[id] == 0 || is_cut[id] => continue,
                Node::Join { .. } if !cuts[id].is_empty() => {
                    live.values[id] = Some(Cow::Owned(live.join_cuts(&cuts[id], buffers)));
                    ran(id);
                    continue;
                }
                Node::Input(input) => {
                    live.values[id] = inputs[*input].take();
                    continue;
                }
                Node::Join { parts, outer } => {
                    let held =
                        parts.iter().map(|&part| live.values[part].as_deref().expect("a join follows its parts"));
                    live.values[id] = Some(Cow::Owned(crate::join(&held.collect::<Vec<_>>(), *outer, buffers)));
                    parts.iter().for_each(|&part| live.release(part, buffers));
                    ran(id);
                    continue;
                }
                Node::Apply(kernel, input) => (kernel, live.claim(*input)),
            };
            let (value, spent) = match kernel {
                Kernel::Map(program) => (Some(crate::map(isa, input, program, &slots, buffers)), None),
                Kernel::Gather(gather) => (Some(crate::gather(&input, gather, buffers)), Some(input)),
                Kernel::Take(take) => (Some(crate::take(&input, take, buffers)), Some(input)),
                Kernel::Convert(dtype) => (Some(crate::convert(&input, *dtype, buffers)), Some(input)),
                Kernel::Window(window) => (Some(crate::window(isa, &input, window, buffers)), Some(input)),
                Kernel::Reduce(probes) => {
                    crate::reduce(isa, &input, probes, &mut slots);
                    (None, Some(input))
                }
            };
            if let Some(Cow::Owned(spent)) = spent {
                spent.recycle(buffers);
            }
            live.values[id] = value.map(Cow::Owned);
            ran(id);
        }
        Evaluation { values: wanted.iter().map(|&value| live.claim(value).into_owned()).collect(), slots }
    }
}

/// A gather that writes straight into a join, as a tile does.
struct Cut<'a> {
    id: ValueId,
    gather: &'a Gather,
    input: ValueId,
}

/// The values that later nodes still need.
struct Live<'a> {
    values: Vec<Option<Cow<'a, Tensor>>>,
    uses: Vec<usize>,
}

impl Live<'_> {
    /// Lends a value, or hands it over to its last user.
    fn claim(&mut self, id: ValueId) -> Cow<'_, Tensor> {
        self.uses[id] -= 1;
        let value =
            if self.uses[id] == 0 { self.values[id].take() } else { self.values[id].as_deref().map(Cow::Borrowed) };
        value.expect("a node follows its input")
    }

    fn release(&mut self, id: ValueId, buffers: &dyn Buffers) {
        if let Cow::Owned(spent) = self.claim(id) {
            spent.recycle(buffers);
        }
    }

    fn join_cuts(&mut self, cuts: &[Cut], buffers: &dyn Buffers) -> Tensor {
        let input = |cut: &Cut| self.values[cut.input].as_deref().expect("a node follows its input");
        let len = |cut: &Cut| cut.gather.output_shape.iter().product::<usize>();
        let dtype = cuts[0].gather.output_dtype(input(&cuts[0]).dtype());
        let mut out = Tensor::scratch(dtype, &[cuts.iter().map(len).sum()], buffers);
        let mut rest = out.bytes_mut();
        for cut in cuts {
            let own;
            (own, rest) = rest.split_at_mut(len(cut) * dtype.size_bytes());
            gather_into(input(cut), cut.gather, own);
        }
        cuts.iter().for_each(|cut| self.release(cut.input, buffers));
        out
    }
}

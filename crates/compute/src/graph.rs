//! Kernels joined into a graph, and its evaluation on the CPU.

use alloc::borrow::Cow;
use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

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
        for (id, node) in self.nodes.iter().enumerate() {
            let (kernel, input) = match node {
                _ if live.uses[id] == 0 => continue,
                Node::Input(input) => {
                    live.values[id] = inputs[*input].take();
                    continue;
                }
                Node::Join { parts, outer } => {
                    let held =
                        parts.iter().map(|&part| live.values[part].as_deref().expect("a join follows its parts"));
                    live.values[id] = Some(Cow::Owned(crate::join(&held.collect::<Vec<_>>(), *outer, buffers)));
                    for &part in parts {
                        if let Cow::Owned(spent) = live.claim(part) {
                            spent.recycle(buffers);
                        }
                    }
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
}

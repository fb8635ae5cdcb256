//! Turning a value's pending work into reads and kernels.

use patchlens_compute::{
    Coordinate, DType, FRACTION_BITS, Gather, Graph, Kernel, Node, Op, Probe, Sampling, Slot, Tensor, ValueId, Window,
    WindowOp,
};
use patchlens_dataset::{Geometry, Meaning, Role};
use patchlens_formats::{Fold, Selection};

use super::value::{Base, ONE, Value, check_size};
use super::{FieldRead, Input};

/// The GPU's kernels have room for this many axes.
const MAX_RANK: usize = 8;

#[derive(Default)]
pub(crate) struct Emitter {
    pub(super) graph: Graph,
    pub(super) inputs: Vec<Input>,
    pub(super) node_steps: Vec<Vec<usize>>,
    /// The node that fills each slot.
    slot_nodes: Vec<ValueId>,
    /// The number of the step being lowered.
    pub(super) step: usize,
}

impl Emitter {
    fn push(&mut self, node: Node, steps: Vec<usize>) -> ValueId {
        self.graph.nodes.push(node);
        self.node_steps.push(steps);
        self.graph.nodes.len() - 1
    }

    fn input(&mut self, input: Input, steps: Vec<usize>) -> ValueId {
        self.inputs.push(input);
        self.push(Node::Input(self.inputs.len() - 1), steps)
    }

    pub(super) fn given(&mut self, tensor: Tensor) -> Value {
        let (dtype, shape) = (tensor.dtype(), tensor.shape().iter().map(|&len| len as u64).collect::<Vec<_>>());
        let geometry = Geometry { axes: "nmlk"[..shape.len()].into(), ..Geometry::default() };
        let node = self.input(Input::Given(tensor), vec![self.step]);
        Value::new(Base::Node(node), dtype, &shape, &geometry, Meaning { role: Role::Array, ..Meaning::default() })
    }

    /// Emits the pending geometry, so that the base has the value's own shape. Arithmetic stays pending.
    pub(super) fn place(&mut self, value: &mut Value) -> Result<ValueId, String> {
        value.check_size()?;
        let mut node = match value.base {
            Base::Node(node) => node,
            Base::Field { .. } => self.read(value)?,
        };
        let mut dtype = value.base_dtype;
        if !is_plain(value) {
            let gather = gather(value)?;
            dtype = gather.output_dtype(dtype);
            node = self.push(Node::Apply(Kernel::Gather(gather), node), value.steps.clone());
        }
        if value.ops.is_none() {
            value.steps.clear();
        }
        value.rebase(Base::Node(node), dtype);
        Ok(node)
    }

    /// Emits everything pending.
    pub(crate) fn compute(&mut self, value: &mut Value) -> Result<ValueId, String> {
        let mut node = self.place(value)?;
        if let Some(ops) = value.ops.take() {
            if value.is_labels() && ops.first() != Some(&Op::NonZero) {
                self.guard_ids(node);
            }
            node = self.push(Node::Apply(Kernel::Map(ops), node), std::mem::take(&mut value.steps));
            value.rebase(Base::Node(node), DType::Float32);
        }
        Ok(node)
    }

    /// Prepares a value for a crop or a warp that reaches outside it, where there must be zeros.
    pub(crate) fn surround(&mut self, value: &mut Value) -> Result<(), String> {
        if !value.has_zero_surround() {
            self.compute(value)?;
        }
        Ok(())
    }

    /// A node that is zero exactly where `value` is. It is often the read itself.
    pub(super) fn zeros_of(&mut self, value: &mut Value) -> Result<ValueId, String> {
        if value.ops.iter().flatten().all(|op| *op == Op::NonZero) { self.place(value) } else { self.compute(value) }
    }

    /// Measures the value as it is now. Measurements of one base share a pass over it where they can.
    pub(crate) fn measure(&mut self, value: &mut Value) -> Result<Slot, String> {
        let input = self.place(value)?;
        let probe = Probe { program: value.ops.clone().unwrap_or_default(), slot: self.graph.slot_count };
        let needs = probe.program.iter().flat_map(Op::slots).map(|slot| self.slot_nodes[slot]).max();
        let is_partner = |node: &Node| matches!(node, Node::Apply(Kernel::Reduce(_), other) if *other == input);
        let partner = self.graph.nodes.iter().rposition(is_partner).filter(|&node| Some(node) > needs);
        let node = partner.unwrap_or_else(|| self.push(Node::Apply(Kernel::Reduce(Vec::new()), input), Vec::new()));
        let Node::Apply(Kernel::Reduce(probes), _) = &mut self.graph.nodes[node] else {
            unreachable!("it was just chosen")
        };
        let slot = match probes.iter().find(|other| other.program == probe.program) {
            Some(same) => same.slot,
            None => {
                probes.push(probe);
                self.slot_nodes.push(node);
                self.graph.slot_count += 1;
                self.graph.slot_count - 1
            }
        };
        self.node_steps[node].push(self.step);
        Ok(slot)
    }

    /// Replaces an axis with one result of `op` for each span.
    pub(crate) fn window(
        &mut self,
        value: &mut Value,
        axis: usize,
        op: WindowOp,
        spans: Vec<[usize; 2]>,
    ) -> Result<(), String> {
        let (input, input_shape) = (self.compute(value)?, value.shape());
        if value.is_labels() && op == WindowOp::Max {
            self.guard_ids(input);
        }
        value.axes[axis].spacing *= input_shape[axis] as f64 / spans.len() as f64;
        value.axes[axis].len = spans.len();
        let node =
            self.push(Node::Apply(Kernel::Window(Window { op, input_shape, axis, spans }), input), vec![self.step]);
        value.rebase(Base::Node(node), DType::Float32);
        Ok(())
    }

    /// Drops an axis, leaving whether any index of it is set, or which is first. The result is float32.
    pub(crate) fn fold(&mut self, value: &mut Value, axis: usize, fold: Fold) -> Result<(), String> {
        let len = value.axes[axis].len;
        let is_whole_axis = |base_axis: &usize| {
            let crosses = |other: usize| other != axis && value.axes[other].direction[*base_axis] != 0;
            (value.origin[*base_axis], value.base_shape[*base_axis]) == (0, len as u64)
                && !(0..value.axes.len()).any(crosses)
        };
        let base_axis = unit_direction(&value.axes[axis].direction).filter(is_whole_axis);
        let can_fuse = value.ops.is_none() && !value.blends() && fold.suits(value.base_dtype, len);
        if let (Base::Field { fold: fused @ None, .. }, Some(base_axis), true) = (&mut value.base, base_axis, can_fuse)
        {
            (*fused, value.base_dtype) = (Some((base_axis, fold)), DType::Uint8);
        } else {
            self.window(
                value,
                axis,
                if fold == Fold::Any { WindowOp::Any } else { WindowOp::FirstSet },
                vec![[0, len]],
            )?;
        }
        value.axes.remove(axis);
        value.make_float();
        Ok(())
    }

    /// Gives ids a last axis with a channel for each of `classes`.
    pub(crate) fn one_hot(&mut self, value: &mut Value, classes: usize) -> Result<(), String> {
        let node = self.place(value)?;
        if let Some(read) =
            self.read_under(node).filter(|_| !value.is_binary && value.ops.iter().flatten().next().is_none())
        {
            read.classes = Some(classes);
        }
        value.broadcast('c', classes);
        value.apply(Op::IsChannel(classes));
        // This op depends on an element's place, so no later step may move elements before it runs.
        self.compute(value).map(drop)
    }

    /// Has the read under `node` checked for ids that float32 would change.
    fn guard_ids(&mut self, node: ValueId) {
        if let Some(read) = self.read_under(node) {
            read.ids_become_floats = true;
        }
    }

    /// The read whose elements `node` holds unchanged, if there is one.
    fn read_under(&mut self, node: ValueId) -> Option<&mut FieldRead> {
        match self.graph.nodes[node] {
            Node::Apply(Kernel::Gather(_), input) => self.read_under(input),
            Node::Input(input) => {
                if let Input::Read(read) = &mut self.inputs[input] {
                    Some(read)
                } else {
                    None
                }
            }
            Node::Apply(..) => None,
        }
    }

    /// Reads the smallest box of the field that the value looks at, with its axes in the value's order.
    fn read(&mut self, value: &mut Value) -> Result<ValueId, String> {
        let Base::Field { name, field, fold } = value.base.clone() else { unreachable!("only a field is read") };
        let rank = value.origin.len();
        let (mut origin, mut shape) = (Vec::new(), Vec::new());
        for base_axis in 0..rank {
            let reaches = value.axes.iter().map(|axis| axis.direction[base_axis] * (axis.len as i64 - 1).max(0));
            let low = value.origin[base_axis] + reaches.clone().filter(|reach| *reach < 0).sum::<i64>();
            let high = value.origin[base_axis] + reaches.filter(|reach| *reach > 0).sum::<i64>();
            let (first, last) = (low >> FRACTION_BITS, (high + ONE - 1) >> FRACTION_BITS);
            origin.push(first);
            shape.push(if value.base_shape[base_axis] == 0 { 0 } else { (last - first + 1) as usize });
        }
        let is_folded = |base_axis: &usize| fold.is_some_and(|(folded, _)| folded == *base_axis);
        let mut order: Vec<usize> = (0..rank).filter(|axis| !is_folded(axis)).collect();
        order.sort_by_key(|&base_axis| {
            value.axes.iter().position(|axis| unit_direction(&axis.direction) == Some(base_axis)).unwrap_or(base_axis)
        });
        if let Some((folded, _)) = fold {
            shape[folded] = value.base_shape[folded] as usize;
        }
        let selection = Selection { origin, shape, order, fold };
        check_size(&selection.output_shape())?;

        let Selection { origin, shape, order, .. } = &selection;
        value.base_shape = order.iter().map(|&axis| shape[axis] as u64).collect();
        value.origin = order.iter().map(|&axis| value.origin[axis] - origin[axis] * ONE).collect();
        for axis in &mut value.axes {
            axis.direction = order.iter().map(|&base_axis| axis.direction[base_axis]).collect();
        }
        Ok(self.input(
            Input::Read(FieldRead { name, field, selection, ids_become_floats: false, classes: None }),
            Vec::new(),
        ))
    }
}

/// The base axis along which a direction takes single forward steps, if it does nothing else.
fn unit_direction(direction: &[i64]) -> Option<usize> {
    let axis = direction.iter().position(|&step| step == ONE)?;
    (direction.iter().filter(|&&step| step != 0).count() == 1).then_some(axis)
}

/// Whether the value's elements are the base's, in the same order.
fn is_plain(value: &Value) -> bool {
    let own =
        value.axes.iter().filter(|axis| axis.len != 1).map(|axis| (unit_direction(&axis.direction), axis.len as u64));
    let base = value.base_shape.iter().enumerate().filter(|(_, len)| **len != 1).map(|(axis, &len)| (Some(axis), len));
    value.origin.iter().all(|&origin| origin == 0) && own.eq(base)
}

fn gather(value: &Value) -> Result<Gather, String> {
    if value.axes.len().max(value.origin.len()) > MAX_RANK {
        return Err(format!("has more than {MAX_RANK} axes"));
    }
    let coordinate = |base_axis: usize| {
        let fractional = value.is_fractional(base_axis);
        let shift = if fractional { 0 } else { FRACTION_BITS };
        let steps = value.axes.iter().map(|axis| if axis.len > 1 { axis.direction[base_axis] >> shift } else { 0 });
        let origin = value.origin[base_axis] >> shift;
        // No coordinate along the way may overflow the 32 bits that a GPU has.
        let reach = steps.clone().zip(&value.axes).map(|(step, axis)| step.abs() * axis.len as i64).sum::<i64>();
        i32::try_from(origin.abs() + reach + ONE).ok()?;
        let (len, steps) = (value.base_shape[base_axis] as usize, steps.map(|step| step as i32).collect());
        Some(Coordinate { len, fractional, origin: origin as i32, steps })
    };
    let coordinates = (0..value.origin.len()).map(coordinate).collect::<Option<_>>();
    Ok(Gather {
        output_shape: value.shape(),
        coordinates: coordinates.ok_or("is too long to resample; crop it to 10,000 along each axis first")?,
        sampling: if value.blends() { Sampling::Linear } else { Sampling::Nearest },
    })
}

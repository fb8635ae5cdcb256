//! Turning a value's pending work into kernels.

use patchlens_compute::{
    DType, Gather, Graph, Groups, Kernel, Node, Op, Probe, Slot, Take, Tensor, ValueId, Window, WindowOp, as_stored,
};
use patchlens_dataset::{Geometry, Meaning, Role};
use patchlens_formats::Fold;

use super::inputs::{Access, Guard, Loaded};
use super::value::{Base, Value, unit_direction};
use super::{Input, Lowered};
use crate::argument::MAX_EXACT_ID;

/// Each group of a measurement has a slot.
const MAX_GROUPS: usize = 1 << 20;

pub(crate) struct Emitter<'a> {
    pub(super) graph: Graph,
    pub(super) inputs: Vec<Input>,
    pub(super) loaded: Loaded,
    pub(super) node_steps: Vec<Vec<usize>>,
    /// The node that fills each slot.
    slot_nodes: Vec<ValueId>,
    /// The number of the step being lowered.
    pub(super) step: usize,
    access: Access<'a>,
}

impl<'a> Emitter<'a> {
    pub(super) fn new(access: Access<'a>) -> Self {
        let (graph, inputs, loaded, node_steps, slot_nodes) = Default::default();
        Self { graph, inputs, loaded, node_steps, slot_nodes, step: 0, access }
    }

    pub(super) fn push(&mut self, node: Node, steps: Vec<usize>) -> ValueId {
        self.graph.nodes.push(node);
        self.node_steps.push(steps);
        self.graph.nodes.len() - 1
    }

    pub(super) fn input(&mut self, input: Input, steps: Vec<usize>) -> ValueId {
        self.inputs.push(input);
        self.push(Node::Input(self.inputs.len() - 1), steps)
    }

    pub(crate) fn given(&mut self, tensor: Tensor) -> Value {
        let (dtype, shape) = (tensor.dtype(), tensor.shape().iter().map(|&len| len as u64).collect::<Vec<_>>());
        let geometry = Geometry { axes: Geometry::plain_axes(shape.len()).unwrap_or_default(), ..Geometry::default() };
        let node = self.input(Input::Given(tensor), vec![self.step]);
        Value::new(Base::Node(node), dtype, &shape, &geometry, Meaning { role: Role::Array, ..Meaning::default() })
    }

    /// Emits everything pending.
    pub(crate) fn compute(&mut self, value: &mut Value) -> Lowered<ValueId> {
        let mut node = self.place(value)?;
        let (steps, read_dtype) = (std::mem::take(&mut value.steps), value.base_dtype);
        if let Some(ops) = value.ops.take().filter(|ops| !ops.is_empty() || read_dtype != DType::Float32) {
            if !value.is_binary {
                self.guard_float_ids(value, node);
            }
            node = self.push(Node::Apply(Kernel::Map(ops), node), steps.clone());
            value.rebase(Base::Node(node), DType::Float32);
        }
        if let Some(dtype) = value.cast.take() {
            if let Some(guard) = Guard::of_cast(dtype).filter(|_| value.is_labels()) {
                self.guard(node, guard);
            }
            node = self.push(Node::Apply(Kernel::Convert(dtype), node), steps);
            value.rebase(Base::Node(node), dtype);
        }
        Ok(node)
    }

    /// The numbers of a value, now and on the CPU, for a step whose draw or shape depends on them. They are flat.
    pub(crate) fn evaluate(&mut self, value: &mut Value) -> Lowered<&Tensor> {
        let node = self.compute(value)?;
        self.evaluate_node(node)
    }

    pub(crate) fn evaluate_node(&mut self, node: ValueId) -> Lowered<&Tensor> {
        let input = match self.graph.nodes[node] {
            Node::Input(input) => self.loaded.load(&self.inputs, &[input], self.access).map(|()| input)?,
            // The result takes the node's place, so that it is not computed again.
            _ => {
                let tensor = self.loaded.evaluate(&self.graph, &self.inputs, node, self.access)?;
                self.inputs.push(Input::Given(tensor));
                self.graph.nodes[node] = Node::Input(self.inputs.len() - 1);
                self.inputs.len() - 1
            }
        };
        Ok(self.loaded.get(&self.inputs, input).expect("it was just loaded"))
    }

    /// Adds arithmetic, which leaves invalid elements alone.
    pub(crate) fn apply(&mut self, value: &mut Value, op: Op) -> Lowered<()> {
        self.hide_invalid(value)?;
        self.apply_to_all(value, op)
    }

    pub(crate) fn apply_to_all(&mut self, value: &mut Value, op: Op) -> Lowered<()> {
        self.make_float(value)?;
        value.id_bounds = None;
        let is_placed = op.is_placed();
        value.ops.get_or_insert_default().push(op);
        value.steps.extend((self.step > 0).then_some(self.step));
        if is_placed {
            self.compute(value)?;
        }
        Ok(())
    }

    pub(crate) fn make_float(&mut self, value: &mut Value) -> Lowered<()> {
        if value.cast.is_some() {
            self.compute(value)?;
        }
        if value.base_dtype != DType::Float32 {
            value.ops.get_or_insert_default();
        }
        Ok(())
    }

    /// Makes invalid elements NaN, which arithmetic keeps and measurements then leave out.
    pub(crate) fn hide_invalid(&mut self, value: &mut Value) -> Lowered<()> {
        if let Some(invalid) = value.invalid.filter(|_| !value.is_hidden) {
            let pairs = Vec::from_iter((!invalid.is_nan()).then_some([invalid as f32, f32::NAN]));
            self.apply_to_all(value, Op::Remap { pairs, nan: f32::NAN, other: None })?;
            value.is_hidden = true;
        }
        Ok(())
    }

    pub(crate) fn reveal_invalid(&mut self, value: &mut Value) -> Lowered<()> {
        let Some(invalid) = value.invalid.filter(|invalid| std::mem::take(&mut value.is_hidden) && !invalid.is_nan())
        else {
            return Ok(());
        };
        let dtype = value.dtype();
        self.apply_to_all(value, Op::Remap { pairs: Vec::new(), nan: invalid as f32, other: None })?;
        self.cast(value, dtype)
    }

    /// Makes `invalid` of each element that is NaN or invalid, and `valid` of the others if that is given.
    pub(crate) fn replace_invalid(&mut self, value: &mut Value, invalid: f32, valid: Option<f32>) -> Lowered<()> {
        let marked = value.invalid.take().filter(|marked| !std::mem::take(&mut value.is_hidden) && !marked.is_nan());
        let pairs = Vec::from_iter(marked.map(|marked| [marked as f32, invalid]));
        self.apply_to_all(value, Op::Remap { pairs, nan: invalid, other: valid })
    }

    /// For a step that asks what is set: an invalid element is not.
    pub(crate) fn clear_invalid(&mut self, value: &mut Value) -> Lowered<()> {
        if value.invalid.is_some() { self.replace_invalid(value, 0.0, None) } else { Ok(()) }
    }

    pub(crate) fn cast(&mut self, value: &mut Value, dtype: DType) -> Lowered<()> {
        match dtype {
            DType::Float32 => return self.make_float(value),
            DType::Float16 | DType::Float64 => {}
            DType::Bool => self.clear_invalid(value)?,
            _ => self.reveal_invalid(value)?,
        }
        if value.dtype() != dtype {
            if value.cast.is_some() {
                self.compute(value)?;
            }
            (value.cast, value.invalid) = (Some(dtype), value.invalid.map(|invalid| as_stored(invalid, dtype)));
        }
        Ok(())
    }

    /// Prepares a value for a crop or a warp that reaches outside it, where there must be `fill`.
    pub(crate) fn surround(&mut self, value: &mut Value, fill: f64) -> Lowered<()> {
        let has_other_fill = value.fill.is_some_and(|own| own.to_bits() != fill.to_bits());
        if !value.is_whole || value.ops.is_some() || value.cast.is_some() || has_other_fill {
            self.compute(value)?;
        }
        (value.fill, value.id_bounds) = (Some(fill), value.id_bounds.filter(|_| fill == 0.0));
        Ok(())
    }

    /// A node that is zero exactly where labels have no class, with their axes less any background channel. It is
    /// often the read itself.
    pub(crate) fn foreground(&mut self, value: &mut Value) -> Lowered<ValueId> {
        if value.invalid.is_some() || value.first_class == 0 {
            self.compute(value)?;
            let mut classes = value.clone();
            classes.drop_background();
            self.clear_invalid(&mut classes)?;
            return self.compute(&mut classes);
        }
        let keeps_zeros = value.cast.is_none() && value.ops.iter().flatten().all(|op| *op == Op::NonZero);
        if keeps_zeros { self.place(value) } else { self.compute(value) }
    }

    /// Measures the valid elements as they are now, and gives the first group's slot. Measurements of one base share
    /// a pass over it where they can.
    pub(crate) fn measure(&mut self, value: &mut Value, groups: Groups) -> Lowered<Slot> {
        if groups.count > MAX_GROUPS {
            return Err(format!("has {} indices to measure apart, past the limit of {MAX_GROUPS}", groups.count).into());
        }
        if value.cast.is_some() {
            self.compute(value)?;
        }
        let input = self.place(value)?;
        let mut seen = value.clone();
        self.hide_invalid(&mut seen)?;
        let probe = Probe {
            program: seen.ops.unwrap_or_default(),
            slot: self.graph.slot_count,
            groups,
            skips_nan: seen.is_hidden,
        };
        let needs = probe.program.iter().flat_map(Op::slots).map(|slot| self.slot_nodes[slot]).max();
        let is_partner = |node: &Node| matches!(node, Node::Apply(Kernel::Reduce(_), other) if *other == input);
        let partner = self.graph.nodes.iter().rposition(is_partner).filter(|&node| Some(node) > needs);
        let node = partner.unwrap_or_else(|| self.push(Node::Apply(Kernel::Reduce(Vec::new()), input), Vec::new()));
        let Node::Apply(Kernel::Reduce(probes), _) = &mut self.graph.nodes[node] else {
            unreachable!("it was just chosen")
        };
        self.node_steps[node].push(self.step);
        if let Some(same) = probes.iter().find(|other| **other == Probe { slot: other.slot, ..probe.clone() }) {
            return Ok(same.slot);
        }
        probes.push(probe);
        self.graph.slot_count += groups.count;
        self.slot_nodes.resize(self.graph.slot_count, node);
        Ok(self.graph.slot_count - groups.count)
    }

    /// Replaces an axis with the results of the window that `make` gives for the value's shape.
    pub(crate) fn window(&mut self, value: &mut Value, make: impl FnOnce(&[usize]) -> Window) -> Lowered<()> {
        let (input, window) = (self.compute(value)?, make(&value.shape()));
        if !matches!(window.op, WindowOp::Any | WindowOp::FirstSet) {
            self.guard_float_ids(value, input);
        }
        value.resize(window.axis, window.spans.len());
        value.id_bounds = None;
        let dtype = window.output_dtype();
        let node = self.push(Node::Apply(Kernel::Window(window), input), vec![self.step]);
        value.rebase(Base::Node(node), dtype);
        Ok(())
    }

    /// Drops an axis, leaving whether any index of it is set, or which is first. The result is float32.
    pub(crate) fn fold(&mut self, value: &mut Value, axis: usize, fold: Fold) -> Lowered<()> {
        self.clear_invalid(value)?;
        let len = value.axes[axis].len;
        let is_whole_axis = |base_axis: &usize| {
            let crosses = |other: usize| other != axis && value.axes[other].direction[*base_axis] != 0;
            (value.origin[*base_axis], value.base_shape[*base_axis]) == (0, len as u64)
                && !(0..value.axes.len()).any(crosses)
        };
        let base_axis = unit_direction(&value.axes[axis].direction).filter(is_whole_axis);
        let is_raw = value.ops.is_none() && value.cast.is_none() && !value.blends() && value.has_zero_fill();
        let can_fuse = is_raw && fold.suits(value.base_dtype, len);
        if let (Base::Field { fold: fused @ None, .. }, Some(base_axis), true) = (&mut value.base, base_axis, can_fuse)
        {
            (*fused, value.base_dtype) = (Some((base_axis, fold)), DType::Uint8);
        } else {
            let op = if fold == Fold::Any { WindowOp::Any } else { WindowOp::FirstSet };
            self.window(value, |shape| Window::new(op, shape, axis, vec![[0, len]]))?;
        }
        value.axes.remove(axis);
        value.id_bounds = Some([0, len as i64]);
        self.make_float(value)
    }

    /// Joins values that differ only in their length along `axis`. The result takes after the first.
    pub(crate) fn join(&mut self, mut values: Vec<Value>, axis: usize) -> Lowered<Value> {
        let mut joined = values[0].clone();
        joined.axes[axis].len = values.iter().map(|value| value.axes[axis].len).sum();
        joined.check_size()?;
        let parts = values.iter_mut().map(|value| self.compute(value)).collect::<Lowered<_>>()?;
        let node = self.push(Node::Join { parts, outer: joined.shape()[..axis].iter().product() }, vec![self.step]);
        joined.id_bounds = None;
        joined.settle(Base::Node(node), values[0].dtype());
        Ok(joined)
    }

    fn guard_float_ids(&mut self, value: &Value, node: ValueId) {
        if value.is_labels() && !value.base_dtype.is_float() {
            let otherwise = "float32 would change; renumber the labels".into();
            self.guard(node, Guard { ids: -MAX_EXACT_ID..=MAX_EXACT_ID, also: None, otherwise });
        }
    }

    /// Has the read whose elements `node` holds unchanged checked. If that is not all of them, the guard comes back.
    pub(crate) fn guard(&mut self, node: ValueId, guard: Guard) -> Option<Guard> {
        match self.graph.nodes[node] {
            Node::Apply(Kernel::Gather(Gather { fill, .. }) | Kernel::Take(Take { fill, .. }), input) => {
                // A fill is not among the elements that are read.
                let unchecked = (fill != [0; 8]).then(|| guard.clone());
                self.guard(input, guard).or(unchecked)
            }
            Node::Input(input) if let Input::Read(read) = &mut self.inputs[input] => {
                read.guards.push(guard);
                None
            }
            _ => Some(guard),
        }
    }
}

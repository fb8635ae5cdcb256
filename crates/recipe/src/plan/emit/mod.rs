//! The emitter, which builds a plan's graph of kernels from values.
//!
//! It leaves work pending on a value for as long as it can, and adds nodes only when a step or an output needs the
//! numbers, or when new work cannot be combined with what is pending. The methods are in a file for each kind of work.

mod arithmetic;
mod clip_checks;
mod deferred;
mod facts;
mod labels;
mod measure;
mod merged;
mod pair;
mod paste;
mod read;
mod recolour;
mod resample;
mod spatial;

use std::collections::HashMap;

use patchlens_compute::{DType, Graph, Kernel, Node, Tensor, ValueId, Window, WindowOp};
use patchlens_dataset::{Geometry, Meaning, Role};

pub(crate) use self::facts::Zeros;
use super::flattening::ClipCheck;
use super::guard::{IdGuard, LabelDemand};
use super::inputs::{Input, LoadedInputs, ReadContext};
use super::planner::Sample;
use super::value::{Base, DeferredWork, Value};
use super::value_error::ValueResult;

/// In place of a step's number, this marks work that belongs to no step, such as a preview's.
pub(super) const NO_STEP: usize = 0;

/// A graph under construction, with its inputs.
pub(crate) struct Emitter<'a> {
    pub(super) graph: Graph,
    pub(super) inputs: Vec<Input>,
    pub(super) loaded: LoadedInputs,
    /// For each node, the numbers of the steps whose work it does.
    pub(super) node_steps: Vec<Vec<usize>>,
    /// For each slot of measurements, the node that fills it.
    slot_nodes: Vec<ValueId>,
    /// What steps assume of each field of labels, by the dataset's name for it.
    demands: HashMap<String, LabelDemand>,
    /// The number of the step that is being lowered.
    pub(super) step: usize,
    /// Whether to check for clips that flatten an image. Only an example that is to be computed has a use for that.
    pub(crate) checks_clips: bool,
    pub(super) clip_checks: Vec<ClipCheck>,
    /// Whether the step that is being lowered, or a later one, cuts a part from its fields. Only then is it worth
    /// keeping a large value lazy.
    pub(super) will_cut: bool,
    /// Whether the graph is that of one block of a survey. See [`facts`].
    is_surveying: bool,
    sample: Sample<'a>,
    context: ReadContext<'a>,
}

impl<'a> Emitter<'a> {
    pub(super) fn new(sample: Sample<'a>, context: ReadContext<'a>) -> Self {
        Self {
            graph: Graph::default(),
            inputs: Vec::new(),
            loaded: LoadedInputs::default(),
            node_steps: Vec::new(),
            slot_nodes: Vec::new(),
            demands: HashMap::new(),
            step: NO_STEP,
            checks_clips: false,
            clip_checks: Vec::new(),
            will_cut: false,
            is_surveying: false,
            sample,
            context,
        }
    }

    fn add_node(&mut self, node: Node, steps: Vec<usize>) -> ValueId {
        self.graph.nodes.push(node);
        self.node_steps.push(steps);
        self.graph.nodes.len() - 1
    }

    /// Adds an input, and returns a node that refers to it. The caller adds that node to the graph.
    fn add_input(&mut self, input: Input) -> Node {
        self.inputs.push(input);
        Node::Input(self.inputs.len() - 1)
    }

    /// A value for numbers that the planner worked out itself. None of its axes is spatial.
    pub(crate) fn constant(&mut self, tensor: Tensor) -> Value {
        let dtype = tensor.dtype();
        let shape: Vec<u64> = tensor.shape().iter().map(|&len| len as u64).collect();
        let geometry = Geometry { axes: Geometry::plain_axes(shape.len()).unwrap_or_default(), ..Geometry::default() };
        let input = self.add_input(Input::Given(tensor));
        let node = self.add_node(input, vec![self.step]);
        Value::new(Base::Node(node), dtype, &shape, &geometry, Meaning { role: Role::Array, ..Meaning::default() })
    }

    /// Emits everything that is pending on a value: its geometry, its ops and its cast. Returns the node of the result.
    pub(crate) fn emit(&mut self, value: &mut Value) -> ValueResult<ValueId> {
        let mut node = self.emit_geometry(value)?;
        let pending = std::mem::take(&mut value.pending);
        if let Some(ops) = pending.ops
            && (!ops.is_empty() || value.base_dtype != DType::Float32)
        {
            if !value.labels.is_binary {
                self.guard_ids_in_float32(value, node);
            }
            self.emit_clip_checks(pending.clips, &ops, node, value.geometry.element_count());
            node = self.add_node(Node::Apply(Kernel::Map(ops), node), pending.steps.clone());
            value.rebase(Base::Node(node), DType::Float32);
        }
        if let Some(dtype) = pending.cast {
            if value.is_labels()
                && let Some(guard) = IdGuard::for_cast(dtype, pending.cast_setting_key.as_deref())
            {
                self.guard_read(node, guard);
            }
            node = self.add_node(Node::Apply(Kernel::Convert(dtype), node), pending.steps);
            value.rebase(Base::Node(node), dtype);
        }
        Ok(node)
    }

    /// Computes a value at once, on the CPU, for a step whose draw or shape depends on it. The tensor may be flat.
    pub(crate) fn evaluate(&mut self, value: &mut Value) -> ValueResult<&Tensor> {
        let node = self.emit(value)?;
        self.evaluate_node(node)
    }

    /// As [`Self::evaluate`], for a node that has been emitted.
    pub(crate) fn evaluate_node(&mut self, node: ValueId) -> ValueResult<&Tensor> {
        let input = if let Node::Input(input) = self.graph.nodes[node] {
            self.loaded.load(&self.inputs, &[input], self.context)?;
            input
        } else {
            // The result replaces the node, so that it is not computed again.
            let tensor = self.loaded.evaluate(&self.graph, &self.inputs, node, self.context)?;
            self.graph.nodes[node] = self.add_input(Input::Given(tensor));
            self.inputs.len() - 1
        };
        Ok(self.loaded.get(&self.inputs, input).expect("the input has just been loaded"))
    }

    /// Replaces the elements along one axis with the results of a window kernel, such as pooling. `make` builds the
    /// kernel from the value's shape. For a spatial axis, the caller records where the new elements lie.
    pub(crate) fn window(&mut self, value: &mut Value, make: impl FnOnce(&[usize]) -> Window) -> ValueResult<()> {
        let input = self.emit(value)?;
        let window = make(&value.shape());
        if !matches!(window.op, WindowOp::Any | WindowOp::FirstSet) {
            self.guard_ids_in_float32(value, input);
        }
        value.geometry.axes[window.axis].len = window.spans.len();
        value.labels.id_bounds = None;
        let dtype = window.output_dtype();
        let node = self.add_node(Node::Apply(Kernel::Window(window), input), vec![self.step]);
        value.rebase(Base::Node(node), dtype);
        Ok(())
    }

    /// A value for each index along `axis`, which each keeps with a length of 1. [`Self::join`] puts them together again.
    pub(crate) fn split(&mut self, value: &mut Value, axis: usize) -> ValueResult<Vec<Value>> {
        // Otherwise each part would read, decode and resample for itself.
        if !self.should_defer(value) {
            self.emit_geometry(value)?;
        }
        let mut parts = vec![value.clone(); value.geometry.len_of(axis)];
        for (index, part) in parts.iter_mut().enumerate() {
            part.geometry.narrow(axis, index as i64, 1);
        }
        Ok(parts)
    }

    /// Concatenates one or more values that differ only in their length along `axis`. The result takes its other
    /// properties from the first value.
    pub(crate) fn join(&mut self, mut values: Vec<Value>, axis: usize) -> ValueResult<Value> {
        let mut joined = values[0].clone();
        joined.geometry.axes[axis].len = values.iter().map(|value| value.geometry.len_of(axis)).sum();
        joined.labels.id_bounds = None;
        self.check_size(&joined)?;
        if self.should_defer(&joined) {
            let dtype = values[0].dtype();
            self.defer(&mut joined, values, DeferredWork::Join { axis }, dtype);
            return Ok(joined);
        }
        let parts = values.iter_mut().map(|value| self.emit(value)).collect::<ValueResult<_>>()?;
        let outer = joined.shape()[..axis].iter().product();
        let node = self.add_node(Node::Join { parts, outer }, vec![self.step]);
        joined.rebase_with_work_done(Base::Node(node), values[0].dtype());
        Ok(joined)
    }
}

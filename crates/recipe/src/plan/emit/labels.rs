//! Emitting work on labels: finding their foreground, folding their channels, and making sure that no id is lost.
//!
//! To fold an axis of channels is to reduce it to one number for each voxel. A guard ([`IdGuard`]) is a check that all
//! ids lie in a range.

use patchlens_compute::{DType, Gather, Kernel, Node, Op, Take, ValueId, WarpedGather, Window, WindowOp};
use patchlens_formats::Fold;

use super::Emitter;
use crate::plan::geometry::ValueGeometry;
use crate::plan::guard::{IdGuard, LabelDemand, ReadGuard, UsedChannels};
use crate::plan::inputs::Input;
use crate::plan::resampling::{AxisPass, Resampler};
use crate::plan::value::{Base, DeferredWork, Value};
use crate::plan::value_error::{ValueError, ValueResult};

impl Emitter<'_> {
    /// A node that is zero exactly where labels have no class. The node has the labels' axes, without any background
    /// channel. It is often the read itself.
    pub(crate) fn foreground(&mut self, labels: &mut Value) -> ValueResult<ValueId> {
        if labels.invalid.marker.is_some() || labels.labels.first_class == 0 || labels.labels.has_alpha {
            self.emit(labels)?;
            let mut classes = labels.clone();
            classes.drop_background();
            self.invalid_to_zero(&mut classes)?;
            return self.emit(&mut classes);
        }
        let pending = &labels.pending;
        let keeps_zeros = pending.cast.is_none() && pending.ops.iter().flatten().all(|op| *op == Op::NonZero);
        if keeps_zeros { self.emit_geometry(labels) } else { self.emit(labels) }
    }

    /// Reduces an axis to one float32. Depending on `fold`, that is whether any element along the axis is non-zero, or
    /// the position from 1 of the first non-zero element.
    pub(crate) fn fold(&mut self, value: &mut Value, axis: usize, fold: Fold) -> ValueResult<()> {
        self.invalid_to_zero(value)?;
        let len = value.geometry.len_of(axis);
        value.geometry.place_projection(axis);
        if !fold_during_read(value, axis, fold) {
            let op = if fold == Fold::Any { WindowOp::Any } else { WindowOp::FirstSet };
            let window = |shape: &[usize]| Window::new(op, shape, axis, vec![[0, len]]);
            if self.should_defer(value) && value.geometry.axes[axis].letter == 'c' {
                let source = value.clone();
                value.geometry.axes[axis].len = 1;
                let dtype = window(&source.shape()).output_dtype();
                self.defer(value, vec![source], DeferredWork::Fold { axis, op }, dtype);
            } else {
                self.window(value, window)?;
            }
        }
        value.geometry.axes.remove(axis);
        value.labels.id_bounds = Some(0..=len as i64);
        self.make_float(value)
    }

    /// Makes sure that the labels which a value comes from hold ids, and no fractions.
    pub(crate) fn require_whole_numbers(&mut self, value: &Value) -> ValueResult<()> {
        self.demand(value, LabelDemand::WholeNumbers)
    }

    /// As [`Self::require_whole_numbers`], and also that their channels fit their encoding.
    pub(crate) fn require_encoding(&mut self, value: &Value) -> ValueResult<()> {
        self.demand(value, LabelDemand::Encoding)
    }

    /// Has every read of the value's source fields checked, whether it is planned already or later. So a later crop
    /// still reduces what is read.
    fn demand(&mut self, value: &Value, demand: LabelDemand) -> ValueResult<()> {
        for name in &value.labels.source_fields {
            let strongest = self.demands.entry(name.clone()).or_default();
            *strongest = demand.max(*strongest);
        }
        let mut loaded_inputs = Vec::new();
        for (number, input) in self.inputs.iter_mut().enumerate() {
            if let Input::Read(read) = input
                && value.labels.source_fields.contains(&read.name)
            {
                read.demand = demand.max(read.demand);
                loaded_inputs.push(number);
            }
        }
        // What an earlier step has evaluated may never be loaded again, so it is checked now.
        loaded_inputs.retain(|&input| self.loaded.get(&self.inputs, input).is_some());
        Ok(self.loaded.load(&self.inputs, &loaded_inputs, self.context)?)
    }

    /// What has been demanded so far of the field that the dataset calls `name`.
    pub(super) fn demand_on(&self, name: &str) -> LabelDemand {
        self.demands.get(name).copied().unwrap_or_default()
    }

    /// Makes sure that labels pass the guard of a cast, in the cheapest way. Known bounds on the ids may prove it. Otherwise the
    /// guard is attached to the read, and as a last resort the labels are computed now.
    pub(crate) fn check_ids(&mut self, value: &mut Value, guard: IdGuard) -> ValueResult<()> {
        let bounds = if value.labels.is_binary { Some(0..=1) } else { value.labels.id_bounds.clone() };
        if bounds.is_some_and(|bounds| guard.allowed.contains(bounds.start()) && guard.allowed.contains(bounds.end())) {
            return Ok(());
        }
        // The guard of a cast reaches the read when the cast is emitted, and then only the patch is checked.
        if self.should_defer(value) && has_elements_of_read(value) {
            return Ok(());
        }
        let node = self.emit(value)?;
        if let Some(unchecked) = self.guard_read(node, guard) {
            unchecked.check(self.evaluate(value)?, None).map_err(ValueError::Advised)?;
        }
        Ok(())
    }

    /// If the value is labels with integer ids, which are about to become float32, guards the read behind `node`.
    pub(super) fn guard_ids_in_float32(&mut self, value: &Value, node: ValueId) {
        if value.is_labels() && !value.base_dtype.is_float() {
            self.guard_read(node, IdGuard::for_float32());
        }
    }

    /// Attaches a guard to the read whose elements `node` holds unchanged. Returns the guard if the node has elements
    /// that do not come straight from a read, and so remain unchecked.
    pub(super) fn guard_read(&mut self, node: ValueId, guard: IdGuard) -> Option<IdGuard> {
        self.guard_channels(node, guard, None)
    }

    /// As [`Self::guard_read`]. If `node` is the read itself, only its `channels` are guarded.
    fn guard_channels(&mut self, node: ValueId, guard: IdGuard, channels: Option<UsedChannels>) -> Option<IdGuard> {
        match self.graph.nodes[node] {
            Node::Apply(
                Kernel::Gather(Gather { fill, .. })
                | Kernel::WarpedGather(WarpedGather { gather: Gather { fill, .. }, .. })
                | Kernel::Take(Take { fill, .. }),
                input,
            ) => {
                // A fill is not among the elements that are read, so one that is not zero stays unchecked.
                let unchecked = if fill == [0; 8] { None } else { Some(guard.clone()) };
                self.guard_channels(input, guard, self.gathered_channels(node)).or(unchecked)
            }
            Node::Input(input) if let Input::Read(read) = &mut self.inputs[input] => {
                read.guards.push(ReadGuard { guard, channels });
                None
            }
            _ => Some(guard),
        }
    }

    /// The channels that `node` takes, if it gathers straight from a read that has channels.
    fn gathered_channels(&self, node: ValueId) -> Option<UsedChannels> {
        let Node::Apply(Kernel::Gather(gather), source) = &self.graph.nodes[node] else { return None };
        let Node::Input(input) = self.graph.nodes[*source] else { return None };
        UsedChannels::of(gather, self.inputs[input].as_read()?.channel_axis()?)
    }
}

/// Whether each of a lazy value's elements is zero or a copy of one of its field's.
fn has_elements_of_read(value: &Value) -> bool {
    let only_picks = |pass: &AxisPass| matches!(pass.resampler, Resampler::Pick { fill, .. } if fill.to_bits() == 0);
    let base_copies = match &value.base {
        Base::Unread(_) => value.is_unread(),
        Base::Resampled(resampling) => resampling.passes.iter().all(only_picks),
        Base::Deferred(deferred) => matches!(deferred.work, DeferredWork::Nothing),
        Base::Node(_) => false,
    };
    let has_no_work = value.pending.is_empty() && value.geometry.has_zero_fill();
    base_copies && has_no_work && value.sources().iter().all(has_elements_of_read)
}

/// Tries to make a value's read fold the axis chunk by chunk, so that the channels are never all in memory. Returns
/// whether it succeeded.
fn fold_during_read(value: &mut Value, axis: usize, fold: Fold) -> bool {
    let Some(base_axis) = whole_base_axis(&value.geometry, axis) else { return false };
    if !value.is_unread() || value.blends() || !fold.suits(value.base_dtype, value.geometry.len_of(axis)) {
        return false;
    }
    let Base::Unread(field) = &mut value.base else { return false };
    if field.field.needs_whole_pixels() {
        return false;
    }
    field.fold = Some((base_axis, fold));
    value.base_dtype = DType::Uint8;
    true
}

/// The axis of the base that `axis` runs through from end to end, if no other axis moves along it.
fn whole_base_axis(geometry: &ValueGeometry, axis: usize) -> Option<usize> {
    let base_axis = geometry.axes[axis].base_axis()?;
    let is_whole = geometry.origin[base_axis] == 0 && geometry.base_shape[base_axis] == geometry.len_of(axis) as u64;
    let is_shared = (0..geometry.rank()).any(|other| other != axis && geometry.axes[other].direction[base_axis] != 0);
    if is_whole && !is_shared { Some(base_axis) } else { None }
}

//! Keeping a large value lazy through work that cannot stay pending on it, so that a later crop still reaches the read.
//!
//! The value and that work become a new base. Only the box of it that is needed in the end is emitted, which gives the
//! same elements as emitting all of it.

use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::{DType, Groups, Kernel, Node, Op, Scalar, ValueId, Window};

use super::Emitter;
use crate::plan::base_box::{BaseBox, Overhang};
use crate::plan::geometry::ValueGeometry;
use crate::plan::value::{Base, Deferred, DeferredWork, Value};
use crate::plan::value_error::ValueResult;

/// The most elements in a value that is never emitted whole.
const MAX_LAZY_ELEMENTS: u64 = if cfg!(target_pointer_width = "64") { 1 << 40 } else { u32::MAX as u64 };

impl Emitter<'_> {
    /// Whether only a part of a value may be needed in the end, and emitting all of it would cost much more.
    pub(super) fn should_defer(&self, value: &Value) -> bool {
        self.will_cut && value.is_large_and_lazy()
    }

    /// Checks that a step's result may exist. One that a later step cuts can be larger than any array.
    pub(crate) fn check_size(&self, value: &Value) -> Result<(), String> {
        let elements = value.geometry.axes.iter().fold(1u64, |count, axis| count.saturating_mul(axis.len as u64));
        if elements <= MAX_LAZY_ELEMENTS && self.should_defer(value) { Ok(()) } else { value.geometry.check_size() }
    }

    /// Leaves a value with a base of its own shape and nothing pending, by emitting it or else lazily.
    pub(super) fn settle(&mut self, value: &mut Value) -> ValueResult<()> {
        if self.should_defer(value) {
            self.defer_work(value);
        } else {
            self.emit(value)?;
        }
        Ok(())
    }

    /// Prepares a value of which several copies will be worked on, so that what is pending on it is done only once.
    pub(crate) fn share(&mut self, value: &mut Value) -> ValueResult<()> {
        if !self.should_defer(value) {
            self.emit(value)?;
        }
        Ok(())
    }

    /// Makes a value's geometry and pending work part of a lazy base.
    pub(in crate::plan) fn defer_work(&self, value: &mut Value) {
        let dtype = value.dtype();
        self.defer(value, vec![value.clone()], DeferredWork::Nothing, dtype);
    }

    /// Makes `work` on `sources` the base of `result`, which must have the axes that the work gives.
    pub(in crate::plan) fn defer(&self, result: &mut Value, sources: Vec<Value>, work: DeferredWork, dtype: DType) {
        result.rebase_with_work_done(Base::Deferred(Arc::new(Deferred { sources, work, step: self.step })), dtype);
    }

    /// Emits the work for just the box that `geometry` needs, and rewrites `geometry` to index into its result.
    pub(super) fn emit_deferred(&mut self, geometry: &mut ValueGeometry, deferred: &Deferred) -> ValueResult<ValueId> {
        let BaseBox { origin, shape } = geometry.base_box(Overhang::Excluded);
        let mut needed: Vec<Range<usize>> =
            origin.iter().zip(&shape).map(|(&start, len)| start as usize..start as usize + len).collect();
        geometry.move_into_box(&origin, &shape, &Vec::from_iter(0..shape.len()));

        let first = &deferred.sources[0];
        match deferred.work {
            DeferredWork::Nothing => self.emit(&mut narrowed(first, &needed)),
            DeferredWork::ForEachIndex { axis, ref op } => {
                let mut part = narrowed(first, &needed);
                if !shape.contains(&0) {
                    let op = for_indices(op, needed[axis].clone(), Groups::along(&shape, axis));
                    part.pending.ops.get_or_insert_default().push(op);
                }
                part.pending.steps.push(deferred.step);
                self.emit(&mut part)
            }
            DeferredWork::Fold { axis, op } => {
                let len = first.geometry.len_of(axis);
                needed[axis] = 0..len;
                let mut part = narrowed(first, &needed);
                let input = self.emit(&mut part)?;
                let window = Window::new(op, &part.shape(), axis, vec![[0, len]]);
                Ok(self.add_node(Node::Apply(Kernel::Window(window), input), vec![deferred.step]))
            }
            DeferredWork::Multiply(ref field) => {
                self.emit_product(&mut narrowed(first, &needed), field.clone(), needed, deferred.step)
            }
            DeferredWork::Deform(ref grid) => {
                let mut deformed = first.clone();
                self.deform(&mut deformed, grid.clone());
                self.emit(&mut narrowed(&deformed, &needed))
            }
            DeferredWork::Join { axis } => {
                let mut parts = Vec::new();
                let mut wanted = needed[axis].clone();
                for source in &deferred.sources {
                    let len = source.geometry.len_of(axis);
                    needed[axis] = wanted.start.min(len)..wanted.end.min(len);
                    wanted = wanted.start.saturating_sub(len)..wanted.end.saturating_sub(len);
                    if !needed[axis].is_empty() || shape[axis] == 0 {
                        parts.push(self.emit(&mut narrowed(source, &needed))?);
                    }
                }
                let outer = shape[..axis].iter().product();
                Ok(self.add_node(Node::Join { parts, outer }, vec![deferred.step]))
            }
        }
    }
}

/// The work of an op that has given numbers for each index of one of the axes of `shape`, if `op` is such an op.
pub(super) fn work_for_each_index(op: &Op, shape: &[usize]) -> Option<DeferredWork> {
    let (Op::Standardise { groups, .. } | Op::StandardiseNonZero { groups, .. }) = op else { return None };
    let axis = (0..shape.len()).find(|&axis| Groups::along(shape, axis) == *groups)?;
    op.slots().next().is_none().then(|| DeferredWork::ForEachIndex { axis, op: op.clone() })
}

/// The op of [`work_for_each_index`] for a box that has only these `indices`, in these `groups`.
fn for_indices(op: &Op, indices: Range<usize>, groups: Groups) -> Op {
    let mut op = op.clone();
    let (Op::Standardise { mean, std, groups: own_groups, .. }
    | Op::StandardiseNonZero { mean, std, groups: own_groups, .. }) = &mut op
    else {
        unreachable!("only these ops are deferred")
    };
    *own_groups = groups;
    for scalar in [mean, std] {
        if let Scalar::Constants(numbers) = scalar {
            *numbers = numbers[indices.clone()].to_vec();
        }
    }
    op
}

/// A box of a value.
pub(super) fn narrowed(value: &Value, ranges: &[Range<usize>]) -> Value {
    let mut part = value.clone();
    for (axis, range) in ranges.iter().enumerate() {
        part.geometry.narrow(axis, range.start as i64, range.len());
    }
    part
}

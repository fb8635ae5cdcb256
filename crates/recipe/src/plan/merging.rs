//! Letting spatial steps in a row share one resampling, as a recipe's `one_resampling` and the step `elastic` ask.
//!
//! Otherwise, a step that reaches outside a value first makes that value a base of its own, so what lies outside is the
//! fill. Here the step is added to the geometry as it stands, and so reaches into the array underneath. `emit::merged`
//! then makes one kernel of it all.

use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_dataset::Role;

use super::control_grid::ControlGrid;
use super::emit::Emitter;
use super::geometry::{Axis, ValueGeometry};
use super::planner::Planner;
use super::value::{Base, Deferred, DeferredWork, NamedValue, PendingWork, Value};
use super::value_error::ValueResult;
use crate::{Result, Step};

/// What a geometry remembers of the spatial steps since its base was made.
#[derive(Clone, Copy, Default)]
pub(super) struct MergeState {
    /// Whether it is to be merged with the resamplings in its base.
    pub(super) is_merged: bool,
    /// Whether it has been warped, and not cut since.
    pub(super) ends_with_warp: bool,
    /// How many ops were pending when it was first cut or warped. Any others come after the spatial steps.
    earlier_ops: Option<usize>,
}

/// How an axis is resampled linearly: the new index `i` lies at the old index `start + i × scale`.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub(crate) axis: usize,
    pub(crate) start: f64,
    pub(crate) scale: f64,
}

/// The kind of step that reaches outside a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Cut,
    Warp,
    Deformation,
}

impl Planner<'_> {
    /// Must be called before a value is cut or warped. If other work has come since the last such step, the steps are
    /// not in a row, and a new resampling starts here.
    pub(crate) fn begin_move(&self, value: &mut Value) {
        if !self.recipe.one_resampling {
            return;
        }
        if value.has_work_since_last_move() {
            self.emitter.defer_work(value);
        }
        value.geometry.merging.earlier_ops = Some(value.pending.op_count());
    }

    /// Starts a new resampling for all of a spatial step's fields if one of them needs it. Otherwise a mask could get
    /// back what an earlier step left out, where its image, whose values have been changed since, has only the fill.
    ///
    /// `reach` is `None` if the step stays inside its fields. If not, `fill_of` says what it puts outside each.
    pub(crate) fn keep_fields_together(
        &mut self,
        step: &Step,
        reach: Option<Reach>,
        fill_of: impl Fn(&mut Self, &Value) -> ValueResult<f64>,
    ) -> Result<()> {
        if reach.is_none() && !self.recipe.one_resampling {
            return Ok(());
        }
        let fields = self.values_of(step)?;
        let mut continuing_count = fields.iter().filter(|field| self.may_continue(&field.value, reach)).count();
        if continuing_count == 0 {
            return Ok(());
        }
        if reach.is_some() && continuing_count == fields.len() {
            for NamedValue { name, value } in &fields {
                let Some(old) = value.fill_so_far() else { continue };
                let fill = fill_of(self, value).map_err(|error| self.blame(step.fields_span(), name, error))?;
                continuing_count -= usize::from(!value.is_same_fill(old, fill));
            }
        }
        if continuing_count == fields.len() {
            return Ok(());
        }
        self.change(step, |planner, value| {
            planner.emitter.defer_work(value);
            Ok(())
        })
    }

    /// Whether a step could share a resampling with the spatial steps that a value has been through.
    fn may_continue(&self, value: &Value, reach: Option<Reach>) -> bool {
        let is_unchanged = value.pending.changes_no_number();
        let merging = value.geometry.merging;
        if self.recipe.one_resampling {
            let has_moved = merging.earlier_ops.is_some() || (is_unchanged && value.has_warp_in_base());
            return has_moved && !value.has_work_since_last_move();
        }
        match reach {
            Some(Reach::Warp) => is_unchanged && value.is_deformed(),
            Some(Reach::Deformation) => is_unchanged && merging.ends_with_warp,
            Some(Reach::Cut) | None => false,
        }
    }

    /// Prepares a value for a step that reaches outside it. That step finds `fill` there, or if it shares a resampling
    /// with earlier steps, it finds whatever they left out and `fill` beyond that.
    pub(crate) fn reach_outside(&mut self, value: &mut Value, fill: f64, reach: Reach) -> ValueResult<()> {
        let is_next_to_deformation = reach == Reach::Deformation || (reach == Reach::Warp && value.is_deformed());
        let follows_warp = value.geometry.merging.ends_with_warp && value.pending.changes_no_number();
        let shares_resampling = self.recipe.one_resampling || (is_next_to_deformation && follows_warp);
        if !shares_resampling {
            // A warp that is merged with a deformation would fill the padding between them from the field.
            if reach == Reach::Warp && value.is_deformed() && value.geometry.fill.is_some() {
                self.emitter.defer_work(value);
            }
            return self.emitter.surround(value, fill);
        }
        if value.geometry.fill.is_some_and(|old| !value.is_same_fill(old, fill)) {
            self.emitter.defer_work(value);
        } else if !value.pending.is_empty() {
            self.emitter.move_work_to_base(value);
        }
        value.geometry.fill = Some(fill);
        value.geometry.merging.is_merged = true;
        value.geometry.merging.earlier_ops = Some(0);
        if fill != 0.0 {
            value.labels.id_bounds = None;
        }
        Ok(())
    }

    /// Records that the passes which have just become a value's base amount to these linear `stretches`, so that a
    /// warp can be merged with them.
    pub(crate) fn allow_merging(&self, value: &mut Value, stretches: Vec<Stretch>) {
        if self.recipe.one_resampling
            && let Base::Resampled(resampling) = &mut value.base
            && let Some(resampling) = Arc::get_mut(resampling)
            && resampling.step == self.emitter.step
        {
            resampling.stretches = Some(stretches);
        }
    }
}

impl Emitter<'_> {
    /// Makes an elastic deformation of a value its base. Call [`Planner::reach_outside`] first.
    pub(crate) fn deform(&self, value: &mut Value, grid: Arc<ControlGrid>) {
        let dtype = if value.meaning.role.is_interpolated() { DType::Float32 } else { value.dtype() };
        self.defer(value, vec![value.clone()], DeferredWork::Deform(grid), dtype);
    }

    /// Gives a value another role. Its role decides whether it is interpolated, so the warps that are pending on it are
    /// first made to keep to the role that it has now.
    pub(crate) fn change_role(&mut self, value: &mut Value, role: Role) -> ValueResult<()> {
        if role.is_interpolated() != value.meaning.role.is_interpolated() {
            let has_stretches = matches!(&value.base, Base::Resampled(resampling) if resampling.stretches.is_some());
            if value.geometry.has_fractions() {
                self.emit_geometry(value)?;
            } else if value.is_deformed() || has_stretches {
                self.defer_work(value);
            }
        }
        value.meaning.role = role;
        Ok(())
    }

    /// Has a value's pending work done before its geometry, and so not to the fill.
    fn move_work_to_base(&self, value: &mut Value) {
        let mut source = value.whole_base();
        source.pending = std::mem::take(&mut value.pending);
        value.pending.steps.push(self.step);
        value.base_dtype = source.dtype();
        let deferred = Deferred { sources: vec![source], work: DeferredWork::Nothing, step: self.step };
        value.base = Base::Deferred(Arc::new(deferred));
    }
}

impl Value {
    /// A value that shows all of this one's base as it is, and has nothing pending.
    pub(super) fn whole_base(&self) -> Self {
        let mut whole = Self { pending: PendingWork::default(), ..self.clone() };
        whole.geometry.axes =
            (0..self.geometry.base_shape.len()).map(|axis| self.geometry.axis_of_base(axis)).collect();
        whole.geometry.reset_map();
        whole
    }

    /// Whether the value's base is an elastic deformation.
    pub(super) fn is_deformed(&self) -> bool {
        matches!(&self.base, Base::Deferred(deferred) if matches!(deferred.work, DeferredWork::Deform(_)))
    }

    /// Whether the value's base is a deformation, or a resampling that is merged with a warp before it.
    pub(super) fn has_warp_in_base(&self) -> bool {
        self.is_deformed() || self.resamples_warp()
    }

    /// Whether the value's base is a resampling that is merged with a warp before it.
    pub(super) fn resamples_warp(&self) -> bool {
        matches!(&self.base, Base::Resampled(resampling)
            if resampling.stretches.is_some()
                && resampling.source.has_merged_warp()
                && resampling.source.pending.changes_no_number())
    }

    /// Whether something has been done to the value that keeps the next spatial step from joining the last one.
    fn has_work_since_last_move(&self) -> bool {
        let geometry = &self.geometry;
        let op_count = self.pending.op_count();
        let has_later_ops = geometry.merging.earlier_ops.is_some_and(|earlier| earlier != op_count)
            || (geometry.fill.is_some() && op_count > 0);
        // The base of an unsheared scan has repeated edges, which must not show in place of a fill.
        let has_other_warp = geometry.has_fractions() && !geometry.merging.is_merged;
        has_later_ops || has_other_warp || self.pending.cast.is_some()
    }

    /// What the spatial steps that share the value's resampling have put outside it, if they have reached there.
    fn fill_so_far(&self) -> Option<f64> {
        let in_base = || self.sources().first().filter(|_| self.has_warp_in_base())?.fill_so_far();
        self.geometry.fill.or_else(in_base)
    }

    fn is_same_fill(&self, old: f64, new: f64) -> bool {
        // Invalid elements may have become NaN since an earlier step filled with their marker.
        let is_now_nan = new.is_nan() && self.invalid.are_nan && self.invalid.marker == Some(old);
        old.to_bits() == new.to_bits() || is_now_nan
    }

    /// Whether the value has a warp or a deformation that is to be merged with its neighbours.
    pub(super) fn has_merged_warp(&self) -> bool {
        let geometry = &self.geometry;
        if self.is_deformed() {
            // Plain padding of a deformed value needs no second interpolation, and must hold the fill alone.
            return geometry.fill.is_none() || geometry.merging.is_merged || geometry.has_fractions();
        }
        geometry.merging.is_merged && geometry.has_fractions()
    }
}

impl ValueGeometry {
    /// Whether some index falls between the elements of the base.
    pub(super) fn has_fractions(&self) -> bool {
        (0..self.origin.len()).any(|base_axis| self.is_fractional(base_axis))
    }

    /// An axis that runs through all of `base_axis`. Its letter only says whether it counts as space or as channels.
    fn axis_of_base(&self, base_axis: usize) -> Axis {
        let is_spatial = self.spatial_axes().into_iter().any(|axis| self.axes[axis].direction[base_axis] != 0);
        let len = usize::try_from(self.base_shape[base_axis]).unwrap_or(usize::MAX);
        Axis::new(if is_spatial { 'x' } else { 'c' }, len)
    }
}

impl PendingWork {
    fn op_count(&self) -> usize {
        self.ops.as_ref().map_or(0, Vec::len)
    }

    /// Whether the work does no more than make the elements float32.
    pub(super) fn changes_no_number(&self) -> bool {
        self.op_count() == 0 && self.cast.is_none()
    }
}

#[cfg(test)]
mod tests {
    use patchlens_dataset::document::Document;

    use crate::Recipe;

    #[test]
    fn the_key_is_in_the_canonical_text_only_if_it_is_true() {
        let canonical = |key: &str| {
            let text = format!("{key}\nstep = [{{ op = \"affine\" }}]");
            Recipe::parse(&Document::new("recipe", text.as_str()), &[]).unwrap().canonical_text()
        };
        assert_eq!(canonical("one_resampling = false"), canonical(""));
        assert_eq!(canonical("one_resampling = true"), canonical("") + "\none_resampling = true");
    }
}

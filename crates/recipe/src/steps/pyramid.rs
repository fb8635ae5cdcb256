//! The step `pyramid`, which makes smaller copies of labels for deep supervision.

use super::nearest_exact::{nearest_exact_indices, shrunk_len};
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::{FIELD, declare_step, takes};
use crate::plan::{AxisPass, NamedValue, Planner, Value};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Adds smaller copies of a field for deep supervision, by taking the nearest voxels, as nnU-Net's
    /// `DownsampleSegForDSTransform` does. Those of `mask` are called `mask_1`, `mask_2` and so on, and `outputs` can
    /// list them as `"mask_{1..levels}"` if that is a parameter. They do not follow later steps, so put this one last.
    #[step(op = "pyramid", works_on = FIELD, for_labels = true)]
    struct Pyramid {
        /// The number of copies.
        levels: usize = takes::count(0, 16),
        /// How many times shorter a level is than the one before: one number, one for each spatial axis, or those for
        /// each level in turn. A length becomes round(length / the product of its strides so far), and at least 1.
        strides: Vec<usize> = takes::shape().or("2"),
    }
}

impl Operation for Pyramid {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        self.check_stride_count(planner, &shared)?;
        let names = self.derived_names(step);
        for name in &names {
            if planner.find(name, step.fields_span())?.is_some() {
                let cause = format!("`{name}` is taken; `copy` the field to another name, and make a pyramid of that");
                return Err(planner.misfit(step.fields_span(), cause));
            }
        }
        // Otherwise each level would read and warp the field for itself.
        planner.change(step, |planner, value| planner.emitter.emit(value).map(drop))?;

        let NamedValue { value: full, .. } = planner.values_of(step)?.remove(0);
        let mut factors = vec![1.0; shared.rank()];
        let mut strides = self.strides.iter().cycle();
        for name in names {
            for (factor, &stride) in factors.iter_mut().zip(&mut strides) {
                *factor *= stride as f64;
            }
            let level = shrunk(planner, full.clone(), &shared, &factors);
            planner.store(step, &name, level);
        }
        Ok(())
    }

    fn derived_names(&self, step: &Step) -> Vec<String> {
        let fields = step.fields().unwrap_or_default().iter();
        fields.flat_map(|field| (1..=*self.levels).map(move |level| format!("{field}_{level}"))).collect()
    }
}

impl Pyramid {
    fn check_stride_count(&self, planner: &Planner, shared: &SharedAxes) -> Result<()> {
        let rank = shared.rank();
        let count = self.strides.len();
        let full_count = rank * *self.levels;
        if [1, rank, full_count].contains(&count) {
            return Ok(());
        }
        let cause = format!(
            "`{}` has {rank} spatial axes, so `strides` takes 1, {rank} or {full_count} numbers, but it has {count}",
            shared.first_field
        );
        Err(planner.misfit(&self.strides.span, cause))
    }
}

/// Makes each shared axis of a value so many times shorter.
fn shrunk(planner: &mut Planner, mut value: Value, shared: &SharedAxes, factors: &[f64]) -> Value {
    let mut passes = Vec::new();
    for (axis, factor) in shared.positions_in(&value).into_iter().zip(factors) {
        let len = value.geometry.len_of(axis);
        let new_len = shrunk_len(len, 1.0 / factor);
        if new_len < len {
            passes.push(AxisPass::pick(axis, nearest_exact_indices(len, new_len)));
            value.geometry.regrid_from_edge(axis, len as f64 / new_len as f64);
        }
    }
    planner.emitter.resample(&mut value, passes);
    value
}

//! Steps that bound values, by fixed numbers or by the field's own percentiles.

use patchlens_compute::Op;
use patchlens_dataset::Role;

use crate::declare::{Argument, FIELDS, INTO, declare_step, takes};
use crate::plan::{Bound, ImageClip, Planner};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Bounds the values. NaN stays NaN.
    #[step(op = "clip", works_on = FIELDS, result = INTO)]
    struct Clip {
        /// The lower bound.
        min: f64 = takes::number(f64::NEG_INFINITY, f64::INFINITY).or("-inf"),
        /// The upper bound.
        max: f64 = takes::number(f64::NEG_INFINITY, f64::INFINITY).or("inf"),
    }
}

impl Operation for Clip {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        check_order(planner, &self.min, &self.max)?;
        let bound =
            |argument: &Argument<f64>| Bound { value: **argument as f32, setting_key: step.setting_key(argument) };
        planner.change(step, |planner, value| {
            planner.emitter.apply(value, Op::Clip { min: *self.min as f32, max: *self.max as f32 })?;
            if value.meaning.role == Role::Image && (self.min.is_finite() || self.max.is_finite()) {
                let field = value.source_field.clone();
                let clip = ImageClip { step: step.number, field, min: bound(&self.min), max: bound(&self.max) };
                planner.emitter.check_clip(value, clip);
            }
            Ok(())
        })
    }

    fn clips_values(&self) -> bool {
        true
    }
}

declare_step! {
    /// Bounds the values by two of their percentiles, as `numpy.nanpercentile` has them.
    #[step(op = "clip_percentiles", works_on = FIELDS, result = INTO)]
    struct ClipPercentiles {
        /// The lower percentile.
        lower: f64 = takes::number(0.0, 100.0).or("0.5"),
        /// The upper percentile.
        upper: f64 = takes::number(0.0, 100.0).or("99.5"),
    }
}

impl Operation for ClipPercentiles {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        check_order(planner, &self.lower, &self.upper)?;
        planner.change(step, |planner, value| {
            // There are no percentiles only if every element is NaN, and then the bounds make no difference.
            let [min, max] = planner.emitter.percentiles(value, [*self.lower, *self.upper])?.unwrap_or([0.0; 2]);
            planner.emitter.apply(value, Op::Clip { min, max })
        })
    }

    fn clips_values(&self) -> bool {
        true
    }
}

/// Checks that a lower bound is not above its upper bound.
fn check_order(planner: &Planner, low: &Argument<f64>, high: &Argument<f64>) -> Result<()> {
    if **low > **high {
        let cause = format!("`{}` is {}, which is above the `{}` of {}", low.name, **low, high.name, **high);
        return Err(planner.mistake(&low.span, cause));
    }
    Ok(())
}

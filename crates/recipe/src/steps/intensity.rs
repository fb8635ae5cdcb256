//! Steps that change values and leave shapes alone.

use patchlens_compute::{Op, Scalar, Slot};
use patchlens_dataset::document::unknown;

use super::{Declaration, FIELD, FIELDS, Parameter};
use crate::argument::Argument;
use crate::plan::Planner;
use crate::{Kind, Result, Step};

pub(super) const MEASURE: Declaration = Declaration {
    op: "measure",
    doc: "Notes the mean and population standard deviation of a field at this point, for a later `normalise`.",
    parameters: &[FIELD, Parameter::new("name", Kind::Name, "What `normalise` calls this measurement.")],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            let slot = planner.emitter.measure(value)?;
            planner.measurements.push((step.number, [Some(slot); 2]));
            planner.named_slots.insert(step.word("name").to_owned(), slot);
            Ok(())
        })
    },
};

pub(super) const CLIP: Declaration = Declaration {
    op: "clip",
    doc: "Bounds the values, in float32. NaN stays NaN.",
    parameters: &[
        FIELD,
        Parameter::new("min", Kind::ANY_NUMBER, "The lower bound.").or("-inf"),
        Parameter::new("max", Kind::ANY_NUMBER, "The upper bound.").or("inf"),
    ],
    lower: |planner, step| {
        let [min, max] = ["min", "max"].map(|name| step.number(name).expect("it has a default") as f32);
        if min > max {
            return Err(planner.error(step, "min", format!("`min` is {min}, which is above the `max` of {max}")));
        }
        planner.change(step, |_, value| {
            value.apply(Op::Clip { min, max });
            Ok(())
        })
    },
};

pub(super) const NORMALISE: Declaration = Declaration {
    op: "normalise",
    doc: "(x − mean) / std, in float32. Where the std is 0, as for a constant patch, the result is zeros.",
    parameters: &[
        FIELD,
        Parameter::new("mean", Kind::Statistic, "If absent, the field's own.").optional(),
        Parameter::new("std", Kind::Statistic, "If absent, the field's own population standard deviation.").optional(),
    ],
    lower: |planner, step| {
        if planner.values(step, "field")?.is_empty() {
            return Ok(());
        }
        let (mean, std) = (statistic(planner, step, "mean")?, statistic(planner, step, "std")?);
        planner.change(step, |planner, value| {
            let mut or_own =
                |given: Option<Scalar>| given.map_or_else(|| planner.emitter.measure(value).map(Scalar::Measured), Ok);
            let op = Op::Standardise { mean: or_own(mean)?, std: or_own(std)? };
            let slots: Vec<_> = op.slots().collect();
            // A mean that a `measure` step reports already is not reported again.
            let own = |given: Option<Scalar>, slot: Option<&Slot>| slot.copied().filter(|_| given.is_none());
            planner.measurements.push((step.number, [own(mean, slots.first()), own(std, slots.last())]));
            value.apply(op);
            Ok(())
        })
    },
};

fn statistic(planner: &Planner, step: &Step, name: &str) -> Result<Option<Scalar>> {
    match step.argument(name) {
        None => Ok(None),
        Some(Argument::Number(number)) => Ok(Some(Scalar::Constant(*number as f32))),
        Some(_) => match planner.named_slots.get(step.word(name)) {
            Some(&slot) => Ok(Some(Scalar::Measured(slot))),
            None => Err(planner.error(
                step,
                name,
                unknown("measurement", step.word(name), &Vec::from_iter(planner.named_slots.keys())),
            )),
        },
    }
}

pub(super) const CAST: Declaration = Declaration {
    op: "cast",
    doc: "Changes the dtype. A label id that float32 cannot hold exactly is an error.",
    parameters: &[FIELDS, Parameter::new("dtype", Kind::Choice(&["float32"]), "The new dtype.")],
    lower: |planner, step| {
        planner.change(step, |_, value| {
            value.make_float();
            Ok(())
        })
    },
};

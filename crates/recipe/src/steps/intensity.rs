//! Steps that bring values into a range.

use patchlens_compute::{DType, Groups, Op, Scalar, percentiles};
use patchlens_dataset::document::unknown;

use super::{Declaration, FIELD, FIELDS, INTO, Parameter};
use crate::argument::Argument;
use crate::plan::{Lowered, Planner, Value};
use crate::{Kind, Result, Step};

const EACH: Parameter =
    Parameter::new("each", Kind::Axis, "An axis, such as \"c\", each of whose indices has its own numbers.").optional();

/// The groups that `each` names. A field without channels has one.
fn groups(value: &Value, each: Option<&Argument>) -> Lowered<Groups> {
    Ok(match each {
        Some(each) if each.to_string() != "c" || value.axis('c').is_some() => {
            Groups::along(&value.shape(), value.named_axes(each)?[0])
        }
        _ => Groups::ONE,
    })
}

pub(super) const MEASURE: Declaration = Declaration {
    op: "measure",
    doc: "Notes the mean and population standard deviation of a field at this point, for a later `normalise`.",
    parameters: &[FIELD, Parameter::new("name", Kind::Name, "What `normalise` calls this measurement.")],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| {
            let slot = planner.emitter.measure(value, Groups::ONE)?;
            planner.measurements.push((step.number, [Some(slot); 2]));
            planner.named_slots.insert(step.word("name").to_owned(), slot);
            Ok(())
        })
    },
};

pub(super) const NORMALISE: Declaration = Declaration {
    op: "normalise",
    doc: "(x − mean) / (std + epsilon). Where that divides by 0, as for a constant patch, the result is zeros.",
    parameters: &[
        FIELDS,
        Parameter::new(
            "mean",
            Kind::Statistic,
            "If absent, the field's own. A list is for the channels, or for `each`.",
        )
        .optional(),
        Parameter::new("std", Kind::Statistic, "If absent, the field's own population standard deviation.").optional(),
        Parameter::new("epsilon", Kind::Number { min: 0.0, max: f64::MAX }, "Added to the std.").or("0"),
        EACH,
        INTO,
    ],
    one_of: &[],
    lower: normalise,
};

fn normalise(planner: &mut Planner, step: &Step) -> Result<()> {
    if planner.values(step, "fields")?.is_empty() {
        return Ok(());
    }
    let given = [statistic(planner, step, "mean")?, statistic(planner, step, "std")?];
    let (lists, channels) = (["mean", "std"].map(|name| step.numbers(name).len()), Argument::Words(vec!["c".into()]));
    planner.change(step, |planner, value| {
        let groups = groups(value, step.argument("each").or(lists.iter().any(|&len| len > 1).then_some(&channels)))?;
        if let Some(len) = lists.iter().find(|&&len| len > 1 && len != groups.count) {
            return Err(format!("is {}, which does not fit a list of {len} numbers", value.describe()).into());
        }
        let measured = if groups.count > 1 { Scalar::MeasuredEach } else { Scalar::Measured };
        let own = given.contains(&None).then(|| planner.emitter.measure(value, groups)).transpose()?;
        // A mean that a `measure` step reports already is not reported again.
        planner
            .measurements
            .push((step.number, [0, 1].map(|n| own.filter(|_| given[n].is_none() && groups.count == 1))));
        let [mean, std] = given.clone().map(|given| given.or(own.map(measured)).expect("it is given or measured"));
        planner
            .emitter
            .apply(value, Op::Standardise { mean, std, epsilon: step.number("epsilon").unwrap_or(0.0) as f32, groups })
    })
}

fn statistic(planner: &Planner, step: &Step, name: &str) -> Result<Option<Scalar>> {
    match (step.numbers(name), step.word(name)) {
        ([], "") => Ok(None),
        ([], measurement) => match planner.named_slots.get(measurement) {
            Some(&slot) => Ok(Some(Scalar::Measured(slot))),
            None => Err(planner.error(
                step,
                name,
                unknown("measurement", measurement, &Vec::from_iter(planner.named_slots.keys())),
            )),
        },
        ([one], _) => Ok(Some(Scalar::Constant(*one as f32))),
        (several, _) => Ok(Some(Scalar::Constants(several.iter().map(|&number| number as f32).collect()))),
    }
}

/// Two arguments that must be in order.
fn bounds(planner: &Planner, step: &Step, names @ [low, high]: [&str; 2]) -> Result<[f64; 2]> {
    match names.map(|name| step.number(name).expect("it has a default")) {
        [min, max] if min > max => {
            Err(planner.mistake(step, low, format!("`{low}` is {min}, which is above the `{high}` of {max}")))
        }
        bounds => Ok(bounds),
    }
}

pub(super) const CLIP: Declaration = Declaration {
    op: "clip",
    doc: "Bounds the values. NaN stays NaN.",
    parameters: &[
        FIELDS,
        Parameter::new("min", Kind::ANY_NUMBER, "The lower bound.").or("-inf"),
        Parameter::new("max", Kind::ANY_NUMBER, "The upper bound.").or("inf"),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        let [min, max] = bounds(planner, step, ["min", "max"])?.map(|bound| bound as f32);
        planner.change(step, |planner, value| planner.emitter.apply(value, Op::Clip { min, max }))
    },
};

pub(super) const CLIP_PERCENTILES: Declaration = Declaration {
    op: "clip_percentiles",
    doc: "Bounds the values by two of their percentiles, as `numpy.nanpercentile` has them.",
    parameters: &[
        FIELDS,
        Parameter::new("lower", Kind::Number { min: 0.0, max: 100.0 }, "The lower percentile.").or("0.5"),
        Parameter::new("upper", Kind::Number { min: 0.0, max: 100.0 }, "The upper percentile.").or("99.5"),
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        let percents = bounds(planner, step, ["lower", "upper"])?;
        planner.change(step, |planner, value| {
            planner.emitter.hide_invalid(value)?;
            let [min, max] = percentiles(planner.emitter.evaluate(value)?, percents).unwrap_or([0.0; 2]);
            planner.emitter.apply(value, Op::Clip { min, max })
        })
    },
};

const PAIR: Kind = Kind::Numbers { min: f64::MIN, max: f64::MAX };

pub(super) const MIN_MAX: Declaration = Declaration {
    op: "min_max",
    doc: "Maps one range onto another, without clipping. A constant field becomes the start of `to`.",
    parameters: &[
        FIELDS,
        Parameter::new("from", PAIR, "Two numbers. If absent, the field's least and greatest, leaving out NaN.")
            .optional(),
        Parameter::new("to", PAIR, "Two numbers.").or("[0, 1]"),
        EACH,
        INTO,
    ],
    one_of: &[],
    lower: |planner, step| {
        if let Some(key) = ["from", "to"].into_iter().find(|key| step.has(key) && step.numbers(key).len() != 2) {
            return Err(planner.mistake(step, key, format!("`{key}` must be two numbers, such as [0, 1]")));
        }
        planner.change(step, |planner, value| {
            let (groups, to) = (groups(value, step.argument("each"))?, step.numbers("to"));
            let op = match *step.numbers("from") {
                [low, high] => shift_and_divide(low, high - low),
                _ => Op::Rescale(planner.emitter.measure(value, groups)?, groups),
            };
            planner.emitter.apply(value, op)?;
            if to == [0.0, 1.0] {
                return Ok(());
            }
            planner.emitter.apply(value, Op::Linear { factor: (to[1] - to[0]) as f32, offset: to[0] as f32 })
        })
    },
};

fn shift_and_divide(shift: f64, divisor: f64) -> Op {
    let [mean, std] = [shift, divisor].map(|number| Scalar::Constant(number as f32));
    Op::Standardise { mean, std, epsilon: 0.0, groups: Groups::ONE }
}

pub(super) const TO_UNIT: Declaration = Declaration {
    op: "to_unit",
    doc: "Divides by the greatest value of the integer dtype that the field is stored in or was last cast to, such as 255. A field of floats stays as it is.",
    parameters: &[FIELDS, INTO],
    one_of: &[],
    lower: |planner, step| {
        planner.change(step, |planner, value| match value.range_dtype.map(DType::integer_range) {
            Some(Some([_, white])) => planner.emitter.apply(value, shift_and_divide(0.0, white as f64)),
            Some(None) => planner.emitter.make_float(value),
            None => Err("was joined from fields of different dtypes; use `to_unit` on each of them first".into()),
        })
    },
};

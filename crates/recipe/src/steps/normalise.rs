//! Steps that shift and scale values: by their mean and spread, by their range, or by the range of their dtype.

use patchlens_compute::{Groups, Op, Scalar};
use patchlens_dataset::document::unknown;

use crate::declare::takes::Takes;
use crate::declare::{Argument, AxisName, FIELD, FIELDS, INTO, Statistic, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Measurement, Result, Step};

const CHANNELS: AxisName = AxisName::Letter('c');

const EACH: Takes<Option<AxisName>> =
    takes::axis().optional().described("An axis, such as \"c\", each of whose indices has its own numbers.");

/// The groups of elements that have their own statistics: one for each index of the axis `each`, or else just one. A
/// field without channels counts as having a single channel.
fn groups_along(value: &Value, each: Option<AxisName>) -> ValueResult<Groups> {
    match each {
        None => Ok(Groups::ONE),
        Some(CHANNELS) if value.geometry.axis('c').is_none() => Ok(Groups::ONE),
        Some(axis) => Ok(Groups::along(&value.shape(), value.geometry.named_axis(axis)?)),
    }
}

/// The op `(x − shift) / divisor`.
fn shift_and_divide(shift: f64, divisor: f64) -> Op {
    let mean = Scalar::Constant(shift as f32);
    let std = Scalar::Constant(divisor as f32);
    Op::Standardise { mean, std, epsilon: 0.0, groups: Groups::ONE }
}

declare_step! {
    /// Notes the mean and population standard deviation of a field at this point, for a later `normalise`.
    #[step(op = "measure", works_on = FIELD)]
    struct Measure {
        /// What `normalise` calls this measurement.
        name: String = takes::name(),
    }
}

impl Operation for Measure {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |planner, value| {
            let slot = planner.emitter.measure(value, Groups::ONE)?;
            planner.records.measurements.push(Measurement { step: step.number, mean: Some(slot), std: Some(slot) });
            planner.named_measurements.insert(self.name.to_string(), slot);
            Ok(())
        })
    }
}

declare_step! {
    /// (x − mean) / (std + epsilon). Where that divides by 0, as for a constant patch, the result is zeros.
    #[step(op = "normalise", works_on = FIELDS, result = INTO)]
    struct Normalise {
        /// If absent, the field's own. A list is for the channels, or for `each`.
        mean: Option<Statistic> = takes::statistic().optional(),
        /// If absent, the field's own population standard deviation.
        std: Option<Statistic> = takes::statistic().optional(),
        /// Added to the std.
        epsilon: f64 = takes::number(0.0, f64::MAX).or("0"),
        each: Option<AxisName> = EACH,
    }
}

impl Operation for Normalise {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        // If all the fields are absent, the measurements that the arguments name may be absent too, so do not look them
        // up.
        if planner.values_of(step)?.is_empty() {
            return Ok(());
        }
        let given_mean = given_scalar(planner, &self.mean)?;
        let given_std = given_scalar(planner, &self.std)?;
        planner.change(step, |planner, value| {
            let groups = self.groups(value)?;
            // One measurement gives both statistics. Only what is measured here is reported, since a `measure` step
            // reports its own.
            let mut report = Measurement { step: step.number, mean: None, std: None };
            let [mean, std] = if let (Some(mean), Some(std)) = (&given_mean, &given_std) {
                [mean.clone(), std.clone()]
            } else {
                let slot = planner.emitter.measure(value, groups)?;
                if groups.count == 1 && given_mean.is_none() {
                    report.mean = Some(slot);
                }
                if groups.count == 1 && given_std.is_none() {
                    report.std = Some(slot);
                }
                let measured = if groups.count > 1 { Scalar::MeasuredEach(slot) } else { Scalar::Measured(slot) };
                [given_mean.clone().unwrap_or(measured.clone()), given_std.clone().unwrap_or(measured)]
            };
            planner.records.measurements.push(report);
            planner.emitter.apply(value, Op::Standardise { mean, std, epsilon: *self.epsilon as f32, groups })
        })
    }
}

impl Normalise {
    /// The groups that have their own mean and std. A list of numbers must have one for each group.
    fn groups(&self, value: &Value) -> ValueResult<Groups> {
        let list_lens = [list_len(&self.mean), list_len(&self.std)];
        let has_list = list_lens.iter().any(Option::is_some);
        let each = if has_list && self.each.is_none() { Some(CHANNELS) } else { *self.each };
        let groups = groups_along(value, each)?;
        match list_lens.into_iter().flatten().find(|&len| len != groups.count) {
            Some(len) => Err(format!("is {}, which does not fit a list of {len} numbers", value.describe()).into()),
            None => Ok(groups),
        }
    }
}

/// How many numbers a statistic has, if it is a list of several.
fn list_len(statistic: &Option<Statistic>) -> Option<usize> {
    match statistic {
        Some(Statistic::Numbers(numbers)) if numbers.len() > 1 => Some(numbers.len()),
        _ => None,
    }
}

/// A mean or a std as the kernel takes it, if the recipe gives one.
fn given_scalar(planner: &Planner, argument: &Argument<Option<Statistic>>) -> Result<Option<Scalar>> {
    let Some(statistic) = argument.as_ref() else { return Ok(None) };
    let scalar = match statistic {
        Statistic::Numbers(numbers) if numbers.len() == 1 => Scalar::Constant(numbers[0] as f32),
        Statistic::Numbers(numbers) => Scalar::Constants(numbers.iter().map(|&number| number as f32).collect()),
        Statistic::Measurement(name) => {
            let Some(&slot) = planner.named_measurements.get(name) else {
                let known = Vec::from_iter(planner.named_measurements.keys());
                return Err(planner.misfit(&argument.span, unknown("measurement", name, &known)));
            };
            Scalar::Measured(slot)
        }
    };
    Ok(Some(scalar))
}

declare_step! {
    /// Maps one range onto another, without clipping. A constant field becomes the start of `to`.
    #[step(op = "min_max", works_on = FIELDS, result = INTO)]
    struct MinMax {
        /// Two numbers. If absent, the field's least and greatest, leaving out NaN.
        from: Option<Vec<f64>> = takes::numbers(f64::MIN, f64::MAX).optional(),
        /// Two numbers.
        to: Vec<f64> = takes::numbers(f64::MIN, f64::MAX).or("[0, 1]"),
        each: Option<AxisName> = EACH,
    }
}

impl Operation for MinMax {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let from = self.from.given().map(|from| two_numbers(planner, &from)).transpose()?;
        let [start, end] = two_numbers(planner, &self.to)?;
        planner.change(step, |planner, value| {
            let groups = groups_along(value, *self.each)?;
            let to_unit_range = match from {
                Some([low, high]) => shift_and_divide(low, high - low),
                None => Op::Rescale(planner.emitter.measure(value, groups)?, groups),
            };
            planner.emitter.apply(value, to_unit_range)?;
            if [start, end] != [0.0, 1.0] {
                planner.emitter.apply(value, Op::Linear { factor: (end - start) as f32, offset: start as f32 })?;
            }
            Ok(())
        })
    }
}

fn two_numbers(planner: &Planner, argument: &Argument<impl AsRef<[f64]>>) -> Result<[f64; 2]> {
    let mistake =
        || planner.mistake(&argument.span, format!("`{}` must be two numbers, such as [0, 1]", argument.name));
    argument.as_ref().try_into().map_err(|_| mistake())
}

declare_step! {
    /// Divides by the greatest value of the integer dtype that the field is stored in or was last cast to, such as 255.
    /// A field of floats stays as it is.
    #[step(op = "to_unit", works_on = FIELDS, result = INTO)]
    struct ToUnit {}
}

impl Operation for ToUnit {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |planner, value| {
            let Some(dtype) = value.range_dtype else {
                return Err("was joined from fields of different dtypes; use `to_unit` on each of them first".into());
            };
            match dtype.integer_range() {
                Some([_, greatest]) => planner.emitter.apply(value, shift_and_divide(0.0, greatest as f64)),
                None => planner.emitter.make_float(value),
            }
        })
    }
}

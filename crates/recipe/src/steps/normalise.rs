//! Steps that shift and scale values: by their mean and spread, by their range, or by the range of their dtype.

use patchlens_compute::{Groups, Measured, Moments, Op, Scalar, Slot};
use patchlens_dataset::document::unknown;

use super::within::{MeasuredPart, WITHIN};
use crate::declare::takes::Takes;
use crate::declare::{Argument, AxisName, FIELD, FIELDS, INTO, Statistic, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult, Zeros};
use crate::step::Operation;
use crate::{Measurement, Result, Step};

const CHANNELS: AxisName = AxisName::Letter('c');

const EACH: Takes<Option<AxisName>> =
    takes::axis().optional().described("An axis, such as \"c\", each of whose indices has its own numbers.");

/// The axis each of whose indices has its own statistics. A field without channels counts as having a single channel.
fn group_axis(value: &Value, each: Option<AxisName>) -> ValueResult<Option<usize>> {
    match each {
        None => Ok(None),
        Some(CHANNELS) if value.geometry.axis('c').is_none() => Ok(None),
        Some(axis) => Ok(Some(value.geometry.named_axis(axis)?)),
    }
}

fn groups_along(value: &Value, axis: Option<usize>) -> Groups {
    axis.map_or(Groups::ONE, |axis| Groups::along(&value.shape(), axis))
}

/// The moments of each group of a value's elements.
enum GroupMoments {
    /// They are a fact of the sample, or the planner has worked them out.
    Known(Vec<Moments>),
    /// The graph measures them, into consecutive slots.
    InSlots { first: Slot, count: usize },
}

impl GroupMoments {
    fn of(planner: &mut Planner, value: &mut Value, axis: Option<usize>) -> ValueResult<Self> {
        if let Some(known) = planner.emitter.known_moments(value, axis)? {
            return Ok(Self::Known(known));
        }
        let groups = groups_along(value, axis);
        Ok(Self::InSlots { first: planner.emitter.measure(value, groups)?, count: groups.count })
    }

    /// As [`Self::of`], for a part of the value.
    fn of_part(
        planner: &mut Planner,
        value: &mut Value,
        part: &MeasuredPart,
        axis: Option<usize>,
    ) -> ValueResult<Self> {
        if part.is_whole_field() {
            Self::of(planner, value, axis)
        } else {
            part.moments(planner, value, axis).map(Self::Known)
        }
    }

    /// As [`Self::of`], without the zeros. The moments of a group that has nothing else are NaN.
    fn of_non_zero(planner: &mut Planner, value: &mut Value, axis: Option<usize>) -> ValueResult<Self> {
        // The value and the copy that is measured then share their read and their kernels.
        planner.emitter.make_float(value)?;
        let mut rest = planner.emitter.without_zeros(value)?;
        if let Some(known) = planner.emitter.known_moments(&rest, axis)? {
            return Ok(Self::Known(known));
        }
        planner.emitter.emit_geometry(value)?;
        rest = planner.emitter.without_zeros(value)?;
        let groups = groups_along(value, axis);
        Ok(Self::InSlots { first: planner.emitter.measure(&mut rest, groups)?, count: groups.count })
    }

    /// The moments of the only group, unless there are several.
    fn of_only_group(&self) -> Option<Measured> {
        match *self {
            Self::Known(ref moments) if moments.len() == 1 => Some(Measured::Known(moments[0])),
            Self::InSlots { first, count: 1 } => Some(Measured::InSlot(first)),
            _ => None,
        }
    }

    /// The mean or the std as the kernel takes it. From a slot, the kernel picks the right one by itself.
    fn scalar(&self, statistic: fn(&Moments) -> f64) -> Scalar {
        match *self {
            Self::Known(ref moments) => constants(moments, |moments| statistic(moments) as f32),
            Self::InSlots { first, count: 1 } => Scalar::Measured(first),
            Self::InSlots { first, .. } => Scalar::MeasuredEach(first),
        }
    }

    /// The op that takes each group's range to between 0 and 1.
    fn rescaling(&self, groups: Groups) -> Op {
        match *self {
            Self::Known(ref moments) => Op::Standardise {
                mean: constants(moments, |moments| moments.min),
                std: constants(moments, |moments| moments.max - moments.min),
                epsilon: 0.0,
                groups,
            },
            Self::InSlots { first, .. } => Op::Rescale(first, groups),
        }
    }
}

impl From<Measured> for GroupMoments {
    fn from(measured: Measured) -> Self {
        match measured {
            Measured::Known(moments) => Self::Known(vec![moments]),
            Measured::InSlot(first) => Self::InSlots { first, count: 1 },
        }
    }
}

fn constants(moments: &[Moments], number: impl Fn(&Moments) -> f32) -> Scalar {
    match moments {
        [only] => Scalar::Constant(number(only)),
        each => Scalar::Constants(each.iter().map(number).collect()),
    }
}

fn mean_of(moments: &Moments) -> f64 {
    moments.mean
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
        within: Option<String> = WITHIN,
        /// Leave out the field's zeros, and NaN. If it has nothing else, the mean and std are 0.
        non_zero: bool = takes::flag().or("false"),
    }
}

impl Operation for Measure {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let part = MeasuredPart::new(planner, &self.within, &self.non_zero)?;
        planner.change(step, |planner, value| {
            let measured = GroupMoments::of_part(planner, value, &part, None)?.of_only_group();
            planner.records.measurements.push(Measurement { step: step.number, mean: measured, std: measured });
            planner.named_measurements.insert(self.name.to_string(), measured.expect("the field is one group"));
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
        within: Option<String> = WITHIN,
        /// Leave the field's zeros as they are, and leave them and NaN out of its own mean and std, as MONAI's
        /// `NormalizeIntensity(nonzero=True)` does.
        non_zero: bool = takes::flag().or("false"),
    }
}

impl Operation for Normalise {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        // If all the fields are absent, the measurements that the arguments name may be absent too, so do not look them
        // up.
        if planner.values_of(step)?.is_empty() {
            return Ok(());
        }
        let given_mean = given_scalar(planner, &self.mean, mean_of)?;
        let given_std = given_scalar(planner, &self.std, Moments::std)?;
        if self.within.is_some() && given_mean.is_some() && given_std.is_some() {
            return Err(planner.mistake(&self.within.span, "`within` has no effect if `mean` and `std` are both given"));
        }
        let part = MeasuredPart::new(planner, &self.within, &self.non_zero)?;
        planner.change(step, |planner, value| {
            let axis = self.group_axis(value)?;
            let groups = groups_along(value, axis);
            // One measurement gives both statistics. Only what is measured here is reported, since a `measure` step
            // reports its own.
            let mut report = Measurement { step: step.number, mean: None, std: None };
            let [mean, std] = if let (Some(mean), Some(std)) = (&given_mean, &given_std) {
                [mean.clone(), std.clone()]
            } else {
                let own = if part.mask.is_none() && part.zeros == Zeros::LeftOut {
                    GroupMoments::of_non_zero(planner, value, axis)?
                } else {
                    GroupMoments::of_part(planner, value, &part, axis)?
                };
                report.mean = own.of_only_group().filter(|_| given_mean.is_none());
                report.std = own.of_only_group().filter(|_| given_std.is_none());
                let mean = given_mean.clone().unwrap_or_else(|| own.scalar(mean_of));
                [mean, given_std.clone().unwrap_or_else(|| own.scalar(Moments::std))]
            };
            planner.records.measurements.push(report);
            let epsilon = *self.epsilon as f32;
            let op = match part.zeros {
                Zeros::Counted => Op::Standardise { mean, std, epsilon, groups },
                Zeros::LeftOut => Op::StandardiseNonZero { mean, std, epsilon, groups },
            };
            planner.emitter.apply(value, op)
        })
    }
}

impl Normalise {
    /// The axis each of whose indices has its own mean and std. A list of numbers must have one for each.
    fn group_axis(&self, value: &Value) -> ValueResult<Option<usize>> {
        let list_lens = [list_len(&self.mean), list_len(&self.std)];
        let has_list = list_lens.iter().any(Option::is_some);
        let each = if has_list && self.each.is_none() { Some(CHANNELS) } else { *self.each };
        let axis = group_axis(value, each)?;
        let groups = groups_along(value, axis);
        match list_lens.into_iter().flatten().find(|&len| len != groups.count) {
            Some(len) => Err(format!("is {}, which does not fit a list of {len} numbers", value.describe()).into()),
            None => Ok(axis),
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

/// A mean or a std as the kernel takes it, if the recipe gives one. `of_measured` picks it from a measurement.
fn given_scalar(
    planner: &Planner,
    argument: &Argument<Option<Statistic>>,
    of_measured: fn(&Moments) -> f64,
) -> Result<Option<Scalar>> {
    let Some(statistic) = argument.as_ref() else { return Ok(None) };
    let scalar = match statistic {
        Statistic::Numbers(numbers) if numbers.len() == 1 => Scalar::Constant(numbers[0] as f32),
        Statistic::Numbers(numbers) => Scalar::Constants(numbers.iter().map(|&number| number as f32).collect()),
        Statistic::Measurement(name) => {
            let Some(&measured) = planner.named_measurements.get(name) else {
                let known = Vec::from_iter(planner.named_measurements.keys());
                return Err(planner.misfit(&argument.span, unknown("measurement", name, &known)));
            };
            GroupMoments::from(measured).scalar(of_measured)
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
            let axis = group_axis(value, *self.each)?;
            let to_unit_range = match from {
                Some([low, high]) => shift_and_divide(low, high - low),
                None => GroupMoments::of(planner, value, axis)?.rescaling(groups_along(value, axis)),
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

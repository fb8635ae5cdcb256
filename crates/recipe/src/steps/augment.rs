//! Random changes of intensity. Each gives float32, whether it is applied or not.

use patchlens_compute::{DType, Groups, Op, Tensor, Window, fill_normal};
use rand_chacha::ChaCha8Rng;

use super::{Declaration, FIELDS, PROBABILITY, Parameter, drawn, happens};
use crate::plan::{Lowered, Planner, Value};
use crate::{Kind, Result, Step};

const ANY_RANGE: Kind = Kind::Range { min: f64::MIN, max: f64::MAX };

/// Draws once whether the step is applied, and a number from each of `ranges`, for all of its fields.
fn augment<const N: usize>(
    planner: &mut Planner,
    step: &Step,
    ranges: [&str; N],
    change: impl Fn(&mut Planner, &mut Value, [f32; N], &mut ChaCha8Rng) -> Lowered<()>,
) -> Result<()> {
    let mut generator = planner.generator(step);
    let (happens, numbers) =
        (happens(step, &mut generator), ranges.map(|name| drawn(step, name, &mut generator) as f32));
    planner.change(step, |planner, value| match (value.is_labels(), happens) {
        (true, _) => Err(format!("is labels, which `{}` would make meaningless", step.declaration.op).into()),
        (false, true) => change(planner, value, numbers, &mut generator),
        (false, false) => planner.emitter.make_float(value),
    })
}

pub(super) const SCALE: Declaration = Declaration {
    op: "scale",
    doc: "x × factor + offset.",
    parameters: &[
        FIELDS,
        Parameter::new("factor", ANY_RANGE, "What to multiply by.").or("1"),
        Parameter::new("offset", ANY_RANGE, "What to add.").or("0"),
        PROBABILITY,
    ],
    one_of: &[],
    lower: |planner, step| {
        augment(planner, step, ["factor", "offset"], |planner, value, [factor, offset], _| {
            planner.emitter.apply(value, Op::Linear { factor, offset })
        })
    },
};

pub(super) const GAMMA: Declaration = Declaration {
    op: "gamma",
    doc: "Raises each value's share of the field's range to a power, and keeps the range, as MONAI's `AdjustContrast` does.",
    parameters: &[FIELDS, Parameter::new("gamma", Kind::Range { min: 0.01, max: 100.0 }, "The power."), PROBABILITY],
    one_of: &[],
    lower: |planner, step| {
        augment(planner, step, ["gamma"], |planner, value, [exponent], _| {
            let range = planner.emitter.measure(value, Groups::ONE)?;
            planner.emitter.apply(value, Op::Gamma { range, exponent })
        })
    },
};

pub(super) const NOISE: Declaration = Declaration {
    op: "noise",
    doc: "Adds Gaussian noise.",
    parameters: &[
        FIELDS,
        Parameter::new("std", Kind::Range { min: 0.0, max: f64::MAX }, "Its standard deviation."),
        PROBABILITY,
    ],
    one_of: &[],
    lower: |planner, step| augment(planner, step, ["std"], noise),
};

/// The noise is drawn on the CPU, so that every device adds the same. The sum is a window over the two, joined.
fn noise(planner: &mut Planner, value: &mut Value, [std]: [f32; 1], generator: &mut ChaCha8Rng) -> Lowered<()> {
    value.check_size()?;
    let mut noise = Tensor::zeros(DType::Float32, &[&[1], &value.shape()[..]].concat());
    fill_normal(generator, noise.values_mut());
    planner.emitter.hide_invalid(value)?;
    planner.emitter.make_float(value)?;
    value.broadcast('_', 1);
    value.axes.rotate_right(1);
    let noise = planner.emitter.given(noise);
    *value = planner.emitter.join(vec![value.clone(), noise], 0)?;
    planner.emitter.window(value, |shape| Window::sum(shape, 0, vec![1.0, std]))?;
    value.axes.remove(0);
    Ok(())
}

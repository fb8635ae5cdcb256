//! Random changes of intensity. Each step draws once for all of its fields, and gives float32 whether it is applied or
//! not.

use patchlens_compute::{DType, Op, Tensor, Window, fill_normal};
use rand_chacha::ChaCha8Rng;

use super::augmentation::{Augmentation, EACH, EACH_PROBABILITY};
use crate::declare::{AxisName, FIELDS, RandomRange, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// x × factor + offset.
    #[step(op = "scale", works_on = FIELDS)]
    struct Scale {
        /// What to multiply by.
        factor: RandomRange = takes::random_range(f64::MIN, f64::MAX).or("1"),
        /// What to add.
        offset: RandomRange = takes::random_range(f64::MIN, f64::MAX).or("0"),
        each: Option<AxisName> = EACH,
        each_probability: f64 = EACH_PROBABILITY,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Scale {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let augmentation = Augmentation::new(planner, step, *self.probability).each(*self.each, *self.each_probability);
        augmentation.apply(planner, step, |planner, value, generator| {
            let factor = self.factor.draw(generator) as f32;
            let offset = self.offset.draw(generator) as f32;
            planner.emitter.apply(value, Op::Linear { factor, offset })
        })
    }

    fn has_few_outcomes(&self) -> bool {
        self.factor.is_fixed() && self.offset.is_fixed() && *self.each_probability == 1.0
    }
}

declare_step! {
    /// Raises each value's share of the field's range to a power, and keeps the range, as MONAI's `AdjustContrast`
    /// does.
    #[step(op = "gamma", works_on = FIELDS)]
    struct Gamma {
        /// The power.
        gamma: RandomRange = takes::random_range(0.01, 100.0),
        probability: f64 = takes::probability(),
    }
}

impl Operation for Gamma {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        Augmentation::new(planner, step, *self.probability).apply(planner, step, |planner, value, generator| {
            let exponent = self.gamma.draw(generator) as f32;
            let range = planner.emitter.measure_range(value)?;
            planner.emitter.apply(value, Op::Gamma { range, exponent })
        })
    }
}

declare_step! {
    /// Adds Gaussian noise.
    #[step(op = "noise", works_on = FIELDS)]
    struct Noise {
        /// Its standard deviation.
        std: RandomRange = takes::random_range(0.0, f64::MAX),
        probability: f64 = takes::probability(),
    }
}

impl Operation for Noise {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let augmentation = Augmentation::new(planner, step, *self.probability);
        // One sequence runs on through all of the fields, so that each has noise of its own.
        let mut generator = augmentation.generator();
        let std = self.std.draw(&mut generator) as f32;
        augmentation.apply(planner, step, |planner, value, _| add_noise(planner, value, std, &mut generator))
    }
}

/// Adds noise that is drawn on the CPU, so that every device adds the same. No kernel adds two arrays, so the value and
/// the noise are joined along a new first axis, and a weighted sum is taken along it.
fn add_noise(planner: &mut Planner, value: &mut Value, std: f32, generator: &mut ChaCha8Rng) -> ValueResult<()> {
    value.geometry.check_size()?;
    planner.emitter.invalid_to_nan(value)?;
    planner.emitter.make_float(value)?;
    value.geometry.add_first_axis('_');

    let mut noise = Tensor::zeros(DType::Float32, &value.shape());
    fill_normal(generator, noise.values_mut());
    let noise = planner.emitter.constant(noise);

    *value = planner.emitter.join(vec![value.clone(), noise], 0)?;
    planner.emitter.window(value, |shape| Window::sum(shape, 0, vec![1.0, std]))?;
    value.geometry.axes.remove(0);
    Ok(())
}

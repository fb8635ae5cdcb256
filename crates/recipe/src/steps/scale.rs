//! The step that multiplies and adds, by given numbers or by random ones.

use patchlens_compute::Op;

use super::augmentation::{Augmentation, EACH, EACH_PROBABILITY};
use crate::declare::{AxisName, FIELDS, RandomRange, declare_step, takes};
use crate::plan::Planner;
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
        augmentation.rescaling().apply(planner, step, |planner, value, generator| {
            let factor = self.factor.draw(generator) as f32;
            let offset = self.offset.draw(generator) as f32;
            planner.emitter.apply(value, Op::Linear { factor, offset })
        })
    }

    fn has_few_outcomes(&self) -> bool {
        self.factor.is_fixed() && self.offset.is_fixed() && *self.each_probability == 1.0
    }
}

//! The step that adds Gaussian noise.

use super::augmentation::{Augmentation, EACH, EACH_PROBABILITY};
use crate::declare::{AxisName, FIELDS, RandomRange, declare_step, takes};
use crate::plan::Planner;
use crate::precision::Precision;
use crate::step::Operation;
use crate::{Result, Step};

/// The stream of the step's generator that gives the noise, if the first one is needed for each index's own draws.
const SEPARATE_STREAM: u64 = 1;

declare_step! {
    /// Adds Gaussian noise.
    #[step(op = "noise", works_on = FIELDS)]
    struct Noise {
        /// Its standard deviation.
        std: RandomRange = takes::random_range(0.0, f64::MAX),
        each: Option<AxisName> = EACH,
        each_probability: f64 = EACH_PROBABILITY,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Noise {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let augmentation = Augmentation::new(planner, step, *self.probability).each(*self.each, *self.each_probability);
        // One sequence runs on through all of the fields and indices, so that each has noise of its own.
        let mut noise_generator = augmentation.generator();
        let mut precision = Precision::Fast;
        if self.each.is_none() && *self.each_probability == 1.0 {
            // The noise follows the one draw of its standard deviation.
            self.std.draw(&mut noise_generator);
            precision = planner.recipe.precision_of(step);
        } else {
            noise_generator.set_stream(SEPARATE_STREAM);
        }
        augmentation.apply(planner, step, |planner, value, generator| {
            let std = self.std.draw(generator) as f32;
            planner.emitter.add_noise(value, std, &mut noise_generator, precision, step.name_in_timings())
        })
    }
}

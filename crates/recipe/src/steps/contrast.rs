//! Random changes of contrast, which go by a field's own statistics: `gamma` and `contrast`. NaN stays out of
//! those statistics, so it does not spread.

use patchlens_compute::{Groups, Op, unit_uniform};
use rand_chacha::ChaCha8Rng;

use super::augmentation::{Augmentation, EACH, EACH_PROBABILITY};
use crate::declare::{AxisName, FIELDS, RandomRange, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::precision::Precision;
use crate::step::Operation;
use crate::{Result, Step};

const NEGATE: Op = Op::Linear { factor: -1.0, offset: 0.0 };

declare_step! {
    /// Raises each value's share of the field's range to a power, and keeps the range, as MONAI's `AdjustContrast`
    /// does. Its options are those of nnU-Net's `GammaTransform`.
    #[step(op = "gamma", works_on = FIELDS)]
    struct Gamma {
        /// The power.
        gamma: RandomRange = takes::random_range(0.01, 100.0),
        /// If the range lies on both sides of 1, makes half of the draws below 1 and half above.
        balanced: bool = takes::flag().or("false"),
        /// Measures each share from the greatest value, and not from the least.
        invert: bool = takes::flag().or("false"),
        /// Keeps the mean and the standard deviation, and not the range.
        keep_statistics: bool = takes::flag().or("false"),
        each: Option<AxisName> = EACH,
        each_probability: f64 = EACH_PROBABILITY,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Gamma {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let augmentation = Augmentation::new(planner, step, *self.probability).each(*self.each, *self.each_probability);
        augmentation.apply(planner, step, |planner, value, generator| {
            let exponent = self.draw_exponent(generator) as f32;
            if *self.invert {
                planner.emitter.apply(value, NEGATE)?;
            }
            if *self.keep_statistics {
                raise_keeping_statistics(planner, value, exponent)?;
            } else {
                let range = planner.emitter.measure_range(value)?;
                let op = match planner.recipe.precision_of(step) {
                    Precision::Fast => Op::FastGamma { range, exponent },
                    Precision::Libm => Op::Gamma { range, exponent },
                };
                planner.emitter.apply(value, op)?;
            }
            if *self.invert {
                planner.emitter.apply(value, NEGATE)?;
            }
            Ok(())
        })
    }
}

impl Gamma {
    fn draw_exponent(&self, generator: &mut ChaCha8Rng) -> f64 {
        let RandomRange { low, high } = *self.gamma;
        let spans_one = low < 1.0 && high > 1.0;
        if !(*self.balanced && spans_one) {
            return self.gamma.draw(generator);
        }
        // The sign chooses a side of 1, and the size says how far towards that end to go.
        let signed_share = 2.0 * unit_uniform(generator) - 1.0;
        let width = if signed_share < 0.0 { 1.0 - low } else { high - 1.0 };
        1.0 + signed_share * width
    }
}

/// Raises the values' shares of their range to a power, and gives those the mean and the spread that the values had.
fn raise_keeping_statistics(planner: &mut Planner, value: &mut Value, exponent: f32) -> ValueResult<()> {
    let emitter = &mut planner.emitter;
    let before = emitter.measure_without_nan(value)?;
    emitter.apply(value, Op::Rescale(before, Groups::ONE))?;
    emitter.apply(value, Op::Power(exponent))?;
    // Were the power left pending, the measurement would compute it a second time.
    emitter.emit(value)?;
    let after = emitter.measure_without_nan(value)?;
    emitter.apply(value, Op::MatchMoments { from: after, to: before })
}

declare_step! {
    /// Multiplies each value's distance from the field's mean, as nnU-Net's `ContrastTransform` does.
    #[step(op = "contrast", works_on = FIELDS)]
    struct Contrast {
        /// What to multiply by.
        factor: RandomRange = takes::random_range(0.0, 100.0).or("[0.75, 1.25]"),
        /// Clips the result to the range that the field had.
        keep_range: bool = takes::flag().or("true"),
        each: Option<AxisName> = EACH,
        each_probability: f64 = EACH_PROBABILITY,
        probability: f64 = takes::probability(),
    }
}

impl Operation for Contrast {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let augmentation = Augmentation::new(planner, step, *self.probability).each(*self.each, *self.each_probability);
        augmentation.apply(planner, step, |planner, value, generator| {
            let factor = self.factor.draw(generator) as f32;
            let keeps_range = *self.keep_range;
            let emitter = &mut planner.emitter;
            let Some(known) = emitter.known_moments_without_nan(value)? else {
                let moments = emitter.measure_without_nan(value)?;
                return emitter.apply(value, Op::Contrast { moments, factor, keeps_range });
            };
            // This is the same arithmetic with given numbers, so a later step reads only its patch.
            let mean = known.mean as f32;
            emitter.apply(value, Op::Linear { factor: 1.0, offset: -mean })?;
            emitter.apply(value, Op::Linear { factor, offset: mean })?;
            if keeps_range {
                emitter.apply(value, Op::Clip { min: known.min, max: known.max })?;
            }
            Ok(())
        })
    }
}

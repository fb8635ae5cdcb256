//! The step that imitates the uneven sensitivity of an MRI scanner's coils.

use patchlens_compute::generate::Term;
use rand_chacha::ChaCha8Rng;

use super::augmentation::{Augmentation, EACH, EACH_PROBABILITY};
use crate::declare::{AxisName, FIELDS, RandomRange, declare_step, takes};
use crate::plan::{NamedValue, Planner, SmoothField, Value};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Multiplies by a smooth random field, as TorchIO's `RandomBiasField` does. The field is e to the power of a
    /// polynomial in x, y and z, which each run from −1 to 1.
    #[step(op = "bias_field", works_on = FIELDS)]
    struct BiasField {
        /// The polynomial's degree.
        order: usize = takes::count(0, 10).or("3"),
        /// The range from which each of its coefficients is drawn.
        coefficients: RandomRange = takes::random_range(-10.0, 10.0).or("[-0.5, 0.5]"),
        each: Option<AxisName> = EACH,
        each_probability: f64 = EACH_PROBABILITY,
        probability: f64 = takes::probability(),
    }
}

impl Operation for BiasField {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        for NamedValue { name, value } in planner.values_of(step)? {
            if value.geometry.spatial_axes().is_empty() {
                let cause = format!("`{name}` has no spatial axes for a bias field: it is {}", value.describe());
                return Err(planner.misfit(step.fields_span(), cause));
            }
        }
        let augmentation = Augmentation::new(planner, step, *self.probability).each(*self.each, *self.each_probability);
        augmentation.apply(planner, step, |planner, value, generator| {
            let terms = self.draw_terms(value, generator);
            let field = SmoothField { terms, shape: value.shape(), step_name: step.name_in_timings() };
            planner.emitter.multiply_by_field(value, field)
        })
    }
}

impl BiasField {
    /// Draws every coefficient of a polynomial in x, y and z, so that the draws do not depend on the value's axes.
    fn draw_terms(&self, value: &Value, generator: &mut ChaCha8Rng) -> Vec<Term> {
        let order = *self.order;
        let mut terms = Vec::new();
        for x in 0..=order {
            for y in 0..=order - x {
                for z in 0..=order - x - y {
                    let coefficient = self.coefficients.draw(generator);
                    if let Some(powers) = powers_along_axes(value, [x, y, z]) {
                        terms.push(Term { coefficient, powers });
                    }
                }
            }
        }
        terms
    }
}

/// The powers of x, y and z, put in the order of a value's axes. It is `None` for a term that is zero everywhere,
/// because it has the coordinate of an axis that is absent or has only one index.
fn powers_along_axes(value: &Value, powers_of_xyz: [usize; 3]) -> Option<Vec<usize>> {
    let geometry = &value.geometry;
    let mut powers = vec![0; geometry.rank()];
    for (letter, power) in ['x', 'y', 'z'].into_iter().zip(powers_of_xyz) {
        if power > 0 {
            let axis = geometry.axis(letter).filter(|&axis| geometry.len_of(axis) > 1)?;
            powers[axis] = power;
        }
    }
    Some(powers)
}

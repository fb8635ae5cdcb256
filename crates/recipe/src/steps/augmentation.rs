//! What the random changes of intensity share: whether they are applied, and drawing apart for each channel.

use patchlens_compute::DType;
use rand_chacha::ChaCha8Rng;

use super::draws::happens;
use crate::declare::takes::Takes;
use crate::declare::{AxisName, takes};
use crate::plan::{Planner, Value, ValueResult, ValueScale};
use crate::{Result, Step};

/// The parameter `each` of a step that can treat channels apart.
pub(super) const EACH: Takes<Option<AxisName>> = takes::axis()
    .optional()
    .described("An axis, such as \"c\", each of whose indices has its own draws and statistics.");

/// The parameter `each_probability`, which goes with [`EACH`].
pub(super) const EACH_PROBABILITY: Takes<f64> =
    takes::share().or("1").described("If the step is applied, the chance that it changes each of those indices.");

/// The most indices that are drawn apart. Each has kernels of its own.
const MAX_INDICES: usize = 1024;

/// One example's draws for one step. The result has one dtype, as a rule float32, whether the step is applied or not.
pub(super) struct Augmentation {
    is_applied: bool,
    generator: ChaCha8Rng,
    each: Option<AxisName>,
    each_probability: f64,
    keeps_bytes: bool,
    keeps_scale: bool,
}

impl Augmentation {
    /// Draws whether the step is applied.
    pub(super) fn new(planner: &mut Planner, step: &Step, probability: f64) -> Self {
        let mut generator = planner.generator(step);
        let is_applied = planner.is_applied(step, probability, &mut generator);
        Self { is_applied, generator, each: None, each_probability: 1.0, keeps_bytes: false, keeps_scale: true }
    }

    /// Makes the step change each index along an axis by itself, with a chance of its own.
    pub(super) fn each(self, each: Option<AxisName>, each_probability: f64) -> Self {
        Self { each, each_probability, ..self }
    }

    /// Lets a uint8 field with no invalid value stay so, whether the step is applied or not. The change must keep it so.
    pub(super) fn keeping_bytes(self) -> Self {
        Self { keeps_bytes: true, ..self }
    }

    /// Says that the step may put its fields on another scale, where the others only distort them.
    pub(super) fn rescaling(self) -> Self {
        Self { keeps_scale: false, ..self }
    }

    /// The generator of the step's further draws.
    pub(super) fn generator(&self) -> ChaCha8Rng {
        self.generator.clone()
    }

    /// If the step is applied, calls `change` on each of its fields, or on each of their indices along `each`. Every
    /// field gets the same sequence of draws.
    pub(super) fn apply(
        self,
        planner: &mut Planner,
        step: &Step,
        mut change: impl FnMut(&mut Planner, &mut Value, &mut ChaCha8Rng) -> ValueResult<()>,
    ) -> Result<()> {
        planner.change(step, |planner, value| {
            if value.is_labels() {
                return Err(format!("is labels, which `{}` would make meaningless", step.declaration.op).into());
            }
            let axis = self.axis_to_split(value)?;
            let stays_bytes = self.keeps_bytes && value.dtype() == DType::Uint8 && value.invalid.marker.is_none();
            let scale = if self.keeps_scale { value.scale } else { ValueScale::Unknown };
            // Neither the scale nor the dtype may depend on the draw.
            let finish = |planner: &mut Planner, value: &mut Value| {
                value.scale = scale;
                if stays_bytes { Ok(()) } else { planner.emitter.make_float(value) }
            };
            if !self.is_applied {
                return finish(planner, value);
            }
            let mut generator = self.generator();
            let mut change_part = |planner: &mut Planner, part: &mut Value| {
                // Nothing is drawn for a certainty, so that a step without `each` has only the draws of `change`.
                if self.each_probability == 1.0 || happens(self.each_probability, &mut generator) {
                    change(planner, part, &mut generator)?;
                }
                finish(planner, part)
            };
            let Some(axis) = axis else { return change_part(planner, value) };

            // The parts must mark invalid elements alike, whether they are changed or not.
            planner.emitter.invalid_to_nan(value)?;
            let mut parts = planner.emitter.split(value, axis)?;
            for part in &mut parts {
                change_part(planner, part)?;
            }
            *value = planner.emitter.join(parts, axis)?;
            Ok(())
        })
    }

    /// The axis that `each` names, if it has several indices. A field without channels counts as having one.
    fn axis_to_split(&self, value: &Value) -> ValueResult<Option<usize>> {
        let axis = match self.each {
            None => return Ok(None),
            Some(AxisName::Letter('c')) if value.geometry.axis('c').is_none() => return Ok(None),
            Some(name) => value.geometry.named_axis(name)?,
        };
        match value.geometry.len_of(axis) {
            0 | 1 => Ok(None),
            2..=MAX_INDICES => Ok(Some(axis)),
            count => Err(format!("has {count} indices to draw apart, past the limit of {MAX_INDICES}").into()),
        }
    }
}

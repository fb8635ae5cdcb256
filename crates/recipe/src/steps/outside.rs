//! What lies outside a field, for the steps that reach past its edge.

use patchlens_compute::as_stored;

use crate::declare::takes::Takes;
use crate::declare::{OutsideValue, takes};
use crate::plan::{Planner, Reach, Value, ValueResult};
use crate::{Result, Step};

/// The parameter `value` of a step that can reach outside its fields.
pub(super) const VALUE: Takes<Option<OutsideValue>> =
    takes::outside_value().optional().described("What lies outside the field, as for `pad`.");

/// The `value` of a step or a collation rule. It applies to labels only if all of the fields are labels.
#[derive(Clone, Copy)]
pub(super) struct Outside {
    given: Option<OutsideValue>,
    applies_to_labels: bool,
}

impl Outside {
    pub(super) fn new(planner: &mut Planner, step: &Step, given: Option<OutsideValue>) -> Result<Self> {
        let applies_to_labels = given.is_some() && planner.values_of(step)?.iter().all(|field| field.value.is_labels());
        Ok(Self { given, applies_to_labels })
    }

    /// Must be called before a step cuts or warps its fields. See [`Planner::keep_fields_together`].
    pub(super) fn prepare_move(self, planner: &mut Planner, step: &Step, reach: Option<Reach>) -> Result<()> {
        planner.keep_fields_together(step, reach, |planner, value| self.fill(planner, value))
    }

    fn given_for(self, value: &Value) -> Option<OutsideValue> {
        self.given.filter(|_| self.applies_to_labels || !value.is_labels())
    }

    /// This, or zero if the recipe gives nothing for the value and that has a channel for each class.
    pub(super) fn or_no_class(self, value: &Value) -> Self {
        if self.given_for(value).is_none() && value.class_axis().is_some() {
            return Self { given: Some(OutsideValue::Number(0.0)), applies_to_labels: true };
        }
        self
    }

    /// Checks that a value's dtype can hold the number that the recipe gives for it.
    pub(super) fn check(self, value: &Value) -> ValueResult<()> {
        let dtype = value.dtype();
        match self.given_for(value) {
            Some(OutsideValue::Number(fill)) if !dtype.is_float() && as_stored(fill, dtype) != fill => {
                Err(format!("is {dtype}, which cannot hold {fill}; add a `cast` step first").into())
            }
            _ => Ok(()),
        }
    }

    /// What to surround a value with, as it is at this step. Finding a minimum may take a pass over the value, so call
    /// this only if the step does reach outside.
    pub(super) fn fill(self, planner: &mut Planner, value: &Value) -> ValueResult<f64> {
        let fill = match self.given_for(value) {
            Some(OutsideValue::Number(fill)) => Some(fill),
            Some(OutsideValue::Minimum) => planner.emitter.minimum(value)?,
            None => None,
        };
        Ok(match fill {
            Some(_) if value.invalid.are_nan && value.invalid.marker == fill => f64::NAN,
            Some(fill) => fill,
            None => value.default_fill(),
        })
    }

    /// What to pad a finished output with, whose invalid elements have their marker again. The recipe must have given
    /// a number or nothing.
    pub(super) fn fill_for_output(self, value: &Value) -> ValueResult<f64> {
        self.check(value)?;
        Ok(match (self.given_for(value), value.invalid.marker) {
            (Some(OutsideValue::Number(fill)), _) => fill,
            (_, Some(marker)) if value.class_axis().is_none() => marker,
            _ => 0.0,
        })
    }
}

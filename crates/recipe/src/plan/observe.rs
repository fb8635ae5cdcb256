//! Observing what one draw takes from its sample and what it loses. The viewer sums this up over many draws, to show
//! how well a recipe covers a dataset.

use std::cmp::Ordering;

use patchlens_compute::{DType, Tensor};

use super::emit::Emitter;
use super::patch_classes::{PatchClasses, has_ids};
use super::planned::{Patch, Tile};
use super::planner::Planner;
use super::preview::evenly_spaced_values;
use super::value::Value;
use super::value_error::ValueResult;
use crate::Result;

/// What one draw took from its sample.
#[derive(Default)]
pub struct Observation {
    pub patch: Option<Patch>,
    pub classes: PatchClasses,
    /// If there is a patch and it has labels, whether those have no class left after the last step.
    pub is_empty: Option<bool>,
    pub clipped_shares: Vec<ClippedShare>,
    pub tiles: Vec<Tile>,
}

/// The fraction of a field's values that one clipping step changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClippedShare {
    /// The number of the step.
    pub step: usize,
    pub share: f64,
}

impl Planner<'_> {
    /// Lowers the steps one at a time, and evaluates what the observation needs between them. The classes are left
    /// to [`Self::patch_classes`].
    pub(crate) fn observe(mut self) -> Result<Observation> {
        let mut observation = Observation::default();
        for step in self.recipe.running_steps() {
            let unclipped = if step.operation.clips_values() { self.first_value_of(step)? } else { None };
            self.lower(std::slice::from_ref(step))?;
            // A volume that is too large for an array can be clipped before it is cut, but not compared.
            if let Some(before) = unclipped.filter(|before| before.value.geometry.check_size().is_ok())
                && let Some(after) = self.result_of(step, Some(&before))
            {
                let share = changed_fraction(&mut self.emitter, before.value, after.value)
                    .map_err(|error| self.blame(&step.span, &before.name, error))?;
                observation.clipped_shares.push(ClippedShare { step: step.number, share });
            }
        }
        if self.records.patch.is_some()
            && let Some(labels) = self.first_output_labels().or_else(|| self.first_labels()).filter(has_ids)
        {
            let is_empty = is_empty(&mut self.emitter, labels);
            observation.is_empty = Some(is_empty.map_err(|error| self.blame(&(0..0), "the labels", error))?);
        }
        Ok(Observation { patch: self.records.patch, tiles: self.records.tiles, ..observation })
    }

    fn first_output_labels(&self) -> Option<Value> {
        let mut labels = self.values.iter().filter(|(name, value)| value.is_labels() && self.is_output(name));
        labels.next().map(|(_, value)| value.clone())
    }
}

/// The fraction of elements that differ between two values of one shape, estimated from evenly spaced elements. A pair
/// with a NaN counts as unchanged.
fn changed_fraction(emitter: &mut Emitter, before: Value, after: Value) -> ValueResult<f64> {
    let before = evaluate_evenly_spaced(emitter, before)?;
    let after = evaluate_evenly_spaced(emitter, after)?;
    let pairs = before.values::<f32>().iter().zip(after.values::<f32>());
    let changed = pairs.filter(|(before, after)| before.partial_cmp(after).is_some_and(Ordering::is_ne)).count();
    Ok(changed as f64 / before.len().max(1) as f64)
}

fn evaluate_evenly_spaced(emitter: &mut Emitter, value: Value) -> ValueResult<Tensor> {
    let mut value = evenly_spaced_values(emitter, value)?;
    Ok(emitter.evaluate(&mut value)?.clone().cast(DType::Float32))
}

fn is_empty(emitter: &mut Emitter, mut labels: Value) -> ValueResult<bool> {
    let foreground = emitter.foreground(&mut labels)?;
    Ok(!emitter.evaluate_node(foreground)?.any())
}

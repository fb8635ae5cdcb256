//! Observing what one draw takes from its sample and what it loses. The viewer sums this up over many draws, to show
//! how well a recipe covers a dataset.

use std::cmp::Ordering;

use patchlens_compute::{DType, Tensor};
use patchlens_dataset::labels::LabelTally;
use patchlens_dataset::{LabelEncoding, Role};
use patchlens_formats::Fold;

use super::emit::Emitter;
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
    /// The ids in the patch's labels, if there is a patch and it has labels.
    pub classes: Option<Vec<i64>>,
    /// Whether those labels have no class left after the last step.
    pub is_empty: bool,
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
    /// Lowers the steps one at a time, and evaluates what the observation needs between them.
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
            let cut_the_patch = self.records.patch.as_ref().is_some_and(|patch| patch.step == step.number);
            if cut_the_patch && let Some(labels) = self.first_labels() {
                observation.classes = class_ids(&mut self.emitter, labels)
                    .map_err(|error| self.blame(&step.span, "the labels", error))?;
            }
        }
        if observation.classes.is_some()
            && let Some(labels) = self.first_labels()
        {
            observation.is_empty =
                is_empty(&mut self.emitter, labels).map_err(|error| self.blame(&(0..0), "the labels", error))?;
        }
        Ok(Observation { patch: self.records.patch, tiles: self.records.tiles, ..observation })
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

/// The ids that occur in labels. It is `None` if their ids are packed into channels, or are colours without names.
fn class_ids(emitter: &mut Emitter, mut labels: Value) -> ValueResult<Option<Vec<i64>>> {
    if labels.meaning.packed || labels.channel_encoding() == Some(LabelEncoding::Colours) {
        return Ok(None);
    }
    labels.drop_background();
    if let Some(axis) = labels.class_axis() {
        emitter.fold(&mut labels, axis, Fold::FirstSet)?;
    }
    labels.meaning.role = Role::Labels;
    let ids = emitter.evaluate(&mut labels)?;
    Ok(Some(LabelTally::of_ids(ids.dtype(), ids.bytes()).classes().into_iter().map(|(id, _)| id).collect()))
}

fn is_empty(emitter: &mut Emitter, mut labels: Value) -> ValueResult<bool> {
    let foreground = emitter.foreground(&mut labels)?;
    Ok(!emitter.evaluate_node(foreground)?.any())
}

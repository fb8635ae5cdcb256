//! Finding which of a dataset's classes are in the part of a sample that an example finally keeps.
//!
//! The labels that come out may no longer say, as steps such as `encode_labels` and `remap` merge or renumber classes.
//! So each value of labels gets a *tracer*: a copy of its field that is cut and moved with it, and is otherwise left as
//! the dataset has it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use patchlens_compute::{Element, Tensor, with_element};
use patchlens_dataset::LabelEncoding;
use patchlens_dataset::labels::LabelTally;

use super::emit::Emitter;
use super::planner::Planner;
use super::value::{NamedValue, Value};
use super::value_error::ValueResult;
use crate::{Error, Result, Step};

/// For each of the dataset's fields of labels that the patch is cut from, the ids that the example keeps. Channel `c`
/// of one-hot labels is id `c + 1`. A field has `None` if its classes cannot be told apart or followed.
pub type PatchClasses = IndexMap<String, Option<BTreeSet<i64>>>;

#[derive(Clone)]
struct Tracer {
    /// The recipe's name for the value that the tracer follows.
    followed: String,
    /// The dataset's name for the tracer's field.
    field: String,
    /// `None` once a step has been applied that the tracer could not follow.
    value: Option<Value>,
    is_in_patch: bool,
}

impl Planner<'_> {
    /// Lowers every step with tracers, and counts their classes.
    pub(crate) fn patch_classes(mut self) -> Result<PatchClasses> {
        let mut tracers = Vec::new();
        for step in self.recipe.running_steps() {
            self.lower_with_tracers(step, &mut tracers)?;
        }
        tracers.retain(|tracer| tracer.is_in_patch);
        // Labels that are no output may still guide the sampling, and are then all that there is to judge.
        if tracers.iter().any(|tracer| self.is_output(&tracer.followed)) {
            tracers.retain(|tracer| self.is_output(&tracer.followed));
        }

        let mut classes = PatchClasses::new();
        for Tracer { field, value, .. } in tracers {
            let mut found = None;
            if let Some(value) = value.filter(has_ids) {
                let ids = class_ids(&mut self.emitter, value).map_err(|error| self.blame(&(0..0), &field, error));
                found = unless_misfit(ids)?;
            }
            let ids = classes.entry(field).or_insert_with(|| Some(BTreeSet::new()));
            *ids = ids.take().zip(found).map(|(ids, found)| &ids | &found);
        }
        Ok(classes)
    }

    /// Whether the value that the recipe calls `name` is one of its outputs.
    pub(super) fn is_output(&self, name: &str) -> bool {
        let outputs = &self.recipe.outputs;
        outputs.is_empty() || outputs.iter().any(|output| output == name) || self.collations.contains_key(name)
    }

    fn lower_with_tracers(&mut self, step: &Step, tracers: &mut Vec<Tracer>) -> Result<()> {
        let inputs = if step.works_on_fields() { self.values_of(step)? } else { Vec::new() };
        for NamedValue { name, value } in &inputs {
            if value.is_labels() && value.is_unread() && tracers.iter().all(|tracer| tracer.followed != *name) {
                let field = value.source_field.clone();
                tracers.push(Tracer { followed: name.clone(), field, value: Some(value.clone()), is_in_patch: false });
            }
        }
        let is_involved = |tracer: &Tracer| inputs.iter().any(|input| input.name == tracer.followed);
        let mut involved: Vec<Tracer> = tracers.iter().filter(|tracer| is_involved(tracer)).cloned().collect();

        if step.moves_fields_together() {
            self.lower_together(step, &inputs, &mut involved)?;
        } else {
            self.lower(std::slice::from_ref(step))?;
            self.catch_up(step, &inputs, &mut involved)?;
        }

        let cuts_the_patch = self.records.patch.as_ref().is_some_and(|patch| patch.step == step.number);
        let result_name = step.introduced_names().find(|name| self.values.contains_key(*name));
        match result_name {
            Some(name) => tracers.retain(|tracer| tracer.followed != *name),
            None => tracers.retain(|tracer| !is_involved(tracer)),
        }
        for mut tracer in involved {
            tracer.is_in_patch |= cuts_the_patch;
            if let Some(name) = result_name {
                tracer.followed.clone_from(name);
            }
            tracers.push(tracer);
        }
        Ok(())
    }

    /// Lowers a step with the tracers among its fields, so that they share its draws. They come last, where they decide
    /// nothing. If they do not fit the step, they are lost.
    fn lower_together(&mut self, step: &Step, inputs: &[NamedValue], tracers: &mut [Tracer]) -> Result<()> {
        let values_before = self.values.clone();
        let grid_positions_before = self.grid_positions;
        if !tracers.is_empty() && self.try_lowering(step, inputs, tracers)? {
            return Ok(());
        }
        self.values = values_before;
        self.grid_positions = grid_positions_before;
        self.lower(std::slice::from_ref(step))
    }

    /// If a step that has been lowered has left fewer voxels than it took, as `slice` does, applies it to the tracers.
    fn catch_up(&mut self, step: &Step, inputs: &[NamedValue], tracers: &mut [Tracer]) -> Result<()> {
        for tracer in tracers {
            let input = inputs.iter().find(|input| input.name == tracer.followed);
            let Some((input, result)) = input.zip(self.result_of(step, input)) else { continue };
            if voxel_count(&result.value) >= voxel_count(&input.value) {
                continue;
            }
            let values_after = self.values.clone();
            self.values.extend(inputs.iter().map(|input| (input.name.clone(), input.value.clone())));
            self.try_lowering(step, inputs, std::slice::from_mut(tracer))?;
            self.values = values_after;
            // An axis that is given by its number may be another one in the tracer.
            tracer.value.take_if(|value| voxel_axes(value) != voxel_axes(&result.value) || value.labels.is_binary);
        }
        Ok(())
    }

    /// Lowers a step on its inputs and on the tracers, and returns whether they fit it.
    fn try_lowering(&mut self, step: &Step, inputs: &[NamedValue], tracers: &mut [Tracer]) -> Result<bool> {
        // No recipe's name has a NUL.
        let name_of = |index: usize| format!("\0{index}");
        let mut names: Vec<String> = inputs.iter().map(|input| input.name.clone()).collect();
        for (index, tracer) in tracers.iter_mut().enumerate() {
            if let Some(value) = tracer.value.take() {
                self.values.insert(name_of(index), value);
                names.push(name_of(index));
            }
        }
        let fits = unless_misfit(self.lower(&[step.in_place_on(names)]))?.is_some();
        for (index, tracer) in tracers.iter_mut().enumerate() {
            tracer.value = self.values.shift_remove(&name_of(index)).filter(|_| fits);
        }
        Ok(fits)
    }
}

/// The recipe is known to fit the sample, so a misfit is a tracer's.
fn unless_misfit<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Misfit { .. } | Error::Document(_)) => Ok(None),
        result => result.map(Some),
    }
}

/// The letter and the length of each axis but that of the channels, in the order of the letters.
fn voxel_axes(value: &Value) -> BTreeSet<(char, usize)> {
    value.geometry.axes.iter().filter(|axis| axis.letter != 'c').map(|axis| (axis.letter, axis.len)).collect()
}

fn voxel_count(value: &Value) -> u64 {
    value.geometry.axes.iter().filter(|axis| axis.letter != 'c').map(|axis| axis.len as u64).product()
}

/// Whether labels have ids or a channel for each class. Those that are packed, or are colours without names, do not.
pub(super) fn has_ids(labels: &Value) -> bool {
    !labels.meaning.packed && labels.channel_encoding() != Some(LabelEncoding::Colours)
}

fn class_ids(emitter: &mut Emitter, mut labels: Value) -> ValueResult<BTreeSet<i64>> {
    labels.drop_alpha();
    emitter.invalid_to_zero(&mut labels)?;
    let class_axis = labels.class_axis();
    let shape = labels.shape();
    let values = emitter.evaluate(&mut labels)?;
    Ok(match class_axis {
        Some(axis) => ids_of_set_channels(values, &shape, axis),
        None => LabelTally::of_ids(values.dtype(), values.bytes()).classes().into_iter().map(|(id, _)| id).collect(),
    })
}

/// Each channel is looked at, as one class may lie wholly within another.
fn ids_of_set_channels(values: &Tensor, shape: &[usize], class_axis: usize) -> BTreeSet<i64> {
    let channels = shape[class_axis];
    let run_len: usize = shape[class_axis + 1..].iter().product();
    let mut is_set = vec![false; channels];
    with_element!(values.dtype(), T => {
        for (index, element) in values.values::<T>().iter().enumerate() {
            if element.to_id() != 0 {
                is_set[index / run_len % channels] = true;
            }
        }
    });
    (1..).zip(is_set).filter(|&(_, is_set)| is_set).map(|(id, _)| id).collect()
}

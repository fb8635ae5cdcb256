//! Finds what is wrong with a run before it starts, so that training does not fail hours later.

use patchlens_dataset::{Dataset, Files};
use patchlens_hint::{Hint, Message};
use patchlens_recipe::{Input, Plan, Recipe};

use super::{Note, Notes, Opened, Shuffling, SkipPolicy};
use crate::{Error, Result};

/// Checks that the recipe fits the first sample, and the first without labels, and that no sample lacks a file which
/// the recipe reads. What the recipe leaves out or chooses, and what was assumed in reading the files, goes into
/// `notes`.
pub fn check_before_running(
    opened: &Opened,
    samples: &[usize],
    recipe: &Recipe,
    skip_policy: SkipPolicy,
    shuffling: Shuffling,
    notes: &mut Notes,
) -> Result<()> {
    let inputs = check_recipe(opened.dataset(), samples, recipe, skip_policy, notes)?;
    match opened.files() {
        Some(files) => check_files(files, samples, &inputs, skip_policy, shuffling, notes),
        None => Ok(()),
    }
}

/// The part of [`check_before_running`] that holds for any dataset. It returns what the recipe reads.
pub(super) fn check_recipe(
    dataset: &dyn Dataset,
    samples: &[usize],
    recipe: &Recipe,
    skip_policy: SkipPolicy,
    notes: &mut Notes,
) -> Result<Vec<Input>> {
    let mut inputs = Vec::new();
    if let Some(plan) = first_plan(dataset, samples, recipe, skip_policy)? {
        notes.remark_each(recipe.notes(dataset, samples, &plan)?);
        inputs = plan.inputs;
    }
    if skip_policy == SkipPolicy::Fail
        && let Some(sample) = first_unlabelled(dataset, samples)?
    {
        recipe.check(dataset, sample, &())?;
    }
    Ok(inputs)
}

/// The part of [`check_before_running`] for files that are read where they lie.
pub(super) fn check_files(
    files: &Files,
    samples: &[usize],
    inputs: &[Input],
    skip_policy: SkipPolicy,
    shuffling: Shuffling,
    notes: &mut Notes,
) -> Result<()> {
    let Some(&first_sample) = samples.first() else { return Ok(()) };
    check_archives(files, skip_policy, notes)?;
    if skip_policy == SkipPolicy::Fail {
        files.require_files(samples, |field| reads_field(inputs, field))?;
    }
    if shuffling == Shuffling::Shuffled && files.rows_share_chunks() {
        let slow = Message::from("many rows share each chunk, which makes shuffling slow; ");
        notes.remark(slow.hint(Hint::Pack).then(" cures that"));
    }
    notes.remark_each(files.notes());
    note_what_is_left_out(files, first_sample, notes)
}

/// The first of `samples` that a column marks as lacking a field, such as a test image without its mask.
fn first_unlabelled(dataset: &dyn Dataset, samples: &[usize]) -> Result<Option<usize>> {
    let schema = dataset.schema();
    for field in schema.fields.keys().filter(|field| schema.presence_column(field).is_some()) {
        for &sample in samples {
            if schema.condition_for_field(&dataset.entry(sample)?, field).is_some() {
                return Ok(Some(sample));
            }
        }
    }
    Ok(None)
}

/// The plan of the first sample, or of one of the next few if faulty samples are skipped.
fn first_plan(
    dataset: &dyn Dataset,
    samples: &[usize],
    recipe: &Recipe,
    skip_policy: SkipPolicy,
) -> Result<Option<Plan>> {
    const MAX_TRIED_SAMPLES: usize = 16;
    for &sample in samples.iter().take(MAX_TRIED_SAMPLES) {
        match recipe.check(dataset, sample, &()).map_err(Error::from) {
            Ok(plan) => return Ok(Some(plan)),
            Err(error) if skip_policy.skips(&error) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// An archive of which only a part can be listed has lost samples. That is an error, unless samples may be skipped.
fn check_archives(files: &Files, skip_policy: SkipPolicy, notes: &mut Notes) -> Result<()> {
    for damage in files.archive_damage() {
        let damage = Message::from(damage);
        if skip_policy == SkipPolicy::Fail {
            let advice = Message::from(", or go on without what is lost with ").hint(Hint::SkipFaultySamples);
            return Err(Error::other(damage.then(advice)));
        }
        notes.push(Note::Skipped(damage));
    }
    Ok(())
}

fn reads_field(inputs: &[Input], field: &str) -> bool {
    inputs.iter().any(|input| matches!(input, Input::Read(read) if read.name == field))
}

/// Adds notes on the arrays and spacings in one sample's files that no field uses. This is only advice, so a failure to
/// inspect the files is ignored.
fn note_what_is_left_out(files: &Files, sample: usize, notes: &mut Notes) -> Result<()> {
    let id = files.entry(sample)?.id;
    for remark in files.left_out(sample).unwrap_or_default().notes() {
        notes.remark(format!("{remark}, in {id}"));
    }
    Ok(())
}

//! The catalogue: all that the page must know of a dataset before it can show any sample.

use std::ops::Range;
use std::sync::Arc;

use patchlens_dataset::{Dataset, Description, Field, Role};
use patchlens_demo::Demo;
use patchlens_protocol::{Catalogue, Op};
use patchlens_recipe::{Declaration, Recipe};

use super::open::Samples;
use crate::failure::Result;
use crate::recipes::starting_recipes;
use crate::wording::for_page;

/// A column's value is used in the example filter only if its length in bytes is in this range.
const EXAMPLE_CELL_LENS: Range<usize> = 1..12;

/// This many samples are asked whether their fields are moved. On a server, each takes a request for each field.
const SAMPLES_FOR_NOTES: usize = 8;

pub(crate) fn describe(samples: &Samples) -> Result<Catalogue> {
    let dataset = samples.dataset();
    let mut ids = Vec::with_capacity(dataset.sample_count());
    for sample in 0..dataset.sample_count() {
        ids.push(dataset.entry(sample)?.id);
    }
    Ok(Catalogue {
        session: samples.session.clone(),
        ids,
        demo_condition: Demo::browser_subset_condition(&samples.session.name).map(Into::into),
        example_filter: example_filter(dataset)?,
        damage: samples.opened.archive_damage().into(),
        notes: notes(samples),
        has_pictures: has_images(dataset) || !patchlens_display::bags(dataset.schema()).is_empty(),
        has_maps: samples.first_field_name(Role::Array).is_some(),
        recipes: Recipe::built_in_names().into_iter().map(Into::into).collect(),
        starting_recipes: starting_recipes(samples),
        ops: Declaration::all().map(op).collect(),
    })
}

/// A filter to show as a placeholder: a condition that the first sample meets, if one of its column values is short.
fn example_filter(dataset: &dyn Dataset) -> Result<String> {
    let cells = if dataset.sample_count() == 0 { Vec::new() } else { dataset.entry(0)?.columns };
    for (column, cell) in dataset.schema().columns.iter().zip(cells) {
        if EXAMPLE_CELL_LENS.contains(&cell.len()) && !cell.contains(' ') {
            return Ok(format!("{column}={cell}"));
        }
    }
    Ok("part of an id".into())
}

/// What was assumed about the files, and which fields are moved.
fn notes(samples: &Samples) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(files) = samples.opened.files() {
        notes.extend(files.notes().iter().map(for_page));
    }
    notes.extend(alignment_notes(samples.dataset()));
    notes
}

/// The notes on moved and converted fields in a few samples that are spread over the dataset. Only the first is opened
/// if it does not say where it lies.
fn alignment_notes(dataset: &dyn Dataset) -> Vec<String> {
    let count = dataset.sample_count();
    let spread: Vec<usize> = (0..count).step_by(count.div_ceil(SAMPLES_FOR_NOTES).max(1)).collect();
    let Some((first_name, _)) = dataset.schema().fields.iter().find(|(_, meaning)| meaning.role.is_spatial()) else {
        return Vec::new();
    };
    let has_spacing = |field: Option<Arc<Field>>| field.is_some_and(|field| field.geometry.spacing.is_some());
    if count == 0 || !dataset.own_field(0, first_name).is_ok_and(has_spacing) {
        return Vec::new();
    }
    // A sample that cannot be opened shows its own error.
    let Ok(description) = Description::of(dataset, &spread) else { return Vec::new() };
    let caveat = if spread.len() < count { " (other samples may be like that too)" } else { "" };
    description.alignment_notes().map(|note| note + caveat).collect()
}

/// Whether the samples have a spatial field. A damaged field counts, so that the slice panes can report the damage. A
/// field that does not match the dataset's layout does not count.
fn has_images(dataset: &dyn Dataset) -> bool {
    let Some((name, _)) = dataset.schema().fields.iter().find(|(_, meaning)| meaning.role.is_spatial()) else {
        return false;
    };
    dataset.sample_count() > 0 && !dataset.field(0, name).is_err_and(|error| error.is_layout_mismatch())
}

fn op(declaration: &Declaration) -> Op {
    Op { name: declaration.op.into(), doc: declaration.doc.replace('`', ""), is_rule: declaration.is_rule() }
}

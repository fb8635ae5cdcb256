//! What `patchlens info` prints for a dataset of samples: its size, its columns, and the shapes of its fields.

use std::io::{self, Write};

use anyhow::{Result, bail};
use indicatif::DecimalBytes;
use patchlens_dataset::{
    ArrayVariant, Describer, Description, FieldDescription, Files, Meaning, OrientationCount, UnreadableSample,
    abridged,
};
use patchlens_engine::internal::{Base, Location, Opened, SelectedSamples, suited_recipe};
use patchlens_formats::shape_text;
use patchlens_pack::samples::Survey;

use super::{Format, source_kind, stored_size_text};
use crate::progress::StageBars;
use crate::report::{self, counted};

/// The most combinations of shape and spacing that are listed for a field.
const MAX_SHOWN_VARIANTS: usize = 5;

/// The most samples for which a note says why they cannot be read. The JSON has them all.
const MAX_EXPLAINED_SAMPLES: usize = 10;

/// A column's value is cut short after this many characters.
const MAX_SHOWN_CHARACTERS: usize = 40;

/// How the samples were found. A store has recorded this, and unpacked files are surveyed to work it out.
struct Provenance {
    layout_name: String,
    notes: Vec<String>,
    /// The store's size on disk. `None` for unpacked files.
    stored_bytes: Option<u64>,
    /// What is wrong with each archive that can be listed only in part.
    archive_damage: Vec<String>,
}

pub(super) fn describe(location: &Location, selected: &SelectedSamples, format: Format) -> Result<()> {
    let SelectedSamples { opened, samples } = selected;
    let (mut provenance, description) = match &opened.base {
        Base::Store(store) => {
            let provenance = Provenance {
                layout_name: store.root().layout.name.clone(),
                notes: store.root().provenance.notes.clone(),
                stored_bytes: Some(store.stored_bytes()?),
                archive_damage: Vec::new(),
            };
            (provenance, Description::of(opened.dataset(), samples)?)
        }
        Base::Files(files) => {
            let mut describer = Describer::new(opened.dataset());
            (survey(opened, files, samples, &mut describer)?, describer.finish())
        }
    };
    // A bad file is an error only if the source has no other to describe.
    if let Some(damage) = provenance.archive_damage.first()
        && (description.fields.is_empty() || location.source.keys()?.len() <= provenance.archive_damage.len())
    {
        bail!("{damage}");
    }
    if let Some(UnreadableSample { id, reason }) = description.unreadable.first()
        && description.fields.is_empty()
    {
        bail!("{id}: {reason}");
    }
    provenance.notes.extend(description.alignment_notes());
    provenance.notes.extend(notes_on_unreadable(&provenance.archive_damage, &description.unreadable));
    match format {
        Format::Json => print_json(opened, &description, &provenance)?,
        Format::Text => print_text(opened, &description, &provenance)?,
    }
    Ok(())
}

/// Looks at files as `pack` would. It fails if a sample lacks a file, as the layout then does not fit the source.
///
/// Each sample is added to `describer` on the way, so that it is opened only once.
fn survey(opened: &Opened, files: &Files, samples: &[usize], describer: &mut Describer) -> Result<Provenance> {
    let archive_damage = files.archive_damage().to_vec();
    // What a damaged archive has lost is no sign of a wrong layout.
    if archive_damage.is_empty() {
        files.require_files(samples, |_| true)?;
    }
    let survey = Survey::visiting(opened, samples, &StageBars::default(), |sample| describer.add(sample))?;
    let notes = survey.notes.iter().map(ToString::to_string).collect();
    Ok(Provenance { layout_name: files.layout().document.name.to_string(), notes, stored_bytes: None, archive_damage })
}

fn notes_on_unreadable(archive_damage: &[String], unreadable: &[UnreadableSample]) -> Vec<String> {
    let mut notes = archive_damage.to_vec();
    for UnreadableSample { id, reason } in unreadable.iter().take(MAX_EXPLAINED_SAMPLES) {
        notes.push(format!("{id} cannot be read: {reason}"));
    }
    if unreadable.len() > MAX_EXPLAINED_SAMPLES {
        notes.push(format!("{} more cannot be read, which --json lists", unreadable.len() - MAX_EXPLAINED_SAMPLES));
    }
    notes
}

fn print_json(opened: &Opened, description: &Description, provenance: &Provenance) -> io::Result<()> {
    let json = serde_json::json!({
        "source": opened.dataset().name(),
        "kind": source_kind(provenance.stored_bytes),
        "layout": provenance.layout_name,
        "samples": description.ids.len(),
        "size_bytes": description.size_bytes,
        "stored_bytes": provenance.stored_bytes,
        "columns": description.columns,
        "fields": description.fields,
        "unreadable": description.unreadable,
        "notes": provenance.notes,
    });
    writeln!(io::stdout().lock(), "{json:#}")
}

fn print_text(opened: &Opened, description: &Description, provenance: &Provenance) -> io::Result<()> {
    let mut out = io::stdout().lock();
    let samples = counted(description.ids.len() as u64, "sample");
    let size = DecimalBytes(description.size_bytes);
    let stored = stored_size_text(provenance.stored_bytes);
    writeln!(out, "{}: {samples}, {size} of values, {stored}", opened.dataset().name())?;
    writeln!(out, "layout: {}", provenance.layout_name)?;
    writeln!(out, "ids: {}", abridged(&description.ids))?;
    if let Some(recipe) = suited_recipe(opened) {
        writeln!(out, "suits the recipe: {recipe}")?;
    }
    if !description.unreadable.is_empty() {
        writeln!(out, "cannot be read: {}", abridged(description.unreadable.iter().map(|sample| &sample.id)))?;
    }
    for (column, counts) in &description.columns {
        let values = counts.iter().map(|(value, count)| format!("{} ({count})", shortened(value)));
        writeln!(out, "column {column}: {}", abridged(values))?;
    }
    for (name, field) in &description.fields {
        print_field(name, field, &mut out)?;
    }
    report::notes(&provenance.notes);
    Ok(())
}

fn print_field(name: &str, field: &FieldDescription, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "field {name}: {}", field.meaning.role.name())?;
    for variant in field.variants.iter().take(MAX_SHOWN_VARIANTS) {
        writeln!(out, "  {}, in {}", variant_text(variant), counted(variant.samples, "sample"))?;
    }
    if field.variants.len() > MAX_SHOWN_VARIANTS {
        writeln!(out, "  and {} other shapes or spacings", field.variants.len() - MAX_SHOWN_VARIANTS)?;
    }
    if !field.orientations.is_empty() {
        writeln!(out, "  orientation: {}", abridged(field.orientations.iter().map(orientation_text)))?;
    }
    print_meaning(&field.meaning, out)
}

/// Such as `LPS in 12 samples (3 oblique by up to 8.5°)`.
fn orientation_text(count: &OrientationCount) -> String {
    let mut text = format!("{} in {}", count.orientation, counted(count.samples, "sample"));
    if count.oblique > 0 {
        text += &format!(" ({} oblique by up to {}°)", count.oblique, count.max_obliquity_degrees);
    }
    text
}

fn print_meaning(meaning: &Meaning, out: &mut impl Write) -> io::Result<()> {
    if let Some(encoding) = meaning.encoding {
        let is_from_values = meaning.inferred.is_some_and(|inferred| inferred.has_evidence);
        let basis = if is_from_values { "; decided from the values" } else { "" };
        writeln!(out, "  encoding: {} ({}{basis})", encoding.name(), encoding.description())?;
    }
    if !meaning.channel_names.is_empty() {
        writeln!(out, "  channels: {}", printable(&meaning.channel_names.join(", ")))?;
    }
    if let Some(invalid) = meaning.invalid {
        writeln!(out, "  invalid: {invalid}")?;
    }
    if !meaning.classes.is_empty() {
        writeln!(out, "  classes: {}", printable(&classes_text(meaning)))?;
    }
    if !meaning.colours.is_empty() {
        writeln!(
            out,
            "  colours: {}",
            abridged(meaning.colours.iter().map(|(colour, id)| format!("{colour} ({id})")))
        )?;
    }
    for (name, ids) in &meaning.regions {
        writeln!(out, "  region {}: {ids:?}", printable(name))?;
    }
    Ok(())
}

/// The names of the classes, each with its id if some ids are skipped.
fn classes_text(meaning: &Meaning) -> String {
    if meaning.class_ids().count() == meaning.classes.len() {
        return meaning.classes.join(", ");
    }
    let with_id = |id: i64| Some(format!("{} ({id})", meaning.class_name(id)?));
    meaning.class_ids().filter_map(with_id).collect::<Vec<_>>().join(", ")
}

/// Text from a dataset's files, with spaces for its control characters.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Such as `float32 384×384×160 (xyz), spacing 0.4×0.4×0.7 mm`.
fn variant_text(variant: &ArrayVariant) -> String {
    let geometry = &variant.geometry;
    let mut text = format!("{} {} ({})", variant.dtype, shape_text(&variant.shape), geometry.axes);
    if let Some(spacing) = &geometry.spacing {
        text += &format!(", spacing {}", shape_text(spacing));
        if let Some(unit) = &geometry.unit {
            text += &format!(" {unit}");
        }
    }
    text
}

/// A column's value, truncated and without control characters, so that it fits within a line.
fn shortened(value: &str) -> String {
    if value.is_empty() {
        return "none".into();
    }
    let mut shown = String::from_iter(value.chars().take(MAX_SHOWN_CHARACTERS)).replace(char::is_control, " ");
    if value.chars().count() > MAX_SHOWN_CHARACTERS {
        shown.push('…');
    }
    shown
}

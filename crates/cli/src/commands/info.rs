//! `patchlens info`.

use std::io::Write;

use anyhow::Result;
use indicatif::DecimalBytes;
use patchlens_dataset::{Description, abridged};
use patchlens_formats::shape_text;

use super::SourceArguments;
use crate::open::{Hdf5, Opened};
use crate::report;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let (opened, samples) = arguments.source.open(Hdf5::Library)?;
    let (layout, notes, stored_bytes) = match &opened {
        Opened::Store(store) => {
            (store.root().layout.name.clone(), store.root().provenance.notes.clone(), Some(store.stored_bytes()?))
        }
        Opened::Files(files) => {
            (files.layout().document.name.to_string(), super::pack::survey(files, &samples)?.notes, None)
        }
    };
    let description = Description::of(opened.dataset(), &samples)?;
    let mut out = std::io::stdout().lock();
    if arguments.json {
        let kind = if stored_bytes.is_some() { "store" } else { "files" };
        let json = serde_json::json!({
            "source": opened.dataset().name(), "kind": kind, "layout": layout, "samples": samples.len(),
            "size_bytes": description.size_bytes, "stored_bytes": stored_bytes,
            "columns": description.columns, "fields": description.fields, "notes": notes,
        });
        return Ok(writeln!(out, "{json:#}")?);
    }

    let stored = stored_bytes.map_or("not packed".into(), |size| format!("{} in the store", DecimalBytes(size)));
    let count = report::counted(samples.len() as u64, "sample");
    writeln!(
        out,
        "{}: {count}, {} of values, {stored}",
        opened.dataset().name(),
        DecimalBytes(description.size_bytes)
    )?;
    writeln!(out, "layout: {layout}\nids: {}", abridged(&description.ids))?;
    let recipe = match &opened {
        Opened::Store(store) => &store.root().layout.recipe,
        Opened::Files(files) => &files.layout().recipe,
    };
    recipe.iter().try_for_each(|recipe| writeln!(out, "suits the recipe: {recipe}"))?;
    for (column, values) in &description.columns {
        let counted = values.iter().map(|(value, count)| format!("{} ({count})", shortened(value)));
        writeln!(out, "column {column}: {}", abridged(counted))?;
    }
    for (name, field) in &description.fields {
        writeln!(out, "field {name}: {}", field.meaning.role.name())?;
        for form in field.forms.iter().take(5) {
            let unit = form.geometry.unit.as_deref().map_or(String::new(), |unit| format!(" {unit}"));
            let spacing = form
                .geometry
                .spacing
                .as_ref()
                .map_or(String::new(), |spacing| format!(", spacing {}{unit}", shape_text(spacing)));
            let count = report::counted(form.samples, "sample");
            writeln!(
                out,
                "  {} {} ({}){spacing}, in {count}",
                form.dtype,
                shape_text(&form.shape),
                form.geometry.axes
            )?;
        }
        if field.forms.len() > 5 {
            writeln!(out, "  and {} other shapes or spacings", field.forms.len() - 5)?;
        }
        if let Some(invalid) = field.meaning.invalid {
            writeln!(out, "  invalid: {invalid}")?;
        }
        if !field.meaning.classes.is_empty() {
            writeln!(out, "  classes: {}", field.meaning.classes.join(", "))?;
        }
    }
    report::notes(&notes);
    Ok(())
}

/// A cell as part of one line.
fn shortened(text: &str) -> String {
    const SHOWN: usize = 40;
    let start: String = text.chars().take(SHOWN).map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
    match text.chars().count() {
        0 => "none".into(),
        1..=SHOWN => start,
        _ => start + "…",
    }
}

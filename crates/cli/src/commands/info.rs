//! `patchlens info`.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;
use indicatif::DecimalBytes;
use patchlens_dataset::{Description, abridged};
use patchlens_formats::browse::{Browser, Content, Kind};
use patchlens_formats::{Archives, Numbers, shape_text};
use patchlens_pack::samples::Survey;
use patchlens_pack::tree::{ArraySummary, Summary};

use super::SourceArguments;
use crate::open::Opened;
use crate::packable::{self, Packable};
use crate::place::Place;
use crate::progress::Stages;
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
    let place = arguments.source.place()?;
    if patchlens_dataset::store::is_tree(&*place.source)? {
        return match place.is_remote {
            true => list_arrays(&arguments, &place),
            false => describe_tree(&arguments, &place, &Summary::of_store(&place.path)?.unwrap_or_default()),
        };
    }
    let opened = match packable::open(&place, arguments.source.layout.as_deref(), None)? {
        Packable::Samples(opened) => opened,
        Packable::Tree if place.is_remote => return list_arrays(&arguments, &place),
        Packable::Tree => {
            return describe_tree(&arguments, &place, &Summary::of_source(&place.tree()?, &Stages::default()));
        }
        Packable::Neither(misfit) => {
            report::say(&format!("note: listing its arrays, as no layout of samples fits ({misfit})"));
            return list_arrays(&arguments, &place);
        }
    };
    let samples = arguments.source.select(opened.dataset())?;
    let (layout, notes, stored_bytes) = match &opened {
        Opened::Store(store) => {
            (store.root().layout.name.clone(), store.root().provenance.notes.clone(), Some(store.stored_bytes()?))
        }
        Opened::Files(files) => {
            files.damage().first().map_or(Ok(()), |damage| Err(anyhow::anyhow!("{damage}")))?;
            files.require_files(&samples, |_| true)?;
            let survey = Survey::new(files, &samples, &Stages::default())?;
            survey.skipped().first().map_or(Ok(()), |loss| Err(anyhow::anyhow!("{loss}")))?;
            (files.layout().document.name.to_string(), survey.notes, None)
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

/// For what libhdf5 cannot look at: other tools' Zarr, and remote files.
fn list_arrays(arguments: &Arguments, place: &Place) -> Result<()> {
    let browser = Browser::new(Archives::new(place.source.clone()), patchlens_formats::hdf5::reader::open);
    let mut summary = Summary { files: place.source.keys()?.len(), ..Summary::default() };
    let own_parts = usize::from(place.is_file());
    let _ = browser.walk("", |node| {
        let path = node
            .address
            .replace("//", "/")
            .split('/')
            .filter(|part| !Browser::is_marker(part))
            .skip(own_parts)
            .collect::<Vec<_>>()
            .join("/");
        let found = match matches!(node.kind, Kind::Array | Kind::Images)
            .then(|| browser.open(&node.address, false)?.content)
        {
            Some(Ok(Content::Numbers(Numbers { array, .. }))) => {
                Some((array.info().dtype.name(), array.info().shape.clone()))
            }
            Some(Ok(Content::Picture(picture))) => Some((picture.header.dtype.name(), picture.header.shape.clone())),
            Some(Ok(Content::Cells(cells))) => Some(("text or records", cells.shape)),
            Some(Err(error)) => {
                summary.notes.push(error.to_string());
                None
            }
            _ => None,
        };
        summary.arrays.extend(found.map(|(dtype, shape)| ArraySummary { path, dtype, shape: Some(shape) }));
        ControlFlow::Continue(())
    });
    describe_tree(arguments, place, &summary)
}

fn describe_tree(arguments: &Arguments, place: &Place, summary: &Summary) -> Result<()> {
    const SHOWN: usize = 100;
    arguments.source.require_no_selection()?;
    let (source, mut out) = (place.path.display(), std::io::stdout().lock());
    if arguments.json {
        let mut json = serde_json::json!(summary);
        (json["source"], json["layout"]) = (source.to_string().into(), "tree".into());
        json["kind"] = if summary.stored_bytes.is_some() { "store" } else { "files" }.into();
        return Ok(writeln!(out, "{json:#}")?);
    }
    let stored =
        summary.stored_bytes.map_or("not packed".into(), |size| format!("{} in the store", DecimalBytes(size)));
    let [arrays, files] = [(summary.arrays.len(), "array"), (summary.files, "file")]
        .map(|(count, noun)| report::counted(count as u64, noun));
    writeln!(out, "{source}: {arrays} from {files}, {stored}\nlayout: tree")?;
    for array in summary.arrays.iter().take(SHOWN) {
        writeln!(
            out,
            "/{}: {} {}",
            array.path,
            array.dtype,
            array.shape.as_ref().map_or("list".into(), |shape| shape_text(shape))
        )?;
    }
    if summary.arrays.len() > SHOWN {
        writeln!(out, "and {} more, which --json lists", summary.arrays.len() - SHOWN)?;
    }
    report::notes(&summary.notes);
    report::losses(
        if summary.stored_bytes.is_some() { "not in the store" } else { "cannot be kept" },
        &summary.skipped,
    );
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

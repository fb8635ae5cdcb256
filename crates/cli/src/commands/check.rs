//! `patchlens check`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::DecimalBytes;
use patchlens_dataset::abridged;
use patchlens_dataset::health::{Report, Severity};
use patchlens_dataset::store::{description, is_tree};
use patchlens_formats::browse::Browser;
use patchlens_pack::check::{self, Against};

use super::SourceArguments;
use crate::open::{Hdf5, Opened};
use crate::place::Place;
use crate::progress::Stages;
use crate::report::{self, Usage};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// For a store: compare every value with this source's, in place of judging its samples; --files then applies to it
    #[arg(long, value_name = "ORIGINAL")]
    against: Option<PathBuf>,
    /// Print JSON; saved in the source as health.json, it is what the viewer's Health tab shows
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(Arguments { source, against, json }: Arguments) -> Result<()> {
    let place = if against.is_some() { Place::open(&source.source, &[])? } else { source.place()? };
    let (is_store, is_tree) = (description(&*place.source)?.is_some(), is_tree(&*place.source)?);
    if place.is_remote && (is_tree || against.is_some()) {
        return Err(
            Usage(format!("{}: a store's bytes are checked where it lies, not by URL", place.path.display())).into()
        );
    }
    let against = against.map(|original| Place::open(&original, &source.files)).transpose()?;
    let original = match &against {
        Some(original) if is_tree => Some(Against::Tree(original.tree()?)),
        original => original.as_ref().map(|original| Against::Samples(original.source.clone())),
    };
    // A store that has lost its root must not pass as a folder of arrays.
    let is_rootless = place.path.is_dir()
        && (place.path.extension().is_some_and(|extension| extension == "zarr")
            || place.path.join("segments/zarr.json").exists())
        && !place.source.children("")?.iter().any(|child| Browser::is_marker(&child.name));
    let verifies = is_store && !place.is_remote || is_rootless || against.is_some();
    let bytes = verifies.then(|| check::check(&place.path, original.as_ref(), &Stages::default())).transpose()?;
    let problems = bytes.as_ref().map_or(0, |bytes| bytes.problems.len());
    let health = (problems == 0 && !is_tree && against.is_none()).then(|| judge(&source)).transpose()?;

    let (name, mut out) = (place.path.display(), std::io::stdout().lock());
    if json {
        let parts = [serde_json::json!(bytes), serde_json::json!(health)];
        let whole = serde_json::Map::from_iter(parts.iter().filter_map(|part| part.as_object().cloned()).flatten());
        writeln!(out, "{:#}", serde_json::Value::from(whole))?;
    } else {
        bytes.iter().try_for_each(|bytes| print_bytes(bytes, &place, against.as_ref(), &mut out))?;
        health.iter().try_for_each(|health| print_health(health, &place, &mut out))?;
    }
    anyhow::ensure!(problems == 0, "{name}: {}", report::counted(problems as u64, "problem"));
    let errors = health.map_or(0, |health| health.count(Severity::Error));
    anyhow::ensure!(errors == 0, "{name}: {}", report::counted(errors as u64, "error"));
    Ok(())
}

/// A store has its statistics, and files are read whole.
fn judge(source: &SourceArguments) -> Result<Report> {
    let (opened, samples) = source.open(Hdf5::Library)?;
    let (profiles, context) = match &opened {
        Opened::Store(store) => {
            let mut all = store.profiles()?;
            (samples.iter().map(|&sample| std::mem::take(&mut all[sample])).collect(), store.health_context())
        }
        Opened::Files(files) => {
            report::notes(&files.notes());
            (check::scan(&**files, &samples, &Stages::default())?, files.health_context())
        }
    };
    Ok(Report::new(opened.dataset(), &samples, &profiles, &context)?)
}

fn plain(text: &str) -> String {
    text.replace(char::is_control, "?")
}

fn print_bytes(found: &check::Report, store: &Place, against: Option<&Place>, out: &mut impl Write) -> Result<()> {
    report::notes(&found.notes);
    report::losses("not in the store", &found.skipped);
    if !found.problems.is_empty() {
        return Ok(found.problems.iter().try_for_each(|problem| writeln!(out, "{}", plain(problem)))?);
    }
    let [chunks, shards] =
        [(found.chunks, "chunk"), (found.shards, "shard")].map(|(count, noun)| report::counted(count, noun));
    let (name, stored) = (store.path.display(), DecimalBytes(found.stored_bytes));
    writeln!(out, "{name} is whole: {chunks} in {shards} ({stored}) match their checksums.")?;
    if let Some(source) = against {
        let compared = report::counted(found.compared, if found.is_tree { "file" } else { "sample" });
        let size = DecimalBytes(found.compared_bytes);
        writeln!(out, "Every value that it holds of {compared} ({size}) equals that in {}.", source.path.display())?;
    }
    Ok(())
}

fn print_health(health: &Report, source: &Place, out: &mut impl Write) -> std::io::Result<()> {
    report::notes(&health.notes);
    for finding in &health.findings {
        let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
        writeln!(out, "{severity}: {}", plain(&finding.message))?;
        let ids = abridged(&finding.samples);
        for line in [&ids, &finding.example]
            .into_iter()
            .filter(|line| !line.is_empty())
            .take(if ids == finding.example { 1 } else { 2 })
        {
            writeln!(out, "  {}", plain(line))?;
        }
    }
    for balance in &health.balance {
        let shares = balance.classes.iter().map(|class| format!("{} {:.1}%", class.name, 100.0 * class.share));
        writeln!(out, "{}", plain(&format!("classes of {}: {}", balance.name, abridged(shares))))?;
    }
    let [errors, warnings] = [(Severity::Error, "error"), (Severity::Warning, "warning")]
        .map(|(severity, noun)| report::counted(health.count(severity) as u64, noun));
    writeln!(
        out,
        "{}: {errors} and {warnings} in {}.",
        source.path.display(),
        report::counted(health.samples as u64, "sample")
    )
}

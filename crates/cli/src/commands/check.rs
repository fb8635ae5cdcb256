//! `patchlens check`, which verifies a store's checksums and runs the health checks on a dataset's samples.
//!
//! Unpacked files have no checksums, so they get only the health checks. A store gets those only if its bytes are
//! intact.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use indicatif::DecimalBytes;
use patchlens_dataset::health::{self, Severity};
use patchlens_dataset::{abridged, store};
use patchlens_engine::Error;
use patchlens_engine::internal::{Base, Hdf5Backend, Hdf5Tree, Location, SelectedSamples, SourceRequest};
use patchlens_formats::browse::Browser;
use patchlens_pack::check::{self, Against, Original};

use super::source::SourceArguments;
use crate::progress::StageBars;
use crate::report::{self, counted, printable, printing_waits};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: SourceArguments,
    /// For a store: compare every value with this source's, in place of judging its samples; --files and --with then apply to it
    #[arg(long, value_name = "ORIGINAL")]
    against: Option<PathBuf>,
    /// Print JSON; saved in the source as health.json, it is what the viewer's Health tab shows
    #[arg(long)]
    json: bool,
}

/// What was found. A check that was not made is `None`.
struct Findings {
    verification: Option<check::Report>,
    health: Option<health::Report>,
}

pub(crate) fn run(arguments: Arguments) -> Result<()> {
    let request = arguments.source.request();
    // With `--against`, the globs pick the original's files.
    let globs: &[String] = if arguments.against.is_some() { &[] } else { &request.files };
    let location = Location::open(&request.location, globs, printing_waits())?;
    let is_store = store::read_description(&*location.source)?.is_some();
    let is_tree = store::is_tree(&*location.source)?;
    let name = location.path.display();
    if location.is_remote && (is_tree || arguments.against.is_some()) {
        return Err(Error::request(format!("{name}: a store's bytes are checked where it lies, not by URL")).into());
    }

    let mut findings = Findings { verification: None, health: None };
    let original = match &arguments.against {
        Some(path) => Some(Location::open(path, &request.files, printing_waits())?),
        None => None,
    };
    if let Some(original) = &original {
        let verification =
            if is_tree { compare_tree(&location.path, original)? } else { compare_samples(&request, original)? };
        findings.verification = Some(verification);
    } else if lacks_root_metadata(&location)? || (is_store && !location.is_remote) {
        findings.verification = Some(check::check(&location.path, None, &StageBars::default())?);
    }
    let problem_count = findings.verification.as_ref().map_or(0, |verification| verification.problems.len());
    if problem_count == 0 && !is_tree && original.is_none() {
        findings.health = Some(check_health(&request)?);
    }

    if arguments.json {
        print_json(&findings)?;
    } else {
        print_text(&findings, &location, original.as_ref())?;
    }
    ensure!(problem_count == 0, "{name}: {}", counted(problem_count as u64, "problem"));
    let error_count = findings.health.map_or(0, |health| health.count(Severity::Error));
    ensure!(error_count == 0, "{name}: {}", counted(error_count as u64, "error"));
    Ok(())
}

/// Whether a folder looks like a store without its root metadata, which must not pass as a folder of arrays.
fn lacks_root_metadata(location: &Location) -> Result<bool> {
    let path = &location.path;
    let looks_like_store =
        path.extension().is_some_and(|extension| extension == "zarr") || path.join("segments/zarr.json").exists();
    if !path.is_dir() || !looks_like_store {
        return Ok(false);
    }
    Ok(!location.source.children("")?.iter().any(|child| Browser::is_zarr_marker(&child.name)))
}

fn compare_samples(request: &SourceRequest, original: &Location) -> Result<check::Report> {
    let additions = request.joins.iter().map(|join| join.open(printing_waits())).collect::<Result<_, _>>()?;
    let against = Against::Samples(Original { source: original.source.clone(), additions });
    Ok(check::check(&request.location, Some(&against), &StageBars::default())?)
}

fn compare_tree(store: &Path, original: &Location) -> Result<check::Report> {
    let bars = StageBars::default();
    let Hdf5Tree { source, downloads } = Hdf5Tree::open(original, &bars)?;
    let verification = check::check(store, Some(&Against::Tree(source)), &bars)?;
    // Dropping this deletes any downloaded files, so it must outlive the comparison.
    drop(downloads);
    Ok(verification)
}

/// Runs the health checks on the samples' statistics. A store has those in its index, but unpacked files must be read
/// in full to compute them.
fn check_health(request: &SourceRequest) -> Result<health::Report> {
    let SelectedSamples { opened, samples } =
        report::printing_notes(|notes| request.open(Hdf5Backend::Library, printing_waits(), notes))?;
    let profiles = match &opened.base {
        Base::Store(store) => {
            let mut all_profiles = store.profiles()?;
            for &sample in &samples {
                store.read_exif_orientations(sample, &mut all_profiles[sample])?;
                opened.add_joined_profiles(sample, &mut all_profiles[sample])?;
            }
            samples.iter().map(|&sample| std::mem::take(&mut all_profiles[sample])).collect()
        }
        Base::Files(files) => {
            report::notes(files.notes());
            check::health_scan(opened.dataset(), &samples, &StageBars::default())?
        }
    };
    let context = opened.health_context()?;
    Ok(health::Report::new(opened.dataset(), &samples, &profiles, &context)?)
}

/// Prints one JSON object, into which the members of the verification and of the health report are merged.
fn print_json(findings: &Findings) -> io::Result<()> {
    let mut object = serde_json::Map::new();
    for part in [serde_json::json!(findings.verification), serde_json::json!(findings.health)] {
        if let serde_json::Value::Object(keys) = part {
            object.extend(keys);
        }
    }
    writeln!(io::stdout().lock(), "{:#}", serde_json::Value::from(object))
}

fn print_text(findings: &Findings, location: &Location, original: Option<&Location>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if let Some(verification) = &findings.verification {
        print_verification(verification, location, original, &mut out)?;
    }
    if let Some(health) = &findings.health {
        print_health(health, location, &mut out)?;
    }
    Ok(())
}

fn print_verification(
    verification: &check::Report,
    store: &Location,
    original: Option<&Location>,
    out: &mut impl Write,
) -> io::Result<()> {
    report::notes(&verification.notes);
    report::losses("not in the store", &verification.skipped);
    if !verification.problems.is_empty() {
        for problem in &verification.problems {
            writeln!(out, "{}", printable(problem))?;
        }
        return Ok(());
    }

    let chunks = counted(verification.chunks, "chunk");
    let shards = counted(verification.shards, "shard");
    let stored = DecimalBytes(verification.stored_bytes);
    writeln!(out, "{} is whole: {chunks} in {shards} ({stored}) match their checksums.", store.path.display())?;
    if let Some(original) = original {
        let compared = counted(verification.compared, if verification.is_tree { "file" } else { "sample" });
        let size = DecimalBytes(verification.compared_bytes);
        writeln!(out, "Every value that it holds of {compared} ({size}) equals that in {}.", original.path.display())?;
    }
    Ok(())
}

fn print_health(health: &health::Report, location: &Location, out: &mut impl Write) -> io::Result<()> {
    report::notes(&health.notes);
    for finding in &health.findings {
        let severity = if finding.severity == Severity::Error { "error" } else { "warning" };
        writeln!(out, "{severity}: {}", printable(&finding.message))?;
        let ids = abridged(&finding.samples);
        if !ids.is_empty() {
            writeln!(out, "  {}", printable(&ids))?;
        }
        if !finding.example.is_empty() && finding.example != ids {
            writeln!(out, "  {}", printable(&finding.example))?;
        }
    }
    for balance in &health.balance {
        let shares = balance.classes.iter().map(|class| format!("{} {:.1}%", class.name, 100.0 * class.share));
        writeln!(out, "{}", printable(format!("classes of {}: {}", balance.name, abridged(shares))))?;
    }
    let errors = counted(health.count(Severity::Error) as u64, "error");
    let warnings = counted(health.count(Severity::Warning) as u64, "warning");
    let samples = counted(health.samples as u64, "sample");
    writeln!(out, "{}: {errors} and {warnings} in {samples}.", location.path.display())
}

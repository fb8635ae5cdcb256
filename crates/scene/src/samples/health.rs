//! Handles the Health tab's requests. The findings come from a store's statistics, from a saved report, or from a scan.
//!
//! For a scan, the browser page splits the samples into ranges, and has its web workers [`scan`] them. It then passes
//! all their results to one worker to [`assess`].

use std::ops::Range;

use patchlens_dataset::health::{self, Profile, Report, Severity};
use patchlens_dataset::{Dataset, Field};
use patchlens_engine::internal::Opened;
use patchlens_formats::Source;
use patchlens_protocol::{ClassBalance, ClassShare, Finding, Health, HealthEvidence};

use super::open::Samples;
use crate::failure::{Failure, Result};

/// The name of a saved report that lies at the top of a source.
const REPORT_FILE: &str = "health.json";

/// How many of a finding's samples are named.
const SHOWN_IDS: usize = 8;

/// The size of a scan is estimated from this many samples.
const SAMPLES_FOR_SIZE_ESTIMATE: usize = 12;

/// A report, and where it came from.
#[derive(Default)]
struct Assessment {
    report: Report,
    /// A sentence on the report's source for the user. It is `None` if there are no results to report yet.
    basis: Option<String>,
    is_saved: bool,
}

/// Reads every value of some samples, and encodes their profiles (a summary of each field) for
/// [`HealthEvidence::Scanned`].
pub(crate) fn scan(samples: &Samples, range: Range<usize>) -> Result<Vec<u8>> {
    let profiles = range.map(|sample| Profile::scan(samples.dataset(), sample)).collect::<Result<Vec<_>, _>>()?;
    Ok(postcard::to_allocvec(&profiles)?)
}

/// Builds the dataset's health report. As a side effect, it writes the findings into the cached table of samples, so
/// that the user can filter by them.
pub(crate) fn assess(samples: &Samples, evidence: &HealthEvidence) -> Result<Health> {
    let Assessment { report, basis, is_saved } = match (evidence, &samples.opened) {
        (HealthEvidence::SavedReport { name, json }, _) => from_saved_report(name, json.as_bytes())?,
        (_, Opened::Store(store)) => {
            let basis = "From the statistics that the store has of every value.";
            from_profiles(samples, &store.profiles()?, &store.health_context(), basis)?
        }
        (HealthEvidence::Scanned(parts), Opened::Files(files)) => {
            from_profiles(samples, &decode_scans(parts)?, &files.health_context(), "From a scan of every value.")?
        }
        (HealthEvidence::InSource, Opened::Files(_)) => from_report_in_source(samples).unwrap_or_default(),
    };
    // A store already has statistics of every value, so it is never offered a scan.
    let is_packed = samples.store().is_some();
    Ok(Health {
        basis,
        samples_in_report: is_saved.then_some(report.samples),
        notes: report.notes.clone(),
        scan_bytes: if is_packed { None } else { Some(estimate_scan_bytes(samples.dataset())) },
        findings: report.findings.iter().zip(report.keys()).map(|(found, key)| finding(found, &key)).collect(),
        balance: report.balance.iter().map(class_balance).collect(),
        flagged: samples.table()?.set_findings(&report),
        json: serde_json::to_string_pretty(&report)?,
    })
}

/// Builds a report from the profiles of every sample's fields. Also writes their measures into the cached table of
/// samples.
fn from_profiles(
    samples: &Samples,
    profiles: &[Vec<Profile>],
    context: &health::Context,
    basis: &str,
) -> Result<Assessment> {
    samples.table()?.set_measures(profiles);
    let every_sample: Vec<usize> = (0..profiles.len()).collect();
    let report = Report::new(samples.dataset(), &every_sample, profiles, context)?;
    Ok(Assessment { report, basis: Some(basis.into()), is_saved: false })
}

/// Concatenates the results of several calls of [`scan`]. The parts must be in the order of their samples.
fn decode_scans(parts: &[Vec<u8>]) -> Result<Vec<Vec<Profile>>> {
    let mut profiles = Vec::new();
    for part in parts {
        profiles.extend(postcard::from_bytes::<Vec<Vec<Profile>>>(part)?);
    }
    Ok(profiles)
}

fn from_saved_report(name: &str, json: &[u8]) -> Result<Assessment> {
    let text = patchlens_formats::table::decode_text(name, json)?;
    let report = serde_json::from_str(&text)
        .map_err(|cause| Failure::new(format!("{name} is not what `patchlens check --json` writes: {cause}")))?;
    let basis = format!("From the saved report {name}, which knows nothing of changes since it was made.");
    Ok(Assessment { report, basis: Some(basis), is_saved: true })
}

/// The saved report at the top of the source. The user did not ask for this file, so one that is unreadable or
/// malformed is treated as absent.
fn from_report_in_source(samples: &Samples) -> Option<Assessment> {
    let json = samples.source.open(REPORT_FILE).ok()?.read_all().ok()?;
    from_saved_report(REPORT_FILE, &json).ok()
}

/// About how many bytes a scan would read, extrapolated from a few samples that are spread through the dataset.
fn estimate_scan_bytes(dataset: &dyn Dataset) -> u64 {
    let sample_bytes = |sample: usize| {
        let fields = dataset.schema().fields.keys().filter_map(|name| dataset.field(sample, name).ok().flatten());
        fields.map(|field| stored_bytes(&field) as f64).sum::<f64>()
    };
    let count = dataset.sample_count();
    let step = count.div_ceil(SAMPLES_FOR_SIZE_ESTIMATE).max(1);
    let sizes: Vec<f64> = (0..count).step_by(step).map(sample_bytes).collect();
    (sizes.iter().sum::<f64>() * count as f64 / sizes.len() as f64) as u64
}

/// A field's size on disk, or its decoded size if that is not known.
fn stored_bytes(field: &Field) -> u64 {
    match &field.picture {
        Some(picture) => picture.bytes.info().size_bytes(),
        None => field.array().disk_layout().size_bytes.unwrap_or(field.info().size_bytes()),
    }
}

/// `key` is the value of the `health` column that the finding's samples have.
fn finding(found: &health::Finding, key: &str) -> Finding {
    Finding {
        filter: format!("health={key}"),
        is_error: found.severity == Severity::Error,
        message: found.message.clone(),
        example: found.example.clone(),
        ids: found.samples.iter().take(SHOWN_IDS).cloned().collect(),
    }
}

fn class_balance(balance: &health::Balance) -> ClassBalance {
    let class_share =
        |class: &health::Class| ClassShare { name: class.name.clone(), samples: class.samples, share: class.share };
    ClassBalance { name: balance.name.clone(), classes: balance.classes.iter().map(class_share).collect() }
}

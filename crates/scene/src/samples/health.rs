//! Handles the Health tab's requests. The findings come from a store's statistics, from a saved report, or from a scan.
//!
//! For a scan, the browser page splits the samples into ranges, and has its web workers [`scan`] them. It then passes
//! all their results to one worker to [`assess`].

use std::ops::Range;

use patchlens_dataset::health::{self, Profile, Report, Severity};
use patchlens_dataset::{Dataset, Field};
use patchlens_engine::internal::Base;
use patchlens_formats::Source;
use patchlens_protocol::{ClassBalance, ClassShare, Currency, Finding, Health, HealthEvidence, Scan, ScanOffer};
use xxhash_rust::xxh3::Xxh3;

use super::open::Samples;
use crate::failure::{Failure, Result};
use crate::wording::report_text_for_page;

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
    currency: Currency,
    warning: Option<String>,
    is_from_user: bool,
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
    // A store already has statistics of every value, so it is never offered a scan.
    let scan_offer = match samples.store() {
        Some(_) => None,
        None => Some(ScanOffer { size_bytes: estimate_scan_bytes(samples.dataset()), subject: scan_subject(samples)? }),
    };
    let assessment = match (evidence, &samples.opened.base) {
        (HealthEvidence::SavedReport { name, json }, _) => {
            Assessment { is_from_user: true, ..from_saved_report(name, json.as_bytes())? }
        }
        (_, Base::Store(store)) => {
            let basis = "From the statistics that the store has of every value.";
            from_profiles(samples, &store.profiles()?, &store.health_context()?, basis)?
        }
        (HealthEvidence::Scanned(scan), Base::Files(files)) => {
            let is_of_these_samples = scan_offer.is_some_and(|offer| offer.subject == scan.subject);
            match decode_scans(&scan.parts) {
                Ok(profiles) if is_of_these_samples => from_scan(samples, scan, &profiles, &files.health_context())?,
                _ => {
                    let warning = format!("The files have changed too much to show the scan of {}.", scan.time);
                    let in_source = from_source(samples)?;
                    Assessment { warning: in_source.basis.is_none().then_some(warning), ..in_source }
                }
            }
        }
        (HealthEvidence::InSource, Base::Files(_)) => from_source(samples)?,
    };
    let Assessment { report, basis, is_saved, currency, warning, is_from_user } = assessment;
    Ok(Health {
        basis,
        samples_in_report: is_saved.then_some(report.samples),
        currency,
        warnings: Vec::from_iter(warning),
        is_from_user,
        notes: report.notes.clone(),
        scan_offer,
        findings: report.findings.iter().zip(report.keys()).map(|(found, key)| finding(found, &key)).collect(),
        balance: report.balance.iter().map(class_balance).collect(),
        flagged: samples.table()?.set_findings(&report),
        json: serde_json::to_string_pretty(&report)?,
    })
}

/// A hash of all that a scan's profiles are matched with: the samples, their fields and the layout. It also covers the
/// report in the source, so that a new one there takes the place of an earlier scan.
fn scan_subject(samples: &Samples) -> Result<u64> {
    let dataset = samples.dataset();
    let mut hash = Xxh3::new();
    for sample in 0..dataset.sample_count() {
        hash.update(&postcard::to_allocvec(&dataset.entry(sample)?.id)?);
    }
    hash.update(&serde_json::to_vec(&Vec::from_iter(&dataset.schema().fields))?);
    hash.update(&postcard::to_allocvec(&samples.session.layout)?);
    hash.update(&report_in_source(samples).unwrap_or_default());
    Ok(hash.digest())
}

fn from_scan(
    samples: &Samples,
    scan: &Scan,
    profiles: &[Vec<Profile>],
    context: &health::Context,
) -> Result<Assessment> {
    let basis = format!("From a scan of every value, on {}.", scan.time);
    let currency = match scan.version_then.zip(scan.version_now) {
        Some((then, now)) if then == now => Currency::Current,
        Some(_) => Currency::OutOfDate,
        None => Currency::Unknown,
    };
    let warning = match currency {
        Currency::Current => None,
        Currency::OutOfDate => Some("Files have changed since the scan, so it is out of date. Scan again.".into()),
        Currency::Unknown => Some("It cannot be told whether the files have changed since the scan.".into()),
    };
    Ok(Assessment { currency, warning, is_from_user: true, ..from_profiles(samples, profiles, context, &basis)? })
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
    Ok(Assessment { report, basis: Some(basis.into()), ..Assessment::default() })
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
    let report =
        serde_json::from_str(&text).map_err(|cause| Failure::new(format!("{name} is not a health report: {cause}")))?;
    let basis = format!("From the saved report {name}, which knows nothing of changes since it was made.");
    Ok(Assessment { report, basis: Some(basis), is_saved: true, currency: Currency::Unknown, ..Assessment::default() })
}

/// The saved report at the top of the source, or else nothing. The user did not ask for that file, so one that is
/// unreadable or malformed is treated as absent. The measures of any earlier scan are dropped.
fn from_source(samples: &Samples) -> Result<Assessment> {
    samples.table()?.set_measures(&[]);
    let saved = report_in_source(samples).and_then(|json| from_saved_report(REPORT_FILE, &json).ok());
    Ok(saved.unwrap_or_default())
}

fn report_in_source(samples: &Samples) -> Option<Vec<u8>> {
    samples.source.open(REPORT_FILE).ok()?.read_all().ok()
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
        example: report_text_for_page(&found.example, found.samples.first().map_or("", String::as_str)),
        ids: found.samples.iter().take(SHOWN_IDS).cloned().collect(),
    }
}

fn class_balance(balance: &health::Balance) -> ClassBalance {
    let class_share =
        |class: &health::Class| ClassShare { name: class.name.clone(), samples: class.samples, share: class.share };
    ClassBalance { name: balance.name.clone(), classes: balance.classes.iter().map(class_share).collect() }
}

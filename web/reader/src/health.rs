//! The dataset's health: from a store's statistics, from a saved report, or from a scan that the page has shared out.

use std::ops::Range;

use patchlens_dataset::Field;
use patchlens_dataset::health::{self, Profile, Report, Severity};
use patchlens_formats::Source;
use patchlens_protocol::{Evidence, Finding, Health, Share};

use crate::samples::{Kind, Samples};
use crate::{Failure, Result};

/// A report that lies at the top of a source.
const REPORT_FILE: &str = "health.json";

const SHOWN_IDS: usize = 8;

/// The size of a scan is judged from this many samples.
const WEIGHED_SAMPLES: usize = 12;

pub(crate) fn scan(samples: &Samples, range: Range<usize>) -> Result<Vec<u8>> {
    let profiles = range.map(|sample| Profile::scan(samples.dataset(), sample)).collect::<Result<Vec<_>, _>>()?;
    Ok(postcard::to_allocvec(&profiles)?)
}

fn scan_bytes(samples: &Samples) -> u64 {
    let (dataset, count) = (samples.dataset(), samples.dataset().sample_count());
    let size = |field: &Field| match &field.picture {
        Some(picture) => picture.bytes.info().size_bytes(),
        None => field.array().stored().size_bytes.unwrap_or(field.info().size_bytes()),
    };
    let weigh = |sample: usize| {
        dataset
            .schema()
            .fields
            .keys()
            .filter_map(|name| dataset.field(sample, name).ok()?)
            .map(|field| size(&field) as f64)
            .sum::<f64>()
    };
    let sizes = Vec::from_iter((0..count).step_by(count.div_ceil(WEIGHED_SAMPLES).max(1)).map(weigh));
    (sizes.iter().sum::<f64>() * count as f64 / sizes.len() as f64) as u64
}

fn saved(name: &str, json: &[u8]) -> Result<(Report, String)> {
    let text = patchlens_formats::table::decode(name, json)?;
    let report: Report = serde_json::from_str(&text)
        .map_err(|cause| Failure(format!("{name} is not what `patchlens check --json` writes: {cause}")))?;
    Ok((report, format!("From the saved report {name}, which knows nothing of changes since it was made.")))
}

pub(crate) fn judge(samples: &Samples, evidence: Evidence) -> Result<Health> {
    let (dataset, mut table) = (samples.dataset(), samples.table()?);
    let mut judge = |profiles: Vec<Vec<Profile>>, context: health::Context, basis: &str| {
        table.measure(&profiles);
        Ok::<_, Failure>(Some((
            Report::new(dataset, &Vec::from_iter(0..profiles.len()), &profiles, &context)?,
            basis.to_owned(),
        )))
    };
    let is_saved = matches!(evidence, Evidence::Saved(..)) || evidence == Evidence::Own && samples.store().is_none();
    let found = match (evidence, &samples.kind) {
        (Evidence::Saved(name, json), _) => Some(saved(&name, json.as_bytes())?),
        (_, Kind::Store(store)) => {
            judge(store.profiles()?, store.health_context(), "From the statistics that the store has of every value.")?
        }
        (Evidence::Scanned(parts), Kind::Files(files)) => {
            let parts = parts.iter().map(|part| postcard::from_bytes(part)).collect::<Result<Vec<Vec<_>>, _>>()?;
            judge(parts.into_iter().flatten().collect(), files.health_context(), "From a scan of every value.")?
        }
        (Evidence::Own, _) => {
            let json = samples.source.open(REPORT_FILE).and_then(|blob| blob.read_all());
            json.ok().and_then(|json| saved(REPORT_FILE, &json).ok())
        }
    };
    let (report, basis) = found.unzip();
    let report = report.unwrap_or_default();
    let finding = |(finding, key): (&health::Finding, String)| Finding {
        filter: format!("health={key}"),
        is_error: finding.severity == Severity::Error,
        message: finding.message.clone(),
        example: finding.example.clone(),
        ids: finding.samples.iter().take(SHOWN_IDS).cloned().collect(),
    };
    let share = |class: &health::Class| Share { name: class.name.clone(), samples: class.samples, share: class.share };
    Ok(Health {
        reported: (is_saved && basis.is_some()).then_some(report.samples),
        basis,
        notes: report.notes.clone(),
        scan_bytes: samples.store().is_none().then(|| scan_bytes(samples)),
        findings: report.findings.iter().zip(report.keys()).map(finding).collect(),
        balance: report
            .balance
            .iter()
            .map(|balance| (balance.name.clone(), balance.classes.iter().map(share).collect()))
            .collect(),
        flagged: table.mark(&report),
        json: serde_json::to_string_pretty(&report)?,
    })
}

//! Making a health report, by running every check in turn. Findings of one severity keep this order.

use super::checker::{Checker, MeasuredField};
use super::profile::Profile;
use super::report::{Context, Finding, Report, Severity};
use super::{exif, labels, presence, shapes, splits, values, world};
use crate::{Dataset, Result, Role};

impl Report {
    /// Checks `samples` of a dataset. `profiles` has a row for each of them, with a profile of each field.
    pub fn new(dataset: &dyn Dataset, samples: &[usize], profiles: &[Vec<Profile>], context: &Context) -> Result<Self> {
        let schema = dataset.schema();
        let entries = samples.iter().map(|&sample| dataset.entry(sample)).collect::<Result<_>>()?;
        let mut findings: Vec<Finding> = context.damage.iter().map(|damage| damaged_archive(damage)).collect();
        findings.extend(context.damage_when_packed.iter().map(|damage| damaged_when_packed(damage)));
        let report = Self { samples: samples.len(), findings, ..Self::default() };
        let mut checker = Checker { schema, entries, report };

        let fields = MeasuredField::all(schema, profiles);
        let first_image = fields.iter().find(|field| field.meaning.role == Role::Image);
        for (number, field) in fields.iter().enumerate() {
            presence::check(&mut checker, field.name, profiles.iter().map(|row| &row[number]));
            shapes::check(&mut checker, field, first_image);
            world::check(&mut checker, field, &fields);
            if field.meaning.role == Role::Labels
                && let Some(image) = first_image
            {
                exif::check(&mut checker, field, image);
            }
            match field.meaning.role {
                // Packed labels, whose channels are the bytes of an id, have no statistics to check.
                Role::Labels if field.meaning.packed => {}
                Role::Labels => labels::check_field(&mut checker, field),
                Role::Image | Role::Depth | Role::Array => values::check(&mut checker, field),
            }
        }
        labels::check_columns(&mut checker);
        splits::check(&mut checker, &fields, context);

        let mut report = checker.report;
        report.findings.sort_by_key(|finding| finding.severity);
        Ok(report)
    }
}

/// This is only a warning, because `pack` goes past a damaged archive only when it is told to, and the lost samples may
/// have been added since.
fn damaged_when_packed(damage: &str) -> Finding {
    let message = "an archive was damaged when it was packed, so the store may lack samples".into();
    Finding { severity: Severity::Warning, message, ..damaged_archive(damage) }
}

/// The samples that a damaged archive has lost are unknown, so this finding names none.
fn damaged_archive(damage: &str) -> Finding {
    Finding {
        kind: "undecodable".into(),
        severity: Severity::Error,
        message: "an archive is damaged, so samples are lost".into(),
        example: damage.to_owned(),
        samples: Vec::new(),
    }
}

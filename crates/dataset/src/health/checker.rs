//! What the health checks have in common: the samples that they look at, and the report that they add to.
//!
//! In the checks, a `sample` is an index into the samples that are being checked, which may not be all the dataset's.

use super::profile::{Measurements, Profile};
use super::report::{Finding, Report, Severity};
use crate::schema::SPLIT_COLUMN;
use crate::{Entry, Meaning, Schema};

pub(super) struct Checker<'a> {
    pub(super) schema: &'a Schema,
    /// The entry of each sample that is being checked.
    pub(super) entries: Vec<Entry>,
    pub(super) report: Report,
}

/// One field, across the samples in which it could be read.
pub(super) struct MeasuredField<'a> {
    pub(super) name: &'a str,
    pub(super) meaning: &'a Meaning,
    /// The field's arrays, in ascending order of their samples.
    pub(super) arrays: Vec<MeasuredArray<'a>>,
}

/// One field of one sample.
#[derive(Clone, Copy)]
pub(super) struct MeasuredArray<'a> {
    pub(super) sample: usize,
    pub(super) measurements: &'a Measurements,
}

/// A sample that has a problem.
pub(super) struct Flagged {
    sample: usize,
    /// A detail, such as the sample's shape, or an empty string. The first non-empty detail becomes the finding's
    /// example.
    detail: String,
}

impl Flagged {
    pub(super) fn new(sample: usize) -> Self {
        Self::with_detail(sample, String::new())
    }

    pub(super) fn with_detail(sample: usize, detail: String) -> Self {
        Self { sample, detail }
    }
}

impl<'a> MeasuredField<'a> {
    /// Each field of the schema. `profiles` has a row for each sample, with a profile of each field.
    pub(super) fn all(schema: &'a Schema, profiles: &'a [Vec<Profile>]) -> Vec<Self> {
        let mut fields = Vec::new();
        for (field, (name, meaning)) in schema.fields.iter().enumerate() {
            let mut arrays = Vec::new();
            for (sample, row) in profiles.iter().enumerate() {
                if let Some(measurements) = row.get(field).and_then(Profile::measurements) {
                    arrays.push(MeasuredArray { sample, measurements });
                }
            }
            fields.push(Self { name, meaning, arrays });
        }
        fields
    }

    /// The measurements of this field in `sample`. `None` if the sample lacks the field, or it could not be read.
    pub(super) fn of_sample(&self, sample: usize) -> Option<&'a Measurements> {
        let index = self.arrays.binary_search_by_key(&sample, |array| array.sample).ok()?;
        Some(self.arrays[index].measurements)
    }
}

impl Checker<'_> {
    pub(super) fn id(&self, sample: usize) -> &str {
        &self.entries[sample].id
    }

    /// The split of a sample, which is empty if it has none.
    pub(super) fn split(&self, sample: usize) -> &str {
        match self.schema.column(SPLIT_COLUMN) {
            Some(column) => &self.entries[sample].columns[column],
            None => "",
        }
    }

    /// Reports an error of this `kind`, if any sample is flagged. Its message has the form `3 samples: {problem}`.
    pub(super) fn error(&mut self, kind: &str, problem: &str, flagged: impl IntoIterator<Item = Flagged>) {
        self.add_finding(Severity::Error, kind, problem, flagged);
    }

    /// As [`Self::error`], but reports a warning, for a problem that may be harmless.
    pub(super) fn warning(&mut self, kind: &str, problem: &str, flagged: impl IntoIterator<Item = Flagged>) {
        self.add_finding(Severity::Warning, kind, problem, flagged);
    }

    fn add_finding(
        &mut self,
        severity: Severity,
        kind: &str,
        problem: &str,
        flagged: impl IntoIterator<Item = Flagged>,
    ) {
        let mut ids = Vec::new();
        let mut example = String::new();
        for Flagged { sample, detail } in flagged {
            ids.push(self.id(sample).to_owned());
            if example.is_empty() {
                example = detail;
            }
        }
        let message = match ids.len() {
            0 => return,
            1 => format!("1 sample: {problem}"),
            count => format!("{count} samples: {problem}"),
        };
        self.report.findings.push(Finding { kind: kind.into(), severity, message, example, samples: ids });
    }
}

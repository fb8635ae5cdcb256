//! What is wrong with a dataset, judged from a [`Profile`] of each field of each sample.

mod forms;
mod labels;
mod profile;
mod splits;
mod values;

use indexmap::IndexMap;
pub use profile::{Found, Profile};
use serde::{Deserialize, Serialize};

use crate::{Dataset, Entry, Meaning, Result, Role, Schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// One word, such as `nan` or `leak`.
    pub kind: String,
    pub severity: Severity,
    pub message: String,
    /// What one of them says, if that helps.
    pub example: String,
    pub samples: Vec<String>,
}

/// How often each class of some labels, or each value of a column, occurs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    pub name: String,
    pub classes: Vec<Class>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Class {
    pub name: String,
    pub samples: u64,
    /// Of all the labelled voxels, or of all samples.
    pub share: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub samples: usize,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub balance: Vec<Balance>,
    /// On what could not be judged.
    #[serde(default, rename = "unjudged")]
    pub notes: Vec<String>,
}

/// What a dataset's layout and listing say, beside its samples.
#[derive(Default)]
pub struct Context {
    /// The column whose values must not span splits.
    pub group: Option<String>,
    /// What is wrong with archives that could be listed only in part.
    pub damage: Vec<String>,
    /// The ids that the lists of more than one split have.
    pub listed_twice: Vec<String>,
}

struct Judge<'a> {
    schema: &'a Schema,
    entries: Vec<Entry>,
    profiles: &'a [Vec<Profile>],
    report: Report,
}

/// One field of every sample that has it, each with its place among the judged.
struct Column<'a> {
    name: &'a str,
    meaning: &'a Meaning,
    found: Vec<(usize, &'a Found)>,
}

impl Report {
    /// `profiles` has a row for each of `samples`, with the schema's fields.
    pub fn new(dataset: &dyn Dataset, samples: &[usize], profiles: &[Vec<Profile>], context: &Context) -> Result<Self> {
        let (schema, entries) =
            (dataset.schema(), samples.iter().map(|&sample| dataset.entry(sample)).collect::<Result<_>>()?);
        let mut judge = Judge { schema, entries, profiles, report: Self { samples: samples.len(), ..Self::default() } };
        let column = |(number, (name, meaning))| {
            let found = profiles
                .iter()
                .enumerate()
                .filter_map(|(place, row): (_, &Vec<Profile>)| Some((place, row.get::<usize>(number)?.found()?)))
                .collect();
            Column { name: String::as_str(name), meaning, found }
        };
        let columns = Vec::from_iter(schema.fields.iter().enumerate().map(column));
        for damage in &context.damage {
            let (kind, message) = ("undecodable".into(), "an archive is damaged, so samples are lost".into());
            judge.report.findings.push(Finding {
                kind,
                severity: Severity::Error,
                message,
                example: damage.clone(),
                samples: Vec::new(),
            });
        }
        for (number, column) in columns.iter().enumerate() {
            judge.presence(number, column.name);
            judge.forms(column, columns.iter().find(|other| other.meaning.role == Role::Image));
            match column.meaning.role {
                Role::Labels if column.meaning.packed => {}
                Role::Labels => judge.labels(column),
                _ => judge.values(column),
            }
        }
        judge.class_columns();
        judge.splits(&columns, context);
        judge.report.findings.sort_by_key(|finding| finding.severity);
        Ok(judge.report)
    }

    /// A word for each finding: its kind, with a number after the first of that kind.
    pub fn keys(&self) -> Vec<String> {
        let key = |(place, finding): (usize, &Finding)| match self.findings[..place]
            .iter()
            .filter(|other| other.kind == finding.kind)
            .count()
        {
            0 => finding.kind.clone(),
            earlier => format!("{}-{}", finding.kind, earlier + 1),
        };
        self.findings.iter().enumerate().map(key).collect()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }
}

impl Judge<'_> {
    /// The message follows the count of samples, and nothing is found if there are none.
    fn find(
        &mut self,
        kind: &str,
        severity: Severity,
        message: &str,
        places: impl IntoIterator<Item = (usize, String)>,
    ) {
        let (mut samples, mut example) = (Vec::new(), String::new());
        for (place, said) in places {
            samples.push(self.entries[place].id.clone());
            example = if example.is_empty() { said } else { example };
        }
        let message = format!("{} sample{}: {message}", samples.len(), if samples.len() == 1 { "" } else { "s" });
        self.report.findings.extend((!samples.is_empty()).then(|| Finding {
            kind: kind.into(),
            severity,
            message,
            example,
            samples,
        }));
    }

    fn split(&self, place: usize) -> &str {
        self.schema.column("split").map_or("", |column| &self.entries[place].columns[column])
    }

    /// A whole split may lack an optional field, as a test set does its labels.
    fn presence(&mut self, number: usize, name: &str) {
        let (mut broken, mut missing, mut splits) =
            (Vec::new(), Vec::new(), IndexMap::<&str, (usize, Vec<usize>)>::new());
        for (place, row) in self.profiles.iter().enumerate() {
            let (count, absent) = splits.entry(self.split(place)).or_default();
            *count += 1;
            match &row[number] {
                Profile::Broken(cause) => broken.push((place, cause.clone())),
                Profile::Missing(cause) => missing.push((place, cause.clone())),
                Profile::Absent => absent.push(place),
                Profile::Found(_) => {}
            }
        }
        let mut often = Vec::new();
        for (count, absent) in splits.into_values().filter(|(count, absent)| absent.len() < *count) {
            if 2 * absent.len() < count { &mut missing } else { &mut often }
                .extend(absent.into_iter().map(|place| (place, String::new())));
        }
        self.find("undecodable", Severity::Error, &format!("`{name}` cannot be read"), broken);
        self.find("missing", Severity::Error, &format!("`{name}` is missing"), missing);
        self.find(
            "absent",
            Severity::Warning,
            &format!("there is no `{name}`, which others of their split have"),
            often,
        );
    }
}

//! Filtering and sorting the list of samples by what a user types into the viewer's search box.
//!
//! A *measure* is a column that is computed from a field, such as `image.width`. A *finding* is a problem that the
//! health check reported, with the samples that have it.

use std::collections::{BTreeMap, HashSet};

use patchlens_compute::DType;

use super::counts::{ColumnCounts, ColumnKind, column_numbers, count_column, is_id_column};
use super::measures::measure_columns;
use crate::filter::Matcher;
use crate::health::{Profile, Report};
use crate::{Condition, Dataset, Entry, Error, Result, Schema, natural_order};

/// A word that starts with this lists the keys of findings, as in `health=nan,leak`.
const HEALTH_PREFIX: &str = "health=";

/// The entries of all of a dataset's samples.
pub struct SampleTable {
    /// The dataset's schema, with the columns of measures after its own.
    schema: Schema,
    /// How many of the columns are the dataset's own.
    own_columns: usize,
    entries: Vec<Entry>,
    /// The ids that each finding of the health report names, by the finding's key.
    findings: BTreeMap<String, HashSet<String>>,
}

/// The order of a list of samples. Empty cells come last in either direction.
#[derive(Clone, Copy)]
pub struct SortOrder<'a> {
    /// If the table has no such column, the samples are in the dataset's order.
    pub column: &'a str,
    pub is_descending: bool,
}

/// The samples that pass a filter, and how they are distributed.
pub struct SearchResult {
    /// The samples' numbers, in the order that was asked for.
    pub samples: Vec<usize>,
    /// The columns that are worth showing.
    pub columns: Vec<CountedColumn>,
    /// Whether every word of the filter is a condition that the command line would take too.
    pub is_only_conditions: bool,
}

/// One column's part of a [`SearchResult`].
pub struct CountedColumn {
    pub name: String,
    /// The counts ignore the conditions on the column itself, so that they show what choosing another value would
    /// select.
    pub counts: ColumnCounts,
}

/// What one word of a filter asks for.
enum SearchTerm<'a> {
    /// A condition, with the number of its column unless that is the id.
    Condition { matcher: Matcher, column: Option<usize> },
    /// The samples that any of these findings names.
    Findings(Vec<&'a HashSet<String>>),
    /// Text in lower case, which the id or one of the dataset's own cells must contain.
    Text(String),
}

/// Whether a sample passes the terms of the filter that have been applied so far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Passes,
    /// The sample fails only conditions on this column, so it still counts in this column's own counts.
    FailsOnlyColumn(usize),
    Fails,
}

impl Verdict {
    fn passes_apart_from(self, column: usize) -> bool {
        self == Self::Passes || self == Self::FailsOnlyColumn(column)
    }

    fn after_failing(self, term: &SearchTerm) -> Self {
        match *term {
            SearchTerm::Condition { column: Some(column), .. } if self.passes_apart_from(column) => {
                Self::FailsOnlyColumn(column)
            }
            _ => Self::Fails,
        }
    }
}

impl SampleTable {
    /// Reads the entry of every sample.
    pub fn new(dataset: &dyn Dataset) -> Result<Self> {
        let entries = (0..dataset.sample_count()).map(|sample| dataset.entry(sample)).collect::<Result<_>>()?;
        let schema = dataset.schema().clone();
        Ok(Self { own_columns: schema.columns.len(), schema, entries, findings: BTreeMap::new() })
    }

    /// Adds columns such as `image.width`, in place of any earlier ones. `profiles` has a row for each sample.
    pub fn set_measures(&mut self, profiles: &[Vec<Profile>]) {
        self.schema.columns.truncate(self.own_columns);
        for entry in &mut self.entries {
            entry.columns.truncate(self.own_columns);
        }
        for (name, cells) in measure_columns(&self.schema, profiles) {
            for (entry, cell) in self.entries.iter_mut().zip(cells) {
                entry.columns.push(cell);
            }
            self.schema.numbers.insert(name.clone(), DType::Float64);
            self.schema.columns.push(name);
        }
    }

    /// Replaces the findings that filters can name with those of `report`, and returns the samples that have any
    /// finding.
    pub fn set_findings(&mut self, report: &Report) -> Vec<usize> {
        self.findings.clear();
        for (key, finding) in report.keys().into_iter().zip(&report.findings) {
            self.findings.insert(key, finding.samples.iter().cloned().collect());
        }
        let has_finding = |sample: &usize| self.findings.values().any(|ids| ids.contains(&self.entries[*sample].id));
        (0..self.entries.len()).filter(has_finding).collect()
    }

    /// The names of the columns that the samples can be sorted by.
    pub fn columns(&self) -> &[String] {
        &self.schema.columns
    }

    /// The samples that pass all of `words`, in this `order`.
    ///
    /// A word is a condition, a list of findings such as `health=nan`, or text that the id or a cell must contain.
    pub fn search(&self, words: &[String], order: SortOrder) -> Result<SearchResult> {
        let mut verdicts = vec![Verdict::Passes; self.entries.len()];
        let mut is_only_conditions = true;
        for word in words {
            let term = self.parse_term(word)?;
            is_only_conditions &= self.is_dataset_condition(&term);
            for (entry, verdict) in self.entries.iter().zip(&mut verdicts) {
                if !self.passes(&term, entry) {
                    *verdict = verdict.after_failing(&term);
                }
            }
        }

        let mut samples: Vec<usize> =
            (0..verdicts.len()).filter(|&sample| verdicts[sample] == Verdict::Passes).collect();
        self.sort(&mut samples, order);

        let mut columns = Vec::new();
        for (column, name) in self.schema.columns.iter().enumerate() {
            let is_counted = |sample: usize| verdicts[sample].passes_apart_from(column);
            if let Some(counts) = count_column(&self.entries, column, self.column_kind(column), is_counted) {
                columns.push(CountedColumn { name: name.clone(), counts });
            }
        }
        Ok(SearchResult { samples, columns, is_only_conditions })
    }

    fn parse_term(&self, word: &str) -> Result<SearchTerm<'_>> {
        let Ok(condition) = word.parse::<Condition>() else { return Ok(SearchTerm::Text(word.to_lowercase())) };
        let condition = condition.read_for(&self.schema);
        let column = self.schema.column(condition.column());
        // A dataset's own column that is called `health` takes precedence over the findings.
        let keys = match word.strip_prefix(HEALTH_PREFIX) {
            Some(keys) if column.is_none() => keys,
            _ => {
                let matcher = Matcher::new(&condition, &self.schema, self.entries.iter().map(Ok))?;
                return Ok(SearchTerm::Condition { matcher, column });
            }
        };
        match keys.split(',').map(|key| self.findings.get(key)).collect() {
            Some(findings) => Ok(SearchTerm::Findings(findings)),
            None => {
                let cause = "no such finding is known; the Health tab has them, once the files are scanned".into();
                Err(Error::Filter { condition: word.to_owned(), cause })
            }
        }
    }

    /// Whether `term` is a condition that needs neither measures nor findings.
    fn is_dataset_condition(&self, term: &SearchTerm) -> bool {
        match term {
            SearchTerm::Condition { column, .. } => column.is_none_or(|column| column < self.own_columns),
            SearchTerm::Findings(_) | SearchTerm::Text(_) => false,
        }
    }

    fn passes(&self, term: &SearchTerm, entry: &Entry) -> bool {
        match term {
            SearchTerm::Condition { matcher, .. } => matcher.holds(entry),
            SearchTerm::Findings(findings) => findings.iter().any(|ids| ids.contains(&entry.id)),
            SearchTerm::Text(text) => {
                let contains_text = |cell: &String| cell.to_lowercase().contains(text);
                contains_text(&entry.id) || entry.columns[..self.own_columns].iter().any(contains_text)
            }
        }
    }

    fn sort(&self, samples: &mut Vec<usize>, order: SortOrder) {
        let mut without_value = Vec::new();
        if let Some(column) = self.schema.column(order.column) {
            let cell = |sample: usize| &self.entries[sample].columns[column];
            if self.schema.is_numeric(column) {
                let numbers = column_numbers(&self.entries, column);
                // Long whole numbers may be equal as floats.
                let whole = |sample: usize| cell(sample).parse().unwrap_or(numbers[sample] as i128);
                without_value.extend(samples.extract_if(.., |sample| numbers[*sample].is_nan()));
                samples.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b]).then_with(|| whole(a).cmp(&whole(b))));
            } else {
                without_value.extend(samples.extract_if(.., |sample| cell(*sample).is_empty()));
                samples.sort_by(|&a, &b| natural_order(cell(a), cell(b)));
            }
        }
        if order.is_descending {
            samples.reverse();
        }
        samples.append(&mut without_value);
    }

    fn column_kind(&self, column: usize) -> ColumnKind {
        if !self.schema.is_numeric(column) {
            ColumnKind::Text
        } else if column >= self.own_columns {
            ColumnKind::Measure
        } else if is_id_column(&self.schema.columns[column]) {
            ColumnKind::Text
        } else {
            ColumnKind::Numbers
        }
    }
}

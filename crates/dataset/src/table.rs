//! A dataset's ids, columns and measures in memory, to search, sort and count.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;

use crate::health::{Found, Profile, Report};
use crate::{Condition, Dataset, Entry, Error, Result, Role, Schema, natural_order};

/// A column of text with more values than this is not counted, and one of numbers has a histogram.
const MAX_VALUES: usize = 200;
const MAX_NUMBER_VALUES: usize = 12;
const MAX_VALUE_LETTERS: usize = 60;
const BINS: usize = 40;

/// In a filter, this stands for the keys of a sample's findings.
const HEALTH: &str = "health";

pub struct Table {
    /// The dataset's own columns, and then the measures.
    schema: Schema,
    own_columns: usize,
    entries: Vec<Entry>,
    /// For the key of each finding, its ids.
    findings: BTreeMap<String, HashSet<String>>,
}

pub enum Counts {
    Values(Vec<(String, u64)>),
    /// Equal bins over this range.
    Bins([f64; 2], Vec<u64>),
}

pub struct Chosen {
    pub samples: Vec<usize>,
    /// For each column that is worth it: of the samples that the other columns' conditions keep.
    pub counts: Vec<(String, Counts)>,
    /// Whether the command line would take each word as a condition.
    pub is_conditions: bool,
}

fn measures(role: Role, found: &Found) -> Vec<(&'static str, Option<f64>)> {
    let (statistics, len) = (&found.statistics, |letter| found.len(letter).map(|len| len as f64));
    let labelled = statistics.classes.iter().map(|(_, voxels)| *voxels as f64).sum::<f64>()
        / "xyzt".chars().filter_map(len).product::<f64>();
    match role {
        Role::Labels => vec![("labelled", Some(labelled))],
        Role::Array => vec![("length", found.shape.first().map(|&len| len as f64))],
        _ => vec![
            ("width", len('x')),
            ("height", len('y')),
            ("depth", len('z')),
            ("mean", Some(statistics.mean)),
            ("std", Some(statistics.std)),
        ],
    }
}

impl Table {
    pub fn new(dataset: &dyn Dataset) -> Result<Self> {
        let entries = (0..dataset.sample_count()).map(|sample| dataset.entry(sample)).collect::<Result<_>>()?;
        Ok(Self {
            schema: dataset.schema().clone(),
            own_columns: dataset.schema().columns.len(),
            entries,
            findings: BTreeMap::new(),
        })
    }

    /// Adds columns such as `image.width`, for the first field of each role.
    pub fn measure(&mut self, profiles: &[Vec<Profile>]) {
        let mut columns = IndexMap::<String, Vec<String>>::new();
        let roles = [Role::Image, Role::Labels, Role::Array].into_iter();
        for (number, (name, meaning)) in roles.filter_map(|role| {
            self.schema.fields.iter().enumerate().find(|(_, (_, meaning))| meaning.role == role && !meaning.packed)
        }) {
            for (sample, found) in
                profiles.iter().enumerate().filter_map(|(sample, row)| Some((sample, row[number].found()?)))
            {
                for (measure, value) in
                    measures(meaning.role, found).into_iter().filter_map(|(measure, value)| Some((measure, value?)))
                {
                    columns.entry(format!("{name}.{measure}")).or_insert_with(|| vec![String::new(); profiles.len()])
                        [sample] = (value as f32).to_string();
                }
            }
        }
        self.schema.columns.truncate(self.own_columns);
        self.entries.iter_mut().for_each(|entry| entry.columns.truncate(self.own_columns));
        for (name, values) in columns {
            self.entries.iter_mut().zip(values).for_each(|(entry, value)| entry.columns.push(value));
            self.schema.numbers.insert(name.clone(), patchlens_compute::DType::Float64);
            self.schema.columns.push(name);
        }
    }

    /// Returns the samples that have any finding.
    pub fn mark(&mut self, report: &Report) -> Vec<usize> {
        let ids = report.findings.iter().map(|finding| finding.samples.iter().cloned().collect());
        self.findings = report.keys().into_iter().zip(ids).collect();
        (0..self.entries.len())
            .filter(|&sample| self.findings.values().any(|ids| ids.contains(&self.entries[sample].id)))
            .collect()
    }

    /// What it can be sorted by.
    pub fn columns(&self) -> &[String] {
        &self.schema.columns
    }

    /// A word is a condition, or text that the id or a cell must hold. `sort` is a column, after `-` to run backwards.
    pub fn choose(&self, words: &[String], sort: &str) -> Result<Chosen> {
        // A sample that fails on one column alone still counts in that column's own facet.
        const PASSES: usize = usize::MAX;
        const FAILS: usize = usize::MAX - 1;
        let (mut failed, mut is_conditions) = (vec![PASSES; self.entries.len()], true);
        for word in words {
            let (condition, lower) = (word.parse::<Condition>().ok(), word.to_lowercase());
            let column = condition.as_ref().and_then(|condition| self.schema.column(condition.column()));
            let kinds = word.strip_prefix(HEALTH).and_then(|rest| rest.strip_prefix('=')).filter(|_| column.is_none());
            if kinds.is_some_and(|kinds| kinds.split(',').any(|kind| !self.findings.contains_key(kind))) {
                let cause = "no such finding is known; the Health tab has them, once the files are scanned".into();
                return Err(Error::Filter { condition: word.clone(), cause });
            }
            is_conditions &=
                kinds.is_none() && condition.is_some() && column.is_none_or(|column| column < self.own_columns);
            for (entry, failed) in self.entries.iter().zip(&mut failed) {
                let holds = match (kinds, &condition) {
                    (Some(kinds), _) => {
                        kinds.split(',').any(|kind| self.findings.get(kind).is_some_and(|ids| ids.contains(&entry.id)))
                    }
                    (_, Some(condition)) => condition.holds(&self.schema, entry)?,
                    _ => std::iter::once(&entry.id)
                        .chain(&entry.columns[..self.own_columns])
                        .any(|text| text.to_lowercase().contains(&lower)),
                };
                if !holds {
                    *failed = column.filter(|&column| [PASSES, column].contains(failed)).unwrap_or(FAILS);
                }
            }
        }
        let mut samples = Vec::from_iter((0..failed.len()).filter(|&sample| failed[sample] == PASSES));
        if let Some(column) = self.schema.column(sort.trim_start_matches('-')) {
            let cell = |sample: usize| &self.entries[sample].columns[column];
            match self.numbers(column) {
                Some(numbers) => samples.sort_by(|&a, &b| numbers[a].total_cmp(&numbers[b])),
                None => samples.sort_by(|&a, &b| natural_order(cell(a), cell(b))),
            }
        }
        if sort.starts_with('-') {
            samples.reverse();
        }
        let counts = |column: usize| {
            Some((
                self.schema.columns[column].clone(),
                self.count(column, |sample| [PASSES, column].contains(&failed[sample]))?,
            ))
        };
        Ok(Chosen { samples, counts: (0..self.schema.columns.len()).filter_map(counts).collect(), is_conditions })
    }

    /// An empty cell is NaN.
    fn numbers(&self, column: usize) -> Option<Vec<f64>> {
        let is_numbers = self.schema.numbers.contains_key(&self.schema.columns[column]);
        is_numbers.then(|| self.entries.iter().map(|entry| entry.columns[column].parse().unwrap_or(f64::NAN)).collect())
    }

    fn count(&self, column: usize, counts: impl Fn(usize) -> bool) -> Option<Counts> {
        let (mut values, numbers) = (IndexMap::<&str, u64>::new(), self.numbers(column));
        let most = match (&numbers, column < self.own_columns) {
            (None, _) => MAX_VALUES,
            (_, true) => MAX_NUMBER_VALUES,
            (_, false) => 1,
        };
        for (sample, entry) in self.entries.iter().enumerate().filter(|(_, entry)| !entry.columns[column].is_empty()) {
            *values.entry(&entry.columns[column]).or_default() += u64::from(counts(sample));
            if values.len() > most {
                break;
            }
        }
        if values.len() <= most {
            let is_telling = values.len() > 1
                && values.len() < self.entries.len().max(4)
                && values.keys().all(|value| value.len() <= MAX_VALUE_LETTERS);
            values.sort_by(|a, _, b, _| natural_order(a, b));
            return is_telling
                .then(|| Counts::Values(values.into_iter().map(|(value, count)| (value.into(), count)).collect()));
        }
        let (numbers, mut bins) = (numbers?, vec![0; BINS]);
        let finite = || numbers.iter().enumerate().filter(|(_, value)| value.is_finite());
        let [low, high] =
            finite().fold([f64::MAX, f64::MIN], |[low, high], (_, &value)| [low.min(value), high.max(value)]);
        finite()
            .filter(|(sample, _)| counts(*sample))
            .for_each(|(_, value)| bins[(((value - low) / (high - low) * BINS as f64) as usize).min(BINS - 1)] += 1);
        Some(Counts::Bins([low, high], bins))
    }
}

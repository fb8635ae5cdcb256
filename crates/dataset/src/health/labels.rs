//! Empty masks, ids that nobody declared, and how often each class occurs.

use std::collections::BTreeMap;

use super::{Balance, Class, Column, Judge, Severity};
use crate::abridged;

/// Labels with more ids than this are instances, and a column with more values is no class.
const MAX_CLASSES: usize = 64;
const MAX_COLUMN_CLASSES: usize = 2000;

/// A class is rare if the commonest has this many times its voxels, or its samples.
const RARE_VOXELS: f64 = 1000.0;
const RARE_SAMPLES: f64 = 20.0;

const CLASS_COLUMNS: [&str; 5] = ["label", "class", "cls", "target", "category"];

impl Judge<'_> {
    pub(super) fn labels(&mut self, column: &Column) {
        let (name, meaning) = (column.name, column.meaning);
        let empty = column.found.iter().filter(|(_, found)| found.statistics.classes.is_empty());
        self.find(
            "empty",
            Severity::Warning,
            &format!("nothing is labelled in `{name}`"),
            empty.map(|(place, _)| (*place, String::new())),
        );

        // Each id's voxels, and the samples that have it.
        let mut ids = BTreeMap::<i64, (u64, Vec<usize>)>::new();
        let is_one_hot = column.found.iter().any(|(_, found)| found.len('c') > Some(1));
        let shift = i64::from(is_one_hot && meaning.background);
        for (place, &(id, voxels)) in column
            .found
            .iter()
            .flat_map(|(place, found)| found.statistics.classes.iter().map(move |class| (*place, class)))
        {
            if id != shift && Some(id as f64) != meaning.invalid {
                let (total, places) = ids.entry(id - shift).or_default();
                *total += voxels;
                places.push(place);
            }
        }
        let declared = meaning.classes.len() as i64;
        if declared == 0 && ids.len() > MAX_CLASSES {
            return;
        }
        // Without names, an id is suspect if few samples have it and it does not follow another.
        let is_unknown = |id: i64, places: &[usize]| match declared {
            0 => id != 1 && !ids.contains_key(&id.wrapping_sub(1)) && 4 * places.len() <= column.found.len(),
            _ => !(1..=declared).contains(&id),
        };
        let (unknown, known): (Vec<_>, Vec<_>) = ids.iter().partition(|(id, (_, places))| is_unknown(**id, places));
        let places: BTreeMap<usize, String> =
            unknown.iter().flat_map(|(_, (_, places))| places).map(|&place| (place, String::new())).collect();
        let which = if declared == 0 { "that the others do not use" } else { "that no class has" };
        self.find(
            "unknown",
            Severity::Warning,
            &format!("`{name}` has ids {which}: {}", abridged(unknown.iter().map(|(id, _)| id))),
            places,
        );

        let mut counts: BTreeMap<i64, (u64, &[usize])> = (1..=declared).map(|id| (id, (0, &[][..]))).collect();
        counts.extend(known.into_iter().map(|(id, (voxels, places))| (*id, (*voxels, &places[..]))));
        let named =
            |id: i64| meaning.classes.get(id.wrapping_sub(1) as usize).cloned().unwrap_or_else(|| id.to_string());
        self.balance(
            name,
            counts.into_iter().map(|(id, (voxels, places))| (named(id), voxels, places.into())).collect(),
            RARE_VOXELS,
        );
    }

    pub(super) fn class_columns(&mut self) {
        for (number, name) in
            self.schema.columns.iter().enumerate().filter(|(_, name)| CLASS_COLUMNS.contains(&&*name.to_lowercase()))
        {
            let mut values = BTreeMap::<&str, Vec<usize>>::new();
            self.entries
                .iter()
                .enumerate()
                .for_each(|(place, entry)| values.entry(&entry.columns[number]).or_default().push(place));
            values.remove("");
            if values.len() <= MAX_COLUMN_CLASSES && 2 * values.len() <= self.entries.len() {
                self.balance(
                    name,
                    values.into_iter().map(|(value, places)| (value.into(), places.len() as u64, places)).collect(),
                    RARE_SAMPLES,
                );
            }
        }
    }

    /// Each class has its name, its amount and its samples.
    fn balance(&mut self, name: &str, classes: Vec<(String, u64, Vec<usize>)>, rare_ratio: f64) {
        let amounts = || classes.iter().map(|(_, amount, _)| *amount as f64);
        let (total, most) = (amounts().sum::<f64>().max(1.0), amounts().fold(0.0, f64::max));
        let rare = Vec::from_iter(classes.iter().filter(|(_, amount, _)| most > rare_ratio * *amount as f64));
        if !rare.is_empty() {
            let places: std::collections::BTreeSet<usize> =
                rare.iter().flat_map(|(.., places)| places).copied().collect();
            self.report.findings.push(super::Finding {
                kind: "balance".into(),
                severity: Severity::Warning,
                message: format!(
                    "in `{name}`, these are over {rare_ratio} times rarer than the commonest class: {}",
                    abridged(rare.iter().map(|(name, ..)| name))
                ),
                example: String::new(),
                samples: places.into_iter().map(|place| self.entries[place].id.clone()).collect(),
            });
        }
        let class = |(name, amount, places): (String, u64, Vec<usize>)| Class {
            name,
            samples: places.len() as u64,
            share: amount as f64 / total,
        };
        self.report.balance.extend(
            (!classes.is_empty())
                .then(|| Balance { name: name.into(), classes: classes.into_iter().map(class).collect() }),
        );
    }
}

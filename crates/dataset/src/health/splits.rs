//! Exact duplicates, and what is in more than one split.

use std::collections::HashSet;
use std::hash::Hash;

use indexmap::IndexMap;

use super::values::is_constant;
use super::{Column, Context, Judge, Severity};
use crate::lookup::shared_id;
use crate::{Role, abridged};

/// What a column that must not span splits is called, if the layout names none. "id" may follow.
const GROUP_COLUMNS: [&str; 4] = ["patient", "subject", "participant", "case"];

/// Smaller arrays, such as a list of tokens, are equal by chance.
const MIN_DUPLICATE_LEN: u64 = 256;

fn grouped<K: Hash + Eq>(keys: impl Iterator<Item = (usize, K)>) -> IndexMap<K, Vec<usize>> {
    let mut groups = IndexMap::<K, Vec<usize>>::new();
    keys.for_each(|(place, key)| groups.entry(key).or_default().push(place));
    groups
}

impl Judge<'_> {
    fn spans_splits(&self, places: &[usize]) -> bool {
        places.iter().map(|&place| self.split(place)).filter(|split| !split.is_empty()).collect::<HashSet<_>>().len()
            > 1
    }

    /// Each of the groups' samples, with the ids of its group.
    fn members(&self, groups: impl Iterator<Item = Vec<usize>>) -> Vec<(usize, String)> {
        let named = |places: Vec<usize>| {
            let mut ids = abridged(places.iter().map(|&place| &self.entries[place].id));
            places.into_iter().map(move |place| (place, std::mem::take(&mut ids)))
        };
        groups.flat_map(named).collect()
    }

    pub(super) fn splits(&mut self, columns: &[Column], context: &Context) {
        let first = [Role::Image, Role::Depth, Role::Array]
            .into_iter()
            .find_map(|role| columns.iter().find(|column| column.meaning.role == role));
        if let Some(Column { name, found, .. }) = first {
            let telling = found
                .iter()
                .filter(|(_, found)| !is_constant(found) && found.shape.iter().product::<u64>() >= MIN_DUPLICATE_LEN);
            let groups = grouped(
                telling.map(|(place, found)| (*place, (&found.shape, found.dtype.name(), found.statistics.digest))),
            )
            .into_values();
            let (leaks, others): (Vec<_>, Vec<_>) =
                groups.filter(|places| places.len() > 1).partition(|places| self.spans_splits(places));
            // The rows of a table that name one file are meant to share it.
            let is_accident = |places: &Vec<usize>| {
                places.iter().any(|&place| shared_id(&self.entries[place].id) != shared_id(&self.entries[places[0]].id))
            };
            let (leaks, others) =
                (self.members(leaks.into_iter()), self.members(others.into_iter().filter(is_accident)));
            self.find(
                "leak",
                Severity::Error,
                &format!("`{name}` is exactly that of a sample in another split"),
                leaks,
            );
            self.find("duplicate", Severity::Warning, &format!("`{name}` is exactly that of another sample"), others);
        }
        let plain = |name: &String| name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
        let likely = GROUP_COLUMNS.iter().find_map(|wanted| {
            self.schema.columns.iter().position(|name| plain(name).trim_end_matches("id") == *wanted)
        });
        let group = context.group.as_deref().and_then(|name| self.schema.column(name)).or(likely);
        if group.is_none() && self.spans_splits(&Vec::from_iter(0..self.entries.len())) {
            self.report.notes.push("no column is known as the patient, so groups were not held against the splits; a layout's `group` names one".into());
        }
        if let Some(column) = group {
            let values = self
                .entries
                .iter()
                .map(|entry| &entry.columns[column])
                .enumerate()
                .filter(|(_, value)| !value.is_empty());
            let (values, places): (Vec<_>, Vec<_>) =
                grouped(values).into_iter().filter(|(_, places)| self.spans_splits(places)).unzip();
            let message = format!("more than one split holds {} {}", self.schema.columns[column], abridged(values));
            self.find("leak", Severity::Error, &message, self.members(places.into_iter()));
        }
        let twice: HashSet<&String> = context.listed_twice.iter().collect();
        let places = Vec::from_iter(
            (0..self.entries.len())
                .filter(|&place| twice.contains(&self.entries[place].id))
                .map(|place| (place, String::new())),
        );
        self.find("leak", Severity::Error, "listed in more than one split", places);
    }
}

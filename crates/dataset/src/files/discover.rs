//! Grouping a source's files into samples, by their names alone.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::layout::{Captures, Pattern};
use crate::{Entry, Error, Layout, Result, abridged};

pub(super) struct Found {
    pub(super) entry: Entry,
    /// What the patterns captured, less what was empty.
    pub(super) captures: Captures,
    /// The key of each of the layout's fields.
    pub(super) files: Vec<Option<String>>,
}

/// The columns that have a value somewhere, and the samples in natural order.
pub(super) fn samples(
    layout: &Layout,
    source: &str,
    keys: &[String],
    notes: &mut Vec<String>,
) -> Result<(Vec<String>, Vec<Found>)> {
    // Files belong together when they agree on every name that all the fields capture.
    let captured_by_all = |name: &String| {
        layout.fields.values().all(|rule| rule.files.iter().flat_map(Pattern::names).any(|other| other == name))
    };
    let shared: Vec<String> = layout.columns().into_iter().chain(["id".into()]).filter(captured_by_all).collect();
    let mut samples: BTreeMap<Vec<String>, Found> = BTreeMap::new();
    let mut unused = Vec::new();
    for key in keys {
        let matches = matches(layout, key);
        if matches.is_empty() {
            unused.push(key);
        }
        for (field, captures) in matches {
            let identity = shared.iter().map(|name| captures.get(name).cloned().unwrap_or_default()).collect();
            let sample = samples.entry(identity).or_insert_with(|| Found {
                entry: Entry { id: layout.id.fill(&captures).unwrap_or_default(), columns: Vec::new() },
                captures: Captures::new(),
                files: vec![None; layout.fields.len()],
            });
            if let Some(other) = sample.files[field].replace(key.clone()) {
                let name = layout.fields.get_index(field).map_or("", |(name, _)| name);
                let cause = format!(
                    "both {other} and {key} fit its `{name}` field; remove one, or narrow `files` in a dataset.toml"
                );
                return Err(Error::Sample { id: sample.entry.id.clone(), cause });
            }
            sample.captures.extend(captures.into_iter().filter(|(_, value)| !value.is_empty()));
        }
    }
    if samples.is_empty() {
        let holds = if keys.is_empty() { "no files".into() } else { abridged(keys) };
        let message = format!("no file fits this pattern; {source} holds {holds}");
        return Err(layout.document.error(layout.fields[0].files_span.clone(), message).into());
    }
    if !unused.is_empty() {
        notes.push(format!("no field uses {}", abridged(unused)));
    }

    let mut samples: Vec<Found> = samples.into_values().collect();
    make_ids_unique(&mut samples, &shared, notes);
    samples.sort_by(|a, b| natord::compare(&a.entry.id, &b.entry.id).then_with(|| a.entry.id.cmp(&b.entry.id)));
    let mut columns = layout.columns();
    columns.retain(|column| samples.iter().any(|sample| sample.captures.contains_key(column)));
    for sample in &mut samples {
        sample.entry.columns =
            columns.iter().map(|column| sample.captures.get(column).cloned().unwrap_or_default()).collect();
    }
    notes.extend(layout.group.as_ref().and_then(|group| leaks(&samples, group)));
    Ok((columns, samples))
}

/// The fields that a file belongs to. `a_seg.h5` fits both `{id}.h5` and `{id}_seg.h5`, and belongs to the
/// pattern that leaves less to its names.
fn matches(layout: &Layout, key: &str) -> Vec<(usize, Captures)> {
    let rules = layout.fields.values().enumerate();
    let mut matches: Vec<_> = rules
        .filter_map(|(field, rule)| Some((field, rule.files.iter().find_map(|pattern| pattern.captures(key))?)))
        .collect();
    let id_len = |captures: &Captures| layout.id.fill(captures).map(|id| id.len());
    let shortest = matches.iter().map(|(_, captures)| id_len(captures)).min();
    matches.retain(|(_, captures)| Some(id_len(captures)) == shortest);
    matches
}

/// Random draws are addressed by id, so `train/1.h5` and `val/1.h5` must not both be `1`.
fn make_ids_unique(samples: &mut [Found], shared: &[String], notes: &mut Vec<String>) {
    let mut seen = BTreeSet::new();
    let Some(repeated) = samples.iter().map(|sample| sample.entry.id.clone()).find(|id| !seen.insert(id.clone()))
    else {
        return;
    };
    for sample in samples.iter_mut() {
        let parts = shared.iter().filter_map(|name| sample.captures.get(name)).map(String::as_str);
        sample.entry.id = parts.collect::<Vec<_>>().join("/");
    }
    notes.push(format!(
        "several samples are called {repeated}, so ids include their folders, as in {}",
        samples[0].entry.id
    ));
}

/// Names the groups, such as patients, that have samples in more than one split.
fn leaks(samples: &[Found], group: &str) -> Option<String> {
    let mut first_split = HashMap::new();
    let pairs = samples.iter().filter_map(|sample| sample.captures.get(group).zip(sample.captures.get("split")));
    let leaking: BTreeSet<_> = pairs
        .filter(|&(value, split)| *first_split.entry(value).or_insert(split) != split)
        .map(|(value, _)| value)
        .collect();
    (!leaking.is_empty()).then(|| format!("more than one split holds {group} {}", abridged(leaking)))
}

//! Grouping a source's files by their names alone.

use std::collections::{BTreeMap, BTreeSet};

use super::listing::File;
use crate::layout::{Captures, PATH, Pattern};
use crate::lookup::stem;
use crate::{Error, Layout};

/// The files of one sample, or of several that share them.
pub(super) struct Group {
    pub(super) id: String,
    /// What the patterns captured, less what was empty.
    pub(super) captures: Captures,
    /// For each of the layout's fields, and then for each of its sidecars.
    pub(super) files: Vec<Option<File>>,
    /// If a table names files that are not there, what to say of that.
    pub(super) absence: Option<String>,
    /// Why one of its sidecars cannot be read.
    pub(super) fault: Option<patchlens_hint::Message>,
}

pub(super) struct Discovery<'a> {
    /// In natural order.
    pub(super) groups: Vec<Group>,
    pub(super) unused: Vec<&'a File>,
    pub(super) notes: Vec<String>,
    /// Two files that both fit one field of a sample.
    pub(super) conflict: Option<Error>,
}

struct Match {
    slot: usize,
    /// Which of the slot's patterns it was.
    rank: usize,
    id: String,
    captures: Captures,
}

/// The capture for what [`File::place`] gives. It is no name that a pattern can have.
const PLACE: &str = " place";

/// If files would collide, their places tell their samples apart.
pub(super) fn discover<'a>(layout: &Layout, files: &'a [File]) -> Discovery<'a> {
    let found = group(layout, files, false);
    if found.conflict.is_some() { group(layout, files, true) } else { found }
}

fn group<'a>(layout: &Layout, files: &'a [File], by_place: bool) -> Discovery<'a> {
    let fields = layout.fields.iter().map(|(name, rule)| (name, &rule.files[..]));
    let slots: Vec<(&String, &[Pattern])> =
        fields.chain(layout.sidecars.iter().map(|(name, files)| (name, &files[..]))).collect();
    // Files belong together when they agree on their id, and on every name that all the fields capture.
    let mut shared = layout.columns();
    shared
        .retain(|name| slots.iter().all(|(_, files)| files.iter().flat_map(Pattern::names).any(|other| other == name)));

    shared.splice(..0, by_place.then(|| PLACE.to_owned()));

    let mut found: BTreeMap<Vec<String>, (Group, Vec<usize>)> = BTreeMap::new();
    let (mut unused, mut conflict) = (Vec::new(), None);
    for file in files {
        let matches = matches(layout, &slots, file);
        if matches.is_empty() {
            unused.push(file.key.clone());
        }
        for Match { slot, rank, id, mut captures } in matches {
            captures.extend(by_place.then(|| (PLACE.into(), file.place(&slots[slot].1[rank]))));
            let identity =
                shared.iter().map(|name| captures.get(name).cloned().unwrap_or_default()).chain([id.clone()]);
            let (group, ranks) = found.entry(identity.collect()).or_insert_with(|| {
                (
                    Group { id, captures: Captures::new(), files: vec![None; slots.len()], absence: None, fault: None },
                    vec![usize::MAX; slots.len()],
                )
            });
            match &group.files[slot] {
                Some(other) if rank == ranks[slot] => {
                    let (other, key, name) = (&other.key, &file.key, slots[slot].0);
                    let cause = format!(
                        "both {other} and {key} fit its `{name}` field; remove one, or narrow `files` in a dataset.toml"
                    );
                    conflict.get_or_insert(Error::Sample { id: group.id.clone(), cause: cause.into() });
                }
                _ if rank > ranks[slot] => unused.push(file.key.clone()),
                _ => {
                    unused.extend(group.files[slot].replace(file.clone()).map(|other| other.key));
                    ranks[slot] = rank;
                    group.captures.extend(captures.into_iter().filter(|(_, value)| !value.is_empty()));
                }
            }
        }
    }

    // A sidecar alone is no sample.
    let (mut groups, strays): (Vec<Group>, Vec<Group>) = found
        .into_values()
        .map(|(group, _)| group)
        .partition(|group| group.files[..layout.fields.len()].iter().any(Option::is_some));
    let unused: BTreeSet<String> =
        strays.into_iter().flat_map(|group| group.files).flatten().map(|file| file.key).chain(unused).collect();
    let notes = Vec::from_iter(make_ids_unique(&mut groups, &shared));
    groups.sort_by(|a, b| crate::natural_order(&a.id, &b.id));
    Discovery { groups, unused: files.iter().filter(|file| unused.contains(&file.key)).collect(), notes, conflict }
}

/// The slots that a file belongs to. `a_seg.h5` fits both `{id}.h5` and `{id}_seg.h5`, and belongs to the
/// pattern that leaves less to its names. Of two that leave the same, a template's gives way.
fn matches(layout: &Layout, slots: &[(&String, &[Pattern])], file: &File) -> Vec<Match> {
    let fit = |(slot, (_, patterns)): (usize, &(&String, &[Pattern]))| {
        let (rank, mut captures) = file.fit(patterns)?;
        if layout.id.names().any(|name| name == PATH) {
            captures.entry(PATH.into()).or_insert_with(|| stem(&file.path).into());
        }
        Some(Match { slot, rank, id: layout.id.fill(&captures).unwrap_or_default(), captures })
    };
    let mut matches: Vec<Match> = slots.iter().enumerate().filter_map(fit).collect();
    let is_made = |found: &Match| layout.fields.get_index(found.slot).is_some_and(|(_, rule)| rule.files[0].is_bound());
    let best = matches.iter().map(|found| (found.id.len(), is_made(found))).min();
    matches.retain(|found| Some((found.id.len(), is_made(found))) == best);
    matches
}

/// Random draws are addressed by id, so `train/1.h5` and `val/1.h5` must not both be `1`.
fn make_ids_unique(groups: &mut [Group], shared: &[String]) -> Option<String> {
    let mut seen = BTreeSet::new();
    let repeated = groups.iter().map(|group| &group.id).find(|id| !seen.insert(*id))?.clone();
    for group in groups.iter_mut() {
        let parts = shared.iter().filter_map(|name| group.captures.get(name)).chain([&group.id]);
        group.id = parts.map(String::as_str).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
    }
    Some(format!("several samples are called {repeated}, so ids include their folders, as in {}", groups[0].id))
}

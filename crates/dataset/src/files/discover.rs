//! Grouping a source's files into samples by their names alone.
//!
//! A layout has a *slot* for each field and each sidecar. Every file is matched against every slot's patterns, and the
//! files that give the same id fill the slots of one [`FileGroup`]. A *sidecar* is a small file with a sample's value
//! for a column, and a *capture* is the text that a pattern's `{name}` matched.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use patchlens_formats::PairName;

use super::companions::attach_companions;
use super::file::{FieldFiles, ListedFile, PatternMatch};
use super::group::FileGroup;
use crate::layout::{Captures, PATH_CAPTURE, Pattern};
use crate::lookup::stem;
use crate::{Error, Layout, natural_order};

/// The name of the capture that holds a file's [`ListedFile::distinguishing_prefix`]. The space prevents a clash with
/// the names in a pattern.
const PREFIX_CAPTURE: &str = " place";

/// What a layout makes of a list of files.
pub(super) struct Discovery<'a> {
    /// The groups, in the natural order of their ids.
    pub(super) groups: Vec<FileGroup>,
    /// The files that fit no slot, or whose slot went to a file that matched an earlier pattern.
    pub(super) unused: Vec<&'a ListedFile>,
    /// What to tell the user, if ids had to be lengthened to make them unique.
    pub(super) note: Option<String>,
    /// The error about the first two files that both fit one field of one sample.
    pub(super) conflict: Option<Error>,
}

/// Groups `files`. If two files would fill the same slot, it starts again and also separates files by the archive or
/// folder that they lie in.
pub(super) fn discover<'a>(layout: &Layout, files: &'a [ListedFile]) -> Discovery<'a> {
    let discovery = Grouper::new(layout, Grouping::ByCaptures).group(files);
    if discovery.conflict.is_none() {
        return discovery;
    }
    Grouper::new(layout, Grouping::ByCapturesAndPrefix).group(files)
}

/// What two files must have in common to belong to one group.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grouping {
    ByCaptures,
    ByCapturesAndPrefix,
}

/// A field or a sidecar of the layout.
struct Slot<'a> {
    name: &'a str,
    patterns: &'a [Pattern],
    /// Whether this is a slot that a template made from the names of files.
    is_from_template: bool,
}

/// How one file fits one slot.
struct SlotMatch {
    slot: usize,
    /// Which of the slot's patterns matched. An earlier one is preferred.
    alternative: usize,
    id: String,
    captures: Captures,
}

/// The best file so far for one slot of one group.
#[derive(Clone, Copy)]
struct Occupant<'a> {
    file: &'a ListedFile,
    alternative: usize,
}

impl Occupant<'_> {
    /// Of two files for one slot, that of the lower rank is used. A `.hdr` and `.img` pair gives way to any single file,
    /// which has usually been converted from it.
    fn rank(self) -> impl Ord + use<> {
        (PairName::parse(&self.file.key).is_some(), self.alternative)
    }
}

/// What the files of one group agree on.
#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
struct GroupKey {
    /// The value of each of the shared captures, unless it is absent or empty.
    shared_values: Vec<Option<String>>,
    id: String,
}

/// A group whose slots are being filled.
struct PartialGroup<'a> {
    captures: Captures,
    slots: Vec<Option<Occupant<'a>>>,
}

/// The state of one pass over the files.
struct Grouper<'layout, 'files> {
    layout: &'layout Layout,
    grouping: Grouping,
    /// A slot for each field, and then one for each sidecar.
    slots: Vec<Slot<'layout>>,
    /// The captures on which the files of a group agree, besides their id.
    shared_captures: Vec<String>,
    groups: IndexMap<GroupKey, PartialGroup<'files>>,
    unused_keys: BTreeSet<&'files str>,
    conflict: Option<Error>,
}

impl<'layout, 'files> Grouper<'layout, 'files> {
    fn new(layout: &'layout Layout, grouping: Grouping) -> Self {
        let mut slots = Vec::new();
        for (name, rule) in &layout.fields {
            slots.push(Slot { name, patterns: &rule.files, is_from_template: rule.files[0].is_bound() });
        }
        for (name, patterns) in &layout.sidecars {
            slots.push(Slot { name, patterns, is_from_template: patterns.iter().any(Pattern::is_bound) });
        }

        // Files can only be asked to agree on a name that every slot captures.
        let mut shared_captures = layout.captured_columns();
        let captures = |slot: &Slot, name: &str| slot.patterns.iter().any(|pattern| pattern.has_name(name));
        shared_captures.retain(|name| slots.iter().all(|slot| captures(slot, name)));
        if grouping == Grouping::ByCapturesAndPrefix {
            shared_captures.insert(0, PREFIX_CAPTURE.to_owned());
        }
        Self {
            layout,
            grouping,
            slots,
            shared_captures,
            groups: IndexMap::new(),
            unused_keys: BTreeSet::new(),
            conflict: None,
        }
    }

    fn group(mut self, files: &'files [ListedFile]) -> Discovery<'files> {
        for file in files {
            let matches = self.best_matches(file);
            if matches.is_empty() {
                self.unused_keys.insert(&file.key);
            }
            for slot_match in matches {
                self.assign(file, slot_match);
            }
        }

        let field_count = self.layout.fields.len();
        let mut groups = Vec::with_capacity(self.groups.len());
        self.groups.sort_keys();
        for (GroupKey { id, .. }, partial) in self.groups {
            if partial.slots[..field_count].iter().any(Option::is_some) {
                groups.push(partial.finish(id, field_count));
            } else {
                // A sidecar alone is no sample.
                self.unused_keys.extend(partial.slots.iter().flatten().map(|occupant| occupant.file.key.as_str()));
            }
        }
        let note = make_ids_unique(&mut groups, &self.shared_captures);
        if self.layout.is_nested {
            // A nested sample gets a column for each of its group's captures.
            for group in &mut groups {
                group.captures.remove(PREFIX_CAPTURE);
            }
        }
        groups.sort_by(|a, b| natural_order(&a.id, &b.id));
        let mut unused = files.iter().filter(|file| self.unused_keys.contains(file.key.as_str())).collect();
        attach_companions(self.layout, &mut groups, &mut unused);
        Discovery { groups, unused, note, conflict: self.conflict }
    }

    /// The slots that a file belongs to.
    ///
    /// `a_seg.h5` fits both `{id}.h5` and `{id}_seg.h5`, and belongs to the pattern that captures the shorter id. If
    /// the ids are equally long, a field that the layout names wins over one that a template made.
    fn best_matches(&self, file: &ListedFile) -> Vec<SlotMatch> {
        let mut matches: Vec<SlotMatch> =
            (0..self.slots.len()).filter_map(|slot| self.match_slot(file, slot)).collect();
        let cost = |slot_match: &SlotMatch| (slot_match.id.len(), self.slots[slot_match.slot].is_from_template);
        let least_cost = matches.iter().map(cost).min();
        matches.retain(|slot_match| Some(cost(slot_match)) == least_cost);
        matches
    }

    fn match_slot(&self, file: &ListedFile, slot: usize) -> Option<SlotMatch> {
        let patterns = self.slots[slot].patterns;
        let PatternMatch { alternative, mut captures } = file.first_match(patterns)?;
        if self.layout.id.has_name(PATH_CAPTURE) && captures.get(PATH_CAPTURE).is_none() {
            captures.insert(PATH_CAPTURE.into(), stem(&file.path).into());
        }
        if self.grouping == Grouping::ByCapturesAndPrefix {
            captures.insert(PREFIX_CAPTURE.into(), file.distinguishing_prefix(&patterns[alternative]).into());
        }
        let id = self.layout.id.fill(&captures).unwrap_or_default();
        Some(SlotMatch { slot, alternative, id, captures })
    }

    /// Puts a file into its slot of its group, unless a file that matched an earlier alternative is there.
    fn assign(&mut self, file: &'files ListedFile, slot_match: SlotMatch) {
        let SlotMatch { slot, alternative, id, mut captures } = slot_match;
        captures.remove_empty();
        let shared_values = self.shared_captures.iter().map(|name| captures.get(name).cloned()).collect();
        let entry = self.groups.entry(GroupKey { shared_values, id });
        let number = entry.index();
        entry.or_insert_with(|| PartialGroup { captures: Captures::default(), slots: vec![None; self.slots.len()] });
        let (key, group) = self.groups.get_index_mut(number).expect("the group has just been entered");

        if let Some(occupant) = group.slots[slot] {
            let order = occupant.rank().cmp(&Occupant { file, alternative }.rank());
            if order.is_eq() {
                if self.conflict.is_none() {
                    self.conflict = Some(conflict(&key.id, self.slots[slot].name, occupant.file, file));
                }
                return;
            }
            if order.is_lt() {
                self.unused_keys.insert(&file.key);
                return;
            }
            self.unused_keys.insert(&occupant.file.key);
        }
        group.slots[slot] = Some(Occupant { file, alternative });
        group.captures.extend(captures);
    }
}

impl PartialGroup<'_> {
    fn finish(self, id: String, field_count: usize) -> FileGroup {
        let (fields, sidecars) = self.slots.split_at(field_count);
        let file_of = |slot: &Option<Occupant>| slot.map(|occupant| occupant.file.clone());
        FileGroup {
            id,
            captures: self.captures,
            fields: fields.iter().map(|slot| file_of(slot).map(FieldFiles::single)).collect(),
            sidecars: sidecars.iter().map(file_of).collect(),
            missing_file_error_prefix: None,
            sidecar_error: None,
        }
    }
}

fn conflict(id: &str, field: &str, first: &ListedFile, second: &ListedFile) -> Error {
    let cause = format!(
        "both {} and {} fit its `{field}` field; remove one, or narrow `files` in a dataset.toml",
        first.key, second.key
    );
    Error::Sample { id: id.to_owned(), cause: cause.into() }
}

/// If two groups have the same id, prefixes every id with the values of `shared_captures`, and returns a note that says
/// so.
///
/// Random draws are seeded by the id, so `train/1.h5` and `val/1.h5` must not both be `1`.
fn make_ids_unique(groups: &mut [FileGroup], shared_captures: &[String]) -> Option<String> {
    // Groups differ in their ids or in these captures.
    if shared_captures.is_empty() {
        return None;
    }
    let repeated = first_repeated_id(groups)?.to_owned();
    for group in groups.iter_mut() {
        let values = shared_captures.iter().filter_map(|name| group.captures.get(name));
        let parts: Vec<&str> = values.chain([&group.id]).map(String::as_str).filter(|part| !part.is_empty()).collect();
        group.id = parts.join("/");
    }
    Some(format!("several samples are called {repeated}, so ids include their folders, as in {}", groups[0].id))
}

fn first_repeated_id(groups: &[FileGroup]) -> Option<&str> {
    let mut seen = HashSet::with_capacity(groups.len());
    for group in groups {
        let is_new = seen.insert(&group.id);
        if !is_new {
            return Some(&group.id);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Document;

    /// `expected` has a line for each group, with its id and its files, and then a line with the unused files.
    fn check(toml: &str, keys: &[&str], expected: &[&str]) {
        let layout = Layout::parse(Document::new("test", toml)).unwrap();
        let files: Vec<ListedFile> = keys.iter().map(|key| ListedFile::loose(key.to_string())).collect();
        let discovery = discover(&layout, &files);
        let line = |name: &str, files: Vec<&ListedFile>| {
            format!("{name}:{}", files.iter().map(|file| format!(" {}", file.key)).collect::<String>())
        };
        let mut lines: Vec<String> =
            discovery.groups.iter().map(|group| line(&group.id, group.files().collect())).collect();
        lines.push(line("unused", discovery.unused));
        assert_eq!(lines, expected);
    }

    #[test]
    fn a_file_goes_to_the_pattern_that_gives_the_shorter_id() {
        check(
            "fields.image.files = '{id}.h5'\nfields.mask.files = '{id}_seg.h5'\ncolumns.text = '{id}.txt'",
            &["a.h5", "a.txt", "a_seg.h5", "readme.txt"],
            &["a: a.h5 a_seg.h5 a.txt", "unused: readme.txt"],
        );
    }

    #[test]
    fn an_earlier_alternative_wins() {
        check(
            "fields.image.files = ['{id}.png', '{id}.jpg']",
            &["a.jpg", "a.png", "b.png", "b.jpg"],
            &["a: a.png", "b: b.png", "unused: a.jpg b.jpg"],
        );
    }

    #[test]
    fn folders_tell_apart_samples_with_one_name() {
        let expected = ["train/1: train/1.h5", "val/1: val/1.h5", "unused:"];
        check("fields.image.files = '{split}/{id}.h5'", &["val/1.h5", "train/1.h5"], &expected);
        check("fields.image.files = '**/{id}.h5'", &["val/1.h5", "train/1.h5"], &expected);
    }
}

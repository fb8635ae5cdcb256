//! Splits from words within the names of folders and files, such as `train2017/` or `shapes-val-0003.tar`.
//!
//! As in Hugging Face's `datasets`, a word is set off by `-`, `.`, `_`, a space or a digit, and the names of folders
//! come before those of files. But `test_tube/` may be a class, so the words count only if they divide the whole
//! source: every sample must get a split, and there must be more than one.

use std::collections::HashSet;

use patchlens_formats::extension;
use patchlens_formats::table::Cell;

use crate::files::sample_list::SampleList;
use crate::layout::Pattern;
use crate::schema::SPLIT_COLUMN;

/// A sample that has no split yet.
struct Unassigned<'a> {
    sample: usize,
    /// The folders of its first file below those that all samples share, with any archive among them.
    folders: &'a str,
    file_name: &'a str,
    /// The name of the tar file that it lies in, or else nothing.
    shard_name: &'a str,
}

/// The split that was found for a sample.
struct Assignment {
    sample: usize,
    split: String,
}

impl SampleList {
    /// Each sample's split, which is empty if it has none.
    pub(super) fn split_cells(&self) -> Vec<String> {
        match self.columns.find(SPLIT_COLUMN) {
            Some(column) => self.samples.iter().map(|sample| sample.cell(column).text()).collect(),
            None => vec![String::new(); self.samples.len()],
        }
    }

    /// Gives a split to the samples that have none, from the one of `words` that their names hold.
    pub(super) fn find_splits_in_names(&mut self, words: &[Pattern]) {
        if words.is_empty() {
            return;
        }
        let splits = self.split_cells();
        let unassigned = self.unassigned(&splits);
        let known: HashSet<String> =
            splits.iter().filter(|split| !split.is_empty()).map(|split| split.to_lowercase()).collect();
        let assignments = divide_by(&unassigned, |names| names.folders, words, &known)
            .or_else(|| divide_by(&unassigned, |names| names.file_name, words, &known))
            .unwrap_or_else(|| splits_of_shards(&unassigned, words));
        for Assignment { sample, split } in assignments {
            let column = self.columns.add(SPLIT_COLUMN);
            self.samples[sample].set(column, Cell::Text(split));
        }
    }

    fn unassigned(&self, splits: &[String]) -> Vec<Unassigned<'_>> {
        let first_file = |sample: usize| self.group_of(sample).files().next();
        let shared = shared_folder((0..splits.len()).filter_map(first_file).map(|file| file.key.as_str()));
        let mut unassigned = Vec::new();
        for sample in (0..splits.len()).filter(|&sample| splits[sample].is_empty()) {
            let Some(file) = first_file(sample) else { continue };
            let below_shared = &file.key[shared.len()..];
            let (folders, file_name) = below_shared.rsplit_once('/').unwrap_or(("", below_shared));
            let outermost = file.outermost_key();
            let outermost_name = outermost.rsplit('/').next().unwrap_or(outermost);
            let shard_name = if extension(outermost) == "tar" { outermost_name } else { "" };
            unassigned.push(Unassigned { sample, folders, file_name, shard_name });
        }
        unassigned
    }
}

/// The deepest folder that holds all of `paths`, with a slash at its end unless it is empty.
fn shared_folder<'a>(mut paths: impl Iterator<Item = &'a str>) -> &'a str {
    let folder_of = |path: &'a str| path.rfind('/').map_or("", |slash| &path[..=slash]);
    let mut shared = folder_of(paths.next().unwrap_or(""));
    for path in paths {
        while !path.starts_with(shared) {
            shared = folder_of(&shared[..shared.len() - 1]);
        }
    }
    shared
}

/// A split for every one of `samples`, from the outermost of the names that `names_of` gives which holds one.
///
/// `None` if that does not divide the source, or would add to one of the `known` splits, as `train_extra/` would beside
/// `train/`.
fn divide_by<'a>(
    samples: &[Unassigned<'a>],
    names_of: impl Fn(&Unassigned<'a>) -> &'a str,
    words: &[Pattern],
    known: &HashSet<String>,
) -> Option<Vec<Assignment>> {
    let mut assignments = Vec::new();
    let mut found = HashSet::new();
    for unassigned in samples {
        let split = names_of(unassigned).split('/').find_map(|name| split_in(name, words))?;
        found.insert(split.to_lowercase());
        assignments.push(Assignment { sample: unassigned.sample, split: split.to_owned() });
    }
    if found.is_disjoint(known) && found.len() + known.len() > 1 { Some(assignments) } else { None }
}

/// The splits that tar shards are named after. A shard is often used without the others, so one split is enough.
fn splits_of_shards(samples: &[Unassigned], words: &[Pattern]) -> Vec<Assignment> {
    let mut assignments = Vec::new();
    for run in samples.chunk_by(|a, b| a.shard_name == b.shard_name) {
        let Some(split) = split_in(run[0].shard_name, words) else { continue };
        assignments.extend(run.iter().map(|unassigned| Assignment { sample: unassigned.sample, split: split.into() }));
    }
    assignments
}

/// The word of `name` that is one of `words`. `None` if there are different ones, as in `train_val`.
fn split_in<'a>(name: &'a str, words: &[Pattern]) -> Option<&'a str> {
    let is_separator = |letter: char| letter.is_ascii_digit() || "-._ ".contains(letter);
    let mut splits = name.split(is_separator).filter(|word| !word.is_empty() && Pattern::any_matches(words, word));
    let first = splits.next()?;
    if splits.all(|other| other.eq_ignore_ascii_case(first)) { Some(first) } else { None }
}

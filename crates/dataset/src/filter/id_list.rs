//! A user's list of ids, which says which samples to use or which to leave out.

use std::collections::BTreeSet;

use patchlens_hint::Message;

use crate::lookup::{Lookup, Origin};
use crate::schema::SPLIT_COLUMN;
use crate::{Dataset, Entry, Error, Result, Schema, abridged};

/// The folder names that are taken for the name of a split. Those in one list name the same split.
const SPLIT_NAMES: [&[&str]; 3] = [&["train", "training"], &["val", "valid", "validation"], &["test", "testing"]];

/// What an [`IdList`] does to the samples that are on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListEffect {
    /// Only the listed samples remain.
    Include,
    /// The listed samples are left out.
    Exclude,
}

/// A text with a sample on each line, named by its id or by the path of its file.
pub struct IdList {
    /// What messages call the list.
    name: String,
    text: String,
}

impl IdList {
    /// Takes the contents of a file as a list. It is an error if they are not text.
    pub fn new(name: &str, bytes: &[u8]) -> Result<Self> {
        let text = patchlens_formats::table::decode_text(name, bytes)?;
        Ok(Self { name: name.to_owned(), text })
    }

    /// Whether the list has nothing in it, as after a failed export.
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Narrows `samples` by the list. It is an error if that leaves none.
    ///
    /// If some lines name no sample of the dataset, it returns a note that lists them.
    pub fn apply(
        &self,
        dataset: &dyn Dataset,
        samples: &mut Vec<usize>,
        effect: ListEffect,
    ) -> Result<Option<Message>> {
        let split_column = dataset.schema().column(SPLIT_COLUMN);
        let entries: Vec<Entry> =
            (0..dataset.sample_count()).map(|sample| dataset.entry(sample)).collect::<Result<_>>()?;
        let lookup = lookup_by_id(dataset.schema(), &entries);
        let split_of = |entry: &Entry| SampleSplit::new(&entry.id, split_column.map_or("", |at| &entry.columns[at]));
        let splits: Vec<SampleSplit> = entries.iter().map(split_of).collect();
        let may_mean = |path: &str, sample: usize| splits[sample].suits(path);
        let matches = lookup.match_list(Origin::default(), &self.text, may_mean);
        let listed: BTreeSet<usize> = matches.samples.into_iter().collect();

        let example_id = match samples.first() {
            Some(&sample) => dataset.entry(sample)?.id,
            None => String::new(),
        };
        match effect {
            ListEffect::Include => samples.retain(|sample| listed.contains(sample)),
            ListEffect::Exclude => samples.retain(|sample| !listed.contains(sample)),
        }
        if samples.is_empty() {
            let cause = format!("this leaves no sample; it should have an id such as `{example_id}` on each line");
            return Err(Error::Filter { condition: self.name.clone(), cause });
        }
        if matches.unknown_lines.is_empty() {
            return Ok(None);
        }
        let note = format!("{} lists what is no sample here: {}", self.name, abridged(matches.unknown_lines));
        Ok(Some(note.into()))
    }
}

/// An index of a dataset's `entries` by all that a user may call them.
pub(crate) fn lookup_by_id(schema: &Schema, entries: &[Entry]) -> Lookup {
    let mut lookup = Lookup::default();
    for (sample, entry) in entries.iter().enumerate() {
        lookup.add(sample, &entry.id, std::iter::empty());
        if let Some(file_id) = id_of_whole_file(schema, entry) {
            lookup.add_file_id(sample, file_id);
        }
    }
    lookup
}

/// The id of the file of which a sample is one series or one field of view: `scan` for `scan/0`, and `plate` for
/// `plate/A/1/0`.
fn id_of_whole_file<'a>(schema: &Schema, entry: &'a Entry) -> Option<&'a str> {
    let cell = |name: &str| schema.column(name).map(|column| entry.columns[column].as_str());
    let is_above = |plate: &&str| entry.id.strip_prefix(*plate).is_some_and(|rest| rest.starts_with('/'));
    cell("plate").filter(is_above).or_else(|| entry.id.strip_suffix(cell("series")?)?.strip_suffix('/'))
}

/// The splits in whose folders a sample's file may lie, as indices into [`SPLIT_NAMES`].
struct SampleSplit {
    has_split: bool,
    of_column: Option<usize>,
    /// A table may move a sample to another split than that of the folder in its id.
    of_id: Option<usize>,
}

impl SampleSplit {
    fn new(id: &str, split: &str) -> Self {
        Self { has_split: !split.is_empty(), of_column: split_named(split), of_id: split_of_path(id) }
    }

    /// Whether a path in a list may refer to the sample. For example, `val/1.h5` must not match the sample `1` of the
    /// split `train`.
    fn suits(&self, path: &str) -> bool {
        let named = split_of_path(path);
        named.is_none() || !self.has_split || named == self.of_column || named == self.of_id
    }
}

fn split_named(name: &str) -> Option<usize> {
    SPLIT_NAMES.iter().position(|names| names.iter().any(|other| other.eq_ignore_ascii_case(name)))
}

/// The split that the innermost such folder of a path is named for.
fn split_of_path(path: &str) -> Option<usize> {
    path.rsplit('/').skip(1).find_map(split_named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_within_a_split_means_only_samples_of_that_split() {
        assert!(SampleSplit::new("1", "val").suits("data/VAL/1.h5"));
        assert!(SampleSplit::new("1", "validation").suits("data/val/1.h5"));
        assert!(!SampleSplit::new("1", "train").suits("data/val/1.h5"));
        assert!(SampleSplit::new("val/1", "train").suits("data/val/1.h5"));
        assert!(SampleSplit::new("1", "").suits("data/val/1.h5"));
        assert!(SampleSplit::new("val", "train").suits("scans/val"));
    }
}

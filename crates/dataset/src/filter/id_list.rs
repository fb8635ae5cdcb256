//! A user's list of ids, which says which samples to use or which to leave out.

use std::collections::BTreeSet;

use patchlens_hint::Message;

use crate::lookup::Lookup;
use crate::schema::SPLIT_COLUMN;
use crate::{Dataset, Error, Result, abridged};

/// The folder names that are taken for the name of a split.
const SPLIT_NAMES: [&str; 7] = ["train", "training", "val", "valid", "validation", "test", "testing"];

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
        let mut lookup = Lookup::default();
        let mut splits = Vec::new();
        for sample in 0..dataset.sample_count() {
            let mut entry = dataset.entry(sample)?;
            lookup.add(sample, &entry.id, std::iter::empty());
            if let Some(column) = split_column {
                splits.push(entry.columns.swap_remove(column));
            }
        }
        let may_mean = |line: &str, sample: usize| splits.get(sample).is_none_or(|split| suits_split(line, split));
        let matches = lookup.match_list(&[""], &self.text, may_mean);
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

/// Whether a line of a list may refer to a sample of `split`. For example, `val/1.h5` must not match the sample `1` of
/// the split `train`.
fn suits_split(line: &str, split: &str) -> bool {
    let is_split_name = |folder: &&str| SPLIT_NAMES.iter().any(|name| name.eq_ignore_ascii_case(folder));
    let mut folders = line.rsplit('/').skip(1);
    match folders.find(is_split_name) {
        Some(named_split) => split.is_empty() || split.eq_ignore_ascii_case(named_split),
        None => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_within_a_split_means_only_samples_of_that_split() {
        assert!(suits_split("data/VAL/1.h5", "val"));
        assert!(!suits_split("data/val/1.h5", "train"));
        assert!(suits_split("data/val/1.h5", ""));
        assert!(suits_split("scans/val", "train"));
    }
}

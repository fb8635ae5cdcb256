//! Looking up the names by which lists and tables refer to samples, and reporting names that match no sample.

use patchlens_formats::Source;

use crate::abridged;
use crate::files::file::ListedFile;
use crate::files::sample_list::SampleList;
use crate::lookup::Lookup;

/// An index of the samples by their ids and by the paths of their files.
pub(super) fn lookup_of(list: &SampleList) -> Lookup {
    let mut lookup = Lookup::default();
    for (number, sample) in list.samples.iter().enumerate() {
        lookup.add(number, &sample.id, list.paths_of(number));
    }
    lookup
}

/// The names in lists and tables that match no sample of the source.
///
/// They are reported in a single note, because a source that has only a few of a dataset's shards lacks most of the
/// samples on every list.
#[derive(Default)]
pub(super) struct UnknownNames {
    /// The keys of the lists and tables that have such names.
    files: Vec<String>,
    names: Vec<String>,
}

impl UnknownNames {
    pub(super) fn add(&mut self, file: &ListedFile, names: Vec<String>) {
        if !names.is_empty() {
            self.files.push(file.key.clone());
            self.names.extend(names);
        }
    }

    pub(super) fn note(&self, source: &dyn Source) -> Option<String> {
        if self.names.is_empty() {
            return None;
        }
        let verb = if self.files.len() == 1 { "lists" } else { "list" };
        let scope = if source.is_partial() { "in the chosen files" } else { "here" };
        Some(format!("{} {verb} what is no sample {scope}: {}", abridged(&self.files), abridged(&self.names)))
    }
}

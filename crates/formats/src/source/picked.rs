//! A view of a source with only the files, usually tar shards, that a user has picked by globs.

use std::collections::HashSet;
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use patchlens_hint::Message;

use super::{Adoption, Blob, Child, PinnedFiles, Source};
use crate::names::file_name_of;
use crate::{Error, Result, extension};

/// A source with some of its files left out.
///
/// A file is left out if no glob matches it, although one matches another file with the same extension. So picking some
/// tar files hides the other tar files, but not the lists and tables beside them.
pub struct PickedFiles {
    source: Arc<dyn Source>,
    keys: Vec<String>,
    left_out: HashSet<String>,
}

impl PickedFiles {
    /// A glob may match a whole key, or just a file's name. A glob that matches nothing is an error.
    pub fn new(source: Arc<dyn Source>, globs: &[String]) -> Result<Self> {
        let all_keys = source.keys()?;
        let mut picked = HashSet::new();
        for glob in globs {
            let matches = keys_matching(glob, &all_keys, &*source);
            picked.extend(matches.map_err(|cause| Error::Other(Message::from(cause).about(glob)))?);
        }
        let picked_extensions: HashSet<String> = picked.iter().map(|key| extension(key)).collect();
        let mut keys = Vec::new();
        let mut left_out = HashSet::new();
        for key in all_keys {
            if picked.contains(&key) || !picked_extensions.contains(&extension(&key)) {
                keys.push(key);
            } else {
                left_out.insert(key);
            }
        }
        Ok(Self { source, keys, left_out })
    }
}

/// Those of a source's `keys` that `glob` matches. The error says what is wrong with the glob.
fn keys_matching(glob: &str, keys: &[String], source: &dyn Source) -> Result<Vec<String>, String> {
    let pattern = Pattern::new(glob.trim_start_matches("./")).map_err(|cause| cause.msg)?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let is_match = |key: &str| pattern.matches_with(key, options) || pattern.matches_with(file_name_of(key), options);
    let matches: Vec<String> = keys.iter().filter(|key| is_match(key)).cloned().collect();
    if matches.is_empty() {
        let example = match keys.get(keys.len() / 2) {
            Some(key) => format!("; it has such files as {key}"),
            None => String::new(),
        };
        return Err(format!("no file of {} matches{example}", source.name()));
    }
    Ok(matches)
}

impl Source for PickedFiles {
    fn name(&self) -> String {
        self.source.name()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let mut children = self.source.children(folder)?;
        children.retain(|child| !self.left_out.contains(&format!("{folder}{}", child.name)));
        Ok(children)
    }

    fn keys(&self) -> Result<Vec<String>> {
        Ok(self.keys.clone())
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        if self.left_out.contains(key) { Err(Error::missing(key)) } else { self.source.open(key) }
    }

    fn pinned_files(&self) -> Option<PinnedFiles> {
        self.source.pinned_files()
    }

    fn adopt_pins(&self, files: PinnedFiles, adoption: Adoption) -> bool {
        self.source.adopt_pins(files, adoption)
    }

    fn is_partial(&self) -> bool {
        !self.left_out.is_empty()
    }

    fn cached_tar_index(&self, key: &str) -> Option<Vec<u8>> {
        self.source.cached_tar_index(key)
    }

    fn cache_tar_index(&self, key: &str, index: &[u8]) {
        self.source.cache_tar_index(key, index);
    }
}

//! Some of a source's shards.

use std::collections::HashSet;
use std::sync::Arc;

use glob::{MatchOptions, Pattern};

use super::{Blob, Child, Source};
use crate::{Error, Result, extension};

/// Of the files that have the extension of one that a glob matches, only those that a glob matches. So picking shards
/// leaves the lists and tables beside them.
pub struct Picked {
    source: Arc<dyn Source>,
    keys: Vec<String>,
    left_out: HashSet<String>,
}

impl Picked {
    /// A glob matches a key, or without a `/` a file's name.
    pub fn new(source: Arc<dyn Source>, globs: &[String]) -> Result<Self> {
        let (keys, mut picked) = (source.keys()?, HashSet::new());
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        for glob in globs {
            let refuse = |cause: String| Error::Told(format!("{glob}: {cause}").into());
            let pattern = Pattern::new(glob.trim_start_matches("./")).map_err(|cause| refuse(cause.msg.into()))?;
            let fits = |key: &&String| {
                [key, key.rsplit('/').next().unwrap_or("")].iter().any(|name| pattern.matches_with(name, options))
            };
            let found = Vec::from_iter(keys.iter().filter(fits).cloned());
            if found.is_empty() {
                let example =
                    keys.get(keys.len() / 2).map_or(String::new(), |key| format!("; it has such files as {key}"));
                return Err(refuse(format!("no file of {} matches{example}", source.name())));
            }
            picked.extend(found);
        }
        let kinds: HashSet<String> = picked.iter().map(|key| extension(key)).collect();
        let (keys, left_out): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|key| picked.contains(key) || !kinds.contains(&extension(key)));
        Ok(Self { source, keys, left_out: left_out.into_iter().collect() })
    }
}

impl Source for Picked {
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
        if self.left_out.contains(key) { Err(Error::Missing { place: key.into() }) } else { self.source.open(key) }
    }

    fn is_partial(&self) -> bool {
        !self.left_out.is_empty()
    }

    fn recall(&self, key: &str) -> Option<Vec<u8>> {
        self.source.recall(key)
    }

    fn remember(&self, key: &str, index: &[u8]) {
        self.source.remember(key, index);
    }
}

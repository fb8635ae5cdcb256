//! The text that each `{name}` of a pattern matched.

use serde::{Deserialize, Serialize};

/// A map from names to texts, in the order of the names.
///
/// Every sample keeps one with an entry or two, for which a sorted list takes a tenth of a tree's memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Captures(Vec<(String, String)>);

impl Captures {
    pub(crate) fn with_capacity(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    /// Where `name` is, or else where it belongs.
    fn position(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(name))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&String> {
        Some(&self.0[self.position(name).ok()?].1)
    }

    /// Sets the text of `name`, in the place of any that it had.
    pub(crate) fn insert(&mut self, name: String, text: String) {
        match self.position(&name) {
            Ok(position) => self.0[position].1 = text,
            Err(position) => self.0.insert(position, (name, text)),
        }
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<String> {
        let position = self.position(name).ok()?;
        Some(self.0.remove(position).1)
    }

    /// Drops the names that matched no text.
    pub(crate) fn remove_empty(&mut self) {
        self.0.retain(|(_, text)| !text.is_empty());
    }

    /// Adds the entries of `other`, which win over these.
    pub(crate) fn extend(&mut self, other: Self) {
        if self.0.is_empty() {
            *self = other;
            return;
        }
        for (name, text) in other {
            self.insert(name, text);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().map(|(name, text)| (name, text))
    }
}

impl IntoIterator for Captures {
    type Item = (String, String);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

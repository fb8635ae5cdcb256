//! Samples that lack the file of a field: finding them before any is read, and telling the user which file to add.

use patchlens_hint::{Hint, Message};

use super::dataset::Files;
use super::group::FileGroup;
use crate::{Dataset, Error, Result, abridged};

impl Files {
    /// Fails if any of `samples` lacks the file of a required field for which `is_wanted` holds. The error names those
    /// samples. No file is opened.
    pub fn require_files(&self, samples: &[usize], is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        for (field, (name, rule)) in self.layout.fields.iter().enumerate() {
            if rule.optional || !is_wanted(name) {
                continue;
            }
            let lacks_file = |sample: &usize| self.list.group_of(*sample).fields[field].is_none();
            let lacking: Vec<usize> = samples.iter().copied().filter(lacks_file).collect();
            if let Some((&first, others)) = lacking.split_first() {
                return Err(self.missing_file_error(first, field, others));
            }
        }
        Ok(())
    }

    /// The error for a sample that lacks the file of `field`. It also names `other_samples`, which lack it too.
    pub(super) fn missing_file_error(&self, sample: usize, field: usize, other_samples: &[usize]) -> Error {
        let id = self.list.samples[sample].id.clone();
        let group = self.list.group_of(sample);
        let subject = match &group.missing_file_error_prefix {
            Some(subject) => subject.clone(),
            None => format!("the `{}` file {}", self.layout.field_name(field), self.expected_path(group, field)),
        };
        let mut problem = format!("{subject} is missing from {}", self.name());
        let other_ids = abridged(other_samples.iter().map(|&other| &self.list.samples[other].id));
        if !other_ids.is_empty() {
            problem += &format!(" (the same goes for {other_ids})");
        }
        let mut cause = Message::from(problem)
            .then("; add it, or leave the sample out with ")
            .hint(Hint::WithoutSample { id: id.clone() });
        let is_labels = self.layout.unlabelled.as_ref().is_some_and(|rule| rule.field == self.layout.field_name(field));
        if is_labels && !other_samples.is_empty() {
            cause = cause.then("; if they have none on purpose, set optional = true in what ").hint(Hint::Init);
            cause = cause.then(" writes");
        }
        Error::MissingFile { id, cause }
    }

    /// A best guess at the path of the file that `group` lacks for `field`.
    fn expected_path(&self, group: &FileGroup, field: usize) -> String {
        // A group that differs only in its id shows best what the file would be called.
        if let Some(path) = self.list.groups.iter().find_map(|other| path_like_that_of(other, group, field)) {
            return path;
        }
        let patterns = &self.layout.fields[field].files;
        let filled = patterns.iter().find_map(|pattern| pattern.fill(&group.captures));
        filled.unwrap_or_else(|| patterns[0].text().to_owned())
    }
}

/// The path of `model`'s file for `field`, with its id replaced by `group`'s. `None` if `model` lacks that file too, or
/// if the two groups differ in a capture other than the id.
fn path_like_that_of(model: &FileGroup, group: &FileGroup, field: usize) -> Option<String> {
    let is_alike = model.captures.iter().all(|(name, value)| name == "id" || group.captures.get(name) == Some(value));
    if !is_alike {
        return None;
    }
    let model_path = &model.fields[field].as_ref()?.main.path;
    let (before_id, after_id) = model_path.rsplit_once(model.captures.get("id")?)?;
    Some(format!("{before_id}{}{after_id}", group.captures.get("id")?))
}

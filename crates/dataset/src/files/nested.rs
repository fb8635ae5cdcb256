//! Nested layouts, in which a file holds many samples, each under a path of its own such as `/{id}/image`.
//!
//! A *group* is the files that belong together. Before this step, each group counts as a single sample.

use std::collections::BTreeMap;

use patchlens_formats::table::Cell;

use super::group::FileGroup;
use super::open_file::Opener;
use super::sample_list::{Sample, SampleList};
use crate::layout::Captures;
use crate::{Error, Layout, Result};

/// One of the samples within the files of a group.
struct NestedSample {
    /// What was captured from the path of its first field, and from the names of the files.
    captures: Captures,
    /// The path of each field within its file.
    paths: Vec<Option<String>>,
}

impl SampleList {
    /// Replaces each group's sample with one for each id that the fields' paths capture within its files.
    pub(super) fn split_nested(&mut self, layout: &Layout, opener: &Opener) -> Result<()> {
        let is_lone_file = self.samples.len() == 1;
        for whole in std::mem::take(&mut self.samples) {
            for (inner_id, nested) in find_nested_samples(&self.groups[whole.group], layout, opener)? {
                let id =
                    if is_lone_file || whole.id.is_empty() { inner_id } else { format!("{}/{inner_id}", whole.id) };
                let mut sample = Sample { id, row: self.nested_paths.len() as u64, ..whole.clone() };
                for (name, value) in nested.captures {
                    if name != "id" {
                        sample.set(self.columns.add(&name), Cell::Text(value));
                    }
                }
                self.nested_paths.push(nested.paths);
                self.samples.push(sample);
            }
        }
        Ok(())
    }
}

/// The samples within the files of `group`, by their ids.
fn find_nested_samples(group: &FileGroup, layout: &Layout, opener: &Opener) -> Result<BTreeMap<String, NestedSample>> {
    let mut samples = BTreeMap::new();
    for (field, files) in group.fields.iter().enumerate() {
        let Some(files) = files else { continue };
        let patterns = &layout.fields[field].path;
        for path in opener.open(files, layout)?.leaf_paths()? {
            let Some(mut captures) = patterns.iter().find_map(|pattern| pattern.captures(&path)) else { continue };
            captures.extend(group.captures.clone());
            let id = layout.id.fill(&captures).unwrap_or_default();
            let new_sample = || NestedSample { captures, paths: vec![None; layout.fields.len()] };
            let sample = samples.entry(id.clone()).or_insert_with(new_sample);
            if let Some(other) = &sample.paths[field] {
                let cause = format!(
                    "both /{other} and /{path} of {} fit its `{}` field; add to `id` what tells them apart",
                    files.main.key,
                    layout.field_name(field)
                );
                return Err(Error::Sample { id, cause: cause.into() });
            }
            sample.paths[field] = Some(path);
        }
    }
    Ok(samples)
}

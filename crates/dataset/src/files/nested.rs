//! Files that hold many samples, each under a path of its own.

use std::collections::BTreeMap;

use patchlens_formats::table::Cell;

use super::locate::Opener;
use super::samples::{Sample, Samples};
use crate::layout::Captures;
use crate::{Error, Layout, Result};

impl Samples {
    /// Replaces each file's sample with one for each id that the fields' paths capture within it.
    pub(super) fn split_nested(&mut self, layout: &Layout, opener: &Opener) -> Result<()> {
        let is_alone = self.list.len() == 1;
        for whole in std::mem::take(&mut self.list) {
            let (group, mut found) =
                (&self.groups[whole.group], BTreeMap::<String, (Captures, Vec<Option<String>>)>::new());
            for (field, (rule, file)) in layout.fields.values().zip(&group.files).enumerate() {
                let Some(file) = file else { continue };
                for (path, _) in opener.open(file, layout)?.container.leaves()? {
                    let Some(mut captures) = rule.path.iter().find_map(|pattern| pattern.captures(&path)) else {
                        continue;
                    };
                    captures.extend(group.captures.clone());
                    let id = layout.id.fill(&captures).unwrap_or_default();
                    let (_, paths) =
                        found.entry(id.clone()).or_insert_with(|| (captures, vec![None; layout.fields.len()]));
                    if let Some(other) = paths[field].replace(path.clone()) {
                        let cause = format!(
                            "both /{other} and /{path} of {} fit its `{}` field; add to `id` what tells them apart",
                            file.key,
                            layout.field(field).0
                        );
                        return Err(Error::Sample { id, cause: cause.into() });
                    }
                }
            }
            for (id, (captures, paths)) in found {
                let id = if is_alone || whole.id.is_empty() { id } else { format!("{}/{id}", whole.id) };
                let mut sample = Sample { id, row: self.nested.len() as u64, ..whole.clone() };
                captures
                    .into_iter()
                    .filter(|(name, _)| name != "id")
                    .for_each(|(name, value)| sample.set(self.column(&name), Cell::Text(value)));
                self.nested.push(paths);
                self.list.push(sample);
            }
        }
        Ok(())
    }
}

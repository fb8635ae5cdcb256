//! What a sample's files hold that no field uses.

use indexmap::IndexSet;
use patchlens_formats::hdf5::MemberKind;

use super::Files;
use crate::{Dataset, Result, abridged};

#[derive(Default)]
pub struct LeftOut {
    /// The paths of the datasets that no field uses.
    pub arrays: Vec<String>,
    /// As `/path@name`.
    pub attributes: Vec<String>,
    /// A sentence for each that makes no sense.
    pub spacings: Vec<String>,
}

impl LeftOut {
    /// On what could have been a field, or a field's.
    pub fn remarks(&self) -> Vec<String> {
        let arrays = (!self.arrays.is_empty()).then(|| format!("no field uses {}", abridged(&self.arrays)));
        self.spacings.iter().cloned().chain(arrays).collect()
    }
}

impl Files {
    pub fn left_out(&self, sample: usize) -> Result<LeftOut> {
        let (files, mut left_out) = (
            &self.samples.groups[self.samples.list[sample].group].files[..self.layout.fields.len()],
            LeftOut::default(),
        );
        let is_split = self.layout.rows || self.layout.is_nested;
        for file in files.iter().flatten().collect::<IndexSet<_>>() {
            let within = self.opener.open(file, &self.layout)?;
            let (mut unused, mut owners) = (within.container.leaves()?, IndexSet::from([String::new()]));
            owners.extend(
                unused.iter().flat_map(|(path, _)| path.match_indices('/').map(|(end, _)| path[..end].to_owned())),
            );
            // What rows leave out is noted when they are split.
            let is_used = |(path, kind): &mut (String, MemberKind)| {
                let mut patterns = self.layout.fields.values().flat_map(|rule| &rule.path);
                is_split
                    && *kind == MemberKind::Dataset
                    && (self.layout.rows || patterns.any(|pattern| pattern.captures(path).is_some()))
            };
            owners.extend(unused.extract_if(.., is_used).map(|(path, _)| path));
            for (field, (name, rule)) in self
                .layout
                .fields
                .iter()
                .enumerate()
                .filter(|(field, _)| !is_split && files[*field].as_ref() == Some(file))
            {
                let Some((path, opened)) = within.find(field)?.zip(self.field(sample, name)?) else { continue };
                unused.retain(|(other, _)| *other != path);
                if let Some((stated, _)) = within.spacing(&path, rule)?.filter(|_| opened.geometry.spacing.is_none()) {
                    left_out.spacings.push(format!("the spacing {stated:?} does not fit `{name}` and is ignored"));
                }
                owners.insert(path);
            }
            left_out.arrays.extend(unused.iter().map(|(path, _)| format!("/{path}")));
            let is_spacing = |name: &String| {
                self.layout.fields.values().any(|rule| rule.spacing_attributes.iter().any(|(key, _)| key == name))
            };
            for owner in owners {
                let names = within.container.attributes(&owner)?.into_iter().map(|(name, _)| name);
                left_out
                    .attributes
                    .extend(names.filter(|name| !is_spacing(name)).map(|name| format!("/{owner}@{name}")));
            }
        }
        Ok(left_out)
    }
}

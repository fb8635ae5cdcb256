//! Finding a field's array within an HDF5 file.

use std::sync::Arc;

use patchlens_formats::hdf5::{self, Backend, MemberKind};
use patchlens_formats::{Array, Blob, Error as FormatError};

use crate::layout::{FieldRule, Pattern};
use crate::{Error, Layout, Result, abridged};

pub(super) struct Container {
    blob: Arc<dyn Blob>,
    file: Box<dyn hdf5::File>,
}

impl Container {
    pub(super) fn open(blob: Arc<dyn Blob>, backend: Backend) -> Result<Self> {
        Ok(Self { file: backend(blob.clone())?, blob })
    }

    /// Everything in the file other than its groups.
    pub(super) fn paths(&self) -> Result<Vec<String>> {
        Ok(hdf5::leaves(&*self.file)?.into_iter().map(|(path, _)| path).collect())
    }

    /// The path of the layout's field number `field`. A wildcard passes over what another field names outright,
    /// and over arrays that could not be this field.
    pub(super) fn find(&self, layout: &Layout, field: usize) -> Result<Option<String>> {
        let (name, rule) = layout.fields.get_index(field).expect("a field of the layout");
        if let Some(pattern) =
            rule.path.first().filter(|pattern| pattern.is_literal() && self.file.dataset(pattern.text()).is_ok())
        {
            return Ok(Some(pattern.text().to_owned()));
        }
        let is_catch_all = |pattern: &Pattern| pattern.text().ends_with('*');
        let others =
            layout.fields.values().enumerate().filter(|(other, _)| *other != field).flat_map(|(_, rule)| &rule.path);
        let claims: Vec<&Pattern> = others.filter(|pattern| !is_catch_all(pattern)).collect();
        let could_be = |path: &str| {
            let least_rank = if rule.meaning.role.is_spatial() { 2 } else { 0 };
            claims.iter().all(|claim| claim.captures(path).is_none())
                && self
                    .file
                    .dataset(path)
                    .is_ok_and(|dataset| dataset.dtype.is_ok() && dataset.shape.len() >= least_rank)
        };

        let leaves = hdf5::leaves(&*self.file)?;
        let datasets = leaves.iter().filter(|(_, kind)| *kind == MemberKind::Dataset).map(|(path, _)| path);
        let anything = [Pattern::new("**/*").expect("a valid pattern")];
        for pattern in if rule.path.is_empty() { &anything[..] } else { &rule.path } {
            let is_link =
                |(path, kind): &&(String, MemberKind)| *kind == MemberKind::Other && pattern.captures(path).is_some();
            if let Some((path, _)) = leaves.iter().find(is_link).filter(|_| !is_catch_all(pattern)) {
                let cause = format!("/{path} is a link to another file or to nothing; copy the array into this file");
                return Err(FormatError::unsupported(self.blob.name(), cause).into());
            }
            let fits = |path: &&String| pattern.captures(path).is_some() && (!is_catch_all(pattern) || could_be(path));
            match datasets.clone().filter(fits).collect::<Vec<_>>()[..] {
                [] => {}
                [path] => return Ok(Some(path.clone())),
                ref several => {
                    let several = abridged(several.iter().map(|path| format!("/{path}")));
                    let cause = format!("`{name}` could be any of {several}; choose with `path` in a dataset.toml");
                    return Err(FormatError::unsupported(self.blob.name(), cause).into());
                }
            }
        }
        Ok(None)
    }

    pub(super) fn lacks(&self, name: &str, rule: &FieldRule) -> Error {
        let wanted = match rule.path.first() {
            Some(pattern) if pattern.is_literal() => format!("/{}", pattern.text()),
            _ => "array".into(),
        };
        let holds = match self.paths() {
            Ok(paths) if paths.is_empty() => "nothing".into(),
            Ok(paths) => abridged(paths.iter().map(|path| format!("/{path}"))),
            Err(error) => return error,
        };
        let cause = format!(
            "there is no {wanted} for the `{name}` field; the file holds {holds}; set `path` in a dataset.toml"
        );
        FormatError::unsupported(self.blob.name(), cause).into()
    }

    pub(super) fn array(&self, path: &str) -> Result<Arc<dyn Array>> {
        Ok(hdf5::open_array(&*self.file, self.blob.clone(), path)?)
    }

    /// The spacing and unit in the first of the rule's attributes that the dataset, or else the file, has.
    pub(super) fn spacing<'a>(&self, path: &str, rule: &'a FieldRule) -> Result<Option<(Vec<f64>, &'a str)>> {
        for owner in [path, ""].into_iter().filter(|_| !rule.spacing_attributes.is_empty()) {
            let attributes = self.file.attributes(owner)?;
            let numbers = |name: &String| -> Option<Vec<f64>> {
                attributes.get(name)?.as_array()?.iter().map(|value| value.as_f64()).collect()
            };
            if let Some(found) =
                rule.spacing_attributes.iter().find_map(|(name, unit)| Some((numbers(name)?, unit.as_str())))
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

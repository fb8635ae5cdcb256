//! Finding a field's array within a file.

use std::sync::Arc;

use patchlens_compute::{DType, Tensor};
use patchlens_formats::hdf5::{Backend, MemberKind};
use patchlens_formats::{
    Archives, Array, Container, Encoding, Error as FormatError, InMemory, Item, Numbers, Rows, Source, Strings,
};

use super::listing::File;
use crate::layout::{FieldRule, Pattern};
use crate::{Error, Layout, Result, abridged};

pub(super) struct Opener {
    pub(super) source: Archives,
    pub(super) backend: Backend,
}

impl Opener {
    pub(super) fn open<'a>(&self, file: &'a File, layout: &'a Layout) -> Result<Within<'a>> {
        Ok(Within { container: Container::open(self.source.open(&file.key)?, self.backend)?, file, layout })
    }
}

/// An array of a file, which may have a row for each sample.
pub(super) enum Stored {
    One(Numbers),
    Rows(Arc<Rows>),
    Strings(Strings),
}

impl Stored {
    /// The length of the first axis, if the rows are samples.
    pub(super) fn rows(&self) -> Option<u64> {
        match self {
            Self::One(_) => None,
            Self::Rows(rows) => Some(rows.info().shape[0]),
            Self::Strings(strings) => Some(strings.shape.first().copied().unwrap_or(1)),
        }
    }

    pub(super) fn array(&self, row: u64) -> Result<Arc<dyn Array>> {
        Ok(match self {
            Self::One(numbers) => numbers.array.clone(),
            Self::Rows(rows) => rows.row(row),
            Self::Strings(strings) => {
                let bytes = (strings.get)(row)?;
                Arc::new(InMemory::from(Tensor::from_values(&[bytes.len()], &bytes)))
            }
        })
    }
}

pub(super) struct Within<'a> {
    pub(super) container: Container,
    file: &'a File,
    layout: &'a Layout,
}

impl Within<'_> {
    /// The path of the layout's field number `field`. A wildcard passes over what another field names outright,
    /// and over arrays that could not be this field.
    pub(super) fn find(&self, field: usize) -> Result<Option<String>> {
        let (name, rule) = self.layout.field(field);
        let is_catch_all = |pattern: &Pattern| pattern.text().ends_with('*');
        if self.container.is_single() {
            // A file that is one array has no names, so it goes to a field that does not depend on one.
            let takes_any = rule.path.is_empty() || rule.path.iter().any(is_catch_all) || !rule.optional;
            return Ok(takes_any.then(String::new));
        }
        if let Some(pattern) =
            rule.path.first().filter(|pattern| pattern.is_literal() && self.container.describe(pattern.text()).is_ok())
        {
            return Ok(Some(pattern.text().to_owned()));
        }
        let others = self
            .layout
            .fields
            .values()
            .enumerate()
            .filter(|(other, rule)| *other != field && self.file.fit(&rule.files).is_some());
        let claims: Vec<&Pattern> = others
            .filter(|(_, rule)| rule.template.is_none())
            .flat_map(|(_, rule)| &rule.path)
            .filter(|pattern| !is_catch_all(pattern))
            .collect();

        let leaves = self.container.leaves()?;
        let datasets = leaves.iter().filter(|(_, kind)| *kind == MemberKind::Dataset).map(|(path, _)| path);
        let anything = [Pattern::new("**/*").expect("a valid pattern")];
        for pattern in if rule.path.is_empty() { &anything[..] } else { &rule.path } {
            let is_link =
                |(path, kind): &&(String, MemberKind)| *kind == MemberKind::Other && pattern.captures(path).is_some();
            if let Some((path, _)) = leaves.iter().find(is_link).filter(|_| !is_catch_all(pattern)) {
                // The back end knows best why it cannot follow a link.
                let refusal = FormatError::unsupported(self.container.place(path), "it is no array");
                return Err(self.container.describe(path).err().unwrap_or(refusal).into());
            }
            let fits = |path: &&String| match pattern.captures(path) {
                None => false,
                Some(_) if is_catch_all(pattern) => {
                    claims.iter().all(|claim| claim.captures(path).is_none()) && self.suits(rule, path)
                }
                Some(_) => {
                    pattern.is_literal()
                        || !rule.optional
                        || self.container.describe(path).is_err()
                        || self.suits(rule, path)
                }
            };
            match datasets.clone().filter(fits).collect::<Vec<_>>()[..] {
                [] => {}
                [path] => return Ok(Some(path.clone())),
                ref several => {
                    let several = abridged(several.iter().map(|path| format!("/{path}")));
                    return Err(self
                        .refuse(format!("`{name}` could be any of {several}; choose with `path` in a dataset.toml, and set rows = true if each row is a sample")));
                }
            }
        }
        Ok(None)
    }

    /// The path of a field in the file's first sample.
    pub(super) fn find_first(&self, field: usize) -> Option<String> {
        if !self.layout.is_nested {
            return self.find(field).ok()?;
        }
        let fits =
            |path: &String| self.layout.fields[field].path.iter().any(|pattern| pattern.captures(path).is_some());
        self.container.leaves().ok()?.into_iter().map(|(path, _)| path).find(fits)
    }

    /// The shape of one sample's part of the array at `path`.
    pub(super) fn sample_shape(&self, path: &str) -> Option<Vec<u64>> {
        Some(self.container.describe(path).ok()?.shape.get(usize::from(self.layout.rows)..)?.to_vec())
    }

    /// Whether the array at `path` could be the field of `rule`.
    pub(super) fn suits(&self, rule: &FieldRule, path: &str) -> bool {
        let (Ok(array), Some(shape)) = (self.container.describe(path), self.sample_shape(path)) else { return false };
        let fits_rank = match (&rule.axes[..], shape.len()) {
            // These are columns.
            _ if self.layout.rows && shape.iter().all(|&len| len == 1) => false,
            ([], rank) => rank >= 2 || rule.guesses_role || !rule.meaning.role.is_spatial(),
            (given, rank) => given.iter().any(|axes| axes.len() == rank),
        };
        array.dtype.is_ok() && fits_rank || rule.meaning.role.is_spatial() && self.is_picture(path)
    }

    /// Whether the first sample's part of the array at `path` is an encoded image.
    pub(super) fn is_picture(&self, path: &str) -> bool {
        let is_bytes = |array: patchlens_formats::hdf5::Dataset| {
            array.shape.len() <= 2 && array.dtype.unwrap_or(DType::Uint8) == DType::Uint8
        };
        let first = || self.stored(path).ok().filter(|stored| stored.rows() != Some(0))?.array(0).ok();
        self.container.describe(path).is_ok_and(is_bytes)
            && first().is_some_and(|array| matches!(Encoding::of_array(&*array), Ok(Some(_))))
    }

    /// Whether the whole array at `path` is one encoded image.
    pub(super) fn is_encoded(&self, path: &str) -> bool {
        matches!(self.container.item(path), Ok(Item::Numbers(numbers)) if matches!(Encoding::of_array(&*numbers.array), Ok(Some(_))))
    }

    pub(super) fn stored(&self, path: &str) -> Result<Stored> {
        let refuse = |cause: String| Err(FormatError::unsupported(self.container.place(path), cause).into());
        match (self.container.item(path)?, self.layout.rows) {
            (Item::Other(what), _) => refuse(format!("it holds {what}, not numbers")),
            (Item::Numbers(numbers), false) => Ok(Stored::One(numbers)),
            (Item::Numbers(numbers), true) if numbers.array.info().shape.is_empty() => {
                refuse("it is one number, and has no rows".into())
            }
            (Item::Numbers(numbers), true) => Ok(Stored::Rows(Rows::new(numbers.array))),
            (Item::Strings(strings), false) if strings.shape.iter().any(|&len| len != 1) => {
                refuse("it is a list of texts or images; if each is a sample, set rows = true in a dataset.toml".into())
            }
            (Item::Strings(strings), true) if strings.shape.iter().skip(1).any(|&len| len != 1) => {
                refuse("it has several texts in each row".into())
            }
            (Item::Strings(strings), _) => Ok(Stored::Strings(strings)),
        }
    }

    pub(super) fn lacks(&self, name: &str, rule: &FieldRule) -> Error {
        let wanted = match rule.path.first() {
            Some(pattern) if pattern.is_literal() => format!("/{}", pattern.text()),
            _ => "array".into(),
        };
        let holds = match self.container.leaves() {
            Ok(leaves) if leaves.is_empty() => "nothing".into(),
            Ok(leaves) => abridged(leaves.iter().map(|(path, _)| format!("/{path}"))),
            Err(error) => return error.into(),
        };
        self.refuse(format!(
            "there is no {wanted} for the `{name}` field; the file holds {holds}; set `path` in a dataset.toml"
        ))
    }

    fn refuse(&self, cause: String) -> Error {
        Error::NoArray { place: self.container.place(""), cause }
    }

    /// The spacing and unit in the first of the rule's attributes that the dataset, or else the file, has.
    pub(super) fn spacing(&self, path: &str, rule: &FieldRule) -> Result<Option<(Vec<f64>, String)>> {
        for owner in [path, ""].into_iter().filter(|_| !rule.spacing_attributes.is_empty()) {
            let attributes = self.container.attributes(owner)?;
            let numbers = |name: &String| -> Option<Vec<f64>> {
                attributes.get(name)?.as_array()?.iter().map(|value| value.as_f64()).collect()
            };
            if let Some(found) =
                rule.spacing_attributes.iter().find_map(|(name, unit)| Some((numbers(name)?, unit.clone())))
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}

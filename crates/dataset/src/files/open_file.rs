//! Opening a sample's file, and matching the arrays within it to the layout's fields.
//!
//! A *catch-all* is a pattern that ends in `*`, and so matches arrays whatever they are called.

use std::sync::Arc;

use patchlens_compute::DType;
use patchlens_formats::hdf5::{Backend, MemberKind};
use patchlens_formats::{Archives, Array, Container, Encoding, Error as FormatError, FileSet, Item, Rows};

use super::field_array::FieldArray;
use super::file::{FieldFiles, ListedFile};
use super::ome::typical_ome_image;
use crate::layout::{FieldRule, GivenSpace, Pattern};
use crate::{Error, Layout, Result, abridged};

/// The `path` of a field for which the layout gives none.
const ANY_PATH: &str = "**/*";

/// What it takes to open the files of a source.
pub(super) struct Opener {
    pub(super) source: Arc<Archives>,
    /// The reader for HDF5 files.
    pub(super) backend: Backend,
}

impl Opener {
    /// Opens the files of one field as one container of arrays.
    pub(super) fn open<'a>(&self, files: &'a FieldFiles, layout: &'a Layout) -> Result<OpenFile<'a>> {
        let keys: Vec<String> =
            [files.first_to_open()].into_iter().chain(&files.others).map(|file| file.key.clone()).collect();
        Ok(OpenFile { container: self.container(&keys)?, file: &files.main, layout })
    }

    /// Opens a file by itself, to see what it holds before the files have been grouped.
    pub(super) fn open_alone<'a>(&self, file: &'a ListedFile, layout: &'a Layout) -> Result<OpenFile<'a>> {
        let mut container = self.container(std::slice::from_ref(&file.key))?;
        if layout.is_ome {
            container = typical_ome_image(container)?;
        }
        Ok(OpenFile { container, file, layout })
    }

    fn container(&self, keys: &[String]) -> Result<Container> {
        let files = FileSet::open(self.source.clone(), keys)?;
        Ok(Container::open_set(files, self.backend)?)
    }
}

/// An open file, as a layout sees it. A path names an array within it, and is empty if the file is one array.
pub(super) struct OpenFile<'a> {
    pub(super) container: Container,
    file: &'a ListedFile,
    layout: &'a Layout,
}

impl OpenFile<'_> {
    /// The paths of the file's arrays.
    pub(super) fn array_paths(&self) -> Result<Vec<String>> {
        let leaves = self.container.leaves()?.into_iter();
        Ok(leaves.filter(|leaf| leaf.kind == MemberKind::Dataset).map(|leaf| leaf.path).collect())
    }

    /// The paths of everything other than groups, which includes links that cannot be followed.
    pub(super) fn leaf_paths(&self) -> Result<Vec<String>> {
        Ok(self.container.leaves()?.into_iter().map(|leaf| leaf.path).collect())
    }

    /// The path of the layout's field with this number. It is an error if several arrays fit equally well.
    pub(super) fn find_field(&self, field: usize) -> Result<Option<String>> {
        let rule = &self.layout.fields[field];
        if self.container.is_single_array() {
            // A file that is a single array has no paths to match. A required field takes the array anyway, but an
            // optional field that asks for a particular path does not.
            let takes_any = rule.path.is_empty() || rule.path.iter().any(Pattern::is_catch_all) || !rule.optional;
            return Ok(if takes_any { Some(String::new()) } else { None });
        }
        // Most layouts name the array outright, and the file then need not be listed.
        if let Some(pattern) = rule.path.first()
            && pattern.is_literal()
            && self.container.describe(pattern.text()).is_ok()
        {
            return Ok(Some(pattern.text().to_owned()));
        }
        if rule.path.is_empty() {
            self.search(field, &[Pattern::new(ANY_PATH).expect("a valid pattern")])
        } else {
            self.search(field, &rule.path)
        }
    }

    /// Tries each of `patterns` on every path of the file, until one finds the field's array.
    fn search(&self, field: usize, patterns: &[Pattern]) -> Result<Option<String>> {
        let rule = &self.layout.fields[field];
        let claims = self.claims_of_other_fields(field);
        let leaves = self.container.leaves()?;
        let paths_of =
            |wanted: MemberKind| leaves.iter().filter(move |leaf| leaf.kind == wanted).map(|leaf| &leaf.path);
        for pattern in patterns {
            if !pattern.is_catch_all()
                && let Some(link) = paths_of(MemberKind::Other).find(|path| pattern.matches(path))
            {
                return Err(self.no_array_at(link));
            }
            let is_candidate = |path: &&String| pattern.matches(path) && self.accepts(rule, pattern, &claims, path);
            let candidates: Vec<&String> = paths_of(MemberKind::Dataset).filter(is_candidate).collect();
            match candidates[..] {
                [] => {}
                [path] => return Ok(Some(path.clone())),
                _ => return Err(self.ambiguous_field(field, &candidates)),
            }
        }
        Ok(None)
    }

    /// The patterns by which the layout's other fields name arrays of this file.
    fn claims_of_other_fields(&self, field: usize) -> Vec<&Pattern> {
        let mut claims = Vec::new();
        for (other, rule) in self.layout.fields.values().enumerate() {
            if other != field && rule.template.is_none() && self.file.fits(&rule.files) {
                claims.extend(rule.path.iter().filter(|pattern| !pattern.is_catch_all()));
            }
        }
        claims
    }

    /// Whether the field of `rule` takes the array at `path`, which its `pattern` matches.
    ///
    /// A catch-all skips arrays that another field's pattern claims, and arrays whose type or rank is wrong for this
    /// field. Other wildcards skip a wrong type or rank only if the field is optional, so that a required field fails
    /// later with the real reason.
    fn accepts(&self, rule: &FieldRule, pattern: &Pattern, claims: &[&Pattern], path: &str) -> bool {
        if pattern.is_catch_all() {
            return !claims.iter().any(|claim| claim.matches(path)) && self.could_be_field(rule, path);
        }
        if pattern.is_literal() || !rule.optional {
            return true;
        }
        let is_unreadable = self.container.describe(path).is_err();
        is_unreadable || self.could_be_field(rule, path)
    }

    /// The path of a field in the file's first sample.
    pub(super) fn find_in_first_sample(&self, field: usize) -> Option<String> {
        if !self.layout.is_nested {
            return self.find_field(field).ok()?;
        }
        let patterns = &self.layout.fields[field].path;
        self.leaf_paths().ok()?.into_iter().find(|path| Pattern::any_matches(patterns, path))
    }

    /// The shape of one sample's part of the array at `path`.
    pub(super) fn sample_shape(&self, path: &str) -> Option<Vec<u64>> {
        let shape = self.container.describe(path).ok()?.shape;
        if self.layout.has_rows { Some(shape.get(1..)?.to_vec()) } else { Some(shape) }
    }

    /// Whether the array at `path` has a type and a number of axes that the field of `rule` could have.
    pub(super) fn could_be_field(&self, rule: &FieldRule, path: &str) -> bool {
        let Ok(array) = self.container.describe(path) else { return false };
        let Some(shape) = self.sample_shape(path) else { return false };
        let is_spatial = rule.meaning.role.is_spatial();
        let is_column = self.layout.has_rows && shape.iter().all(|&len| len == 1);
        let fits_rank = if rule.axes.is_empty() {
            shape.len() >= 2 || rule.guesses_role || !is_spatial
        } else {
            rule.axes.iter().any(|axes| axes.len() == shape.len())
        };
        let fits_as_numbers = array.dtype.is_ok() && fits_rank && !is_column;
        fits_as_numbers || (is_spatial && self.holds_pictures(path))
    }

    /// Whether the first sample's part of the array at `path` is an encoded image.
    pub(super) fn holds_pictures(&self, path: &str) -> bool {
        let Ok(description) = self.container.describe(path) else { return false };
        // An array without a numeric dtype may hold byte strings.
        let may_be_bytes = matches!(description.dtype, Ok(DType::Uint8) | Err(_));
        if !may_be_bytes || description.shape.len() > 2 {
            return false;
        }
        let Ok(array) = self.field_array(path) else { return false };
        array.row_count() != Some(0) && array.of_sample(0).is_ok_and(|first| is_encoded_image(&*first))
    }

    /// Whether the whole array at `path` is one encoded image.
    pub(super) fn is_one_picture(&self, path: &str) -> bool {
        matches!(self.container.item(path), Ok(Item::Numbers(numbers)) if is_encoded_image(&*numbers.array))
    }

    /// Opens the array at `path`, as one sample or as rows, whichever the layout has.
    pub(super) fn field_array(&self, path: &str) -> Result<FieldArray> {
        let refuse = |cause: &str| Err(FormatError::unsupported(self.container.display_path(path), cause).into());
        let has_rows = self.layout.has_rows;
        match self.container.item(path)? {
            Item::Other(what) => refuse(&format!("it holds {what}, not numbers")),
            Item::Numbers(numbers) if !has_rows => Ok(FieldArray::Whole(numbers)),
            Item::Numbers(numbers) if numbers.array.info().shape.is_empty() => {
                refuse("it is one number, and has no rows")
            }
            Item::Numbers(numbers) => Ok(FieldArray::Rows(Rows::new(numbers.array))),
            Item::Strings(strings) if !has_rows && strings.shape.iter().any(|&len| len != 1) => {
                refuse("it is a list of texts or images; if each is a sample, set rows = true in a dataset.toml")
            }
            Item::Strings(strings) if has_rows && strings.shape.iter().skip(1).any(|&len| len != 1) => {
                refuse("it has several texts in each row")
            }
            Item::Strings(strings) => Ok(FieldArray::Strings(strings)),
        }
    }

    /// What the attributes that the rule names say of space. Those of the array at `path` are searched first, and then
    /// those of the file's root.
    pub(super) fn space_in_attributes(&self, path: &str, rule: &FieldRule) -> Result<GivenSpace> {
        let mut found = GivenSpace::default();
        if rule.space.attribute_names().next().is_none() {
            return Ok(found);
        }
        for owner in [path, ""] {
            let read = rule.space.read_attributes(&self.container.attributes(owner)?, &mut found);
            read.map_err(|cause| FormatError::damaged(self.container.display_path(owner), cause))?;
            if found.spacing.is_some() && !rule.space.places_field() {
                break;
            }
        }
        Ok(found)
    }

    /// The error for a file that has no array for a field which is not optional.
    pub(super) fn missing_field(&self, field: usize) -> Error {
        let wanted = match self.layout.fields[field].path.first() {
            Some(pattern) if pattern.is_literal() => format!("/{}", pattern.text()),
            _ => "array".into(),
        };
        let contents = match self.leaf_paths() {
            Ok(paths) if paths.is_empty() => "nothing".into(),
            Ok(paths) => abridged(paths.iter().map(|path| format!("/{path}"))),
            Err(error) => return error,
        };
        let name = self.layout.field_name(field);
        let cause = format!(
            "there is no {wanted} for the `{name}` field; the file holds {contents}; set `path` in a dataset.toml"
        );
        Error::NoArray { location: self.container.display_path(""), cause }
    }

    fn ambiguous_field(&self, field: usize, candidates: &[&String]) -> Error {
        let name = self.layout.field_name(field);
        let candidates = abridged(candidates.iter().map(|path| format!("/{path}")));
        let cause = format!(
            "`{name}` could be any of {candidates}; choose with `path` in a dataset.toml, and set rows = true if each \
             row is a sample"
        );
        Error::NoArray { location: self.container.display_path(""), cause }
    }

    /// The error for a field whose path is that of a link, or of something else that is neither an array nor a group.
    fn no_array_at(&self, path: &str) -> Error {
        match self.container.describe(path) {
            // The format's reader knows best why it cannot follow a link.
            Err(error) => error.into(),
            Ok(_) => FormatError::unsupported(self.container.display_path(path), "it is no array").into(),
        }
    }
}

fn is_encoded_image(array: &dyn Array) -> bool {
    matches!(Encoding::of_array(array), Ok(Some(_)))
}

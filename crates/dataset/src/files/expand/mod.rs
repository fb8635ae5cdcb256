//! Completing a layout from its source: making a field for each value of a template, and guessing omitted roles.
//!
//! A template is a field with a capture in its name, such as `mask_{organ}`. Its values come either from the names of
//! files or from the paths within a file.

mod enclosing;

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexMap;
use patchlens_formats::Error as FormatError;

pub(super) use self::enclosing::with_enclosing_folder;
use super::file::{ListedFile, first_fitting};
use super::open_file::Opener;
use crate::layout::{FieldRule, Pattern, as_name};
use crate::{Error, Layout, Result, Role, natural_order};

/// An array that a template finds is taken for an image if two of its axes are this long.
const MIN_IMAGE_SIDE: u64 = 16;

/// An image has at most the axes x, y, z, channels and time.
const MAX_IMAGE_RANK: usize = 5;

/// How many other files are tried if the one that should show a template's fields is damaged.
const MAX_SPARE_FILES: usize = 3;

/// Past this many fields, a template is matching samples rather than their parts.
const MAX_FIELDS: usize = 1024;

/// The fields of a layout whose templates are being replaced.
struct ExpandedFields<'a> {
    original: &'a Layout,
    fields: IndexMap<String, FieldRule>,
}

impl<'a> ExpandedFields<'a> {
    fn new(original: &'a Layout) -> Self {
        Self { original, fields: IndexMap::new() }
    }

    /// Copies a field of the original layout unchanged.
    fn keep(&mut self, name: &str, rule: &FieldRule) {
        self.fields.insert(name.to_owned(), rule.clone());
    }

    /// Adds a field that a template has made. Its name is sanitised, and gets a number if it is already in use.
    fn add(&mut self, wanted_name: &str, rule: FieldRule) -> Result<()> {
        let name = free_name(&as_name(wanted_name), |name| self.is_taken(name));
        let span = rule.files_span.clone();
        self.fields.insert(name, rule);
        if self.fields.len() > MAX_FIELDS {
            let cause = format!("this makes more than the limit of {MAX_FIELDS} fields");
            return Err(self.original.document.error(span, cause).into());
        }
        Ok(())
    }

    fn is_taken(&self, name: &str) -> bool {
        let mut names = self.original.fields.keys().chain(self.fields.keys());
        name == "id" || names.any(|other| other.eq_ignore_ascii_case(name))
    }

    fn into_layout(self) -> Layout {
        Layout { fields: self.fields, ..self.original.clone() }
    }
}

/// Expands the templates whose values are in the names of files. It skips files that a named field matches, and field
/// names that an earlier template has made. It also settles what a leading `.../` stands for.
pub(super) fn expand_file_templates(layout: &Layout, files: &[ListedFile]) -> Result<Layout> {
    let layout = &with_enclosing_folder(layout, files);
    let mut expanded = ExpandedFields::new(layout);
    let mut names_made = HashSet::new();
    for (name, rule) in &layout.fields {
        let capture = match &rule.template {
            Some(capture) if rule.files_capture(capture) => capture,
            _ => {
                expanded.keep(name, rule);
                continue;
            }
        };
        for value in values_in_file_names(layout, &rule.files, capture, files) {
            let field_name = rule.expanded_name(name, &value);
            let is_new = names_made.insert(field_name.clone());
            if is_new {
                expanded.add(&field_name, rule.bound(capture, &value))?;
            }
        }
    }
    Ok(Layout { sidecars: expand_sidecar_templates(layout, files)?, ..expanded.into_layout() })
}

/// The layout's sidecars, with one for each value of a capture in a column's name.
fn expand_sidecar_templates(layout: &Layout, files: &[ListedFile]) -> Result<IndexMap<String, Vec<Pattern>>> {
    let mut sidecars = IndexMap::new();
    for (name, patterns) in &layout.sidecars {
        let placeholder = |capture: &str| format!("{{{capture}}}");
        let mut captures = patterns.iter().flat_map(Pattern::names);
        let Some(capture) = captures.find(|capture| name.contains(&placeholder(capture))) else {
            sidecars.insert(name.clone(), patterns.clone());
            continue;
        };
        for value in values_in_file_names(layout, patterns, capture, files) {
            let column = as_name(&name.replacen(&placeholder(capture), &value, 1));
            let is_taken = |column: &str| {
                let mut names = layout.sidecars.keys().chain(sidecars.keys());
                names.any(|other| other.eq_ignore_ascii_case(column))
            };
            let column = free_name(&column, is_taken);
            sidecars.insert(column, patterns.iter().map(|pattern| pattern.bound(capture, &value)).collect());
            if sidecars.len() > MAX_FIELDS {
                let cause = format!("`{name}` makes more than the limit of {MAX_FIELDS} columns");
                return Err(layout.document.error(0..0, cause).into());
            }
        }
    }
    Ok(sidecars)
}

/// `wanted`, or else that name with the first number that makes it free.
fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    let mut number = 1;
    while is_taken(&name) {
        number += 1;
        name = format!("{wanted}_{number}");
    }
    name
}

/// The values that `capture` of a template's `patterns` has in the files that no named field takes, in natural order.
fn values_in_file_names(layout: &Layout, patterns: &[Pattern], capture: &str, files: &[ListedFile]) -> Vec<String> {
    let mut values = BTreeSet::new();
    for file in files {
        let Some(mut template_match) = file.first_match(patterns) else { continue };
        // A file belongs to the field that gives it the shortest id, and in a tie to a named field.
        let id_len = |captures: &_| layout.id.fill(captures).map_or(0, |id| id.len());
        let own_id_len = id_len(&template_match.captures);
        let named_fields = layout.fields.values().filter(|rule| rule.template.is_none());
        let mut rival_matches = named_fields.filter_map(|rule| file.first_match(&rule.files));
        if rival_matches.all(|rival| id_len(&rival.captures) > own_id_len)
            && let Some(value) = template_match.captures.remove(capture)
        {
            values.insert(value);
        }
    }
    let mut values = Vec::from_iter(values);
    values.sort_by(|a, b| natural_order(a, b));
    values
}

/// An array that belongs to a field already.
#[derive(PartialEq, Eq, Hash)]
struct TakenArray<'a> {
    file: &'a ListedFile,
    path: String,
}

/// Expands the remaining templates, by the paths within the first file that each fits. No array goes to two fields.
pub(super) fn expand_path_templates(layout: &Layout, files: &[ListedFile], opener: &Opener) -> Result<Layout> {
    // A field that `expand_file_templates` made keeps its `template`, so only braces in the name show that a field is
    // still unexpanded.
    let is_unexpanded = |name: &str| name.contains('{');
    let mut expanded = ExpandedFields::new(layout);
    let mut taken = HashSet::new();
    for (name, rule) in &layout.fields {
        let capture = match &rule.template {
            Some(capture) if is_unexpanded(name) => capture,
            _ => {
                expanded.keep(name, rule);
                continue;
            }
        };
        let Some(first) = first_fitting(files, &rule.files) else { continue };
        let mut file = first;
        let mut opened = opener.open_alone(first, layout);
        // A damaged file is reported with its own samples, and the next one can show the fields as well.
        for other in files.iter().filter(|other| *other != first && other.fits(&rule.files)).take(MAX_SPARE_FILES) {
            if !matches!(opened, Err(Error::Format(FormatError::Damaged { .. }))) {
                break;
            }
            if let Ok(sound) = opener.open_alone(other, layout) {
                file = other;
                opened = Ok(sound);
            }
        }
        let open_file = opened?;
        for (other, (other_name, other_rule)) in layout.fields.iter().enumerate() {
            if !is_unexpanded(other_name)
                && file.fits(&other_rule.files)
                && let Some(path) = open_file.find_field(other)?
            {
                taken.insert(TakenArray { file, path });
            }
        }
        for path in open_file.array_paths()? {
            let Some(value) = rule.path.iter().find_map(|pattern| pattern.captures(&path)?.remove(capture)) else {
                continue;
            };
            if !open_file.could_be_field(rule, &path) {
                continue;
            }
            let is_free = taken.insert(TakenArray { file, path: path.clone() });
            if is_free {
                let mut made = rule.clone();
                made.path = vec![Pattern::exact(&path)];
                expanded.add(&rule.expanded_name(name, &value), made)?;
            }
        }
    }
    Ok(expanded.into_layout())
}

/// Gives the role `array` to each field whose role was left out and whose first sample does not look like an image.
///
/// A field that cannot be opened keeps the role `image`. The error is reported later, when the field is used.
pub(super) fn guess_roles(layout: &mut Layout, files: &[ListedFile], opener: &Opener) {
    for field in 0..layout.fields.len() {
        if layout.fields[field].guesses_role && looks_like_image(layout, field, files, opener) == Some(false) {
            layout.fields[field].meaning.role = Role::Array;
        }
    }
}

/// Whether the field's array in the first sample looks like an image. `None` if that array cannot be opened.
fn looks_like_image(layout: &Layout, field: usize, files: &[ListedFile], opener: &Opener) -> Option<bool> {
    let rule = &layout.fields[field];
    let open_file = opener.open_alone(first_fitting(files, &rule.files)?, layout).ok()?;
    let path = open_file.find_in_first_sample(field)?;
    let shape = open_file.sample_shape(&path)?;
    let min_side = if rule.template.is_some() { MIN_IMAGE_SIDE } else { 0 };
    let long_axes = shape.iter().filter(|&&len| len >= min_side).count();
    let has_image_shape = long_axes >= 2 && shape.len() <= MAX_IMAGE_RANK;
    Some(has_image_shape || open_file.holds_pictures(&path))
}

//! One `[fields.NAME]` of a layout: where the field is found, what it means, and what geometry its arrays get.

use std::collections::HashSet;

use patchlens_formats::{NumericArray, shape_text};
use serde::{Deserialize, Serialize};

use super::axes::{check_axes, guess_axes, spatial_rank};
use super::header_space::add_header_space;
use super::name::is_name;
use super::pattern::Pattern;
use super::space_rule::{self, SpaceRule};
use super::words::Words;
use crate::document::{Document, Parsed, Span, Table, unknown};
use crate::labels::parse_encoding;
use crate::{Geometry, Meaning, Role};

const KEYS: &[&str] = &[
    "files",
    "except",
    "path",
    "role",
    "axes",
    "apply_exif",
    "align",
    "classes",
    "class_pairs",
    "classes_from",
    "encoding",
    "colours",
    "packed",
    "invalid",
    "pair",
    "optional",
];

/// The highest id that `class_pairs` may give as a number.
const MAX_PAIRED_ID: i64 = 0xffff;

/// Where one field is found in each sample, and what it is. Each span is where the layout gives that value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FieldRule {
    pub(crate) meaning: Meaning,
    /// Patterns for a file in which the dataset names its own classes.
    pub(crate) classes_from: Vec<Pattern>,
    /// Whether the layout leaves the role to be guessed from the first sample.
    pub(crate) guesses_role: bool,
    /// Whether a sample may lack the field.
    pub(crate) optional: bool,
    /// The capture in the field's name, such as `part` in `mask_{part}`. Such a rule is a template, which makes a field
    /// for each value that the capture has in the source.
    pub(crate) template: Option<String>,
    /// Alternative patterns for the field's file, of which the first that matches is used.
    pub(crate) files: Vec<Pattern>,
    pub(crate) files_span: Span,
    /// Alternative patterns for the array's path within the file.
    pub(crate) path: Vec<Pattern>,
    /// Alternative strings of axis letters, such as `yx` and `zyx`. The first whose length is the array's rank is used.
    pub(crate) axes: Vec<String>,
    axes_span: Span,
    pub(crate) space: SpaceRule,
    /// Whether an image is turned as its EXIF orientation says.
    pub(crate) applies_exif: bool,
}

/// What a file says about one of its arrays, which a rule completes to a [`Geometry`].
pub(crate) struct ArrayMetadata<'a> {
    /// What messages call the array.
    pub(crate) location: &'a str,
    pub(crate) shape: &'a [u64],
    pub(crate) axes: Option<&'a str>,
    /// The array with its header's voxel size and affine, unless the sample is only a part of it.
    pub(crate) numbers: Option<&'a NumericArray>,
}

impl FieldRule {
    pub(super) fn parse(name: &str, table: &Table, words: &Words) -> Parsed<Self> {
        table.allow_only(&[KEYS, space_rule::KEYS].concat())?;
        let axes: Vec<String> = table.list::<String>("axes")?.iter().map(|axes| axes.trim().to_lowercase()).collect();
        let given_role = table.choice("role", &Role::ALL)?;
        let default_role = if axes.iter().any(|axes| spatial_rank(axes) < 2) { Role::Array } else { Role::Image };
        let rule = Self {
            meaning: parse_meaning(table, given_role.unwrap_or(default_role))?,
            classes_from: Pattern::parse_list(table, "classes_from", words)?,
            guesses_role: given_role.is_none() && axes.is_empty(),
            optional: table.get("optional")?.unwrap_or(false),
            template: template_capture(name).map(str::to_owned),
            files: parse_files(table, words)?,
            files_span: table.span_of("files"),
            path: Pattern::parse_list(table, "path", words)?,
            axes,
            axes_span: table.span_of("axes"),
            space: SpaceRule::parse(table, words)?,
            applies_exif: table.get("apply_exif")?.unwrap_or(false),
        };
        rule.check(name, table)?;
        Ok(rule)
    }

    fn check(&self, name: &str, table: &Table) -> Parsed<()> {
        for axes in &self.axes {
            check_axes(axes, self.meaning.role).map_err(|cause| table.error("axes", cause))?;
        }
        if !self.classes_from.is_empty() && self.meaning.role != Role::Labels {
            return Err(table.error("classes_from", "only labels have `classes_from`; add role = \"labels\""));
        }
        let example_name = self.expanded_name(name, "a");
        if !is_name(&example_name) || name == "id" {
            return Err(table.error("", "a field's name must be letters, digits and underscores, and not `id`"));
        }
        if self.files.is_empty() {
            return Err(table.error("files", "`files` is missing; give a pattern such as \"{split}/{id}.h5\""));
        }
        if let Some(capture) = &self.template
            && !self.captures(capture)
        {
            let cause = format!("the field's name has {{{capture}}}, so `files` or `path` must capture it");
            return Err(table.error("files", cause));
        }
        Ok(())
    }

    /// Whether every pattern of `files` captures `name`.
    pub(crate) fn files_capture(&self, name: &str) -> bool {
        is_captured_by_all(&self.files, name)
    }

    /// Whether there are patterns in `path`, and every one captures `name`.
    pub(super) fn path_captures(&self, name: &str) -> bool {
        is_captured_by_all(&self.path, name)
    }

    /// Whether `name` gets a value from the field's file or from the path within it.
    pub(super) fn captures(&self, name: &str) -> bool {
        self.files_capture(name) || self.path_captures(name)
    }

    /// The name of the field that this template makes for `value`. `name` is the template's own, such as `mask_{part}`.
    pub(crate) fn expanded_name(&self, name: &str, value: &str) -> String {
        match &self.template {
            Some(capture) => name.replacen(&format!("{{{capture}}}"), value, 1),
            None => name.to_owned(),
        }
    }

    /// This template, narrowed to the files and paths in which `capture` is `value`.
    pub(crate) fn bound(&self, capture: &str, value: &str) -> Self {
        let bind = |patterns: &[Pattern]| patterns.iter().map(|pattern| pattern.bound(capture, value)).collect();
        Self { files: bind(&self.files), path: bind(&self.path), ..self.clone() }
    }

    /// The geometry of one of the field's arrays: the layout's axes, and what the file's header says of space.
    ///
    /// If the axes do not fit the array, the error points into `layout`.
    pub(crate) fn geometry(&self, layout: &Document, array: &ArrayMetadata) -> Parsed<Geometry> {
        let location = array.location;
        let Some(axes) = self.axes_of(array) else {
            let cause = format!("{location} has the shape {}, {}", shape_text(array.shape), self.advice_on_axes());
            return Err(layout.error(self.axes_span.clone(), cause));
        };
        let mut geometry = Geometry { axes, unit: self.space.unit().map(str::to_owned), ..Geometry::default() };
        if let Some(numbers) = array.numbers {
            add_header_space(&mut geometry, numbers);
        }
        Ok(geometry)
    }

    /// The array's axis letters: from the layout, or else from the file, or else guessed from the shape.
    fn axes_of(&self, array: &ArrayMetadata) -> Option<String> {
        if let Some(given) = self.axes.iter().find(|axes| axes.len() == array.shape.len()) {
            return Some(given.clone());
        }
        if let Some(stated) = array.axes
            && self.meaning.role.is_spatial()
        {
            return Some(stated.to_owned());
        }
        if self.axes.is_empty() { guess_axes(array.shape, self.meaning.role) } else { None }
    }

    /// The end of the error message for an array whose axis letters could not be determined.
    fn advice_on_axes(&self) -> String {
        if self.axes.is_empty() {
            format!(
                "which is no {}; in a dataset.toml, give it role = \"array\", or set rows = true if it has a row for \
                 each sample",
                self.meaning.role.name()
            )
        } else {
            format!("which does not fit axes = \"{}\"; give one letter for each axis", self.axes.join("\" or \""))
        }
    }
}

/// The patterns of `files`, which pass over what those of `except` match.
fn parse_files(table: &Table, words: &Words) -> Parsed<Vec<Pattern>> {
    let exceptions = Pattern::parse_list(table, "except", words)?;
    let patterns = Pattern::parse_list(table, "files", words)?;
    Ok(patterns.into_iter().map(|pattern| pattern.except(&exceptions)).collect())
}

/// The text between the first braces of a field's name.
fn template_capture(name: &str) -> Option<&str> {
    let (_, rest) = name.split_once('{')?;
    let (capture, _) = rest.split_once('}')?;
    Some(capture)
}

fn is_captured_by_all(patterns: &[Pattern], name: &str) -> bool {
    !patterns.is_empty() && patterns.iter().all(|pattern| pattern.has_name(name))
}

fn parse_meaning(table: &Table, role: Role) -> Parsed<Meaning> {
    let mut classes: Vec<String> = table.list("classes")?;
    let background = classes.first().is_some_and(|first| first.eq_ignore_ascii_case("background"));
    if background {
        classes.remove(0);
    }
    let packed = table.get("packed")?.unwrap_or(false);
    let only_for_labels = |key| table.error(key, format!("only labels have `{key}`; add role = \"labels\""));
    if role != Role::Labels && !classes.is_empty() {
        return Err(only_for_labels("classes"));
    }
    let invalid = table.get("invalid")?;
    let pair = table.get("pair")?;
    let mut meaning = Meaning { role, classes, background, packed, invalid, pair, ..Meaning::default() };
    parse_encoding(table, &mut meaning)?;
    meaning.class_pairs = parse_class_pairs(table, &meaning.classes)?;
    if role != Role::Labels && !meaning.class_pairs.is_empty() {
        return Err(only_for_labels("class_pairs"));
    }
    Ok(meaning)
}

fn parse_class_pairs(table: &Table, classes: &[String]) -> Parsed<Vec<[i64; 2]>> {
    let id_of = |class| class_id(class, classes).map_err(|cause| table.error("class_pairs", cause));
    let written: Vec<[toml::Value; 2]> = table.get("class_pairs")?.unwrap_or_default();
    let mut pairs = Vec::new();
    for [left, right] in &written {
        pairs.push([id_of(left)?, id_of(right)?]);
    }
    let distinct_ids: HashSet<&i64> = pairs.as_flattened().iter().collect();
    if distinct_ids.len() < 2 * pairs.len() {
        return Err(table.error("class_pairs", "a class may be in one pair only"));
    }
    Ok(pairs)
}

/// The id of a class that is given by its number or by one of the names in `classes`.
fn class_id(class: &toml::Value, classes: &[String]) -> Result<i64, String> {
    match class {
        toml::Value::Integer(id @ 1..=MAX_PAIRED_ID) => Ok(*id),
        toml::Value::String(name) => match classes.iter().position(|known| known == name) {
            Some(index) => Ok(index as i64 + 1),
            None => Err(unknown("class", name, classes)),
        },
        other => Err(format!("{other} is neither a class's name nor an id from 1 to {MAX_PAIRED_ID}")),
    }
}

//! What a layout says of one field.

use indexmap::IndexMap;
use patchlens_formats::shape_text;

use super::{Layout, Pattern, axes, is_name, patterns};
use crate::document::{Parsed, Span, Table, unknown};
use crate::{Geometry, Meaning, Role};

const KEYS: [&str; 13] = [
    "files",
    "path",
    "role",
    "axes",
    "spacing",
    "unit",
    "spacing_attributes",
    "classes",
    "class_pairs",
    "packed",
    "invalid",
    "pair",
    "optional",
];

/// Where one field is found in each sample, and what it is.
#[derive(Clone, Debug)]
pub(crate) struct FieldRule {
    pub(crate) meaning: Meaning,
    /// Whether the role is left to the look of the first sample.
    pub(crate) guesses_role: bool,
    pub(crate) optional: bool,
    /// The capture in the field's name, if the rule makes a field for each of its values.
    pub(crate) template: Option<String>,
    /// Alternatives, of which the first that matches a file is used.
    pub(crate) files: Vec<Pattern>,
    pub(crate) files_span: Span,
    /// Alternatives for the array's place within the file.
    pub(crate) path: Vec<Pattern>,
    /// Alternatives, told apart by their length.
    pub(crate) axes: Vec<String>,
    pub(crate) axes_span: Span,
    pub(crate) spacing: Option<Vec<f64>>,
    pub(crate) spacing_span: Span,
    pub(crate) unit: Option<String>,
    /// Attributes that may hold the spacing, with their units.
    pub(crate) spacing_attributes: IndexMap<String, String>,
}

impl FieldRule {
    pub(super) fn parse(name: &str, table: &Table) -> Parsed<Self> {
        table.allow(&KEYS)?;
        let axes: Vec<String> = table.list::<String>("axes")?.iter().map(|axes| axes.trim().to_lowercase()).collect();
        let role = table.choice("role", &Role::ALL)?;
        let is_flat = axes.iter().any(|axes| axes.matches(Geometry::is_space).count() < 2);
        let rule = Self {
            meaning: meaning(table, role.unwrap_or(if is_flat { Role::Array } else { Role::Image }))?,
            guesses_role: role.is_none() && axes.is_empty(),
            optional: table.get("optional")?.unwrap_or(false),
            template: name.split_once('{').and_then(|(_, rest)| Some(rest.split_once('}')?.0.to_owned())),
            files: patterns(table, "files")?,
            files_span: table.span_of("files"),
            path: patterns(table, "path")?,
            axes,
            axes_span: table.span_of("axes"),
            spacing: table.get("spacing")?,
            spacing_span: table.span_of("spacing"),
            unit: table.get::<String>("unit")?.map(|unit| axes::unit_name(&unit)),
            spacing_attributes: table.get("spacing_attributes")?.unwrap_or_default(),
        };
        rule.axes
            .iter()
            .try_for_each(|axes| axes::check(axes, rule.meaning.role))
            .map_err(|cause| table.error("axes", cause))?;
        let is_loose = |capture: &&String| !rule.is_by_files(capture) && !rule.is_by_path(capture);
        if !is_name(&rule.name(name, "a")) || name == "id" {
            Err(table.error("", "a field's name must be letters, digits and underscores, and not `id`"))
        } else if rule.files.is_empty() {
            Err(table.error("files", "`files` is missing; give a pattern such as \"{split}/{id}.h5\""))
        } else if let Some(capture) = rule.template.as_ref().filter(is_loose) {
            Err(table
                .error("files", format!("the field's name has {{{capture}}}, so `files` or `path` must capture it")))
        } else if rule.spacing.as_deref().is_some_and(|spacing| !axes::is_spacing(spacing)) {
            Err(table.error("spacing", "`spacing` must be numbers above zero"))
        } else {
            Ok(rule)
        }
    }

    pub(crate) fn is_by_files(&self, capture: &str) -> bool {
        captured_by_all(&self.files, capture)
    }

    pub(crate) fn is_by_path(&self, capture: &str) -> bool {
        captured_by_all(&self.path, capture)
    }

    /// The name of the field that a template makes for `value`.
    pub(crate) fn name(&self, name: &str, value: &str) -> String {
        self.template
            .as_ref()
            .map_or_else(|| name.to_owned(), |capture| name.replacen(&format!("{{{capture}}}"), value, 1))
    }

    /// The geometry of an array of `shape` at `place`. Its file may have its `own_axes`, and a `stated` spacing and unit.
    pub(crate) fn geometry(
        &self,
        layout: &Layout,
        place: &str,
        shape: &[u64],
        own_axes: Option<&str>,
        stated: Option<(Vec<f64>, &str)>,
    ) -> Parsed<Geometry> {
        let given = self.axes.iter().find(|axes| axes.len() == shape.len()).cloned();
        let guessed = || axes::guess(shape, self.meaning.role).filter(|_| self.axes.is_empty());
        let axes = given.or(own_axes.filter(|_| self.meaning.role.is_spatial()).map(str::to_owned)).or_else(guessed);
        let axes = axes.ok_or_else(|| {
            let advice = match self.axes.as_slice() {
                [] => format!("which is no {}; in a dataset.toml, give it role = \"array\", or set rows = true if it has a row for each sample", self.meaning.role.name()),
                given => {
                    format!("which does not fit axes = \"{}\"; give one letter for each axis", given.join("\" or \""))
                }
            };
            layout
                .document
                .error(self.axes_span.clone(), format!("{place} has the shape {}, {advice}", shape_text(shape)))
        })?;
        let rank = axes.matches(Geometry::is_space).count();
        let (spacing, unit) = match (&self.spacing, stated) {
            (Some(spacing), _) if spacing.len() != rank => {
                let message =
                    format!("`spacing` has {} numbers, but {place} has {rank} spatial axes ({axes})", spacing.len());
                return Err(layout.document.error(self.spacing_span.clone(), message));
            }
            (None, Some((spacing, unit))) if spacing.len() == rank && axes::is_spacing(&spacing) => {
                (Some(spacing), Some(axes::unit_name(unit)).filter(|unit| !unit.is_empty()).or(self.unit.clone()))
            }
            (spacing, _) => (spacing.clone(), self.unit.clone()),
        };
        Ok(Geometry { axes, spacing, unit, affine: None })
    }
}

fn captured_by_all(patterns: &[Pattern], capture: &str) -> bool {
    !patterns.is_empty() && patterns.iter().all(|pattern| pattern.names().any(|name| name == capture))
}

fn meaning(table: &Table, role: Role) -> Parsed<Meaning> {
    let mut classes: Vec<String> = table.list("classes")?;
    let background = classes.first().is_some_and(|first| first.eq_ignore_ascii_case("background"));
    classes.drain(..usize::from(background));
    let id = |class: &toml::Value| match class {
        toml::Value::Integer(id @ 1..=0xffff) => Ok(*id),
        toml::Value::String(name) => classes
            .iter()
            .position(|known| known == name)
            .map(|index| index as i64 + 1)
            .ok_or_else(|| unknown("class", name, &classes)),
        other => Err(format!("{other} is neither a class's name nor an id from 1 to 65535")),
    };
    let pairs = table.get::<Vec<[toml::Value; 2]>>("class_pairs")?.unwrap_or_default();
    let class_pairs = pairs.iter().map(|[left, right]| Ok([id(left)?, id(right)?])).collect::<Result<Vec<_>, String>>();
    let class_pairs = class_pairs.map_err(|cause| table.error("class_pairs", cause))?;
    if class_pairs.as_flattened().iter().collect::<std::collections::HashSet<_>>().len() < 2 * class_pairs.len() {
        return Err(table.error("class_pairs", "a class may be in one pair only"));
    }
    let packed = table.get("packed")?.unwrap_or(false);
    let for_labels = [("classes", !classes.is_empty()), ("class_pairs", !class_pairs.is_empty()), ("packed", packed)];
    match for_labels.into_iter().find(|(_, is_given)| *is_given && role != Role::Labels) {
        Some((key, _)) => Err(table.error(key, format!("only labels have `{key}`; add role = \"labels\""))),
        None => Ok(Meaning {
            role,
            classes,
            background,
            class_pairs,
            packed,
            invalid: table.get("invalid")?,
            pair: table.get("pair")?,
        }),
    }
}

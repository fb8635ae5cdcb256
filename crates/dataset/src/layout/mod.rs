//! A layout: the TOML file that says how a source's files become samples.

mod axes;
mod pattern;

use indexmap::IndexMap;
pub(crate) use pattern::{Captures, Pattern};

use crate::document::{Document, Parsed, Span, Table, unknown};
use crate::{Geometry, Meaning, Role};

/// In the order that they are tried.
const BUILT_IN: [(&str, &str); 2] = [
    ("im-seg", include_str!("../../layouts/im-seg.toml")),
    ("hdf5-samples", include_str!("../../layouts/hdf5-samples.toml")),
];

#[derive(Clone, Debug)]
pub struct Layout {
    pub document: Document,
    /// What the layout takes for granted, to tell whoever did not choose it.
    pub(crate) note: Option<String>,
    /// The column whose values must not span splits.
    pub(crate) group: Option<String>,
    pub(crate) id: Pattern,
    pub(crate) fields: IndexMap<String, FieldRule>,
}

/// Where one field is found in each sample, and what it is.
#[derive(Clone, Debug)]
pub(crate) struct FieldRule {
    pub(crate) meaning: Meaning,
    pub(crate) optional: bool,
    /// Alternatives, of which the first that matches a file is used.
    pub(crate) files: Vec<Pattern>,
    pub(crate) files_span: Span,
    /// Alternatives for the array's place within the file.
    pub(crate) path: Vec<Pattern>,
    /// Alternatives, told apart by their length.
    axes: Vec<String>,
    axes_span: Span,
    spacing: Option<Vec<f64>>,
    spacing_span: Span,
    unit: Option<String>,
    /// Attributes that may hold the spacing, with their units.
    pub(crate) spacing_attributes: IndexMap<String, String>,
}

impl Layout {
    pub fn built_in_names() -> Vec<&'static str> {
        BUILT_IN.map(|(name, _)| name).into()
    }

    pub fn built_in(name: &str) -> Option<Self> {
        let (name, text) = BUILT_IN.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(Self::parse(Document::new(name, text)).expect("built-in layouts are tested"))
    }

    pub fn parse(document: Document) -> Parsed<Self> {
        let root = document.root(&["note", "id", "group", "fields"])?;
        let tables = root.table("fields")?.filter(|fields| fields.keys().next().is_some());
        let tables = tables.ok_or_else(|| root.error("fields", "a layout needs a field, such as [fields.image]"))?;
        let id = root.get("id")?.unwrap_or_else(|| "{id}".to_owned());
        let id = Pattern::new(&id).map_err(|cause| root.error("id", cause))?;

        let mut fields = IndexMap::new();
        for name in tables.keys() {
            if !pattern::is_name(name) || name == "id" {
                return Err(tables.error(name, "a field's name must be letters, digits and underscores, and not `id`"));
            }
            let table = tables.table(name)?.expect("the key was just listed");
            let rule = FieldRule::parse(&table)?;
            if let Some(name) =
                id.names().find(|name| !rule.files.iter().all(|files| files.names().any(|other| other == *name)))
            {
                return Err(table
                    .error("files", format!("`files` must contain {{{name}}}, which tells one sample from another")));
            }
            fields.insert(name.to_owned(), rule);
        }

        let layout =
            Self { note: root.get("note")?, group: root.get("group")?, id, fields, document: document.clone() };
        match &layout.group {
            Some(group) if !layout.columns().contains(group) => {
                Err(root.error("group", unknown("column", group, &layout.columns())))
            }
            _ => Ok(layout),
        }
    }

    /// Every name that the patterns capture, other than `id`.
    pub(crate) fn columns(&self) -> Vec<String> {
        let names =
            self.fields.values().flat_map(|rule| &rule.files).flat_map(Pattern::names).filter(|name| *name != "id");
        names.map(str::to_owned).collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

impl FieldRule {
    fn parse(table: &Table) -> Parsed<Self> {
        table.allow(&[
            "files",
            "path",
            "role",
            "axes",
            "spacing",
            "unit",
            "spacing_attributes",
            "classes",
            "optional",
        ])?;
        let patterns = |key: &str| -> Parsed<Vec<Pattern>> {
            table
                .list::<String>(key)?
                .iter()
                .map(|text| Pattern::new(text).map_err(|cause| table.error(key, cause)))
                .collect()
        };
        let meaning =
            Meaning { role: table.choice("role", &Role::ALL)?.unwrap_or_default(), classes: table.list("classes")? };
        let axes: Vec<String> = table.list::<String>("axes")?.iter().map(|axes| axes.trim().to_lowercase()).collect();
        axes.iter().try_for_each(|axes| axes::check(axes, meaning.role)).map_err(|cause| table.error("axes", cause))?;
        let rule = Self {
            optional: table.get("optional")?.unwrap_or(false),
            files: patterns("files")?,
            files_span: table.span_of("files"),
            path: patterns("path")?,
            axes,
            axes_span: table.span_of("axes"),
            spacing: table.get("spacing")?,
            spacing_span: table.span_of("spacing"),
            unit: table.get::<String>("unit")?.map(|unit| axes::unit_name(&unit)),
            spacing_attributes: table.get("spacing_attributes")?.unwrap_or_default(),
            meaning,
        };
        if rule.files.is_empty() {
            Err(table.error("files", "`files` is missing; give a pattern such as \"{split}/{id}.h5\""))
        } else if rule.spacing.as_deref().is_some_and(|spacing| !axes::is_spacing(spacing)) {
            Err(table.error("spacing", "`spacing` must be numbers above zero"))
        } else if !rule.meaning.classes.is_empty() && rule.meaning.role != Role::Labels {
            Err(table.error("classes", "only labels have classes; add role = \"labels\""))
        } else {
            Ok(rule)
        }
    }

    pub(crate) fn guesses_axes(&self) -> bool {
        self.axes.is_empty() && self.meaning.role.is_spatial()
    }

    /// The geometry of an array of `shape` at `place`. `stated` is the spacing and unit that its file gives.
    pub(crate) fn geometry(
        &self,
        layout: &Layout,
        place: &str,
        shape: &[u64],
        stated: Option<(Vec<f64>, &str)>,
    ) -> Parsed<Geometry> {
        let axes = match self.axes.as_slice() {
            [] => axes::guess(shape, self.meaning.role),
            given => given.iter().find(|axes| axes.len() == shape.len()).cloned(),
        };
        let axes = axes.ok_or_else(|| {
            let found = format!("{place} has the shape {}", patchlens_formats::shape_text(shape));
            let advice = match self.axes.as_slice() {
                [] => format!("which is no {}; give it role = \"array\"", self.meaning.role.name()),
                given => {
                    format!("which does not fit axes = \"{}\"; give one letter for each axis", given.join("\" or \""))
                }
            };
            layout.document.error(self.axes_span.clone(), format!("{found}, {advice}"))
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
        Ok(Geometry { axes, spacing, unit })
    }
}

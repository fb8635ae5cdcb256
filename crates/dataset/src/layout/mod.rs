//! A layout: the TOML file that says how a source's files become samples.

mod axes;
mod pattern;
mod rule;

pub use axes::guess as guess_axes;
use indexmap::{IndexMap, IndexSet};
use patchlens_formats::table::Expected;
pub(crate) use pattern::{Captures, Pattern, as_name, is_name};
pub(crate) use rule::FieldRule;

use crate::document::{Document, Parsed, Span, Table, unknown};

macro_rules! built_in {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../layouts/", $name, ".toml")))),*] };
}

/// In the order that they are tried, which is from the particular to the general.
const BUILT_IN: &[(&str, &str)] = built_in![
    "im-seg",
    "image-features",
    "stereo-scenes",
    "projections",
    "image-masks",
    "image-table",
    "stylegan-images",
    "feature-bags",
    "feature-bag",
    "nnunet",
    "decathlon",
    "webdataset",
    "image-folders",
    "ome-zarr",
    "rows",
    "array-samples",
    "nifti-samples"
];

/// In `id`, this stands for a file's path without its extension.
pub(crate) const PATH: &str = "path";

#[derive(Clone, Debug)]
pub struct Layout {
    pub document: Document,
    /// What the layout takes for granted, to tell whoever did not choose it.
    pub(crate) note: Option<String>,
    /// The built-in recipe that suits it.
    pub recipe: Option<String>,
    /// The column whose values must not span splits.
    pub(crate) group: Option<(String, Span)>,
    pub(crate) id: Pattern,
    /// Patterns on the id and on the first file's path, whose captures are columns.
    pub(crate) from_id: Vec<Pattern>,
    pub(crate) from_path: Vec<Pattern>,
    /// Whether it is the paths within a file that tell its samples apart.
    pub(crate) is_nested: bool,
    /// Whether each index along the arrays' first axis is a sample.
    pub(crate) rows: bool,
    pub(crate) fields: IndexMap<String, FieldRule>,
    /// Files of ids. What the pattern captures becomes a column of the samples that a file lists.
    pub(crate) lists: Vec<Pattern>,
    pub(crate) table: Option<TableRule>,
    /// For each column, the small files that hold it.
    pub(crate) sidecars: IndexMap<String, Vec<Pattern>>,
    pub(crate) detect: Detect,
}

#[derive(Clone, Debug)]
pub(crate) struct TableRule {
    pub(crate) files: Vec<Pattern>,
    pub(crate) span: Span,
    pub(crate) keys: Vec<String>,
    pub(crate) optional: bool,
    pub(crate) member: Option<String>,
    pub(crate) header: Vec<String>,
}

/// What a built-in layout asks of a source besides its fields' files.
#[derive(Clone, Debug, Default)]
pub(crate) struct Detect {
    /// Some file must fit one of these.
    pub(crate) files: Vec<Pattern>,
    /// The first sample's file must have an array for each of these. With `rows`, only a lone array must.
    pub(crate) holds: Vec<Pattern>,
    /// Files that were probably not meant as samples, if the first field takes them.
    pub(crate) doubt: Vec<Pattern>,
    /// With `rows`: the arrays that mark a file as one sample, unless it has a column.
    pub(crate) unless: Vec<Pattern>,
}

fn patterns(table: &Table, key: &str) -> Parsed<Vec<Pattern>> {
    table.list::<String>(key)?.iter().map(|text| Pattern::new(text).map_err(|cause| table.error(key, cause))).collect()
}

impl Layout {
    pub fn built_in_names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|(name, _)| *name).collect()
    }

    pub fn built_in(name: &str) -> Option<Self> {
        let (name, text) = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(Self::parse(Document::new(name, text)).expect("built-in layouts are tested"))
    }

    pub fn parse(document: Document) -> Parsed<Self> {
        let root = document.root(&[
            "note",
            "recipe",
            "id",
            "from_id",
            "from_path",
            "group",
            "ome-zarr",
            "rows",
            "lists",
            "table",
            "columns",
            "detect",
            "fields",
        ])?;
        let id = root.get("id")?.unwrap_or_else(|| "{id}".to_owned());
        let (id, rows) =
            (Pattern::new(&id).map_err(|cause| root.error("id", cause))?, root.get("rows")?.unwrap_or(false));
        let names_samples =
            |files: &[Pattern], table: &Table, key: &str| {
                let is_captured =
                    |name: &&str| *name == PATH || files.iter().all(|files| files.names().any(|other| other == *name));
                match id.names().find(|name| !is_captured(name)) {
                    Some(name) if !rows => Err(table
                        .error(key, format!("`{key}` must contain {{{name}}}, which tells one sample from another"))),
                    _ => Ok(()),
                }
            };

        let tables = root.table("fields")?.filter(|fields| fields.keys().next().is_some());
        let tables = tables.ok_or_else(|| root.error("fields", "a layout needs a field, such as [fields.image]"))?;
        let (mut fields, mut is_nested) = (IndexMap::new(), false);
        for name in tables.keys() {
            let table = tables.table(name)?.expect("the key was just listed");
            let rule = FieldRule::parse(name, &table)?;
            let is_inside = |name: &str| !rule.is_by_files(name) && rule.is_by_path(name);
            is_nested |= fields.is_empty() && !rows && id.names().any(is_inside);
            if !is_nested {
                names_samples(&rule.files, &table, "files")?;
            } else if let Some(name) = id.names().find(|name| !rule.is_by_files(name) && !rule.is_by_path(name)) {
                return Err(table.error("path", format!("`path` must contain {{{name}}}, as the first field's does")));
            }
            fields.insert(name.to_owned(), rule);
        }
        for name in tables.keys() {
            let Some(twin) = fields[name].meaning.pair.clone() else { continue };
            let (known, table) = (
                Vec::from_iter(tables.keys().filter(|other| *other != name)),
                tables.table(name)?.expect("it was listed"),
            );
            match fields
                .get_mut(&twin)
                .filter(|_| twin != name)
                .map(|rule| rule.meaning.pair.get_or_insert_with(|| name.into()))
            {
                Some(back) if back == name => {}
                Some(other) => return Err(table.error("pair", format!("`{twin}` is paired with `{other}` already"))),
                None => return Err(table.error("pair", unknown("field", &twin, &known))),
            }
        }

        let mut sidecars = IndexMap::new();
        if let Some(columns) = root.table("columns")? {
            for name in columns.keys() {
                let files = patterns(&columns, name)?;
                names_samples(&files, &columns, name)?;
                sidecars.insert(name.to_owned(), files);
            }
        }
        let lists = patterns(&root, "lists")?;
        if lists.iter().any(|list| list.names().next().is_none()) {
            return Err(root.error("lists", "`lists` must capture a column, as \"{split}.txt\" does"));
        }
        Ok(Self {
            note: root.get("note")?,
            recipe: root.get("recipe")?,
            group: root.get("group")?.map(|group| (group, root.span_of("group"))),
            from_id: patterns(&root, "from_id")?,
            from_path: patterns(&root, "from_path")?,
            is_nested,
            table: root.table("table")?.map(|table| TableRule::parse(&table)).transpose()?,
            detect: root.table("detect")?.map(|table| Detect::parse(&table)).transpose()?.unwrap_or_default(),
            document: document.clone(),
            id,
            rows,
            fields,
            lists,
            sidecars,
        })
    }

    /// Every name that the fields' patterns capture, other than `id`.
    pub(crate) fn columns(&self) -> Vec<String> {
        let names = self.fields.values().flat_map(|rule| &rule.files).flat_map(Pattern::names);
        names.filter(|name| *name != "id").map(str::to_owned).collect::<IndexSet<_>>().into_iter().collect()
    }

    pub(crate) fn field(&self, field: usize) -> (&str, &FieldRule) {
        let (name, rule) = self.fields.get_index(field).expect("a field of the layout");
        (name, rule)
    }
}

impl TableRule {
    pub(crate) fn expected(&self) -> Expected<'_> {
        Expected { keys: &self.keys, member: self.member.as_deref(), header: &self.header }
    }

    fn parse(table: &Table) -> Parsed<Self> {
        table.allow(&["files", "key", "optional", "member", "header"])?;
        let (files, mut keys) = (patterns(table, "files")?, table.list("key")?);
        if files.is_empty() {
            return Err(table.error("files", "`files` is missing; give the table's name, such as \"labels.csv\""));
        }
        if keys.is_empty() {
            keys = vec!["id".into(), "file_name".into()];
        }
        let (optional, member, header) =
            (table.get("optional")?.unwrap_or(false), table.get("member")?, table.list("header")?);
        Ok(Self { files, span: table.span_of("files"), keys, optional, member, header })
    }
}

impl Detect {
    fn parse(table: &Table) -> Parsed<Self> {
        table.allow(&["files", "holds", "doubt", "unless"])?;
        Ok(Self {
            files: patterns(table, "files")?,
            holds: patterns(table, "holds")?,
            doubt: patterns(table, "doubt")?,
            unless: patterns(table, "unless")?,
        })
    }
}

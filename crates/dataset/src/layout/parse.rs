//! Reading a [`Layout`] from its TOML document, and checking that its parts agree with each other.

use indexmap::IndexMap;

use super::definition::{DetectionRule, GroupColumn, UnlabelledRule};
use super::words::Words;
use super::{FieldRule, Layout, PATH_CAPTURE, Pattern, TableRule};
use crate::AlignBy;
use crate::document::{Document, Parsed, Table, unknown};

const KEYS: &[&str] = &[
    "note",
    "align",
    "recipe",
    "id",
    "from_id",
    "from_path",
    "group",
    "split_words",
    "unlabelled",
    "words",
    "rows",
    "ome",
    "lists",
    "table",
    "columns",
    "detect",
    "fields",
];

/// The names that a table's key column may have, if the layout gives none.
const DEFAULT_TABLE_KEYS: [&str; 2] = ["id", "file_name"];

impl Layout {
    pub fn parse(document: Document) -> Parsed<Self> {
        let root = document.root(KEYS)?;
        let words = Words::parse(&root)?;
        let naming = SampleNaming::parse(&root)?;
        let Fields { rules, is_nested } = parse_fields(&root, &naming, &words)?;
        let sidecars = parse_sidecars(&root, &naming, &words)?;
        let lists = Pattern::parse_list(&root, "lists", &words)?;
        if lists.iter().any(|list| list.names().next().is_none()) {
            return Err(root.error("lists", "`lists` must capture a column, as \"{split}.txt\" does"));
        }
        let is_ome = root.get("ome")?.unwrap_or(false);
        if is_ome && (naming.has_rows || is_nested) {
            return Err(root.error("ome", "with `ome`, the samples cannot also be rows, or be captured by `path`"));
        }
        Ok(Self {
            note: root.get("note")?,
            recipe: root.get("recipe")?,
            group: root.get("group")?.map(|name| GroupColumn { name, span: root.span_of("group") }),
            from_id: Pattern::parse_list(&root, "from_id", &words)?,
            from_path: Pattern::parse_list(&root, "from_path", &words)?,
            table: parse_table_rule(&root, &words)?,
            detect: parse_detection_rule(&root, &words)?,
            split_words: Pattern::parse_list(&root, "split_words", &words)?,
            unlabelled: parse_unlabelled_rule(&root, &rules, &words)?,
            document: document.clone(),
            id: naming.id,
            has_rows: naming.has_rows,
            is_nested,
            is_ome,
            fields: rules,
            lists,
            sidecars,
        })
    }
}

/// How a layout tells its samples apart.
struct SampleNaming {
    id: Pattern,
    has_rows: bool,
}

impl SampleNaming {
    fn parse(root: &Table) -> Parsed<Self> {
        let id: String = root.get("id")?.unwrap_or_else(|| "{id}".to_owned());
        let id = Pattern::new(&id).map_err(|cause| root.error("id", cause))?;
        Ok(Self { id, has_rows: root.get("rows")?.unwrap_or(false) })
    }

    /// Fails unless each of `patterns` captures every name that the id is built from. The error points at `key` in
    /// `table`.
    fn require_id_in(&self, patterns: &[Pattern], table: &Table, key: &str) -> Parsed<()> {
        if self.has_rows {
            return Ok(());
        }
        for name in self.id.names() {
            if name != PATH_CAPTURE && !patterns.iter().all(|pattern| pattern.has_name(name)) {
                let cause = format!("`{key}` must contain {{{name}}}, which tells one sample from another");
                return Err(table.error(key, cause));
            }
        }
        Ok(())
    }

    /// Whether a part of the id comes from the paths within the files of `rule`, and not from the files' names.
    fn is_nested_in(&self, rule: &FieldRule) -> bool {
        !self.has_rows && self.id.names().any(|name| !rule.files_capture(name) && rule.path_captures(name))
    }
}

/// What a layout's `[fields]` say.
struct Fields {
    rules: IndexMap<String, FieldRule>,
    is_nested: bool,
}

fn parse_fields(root: &Table, naming: &SampleNaming, words: &Words) -> Parsed<Fields> {
    let fields_table = match root.table("fields")? {
        Some(table) if table.keys().next().is_some() => table,
        _ => return Err(root.error("fields", "a layout needs a field, such as [fields.image]")),
    };
    let align = root.choice("align", &AlignBy::ALL)?.unwrap_or_default();
    let mut rules = IndexMap::new();
    let mut tables = Vec::new();
    let mut is_nested = false;
    for name in fields_table.keys() {
        let table = fields_table.table(name)?.expect("the key was just listed");
        let mut rule = FieldRule::parse(name, &table, words)?;
        rule.meaning.align = table.choice("align", &AlignBy::ALL)?.unwrap_or(align);
        // In a nested layout, a file holds many samples under different paths. The first field decides whether the
        // layout is nested, and the others must agree.
        if rules.is_empty() {
            is_nested = naming.is_nested_in(&rule);
        }
        if !is_nested {
            naming.require_id_in(&rule.files, &table, "files")?;
        } else if let Some(name) = naming.id.names().find(|name| !rule.captures(name)) {
            return Err(table.error("path", format!("`path` must contain {{{name}}}, as the first field's does")));
        }
        rules.insert(name.to_owned(), rule);
        tables.push(table);
    }
    for (name, table) in fields_table.keys().zip(&tables) {
        complete_pair(&mut rules, name).map_err(|cause| table.error("pair", cause))?;
    }
    Ok(Fields { rules, is_nested })
}

/// If the field `name` has a `pair`, sets that partner's `pair` to `name`, so that a layout need state it only once.
fn complete_pair(rules: &mut IndexMap<String, FieldRule>, name: &str) -> Result<(), String> {
    let Some(partner) = rules[name].meaning.pair.clone() else { return Ok(()) };
    if partner == name || !rules.contains_key(&partner) {
        let other_fields: Vec<&String> = rules.keys().filter(|other| *other != name).collect();
        return Err(unknown("field", &partner, &other_fields));
    }
    let partners_pair = rules[&partner].meaning.pair.get_or_insert_with(|| name.to_owned());
    if partners_pair != name {
        return Err(format!("`{partner}` is paired with `{partners_pair}` already"));
    }
    Ok(())
}

fn parse_sidecars(root: &Table, naming: &SampleNaming, words: &Words) -> Parsed<IndexMap<String, Vec<Pattern>>> {
    let mut sidecars = IndexMap::new();
    if let Some(columns) = root.table("columns")? {
        for name in columns.keys() {
            let files = Pattern::parse_list(&columns, name, words)?;
            naming.require_id_in(&files, &columns, name)?;
            sidecars.insert(name.to_owned(), files);
        }
    }
    Ok(sidecars)
}

fn parse_table_rule(root: &Table, words: &Words) -> Parsed<Option<TableRule>> {
    let Some(table) = root.table("table")? else { return Ok(None) };
    table.allow_only(&["files", "key", "optional", "member", "header"])?;
    let files = Pattern::parse_list(&table, "files", words)?;
    let mut keys = table.list("key")?;
    if files.is_empty() {
        return Err(table.error("files", "`files` is missing; give the table's name, such as \"labels.csv\""));
    }
    if keys.is_empty() {
        keys = DEFAULT_TABLE_KEYS.map(String::from).into();
    }
    Ok(Some(TableRule {
        files,
        files_span: table.span_of("files"),
        keys,
        optional: table.get("optional")?.unwrap_or(false),
        member: table.get("member")?,
        header: table.list("header")?,
    }))
}

fn parse_unlabelled_rule(
    root: &Table,
    fields: &IndexMap<String, FieldRule>,
    words: &Words,
) -> Parsed<Option<UnlabelledRule>> {
    let Some(table) = root.table("unlabelled")? else { return Ok(None) };
    table.allow_only(&["field", "splits", "files"])?;
    let field: String = table.require("field")?;
    let named_fields: Vec<&String> = fields.keys().filter(|name| fields[*name].template.is_none()).collect();
    if !named_fields.contains(&&field) {
        return Err(table.error("field", unknown("field", &field, &named_fields)));
    }
    Ok(Some(UnlabelledRule {
        field,
        splits: Pattern::parse_list(&table, "splits", words)?,
        files: Pattern::parse_list(&table, "files", words)?,
    }))
}

fn parse_detection_rule(root: &Table, words: &Words) -> Parsed<DetectionRule> {
    let Some(table) = root.table("detect")? else { return Ok(DetectionRule::default()) };
    table.allow_only(&[
        "files",
        "without",
        "most",
        "paired",
        "max_files",
        "holds",
        "doubt",
        "doubt_unless",
        "unless",
    ])?;
    Ok(DetectionRule {
        files: Pattern::parse_list(&table, "files", words)?,
        without: Pattern::parse_list(&table, "without", words)?,
        most: Pattern::parse_list(&table, "most", words)?,
        paired: table.get("paired")?,
        max_files: table.get("max_files")?,
        doubt_unless: Pattern::parse_list(&table, "doubt_unless", words)?,
        holds: Pattern::parse_list(&table, "holds", words)?,
        doubt: Pattern::parse_list(&table, "doubt", words)?,
        unless: Pattern::parse_list(&table, "unless", words)?,
    })
}

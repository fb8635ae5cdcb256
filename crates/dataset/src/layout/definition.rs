//! What a parsed layout holds: a rule for each field, and the patterns that give samples their ids and columns.
//!
//! A pattern is a path such as `{split}/{id}.h5`. The text that a `{name}` matches is called a *capture*.

use indexmap::{IndexMap, IndexSet};
use patchlens_formats::table::ExpectedTable;
use serde::{Deserialize, Serialize};

use super::{FieldRule, Pattern};
use crate::document::{Document, Span};

/// The name of the layout that a source carries with it.
pub const LAYOUT_FILE: &str = "dataset.toml";

/// In a layout's `id`, `{path}` is replaced by a file's path without its extension.
pub(crate) const PATH_CAPTURE: &str = "path";

/// The rules by which a source's files become samples.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    /// The text that the layout was parsed from.
    pub document: Document,
    /// What the layout takes for granted. A user who did not choose the layout is told this.
    pub(crate) note: Option<String>,
    /// The built-in recipe that suits the layout.
    pub recipe: Option<String>,
    pub(crate) group: Option<GroupColumn>,
    /// The pattern that makes a sample's id from what its files' patterns captured.
    pub(crate) id: Pattern,
    /// Patterns on a sample's id, whose captures become columns.
    pub(crate) from_id: Vec<Pattern>,
    /// Patterns on the path of a sample's first file, whose captures become columns.
    pub(crate) from_path: Vec<Pattern>,
    /// Whether a file holds many samples, which the paths within it tell apart.
    pub(crate) is_nested: bool,
    /// Whether a file holds many samples, one at each index along the first axis of its arrays.
    pub(crate) has_rows: bool,
    /// Whether each image that a file's OME-Zarr metadata describes is a sample, from whose group the paths start.
    pub(crate) is_ome: bool,
    /// The rule of each field, by its name. There is at least one.
    pub(crate) fields: IndexMap<String, FieldRule>,
    /// Patterns for files of ids. What a pattern captures becomes a column of the samples that the file lists.
    pub(crate) lists: Vec<Pattern>,
    pub(crate) table: Option<TableRule>,
    /// For each column that has sidecars, their patterns. A sidecar is a small file with one sample's value.
    pub(crate) sidecars: IndexMap<String, Vec<Pattern>>,
    /// Patterns for a word that names a split, which is looked for in the names of folders and files.
    pub(crate) split_words: Vec<Pattern>,
    pub(crate) unlabelled: Option<UnlabelledRule>,
    pub(crate) detect: DetectionRule,
}

/// A layout's `[unlabelled]`: which samples may be without their labels on purpose, as a whole split always may.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct UnlabelledRule {
    /// The field that such samples lack.
    pub(crate) field: String,
    /// Patterns for the splits in which any sample may lack the field.
    pub(crate) splits: Vec<Pattern>,
    /// Patterns for the first file of a sample that may lack the field.
    pub(crate) files: Vec<Pattern>,
}

/// The column, such as the patient, in which no value may occur in more than one split.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GroupColumn {
    pub(crate) name: String,
    /// Where the layout names the column.
    pub(crate) span: Span,
}

/// A layout's `[table]`: a CSV or JSON file with a row for each sample.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableRule {
    pub(crate) files: Vec<Pattern>,
    pub(crate) files_span: Span,
    /// Alternative names for the key column, which says which sample a row describes.
    pub(crate) keys: Vec<String>,
    /// Whether the source may lack the table.
    pub(crate) optional: bool,
    /// The member of a JSON object that holds the rows.
    pub(crate) member: Option<String>,
    /// The names of the columns, for a table that does not give them itself.
    pub(crate) header: Vec<String>,
}

/// A layout's `[detect]`: what a built-in layout asks of a source besides its fields' files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct DetectionRule {
    /// Some file must fit one of these.
    pub(crate) files: Vec<Pattern>,
    /// No file may fit one of these.
    pub(crate) without: Vec<Pattern>,
    /// More than half of the first field's files must fit one of these.
    pub(crate) most: Vec<Pattern>,
    /// For a layout whose labels are optional, the least share of the samples that must have some. Splits without any
    /// labels do not count.
    pub(crate) paired: Option<f64>,
    /// At most this many files may fit the fields.
    pub(crate) max_files: Option<usize>,
    /// Each of these must match an array in one of the first few files. With `rows`, they matter only for a file that
    /// has a single array and no column, and that array must match one of them.
    pub(crate) holds: Vec<Pattern>,
    /// Patterns for files that were probably not meant as samples, such as masks. The user gets a note if the first
    /// field takes any.
    pub(crate) doubt: Vec<Pattern>,
    /// Patterns for files that lay the doubt to rest, as a class `without_mask` does for a class `with_mask`.
    pub(crate) doubt_unless: Vec<Pattern>,
    /// With `rows`, a file with an array that matches one of these is taken for a single sample, unless it also has a
    /// column, which is an array with one value in each row.
    pub(crate) unless: Vec<Pattern>,
}

impl Layout {
    /// Every name that the patterns of the fields' files capture, other than `id`.
    pub(crate) fn captured_columns(&self) -> Vec<String> {
        let patterns = self.fields.values().flat_map(|rule| &rule.files);
        let names: IndexSet<&str> = patterns.flat_map(Pattern::names).filter(|name| *name != "id").collect();
        names.into_iter().map(str::to_owned).collect()
    }

    /// The name of the field with this number.
    pub(crate) fn field_name(&self, field: usize) -> &str {
        let (name, _) = self.fields.get_index(field).expect("a field of the layout");
        name
    }

    /// The rule of the first field, whose files represent the samples in detection and in messages.
    pub(crate) fn first_field(&self) -> &FieldRule {
        &self.fields[0]
    }

    /// Whether a pattern of `from_id` matches this id. For example, one may capture a split from the id of `train.h5`.
    pub(crate) fn takes_columns_from(&self, id: &str) -> bool {
        Pattern::any_matches(&self.from_id, id)
    }
}

impl TableRule {
    /// What the reader of tables needs to know of this one.
    pub(crate) fn expected(&self) -> ExpectedTable<'_> {
        ExpectedTable { keys: &self.keys, member: self.member.as_deref(), header: &self.header }
    }
}

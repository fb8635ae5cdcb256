//! A dataset seen as a table: the [`Schema`] names its fields and columns, and an [`Entry`] is one sample's row.

use indexmap::IndexMap;
use patchlens_compute::DType;
use serde::{Deserialize, Serialize};

use crate::{Meaning, Role};

/// The column that says whether a sample is for training, validation or testing.
pub(crate) const SPLIT_COLUMN: &str = "split";

/// The cells of a [presence column](Schema::presence_column) for a sample that has the field, and for one that lacks it.
pub(crate) const PRESENT: &str = "yes";
pub(crate) const ABSENT: &str = "no";

/// The name of the column that says which samples have `field`. `is_taken` tells whether a table has a column with a
/// name, in which case another is chosen.
pub(crate) fn presence_column_name(field: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let name = format!("has_{field}");
    if is_taken(&name) { name + "_file" } else { name }
}

/// What all the samples of a dataset share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The arrays that a sample may have, by name.
    pub fields: IndexMap<String, Meaning>,
    /// The names of the columns, in the order of [`Entry::columns`].
    pub columns: Vec<String>,
    /// The columns whose text is numbers, with their dtype in a batch. An empty cell is NaN.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub numbers: IndexMap<String, DType>,
    /// In a store, the unit that its source's samples were converted to. The store may lack the sample that set it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

impl Schema {
    /// The number of the column with this name, in any letter case.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.eq_ignore_ascii_case(name))
    }

    /// The name of the first field of labels that is no prediction.
    pub fn truth(&self) -> Option<&str> {
        self.fields.iter().find(|(_, meaning)| meaning.is_data(Role::Labels)).map(|(name, _)| name.as_str())
    }

    /// The name of the field that a model made. Labels come before probabilities.
    pub fn prediction(&self) -> Option<&str> {
        let predicted = self.fields.iter().filter(|(_, meaning)| meaning.predicted);
        predicted.min_by_key(|(_, meaning)| meaning.is_probabilities()).map(|(name, _)| name.as_str())
    }

    /// The number of the column that says which samples have `field`. A layout's `[unlabelled]` makes one.
    pub fn presence_column(&self, field: &str) -> Option<usize> {
        self.column(&presence_column_name(field, |_| true)).or(self.column(&presence_column_name(field, |_| false)))
    }

    /// If the sample with this entry is marked as lacking `field`, the condition that selects the samples which have it.
    pub fn condition_for_field(&self, entry: &Entry, field: &str) -> Option<String> {
        let column = self.presence_column(field).filter(|&column| entry.columns[column] == ABSENT)?;
        Some(format!("{}={PRESENT}", self.columns[column]))
    }

    /// Whether the column with this number holds numbers.
    pub fn is_numeric(&self, column: usize) -> bool {
        self.numbers.contains_key(&self.columns[column])
    }
}

/// A sample's id, and its value in each of the schema's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: String,
    pub columns: Vec<String>,
}

impl Entry {
    /// Marks the sample as having `field`, if `schema` has a column for that and the entry says nothing yet.
    pub fn mark_present(&mut self, schema: &Schema, field: &str) {
        if let Some(column) = schema.presence_column(field)
            && self.columns[column].is_empty()
        {
            PRESENT.clone_into(&mut self.columns[column]);
        }
    }

    /// This entry of the schema `from`, with the columns of the schema `to`. A column that `from` lacks is empty.
    #[must_use]
    pub fn converted(&self, from: &Schema, to: &Schema) -> Self {
        if from.columns == to.columns {
            return self.clone();
        }
        let cell = |name: &String| match from.column(name) {
            Some(column) => self.columns[column].clone(),
            None => String::new(),
        };
        Self { id: self.id.clone(), columns: to.columns.iter().map(cell).collect() }
    }
}

//! A dataset seen as a table: the [`Schema`] names its fields and columns, and an [`Entry`] is one sample's row.

use indexmap::IndexMap;
use patchlens_compute::DType;
use serde::{Deserialize, Serialize};

use crate::Meaning;

/// The column that says whether a sample is for training, validation or testing.
pub(crate) const SPLIT_COLUMN: &str = "split";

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
}

impl Schema {
    /// The number of the column with this name, in any letter case.
    pub fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.eq_ignore_ascii_case(name))
    }

    /// Whether the column with this number holds numbers.
    pub(crate) fn is_numeric(&self, column: usize) -> bool {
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

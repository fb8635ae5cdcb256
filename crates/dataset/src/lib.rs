//! Samples: how a source's files become them, and how a store gives them back.
//!
//! A [`Dataset`] is a list of samples, each with an id, text columns and lazy [`Field`]s. [`Files`] makes one
//! from a source and a [`Layout`], and [`store::Store`] from what `pack` wrote. This crate knows nothing of
//! recipes, nor of any particular dataset: the built-in layouts are TOML files.

mod cache;
mod categories;
mod description;
pub mod document;
mod error;
mod field;
mod files;
mod filter;
pub mod health;
mod layout;
mod lookup;
mod spelling;
pub mod statistics;
pub mod store;
pub mod table;

use std::sync::Arc;

use categories::Categories;
pub use description::{Description, FieldDescription, Form};
pub use error::{Error, Result};
pub use field::{Field, Geometry, Level, Meaning, Role};
pub use files::{Files, LAYOUT_FILE, LayoutChoice, LeftOut, Origin, folder_hash};
#[expect(deprecated)]
pub use filter::select;
pub use filter::{Comparison, Condition, IdList, ListEffect, Selected, select_new};
pub use layout::{Layout, guess_axes};
pub use patchlens_formats::natural_order;

/// What all the samples of a dataset share.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Schema {
    pub fields: indexmap::IndexMap<String, Meaning>,
    pub columns: Vec<String>,
    /// The columns whose text is numbers, with their dtype in a batch. An empty cell is NaN.
    #[serde(default, skip_serializing_if = "indexmap::IndexMap::is_empty")]
    pub numbers: indexmap::IndexMap<String, patchlens_compute::DType>,
}

impl Schema {
    /// The number of a column, in any letter case.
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
    /// The same with the columns of another schema, which are empty where it has none.
    #[must_use]
    pub fn moved(&self, from: &Schema, to: &Schema) -> Self {
        if from.columns == to.columns {
            return self.clone();
        }
        let cell = |name: &String| from.column(name).map_or_else(String::new, |column| self.columns[column].clone());
        Self { id: self.id.clone(), columns: to.columns.iter().map(cell).collect() }
    }
}

/// Samples are numbered from zero, in natural order of their ids.
pub trait Dataset: Send + Sync {
    /// What messages call the dataset.
    fn name(&self) -> String;

    fn schema(&self) -> &Schema;

    fn sample_count(&self) -> usize;

    fn entry(&self, sample: usize) -> Result<Entry>;

    /// Opens one field, reading only metadata. `None` is an optional field that this sample does not have.
    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>>;

    /// The distinct values of a column, sorted as Python sorts them. The first call reads every entry.
    fn categories(&self, column: usize) -> Result<Arc<[String]>>;
}

/// The first few of `items`, and how many more there are.
pub fn abridged(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

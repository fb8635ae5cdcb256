//! Samples: how a source's files become them, and how a store gives them back.
//!
//! A [`Dataset`] is a list of samples, each with an id, text columns and lazy [`Field`]s. [`Files`] makes one
//! from a source and a [`Layout`], and [`store::Store`] from what `pack` wrote. This crate knows nothing of
//! recipes, nor of any particular dataset: the built-in layouts are TOML files.

mod cache;
mod description;
mod display;
pub mod document;
mod error;
mod field;
mod files;
mod filter;
mod layout;
pub mod statistics;
pub mod store;

use std::sync::Arc;

pub use description::{Description, FieldDescription, Form};
pub use display::{display_id, display_values, thumbnail, value_text};
pub use error::{Error, Result};
pub use field::{Field, Geometry, Level, Meaning, Role};
pub use files::Files;
pub use filter::{Condition, select};
pub use layout::Layout;

/// What all the samples of a dataset share.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Schema {
    pub fields: indexmap::IndexMap<String, Meaning>,
    pub columns: Vec<String>,
}

/// A sample's id, and its value in each of the schema's columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: String,
    pub columns: Vec<String>,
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

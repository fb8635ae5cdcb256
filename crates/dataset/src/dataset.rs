//! The interface through which samples are read, whether they lie in a source's own files or in a store.

use std::sync::Arc;

use crate::facts::FactCache;
use crate::{Alignment, Entry, Error, Field, Files, Result, Schema};

/// A list of samples, which are numbered from zero in the natural order of their ids.
pub trait Dataset: Send + Sync {
    /// What messages call the dataset.
    fn name(&self) -> String;

    /// The fields and columns that the samples have.
    fn schema(&self) -> &Schema;

    fn sample_count(&self) -> usize;

    /// A sample's id and columns.
    fn entry(&self, sample: usize) -> Result<Entry>;

    /// Opens one field, reading only metadata. `None` is an optional field that this sample does not have.
    ///
    /// The field is on the grid of the sample's first image if it can be placed there, and in the dataset's unit.
    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>>;

    /// As [`Self::field`], but on the field's own grid and in its own unit. This is what a store keeps.
    fn own_field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        self.field(sample, name)
    }

    /// What [`Self::field`] does to align a field.
    fn alignment(&self, _sample: usize, _name: &str) -> Result<Alignment> {
        Ok(Alignment::default())
    }

    /// The distinct values of a column, sorted as Python sorts them. The first call reads every entry.
    fn categories(&self, column: usize) -> Result<Arc<[String]>>;

    /// Where recipes keep the facts that they work out about the samples.
    fn facts(&self) -> &FactCache;

    /// The dataset as [`Files`], if it is read in place.
    fn as_files(&self) -> Option<&Files> {
        None
    }

    /// The id that a sample has in its own source, which decides its random draws. Among several sources it may have a
    /// longer one.
    fn id_in_source<'a>(&self, id: &'a str) -> &'a str {
        id
    }
}

/// The cell of each of `samples` in the column `name`. It is the request's fault if there is no such column.
pub fn column_cells(dataset: &dyn Dataset, samples: &[usize], name: &str) -> Result<Vec<String>> {
    let schema = dataset.schema();
    let Some(column) = schema.column(name) else {
        let known = if schema.columns.is_empty() { "none".into() } else { schema.columns.join(", ") };
        return Err(Error::Filter {
            condition: name.into(),
            cause: format!("no such column; the dataset has {known}"),
        });
    };
    samples.iter().map(|&sample| Ok(dataset.entry(sample)?.columns.swap_remove(column))).collect()
}

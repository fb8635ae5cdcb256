//! The interface through which samples are read, whether they lie in a source's own files or in a store.

use std::sync::Arc;

use crate::facts::FactCache;
use crate::{Entry, Field, Result, Schema};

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
    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>>;

    /// The distinct values of a column, sorted as Python sorts them. The first call reads every entry.
    fn categories(&self, column: usize) -> Result<Arc<[String]>>;

    /// Where recipes keep the facts that they work out about the samples.
    fn facts(&self) -> &FactCache;
}

//! The distinct values of a column. Finding them reads every sample's entry, so each kind of dataset caches them here.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cache::Cache;
use crate::{Dataset, Result};

const CACHED_COLUMNS: usize = 64;

/// The results of [`Dataset::categories`], by the number of the column.
pub(crate) struct CategoryCache(Cache<usize, Arc<[String]>>);

impl Default for CategoryCache {
    fn default() -> Self {
        Self(Cache::new(CACHED_COLUMNS))
    }
}

impl CategoryCache {
    pub(crate) fn get(&self, dataset: &dyn Dataset, column: usize) -> Result<Arc<[String]>> {
        self.0.get_or_open(column, || distinct_values(dataset, column))
    }
}

/// The column's distinct non-empty values, sorted numerically in a column of numbers, and otherwise by code point.
fn distinct_values(dataset: &dyn Dataset, column: usize) -> Result<Arc<[String]>> {
    let mut distinct = BTreeSet::new();
    for sample in 0..dataset.sample_count() {
        distinct.insert(dataset.entry(sample)?.columns.swap_remove(column));
    }
    distinct.remove("");
    let mut values = Vec::from_iter(distinct);
    if dataset.schema().is_numeric(column) {
        let number = |text: &String| text.parse().unwrap_or(f64::NAN);
        values.sort_by(|a, b| f64::total_cmp(&number(a), &number(b)));
    }
    Ok(values.into())
}

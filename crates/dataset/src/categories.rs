//! The distinct values of a column, found once.

use std::sync::Arc;

use crate::Dataset;
use crate::cache::Cache;

/// What [`Dataset::categories`] has found.
pub(crate) struct Categories(Cache<usize, Arc<[String]>>);

impl Default for Categories {
    fn default() -> Self {
        Self(Cache::new(64))
    }
}

impl Categories {
    pub(crate) fn of(&self, dataset: &dyn Dataset, column: usize) -> crate::Result<Arc<[String]>> {
        self.0.get_or_open(column, || {
            let values =
                (0..dataset.sample_count()).map(|sample| Ok(dataset.entry(sample)?.columns.swap_remove(column)));
            let mut values = Vec::from_iter(values.collect::<crate::Result<std::collections::BTreeSet<String>>>()?);
            values.retain(|value| !value.is_empty());
            if dataset.schema().numbers.contains_key(&dataset.schema().columns[column]) {
                let number = |text: &String| text.parse().unwrap_or(f64::NAN);
                values.sort_by(|a, b| f64::total_cmp(&number(a), &number(b)));
            }
            Ok(values.into())
        })
    }
}

//! A few recently opened things, shared between threads.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

use lru::LruCache;

use crate::Dataset;

pub(crate) struct Cache<K, V>(Mutex<LruCache<K, V>>);

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub(crate) fn new(capacity: usize) -> Self {
        Self(Mutex::new(LruCache::new(NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN))))
    }

    /// No lock is held while `open` runs, so two threads may both open one thing.
    pub(crate) fn get_or_open<E>(&self, key: K, open: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        let cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = cache().get(&key) {
            return Ok(value.clone());
        }
        let value = open()?;
        cache().put(key, value.clone());
        Ok(value)
    }
}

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

//! A small cache that threads share. Datasets use it for their most recently opened fields and store segments.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use patchlens_formats::watching_for_outages;

use crate::Result;

/// A map with a fixed number of entries, which drops the least recently used.
pub(crate) struct Cache<K, V> {
    entries: Mutex<LruCache<K, V>>,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub(crate) fn new(capacity: usize) -> Self {
        let capacity = NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN);
        Self { entries: Mutex::new(LruCache::new(capacity)) }
    }

    /// The value of `key`, which `open` makes if it is not in the cache. An error is not cached, and neither is a
    /// value that was made during an outage.
    ///
    /// No lock is held while `open` runs, so two threads may both open the same value.
    pub(crate) fn get_or_open(&self, key: K, open: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = self.lock().get(&key) {
            return Ok(value.clone());
        }
        let value = watching_for_outages(open)?;
        self.lock().put(key, value.clone());
        Ok(value)
    }

    fn lock(&self) -> MutexGuard<'_, LruCache<K, V>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

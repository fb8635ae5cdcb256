//! A few recently opened things, shared between threads.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use lru::LruCache;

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

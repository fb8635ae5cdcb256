//! The facts that have been worked out for a dataset's samples, within a fixed amount of memory.
//!
//! A cache belongs to one opened dataset, which refuses any later version of its files. So a fact never meets other
//! values than it came from. A forked child inherits the cache with the dataset, under the rule for the dataset's other
//! locks: it must open its own if a thread was at work during the fork.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;

const BUDGET_BYTES: usize = if cfg!(target_arch = "wasm32") { 32 << 20 } else { 256 << 20 };

/// What an entry costs besides its fact.
const ENTRY_BYTES: usize = 256;

/// A fact, or the work that has been done towards one.
pub trait CachedFact: Any + Send {
    fn size_bytes(&self) -> usize;
}

type Cell = Arc<Mutex<Option<Box<dyn Any + Send>>>>;

/// Facts by a hash of what they are about. The least recently used are dropped.
pub struct FactCache {
    entries: Mutex<Entries>,
}

struct Entries {
    by_key: LruCache<u128, Entry>,
    size_bytes: usize,
    budget_bytes: usize,
}

struct Entry {
    cell: Cell,
    size_bytes: usize,
}

impl Default for FactCache {
    fn default() -> Self {
        Self::with_budget(BUDGET_BYTES)
    }
}

impl FactCache {
    fn with_budget(budget_bytes: usize) -> Self {
        Self { entries: Mutex::new(Entries { by_key: LruCache::unbounded(), size_bytes: 0, budget_bytes }) }
    }

    /// Lends `work` what is kept under `key`, and keeps what it leaves there. If it panics, nothing is kept.
    ///
    /// Another thread that wants the same key waits meanwhile, and so finds the work done. `work` must not use the cache.
    pub fn update<T: CachedFact, R>(&self, key: u128, work: impl FnOnce(&mut Option<Box<T>>) -> R) -> R {
        let cell = lock(&self.entries).cell(key);
        let mut kept = lock(&cell);
        let mut fact = kept.take().and_then(|fact| fact.downcast().ok());
        let result = work(&mut fact);
        let size_bytes = fact.as_ref().map_or(0, |fact| fact.size_bytes());
        *kept = fact.map(|fact| fact as Box<dyn Any + Send>);
        lock(&self.entries).put(key, Entry { cell: cell.clone(), size_bytes: ENTRY_BYTES + size_bytes });
        result
    }

    /// How much memory the facts take.
    pub fn size_bytes(&self) -> usize {
        lock(&self.entries).size_bytes
    }
}

impl Entries {
    fn cell(&mut self, key: u128) -> Cell {
        if let Some(entry) = self.by_key.get(&key) {
            return entry.cell.clone();
        }
        let cell = Cell::default();
        self.put(key, Entry { cell: cell.clone(), size_bytes: ENTRY_BYTES });
        cell
    }

    /// Adds or replaces an entry, which stays even if it exceeds the budget by itself.
    fn put(&mut self, key: u128, entry: Entry) {
        self.size_bytes += entry.size_bytes;
        if let Some(replaced) = self.by_key.put(key, entry) {
            self.size_bytes -= replaced.size_bytes;
        }
        while self.size_bytes > self.budget_bytes
            && self.by_key.len() > 1
            && let Some((_, dropped)) = self.by_key.pop_lru()
        {
            self.size_bytes -= dropped.size_bytes;
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Bytes(usize);

    impl CachedFact for Bytes {
        fn size_bytes(&self) -> usize {
            self.0
        }
    }

    /// Asks for a fact of this size, and returns whether it was there already.
    fn has(cache: &FactCache, key: u128, size_bytes: usize) -> bool {
        cache.update(key, |fact| fact.replace(Box::new(Bytes(size_bytes))).is_some())
    }

    #[test]
    fn the_least_recently_used_facts_make_room() {
        let cache = FactCache::with_budget(10_000);
        assert_eq!([1, 2, 1, 3, 1, 2].map(|key| has(&cache, key, 4000)), [false, false, true, false, true, false]);
        assert!(cache.size_bytes() <= 10_000);
        assert_eq!([4, 4].map(|key| has(&cache, key, 50_000)), [false, true]);
        assert!(!has(&cache, 2, 4000));
        assert!(cache.size_bytes() <= 10_000);
    }
}

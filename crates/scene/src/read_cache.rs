//! Keeps the arrays that recipes last read. Editing a parameter seldom changes what is read, so the preview then needs
//! neither a fetch nor a decoder.

use std::cell::RefCell;

use lru::LruCache;
use patchlens_compute::Tensor;
use patchlens_formats::Result;

const BUDGET_BYTES: usize = 96 << 20;

/// Decoded arrays, keyed by a hash of the read that produced them.
pub(crate) struct ReadCache(RefCell<LruCache<u64, Tensor>>);

impl Default for ReadCache {
    fn default() -> Self {
        Self(RefCell::new(LruCache::unbounded()))
    }
}

impl ReadCache {
    pub(crate) fn contains(&self, key: u64) -> bool {
        self.0.borrow().contains(&key)
    }

    /// A copy of the array with this key, calling `read` and caching its result on a miss.
    pub(crate) fn get_or_read(&self, key: u64, read: impl FnOnce() -> Result<Tensor>) -> Result<Tensor> {
        let mut tensors = self.0.borrow_mut();
        let tensor = tensors.try_get_or_insert(key, read)?.clone();
        while tensors.iter().map(|(_, tensor)| tensor.bytes().len()).sum::<usize>() > BUDGET_BYTES {
            tensors.pop_lru();
        }
        Ok(tensor)
    }
}

//! The page's cache of bricks, the boxes of voxels that the planes are drawn from.
//!
//! A brick is first wanted, then loading, and then ready or failed. This is the only place that tracks those states,
//! and it keeps the ready bricks within a budget of memory.

use std::collections::{HashMap, HashSet};

use lru::LruCache;
use patchlens_protocol::BrickKey;

/// The most bricks to ask of a worker at once. The worker joins the reads of those that are neighbours in the file.
const MAX_BATCH_BRICKS: u64 = 16;

/// A batch ends early once it reads this much, so that a slow picture appears piece by piece.
const MAX_BATCH_BYTES: u64 = 16 << 20;

/// The bytes charged to every brick on top of its values. A brick of zeros stores no values, so without this the budget
/// would not limit their number.
const OVERHEAD_BYTES: usize = 128;

/// The state of every brick that the page has asked for or wants.
pub struct BrickCache {
    /// The bricks that the present picture needs, most urgent first.
    wanted: Vec<BrickKey>,
    /// The same keys, to look them up quickly.
    wanted_set: HashSet<BrickKey>,
    loading: HashSet<BrickKey>,
    ready: LruCache<BrickKey, Vec<u32>>,
    /// The error message of each brick that could not be read.
    failed: HashMap<BrickKey, String>,
    size_bytes: usize,
    budget_bytes: usize,
}

impl BrickCache {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            wanted: Vec::new(),
            wanted_set: HashSet::new(),
            loading: HashSet::new(),
            ready: LruCache::unbounded(),
            failed: HashMap::new(),
            size_bytes: 0,
            budget_bytes,
        }
    }

    /// Replaces the list of wanted bricks. A missing brick that is no longer on it will not be asked for.
    pub fn want(&mut self, keys: impl IntoIterator<Item = BrickKey>) {
        self.wanted.clear();
        self.wanted_set.clear();
        for key in keys {
            if self.wanted_set.insert(key) {
                self.wanted.push(key);
            }
        }
        for key in self.wanted.iter().rev() {
            self.ready.promote(key);
        }
        self.failed.retain(|key, _| self.wanted_set.contains(key));
    }

    /// Returns the most urgent missing bricks, all of one layer and level, and marks them as loading. `read_bytes` says
    /// how much has to be read for a brick.
    pub fn next_batch(&mut self, read_bytes: impl Fn(&BrickKey) -> u64) -> Option<Vec<BrickKey>> {
        let mut missing = self.wanted.iter().copied().filter(|key| self.is_missing(key)).peekable();
        let first = *missing.peek()?;
        let count = (MAX_BATCH_BYTES / read_bytes(&first).max(1)).clamp(1, MAX_BATCH_BRICKS);
        let differs_only_in_index = |key: &BrickKey| BrickKey { index: first.index, ..*key } == first;
        let batch = Vec::from_iter(missing.take_while(differs_only_in_index).take(count as usize));
        self.loading.extend(&batch);
        Some(batch)
    }

    fn is_missing(&self, key: &BrickKey) -> bool {
        !self.ready.contains(key) && !self.loading.contains(key) && !self.failed.contains_key(key)
    }

    /// If no brick of a batch is wanted any more, forgets that they are loading and returns true, so that the caller
    /// cancels their request.
    pub fn abandon_if_stale(&mut self, batch: &[BrickKey]) -> bool {
        let is_stale = !batch.iter().any(|key| self.wanted_set.contains(key));
        if is_stale {
            self.loading.retain(|key| !batch.contains(key));
        }
        is_stale
    }

    /// Records what a worker answered for a brick: its values, which are empty if all are zero, or an error message.
    pub fn finish(&mut self, key: BrickKey, outcome: Result<Vec<u32>, String>) {
        self.loading.remove(&key);
        match outcome {
            Ok(values) => {
                self.size_bytes += cost_bytes(&values);
                if let Some(replaced) = self.ready.put(key, values) {
                    self.size_bytes -= cost_bytes(&replaced);
                }
            }
            Err(message) => {
                self.failed.insert(key, message);
            }
        }
        self.evict_down_to_budget();
    }

    /// Drops the bricks that were wanted longest ago. One that is wanted now is never dropped, even past the budget.
    fn evict_down_to_budget(&mut self) {
        while self.size_bytes > self.budget_bytes
            && let Some((oldest, values)) = self.ready.peek_lru()
            && !self.wanted_set.contains(oldest)
        {
            self.size_bytes -= cost_bytes(values);
            self.ready.pop_lru();
        }
    }

    /// The values of a brick that is ready. They are empty if all are zero.
    pub fn get(&self, key: &BrickKey) -> Option<&[u32]> {
        self.ready.peek(key).map(Vec::as_slice)
    }

    /// The error message of a brick that could not be read.
    pub fn failure(&self, key: &BrickKey) -> Option<&str> {
        self.failed.get(key).map(String::as_str)
    }

    /// The memory that the ready bricks take.
    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }
}

fn cost_bytes(values: &[u32]) -> usize {
    OVERHEAD_BYTES + size_of_val(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(level: usize, x: u64) -> BrickKey {
        BrickKey { scene: 0, layer: 0, channel: 0, level, index: [x, 0, 0] }
    }

    #[test]
    fn bricks_are_asked_for_once_in_order_and_dropped_when_stale() {
        let mut bricks = BrickCache::new(1 << 20);
        bricks.want([key(2, 0), key(0, 0), key(0, 1), key(2, 0)]);
        assert_eq!(bricks.next_batch(|_| 1).unwrap(), [key(2, 0)]);
        let fine = bricks.next_batch(|_| 1).unwrap();
        assert_eq!((fine.len(), bricks.next_batch(|_| 1)), (2, None));
        assert!(!bricks.abandon_if_stale(&fine));

        bricks.want([key(2, 0)]);
        assert!(bricks.abandon_if_stale(&fine));
        bricks.finish(key(2, 0), Err("lost".into()));
        assert_eq!((bricks.next_batch(|_| 1), bricks.failure(&key(2, 0))), (None, Some("lost")));
        bricks.want([]);
        bricks.want([key(2, 0)]);
        assert_eq!(bricks.next_batch(|_| 1).unwrap(), [key(2, 0)]);
    }

    #[test]
    fn the_budget_evicts_the_least_recent_but_never_the_visible() {
        let mut bricks = BrickCache::new(3 * (4000 + OVERHEAD_BYTES));
        for x in 0..10 {
            bricks.want([key(1, 0), key(0, x)]);
            while let Some(batch) = bricks.next_batch(|_| 1) {
                for key in batch {
                    bricks.finish(key, Ok(vec![1; 1000]));
                }
            }
        }
        let cached: Vec<u64> = (0..10).filter(|&x| bricks.get(&key(0, x)).is_some()).collect();
        assert_eq!((cached, bricks.get(&key(1, 0)).is_some()), (vec![8, 9], true));
        assert!(bricks.size_bytes() <= bricks.budget_bytes);
    }
}

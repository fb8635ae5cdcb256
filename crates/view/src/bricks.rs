//! The one state machine for bricks: wanted, loading, and then ready or failed, within a budget of memory.

use std::collections::{HashMap, HashSet};

use lru::LruCache;

use patchlens_protocol::BrickKey;

/// Bricks asked of a worker at once. It joins the requests of those that are neighbours in the file.
const BATCH: usize = 16;

/// A batch ends early once it reads this much, so that a slow picture appears piece by piece.
const BATCH_BYTES: u64 = 16 << 20;

/// What even a brick of zeros costs, so that their number is bounded too.
const OVERHEAD_BYTES: usize = 128;

pub struct Bricks {
    /// Most urgent first.
    wanted: Vec<BrickKey>,
    is_wanted: HashSet<BrickKey>,
    loading: HashSet<BrickKey>,
    ready: LruCache<BrickKey, Vec<u32>>,
    failed: HashMap<BrickKey, String>,
    size_bytes: usize,
    budget_bytes: usize,
}

impl Bricks {
    pub fn new(budget_bytes: usize) -> Self {
        let (wanted, is_wanted, loading, failed) = Default::default();
        Self { wanted, is_wanted, loading, ready: LruCache::unbounded(), failed, size_bytes: 0, budget_bytes }
    }

    /// Replaces what is wanted. What is not here and is no longer wanted will not be asked for.
    pub fn want(&mut self, keys: impl IntoIterator<Item = BrickKey>) {
        self.is_wanted.clear();
        self.wanted = keys.into_iter().filter(|key| self.is_wanted.insert(*key)).collect();
        for key in self.wanted.iter().rev() {
            self.ready.promote(key);
        }
        self.failed.retain(|key, _| self.is_wanted.contains(key));
    }

    /// Marks the most urgent missing bricks of one layer and level as loading.
    pub fn next_batch(&mut self, read_bytes: impl Fn(&BrickKey) -> u64) -> Option<Vec<BrickKey>> {
        let is_missing =
            |key: &BrickKey| !(self.ready.contains(key) || self.loading.contains(key) || self.failed.contains_key(key));
        let mut missing = self.wanted.iter().copied().filter(is_missing).peekable();
        let first = *missing.peek()?;
        let count = (BATCH_BYTES / read_bytes(&first).max(1)).clamp(1, BATCH as u64) as usize;
        let batch: Vec<BrickKey> =
            missing.take_while(|key| BrickKey { index: first.index, ..*key } == first).take(count).collect();
        self.loading.extend(&batch);
        Some(batch)
    }

    /// If none of a batch is wanted any more, forgets that it is loading and says that it should be cancelled.
    pub fn abandon_if_stale(&mut self, batch: &[BrickKey]) -> bool {
        let is_stale = !batch.iter().any(|key| self.is_wanted.contains(key));
        if is_stale {
            self.loading.retain(|key| !batch.contains(key));
        }
        is_stale
    }

    /// Takes a brick's values, which are empty if all are zero. Bricks that are wanted are never evicted.
    pub fn finish(&mut self, key: BrickKey, outcome: Result<Vec<u32>, String>) {
        let cost = |values: &Vec<u32>| OVERHEAD_BYTES + 4 * values.len();
        self.loading.remove(&key);
        match outcome {
            Ok(values) => {
                self.size_bytes += cost(&values);
                self.size_bytes -= self.ready.put(key, values).as_ref().map_or(0, cost);
            }
            Err(message) => drop(self.failed.insert(key, message)),
        }
        while self.size_bytes > self.budget_bytes
            && self.ready.peek_lru().is_some_and(|(key, _)| !self.is_wanted.contains(key))
        {
            self.size_bytes -= self.ready.pop_lru().map_or(0, |(_, values)| cost(&values));
        }
    }

    pub fn get(&self, key: &BrickKey) -> Option<&[u32]> {
        self.ready.peek(key).map(Vec::as_slice)
    }

    pub fn failure(&self, key: &BrickKey) -> Option<&str> {
        self.failed.get(key).map(String::as_str)
    }

    pub fn retry(&mut self) {
        self.failed.clear();
    }

    pub fn size_bytes(&self) -> usize {
        self.size_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(level: usize, x: u64) -> BrickKey {
        BrickKey { scene: 0, layer: 0, channel: 0, level, index: [x, 0, 0] }
    }

    #[test]
    fn bricks_are_asked_for_once_in_order_and_dropped_when_stale() {
        let mut bricks = Bricks::new(1 << 20);
        bricks.want([key(2, 0), key(0, 0), key(0, 1), key(2, 0)]);
        assert_eq!(bricks.next_batch(|_| 1).unwrap(), [key(2, 0)]);
        let fine = bricks.next_batch(|_| 1).unwrap();
        assert_eq!((fine.len(), bricks.next_batch(|_| 1)), (2, None));
        assert!(!bricks.abandon_if_stale(&fine));

        bricks.want([key(2, 0)]);
        assert!(bricks.abandon_if_stale(&fine));
        bricks.finish(key(2, 0), Err("lost".into()));
        assert_eq!((bricks.next_batch(|_| 1), bricks.failure(&key(2, 0))), (None, Some("lost")));
        bricks.retry();
        assert_eq!(bricks.next_batch(|_| 1).unwrap(), [key(2, 0)]);
    }

    #[test]
    fn the_budget_evicts_the_least_recent_but_never_the_visible() {
        let mut bricks = Bricks::new(3 * (4000 + OVERHEAD_BYTES));
        for x in 0..10 {
            bricks.want([key(1, 0), key(0, x)]);
            bricks
                .next_batch(|_| 1)
                .into_iter()
                .chain(bricks.next_batch(|_| 1))
                .flatten()
                .for_each(|key| bricks.finish(key, Ok(vec![1; 1000])));
        }
        let held: Vec<u64> = (0..10).filter(|&x| bricks.get(&key(0, x)).is_some()).collect();
        assert_eq!((held, bricks.get(&key(1, 0)).is_some()), (vec![8, 9], true));
        assert!(bricks.size_bytes() <= bricks.budget_bytes);
    }
}

//! The few shards that a Zarr array keeps open, so that neighbouring reads do not read a shard's index again.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::sync::Mutex;

use crate::lock::lock;

/// Each open shard holds a file handle.
const MAX_OPEN_SHARDS: usize = 8;

/// The shards that were opened last, each under its key, the newest first.
pub(super) struct OpenShards<Key, Shard> {
    entries: Mutex<VecDeque<Entry<Key, Shard>>>,
}

struct Entry<Key, Shard> {
    key: Key,
    shard: Shard,
}

impl<Key, Shard: Clone> OpenShards<Key, Shard> {
    pub(super) fn new() -> Self {
        Self { entries: Mutex::default() }
    }

    pub(super) fn get<Wanted: PartialEq + ?Sized>(&self, key: &Wanted) -> Option<Shard>
    where
        Key: Borrow<Wanted>,
    {
        let entries = lock(&self.entries);
        entries.iter().find(|entry| entry.key.borrow() == key).map(|entry| entry.shard.clone())
    }

    /// Adds a shard, and closes the oldest if there are too many.
    pub(super) fn insert(&self, key: Key, shard: Shard) {
        let mut entries = lock(&self.entries);
        entries.truncate(MAX_OPEN_SHARDS - 1);
        entries.push_front(Entry { key, shard });
    }
}

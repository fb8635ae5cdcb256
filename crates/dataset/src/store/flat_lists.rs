//! Keeping open the arrays in which a store's small fields and image files lie end to end.
//!
//! Thousands of samples share each such array. Parsing its metadata, opening its shard and reading that shard's index
//! take longer than decoding a small image, so they are not done again for each sample.

use std::sync::Arc;

use patchlens_formats::Source;
use patchlens_formats::zarr::ShardedArray;

use super::segment::OpenSegment;
use crate::Result;
use crate::cache::Cache;

/// Each array holds the indexes of up to eight shards, of 16 KiB each, and none of its values.
const CACHED_LISTS: usize = 512;

/// The data of the ragged lists of fields that were used last.
pub(super) struct FlatLists {
    source: Arc<dyn Source>,
    arrays: Cache<ListKey, Arc<ShardedArray>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ListKey {
    segment: usize,
    data_path: String,
}

impl FlatLists {
    pub(super) fn new(source: Arc<dyn Source>) -> Self {
        Self { source, arrays: Cache::new(CACHED_LISTS) }
    }

    /// The array at `data_path` of `segment`, whose number in the store is `number`.
    pub(super) fn data(&self, number: usize, segment: &OpenSegment, data_path: &str) -> Result<Arc<ShardedArray>> {
        // A shard that stays open can still be read after its store has been replaced, so nothing else would notice.
        self.source.require_unchanged(&format!("{}/", segment.record().path))?;
        let key = ListKey { segment: number, data_path: data_path.to_owned() };
        self.arrays.get_or_open(key, || segment.array(data_path).map(Arc::new))
    }
}

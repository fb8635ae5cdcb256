//! Keeps decoded chunks in memory where each is needed for many pictures, as a JPEG image or a large compressed box is.
//! All arrays share one cache and one budget.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use patchlens_formats::{
    Array, ArrayInfo, Content, Extent, InMemory, Piece, Region, Result, Stored, extents_under, read_region,
};

/// A smaller chunk is decoded again whenever it is needed, and a larger one is not worth the memory.
const CACHED_CHUNK_BYTES: RangeInclusive<u64> = 64 << 10..=512 << 20;

/// The cache stays within this size, except that it keeps the newest chunk however large that is.
const BUDGET_BYTES: u64 = 128 << 20;

static CACHE: LazyLock<Mutex<ChunkCache>> =
    LazyLock::new(|| Mutex::new(ChunkCache { chunks: LruCache::unbounded(), size_bytes: 0 }));

fn cache() -> MutexGuard<'static, ChunkCache> {
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

struct ChunkCache {
    chunks: LruCache<ChunkKey, CachedChunk>,
    size_bytes: u64,
}

#[derive(PartialEq, Eq, Hash)]
struct ChunkKey {
    /// Where the array is in memory.
    array_address: usize,
    chunk: Region,
}

struct CachedChunk {
    /// The array stays alive with its chunk, so that no other array gets its address.
    _array: Arc<dyn Array>,
    values: Arc<InMemory>,
}

impl ChunkCache {
    /// Finds a chunk, and marks it as the most recently used.
    fn get(&mut self, key: &ChunkKey) -> Option<Arc<InMemory>> {
        self.chunks.get(key).map(|chunk| chunk.values.clone())
    }

    fn insert(&mut self, key: ChunkKey, chunk: CachedChunk) {
        self.size_bytes += chunk.values.info().size_bytes();
        if let Some(replaced) = self.chunks.put(key, chunk) {
            self.size_bytes -= replaced.values.info().size_bytes();
        }
        while self.size_bytes > BUDGET_BYTES
            && self.chunks.len() > 1
            && let Some((_, oldest)) = self.chunks.pop_lru()
        {
            self.size_bytes -= oldest.values.info().size_bytes();
        }
    }
}

/// The same array, whose chunks are cached once they are decoded if their size makes that worthwhile.
pub fn with_chunk_cache(array: Arc<dyn Array>) -> Arc<dyn Array> {
    let chunk_bytes = ArrayInfo::unchunked(array.info().chunk_shape.clone(), array.info().dtype).size_bytes();
    if CACHED_CHUNK_BYTES.contains(&chunk_bytes) { Arc::new(CachedArray { inner: array }) } else { array }
}

/// An array that decodes whole chunks of `inner` into the cache, and reads from there.
struct CachedArray {
    inner: Arc<dyn Array>,
}

impl CachedArray {
    /// The key of the chunk that `part` lies in.
    fn key(&self, part: &Region) -> ChunkKey {
        let ArrayInfo { shape, chunk_shape, .. } = self.info();
        let chunk = Region::cell(&part.cells(chunk_shape).start, chunk_shape).intersection(&Region::whole(shape));
        ChunkKey { array_address: Arc::as_ptr(&self.inner).addr(), chunk }
    }

    fn decoded_chunk(&self, key: ChunkKey) -> Result<Arc<InMemory>> {
        if let Some(values) = cache().get(&key) {
            return Ok(values);
        }
        let values = Arc::new(InMemory::from(read_region(&*self.inner, &key.chunk)?));
        cache().insert(key, CachedChunk { _array: self.inner.clone(), values: values.clone() });
        Ok(values)
    }
}

impl Array for CachedArray {
    fn info(&self) -> &ArrayInfo {
        self.inner.info()
    }

    fn stored(&self) -> Stored {
        self.inner.stored()
    }

    /// All the bytes of the chunks that are not cached, so that a caller which fetches ahead has them before `decode`.
    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for part in region.split(&self.info().chunk_shape) {
            let key = self.key(&part);
            let is_cached = cache().get(&key).is_some();
            if !is_cached {
                extents.extend(extents_under(&*self.inner, &key.chunk)?);
            }
        }
        Ok(extents)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        Ok(region.split(&self.info().chunk_shape).map(|part| Piece::row_major(part, Content::Held)).collect())
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let key = self.key(&piece.region);
        let within_chunk = Region {
            start: piece.region.offset_in(&key.chunk).map(|start| start as u64).collect(),
            ..piece.region.clone()
        };
        let chunk = self.decoded_chunk(key)?;
        Ok(read_region(&*chunk, &within_chunk)?.bytes().to_vec().into())
    }
}

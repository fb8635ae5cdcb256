//! Caches decoded chunks that many bricks or slices need, such as a JPEG image or a large compressed chunk. All arrays
//! share one cache and one budget.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use patchlens_formats::{
    Array, ArrayInfo, DiskLayout, Extent, InMemory, InnerRead, Piece, PieceSource, Region, RegionCache, Result,
};

/// The sizes of the chunks that are cached. Smaller ones are decoded again whenever they are needed, and larger ones
/// would take too much memory.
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
#[derive(Clone)]
struct CachedArray {
    inner: Arc<dyn Array>,
}

impl CachedArray {
    /// The whole chunk that `part` lies in.
    fn chunk_of(&self, part: &Region) -> Region {
        let ArrayInfo { shape, chunk_shape, .. } = self.info();
        Region::cell(&part.cells(chunk_shape).start, chunk_shape).intersection(&Region::whole(shape))
    }

    fn key(&self, chunk: &Region) -> ChunkKey {
        ChunkKey { array_address: Arc::as_ptr(&self.inner).addr(), chunk: chunk.clone() }
    }

    /// The step of a read's plan that supplies `part`, which must lie within one chunk. It copies from the cache, or
    /// else reads the entire chunk and caches it.
    fn piece(&self, part: Region) -> Result<Piece> {
        let chunk = self.chunk_of(&part);
        let Some(values) = self.get(&chunk) else {
            let read = Arc::new(InnerRead::plan(self.inner.clone(), chunk.clone())?);
            return Ok(Piece::row_major(chunk, PieceSource::Cached { read, cache: Arc::new(self.clone()) }));
        };
        let start = part.offset_in(&chunk).map(|start| start as u64).collect();
        let read = InnerRead::plan(values, Region { start, shape: part.shape.clone() })?;
        Ok(Piece::row_major(part, PieceSource::Copied(Arc::new(read))))
    }
}

impl RegionCache for CachedArray {
    fn get(&self, chunk: &Region) -> Option<Arc<InMemory>> {
        cache().get(&self.key(chunk))
    }

    fn put(&self, chunk: &Region, values: Arc<InMemory>) {
        cache().insert(self.key(chunk), CachedChunk { _array: self.inner.clone(), values });
    }
}

impl Array for CachedArray {
    fn info(&self) -> &ArrayInfo {
        self.inner.info()
    }

    fn disk_layout(&self) -> DiskLayout {
        self.inner.disk_layout()
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        let mut extents = Vec::new();
        for part in region.split(&self.info().chunk_shape) {
            let chunk = self.chunk_of(&part);
            if self.get(&chunk).is_none() {
                extents.extend(self.inner.extents_before_plan(&chunk)?);
            }
        }
        Ok(extents)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        region.split(&self.info().chunk_shape).map(|part| self.piece(part)).collect()
    }

    /// The inner array has decoded the elements already.
    fn decode<'a>(&'a self, _: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(Cow::Borrowed(bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use patchlens_compute::DType;
    use patchlens_formats::read_region;

    use super::*;

    /// An array whose element at row `y` and column `x` is `1000 * y + x`, and which counts the pieces that it decodes.
    struct Counting {
        info: ArrayInfo,
        decoded: AtomicUsize,
    }

    impl Array for Counting {
        fn info(&self) -> &ArrayInfo {
            &self.info
        }

        fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
            Ok(vec![Piece::row_major(region.clone(), PieceSource::Computed)])
        }

        fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
            self.decoded.fetch_add(1, Ordering::Relaxed);
            let value = |index: Vec<u64>| (1000 * index[0] + index[1]) as u32;
            Ok(piece.region.clone().indices().flat_map(|index| value(index).to_le_bytes()).collect())
        }
    }

    #[test]
    fn each_chunk_is_decoded_once_and_gives_any_part_of_itself() {
        let info = ArrayInfo { chunk_shape: vec![128, 128], ..ArrayInfo::unchunked(vec![200, 200], DType::Uint32) };
        let counting = Arc::new(Counting { info, decoded: AtomicUsize::new(0) });
        let array = with_chunk_cache(counting.clone());
        let square_at = |y: u64, x: u64| {
            let region = Region { start: vec![y, x], shape: vec![2, 2] };
            read_region(&*array, &region).unwrap().values::<u32>().to_vec()
        };
        assert_eq!(square_at(130, 127), [130_127, 130_128, 131_127, 131_128]);
        assert_eq!(square_at(198, 127), [198_127, 198_128, 199_127, 199_128]);
        assert_eq!(counting.decoded.load(Ordering::Relaxed), 2);
    }
}

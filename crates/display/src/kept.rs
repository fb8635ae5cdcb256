//! Keeping decoded chunks, where each is needed for many pictures: a JPEG image, or a large compressed box.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use patchlens_formats::{
    Array, ArrayInfo, Content, Extent, InMemory, Piece, Region, Result, Stored, extents_under, read_region,
};

/// A smaller chunk is decoded again whenever it is needed, and a larger one is not worth the memory.
const CHUNK_BYTES: std::ops::RangeInclusive<u64> = 64 << 10..=512 << 20;

/// The newest chunk is kept whatever its size.
const BUDGET_BYTES: u64 = 128 << 20;

/// By an array's address and a chunk's box. The array is held too, so that no other gets its address.
type Chunks = LruCache<(usize, Region), (Arc<dyn Array>, Arc<InMemory>)>;

/// With their size.
static CHUNKS: LazyLock<Mutex<(Chunks, u64)>> = LazyLock::new(|| Mutex::new((LruCache::unbounded(), 0)));

fn chunks() -> MutexGuard<'static, (Chunks, u64)> {
    CHUNKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The same array, whose chunks are kept once they are decoded if that is worth it.
pub fn kept(array: Arc<dyn Array>) -> Arc<dyn Array> {
    let chunk_bytes = ArrayInfo::unchunked(array.info().chunk_shape.clone(), array.info().dtype).size_bytes();
    if CHUNK_BYTES.contains(&chunk_bytes) { Arc::new(Kept(array)) } else { array }
}

struct Kept(Arc<dyn Array>);

impl Kept {
    /// Of the chunk that `part` lies in.
    fn key(&self, part: &Region) -> (usize, Region) {
        let ArrayInfo { shape, chunk_shape, .. } = self.info();
        let chunk = Region::cell(&part.cells(chunk_shape).start, chunk_shape).intersection(&Region::whole(shape));
        (Arc::as_ptr(&self.0).addr(), chunk)
    }
}

impl Array for Kept {
    fn info(&self) -> &ArrayInfo {
        self.0.info()
    }

    fn stored(&self) -> Stored {
        self.0.stored()
    }

    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        let missing = region
            .split(&self.info().chunk_shape)
            .map(|part| self.key(&part))
            .filter(|key| chunks().0.get(key).is_none());
        Ok(missing.map(|(_, chunk)| extents_under(&*self.0, &chunk)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        Ok(region.split(&self.info().chunk_shape).map(|part| Piece::row_major(part, Content::Held)).collect())
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let key = self.key(&piece.region);
        let within = Region {
            start: piece.region.offset_in(&key.1).map(|start| start as u64).collect(),
            ..piece.region.clone()
        };
        let found = chunks().0.get(&key).map(|(_, chunk)| chunk.clone());
        let chunk = match found {
            Some(chunk) => chunk,
            None => {
                let chunk = Arc::new(InMemory::from(read_region(&*self.0, &key.1)?));
                let (kept, size_bytes) = &mut *chunks();
                *size_bytes += chunk.info().size_bytes();
                *size_bytes -=
                    kept.put(key, (self.0.clone(), chunk.clone())).map_or(0, |(_, old)| old.info().size_bytes());
                while *size_bytes > BUDGET_BYTES && kept.len() > 1 {
                    *size_bytes -= kept.pop_lru().map_or(0, |(_, (_, old))| old.info().size_bytes());
                }
                chunk
            }
        };
        Ok(read_region(&*chunk, &within)?.bytes().to_vec().into())
    }
}

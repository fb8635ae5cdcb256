//! The bytes that a worker has fetched, and what it has learnt of each file, within a budget. Files are identified by
//! their URLs. A *span* is a contiguous range of a file's bytes.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use lru::LruCache;
use patchlens_formats::web::FileVersion;
use serde::{Deserialize, Serialize};

use super::requests::read_ahead;

const BUDGET_BYTES: usize = 96 << 20;

/// How many old spans an insertion looks at to get within the budget. A small number is enough to keep up with
/// insertions, even when many spans are pinned.
const EVICTION_TRIES: usize = 64;

/// The largest span that a snapshot includes, and the limit on the total size of its spans.
const MAX_SNAPSHOT_SPAN_BYTES: usize = 2 << 20;
const MAX_SNAPSHOT_BYTES: usize = 8 << 20;

/// The bytes of one fetch. They are *pinned*, and so stay in the cache, for as long as a clone of this lives.
pub type CachedBytes = Rc<[u8]>;

/// Cached bytes, and where they start in their file.
pub struct CachedSpan {
    pub offset: u64,
    pub bytes: CachedBytes,
}

/// Spans of files, of which the least recently used are evicted first.
pub struct ByteCache {
    files: HashMap<Rc<str>, FileState>,
    spans: LruCache<SpanKey, CachedBytes>,
    size_bytes: usize,
    budget_bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct SpanKey {
    url: Rc<str>,
    offset: u64,
}

#[derive(Default)]
struct FileState {
    size_bytes: Option<u64>,
    is_missing: bool,
    /// What the responses so far have shown. It stays when the file's spans are evicted.
    version: Option<FileVersion>,
    /// The range that was fetched for the last unplanned read.
    last_read_ahead: Range<u64>,
    /// The end offset of each cached span, keyed by its start offset.
    span_ends: BTreeMap<u64, u64>,
    /// The length of the longest span so far, which bounds the search for one that covers an offset.
    longest_span: u64,
}

/// The most recently used small spans of a cache, and all that it knows of files, to pass to another worker.
#[derive(Default, Serialize, Deserialize)]
pub struct CacheSnapshot {
    files: Vec<FileRecord>,
    /// The most recently used comes first.
    spans: Vec<SpanRecord>,
}

#[derive(Serialize, Deserialize)]
struct FileRecord {
    url: String,
    size_bytes: Option<u64>,
    is_missing: bool,
    version: Option<FileVersion>,
}

#[derive(Serialize, Deserialize)]
struct SpanRecord {
    url: String,
    offset: u64,
    bytes: Vec<u8>,
}

impl Default for ByteCache {
    fn default() -> Self {
        Self { files: HashMap::new(), spans: LruCache::unbounded(), size_bytes: 0, budget_bytes: BUDGET_BYTES }
    }
}

impl ByteCache {
    fn file_mut(&mut self, url: &str) -> &mut FileState {
        self.files.entry(url.into()).or_default()
    }

    /// The size of a file, if that is known.
    pub fn file_size(&self, url: &str) -> Option<u64> {
        self.files.get(url)?.size_bytes
    }

    pub fn set_file_size(&mut self, url: &str, size_bytes: u64) {
        self.file_mut(url).size_bytes = Some(size_bytes);
    }

    /// Whether any response has brought bytes of a file.
    pub fn has_version(&self, url: &str) -> bool {
        self.files.get(url).is_some_and(|file| file.version.is_some())
    }

    /// Adds what a response shows of a file's version. Returns false if the file is not the one that was read before,
    /// and the response's bytes must then not be inserted.
    #[must_use]
    pub fn merge_version(&mut self, url: &str, version: FileVersion) -> bool {
        self.file_mut(url).version.get_or_insert_default().merge(version)
    }

    /// Whether a file is known not to exist.
    pub fn is_missing(&self, url: &str) -> bool {
        self.files.get(url).is_some_and(|file| file.is_missing)
    }

    pub fn mark_missing(&mut self, url: &str) {
        self.file_mut(url).is_missing = true;
    }

    /// The range to fetch for a read that was not planned. It is wider than `wanted`, as more reads usually follow
    /// nearby. The range is remembered, to detect sequential reading.
    pub fn read_ahead(&mut self, url: &str, wanted: &Range<u64>) -> Range<u64> {
        read_ahead(&mut self.file_mut(url).last_read_ahead, wanted)
    }

    /// Caches bytes of a file, unless a span that is at least as long already starts at `offset`.
    pub fn insert(&mut self, url: &str, offset: u64, bytes: &[u8]) -> CachedBytes {
        let key = SpanKey { url: url.into(), offset };
        if let Some(cached) = self.spans.get(&key)
            && cached.len() >= bytes.len()
        {
            return cached.clone();
        }
        let file = self.file_mut(url);
        file.span_ends.insert(offset, offset + bytes.len() as u64);
        file.longest_span = file.longest_span.max(bytes.len() as u64);

        let cached = CachedBytes::from(bytes);
        self.size_bytes += cached.len();
        if let Some(replaced) = self.spans.put(key, cached.clone()) {
            self.size_bytes -= replaced.len();
        }
        self.evict();
        cached
    }

    fn evict(&mut self) {
        for _ in 0..EVICTION_TRIES {
            if self.size_bytes <= self.budget_bytes {
                return;
            }
            let Some((key, oldest)) = self.spans.pop_lru() else { return };
            let is_pinned = Rc::strong_count(&oldest) > 1;
            if is_pinned {
                self.spans.put(key, oldest);
            } else {
                self.size_bytes -= oldest.len();
                self.file_mut(&key.url).span_ends.remove(&key.offset);
            }
        }
    }

    /// The spans that cover `range`, in order, or `None` if part of it is not cached. The range is first clipped to the
    /// file's size, and a file that is known to be missing needs no spans.
    pub fn find(&mut self, url: &str, range: &Range<u64>) -> Option<Vec<CachedSpan>> {
        let (url, file) = self.files.get_key_value(url)?;
        let mut spans = Vec::new();
        if file.is_missing {
            return Some(spans);
        }
        let end = range.end.min(file.size_bytes.unwrap_or(u64::MAX));
        let mut position = range.start;
        while position < end {
            let mut candidates = file.span_ends.range(position.saturating_sub(file.longest_span)..=position);
            let (&offset, &span_end) = candidates.rfind(|(_, span_end)| **span_end > position)?;
            let bytes = self.spans.get(&SpanKey { url: url.clone(), offset })?.clone();
            spans.push(CachedSpan { offset, bytes });
            position = span_end;
        }
        Some(spans)
    }

    pub fn snapshot(&self) -> CacheSnapshot {
        let mut snapshot = CacheSnapshot::default();
        for (url, file) in &self.files {
            let FileState { size_bytes, is_missing, version, .. } = *file;
            snapshot.files.push(FileRecord { url: url.to_string(), size_bytes, is_missing, version });
        }
        let mut total_bytes = 0;
        for (key, bytes) in self.spans.iter().filter(|(_, bytes)| bytes.len() <= MAX_SNAPSHOT_SPAN_BYTES) {
            total_bytes += bytes.len();
            if total_bytes > MAX_SNAPSHOT_BYTES {
                break;
            }
            snapshot.spans.push(SpanRecord { url: key.url.to_string(), offset: key.offset, bytes: bytes.to_vec() });
        }
        snapshot
    }

    /// Merges in a snapshot of another worker's cache.
    pub fn import(&mut self, snapshot: CacheSnapshot) {
        for record in snapshot.files {
            let file = self.file_mut(&record.url);
            file.size_bytes = file.size_bytes.or(record.size_bytes);
            file.is_missing = record.is_missing;
            // The snapshot's spans are of its own version, so that is the one that later responses must match.
            file.version = record.version.or(file.version);
        }
        for record in snapshot.spans.into_iter().rev() {
            self.insert(&record.url, record.offset, &record.bytes);
        }
    }
}

/// Fills `buffer` with a file's bytes from `offset` on, out of the spans that [`ByteCache::find`] returned for that
/// range. Returns false if the file is too short to fill the buffer.
#[must_use]
pub fn copy_spans(spans: &[CachedSpan], offset: u64, buffer: &mut [u8]) -> bool {
    let wanted_end = offset.saturating_add(buffer.len() as u64);
    let mut reached = offset;
    for span in spans {
        let start = span.offset.max(offset);
        let end = wanted_end.min(span.offset + span.bytes.len() as u64);
        let bytes = &span.bytes[(start - span.offset) as usize..(end - span.offset) as usize];
        buffer[(start - offset) as usize..(end - offset) as usize].copy_from_slice(bytes);
        reached = end;
    }
    reached == wanted_end
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The text that the cache has for a range of the file "a".
    fn read(cache: &mut ByteCache, range: Range<u64>) -> Option<String> {
        let mut buffer = vec![0; (range.end - range.start) as usize];
        let is_complete = copy_spans(&cache.find("a", &range)?, range.start, &mut buffer);
        Some(if is_complete { String::from_utf8(buffer).unwrap() } else { "truncated".into() })
    }

    #[test]
    fn a_range_is_pieced_together_from_overlapping_spans() {
        let mut cache = ByteCache::default();
        cache.insert("a", 0, b"012345");
        cache.insert("a", 2, b"23");
        cache.insert("a", 5, b"5678");
        assert_eq!(read(&mut cache, 4..8).unwrap(), "4567");
        assert_eq!(read(&mut cache, 1..9).unwrap(), "12345678");
        assert_eq!(read(&mut cache, 7..10), None);

        cache.set_file_size("a", 9);
        assert_eq!(read(&mut cache, 7..10).unwrap(), "truncated");
    }

    #[test]
    fn the_oldest_span_that_is_not_pinned_goes_first() {
        let mut cache = ByteCache { budget_bytes: 8, ..ByteCache::default() };
        let _pinned = cache.insert("a", 0, b"0123");
        cache.insert("a", 4, b"4567");
        cache.insert("a", 8, b"89ab");
        assert_eq!(read(&mut cache, 0..4).unwrap(), "0123");
        assert_eq!(read(&mut cache, 4..8), None);
        assert_eq!(read(&mut cache, 8..12).unwrap(), "89ab");
    }

    #[test]
    fn a_snapshot_passes_on_small_spans_and_what_is_known_of_files() {
        let mut first = ByteCache::default();
        first.insert("a", 3, b"345");
        first.set_file_size("a", 6);
        first.insert("large", 0, &vec![0; MAX_SNAPSHOT_SPAN_BYTES + 1]);
        first.mark_missing("gone");
        let of_size = |size_bytes| FileVersion::default().with_size(Some(size_bytes));
        assert!(first.merge_version("a", of_size(6)));

        let mut second = ByteCache::default();
        second.import(first.snapshot());
        assert_eq!(read(&mut second, 3..6).unwrap(), "345");
        assert_eq!(second.file_size("a"), Some(6));
        assert!(second.is_missing("gone"));
        assert!(!second.merge_version("a", of_size(7)));
        assert!(second.find("large", &(0..1)).is_none());
    }
}

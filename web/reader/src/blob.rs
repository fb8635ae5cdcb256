//! One file on a server or on the user's disk, as decoders read it. Reads come from the worker's byte cache. Planned
//! ranges have been fetched into it beforehand, and any other range is fetched here while the worker blocks.

use std::cell::RefCell;
use std::ops::Range;

use patchlens_formats::{Blob, Error, Result};
use patchlens_scene::transfer::{
    ByteCache, CachedBytes, CachedSpan, FetchError, Fetched, RangedFile, WHOLE_FILE, copy_spans,
};

use crate::{dropped, http};

thread_local! {
    pub(crate) static CACHE: RefCell<ByteCache> = RefCell::default();
}

/// How a file's bytes are reached.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transport {
    /// One range for each request to a server.
    Http,
    /// As `Http`, from a `patchlens view` that also takes a list of ranges in the query.
    HttpWithRangeLists,
    Dropped,
}

/// A file that is read through [`CACHE`].
pub(crate) struct BrowserBlob {
    /// What messages call the file.
    pub(crate) name: String,
    /// The file's URL, or its key if it was dropped.
    pub(crate) url: String,
    pub(crate) transport: Transport,
}

/// The range to put in a request's header, which is none for a whole file.
fn partial(range: &Range<u64>) -> Option<&Range<u64>> {
    if *range == WHOLE_FILE { None } else { Some(range) }
}

impl BrowserBlob {
    /// Fetches a range into the cache. Returns `None` if the file is missing.
    pub(crate) async fn fetch(&self, range: &Range<u64>) -> Result<Option<CachedBytes>> {
        let fetched = if self.transport == Transport::Dropped {
            dropped::read(&self.url, range).await
        } else {
            http::get(&self.url, partial(range)).await
        };
        self.cache(fetched)
    }

    fn fetch_blocking(&self, range: &Range<u64>) -> Result<Option<CachedBytes>> {
        let fetched = if self.transport == Transport::Dropped {
            dropped::read_blocking(&self.url, range)
        } else {
            http::get_blocking(&self.url, partial(range))
        };
        self.cache(fetched)
    }

    /// Fetches several ranges into the cache with one request. They must lie within the file.
    pub(crate) async fn fetch_joined(&self, ranges: &[Range<u64>]) -> Result<Vec<CachedBytes>> {
        let joined = if self.transport == Transport::Dropped {
            dropped::read_joined(&self.url, ranges).await.map_err(|error| self.failed(error))?
        } else {
            let list: Vec<String> = ranges.iter().map(|range| format!("{}-{}", range.start, range.end)).collect();
            let url = format!("{}?ranges={}", self.url, list.join(","));
            match http::get(&url, None).await.map_err(|error| self.failed(error))? {
                Fetched::Bytes { bytes, .. } => bytes,
                Fetched::Missing => {
                    CACHE.with_borrow_mut(|cache| cache.mark_missing(&self.url));
                    return Ok(Vec::new());
                }
            }
        };
        let mut rest = joined.as_slice();
        let mut pinned = Vec::new();
        for range in ranges {
            let len = (range.end - range.start) as usize;
            let bytes = rest.split_off(..len).ok_or_else(|| Error::truncated(&self.name, range.end))?;
            pinned.push(CACHE.with_borrow_mut(|cache| cache.insert(&self.url, range.start, bytes)));
        }
        Ok(pinned)
    }

    /// Records the outcome of a fetch in the cache.
    fn cache(&self, fetched: Result<Fetched, FetchError>) -> Result<Option<CachedBytes>> {
        let fetched = fetched.map_err(|error| self.failed(error))?;
        CACHE.with_borrow_mut(|cache| match fetched {
            Fetched::Missing => {
                cache.mark_missing(&self.url);
                Ok(None)
            }
            Fetched::Bytes { offset, bytes, file_size } => {
                if let Some(size_bytes) = file_size {
                    cache.set_file_size(&self.url, size_bytes);
                }
                Ok(Some(cache.insert(&self.url, offset, &bytes)))
            }
        })
    }

    fn failed(&self, error: FetchError) -> Error {
        Error::unreachable(&self.name, error.message)
    }

    fn missing(&self) -> Error {
        Error::Missing { location: self.name.clone() }
    }

    fn check_not_missing(&self) -> Result<()> {
        if CACHE.with_borrow(|cache| cache.is_missing(&self.url)) { Err(self.missing()) } else { Ok(()) }
    }

    /// The file's size, if that is known without a request.
    fn known_size(&self) -> Result<Option<u64>> {
        self.check_not_missing()?;
        let cached_size = CACHE.with_borrow(|cache| cache.file_size(&self.url));
        if cached_size.is_none() && self.transport == Transport::Dropped {
            return Ok(dropped::size_bytes(&self.url));
        }
        Ok(cached_size)
    }

    /// The spans that cover as much of `range` as the file has. A span is a cached range of bytes. Any that are not
    /// cached are fetched, blocking the worker.
    fn spans(&self, range: &Range<u64>) -> Result<Vec<CachedSpan>> {
        let find = || CACHE.with_borrow_mut(|cache| cache.find(&self.url, range));
        let spans = match find() {
            Some(spans) => spans,
            None => {
                let wider = CACHE.with_borrow_mut(|cache| cache.read_ahead(&self.url, range));
                let _pinned = self.fetch_blocking(&wider)?;
                find().unwrap_or_default()
            }
        };
        self.check_not_missing()?;
        Ok(spans)
    }
}

impl RangedFile for BrowserBlob {
    fn url(&self) -> &str {
        &self.url
    }

    fn joins_ranges(&self) -> bool {
        self.transport != Transport::Http
    }
}

impl Blob for BrowserBlob {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        if let Some(size_bytes) = self.known_size()? {
            return Ok(size_bytes);
        }
        // The response with a file's first bytes usually tells its size, and those bytes will be wanted anyway.
        self.spans(&(0..1))?;
        if let Some(size_bytes) = self.known_size()? {
            return Ok(size_bytes);
        }
        let asked_size = http::size_blocking(&self.url).map_err(|error| self.failed(error))?;
        let size_bytes = asked_size.ok_or_else(|| self.missing())?;
        CACHE.with_borrow_mut(|cache| cache.set_file_size(&self.url, size_bytes));
        Ok(size_bytes)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let range = offset..offset.saturating_add(buffer.len() as u64);
        let is_complete = copy_spans(&self.spans(&range)?, offset, buffer);
        if is_complete { Ok(()) } else { Err(Error::truncated(&self.name, range.end)) }
    }

    fn read_all(&self) -> Result<Vec<u8>> {
        let _pinned = self.spans(&WHOLE_FILE)?;
        let mut bytes = vec![0; self.size_bytes()? as usize];
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }
}

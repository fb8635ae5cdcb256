//! One file on a server or on the user's disk, as decoders read it. Reads come from the worker's byte cache. Planned
//! ranges have been fetched into it beforehand, and any other range is fetched here while the worker blocks.

use std::cell::RefCell;
use std::ops::Range;

use futures::future::join;
use patchlens_formats::web::{FileVersion, is_expected_to_change, is_folder_url};
use patchlens_formats::{Blob, Error, Result};
use patchlens_scene::transfer::{
    ByteCache, CachedBytes, CachedSpan, FetchError, Fetched, RangedFile, ServerTraits, WHOLE_FILE, copy_spans,
};

use crate::checks::{self, BlockingInquiries, KnownStatus, StoreRoot};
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

fn is_from_patchlens() -> bool {
    http::SERVER.with_borrow(|server| server.is_patchlens)
}

impl BrowserBlob {
    /// Fetches a range into the cache. Returns `None` if the file is missing.
    pub(crate) async fn fetch(&self, range: &Range<u64>) -> Result<Option<CachedBytes>> {
        let fetched = if self.transport == Transport::Dropped {
            dropped::read(&self.url, range).await.map_err(|error| self.failed(error))?
        } else {
            self.get(&self.url, partial(range)).await?
        };
        let is_doubtful = matches!(fetched, Fetched::Declined { .. }) && !is_from_patchlens();
        let witness = if is_doubtful { checks::ask_for_witness().await } else { None };
        self.cache(fetched, range, witness)
    }

    fn fetch_blocking(&self, range: &Range<u64>) -> Result<Option<CachedBytes>> {
        let fetched = if self.transport == Transport::Dropped {
            dropped::read_blocking(&self.url, range)
        } else {
            http::get_blocking(&self.url, partial(range))
        };
        // Servers that list no folders say so with all sorts of statuses.
        if fetched.as_ref().is_err_and(|error| !error.is_transient) && is_folder_url(&self.url) && !is_from_patchlens()
        {
            return Err(self.missing());
        }
        if let Some(root) = StoreRoot::above_new_shard(&self.url) {
            root.require_same(&self.name, &http::get_blocking(&root.url, None))?;
        }
        self.cache(fetched.map_err(|error| self.failed(error))?, range, None)
    }

    /// Requests bytes of this file by `url`. If the file is a shard that is new to the worker, its store's root is
    /// checked at the same time, which costs no further round trip.
    async fn get(&self, url: &str, range: Option<&Range<u64>>) -> Result<Fetched> {
        let check_root = async {
            let Some(root) = StoreRoot::above_new_shard(&self.url) else { return Ok(()) };
            let fetched_root = root.fetch().await;
            root.require_same(&self.name, &fetched_root)
        };
        let (fetched, checked) = join(http::get(url, range), check_root).await;
        checked?;
        fetched.map_err(|error| self.failed(error))
    }

    /// Fetches several ranges into the cache with one request. They must lie within the file.
    pub(crate) async fn fetch_joined(&self, ranges: &[Range<u64>]) -> Result<Vec<CachedBytes>> {
        let joined = if self.transport == Transport::Dropped {
            dropped::read_joined(&self.url, ranges).await.map_err(|error| self.failed(error))?
        } else {
            let list: Vec<String> = ranges.iter().map(|range| format!("{}-{}", range.start, range.end)).collect();
            match self.get(&format!("{}?ranges={}", self.url, list.join(",")), None).await? {
                Fetched::Bytes { bytes, version, .. } => {
                    // The size of this response is not the file's.
                    self.require_unchanged(version.with_size(None))?;
                    bytes
                }
                declined => return self.cache(declined, &WHOLE_FILE, None).map(Vec::from_iter),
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

    /// Records the outcome of a fetch of `range` in the cache.
    fn cache(&self, fetched: Fetched, range: &Range<u64>, witness: Option<KnownStatus>) -> Result<Option<CachedBytes>> {
        match fetched {
            Fetched::Bytes { offset, bytes, file_size, version } => {
                if partial(range).is_some() || !is_expected_to_change(&self.url) {
                    self.require_unchanged(version)?;
                }
                CACHE.with_borrow_mut(|cache| {
                    if let Some(size_bytes) = file_size {
                        cache.set_file_size(&self.url, size_bytes);
                    }
                    Ok(Some(cache.insert(&self.url, offset, &bytes)))
                })
            }
            Fetched::Declined { status } => {
                self.require_absent(status, range, witness)?;
                CACHE.with_borrow_mut(|cache| cache.mark_missing(&self.url));
                Ok(None)
            }
            Fetched::Compressed => Err(self.failed(FetchError::no_ranges())),
        }
    }

    fn require_unchanged(&self, version: FileVersion) -> Result<()> {
        if CACHE.with_borrow_mut(|cache| cache.merge_version(&self.url, version)) {
            return Ok(());
        }
        http::refresh_browser_cache(&self.url);
        Err(Error::changed(&self.name, "the file changed while it was read"))
    }

    /// Fails unless the file, which the server declined with `status`, can be taken as absent.
    fn require_absent(&self, status: u16, range: &Range<u64>, witness: Option<KnownStatus>) -> Result<()> {
        if CACHE.with_borrow(|cache| cache.has_version(&self.url)) {
            return Err(Error::changed(&self.name, format!("the server no longer gives the file (status {status})")));
        }
        match checks::watch() {
            // `patchlens view` has made sure already.
            Some(watch) if !is_from_patchlens() => {
                match watch.explain_absence(&self.name, &self.url, status, &BlockingInquiries(witness)) {
                    Error::Missing { .. } => Ok(()),
                    error => Err(error),
                }
            }
            _ if ServerTraits::is_plainly_absent(status, &self.url, partial(range)) => Ok(()),
            _ => Err(self.failed(FetchError::refused(status))),
        }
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
        if let Some(watch) = checks::watch() {
            watch.record_found(&self.url);
        }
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
        if let Some(watch) = checks::watch() {
            watch.record_contents(&self.url, &bytes);
        }
        Ok(bytes)
    }
}

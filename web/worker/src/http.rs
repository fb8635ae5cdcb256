//! A source on an HTTP server. Ranges are fetched side by side into a cache, and readers then find them there.
//! What nobody foresaw is fetched synchronously, which a worker may do.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use futures::future::try_join_all;
use js_sys::Uint8Array;
use lru::LruCache;
use patchlens_formats::{Blob, Error, Extent, Result, Source};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortController, Headers, RequestCache, RequestInit, Response, XmlHttpRequest, XmlHttpRequestResponseType,
};

const CACHE_BYTES: usize = 96 << 20;

/// Ranges this near to each other share a request, up to a size that still lets requests run side by side.
const MAX_GAP_BYTES: u64 = 32 << 10;
const MAX_REQUEST_BYTES: u64 = 4 << 20;

/// Fetched bytes, which stay in the cache for as long as this is held.
pub(crate) type Held = Vec<Rc<[u8]>>;

struct Cache {
    /// For each URL, runs of bytes by their offset.
    runs: HashMap<String, BTreeMap<u64, Weak<[u8]>>>,
    /// The size of each file that was fetched whole.
    sizes: HashMap<String, u64>,
    recent: LruCache<(String, u64), Rc<[u8]>>,
    size_bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::new(Cache::new());
}

/// Empties the cache. After an error it may hold damaged bytes, which a retry must not find again.
pub(crate) fn forget() {
    CACHE.set(Cache::new());
}

impl Cache {
    fn new() -> Self {
        Self { runs: HashMap::new(), sizes: HashMap::new(), recent: LruCache::unbounded(), size_bytes: 0 }
    }

    fn insert(&mut self, url: &str, offset: u64, bytes: Vec<u8>) -> Rc<[u8]> {
        let bytes: Rc<[u8]> = bytes.into();
        let runs = self.runs.entry(url.to_owned()).or_default();
        runs.retain(|_, run| run.strong_count() > 0);
        if runs.get(&offset).and_then(Weak::upgrade).is_none_or(|run| run.len() < bytes.len()) {
            runs.insert(offset, Rc::downgrade(&bytes));
            self.size_bytes += bytes.len();
            self.size_bytes -= self.recent.put((url.to_owned(), offset), bytes.clone()).map_or(0, |run| run.len());
        }
        while self.size_bytes > CACHE_BYTES {
            let Some(((url, offset), run)) = self.recent.pop_lru() else { break };
            self.size_bytes -= run.len();
            // A weak reference would keep the allocation, so it goes too, unless the run is being held.
            if let Some(runs) = self.runs.get_mut(&url).filter(|_| Rc::strong_count(&run) == 1) {
                runs.remove(&offset);
            }
        }
        self.runs.get(url).and_then(|runs| runs.get(&offset)?.upgrade()).unwrap_or(bytes)
    }

    /// The runs that cover `range`, each with its offset.
    fn find(&mut self, url: &str, range: &Range<u64>) -> Option<Vec<(u64, Rc<[u8]>)>> {
        let (mut found, mut at) = (Vec::new(), range.start);
        while at < range.end {
            let mut before =
                self.runs.get(url)?.range(..=at).rev().filter_map(|(&offset, run)| Some((offset, run.upgrade()?)));
            let (offset, run) = before.find(|(offset, run)| offset + run.len() as u64 > at)?;
            self.recent.promote(&(url.to_owned(), offset));
            at = offset + run.len() as u64;
            found.push((offset, run));
        }
        Some(found)
    }
}

/// Splits `extents` into the cached bytes, held, and the extents that are missing.
pub(crate) fn hold<'a>(extents: impl IntoIterator<Item = &'a Extent>) -> (Held, Vec<Extent>) {
    let (mut held, mut missing) = (Held::new(), Vec::new());
    for extent in extents {
        match CACHE.with_borrow_mut(|cache| cache.find(extent.blob.name(), &extent.range)) {
            Some(runs) => held.extend(runs.into_iter().map(|(_, run)| run)),
            None => missing.push(extent.clone()),
        }
    }
    (held, missing)
}

/// Brings `extents` into the cache.
pub(crate) async fn fetch<'a>(extents: impl IntoIterator<Item = &'a Extent>) -> Result<Held> {
    let (mut held, mut missing) = hold(extents);
    missing.sort_by(|a, b| (a.blob.name(), a.range.start).cmp(&(b.blob.name(), b.range.start)));
    missing.dedup_by(|next, joined| {
        let joins = next.blob.name() == joined.blob.name()
            && next.range.start <= joined.range.end + MAX_GAP_BYTES
            && next.range.end - joined.range.start <= MAX_REQUEST_BYTES;
        if joins {
            joined.range.end = joined.range.end.max(next.range.end);
        }
        joins
    });
    held.extend(try_join_all(missing.iter().map(|extent| get(extent.blob.name(), Some(&extent.range)))).await?);
    Ok(held)
}

/// Aborts a fetch whose future is dropped.
struct AbortOnDrop(AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Fetches a range of a file, or all of it, into the cache.
pub(crate) async fn get(url: &str, range: Option<&Range<u64>>) -> Result<Rc<[u8]>> {
    let exchange = async {
        let (options, headers, abort) = (RequestInit::new(), Headers::new()?, AbortOnDrop(AbortController::new()?));
        range.map(|range| headers.set("Range", &range_header(range))).transpose()?;
        options.set_headers(&headers);
        options.set_signal(Some(&abort.0.signal()));
        // Chromium's cache makes requests for ranges of one file wait for each other.
        options.set_cache(RequestCache::NoStore);
        let response: Response =
            JsFuture::from(crate::scope().fetch_with_str_and_init(url, &options)).await?.unchecked_into();
        let is_wanted = response.status() == expected_status(range);
        Ok((response.status(), if is_wanted { JsFuture::from(response.array_buffer()?).await? } else { JsValue::NULL }))
    };
    accept(url, range, exchange.await)
}

fn get_now(url: &str, range: Option<&Range<u64>>) -> Result<Rc<[u8]>> {
    let exchange = || {
        let request = XmlHttpRequest::new()?;
        request.open_with_async("GET", url, false)?;
        request.set_response_type(XmlHttpRequestResponseType::Arraybuffer);
        range.map(|range| request.set_request_header("Range", &range_header(range))).transpose()?;
        request.send()?;
        Ok((request.status()?, request.response()?))
    };
    accept(url, range, exchange())
}

fn range_header(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end - 1)
}

fn expected_status(range: Option<&Range<u64>>) -> u16 {
    if range.is_some() { 206 } else { 200 }
}

/// Checks a response's status and body, and caches the body.
fn accept(url: &str, range: Option<&Range<u64>>, response: Result<(u16, JsValue), JsValue>) -> Result<Rc<[u8]>> {
    let refused = |cause: &str| Err(Error::unsupported(url, cause));
    let bytes = match (response, range) {
        (Ok((status, body)), _) if status == expected_status(range) => Uint8Array::new(&body).to_vec(),
        (Ok((404, _)), _) => return Err(Error::Missing { place: url.to_owned() }),
        (Ok((416, _)), Some(range)) => return Err(Error::truncated(url, range.end)),
        (Ok((200, _)), _) => return refused("the server does not serve byte ranges; use `patchlens view`"),
        (Ok((403, _)), _) => {
            return refused("the server refused; if it was started again, open the new URL that it printed");
        }
        (Ok((status, _)), _) => return refused(&format!("the server answered with status {status}")),
        (Err(_), _) => return refused("the server cannot be reached; check that `patchlens view` is still running"),
    };
    CACHE.with_borrow_mut(|cache| match range {
        Some(range) if bytes.len() as u64 != range.end - range.start => Err(Error::truncated(url, range.end)),
        Some(range) => Ok(cache.insert(url, range.start, bytes)),
        None => {
            cache.sizes.insert(url.to_owned(), bytes.len() as u64);
            Ok(cache.insert(url, 0, bytes))
        }
    })
}

/// The files under a URL that ends in `/`.
pub(crate) struct HttpSource(pub(crate) String);

impl HttpSource {
    pub(crate) fn url(&self, key: &str) -> String {
        let parts: Vec<String> = key.split('/').map(|part| js_sys::encode_uri_component(part).into()).collect();
        format!("{}{}", self.0, parts.join("/"))
    }
}

impl Source for HttpSource {
    fn name(&self) -> String {
        self.0.clone()
    }

    fn keys(&self) -> Result<Vec<String>> {
        Err(Error::unsupported(&self.0, "a folder on a web server cannot be listed"))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        Ok(Arc::new(HttpFile(self.url(key))))
    }
}

struct HttpFile(String);

impl Blob for HttpFile {
    fn name(&self) -> &str {
        &self.0
    }

    /// Only metadata files are asked their size, and then they are read whole.
    fn size_bytes(&self) -> Result<u64> {
        let known = CACHE.with_borrow(|cache| cache.sizes.get(&self.0).copied());
        known.map_or_else(|| Ok(get_now(&self.0, None)?.len() as u64), Ok)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let range = offset..offset + buffer.len() as u64;
        let cached = CACHE.with_borrow_mut(|cache| cache.find(&self.0, &range));
        for (start, run) in cached.map_or_else(|| get_now(&self.0, Some(&range)).map(|run| vec![(offset, run)]), Ok)? {
            let (first, end) = (start.max(offset), range.end.min(start + run.len() as u64));
            buffer[(first - offset) as usize..(end - offset) as usize]
                .copy_from_slice(&run[(first - start) as usize..(end - start) as usize]);
        }
        Ok(())
    }
}

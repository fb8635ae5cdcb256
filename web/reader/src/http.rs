//! Requests to a web server, with their retries. Planned reads are awaited with `fetch`. A read that was not planned
//! happens inside a decoder, which cannot await, so it blocks the worker with `XMLHttpRequest`.

use std::cell::RefCell;
use std::ops::Range;

use js_sys::{Date, Uint8Array};
use patchlens_scene::transfer::{
    FetchError, Fetched, RETRY_WAITS_MILLISECONDS, ResponseHead, ServerTraits, range_header,
};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortController, Headers, RequestCache, RequestInit, RequestMode, Response, XmlHttpRequest,
    XmlHttpRequestResponseType,
};

use crate::scope::{scope, sleep};

/// The timeout for a blocking request to a server that may ignore ranges. Such a server would send all of a large file,
/// and a blocking request cannot be aborted.
const RISKY_TIMEOUT_MILLISECONDS: u32 = 5000;
const NO_TIMEOUT: u32 = 0;

thread_local! {
    pub(crate) static SERVER: RefCell<ServerTraits> = RefCell::default();
}

fn has_ranges() -> Option<bool> {
    SERVER.with_borrow(|server| server.has_ranges)
}

fn no_response(_exception: JsValue) -> FetchError {
    SERVER.with_borrow(ServerTraits::no_response)
}

/// Fetches a range of a file, or all of it. A file that the server compresses comes whole in either case.
pub(crate) async fn get(url: &str, range: Option<&Range<u64>>) -> Result<Fetched, FetchError> {
    match retry(async || get_once(url, range).await).await? {
        Fetched::Compressed => retry(async || get_once(url, None).await).await,
        fetched => Ok(fetched),
    }
}

/// The status with which the server answers a request for a file. The body is not downloaded.
pub(crate) async fn status(url: &str) -> Result<u16, FetchError> {
    retry(async || {
        let started = start_fetch(url, None, RequestMode::Cors).await.map_err(no_response)?;
        ResponseHead::new(started.response.status(), |_| None).settled_status()
    })
    .await
}

async fn retry<T>(attempt: impl AsyncFn() -> Result<T, FetchError>) -> Result<T, FetchError> {
    let mut waits = RETRY_WAITS_MILLISECONDS.into_iter();
    loop {
        match (attempt().await, waits.next()) {
            (Err(error), Some(wait)) if error.is_transient => sleep(wait).await,
            (outcome, _) => return outcome,
        }
    }
}

async fn get_once(url: &str, range: Option<&Range<u64>>) -> Result<Fetched, FetchError> {
    let started = match start_fetch(url, range, RequestMode::Cors).await {
        Ok(started) => started,
        Err(_) if range.is_some() && comes_only_whole(url).await => return Ok(Fetched::Compressed),
        Err(_) if is_blocked_by_cors(url).await => return Err(FetchError::no_cors()),
        Err(exception) => return Err(no_response(exception)),
    };
    let response = &started.response;
    let head = ResponseHead::new(response.status(), |name| response.headers().get(name).ok().flatten());
    let body = if head.has_useful_body(range) { download(response).await.map_err(no_response)? } else { Vec::new() };
    SERVER.with_borrow_mut(|server| server.interpret(&head, range, body))
}

/// A browser may fail a range of a compressed file without saying why. Such a file still comes if all of it is asked for.
async fn comes_only_whole(url: &str) -> bool {
    let Ok(started) = start_fetch(url, None, RequestMode::Cors).await else { return false };
    let response = &started.response;
    let head = ResponseHead::new(response.status(), |name| response.headers().get(name).ok().flatten());
    // This is asked as if for a range, so that a large file is not fetched whole.
    response.ok() && head.has_useful_body(Some(&(0..1)))
}

/// A browser hides why a fetch failed. If the same URL works in `no-cors` mode, the cause was CORS.
async fn is_blocked_by_cors(url: &str) -> bool {
    let is_other_origin = !url.starts_with(&format!("{}/", scope().origin()));
    is_other_origin && has_ranges().is_none() && start_fetch(url, None, RequestMode::NoCors).await.is_ok()
}

/// A fetch whose headers have come. Dropping it stops the download of its body.
struct StartedFetch {
    response: Response,
    _abort: AbortOnDrop,
}

struct AbortOnDrop(AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn start_fetch(url: &str, range: Option<&Range<u64>>, mode: RequestMode) -> Result<StartedFetch, JsValue> {
    let headers = Headers::new()?;
    if let Some(range) = range {
        headers.set("Range", &range_header(range))?;
    }
    let abort = AbortOnDrop(AbortController::new()?);
    let options = RequestInit::new();
    options.set_headers(&headers);
    options.set_mode(mode);
    options.set_signal(Some(&abort.0.signal()));
    // Chromium's cache makes requests for ranges of one file wait for each other.
    options.set_cache(RequestCache::NoStore);
    let response = JsFuture::from(scope().fetch_with_str_and_init(url, &options)).await?;
    Ok(StartedFetch { response: response.unchecked_into(), _abort: abort })
}

async fn download(response: &Response) -> Result<Vec<u8>, JsValue> {
    let buffer = JsFuture::from(response.array_buffer()?).await?;
    Ok(Uint8Array::new(&buffer).to_vec())
}

/// Does what [`get`] does, and blocks the worker meanwhile.
pub(crate) fn get_blocking(url: &str, range: Option<&Range<u64>>) -> Result<Fetched, FetchError> {
    let is_too_large =
        || matches!(size_blocking(url), Ok(Some(size)) if ServerTraits::is_too_large_without_ranges(size));
    let may_bring_too_much = range.is_some() && has_ranges() != Some(true) && is_too_large();
    if may_bring_too_much && has_ranges() == Some(false) {
        return Err(FetchError::no_ranges());
    }
    let timeout = if may_bring_too_much { RISKY_TIMEOUT_MILLISECONDS } else { NO_TIMEOUT };
    let fetched = retry_blocking(|| match send_blocking("GET", url, range, timeout) {
        Ok(response) => SERVER.with_borrow_mut(|server| server.interpret(&response.head, range, response.body)),
        Err(_) if may_bring_too_much => Err(FetchError::no_ranges()),
        Err(exception) => Err(no_response(exception)),
    })?;
    if fetched == Fetched::Compressed { get_blocking(url, None) } else { Ok(fetched) }
}

/// Does what [`status`] does, and blocks the worker meanwhile.
pub(crate) fn status_blocking(url: &str) -> Result<u16, FetchError> {
    // A blocking request cannot be aborted, so one byte is asked for. That fails if the server compresses the file.
    retry_blocking(|| {
        let response = send_blocking("GET", url, Some(&(0..1)), NO_TIMEOUT)
            .or_else(|_| send_blocking("HEAD", url, None, NO_TIMEOUT));
        response.map_err(no_response)?.head.settled_status()
    })
}

/// Has the browser drop its own copy of a file that has changed. A blocking request may be answered from that copy, so
/// the file would otherwise seem to have changed again each time that it is opened.
pub(crate) fn refresh_browser_cache(url: &str) {
    let options = RequestInit::new();
    options.set_method("HEAD");
    options.set_cache(RequestCache::Reload);
    let response = JsFuture::from(scope().fetch_with_str_and_init(url, &options));
    wasm_bindgen_futures::spawn_local(async move { drop(response.await) });
}

/// Asks for a file's size, for a server that hides `Content-Range` from other sites. Returns `None` if the file is
/// missing.
pub(crate) fn size_blocking(url: &str) -> Result<Option<u64>, FetchError> {
    retry_blocking(|| {
        let response = send_blocking("HEAD", url, None, NO_TIMEOUT).map_err(no_response)?;
        SERVER.with_borrow_mut(|server| server.interpret_size(&response.head, response.body))
    })
}

fn retry_blocking<T>(attempt: impl Fn() -> Result<T, FetchError>) -> Result<T, FetchError> {
    let mut waits = RETRY_WAITS_MILLISECONDS.into_iter();
    loop {
        match (attempt(), waits.next()) {
            (Err(error), Some(wait)) if error.is_transient => spin(wait),
            (outcome, _) => return outcome,
        }
    }
}

/// Busy-waits. A worker cannot sleep without shared memory, which a static site does not get.
fn spin(milliseconds: i32) {
    let end = Date::now() + f64::from(milliseconds);
    while Date::now() < end {}
}

struct WholeResponse {
    head: ResponseHead,
    body: Vec<u8>,
}

fn send_blocking(
    method: &str,
    url: &str,
    range: Option<&Range<u64>>,
    timeout_milliseconds: u32,
) -> Result<WholeResponse, JsValue> {
    let request = XmlHttpRequest::new()?;
    request.open_with_async(method, url, false)?;
    request.set_response_type(XmlHttpRequestResponseType::Arraybuffer);
    request.set_timeout(timeout_milliseconds);
    if let Some(range) = range {
        request.set_request_header("Range", &range_header(range))?;
    }
    request.send()?;

    // Asking by name for a header that another origin hides would be logged as an error.
    let headers = request.get_all_response_headers()?;
    let header = |name: &str| {
        headers.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
    };
    let buffer = request.response()?;
    let body = if buffer.is_null() { Vec::new() } else { Uint8Array::new(&buffer).to_vec() };
    Ok(WholeResponse { head: ResponseHead::new(request.status()?, header), body })
}

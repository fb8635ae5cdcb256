//! One request to a server, awaited or not, with its retries and what its failure means.

use std::cell::Cell;
use std::ops::Range;

use js_sys::{Date, Promise, Uint8Array};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AbortController, Headers, RequestCache, RequestInit, RequestMode, Response, XmlHttpRequest,
    XmlHttpRequestResponseType,
};

use crate::scope;

/// Before each try after the first, in milliseconds.
const WAITS: [i32; 3] = [200, 600, 1500];

/// A server without ranges sends the whole file, which will do up to this size.
const MAX_WHOLE_BYTES: u64 = 64 << 20;

const AFTER_RESTART: &str =
    "if it was started again, paste its new URL under Open…, which keeps this view and its recipe";

/// A request that is not awaited cannot be stopped once it turns out to bring a whole large file.
const DOUBTFUL_TIMEOUT: u32 = 5000;

/// What `patchlens view` answers with when it has a message.
const EXPLAINED: u16 = 424;

const NO_RANGES: &str = "the server does not serve byte ranges, and the file is too large to fetch whole; download it and drop it here, or use `patchlens view` where it lies";

thread_local! {
    /// Whether the server has ranges, once that is known.
    pub(super) static HAS_RANGES: Cell<Option<bool>> = const { Cell::new(None) };
    /// Whether it is `patchlens view`.
    pub(super) static IS_OWN: Cell<bool> = const { Cell::new(false) };
    /// Whether the URL has a query, which may be a signature that expires.
    pub(super) static IS_SIGNED: Cell<bool> = const { Cell::new(false) };
}

pub(super) enum Answer {
    /// Where the bytes start, and the file's size if that was told.
    Bytes(u64, Vec<u8>, Option<u64>),
    Missing,
}

/// A failure's message, and whether trying again may help.
struct Fault(String, bool);

struct Head {
    status: u16,
    content_range: Option<String>,
    content_length: Option<u64>,
}

impl Head {
    fn new(status: u16, header: impl Fn(&str) -> Option<String>) -> Self {
        Self {
            status,
            content_range: header("content-range"),
            content_length: header("content-length").and_then(|len| len.parse().ok()),
        }
    }

    fn has_use(&self, range: Option<&Range<u64>>) -> bool {
        let is_small = range.is_none() || self.content_length.is_some_and(|len| len <= MAX_WHOLE_BYTES);
        self.status == 206 || self.status == EXPLAINED || self.status == 200 && is_small
    }

    fn answer(self, range: Option<&Range<u64>>, body: Vec<u8>) -> Result<Answer, Fault> {
        let total = self.content_range.as_ref().and_then(|text| text.rsplit_once('/')?.1.parse().ok());
        if range.is_some() && matches!(self.status, 200 | 206) && (self.status == 206 || !self.has_use(range)) {
            HAS_RANGES.set(Some(self.status == 206));
        }
        match (self.status, range) {
            (200, _) if self.has_use(range) => {
                let size_bytes = body.len() as u64;
                Ok(Answer::Bytes(0, body, Some(size_bytes)))
            }
            (200, _) => Err(Fault(NO_RANGES.into(), false)),
            (206, Some(range)) => {
                let is_short = (body.len() as u64) < range.end - range.start;
                let end = range.start + body.len() as u64;
                Ok(Answer::Bytes(range.start, body, total.or(is_short.then_some(end))))
            }
            (416, Some(range)) => Ok(Answer::Bytes(range.start, Vec::new(), total.or(Some(range.start)))),
            (404 | 410, _) => Ok(Answer::Missing),
            (EXPLAINED, _) => Err(Fault(String::from_utf8_lossy(&body).into(), false)),
            (403, _) if IS_OWN.get() => Err(Fault(format!("the server refused; {AFTER_RESTART}"), false)),
            // Object stores that cannot be listed refuse what they do not have.
            (403, None) if !IS_SIGNED.get() => Ok(Answer::Missing),
            (401 | 403, _) => Err(Fault(
                format!("the server refused with status {}; the file is private, or is not there", self.status),
                false,
            )),
            (status, _) => {
                Err(Fault(format!("the server failed with status {status}"), matches!(status, 408 | 429 | 500..)))
            }
        }
    }
}

fn unreachable(_: JsValue) -> Fault {
    let cure = match IS_OWN.get() {
        true => format!("check that `patchlens view` is still running, and {AFTER_RESTART}"),
        false => "check the URL and the connection".into(),
    };
    Fault(format!("the server cannot be reached, or dropped the connection; {cure}"), true)
}

fn range_header(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end - 1)
}

/// Aborts a fetch whose future is dropped.
struct AbortOnDrop(AbortController);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn fetch(url: &str, range: Option<&Range<u64>>, mode: RequestMode) -> Result<(Response, AbortOnDrop), JsValue> {
    let (options, headers, abort) = (RequestInit::new(), Headers::new()?, AbortOnDrop(AbortController::new()?));
    range.map(|range| headers.set("Range", &range_header(range))).transpose()?;
    options.set_headers(&headers);
    options.set_mode(mode);
    options.set_signal(Some(&abort.0.signal()));
    // Chromium's cache makes requests for ranges of one file wait for each other.
    options.set_cache(RequestCache::NoStore);
    Ok((JsFuture::from(scope().fetch_with_str_and_init(url, &options)).await?.unchecked_into(), abort))
}

fn is_foreign(url: &str) -> bool {
    !url.starts_with(&format!("{}/", scope().origin()))
}

async fn try_once(url: &str, range: Option<&Range<u64>>) -> Result<Answer, Fault> {
    let (response, _abort) = match fetch(url, range, RequestMode::Cors).await {
        Ok(found) => found,
        // A browser hides why a fetch failed. If one that asks for no permission works, permission is what lacks.
        Err(_)
            if is_foreign(url) && HAS_RANGES.get().is_none() && fetch(url, None, RequestMode::NoCors).await.is_ok() =>
        {
            let cause = "the server does not let other sites read it (CORS); have it send Access-Control-Allow-Origin, or give the URL to `patchlens view`";
            return Err(Fault(cause.into(), false));
        }
        Err(cause) => return Err(unreachable(cause)),
    };
    let head = Head::new(response.status(), |name| response.headers().get(name).ok().flatten());
    let body = match head.has_use(range) {
        true => {
            Uint8Array::new(&JsFuture::from(response.array_buffer().map_err(unreachable)?).await.map_err(unreachable)?)
                .to_vec()
        }
        false => Vec::new(),
    };
    head.answer(range, body)
}

/// A range of a file, or all of it.
pub(super) async fn get(url: &str, range: Option<&Range<u64>>) -> Result<Answer, String> {
    let mut waits = WAITS.into_iter();
    loop {
        match (try_once(url, range).await, waits.next()) {
            (Err(Fault(_, true)), Some(wait)) => pause(wait).await,
            (outcome, _) => return outcome.map_err(|Fault(message, _)| message),
        }
    }
}

/// It also lets the worker see its messages.
pub(crate) async fn pause(milliseconds: i32) {
    let timer = Promise::new(&mut |done, _| {
        drop(scope().set_timeout_with_callback_and_timeout_and_arguments_0(&done, milliseconds))
    });
    JsFuture::from(timer).await.ok();
}

fn send_now(method: &str, url: &str, range: Option<&Range<u64>>, timeout: u32) -> Result<(Head, Vec<u8>), JsValue> {
    let request = XmlHttpRequest::new()?;
    request.open_with_async(method, url, false)?;
    request.set_response_type(XmlHttpRequestResponseType::Arraybuffer);
    request.set_timeout(timeout);
    range.map(|range| request.set_request_header("Range", &range_header(range))).transpose()?;
    request.send()?;
    // Asking for a header that another origin hides would be logged as an error.
    let headers = request.get_all_response_headers()?;
    let header = |name: &str| {
        headers.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim().to_owned()))
    };
    let body = request.response()?;
    Ok((
        Head::new(request.status()?, header),
        if body.is_null() { Vec::new() } else { Uint8Array::new(&body).to_vec() },
    ))
}

fn retried<T>(attempt: impl Fn() -> Result<T, Fault>) -> Result<T, String> {
    let mut waits = WAITS.into_iter();
    loop {
        match (attempt(), waits.next()) {
            // A worker cannot sleep without shared memory, which a static site does not get.
            (Err(Fault(_, true)), Some(wait)) => {
                let end = Date::now() + f64::from(wait);
                while Date::now() < end {}
            }
            (outcome, _) => return outcome.map_err(|Fault(message, _)| message),
        }
    }
}

/// For a server that hides `Content-Range` from other sites.
pub(super) fn size_now(url: &str) -> Result<Option<u64>, String> {
    retried(|| match send_now("HEAD", url, None, 0).map_err(unreachable)? {
        (Head { status: 200, content_length: Some(len), .. }, _) => Ok(Some(len)),
        (Head { status: 200, .. }, _) => Err(Fault("the server does not tell the file's size".into(), false)),
        (head, body) => head.answer(None, body).map(|_| None),
    })
}

/// As [`get`], for what nobody foresaw. A worker may wait like this.
pub(super) fn get_now(url: &str, range: Option<&Range<u64>>) -> Result<Answer, String> {
    let is_doubtful = range.is_some()
        && HAS_RANGES.get() != Some(true)
        && size_now(url).is_ok_and(|size| size > Some(MAX_WHOLE_BYTES));
    if is_doubtful && HAS_RANGES.get() == Some(false) {
        return Err(NO_RANGES.into());
    }
    retried(|| match send_now("GET", url, range, if is_doubtful { DOUBTFUL_TIMEOUT } else { 0 }) {
        Ok((head, body)) => head.answer(range, body),
        Err(_) if is_doubtful => Err(Fault(NO_RANGES.into(), false)),
        Err(cause) => Err(unreachable(cause)),
    })
}

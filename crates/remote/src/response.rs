//! What a server answered, and what its status and headers mean.

use std::ops::Range;
use std::time::Duration;

use patchlens_formats::web::{FileVersion, compressions_in};
use patchlens_formats::{Error, extension};
use ureq::http::HeaderMap;
use url::Url;

pub(crate) const OK: u16 = 200;
pub(crate) const PARTIAL_CONTENT: u16 = 206;
pub(crate) const FORBIDDEN: u16 = 403;
pub(crate) const NOT_FOUND: u16 = 404;
pub(crate) const GONE: u16 = 410;
pub(crate) const RANGE_NOT_SATISFIABLE: u16 = 416;
pub(crate) const TOO_MANY_REQUESTS: u16 = 429;

/// What a server answered, at the end of any redirects.
pub(crate) struct Response {
    pub(crate) url: Url,
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    /// The body is empty unless the status says that it holds the bytes that were asked for.
    pub(crate) body: Vec<u8>,
    /// The commit that the hub answered from. It says so before it redirects.
    pub(crate) commit: Option<String>,
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long the server wants us to wait before the next try, if it says so.
    pub(crate) fn requested_wait(&self) -> Option<Duration> {
        let seconds = self.rate_limit_reset().or(self.header("retry-after"))?;
        Some(Duration::from_secs(seconds.trim().parse().ok()?))
    }

    /// The seconds until the hub's rate limit is reset: the `t` of `RateLimit: "api";r=0;t=55`.
    fn rate_limit_reset(&self) -> Option<&str> {
        if self.status != TOO_MANY_REQUESTS {
            return None;
        }
        self.header("ratelimit")?.split(';').find_map(|part| part.trim().strip_prefix("t="))
    }

    /// The two halves of a header that reads `bytes 0-99/1234`, or `bytes */1234` for a range past the end.
    fn content_range(&self) -> Option<(&str, &str)> {
        self.header("content-range")?.strip_prefix("bytes ")?.split_once('/')
    }

    /// The part of the file that a partial response says it holds.
    pub(crate) fn stated_range(&self) -> Option<Range<u64>> {
        let (span, _) = self.content_range()?;
        let (first, last) = span.split_once('-')?;
        Some(first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?)
    }

    /// The size of the whole file, according to the response to a request for the bytes from `first_byte`. It is `None`
    /// if the response is not an answer to that request.
    pub(crate) fn stated_file_size(&self, first_byte: u64) -> Option<u64> {
        let total = self.content_range().and_then(|(_, total)| total.parse().ok());
        match self.status {
            PARTIAL_CONTENT if self.stated_range()?.start == first_byte => total,
            RANGE_NOT_SATISFIABLE => Some(total.unwrap_or(0)),
            OK if self.header("content-length") == Some(&self.body.len().to_string()) => Some(self.body.len() as u64),
            _ => None,
        }
    }

    pub(crate) fn version(&self, size_bytes: u64) -> FileVersion {
        FileVersion::new(Some(size_bytes), |name| self.header(name).map(str::to_owned))
    }

    /// The compressions that the server has applied to the file called `name`, in order.
    pub(crate) fn compressions(&self, name: &str) -> Vec<&'static str> {
        let compressions = compressions_in(self.header("content-encoding").unwrap_or(""));
        // Servers often declare the file's own compression, which is not theirs to undo.
        let is_own = extension(name) == "gz" && matches!(compressions[..], ["gzip" | "x-gzip"]);
        if is_own { Vec::new() } else { compressions }
    }

    /// Whether the server keeps the file compressed, so that no range of it can be had.
    pub(crate) fn is_of_compressed_file(&self, name: &str) -> bool {
        // Google's buckets expand such a file as they send it, and ignore the range.
        let is_expanded = self.status == OK && self.header("x-goog-stored-content-encoding") == Some("gzip");
        is_expanded || (matches!(self.status, OK | PARTIAL_CONTENT) && !self.compressions(name).is_empty())
    }

    /// The error for a response that does not hold what was asked for. `name` is what messages call the file.
    pub(crate) fn to_error(&self, name: &str) -> Error {
        let cause = match (self.header("x-error-code"), self.status) {
            (Some("GatedRepo"), _) => "the dataset is gated; accept its terms on the hub, and set HF_TOKEN".into(),
            (Some("RepoNotFound"), _) => "there is no such dataset, or it is private and needs HF_TOKEN".into(),
            (Some("RevisionNotFound"), _) => "the dataset has no such revision".into(),
            (_, NOT_FOUND | GONE) => return Error::missing(name),
            (_, OK) => "the server does not serve byte ranges; download the file, or use a server that does".into(),
            (_, PARTIAL_CONTENT) => "the server sent other bytes than those that were asked for".into(),
            (_, status) => match self.header("x-error-message") {
                Some(message) => format!("the server refused with status {status}: {message}"),
                None => format!("the server refused with status {status}"),
            },
        };
        Error::unreachable(name, cause)
    }
}

//! Interprets a web server's response to a request for a file, or for a range of it. The outcome is bytes, a file
//! that may be absent, or an error message for the user.

use std::ops::Range;

use patchlens_formats::web::{FileVersion, compressions_in};

/// How long to wait before each retry.
pub const RETRY_WAITS_MILLISECONDS: [i32; 3] = [200, 600, 1500];

/// A server without ranges sends the whole file, which is accepted up to this size.
const MAX_WHOLE_BYTES: u64 = 64 << 20;

const OK: u16 = 200;
const PARTIAL_CONTENT: u16 = 206;
const UNAUTHORISED: u16 = 401;
const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;
const REQUEST_TIMEOUT: u16 = 408;
const GONE: u16 = 410;
const RANGE_NOT_SATISFIABLE: u16 = 416;
/// `patchlens view` answers with this status when the body is a message for the user.
const FAILED_DEPENDENCY: u16 = 424;
const TOO_MANY_REQUESTS: u16 = 429;
const FIRST_SERVER_ERROR: u16 = 500;

const AFTER_RESTART: &str =
    "if it was started again, paste its new URL under Open…, which keeps this view and its recipe";

/// The outcome of a request that did not fail.
#[derive(Debug, PartialEq)]
pub enum Fetched {
    Bytes {
        /// Where the bytes start in the file.
        offset: u64,
        bytes: Vec<u8>,
        /// The size of the whole file, if the response shows it.
        file_size: Option<u64>,
        version: FileVersion,
    },
    /// The server answered 403, 404 or 410. Whether the file is absent takes more than this response to tell.
    Declined { status: u16 },
    /// A range was asked for of a file that the server sends compressed. The file has to be fetched whole.
    Compressed,
}

/// Why a request failed.
#[derive(Debug, PartialEq)]
pub struct FetchError {
    /// The cause and what to do about it, for the user.
    pub message: String,
    /// Whether trying again may help.
    pub is_transient: bool,
}

impl FetchError {
    /// An error that trying again would not mend.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_transient: false }
    }

    fn of_status(status: u16) -> Self {
        Self {
            message: format!("the server failed with status {status}"),
            is_transient: matches!(status, REQUEST_TIMEOUT | TOO_MANY_REQUESTS | FIRST_SERVER_ERROR..),
        }
    }

    /// The server will not give a file, and that may not be taken to mean that the file is absent.
    pub fn refused(status: u16) -> Self {
        Self::permanent(format!("the server refused with status {status}; the file is private, or is not there"))
    }

    /// The server would send all of a large file for any range of it.
    pub fn no_ranges() -> Self {
        Self::permanent(
            "the server does not serve byte ranges, and the file is too large to fetch whole; download it and drop it \
             here, or use `patchlens view` where it lies",
        )
    }

    /// The server answers, but the browser may not show the page what it says.
    pub fn no_cors() -> Self {
        Self::permanent(
            "the server does not let other sites read it (CORS); have it send Access-Control-Allow-Origin, or give the \
             URL to `patchlens view`",
        )
    }
}

/// The value of the `Range` header that asks for `range`, which must not be empty.
pub fn range_header(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end - 1)
}

/// The status of a response, and the headers that matter.
pub struct ResponseHead {
    status: u16,
    /// The size of the whole file, from `Content-Range`.
    file_size: Option<u64>,
    /// Where the body starts in the file, from `Content-Range`.
    first_byte: Option<u64>,
    content_length: Option<u64>,
    /// Whether a `Content-Encoding` says that the body is compressed. A server may hide that from other sites.
    is_compressed: bool,
    version: FileVersion,
}

impl ResponseHead {
    /// `header` looks up a header's value by its lower-case name.
    pub fn new(status: u16, header: impl Fn(&str) -> Option<String>) -> Self {
        let content_range = header("content-range").unwrap_or_default();
        let file_size = content_range.rsplit_once('/').and_then(|(_, total)| total.parse().ok());
        let first_byte = content_range.strip_prefix("bytes ").and_then(|text| text.split_once('-')?.0.parse().ok());
        let content_length = header("content-length").and_then(|len| len.parse().ok());
        let is_compressed = header("content-encoding").is_some_and(|text| !compressions_in(&text).is_empty());
        Self { status, file_size, first_byte, content_length, is_compressed, version: FileVersion::new(None, header) }
    }

    /// The status, unless it is that of a failure which may not recur.
    pub fn settled_status(&self) -> Result<u16, FetchError> {
        let error = FetchError::of_status(self.status);
        if error.is_transient { Err(error) } else { Ok(self.status) }
    }

    fn bytes(&self, offset: u64, bytes: Vec<u8>, file_size: Option<u64>) -> Fetched {
        Fetched::Bytes { offset, bytes, file_size, version: self.version.with_size(file_size) }
    }

    /// Whether the body is worth downloading, given the range that was asked for.
    pub fn has_useful_body(&self, range: Option<&Range<u64>>) -> bool {
        match self.status {
            PARTIAL_CONTENT => !self.is_compressed,
            FAILED_DEPENDENCY => true,
            OK => range.is_none() || self.content_length.is_some_and(|len| len <= MAX_WHOLE_BYTES),
            _ => false,
        }
    }
}

/// What is known of the server that the source is on.
#[derive(Clone, Copy, Debug, Default)]
pub struct ServerTraits {
    /// Whether the server serves byte ranges, once that is known.
    pub has_ranges: Option<bool>,
    /// Whether the server is `patchlens view`.
    pub is_patchlens: bool,
}

impl ServerTraits {
    /// Interprets the response to a request for `range`, or for a whole file, and learns whether the server has ranges.
    pub fn interpret(
        &mut self,
        head: &ResponseHead,
        range: Option<&Range<u64>>,
        body: Vec<u8>,
    ) -> Result<Fetched, FetchError> {
        let body_len = body.len() as u64;
        match (head.status, range) {
            (OK, _) if head.has_useful_body(range) => Ok(head.bytes(0, body, Some(body_len))),
            (OK, Some(_)) if head.is_compressed && head.content_length.is_none() => Ok(Fetched::Compressed),
            (OK, _) => {
                self.has_ranges = Some(false);
                Err(FetchError::no_ranges())
            }
            (PARTIAL_CONTENT, Some(range)) => {
                self.has_ranges = Some(true);
                self.interpret_partial(head, range, body)
            }
            (RANGE_NOT_SATISFIABLE, Some(range)) => {
                let file_size = Some(head.file_size.unwrap_or(range.start));
                // The other headers are those of the error's page.
                let version = FileVersion::default().with_size(head.file_size);
                Ok(Fetched::Bytes { offset: range.start, bytes: Vec::new(), file_size, version })
            }
            (FAILED_DEPENDENCY, _) => Err(FetchError::permanent(String::from_utf8_lossy(&body))),
            (FORBIDDEN, _) if self.is_patchlens => {
                Err(FetchError::permanent(format!("the server refused; {AFTER_RESTART}")))
            }
            (status @ (FORBIDDEN | NOT_FOUND | GONE), _) => Ok(Fetched::Declined { status }),
            (UNAUTHORISED, _) => Err(FetchError::refused(UNAUTHORISED)),
            (status, _) => Err(FetchError::of_status(status)),
        }
    }

    fn interpret_partial(&self, head: &ResponseHead, range: &Range<u64>, body: Vec<u8>) -> Result<Fetched, FetchError> {
        let body_len = body.len() as u64;
        // The browser expands what it can of a compressed body, which is then not as long as its header says.
        if head.is_compressed || head.content_length.is_some_and(|len| len != body_len) {
            return Ok(Fetched::Compressed);
        }
        if head.first_byte.is_some_and(|first_byte| first_byte != range.start) {
            return Err(FetchError::permanent("the server sent other bytes than those that were asked for"));
        }
        let end = range.start + body_len;
        if head.file_size.is_some_and(|file_size| end < range.end.min(file_size)) {
            return Err(self.no_response());
        }
        // A server may hide `Content-Range` from other sites, but a short body shows where the file ends.
        let file_size = head.file_size.or((end < range.end).then_some(end));
        Ok(head.bytes(range.start, body, file_size))
    }

    /// The size of a file from the response to a `HEAD` request, or `None` if the file is missing.
    pub fn interpret_size(&mut self, head: &ResponseHead, body: Vec<u8>) -> Result<Option<u64>, FetchError> {
        if head.status != OK {
            return match self.interpret(head, None, body)? {
                Fetched::Declined { status: FORBIDDEN } => Err(FetchError::refused(FORBIDDEN)),
                _ => Ok(None),
            };
        }
        match head.content_length {
            Some(size_bytes) => Ok(Some(size_bytes)),
            None => Err(FetchError::permanent("the server does not tell the file's size")),
        }
    }

    /// Whether a file that was declined with `status` is absent, where no folder is known to ask more of. A static host
    /// may answer 403 for what it lacks, so that counts too if the whole of an unsigned URL was asked for.
    pub fn is_plainly_absent(status: u16, url: &str, range: Option<&Range<u64>>) -> bool {
        status != FORBIDDEN || (range.is_none() && !url.contains('?'))
    }

    /// The error for a request that got no response.
    pub fn no_response(&self) -> FetchError {
        let advice = if self.is_patchlens {
            format!("check that `patchlens view` is still running, and {AFTER_RESTART}")
        } else {
            "check the URL and the connection".into()
        };
        let message = format!("the server cannot be reached, or dropped the connection; {advice}");
        FetchError { message, is_transient: true }
    }

    /// Whether a file of this size is too much to take whole from a server that ignores ranges.
    pub fn is_too_large_without_ranges(size_bytes: u64) -> bool {
        size_bytes > MAX_WHOLE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(status: u16, headers: &[(&str, &str)]) -> ResponseHead {
        let header = |name: &str| headers.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
        ResponseHead::new(status, header)
    }

    fn bytes(offset: u64, bytes: &[u8], file_size: Option<u64>) -> Result<Fetched, FetchError> {
        let version = FileVersion::default().with_size(file_size);
        Ok(Fetched::Bytes { offset, bytes: bytes.into(), file_size, version })
    }

    #[test]
    fn a_partial_response_tells_the_size_by_its_header_or_by_being_short() {
        let mut server = ServerTraits::default();
        let with_header = head(206, &[("content-range", "bytes 10-12/500")]);
        assert_eq!(server.interpret(&with_header, Some(&(10..13)), b"abc".into()), bytes(10, b"abc", Some(500)));
        assert_eq!(server.interpret(&head(206, &[]), Some(&(10..13)), b"abc".into()), bytes(10, b"abc", None));
        assert_eq!(server.interpret(&head(206, &[]), Some(&(10..99)), b"abc".into()), bytes(10, b"abc", Some(13)));
        assert_eq!(server.has_ranges, Some(true));
    }

    #[test]
    fn a_server_that_ignores_ranges_will_do_only_for_small_files() {
        let mut server = ServerTraits::default();
        let small = head(200, &[("content-length", "3")]);
        assert_eq!(server.interpret(&small, Some(&(1..2)), b"abc".into()), bytes(0, b"abc", Some(3)));
        assert_eq!(server.has_ranges, None);

        let large = head(200, &[("content-length", "900000000")]);
        assert!(!large.has_useful_body(Some(&(1..2))));
        assert_eq!(server.interpret(&large, Some(&(1..2)), Vec::new()), Err(FetchError::no_ranges()));
        assert_eq!(server.has_ranges, Some(false));
    }

    #[test]
    fn a_refusal_may_mean_a_missing_file_only_on_an_open_object_store() {
        let refused = |mut server: ServerTraits| server.interpret(&head(403, &[]), None, Vec::new());
        assert_eq!(refused(ServerTraits::default()), Ok(Fetched::Declined { status: 403 }));
        assert!(ServerTraits::is_plainly_absent(403, "http://host/a", None));
        assert!(!ServerTraits::is_plainly_absent(403, "http://host/a?signature=1", None));
        let own = refused(ServerTraits { is_patchlens: true, ..ServerTraits::default() });
        assert!(own.unwrap_err().message.contains("paste its new URL"));
    }

    #[test]
    fn a_body_that_is_not_the_range_is_never_taken_for_it() {
        let answer = |headers| ServerTraits::default().interpret(&head(206, headers), Some(&(10..14)), b"abc".into());
        assert_eq!(answer(&[("content-encoding", "gzip")]), Ok(Fetched::Compressed));
        assert_eq!(answer(&[("content-length", "2")]), Ok(Fetched::Compressed));
        assert!(answer(&[("content-range", "bytes 0-2/500")]).unwrap_err().message.contains("other bytes"));
        assert!(answer(&[("content-range", "bytes 10-13/500")]).unwrap_err().is_transient);
    }

    #[test]
    fn only_overload_and_server_errors_are_tried_again() {
        let error = |status| ServerTraits::default().interpret(&head(status, &[]), None, Vec::new()).unwrap_err();
        assert_eq!(
            [400, 401, 424, 429, 503].map(|status| error(status).is_transient),
            [false, false, false, true, true]
        );
    }
}

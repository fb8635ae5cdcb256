//! The HTTP client: one GET request, with its redirects and its retries.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use patchlens_formats::{Error, Result};
use url::{Origin, Url};

use crate::encoding;
use crate::response::{OK, PARTIAL_CONTENT, Response, TOO_MANY_REQUESTS};

const MAX_REDIRECTS: usize = 10;

const MAX_TRIES: u32 = 5;

/// The wait doubles with each try, unless the server says how long it should be.
const FIRST_WAIT: Duration = Duration::from_millis(250);

/// A request fails at once if the server asks for a longer wait than this.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// The listener is told of waits that are at least this long.
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);

/// The size limit for a request without a byte range. Such a file is metadata, an image or a chunk.
const MAX_WHOLE_BYTES: u64 = 1 << 32;

/// The statuses of timeouts and server faults, which may not recur on the next try. Those from 520 on are
/// Cloudflare's.
const TRANSIENT_STATUSES: [u16; 10] = [408, 500, 502, 503, 504, 520, 521, 522, 523, 524];

/// A function that is given a sentence for the user whenever a request has to wait long for a retry.
pub(crate) type Listener = Box<dyn Fn(&str) + Send + Sync>;

/// A bearer token, and the one origin that it may be sent to, so that a redirect elsewhere does not leak it.
pub(crate) struct Credential {
    pub(crate) origin: Origin,
    pub(crate) token: String,
}

/// A pool of connections that all the files of one source share.
pub(crate) struct Client {
    agent: ureq::Agent,
    credential: Option<Credential>,
    listener: Listener,
    /// Whether the last request failed every try. If so, the next request gets only one try, so that a dead server is
    /// soon reported.
    is_down: AtomicBool,
}

/// A URL as it is shown in messages and saved in records: without its query, which may be a signature, and without a
/// user or password.
pub fn redacted_url(url: &str) -> String {
    match Url::parse(url) {
        Ok(parsed) if parsed.origin().is_tuple() => {
            format!("{}{}", parsed.origin().ascii_serialization(), parsed.path())
        }
        _ => url.into(),
    }
}

/// A failure that is worth a retry.
struct TransientFailure {
    cause: String,
    requested_wait: Option<Duration>,
}

impl TransientFailure {
    fn of_response(response: &Response) -> Option<Self> {
        let cause = match response.status {
            TOO_MANY_REQUESTS => "the server's rate limit has been reached".into(),
            status if TRANSIENT_STATUSES.contains(&status) => format!("the server failed with status {status}"),
            _ => return None,
        };
        Some(Self { cause, requested_wait: response.requested_wait() })
    }

    fn of_connection(error: &ureq::Error) -> Option<Self> {
        let cause = match error {
            ureq::Error::Io(cause) if cause.kind() != io::ErrorKind::InvalidData => cause.to_string(),
            ureq::Error::Timeout(_) | ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed => error.to_string(),
            _ => return None,
        };
        Some(Self { cause: format!("the connection failed: {cause}"), requested_wait: None })
    }
}

impl Client {
    pub(crate) fn new(credential: Option<Credential>, listener: Listener) -> Self {
        let tls = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier);
        #[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes more to build")]
        let tls = tls.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into()).build();
        let settings = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(64)
            .max_idle_connections_per_host(32)
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_recv_body(Some(Duration::from_secs(600)))
            .user_agent(concat!("patchlens/", env!("CARGO_PKG_VERSION")));
        Self { agent: settings.build().into(), credential, listener, is_down: AtomicBool::new(false) }
    }

    /// Gets `url`, or a range of its bytes, and retries after transient failures. Any other response is returned,
    /// whatever its status. `name` is what messages call the file.
    pub(crate) fn get(&self, name: &str, url: &str, range: Option<&Range<u64>>) -> Result<Response> {
        let url = Url::parse(url).map_err(|cause| Error::unsupported(name, format!("this is no URL: {cause}")))?;
        self.try_get(name, &url, range).map_err(|cause| Error::unreachable(name, cause))
    }

    /// As [`Self::get`], for a caller that may go on without an answer. A whole file's body is expanded if the server
    /// compressed it.
    pub(crate) fn try_get(&self, name: &str, url: &Url, range: Option<&Range<u64>>) -> Result<Response, String> {
        let mut response = self.get_with_retries(name, url, range)?;
        if range.is_none() && response.status == OK {
            let compressions = response.compressions(name);
            response.body = encoding::expand(response.body, &compressions)?;
        }
        Ok(response)
    }

    fn get_with_retries(&self, name: &str, url: &Url, range: Option<&Range<u64>>) -> Result<Response, String> {
        let mut tries = 0;
        loop {
            let failure = match self.get_following_redirects(url.clone(), range) {
                Ok(response) => match TransientFailure::of_response(&response) {
                    Some(failure) => failure,
                    None => {
                        self.is_down.store(false, Ordering::Relaxed);
                        return Ok(response);
                    }
                },
                Err(error) => TransientFailure::of_connection(&error)
                    .ok_or_else(|| format!("the server cannot be used: {error}"))?,
            };
            let cause = failure.cause;
            let wait = failure.requested_wait.unwrap_or(FIRST_WAIT * (1 << tries));
            tries += 1;
            if tries == MAX_TRIES || wait > LONGEST_WAIT || self.is_down.load(Ordering::Relaxed) {
                self.is_down.store(true, Ordering::Relaxed);
                return Err(format!("{cause}; run this again later"));
            }
            if wait >= NOTICEABLE_WAIT {
                (self.listener)(&format!("{name}: {cause}; trying again in {} s", wait.as_secs()));
            }
            std::thread::sleep(wait);
        }
    }

    fn get_following_redirects(&self, mut url: Url, range: Option<&Range<u64>>) -> Result<Response, ureq::Error> {
        let mut commit = None;
        for _ in 0..MAX_REDIRECTS {
            let response = self.get_once(url, range)?;
            commit = commit.or_else(|| response.header("x-repo-commit").map(str::to_owned));
            let is_redirect = (301..=308).contains(&response.status);
            match response.header("location") {
                Some(target) if is_redirect => {
                    url = response.url.join(target).map_err(|_| ureq::Error::RedirectFailed)?
                }
                _ => return Ok(Response { commit, ..response }),
            }
        }
        Err(ureq::Error::TooManyRedirects)
    }

    fn get_once(&self, url: Url, range: Option<&Range<u64>>) -> Result<Response, ureq::Error> {
        let mut request = self.agent.get(url.as_str()).header("accept-encoding", "identity");
        if let Some(range) = range {
            request = request.header("range", format!("bytes={}-{}", range.start, range.end - 1));
        }
        if let Some(credential) = &self.credential
            && credential.origin == url.origin()
        {
            request = request.header("authorization", format!("Bearer {}", credential.token));
        }
        let (head, body) = request.call()?.into_parts();
        let status = head.status.as_u16();
        let max_bytes = useful_body_bytes(status, range, body.content_length());
        let mut bytes = Vec::new();
        // Asking for one byte more reaches the end of the body, which frees the connection for another request.
        body.into_reader().take(max_bytes + 1).read_to_end(&mut bytes)?;
        bytes.truncate(max_bytes as usize);
        let response = Response { url, status, headers: head.headers, body: bytes, commit: None };

        // A body of no stated length ends where its connection does, so only its range shows that it was cut.
        if status == PARTIAL_CONTENT
            && response.header("content-encoding").is_none()
            && let Some(stated) = response.stated_range()
            && (response.body.len() as u64) < stated.end.saturating_sub(stated.start).min(max_bytes)
        {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the response was cut short").into());
        }
        Ok(response)
    }
}

/// How much of a response's body is worth reading, when `range` or else the whole file was asked for.
fn useful_body_bytes(status: u16, range: Option<&Range<u64>>, content_length: Option<u64>) -> u64 {
    match (status, range) {
        (PARTIAL_CONTENT, Some(range)) => range.end - range.start,
        // A server without ranges sends the whole file, which is acceptable if the requested range covers all of it.
        (OK, Some(range)) if range.start == 0 && content_length.is_some_and(|length| length <= range.end) => range.end,
        (OK, None) => MAX_WHOLE_BYTES,
        _ => 0,
    }
}

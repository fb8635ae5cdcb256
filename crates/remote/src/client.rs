//! The HTTP client: one GET request, with its redirects and its retries.

use std::io::Read;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use patchlens_formats::{Error, Result};
use ureq::http::HeaderMap;
use url::{Origin, Url};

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

const TOO_MANY_REQUESTS: u16 = 429;

/// The statuses of timeouts and server faults, which may not recur on the next try.
const TRANSIENT_STATUSES: [u16; 5] = [408, 500, 502, 503, 504];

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

/// What a server answered, at the end of any redirects.
pub(crate) struct Response {
    pub(crate) url: Url,
    pub(crate) status: u16,
    headers: HeaderMap,
    /// The body is empty unless the status says that it holds the bytes that were asked for.
    pub(crate) body: Vec<u8>,
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// How long the server wants us to wait before the next try, if it says so.
    fn requested_wait(&self) -> Option<Duration> {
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

    /// The error for a response that does not hold what was asked for. `name` is what messages call the file.
    pub(crate) fn to_error(&self, name: &str) -> Error {
        let cause = match (self.header("x-error-code"), self.status) {
            (Some("GatedRepo"), _) => "the dataset is gated; accept its terms on the hub, and set HF_TOKEN".into(),
            (Some("RepoNotFound"), _) => "there is no such dataset, or it is private and needs HF_TOKEN".into(),
            (Some("RevisionNotFound"), _) => "the dataset has no such revision".into(),
            (_, 404 | 410) => return Error::Missing { location: name.into() },
            (_, 200) => "the server does not serve byte ranges; download the file, or use a server that does".into(),
            (_, status) => match self.header("x-error-message") {
                Some(message) => format!("the server refused with status {status}: {message}"),
                None => format!("the server refused with status {status}"),
            },
        };
        Error::unreachable(name, cause)
    }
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
            ureq::Error::Io(cause) if cause.kind() != std::io::ErrorKind::InvalidData => cause.to_string(),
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
                    .ok_or_else(|| Error::unreachable(name, format!("the server cannot be used: {error}")))?,
            };
            let cause = failure.cause;
            let wait = failure.requested_wait.unwrap_or(FIRST_WAIT * (1 << tries));
            tries += 1;
            if tries == MAX_TRIES || wait > LONGEST_WAIT || self.is_down.load(Ordering::Relaxed) {
                self.is_down.store(true, Ordering::Relaxed);
                return Err(Error::unreachable(name, format!("{cause}; run this again later")));
            }
            if wait >= NOTICEABLE_WAIT {
                (self.listener)(&format!("{name}: {cause}; trying again in {} s", wait.as_secs()));
            }
            std::thread::sleep(wait);
        }
    }

    fn get_following_redirects(&self, mut url: Url, range: Option<&Range<u64>>) -> Result<Response, ureq::Error> {
        for _ in 0..MAX_REDIRECTS {
            let response = self.get_once(url, range)?;
            let is_redirect = (301..=308).contains(&response.status);
            match response.header("location") {
                Some(target) if is_redirect => {
                    url = response.url.join(target).map_err(|_| ureq::Error::RedirectFailed)?
                }
                _ => return Ok(response),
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
        Ok(Response { url, status, headers: head.headers, body: bytes })
    }
}

/// How much of a response's body is worth reading, when `range` or else the whole file was asked for.
fn useful_body_bytes(status: u16, range: Option<&Range<u64>>, content_length: Option<u64>) -> u64 {
    match (status, range) {
        (206, Some(range)) => range.end - range.start,
        // A server without ranges sends the whole file, which is acceptable if the requested range covers all of it.
        (200, Some(range)) if range.start == 0 && content_length.is_some_and(|length| length <= range.end) => range.end,
        (200, None) => MAX_WHOLE_BYTES,
        _ => 0,
    }
}

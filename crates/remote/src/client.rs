//! One request, with its redirects and its retries.

use std::io::Read;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use patchlens_formats::{Error, Result};
use ureq::http::HeaderMap;
use url::{Origin, Url};

use crate::Listener;

const MAX_REDIRECTS: usize = 10;

/// The wait doubles with each try, unless the server says how long it should be.
const TRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

/// What is asked for whole is metadata, an image or a chunk.
const MAX_WHOLE_BYTES: u64 = 1 << 32;

pub(crate) struct Client {
    agent: ureq::Agent,
    /// A token, and the one origin that it goes to.
    credential: Option<(Origin, String)>,
    listener: Listener,
    /// Whether the last request failed every try. The next then gets only one, so that a dead server is soon reported.
    is_down: AtomicBool,
}

pub(crate) struct Response {
    /// After any redirects.
    pub(crate) url: Url,
    pub(crate) status: u16,
    headers: HeaderMap,
    /// Empty unless the status is the one that was wanted.
    pub(crate) body: Vec<u8>,
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The hub says `RateLimit: "api";r=0;t=55`.
    fn wait(&self) -> Option<Duration> {
        let reset = self
            .header("ratelimit")
            .filter(|_| self.status == 429)
            .and_then(|limit| limit.split(';').find_map(|part| part.trim().strip_prefix("t=")));
        Some(Duration::from_secs(reset.or(self.header("retry-after"))?.trim().parse().ok()?))
    }
}

/// A URL for messages and records. Its query may be a signature, and its user a password.
pub fn shown(url: &str) -> String {
    Url::parse(url)
        .ok()
        .filter(|url| url.origin().is_tuple())
        .map_or_else(|| url.into(), |url| format!("{}{}", url.origin().ascii_serialization(), url.path()))
}

impl Client {
    pub(crate) fn new(credential: Option<(Origin, String)>, listener: Listener) -> Self {
        let roots = ureq::tls::TlsConfig::builder().root_certs(ureq::tls::RootCerts::PlatformVerifier);
        #[allow(deprecated, reason = "the provider with post-quantum key exchange takes minutes more to build")]
        let roots = roots.unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into()).build();
        let settings = ureq::Agent::config_builder()
            .tls_config(roots)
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

    /// An answer of any status, other than one that a retry may mend. `place` is what messages call it.
    pub(crate) fn get(&self, place: &str, url: &str, range: Option<&Range<u64>>) -> Result<Response> {
        let url = Url::parse(url).map_err(|cause| Error::unsupported(place, format!("this is no URL: {cause}")))?;
        let mut tries = 0;
        loop {
            let (cause, wait) = match self.follow(url.clone(), range) {
                Ok(answer) if answer.status == 429 => {
                    ("the server's rate limit has been reached".into(), answer.wait())
                }
                Ok(answer) if [408, 500, 502, 503, 504].contains(&answer.status) => {
                    (format!("the server failed with status {}", answer.status), answer.wait())
                }
                Ok(answer) => {
                    self.is_down.store(false, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(ureq::Error::Io(cause)) if cause.kind() != std::io::ErrorKind::InvalidData => {
                    (format!("the connection failed: {cause}"), None)
                }
                Err(cause @ (ureq::Error::Timeout(_) | ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed)) => {
                    (format!("the connection failed: {cause}"), None)
                }
                Err(cause) => return Err(Error::unreachable(place, format!("the server cannot be used: {cause}"))),
            };
            let wait = wait.unwrap_or(FIRST_WAIT * (1 << tries));
            tries += 1;
            if tries == TRIES || wait > LONGEST_WAIT || self.is_down.load(Ordering::Relaxed) {
                self.is_down.store(true, Ordering::Relaxed);
                return Err(Error::unreachable(place, format!("{cause}; run this again later")));
            }
            if wait >= Duration::from_secs(1) {
                (self.listener)(&format!("{place}: {cause}; trying again in {} s", wait.as_secs()));
            }
            std::thread::sleep(wait);
        }
    }

    fn follow(&self, mut url: Url, range: Option<&Range<u64>>) -> Result<Response, ureq::Error> {
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.agent.get(url.as_str()).header("accept-encoding", "identity");
            if let Some(range) = range {
                request = request.header("range", format!("bytes={}-{}", range.start, range.end - 1));
            }
            if let Some((_, token)) = self.credential.as_ref().filter(|(origin, _)| *origin == url.origin()) {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let (parts, body) = request.call()?.into_parts();
            let mut answer = Response { url, status: parts.status.as_u16(), headers: parts.headers, body: Vec::new() };
            // A server without ranges sends the whole file, which will do if that is no more than was asked for.
            let is_small =
                |range: &Range<u64>| range.start == 0 && body.content_length().is_some_and(|len| len <= range.end);
            let most_bytes = match (answer.status, range) {
                (206, Some(range)) => range.end - range.start,
                (200, Some(range)) if is_small(range) => range.end,
                (200, None) => MAX_WHOLE_BYTES,
                _ => 0,
            };
            body.into_reader().take(most_bytes + 1).read_to_end(&mut answer.body)?;
            answer.body.truncate(most_bytes as usize);
            match answer.header("location").filter(|_| (301..=308).contains(&answer.status)) {
                Some(location) => url = answer.url.join(location).map_err(|_| ureq::Error::RedirectFailed)?,
                None => return Ok(answer),
            }
        }
        Err(ureq::Error::TooManyRedirects)
    }
}

/// What an answer that has no use means.
pub(crate) fn refusal(place: &str, answer: &Response) -> Error {
    let cause = match (answer.header("x-error-code"), answer.status) {
        (Some("GatedRepo"), _) => "the dataset is gated; accept its terms on the hub, and set HF_TOKEN".into(),
        (Some("RepoNotFound"), _) => "there is no such dataset, or it is private and needs HF_TOKEN".into(),
        (Some("RevisionNotFound"), _) => "the dataset has no such revision".into(),
        (_, 404 | 410) => return Error::Missing { place: place.into() },
        (_, 200) => "the server does not serve byte ranges; download the file, or use a server that does".into(),
        (_, status) => {
            let message = answer.header("x-error-message").map_or_else(String::new, |message| format!(": {message}"));
            format!("the server refused with status {status}{message}")
        }
    };
    Error::unreachable(place, cause)
}

//! Decides which requests the viewer's server answers.
//!
//! Other users of a shared machine can connect to loopback too, so listening only there is not enough. A request must
//! also have a secret token in its path, and a `Host` header that names this server.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

/// What a request must know to be answered.
pub(super) struct Guard {
    /// A secret that is new with each start, and is the first part of every path.
    pub(super) token: String,
    /// The `--host` that was given.
    host: String,
}

impl Guard {
    pub(super) fn new(host: &str) -> anyhow::Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|cause| anyhow::anyhow!("cannot make a token: {cause}"))?;
        Ok(Self { token: format!("{:032x}", u128::from_le_bytes(secret)), host: host.to_owned() })
    }

    /// Whether a `Host` header names this server. Any other name could be that of a foreign site whose DNS points at
    /// this address. The port is not compared, as tunnels change it.
    fn is_own_host(&self, host_header: &str) -> bool {
        let Ok(authority) = host_header.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        if name.eq_ignore_ascii_case("localhost") || name.eq_ignore_ascii_case(&self.host) {
            return true;
        }
        let listens_everywhere = self.host.parse().is_ok_and(|address: IpAddr| address.is_unspecified());
        name.parse().is_ok_and(|address: IpAddr| address.is_loopback() || listens_everywhere)
    }

    /// Whether `text` is the token. The comparison takes constant time, so that timing does not reveal a correct
    /// prefix.
    fn is_token(&self, text: &str) -> bool {
        text.as_bytes().ct_eq(self.token.as_bytes()).into()
    }
}

/// The middleware that every request passes.
pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let host_header = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    if !host_header.is_some_and(|host| guard.is_own_host(host)) {
        return forbidden("This server does not answer to that name. Start it with --host NAME.");
    }
    let mut path_parts = request.uri().path().split('/').skip(1);
    if !guard.is_token(path_parts.next().unwrap_or("")) {
        return forbidden("Open the whole URL that `patchlens view` printed. It changes with each start.");
    }
    // The page's links are relative, so they keep the token only if a slash follows it.
    if path_parts.next().is_none() {
        return Redirect::temporary(&format!("/{}/", guard.token)).into_response();
    }
    let mut response = next.run(request).await;
    // A referrer would give the token away.
    response.headers_mut().insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn forbidden(explanation: &'static str) -> Response {
    (StatusCode::FORBIDDEN, explanation).into_response()
}

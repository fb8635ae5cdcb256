//! Who may ask. Training servers are shared, so loopback alone keeps nobody out.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

pub(super) struct Guard {
    /// The first part of every path.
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

    /// Any other name could be a foreign site's, pointed at this address. The port is free, as tunnels change it.
    fn knows(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().trim_matches(['[', ']']);
        let listens_everywhere = self.host.parse().is_ok_and(|address: IpAddr| address.is_unspecified());
        ["localhost", &self.host].iter().any(|known| name.eq_ignore_ascii_case(known))
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback() || listens_everywhere)
    }
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if !request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).is_some_and(|host| guard.knows(host)) {
        return (StatusCode::FORBIDDEN, "This server does not answer to that name. Start it with --host NAME.")
            .into_response();
    }
    let mut parts = request.uri().path().split('/').skip(1);
    if !bool::from(parts.next().unwrap_or("").as_bytes().ct_eq(guard.token.as_bytes())) {
        return (
            StatusCode::FORBIDDEN,
            "Open the whole URL that `patchlens view` printed. It changes with each start.",
        )
            .into_response();
    }
    if parts.next().is_none() {
        return Redirect::temporary(&format!("/{}/", guard.token)).into_response();
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

//! What is served under the token: the viewer's files, and under `api/` what `patchlens_view::session` describes.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use patchlens_formats::Source;
use patchlens_view::session::Session;

use super::files;
use super::guard::{self, Guard};

/// Embedded in a release build, and read from disk in a debug build.
#[derive(rust_embed::Embed)]
#[folder = "$PATCHLENS_DIST"]
#[allow_missing = true]
struct Viewer;

pub(super) fn require_viewer() -> anyhow::Result<()> {
    anyhow::ensure!(
        Viewer::get("index.html").is_some(),
        "this debug build has no viewer; run `trunk build`, or use `./dev start`"
    );
    Ok(())
}

pub(super) fn router(session: Session, source: Arc<dyn Source>, guard: Guard) -> Router {
    let api = Router::new()
        .route("/session.json", get(async move || Json(session)))
        .route("/keys.json", get(files::keys))
        .route("/tar/{*key}", get(files::tar_index))
        .route("/data/", get(files::data))
        .route("/data/{*key}", get(files::data))
        .layer(middleware::map_response(as_inert))
        .with_state(source);
    let top = |path: &str| format!("/{}/{path}", guard.token);
    Router::new()
        .route(&top(""), get(async || asset("index.html")))
        .route(&top("{file}"), get(async |Path(file): Path<String>| asset(&file)))
        .nest(&top("api"), api)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::admit))
}

fn asset(name: &str) -> Response {
    match Viewer::get(name) {
        Some(file) => ([(header::CONTENT_TYPE, file.metadata.mimetype().to_owned())], file.data).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

/// A page that lies in someone's dataset must never run with the viewer's origin.
async fn as_inert(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response
}

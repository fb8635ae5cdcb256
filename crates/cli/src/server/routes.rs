//! What is served under the token: the viewer's files, and under `api/` what `patchlens_view::session` describes.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use patchlens_formats::Source;
use patchlens_view::session::Session;

use super::guard::{self, Guard};
use super::{files, recipe};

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
    let own = Router::new()
        .route("/session.json", get(recipe::session))
        .route("/recipe", get(recipe::text).put(recipe::save));
    let api = own
        .with_state(Arc::new(session))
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

/// A page that lies in someone's dataset must never run with the viewer's origin. Its files may change, too.
async fn as_inert(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

//! The paths that the viewer's server answers. All are under its secret token: the viewer's own files, and under
//! `api/` the requests that `patchlens_protocol::session` describes.

use std::sync::Arc;

use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use axum::{Router, middleware};
use patchlens_protocol::session::Session;

use super::guard::{self, Guard};
use super::page_loads::ServedSource;
use super::viewer::{self, GzipCache};
use super::{files, recipe};

/// Builds the router. Without a `gzip_cache`, the viewer's files are sent uncompressed.
pub(super) fn router(session: Session, source: ServedSource, guard: Guard, gzip_cache: Option<GzipCache>) -> Router {
    let api = Router::new()
        .route("/session.json", get(recipe::current_session))
        .route("/recipe", get(recipe::current_text).put(recipe::save))
        .with_state(Arc::new(session))
        .route("/keys.json", get(files::keys))
        .route("/version", get(files::version))
        .route("/tar/{*key}", get(files::tar_index))
        .route("/data/", get(files::data))
        .route("/data/{*key}", get(files::data))
        .layer(middleware::map_response(sandbox_and_forbid_caching))
        .with_state(Arc::new(source));
    let under_token = |path: &str| format!("/{}/{path}", guard.token);
    Router::new()
        .route(&under_token(""), get(viewer::file))
        .route(&under_token("{file}"), get(viewer::file))
        .with_state(gzip_cache)
        .nest(&under_token("api/loads/{load}"), api.clone())
        .nest(&under_token("api"), api)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::admit))
}

/// An HTML page that lies in someone's dataset must never run with the viewer's origin. And a dataset's files may
/// change, so the browser must not cache them.
async fn sandbox_and_forbid_caching(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

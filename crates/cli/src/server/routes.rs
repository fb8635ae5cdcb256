//! What is served under the token: the viewer's files, and under `api/` what `patchlens_protocol::session` describes.

use std::sync::Arc;

use axum::http::{HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use axum::{Router, middleware};
use patchlens_formats::Source;
use patchlens_protocol::session::Session;

use super::guard::{self, Guard};
use super::{files, recipe, viewer};

pub(super) fn router(session: Session, source: Arc<dyn Source>, guard: Guard, is_remote: bool) -> Router {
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
        .route(&top(""), get(viewer::file))
        .route(&top("{file}"), get(viewer::file))
        .with_state(viewer::Compressed::new(is_remote))
        .nest(&top("api"), api)
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::admit))
}

/// A page that lies in someone's dataset must never run with the viewer's origin. Its files may change, too.
async fn as_inert(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

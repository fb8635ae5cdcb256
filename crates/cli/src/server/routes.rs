//! What is served under the token: the viewer's files, `api/session.json`, and the store under `api/data/`.

use std::sync::Arc;

use axum::extract::Path;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router, middleware};
use patchlens_view::session::{RecipeText, Session};
use tower_http::services::ServeDir;

use super::Site;
use super::guard::{self, Guard};

const READ_BUFFER_BYTES: usize = 1 << 20;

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

pub(super) fn router(site: Site, guard: Guard) -> Router {
    let recipe = site.recipe.map(|recipe| RecipeText { name: recipe.name.to_string(), toml: recipe.text.to_string() });
    let session = Session { name: site.name, store: "data/".into(), recipe };
    let files =
        ServeDir::new(site.store).append_index_html_on_directories(false).with_buf_chunk_size(READ_BUFFER_BYTES);
    let data = Router::new().fallback_service(files).layer(middleware::map_response(as_inert));
    let top = |path: &str| format!("/{}/{path}", guard.token);
    Router::new()
        .route(&top(""), get(async || asset("index.html")))
        .route(&top("{file}"), get(async |Path(file): Path<String>| asset(&file)))
        .route(&top("api/session.json"), get(async move || Json(session)))
        .nest_service(&top("api/data"), data)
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

//! The viewer's own files.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::read::GzEncoder;

/// Embedded in a release build, and read from disk in a debug build.
#[derive(rust_embed::Embed)]
#[folder = "$PATCHLENS_DIST"]
#[allow_missing = true]
struct Viewer;

pub(super) fn require() -> anyhow::Result<()> {
    anyhow::ensure!(
        Viewer::get("index.html").is_some(),
        "this debug build has no viewer; run `trunk build`, or use `./dev start`"
    );
    Ok(())
}

/// The files that have been gzipped. On one computer that takes longer than it saves, so there are none.
#[derive(Clone)]
pub(super) struct Compressed(Option<Arc<Mutex<HashMap<String, Bytes>>>>);

impl Compressed {
    pub(super) fn new(is_remote: bool) -> Self {
        Self(is_remote.then(Arc::default))
    }

    fn of(&self, name: String, bytes: &[u8]) -> Option<Bytes> {
        let mut known = self.0.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner);
        let compress = || {
            let mut out = Vec::new();
            GzEncoder::new(bytes, Compression::default()).read_to_end(&mut out).expect("memory does not fail");
            out.into()
        };
        Some(known.entry(name).or_insert_with(compress).clone())
    }
}

pub(super) async fn file(
    State(compressed): State<Compressed>,
    name: Option<Path<String>>,
    headers: HeaderMap,
) -> Response {
    let name = name.map_or_else(|| "index.html".into(), |Path(name)| name);
    let Some(file) = Viewer::get(&name) else { return StatusCode::NOT_FOUND.into_response() };
    let kind = [(header::CONTENT_TYPE, file.metadata.mimetype().to_owned()), (header::VARY, "accept-encoding".into())];
    let accepted = headers.get(header::ACCEPT_ENCODING).and_then(|list| list.to_str().ok()).unwrap_or_default();
    let takes_gzip = accepted.split(',').any(|encoding| encoding.trim() == "gzip");
    match takes_gzip.then(|| tokio::task::block_in_place(|| compressed.of(name, &file.data))).flatten() {
        Some(bytes) => (kind, [(header::CONTENT_ENCODING, "gzip")], bytes).into_response(),
        None => (kind, file.data).into_response(),
    }
}

//! Serves the viewer's own files, which Trunk has built: the page, its scripts and its wasm modules.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, Mutex, PoisonError};

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::read::GzEncoder;

/// The files are embedded in a release build, and read from disk in a debug build.
#[derive(rust_embed::Embed)]
#[folder = "$PATCHLENS_DIST"]
#[allow_missing = true]
struct ViewerFiles;

pub(super) fn require_built() -> anyhow::Result<()> {
    anyhow::ensure!(
        ViewerFiles::get("index.html").is_some(),
        "this debug build has no viewer; run `trunk build`, or use `./dev start`"
    );
    Ok(())
}

/// The gzipped bytes of each of the viewer's files that has been asked for, by its name.
#[derive(Clone, Default)]
pub(super) struct GzipCache(Arc<Mutex<HashMap<String, Bytes>>>);

impl GzipCache {
    fn get_or_compress(&self, name: String, bytes: &[u8]) -> Bytes {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        files.entry(name).or_insert_with(|| gzip(bytes)).clone()
    }
}

fn gzip(bytes: &[u8]) -> Bytes {
    let mut compressed = Vec::new();
    GzEncoder::new(bytes, Compression::default()).read_to_end(&mut compressed).expect("memory does not fail");
    compressed.into()
}

/// Answers with the viewer's file called `name`, or with `index.html` if there is no name.
pub(super) async fn file(
    State(gzip_cache): State<Option<GzipCache>>,
    name: Option<Path<String>>,
    request_headers: HeaderMap,
) -> Response {
    let name = match name {
        Some(Path(name)) => name,
        None => "index.html".into(),
    };
    let Some(file) = ViewerFiles::get(&name) else { return StatusCode::NOT_FOUND.into_response() };
    let content_type = file.metadata.mimetype().to_owned();
    let headers = [(header::CONTENT_TYPE, content_type), (header::VARY, "accept-encoding".into())];
    match gzip_cache {
        Some(cache) if accepts_gzip(&request_headers) => {
            let compressed = tokio::task::block_in_place(|| cache.get_or_compress(name, &file.data));
            (headers, [(header::CONTENT_ENCODING, "gzip")], compressed).into_response()
        }
        _ => (headers, file.data).into_response(),
    }
}

fn accepts_gzip(headers: &HeaderMap) -> bool {
    let encodings = headers.get(header::ACCEPT_ENCODING).and_then(|list| list.to_str().ok()).unwrap_or_default();
    encodings.split(',').any(|encoding| encoding.trim() == "gzip")
}

//! Serves a source to the viewer: its files by byte ranges, and what is in its folders and tar files.
//!
//! A *key* is the path of a file within the source.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use patchlens_formats::{Archives, Blob, Error, ListingRow, Result, Source, is_hidden};

use super::ServedSource;

/// A long range is read and sent in steps of this size.
const STEP_BYTES: u64 = 4 << 20;

/// The most bytes that the ranges of one `?ranges=` request may have together.
const MAX_JOINED_BYTES: u64 = 8 << 20;

/// The parts of a request's path: the `load` of the page that it comes from and the `key` of a file, if it has them.
type PathParts = Path<HashMap<String, String>>;

fn source_for(served: &ServedSource, parts: &PathParts) -> Result<Arc<dyn Source>> {
    served.for_load(parts.get("load").map(String::as_str))
}

/// Answers with the key of every file.
pub(super) async fn keys(State(served): State<Arc<ServedSource>>, parts: PathParts) -> Response {
    answer_blocking(move || source_for(&served, &parts)?.keys().map(Json)).await
}

/// Answers with a number that changes when any file is written, added or removed. A remote source has none.
pub(super) async fn version(State(served): State<Arc<ServedSource>>, parts: PathParts) -> Response {
    answer_blocking(move || {
        if !served.is_local() {
            return Err(Error::Missing { location: "version".into() });
        }
        Ok(version_of_files(&*source_for(&served, &parts)?)?.to_string())
    })
    .await
}

/// Walks every folder, as the keys of a source leave out the chunks of Zarr arrays.
fn version_of_files(source: &dyn Source) -> Result<u64> {
    let mut version = 0u64;
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        for child in source.children(&folder)? {
            let key = format!("{folder}{}", child.name);
            if child.is_folder {
                folders.push(key + "/");
                continue;
            }
            let mut hasher = DefaultHasher::new();
            key.hash(&mut hasher);
            match source.open(&key) {
                Ok(file) => (file.stamp()?, status_change_time(&*file)).hash(&mut hasher),
                Err(error) if error.is_outage() => return Err(error),
                // Such a file, as a dangling link is, counts by its key until it can be opened.
                Err(_) => {}
            }
            // A listing has no fixed order, so the hashes are summed.
            version = version.wrapping_add(hasher.finish());
        }
    }
    Ok(version)
}

/// This shows a copy over the file that has kept its size and its time of writing.
#[cfg(unix)]
fn status_change_time(file: &dyn Blob) -> Option<[i64; 2]> {
    use std::os::unix::fs::MetadataExt;

    let metadata = file.local_path()?.path.metadata().ok()?;
    Some([metadata.ctime(), metadata.ctime_nsec()])
}

#[cfg(not(unix))]
fn status_change_time(_file: &dyn Blob) -> Option<[i64; 2]> {
    None
}

/// Answers with where the members of a tar file lie.
pub(super) async fn tar_index(State(served): State<Arc<ServedSource>>, parts: PathParts) -> Response {
    let key = parts.get("key").cloned().unwrap_or_default();
    answer_blocking(move || {
        require_servable(&key)?;
        Archives::new(source_for(&served, &parts)?).tar_index(&key).ok_or(Error::Missing { location: key })
    })
    .await
}

/// Answers with a folder's listing if the key is empty or ends in a slash, and otherwise with bytes of a file.
pub(super) async fn data(
    State(served): State<Arc<ServedSource>>,
    parts: PathParts,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let key = parts.get("key").cloned().unwrap_or_default();
    answer_blocking(move || {
        require_servable(&key)?;
        let source = source_for(&served, &parts)?;
        if key.is_empty() || key.ends_with('/') {
            let listing = Vec::from_iter(source.children(&key)?.into_iter().map(ListingRow::from));
            return Ok(Json(listing).into_response());
        }
        let file = source.open(&key)?;
        if let Some(ranges) = query.as_deref().and_then(|query| query.strip_prefix("ranges=")) {
            return joined_ranges(&*file, ranges);
        }
        let range_header = headers.get(header::RANGE).and_then(|range| range.to_str().ok());
        whole_or_range(file, range_header)
    })
    .await
}

/// Runs `job` on a thread that may block, and turns its result into a response.
///
/// A failure gets status 424, for which the page shows the error's text and does not retry. A remote read has already
/// been retried by then.
async fn answer_blocking<T: IntoResponse + Send + 'static>(
    job: impl FnOnce() -> Result<T> + Send + 'static,
) -> Response {
    match tokio::task::spawn_blocking(job).await {
        Ok(Ok(found)) => found.into_response(),
        Ok(Err(Error::Missing { .. })) => StatusCode::NOT_FOUND.into_response(),
        Ok(Err(error)) => (StatusCode::FAILED_DEPENDENCY, error.to_string()).into_response(),
        Err(_panic) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// Treats a key as missing if it could escape the source's folder, or names something hidden. A hidden file is not part
/// of a source, and may hold a password.
fn require_servable(key: &str) -> Result<()> {
    let is_forbidden = |part: &str| part.is_empty() || part == ".." || is_hidden(part) || part.contains(['\\', '\0']);
    if key.split_terminator('/').any(is_forbidden) {
        return Err(Error::Missing { location: key.into() });
    }
    Ok(())
}

/// The bytes of several ranges such as `0-16,64-80`, end to end. It saves the page a request for each.
fn joined_ranges(file: &dyn Blob, ranges: &str) -> Result<Response> {
    let mut bytes = Vec::new();
    for text in ranges.split(',') {
        let filled = bytes.len();
        let room_bytes = MAX_JOINED_BYTES - filled as u64;
        let range = match parse_range(text) {
            Some(range) if range.end - range.start <= room_bytes => range,
            _ => return Ok(StatusCode::BAD_REQUEST.into_response()),
        };
        bytes.resize(filled + (range.end - range.start) as usize, 0);
        file.read_at(range.start, &mut bytes[filled..])?;
    }
    Ok(bytes.into_response())
}

/// Reads `START-END`. Unlike in a `Range` header, the end is not included.
fn parse_range(text: &str) -> Option<Range<u64>> {
    let (start, end) = text.split_once('-')?;
    let range: Range<u64> = start.parse().ok()?..end.parse().ok()?;
    if range.start <= range.end { Some(range) } else { None }
}

/// The whole file, or the one range that a `Range` header asks for.
fn whole_or_range(file: Arc<dyn Blob>, range_header: Option<&str>) -> Result<Response> {
    let size_bytes = file.size_bytes()?;
    let range = match range_header {
        Some(text) => satisfiable_range(text, size_bytes),
        None => Some(0..size_bytes),
    };
    let Some(range) = range else {
        let headers = [(header::CONTENT_RANGE, format!("bytes */{size_bytes}"))];
        return Ok((StatusCode::RANGE_NOT_SATISFIABLE, headers).into_response());
    };

    let mut response = Response::builder().header(header::CONTENT_LENGTH, range.end - range.start);
    if range_header.is_some() {
        let content_range = format!("bytes {}-{}/{size_bytes}", range.start, range.end - 1);
        response = response.status(StatusCode::PARTIAL_CONTENT).header(header::CONTENT_RANGE, content_range);
    }
    let response =
        response.header(header::ACCEPT_RANGES, "bytes").header(header::CONTENT_TYPE, "application/octet-stream");
    Ok(response.body(streamed_body(file, range)?).expect("the headers are plain"))
}

/// The range that a `Range` header asks for, if it asks for exactly one, which starts within the file.
fn satisfiable_range(range_header: &str, size_bytes: u64) -> Option<Range<u64>> {
    let ranges = http_range_header::parse_range_header(range_header).ok()?.validate(size_bytes).ok()?;
    match ranges.as_slice() {
        [range] if *range.start() < size_bytes => Some(*range.start()..range.end() + 1),
        _ => None,
    }
}

/// A body that reads each step of the range only when the client is ready for it.
fn streamed_body(file: Arc<dyn Blob>, range: Range<u64>) -> Result<Body> {
    let Range { start, end } = range;
    // The first step is read before the status is sent, so that its failure can still be reported.
    let first_step = read_step(&*file, start, end)?;
    let later_offsets = (start + STEP_BYTES..end).step_by(STEP_BYTES as usize);
    let later_steps = stream::iter(later_offsets).then(move |offset| {
        let file = file.clone();
        async move {
            let read = tokio::task::spawn_blocking(move || read_step(&*file, offset, end)).await;
            read.unwrap_or_else(|panic| Err(Error::Other(panic.to_string().into())))
        }
    });
    Ok(Body::from_stream(stream::iter([Ok(first_step)]).chain(later_steps)))
}

/// Reads one step from `offset`, or less if `end` is nearer.
fn read_step(file: &dyn Blob, offset: u64, end: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; STEP_BYTES.min(end - offset) as usize];
    file.read_at(offset, &mut bytes)?;
    Ok(bytes)
}

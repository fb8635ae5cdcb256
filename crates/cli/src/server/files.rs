//! A source's files by byte ranges, and what is in its folders and tar files.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use patchlens_formats::{Archives, Blob, Error, Listed, Result, Source, is_hidden};

/// A long range is read and sent in steps of this size.
const STEP_BYTES: u64 = 4 << 20;

const MAX_JOINED_BYTES: u64 = 8 << 20;

pub(super) type Served = State<Arc<dyn Source>>;

/// Runs `job`, which may block. The page shows the text of a failure, and does not try again: a relay already has.
async fn answer<T: IntoResponse + Send + 'static>(job: impl FnOnce() -> Result<T> + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(job).await {
        Ok(Ok(found)) => found.into_response(),
        Ok(Err(Error::Missing { .. })) => StatusCode::NOT_FOUND.into_response(),
        Ok(Err(error)) => (StatusCode::FAILED_DEPENDENCY, error.to_string()).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// What is hidden is no part of a source, and may be a key or a password.
fn permitted(key: &str) -> Result<()> {
    let is_plain = |part: &str| !(part.is_empty() || part == ".." || is_hidden(part) || part.contains(['\\', '\0']));
    if key.split_terminator('/').all(is_plain) { Ok(()) } else { Err(Error::Missing { place: key.into() }) }
}

pub(super) async fn keys(State(source): Served) -> Response {
    answer(move || source.keys().map(Json)).await
}

pub(super) async fn tar_index(State(source): Served, Path(key): Path<String>) -> Response {
    answer(move || {
        permitted(&key).and_then(|()| Archives::new(source).tar_index(&key).ok_or(Error::Missing { place: key }))
    })
    .await
}

pub(super) async fn data(
    State(source): Served,
    key: Option<Path<String>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let key = key.map_or_else(String::new, |Path(key)| key);
    answer(move || {
        permitted(&key)?;
        if key.is_empty() || key.ends_with('/') {
            return Ok(Json(Vec::from_iter(source.children(&key)?.into_iter().map(Listed::from))).into_response());
        }
        if let Some(ranges) = query.as_deref().and_then(|query| query.strip_prefix("ranges=")) {
            return joined(&*source.open(&key)?, ranges);
        }
        file(source.open(&key)?, headers.get(header::RANGE).and_then(|range| range.to_str().ok()))
    })
    .await
}

fn joined(blob: &dyn Blob, ranges: &str) -> Result<Response> {
    let mut bytes = Vec::new();
    for range in ranges.split(',') {
        let ends =
            range.split_once('-').and_then(|(start, end)| start.parse::<u64>().ok().zip(end.parse::<u64>().ok()));
        let (filled, room) = (bytes.len(), MAX_JOINED_BYTES - bytes.len() as u64);
        let Some((start, end)) = ends.filter(|&(start, end)| end.checked_sub(start).is_some_and(|len| len <= room))
        else {
            return Ok(StatusCode::BAD_REQUEST.into_response());
        };
        bytes.resize(filled + (end - start) as usize, 0);
        blob.read_at(start, &mut bytes[filled..])?;
    }
    Ok(bytes.into_response())
}

fn file(blob: Arc<dyn Blob>, range: Option<&str>) -> Result<Response> {
    let size_bytes = blob.size_bytes()?;
    let asked =
        range.map(|range| http_range_header::parse_range_header(range).and_then(|ranges| ranges.validate(size_bytes)));
    let (status, span) = match asked.as_ref().map(|asked| asked.as_deref()) {
        None => (StatusCode::OK, 0..size_bytes),
        Some(Ok([one])) if *one.start() < size_bytes => (StatusCode::PARTIAL_CONTENT, *one.start()..one.end() + 1),
        Some(_) => {
            return Ok((StatusCode::RANGE_NOT_SATISFIABLE, [(header::CONTENT_RANGE, format!("bytes */{size_bytes}"))])
                .into_response());
        }
    };
    let mut response = Response::builder().status(status).header(header::CONTENT_LENGTH, span.end - span.start);
    if status == StatusCode::PARTIAL_CONTENT {
        response =
            response.header(header::CONTENT_RANGE, format!("bytes {}-{}/{size_bytes}", span.start, span.end - 1));
    }
    let read = move |start: u64| {
        let mut bytes = vec![0; STEP_BYTES.min(span.end - start) as usize];
        blob.read_at(start, &mut bytes).map(|()| bytes)
    };
    // The first step is read now, so that its failure can still be told.
    let (first, rest) = (read(span.start)?, (span.start + STEP_BYTES..span.end).step_by(STEP_BYTES as usize));
    let later = futures::StreamExt::then(futures::stream::iter(rest), move |start| {
        let read = read.clone();
        async move {
            tokio::task::spawn_blocking(move || read(start))
                .await
                .unwrap_or_else(|cause| Err(Error::Told(cause.to_string().into())))
        }
    });
    let body = Body::from_stream(futures::StreamExt::chain(futures::stream::iter([Ok(first)]), later));
    let response =
        response.header(header::ACCEPT_RANGES, "bytes").header(header::CONTENT_TYPE, "application/octet-stream");
    Ok(response.body(body).expect("the headers are plain"))
}

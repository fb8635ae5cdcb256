//! Fetches the ranges of planned reads concurrently into the byte cache, and passes that cache between workers.

use std::any::Any;
use std::collections::HashMap;

use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use patchlens_formats::{Extent, Result};
use patchlens_scene::transfer::{ByteCache, CacheSnapshot, CachedBytes, FileRange, RangeRequest, plan_requests};
use patchlens_scene::{CacheLookup, Fetcher};
use serde::{Deserialize, Serialize};

use crate::blob::{BrowserBlob, CACHE};
use crate::http::SERVER;
use crate::scope::sleep;
use crate::source::TAR_INDEXES;

const REQUESTS_AT_ONCE: usize = 24;

/// Fetches extents of [`BrowserBlob`]s.
pub(crate) struct BrowserFetcher;

/// What the worker that found the samples passes on, so that the others open them without a request.
#[derive(Serialize, Deserialize)]
struct ExportedCache {
    bytes: CacheSnapshot,
    tar_indexes: HashMap<String, Vec<u8>>,
    has_ranges: Option<bool>,
}

/// The file that an extent (a byte range) belongs to. Returns `None` for any other kind of blob, such as the contents
/// of a compressed file.
fn browser_blob(extent: &Extent) -> Option<&BrowserBlob> {
    (&*extent.blob as &dyn Any).downcast_ref()
}

impl Fetcher for BrowserFetcher {
    fn look_up(&self, extents: &mut dyn Iterator<Item = &Extent>) -> CacheLookup {
        let mut lookup = CacheLookup::default();
        for extent in extents.map(Extent::outermost) {
            let Some(file) = browser_blob(&extent) else { continue };
            match CACHE.with_borrow_mut(|cache| cache.find(&file.url, &extent.range)) {
                Some(spans) => lookup.pinned.extend(spans.into_iter().map(|span| span.bytes)),
                None => lookup.missing.push(extent),
            }
        }
        lookup
    }

    fn fetch_missing(&self, missing: Vec<Extent>) -> LocalBoxFuture<'_, Result<Vec<CachedBytes>>> {
        fetch_extents(missing).boxed_local()
    }

    fn yield_now(&self) -> LocalBoxFuture<'_, ()> {
        sleep(0).boxed_local()
    }

    fn export_cache(&self) -> Vec<u8> {
        let exported = ExportedCache {
            bytes: CACHE.with_borrow(ByteCache::snapshot),
            tar_indexes: TAR_INDEXES.with_borrow(Clone::clone),
            has_ranges: SERVER.with_borrow(|server| server.has_ranges),
        };
        postcard::to_allocvec(&exported).expect("it is plain data")
    }
}

/// Merges in the result of another worker's [`Fetcher::export_cache`].
pub(crate) fn import_cache(exported: &[u8]) {
    let ExportedCache { bytes, tar_indexes, has_ranges } = postcard::from_bytes(exported).expect("a worker wrote it");
    CACHE.with_borrow_mut(|cache| cache.import(bytes));
    TAR_INDEXES.with_borrow_mut(|known| known.extend(tar_indexes));
    SERVER.with_borrow_mut(|server| server.has_ranges = server.has_ranges.or(has_ranges));
}

async fn fetch_extents(extents: Vec<Extent>) -> Result<Vec<CachedBytes>> {
    let mut wanted = Vec::new();
    for extent in &extents {
        if let Some(file) = browser_blob(extent) {
            wanted.push(FileRange { file, range: extent.range.clone() });
        }
    }
    stream::iter(plan_requests(wanted)).map(send).buffer_unordered(REQUESTS_AT_ONCE).try_concat().await
}

async fn send(request: RangeRequest<'_, BrowserBlob>) -> Result<Vec<CachedBytes>> {
    match request.ranges.as_slice() {
        [range] => request.file.fetch(range).await.map(Vec::from_iter),
        ranges => request.file.fetch_joined(ranges).await,
    }
}

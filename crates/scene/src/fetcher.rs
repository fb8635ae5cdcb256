//! The seam between this crate and whatever fetches bytes.
//!
//! Decoders read synchronously, and a browser fetches asynchronously. So each read is planned first, its extents (byte
//! ranges of files) are brought into a cache by a [`Fetcher`], and only then is it decoded.

use futures::future::LocalBoxFuture;
use patchlens_formats::{Extent, Result};

use crate::transfer::CachedBytes;

/// Fetches bytes into a cache, from which the source's files can then be read without waiting.
pub trait Fetcher {
    /// Looks `extents` up in the cache. An extent that cannot be fetched ahead, such as one within a compressed file,
    /// is neither pinned nor missing.
    fn look_up(&self, extents: &mut dyn Iterator<Item = &Extent>) -> CacheLookup;

    /// Brings the extents that a lookup found missing into the cache, and pins them. A file that does not exist is not
    /// an error here, as its reader will report it.
    fn fetch_missing(&self, missing: Vec<Extent>) -> LocalBoxFuture<'_, Result<Vec<CachedBytes>>>;

    /// Lets other work run, such as a message that cancels this request.
    fn yield_now(&self) -> LocalBoxFuture<'_, ()>;

    /// What has been fetched so far, in the form that the page passes on to the other workers.
    fn export_cache(&self) -> Vec<u8>;
}

/// Which of some extents are cached.
#[derive(Default)]
pub struct CacheLookup {
    /// The bytes that are cached. Holding these handles pins the bytes, which prevents their eviction.
    pub pinned: Vec<CachedBytes>,
    pub missing: Vec<Extent>,
}

/// Makes sure that `extents` are cached. They cannot be evicted until the result is dropped.
pub(crate) async fn fetch<'a>(
    fetcher: &dyn Fetcher,
    extents: impl IntoIterator<Item = &'a Extent>,
) -> Result<Vec<CachedBytes>> {
    let CacheLookup { mut pinned, missing } = fetcher.look_up(&mut extents.into_iter());
    pinned.extend(fetcher.fetch_missing(missing).await?);
    Ok(pinned)
}

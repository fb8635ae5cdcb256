//! The further requests that show whether a file is really absent, and whether a store is still the one that was
//! opened. [`FolderWatch`] has the rules.

use std::cell::RefCell;
use std::rc::Rc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, WeakShared};
use patchlens_formats::web::{FolderWatch, Inquiries};
use patchlens_formats::{Error, Result};
use patchlens_scene::transfer::{FetchError, Fetched};

use crate::blob::CACHE;
use crate::http;

type RootRequest = LocalBoxFuture<'static, Rc<Result<Fetched, FetchError>>>;

thread_local! {
    /// The latest request for the store's root. It can be joined for as long as it is under way.
    static ROOT_REQUEST: RefCell<Option<WeakShared<RootRequest>>> = RefCell::default();

    /// This is set if the source is a folder on a server.
    pub(crate) static WATCH: RefCell<Option<Rc<FolderWatch>>> = RefCell::default();
}

pub(crate) fn watch() -> Option<Rc<FolderWatch>> {
    WATCH.with_borrow(Clone::clone)
}

/// The status of one URL, which was awaited before a decision that cannot await.
pub(crate) struct KnownStatus {
    url: String,
    status: Result<u16, String>,
}

/// Asks for the file that the server gave first, to learn whether it still does.
pub(crate) async fn ask_for_witness() -> Option<KnownStatus> {
    let url = watch()?.witness_url()?.to_owned();
    let status = http::status(&url).await.map_err(|error| error.message);
    Some(KnownStatus { url, status })
}

/// Answers with what is known already, and otherwise blocks the worker for a request.
pub(crate) struct BlockingInquiries(pub(crate) Option<KnownStatus>);

impl Inquiries for BlockingInquiries {
    fn status(&self, url: &str) -> Result<u16, String> {
        match &self.0 {
            Some(known) if known.url == url => known.status.clone(),
            _ => http::status_blocking(url).map_err(|error| error.message),
        }
    }

    fn listing(&self, url: &str) -> Result<Option<Vec<u8>>, String> {
        match http::get_blocking(url, None) {
            Ok(Fetched::Bytes { bytes, .. }) => Ok(Some(bytes)),
            Err(error) if error.is_transient => Err(error.message),
            Ok(_) | Err(_) => Ok(None),
        }
    }
}

/// The root of a store, which has to be fetched again before the first bytes of a shard are used.
pub(crate) struct StoreRoot {
    watch: Rc<FolderWatch>,
    pub(crate) url: String,
}

impl StoreRoot {
    /// It is `None` unless `url` is that of a store's shard from which nothing has been read yet.
    pub(crate) fn above_new_shard(url: &str) -> Option<Self> {
        if CACHE.with_borrow(|cache| cache.has_version(url)) {
            return None;
        }
        let watch = watch()?;
        Some(Self { url: watch.store_root_above(url)?, watch })
    }

    /// Fetches the root. Shards that are wanted together share one request, as a browser opens only six connections.
    pub(crate) async fn fetch(&self) -> Rc<Result<Fetched, FetchError>> {
        let under_way = ROOT_REQUEST.with_borrow(|request| request.as_ref().and_then(WeakShared::upgrade));
        if let Some(request) = under_way {
            return request.await;
        }
        let url = self.url.clone();
        let request: RootRequest = async move { Rc::new(http::get(&url, None).await) }.boxed_local();
        let request = request.shared();
        ROOT_REQUEST.set(request.downgrade());
        request.await
    }

    /// Fails unless what was `fetched` of the root is what it was before. `name` is what messages call the shard.
    pub(crate) fn require_same(&self, name: &str, fetched: &Result<Fetched, FetchError>) -> Result<()> {
        match fetched {
            Ok(Fetched::Bytes { bytes, version, .. })
                if CACHE.with_borrow_mut(|cache| cache.merge_version(&self.url, *version)) =>
            {
                self.watch.require_same_store(name, bytes)
            }
            Ok(_) => Err(FolderWatch::store_changed(name)),
            Err(error) => Err(Error::unreachable(name, &error.message)),
        }
    }
}

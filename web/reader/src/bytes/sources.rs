//! The three kinds of source: `patchlens view`, any other server, and dropped files.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use patchlens_formats::{Blob, Child, Error, Result, Source, Web, children_among, escaped};
use patchlens_protocol::Origin;
use patchlens_protocol::session::Session;
use web_sys::File;

use super::{BLOCK_BYTES, Fetched, WHOLE, http};

pub(super) type TarIndexes = HashMap<String, Vec<u8>>;

thread_local! {
    static DROPPED: RefCell<BTreeMap<String, File>> = RefCell::default();
    pub(super) static TAR_INDEXES: RefCell<TarIndexes> = RefCell::default();
}

pub(crate) fn keep_dropped(files: impl Iterator<Item = (String, File)>) {
    DROPPED.set(files.collect());
}

pub(super) fn dropped(key: &str) -> Option<File> {
    DROPPED.with_borrow(|files| files.get(key).cloned())
}

struct Opened {
    session: Session,
    /// `None` if the files were dropped.
    web: Option<Web>,
    /// If the server is `patchlens view`.
    api: Option<String>,
}

/// A URL's query may be a signature.
fn at(url: String) -> Fetched {
    let plain = url.split(['?', '#']).next().unwrap_or("");
    Fetched {
        name: js_sys::decode_uri(plain).map_or_else(|_| plain.into(), String::from),
        url,
        is_dropped: false,
        joins_ranges: false,
    }
}

fn shown(session: &Session, key: &str) -> String {
    if session.is_file { key.into() } else { format!("{}/{key}", session.name) }
}

/// `None` if there is nothing to open.
pub(crate) async fn open(origin: Origin) -> Result<Option<(Session, Arc<dyn Source>)>> {
    let (session, web, api) = match origin {
        Origin::Nothing => return Ok(None),
        Origin::Dropped { name, is_file, .. } => {
            (Session { source: name.clone(), name, is_file, ..Session::default() }, None, None)
        }
        Origin::Url(url) => {
            http::IS_SIGNED.set(url.contains('?'));
            let web = Web::new(&url, Arc::new(|url| Arc::new(at(url))));
            // An awaited request can tell what a server lacks, and can be stopped.
            match web.is_file() {
                true => {
                    at(url).get(0..BLOCK_BYTES).await?.ok_or_else(|| Error::Missing { place: web.name() }).map(drop)?
                }
                false => at(web.url("zarr.json")).get(WHOLE).await.map(drop)?,
            }
            let (name, source) = (web.name().rsplit('/').next().unwrap_or("").into(), web.name());
            (Session { name, source, is_file: web.is_file(), ..Session::default() }, Some(web), None)
        }
        Origin::Server(api) => {
            // Some static hosts answer every unknown path with the page itself, and some refuse it.
            let bytes = at(format!("{api}session.json")).get(WHOLE).await?.unwrap_or_default();
            let Ok(session) = serde_json::from_slice::<Session>(&bytes) else { return Ok(None) };
            http::IS_OWN.set(true);
            http::HAS_RANGES.set(Some(true));
            let (data, named) = (format!("{api}data/"), session.clone());
            let web = Web::new(
                &data.clone(),
                Arc::new(move |url| {
                    let key = js_sys::decode_uri_component(&url[data.len()..]).map(String::from).unwrap_or_default();
                    Arc::new(Fetched {
                        name: shown(&named, &key),
                        url,
                        is_dropped: false,
                        joins_ranges: named.joins_ranges,
                    })
                }),
            );
            (session, Some(web), Some(api))
        }
    };
    Ok(Some((session.clone(), Arc::new(Opened { session, web, api }))))
}

/// Dropped files, for [`Source::keys`] to walk.
struct Dropped<'a>(&'a Session);

impl Source for Dropped<'_> {
    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        Ok(DROPPED.with_borrow(|files| children_among(files, folder, |file| file.size() as u64)))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let name = shown(self.0, key);
        if dropped(key).is_some() {
            Ok(Arc::new(Fetched { name, url: key.into(), is_dropped: true, joins_ranges: true }))
        } else {
            Err(Error::Missing { place: name })
        }
    }
}

impl Opened {
    fn with<T>(&self, job: impl FnOnce(&dyn Source) -> T) -> T {
        if let Some(web) = &self.web { job(web) } else { job(&Dropped(&self.session)) }
    }

    fn ask(&self, api: &str, path: &str) -> Result<Vec<u8>> {
        Fetched { name: self.session.name.clone(), ..at(format!("{api}{path}")) }.read_all()
    }
}

impl Source for Opened {
    fn name(&self) -> String {
        self.session.name.clone()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        self.with(|source| source.children(folder))
    }

    fn keys(&self) -> Result<Vec<String>> {
        let Some(api) = &self.api else { return self.with(|source| source.keys()) };
        serde_json::from_slice(&self.ask(api, "keys.json")?).map_err(|cause| Error::damaged(self.name(), cause))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        self.with(|source| source.open(key))
    }

    fn is_partial(&self) -> bool {
        self.session.is_partial
    }

    fn recall(&self, key: &str) -> Option<Vec<u8>> {
        let served = || {
            self.ask(self.api.as_ref()?, &format!("tar/{}", escaped(key)))
                .ok()
                .inspect(|index| self.remember(key, index))
        };
        TAR_INDEXES.with_borrow(|indexes| indexes.get(key).cloned()).or_else(served)
    }

    fn remember(&self, key: &str, index: &[u8]) {
        TAR_INDEXES.with_borrow_mut(|indexes| indexes.insert(key.into(), index.into()));
    }
}

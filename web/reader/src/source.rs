//! Makes one kind of [`Source`] out of the three places that the viewer's files can be: behind `patchlens view`, on any
//! other web server, or dropped on the page.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use patchlens_formats::{Blob, Child, Error, Result, Source, Web, key_as_url_path};
use patchlens_protocol::Origin;
use patchlens_protocol::session::Session;
use patchlens_scene::Connection;
use patchlens_scene::transfer::{MIN_READ_AHEAD_BYTES, WHOLE_FILE};

use crate::blob::{BrowserBlob, Transport};
use crate::checks::WATCH;
use crate::dropped;
use crate::http::SERVER;

thread_local! {
    /// The index of each tar file, by the file's key.
    pub(crate) static TAR_INDEXES: RefCell<HashMap<String, Vec<u8>>> = RefCell::default();
}

/// Connects to an origin's files. Returns `None` if there is nothing to open.
pub(crate) async fn connect(origin: Origin) -> Result<Option<Connection>> {
    WATCH.set(None);
    let source = match origin {
        Origin::Nothing => None,
        Origin::Dropped { name, is_file, .. } => Some(open_dropped(name, is_file)),
        Origin::Url(url) => Some(open_url(&url).await?),
        Origin::Server(api_url) => open_server(api_url).await?,
    };
    Ok(source.map(|source| Connection { session: source.session.clone(), source: Arc::new(source) }))
}

fn open_dropped(name: String, is_file: bool) -> BrowserSource {
    let session = Session { source: name.clone(), name, is_file, ..Session::default() };
    BrowserSource { files: Box::new(DroppedFiles { session: session.clone() }), session, api_url: None }
}

async fn open_url(url: &str) -> Result<BrowserSource> {
    let web = Web::new(url, Arc::new(|url| Arc::new(blob_at(url))));
    WATCH.set(web.watch().map(Rc::new));
    // Make the first request with `fetch`. Unlike a blocking request, it can diagnose a lack of CORS or of byte ranges,
    // and can be aborted.
    if web.is_file() {
        let first_bytes = blob_at(url.into()).fetch(&(0..MIN_READ_AHEAD_BYTES)).await?;
        if first_bytes.is_none() {
            return Err(Error::Missing { location: web.name() });
        }
    } else {
        blob_at(web.url("zarr.json")).fetch(&WHOLE_FILE).await?;
    }
    let session = Session {
        name: web.name().rsplit('/').next().unwrap_or("").into(),
        source: web.name(),
        is_file: web.is_file(),
        ..Session::default()
    };
    Ok(BrowserSource { session, files: Box::new(web), api_url: None })
}

/// Returns `None` if `api_url` turns out not to be that of `patchlens view`.
async fn open_server(api_url: String) -> Result<Option<BrowserSource>> {
    // Some static hosts answer every unknown path with the page itself, and some refuse it.
    let json = blob_at(format!("{api_url}session.json")).fetch(&WHOLE_FILE).await?.unwrap_or_default();
    let Ok(session) = serde_json::from_slice::<Session>(&json) else { return Ok(None) };
    SERVER.with_borrow_mut(|server| {
        server.is_patchlens = true;
        server.has_ranges = Some(true);
    });
    let web = served_files(&format!("{api_url}data/"), session.clone());
    WATCH.set(web.watch().map(Rc::new));
    Ok(Some(BrowserSource { session, files: Box::new(web), api_url: Some(api_url) }))
}

/// The files that `patchlens view` serves under `data_url`. Messages name them by their keys, not their URLs.
fn served_files(data_url: &str, session: Session) -> Web {
    let key_start = data_url.len();
    let transport = if session.joins_ranges { Transport::HttpWithRangeLists } else { Transport::Http };
    let open = move |url: String| -> Arc<dyn Blob> {
        let key = js_sys::decode_uri_component(&url[key_start..]).map(String::from).unwrap_or_default();
        Arc::new(BrowserBlob { name: display_path(&session, &key), url, transport })
    };
    Web::new(data_url, Arc::new(open))
}

/// The file at a URL. Its name leaves out the query, which may be a secret signature.
fn blob_at(url: String) -> BrowserBlob {
    let without_query = url.split(['?', '#']).next().unwrap_or("");
    let name = js_sys::decode_uri(without_query).map_or_else(|_| without_query.into(), String::from);
    BrowserBlob { name, url, transport: Transport::Http }
}

/// What messages call the file with this key.
fn display_path(session: &Session, key: &str) -> String {
    if session.is_file { key.into() } else { format!("{}/{key}", session.name) }
}

struct DroppedFiles {
    session: Session,
}

impl Source for DroppedFiles {
    fn name(&self) -> String {
        self.session.name.clone()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        Ok(dropped::children(folder))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let name = display_path(&self.session, key);
        if dropped::size_bytes(key).is_none() {
            return Err(Error::Missing { location: name });
        }
        Ok(Arc::new(BrowserBlob { name, url: key.into(), transport: Transport::Dropped }))
    }
}

/// Wraps another source. It adds the session's name, a cache of tar indexes, and the ready-made listing and tar indexes
/// that `patchlens view` serves.
struct BrowserSource {
    session: Session,
    files: Box<dyn Source>,
    /// The URL of the server's `api/`, if the server is `patchlens view`.
    api_url: Option<String>,
}

impl BrowserSource {
    fn read_from_api(&self, api_url: &str, path: &str) -> Result<Vec<u8>> {
        BrowserBlob { name: self.name(), url: format!("{api_url}{path}"), transport: Transport::Http }.read_all()
    }
}

impl Source for BrowserSource {
    fn name(&self) -> String {
        self.session.name.clone()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        self.files.children(folder)
    }

    fn keys(&self) -> Result<Vec<String>> {
        let Some(api_url) = &self.api_url else { return self.files.keys() };
        let json = self.read_from_api(api_url, "keys.json")?;
        serde_json::from_slice(&json).map_err(|cause| Error::damaged(self.name(), cause))
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        self.files.open(key)
    }

    fn is_partial(&self) -> bool {
        self.session.is_partial
    }

    fn cached_tar_index(&self, key: &str) -> Option<Vec<u8>> {
        if let Some(index) = TAR_INDEXES.with_borrow(|indexes| indexes.get(key).cloned()) {
            return Some(index);
        }
        let index = self.read_from_api(self.api_url.as_ref()?, &format!("tar/{}", key_as_url_path(key))).ok()?;
        self.cache_tar_index(key, &index);
        Some(index)
    }

    fn cache_tar_index(&self, key: &str, index: &[u8]) {
        TAR_INDEXES.with_borrow_mut(|indexes| indexes.insert(key.into(), index.into()));
    }
}

//! Sources on a web server or on the Hugging Face hub, read by byte ranges.
//!
//! This crate is for native programs. In the browser, a worker fetches through the browser's own APIs instead.

mod client;
mod encoding;
mod environment;
mod file;
mod hub;
mod hub_path;
mod response;
mod tar_index_cache;

use std::sync::Arc;

use client::Client;
pub use client::redacted_url;
use file::RemoteFiles;
use hub::Hub;
use patchlens_formats::{Result, Source, Web};
use tar_index_cache::WithTarIndexCache;

const SCHEMES: [&str; 3] = ["http://", "https://", "hf://"];

/// Whether `location` is a URL that [`open`] takes, rather than a path.
pub fn is_remote(location: &str) -> bool {
    let has_scheme =
        |scheme: &&str| location.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    SCHEMES.iter().any(has_scheme)
}

/// Opens an HTTP URL or `hf://datasets/OWNER/NAME[@REVISION][/PATH]`.
///
/// `on_long_wait` is given a sentence for the user whenever a request has to wait long for a retry.
pub fn open(location: &str, on_long_wait: impl Fn(&str) + Send + Sync + 'static) -> Result<Arc<dyn Source>> {
    let listener = Box::new(on_long_wait);
    let source: Box<dyn Source> = if is_on_hub(location) {
        Box::new(Hub::new(location, listener)?.open()?)
    } else {
        Box::new(open_on_web(location, Client::new(None, listener)))
    };
    Ok(Arc::new(WithTarIndexCache::new(source)))
}

/// A location from which [`open`] gets, in any process and at any later time, the files that `location` has now.
///
/// Only the hub keeps earlier versions, so any other location is returned as it is.
pub fn pinned(location: &str, on_long_wait: impl Fn(&str) + Send + Sync + 'static) -> Result<String> {
    if is_on_hub(location)
        && let Some(commit) = Hub::new(location, Box::new(on_long_wait))?.commit()?
    {
        return Ok(hub_path::with_pin(location, &commit));
    }
    Ok(location.into())
}

fn is_on_hub(location: &str) -> bool {
    location.split_once("://").is_some_and(|(scheme, _)| scheme.eq_ignore_ascii_case("hf"))
}

fn open_on_web(url: &str, client: Client) -> Web {
    let files = RemoteFiles::new(client);
    let files_to_open = files.clone();
    let web = Web::new(url, Arc::new(move |url| files_to_open.open(url)));
    if let Some(watch) = web.watch() {
        files.watch.get_or_init(|| watch);
    }
    web
}

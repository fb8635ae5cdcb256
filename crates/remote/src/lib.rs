//! Sources on a web server or on the Hugging Face hub, read by byte ranges.
//!
//! This crate is for native programs. In the browser, a worker fetches through the browser's own APIs instead.

mod client;
mod environment;
mod file;
mod hub;
mod hub_path;
mod tar_index_cache;

use std::sync::Arc;

use client::Client;
pub use client::redacted_url;
use file::RemoteFiles;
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
    let source: Box<dyn Source> = match location.split_once("://") {
        Some((scheme, after_scheme)) if scheme.eq_ignore_ascii_case("hf") => {
            Box::new(hub::Repository::open(location, after_scheme, listener)?)
        }
        _ => {
            let files = RemoteFiles::new(Client::new(None, listener));
            Box::new(Web::new(location, Arc::new(move |url| files.open(url))))
        }
    };
    Ok(Arc::new(WithTarIndexCache::new(source)))
}

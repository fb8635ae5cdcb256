//! Sources on a web server or on the Hugging Face hub, read by byte ranges. The browser has a fetcher of its own.

mod client;
mod file;
mod hub;
mod indexes;

use std::sync::Arc;

use client::Client;
pub use client::shown;
use file::Files;
use indexes::Remembering;
use patchlens_formats::{Result, Source, Web};

/// Told of a long wait, and why.
pub type Listener = fn(&str);

pub fn is_remote(place: &str) -> bool {
    ["http://", "https://", "hf://"]
        .iter()
        .any(|scheme| place.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}

/// `place` is an HTTP URL or `hf://datasets/OWNER/NAME[@REVISION][/PATH]`.
pub fn open(place: &str, listener: Listener) -> Result<Arc<dyn Source>> {
    let source: Box<dyn Source> = match place.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("hf") => {
            Box::new(hub::Repository::open(place, rest, listener)?)
        }
        _ => {
            let files = Files::new(Client::new(None, listener));
            Box::new(Web::new(place, Arc::new(move |url| files.open(url, None))))
        }
    };
    Ok(Arc::new(Remembering(source)))
}

/// An environment variable that is not empty.
fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn cache_home() -> Option<std::path::PathBuf> {
    setting("XDG_CACHE_HOME").map(Into::into).or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

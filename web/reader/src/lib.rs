//! The browser's side of a worker. It passes the page's requests to `patchlens_scene`, which answers them, and gives
//! that crate its bytes: from `patchlens view`, from any other web server, or from files that the user has dropped.

#![cfg(target_arch = "wasm32")]

mod blob;
mod checks;
mod dropped;
mod fetcher;
mod http;
mod messages;
mod scope;
mod source;

pub use messages::listen;

//! What the viewer's workers do, without the browser: a [`Responder`] answers every request of `patchlens_protocol`
//! from any source of files. It finds samples, reads bricks (boxes of voxels), describes recipes and runs them on the
//! CPU.
//!
//! Bytes may have to be awaited, which is left to a [`Fetcher`]. `web/reader` has the implementation that uses the
//! browser's APIs, built on the logic in [`transfer`]. Everything here runs on one thread, natively as well as in wasm.

mod array_reads;
mod browse;
mod demos;
mod examples;
mod failure;
mod fetcher;
mod open_source;
mod pictures;
mod planes;
mod read_cache;
mod recipes;
mod responder;
mod response;
mod runs;
mod samples;
pub mod transfer;
mod wording;

pub use fetcher::{CacheLookup, Fetcher};
pub use open_source::Connection;
pub use responder::Responder;
pub use response::{Buffer, Response};

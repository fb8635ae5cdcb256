//! Everything that the viewer's page and its workers say to each other, and what the server tells the page.
//!
//! The page links no decoder, so it asks a worker for whatever comes from a file. Each question is a struct in
//! [`request`] that implements [`Request`], which names the type of its reply. The other modules hold the data that
//! requests and replies are made of, by the part of the page that shows it.
//!
//! A message between the page and a worker is an array: a request id, a [`ToWorker`] or an [`Answer`] as postcard
//! bytes, and then any bulk buffers, which are transferred. Spatial triples are always x, y, z, whatever order the
//! source has.

mod batches;
mod browse;
mod examples;
mod health;
mod pictures;
mod planes;
mod recipe;
pub mod request;
mod runs;
mod samples;
pub mod session;
mod source;
mod wire;

pub use batches::*;
pub use browse::*;
pub use examples::*;
pub use health::*;
pub use pictures::*;
pub use planes::*;
pub use recipe::*;
pub use runs::*;
pub use samples::*;
pub use source::*;
pub use wire::{Answer, AnyRequest, Request, ToWorker};

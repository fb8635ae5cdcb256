//! The documented API. It is a thin layer over [`crate::internal`], and shows none of the types of the crates below, so
//! that those can change while this does not.

mod array;
mod batch;
mod dataset;
mod loader;
#[cfg(feature = "pack")]
mod pack;
mod param;
mod source;

use std::sync::Arc;

pub use array::{Array, Element};
pub use batch::{Batch, Example};
pub use dataset::{Dataset, DatasetBuilder, OnError};
pub use loader::{Batches, Loader, LoaderBuilder};
#[cfg(feature = "pack")]
pub use pack::{Codec, Pack, Packed, pack};
pub use param::ParamValue;
pub use source::{Condition, Source};

use crate::error::worded_for_rust;
use crate::internal::{Note, WaitListener};

/// A library prints nothing, so nobody is told when a server makes a read wait.
fn ignore_waits() -> WaitListener {
    Arc::new(|_| {})
}

fn note_text(note: Note) -> String {
    match note {
        Note::Remark(message) => worded_for_rust(&message),
        Note::Skipped(message) => format!("skipped: {}", worded_for_rust(&message)),
    }
}

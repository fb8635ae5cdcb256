//! The settings that are needed to write a segment, which is a folder of the store that holds some samples.

use patchlens_dataset::{Opened, Schema};

use crate::options::Options;
use crate::progress::Progress;

/// The source, schema and settings that are the same for every segment of a pack.
pub(super) struct PackContext<'a> {
    /// The source. A merge has none.
    pub(super) dataset: Option<&'a Opened>,
    /// The schema of the store that is being written.
    pub(super) schema: &'a Schema,
    pub(super) options: &'a Options,
    pub(super) progress: &'a dyn Progress,
}

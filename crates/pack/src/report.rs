//! The findings of a check. Verifying a store and comparing it with its source both add to one report.

use patchlens_hint::Message;
use serde::Serialize;

use crate::loss::Loss;
use crate::message_text;

/// What a check of a store found.
#[derive(Default, Serialize)]
pub struct Report {
    /// Whether the store mirrors HDF5 files. Otherwise it holds samples.
    pub is_tree: bool,
    /// How many shards were verified.
    pub shards: u64,
    /// How many chunks the verified shards hold.
    pub chunks: u64,
    /// The size of the verified shards.
    pub stored_bytes: u64,
    /// How many samples, or files of a tree, were compared with the source.
    pub compared: u64,
    pub compared_bytes: u64,
    /// Damage, and differences from the source. The store is intact if there are none.
    #[serde(with = "message_text::list")]
    pub problems: Vec<Message>,
    /// What the pack could not keep.
    pub skipped: Vec<Loss>,
    /// What only the store or only the source has, where that is not a problem.
    pub notes: Vec<String>,
}

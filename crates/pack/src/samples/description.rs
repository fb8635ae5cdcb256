//! The metadata of a store of samples as a pack has planned it, before the store's root is written.

use patchlens_dataset::Schema;
use patchlens_dataset::store::format::LayoutRecord;
use patchlens_hint::Message;
use serde::{Deserialize, Serialize};

use super::left_out::LeftOut;
use crate::message_text;
use crate::options::Existing;

/// The future store's metadata. One part of a split pack writes this as its report, so that the merge needs no source.
#[derive(Serialize, Deserialize)]
pub(super) struct StoreDescription {
    pub(super) schema: Schema,
    pub(super) layout: LayoutRecord,
    /// The source's name, without its folder.
    pub(super) source: String,
    /// What was assumed or left out, for whoever reads the store.
    #[serde(with = "message_text::list")]
    pub(super) notes: Vec<Message>,
    /// The ids that are listed in more than one split.
    #[serde(default)]
    pub(super) listed_twice: Vec<String>,
    pub(super) left_out: LeftOut,
    /// The ids of those samples of the source that the store is to hold.
    pub(super) ids: Vec<String>,
    /// The former ids of packed samples that the source now calls something else.
    pub(super) renamed: Vec<String>,
    /// What the user asked the pack to do with earlier work. A merge does the same, unless it is given its own
    /// instruction.
    pub(super) existing: Existing,
}

//! What a pack of samples has decided to say about its store, before the store's root is written.

use patchlens_dataset::Schema;
use patchlens_dataset::store::format::LayoutRecord;
use patchlens_hint::Message;
use serde::{Deserialize, Serialize};

use super::left_out::LeftOut;
use crate::message_text;
use crate::options::Existing;

/// What a store will say of itself. A part writes this as its report, so that the merge needs no source.
#[derive(Serialize, Deserialize)]
pub(super) struct StoreDescription {
    pub(super) schema: Schema,
    pub(super) layout: LayoutRecord,
    /// The source's name, without its folder.
    pub(super) source: String,
    /// What was assumed or left out, for whoever reads the store.
    #[serde(with = "message_text::list")]
    pub(super) notes: Vec<Message>,
    /// The ids that the lists of more than one split have.
    #[serde(default)]
    pub(super) listed_twice: Vec<String>,
    pub(super) left_out: LeftOut,
    /// The ids of those samples of the source that the store is to hold.
    pub(super) ids: Vec<String>,
    /// The former ids of packed samples that the source now calls something else.
    pub(super) renamed: Vec<String>,
    /// What the pack was told to do with earlier work, which a merge follows unless it is told otherwise.
    pub(super) existing: Existing,
}

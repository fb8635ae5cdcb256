//! Lists the samples that are packed already, in the store or in unfinished work, so that a pack need not read them
//! again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use patchlens_dataset::natural_order;
use patchlens_dataset::store::format::Root;

use super::packed_segment::{PackedSample, PackedSegment};
use crate::error::{Error, Result};
use crate::options::Share;
use crate::output::Output;

/// Every sample that is packed at an output. One id may have several versions, if its files changed between runs.
pub(super) struct PackedInventory {
    /// The root of the store that this pack adds to, if it adds to one.
    pub(super) base: Option<Root>,
    /// The segments of that store, in its order.
    pub(super) published: Vec<Arc<PackedSegment>>,
    /// The versions of each id, the newest first.
    versions: HashMap<String, Vec<PackedSample>>,
}

impl PackedInventory {
    pub(super) fn read(output: &Output) -> Result<Self> {
        let base: Result<Option<Root>, _> = output.base.clone().map(serde_json::from_value).transpose();
        let base = base.map_err(|cause| Error::damaged_root(&output.options.output, &cause))?;
        let published = match &base {
            Some(root) => PackedSegment::all_published(output, root)?,
            None => Vec::new(),
        };
        let staged = PackedSegment::all_staged(output);
        let mut versions = HashMap::<_, Vec<_>>::new();
        for sample in staged.iter().chain(&published).flat_map(PackedSegment::samples) {
            versions.entry(sample.id().to_owned()).or_default().push(sample);
        }
        Ok(Self { base, published, versions })
    }

    /// The packed versions of a sample, the newest first.
    pub(super) fn versions(&self, id: &str) -> &[PackedSample] {
        self.versions.get(id).map_or(&[], Vec::as_slice)
    }

    pub(super) fn newest(&self, id: &str) -> Option<&PackedSample> {
        self.versions(id).first()
    }

    pub(super) fn contains(&self, id: &str) -> bool {
        self.versions.contains_key(id)
    }

    /// Whether the store itself has a version of this sample.
    pub(super) fn is_published(&self, id: &str) -> bool {
        self.versions(id).iter().any(|sample| sample.segment.is_published())
    }

    /// The newest version of each sample whose id is not among `ids`, in the order of their ids.
    ///
    /// A part of a split pack gets only the samples that are in the store. Those in unfinished work belong to other
    /// parts.
    pub(super) fn all_except(&self, ids: &HashSet<&str>, share: Share) -> Vec<PackedSample> {
        let mut samples = Vec::new();
        for (id, versions) in &self.versions {
            if ids.contains(id.as_str()) {
                continue;
            }
            if let Some(newest) = versions.iter().find(|sample| sample.segment.is_published() || !share.is_part()) {
                samples.push(newest.clone());
            }
        }
        samples.sort_by(|a, b| natural_order(a.id(), b.id()));
        samples
    }
}

//! One sample that the store is to hold, and where a pack gets its values from.

use std::sync::Arc;

use patchlens_dataset::store::format::SampleSource;
use patchlens_dataset::{Entry, Schema};

use super::packed_segment::{PackedSample, PackedSegment};
use super::size::SampleSize;
use crate::error::Result;

/// A sample as the store is to have it.
#[derive(Clone)]
pub(super) struct PlannedSample {
    /// The sample's id and columns.
    pub(super) entry: Entry,
    /// The record of the files that the sample is, or was, packed from.
    pub(super) source: SampleSource,
    pub(super) size: SampleSize,
    pub(super) origin: Origin,
    /// Whether the sample may be left out if it cannot be read. This is false if an earlier version is packed, which
    /// skipping would lose.
    pub(super) may_be_skipped: bool,
}

/// Where a sample's values come from.
#[derive(Clone)]
pub(super) enum Origin {
    /// They must be read from the source's sample of this number.
    Source(usize),
    /// A segment has them already.
    Packed(PackedSample),
}

impl PlannedSample {
    /// Plans to keep a packed sample as it is.
    pub(super) fn from_packed(packed: &PackedSample, schema: &Schema) -> Result<Self> {
        // Sizes only decide how new segments are filled, and a published sample stays in its segment.
        let size = if packed.segment.is_published() { SampleSize::default() } else { packed.size()? };
        Ok(Self {
            entry: packed.entry(schema),
            source: packed.source().clone(),
            size,
            origin: Origin::Packed(packed.clone()),
            may_be_skipped: false,
        })
    }

    /// Takes the sample's values from `packed` from now on.
    pub(super) fn reuse(&mut self, packed: PackedSample) {
        self.origin = Origin::Packed(packed);
        self.may_be_skipped = false;
    }

    /// Whether the sample's values still have to be read from the source.
    pub(super) fn is_unread(&self) -> bool {
        matches!(self.origin, Origin::Source(_))
    }

    /// Whether two samples come from the same files, as the rows of a table may. They then share their arrays.
    pub(super) fn has_same_files(&self, other: &Self) -> bool {
        self.source.stamp == other.source.stamp
    }

    /// The segment that has the sample's values, if one does.
    pub(super) fn segment(&self) -> Option<&Arc<PackedSegment>> {
        match &self.origin {
            Origin::Packed(packed) => Some(&packed.segment),
            Origin::Source(_) => None,
        }
    }

    /// Whether `packed` has the id, the columns and the source that this sample is to have.
    pub(super) fn is_recorded_as(&self, packed: &PackedSample, schema: &Schema) -> bool {
        *packed.source() == self.source && packed.entry(schema) == self.entry
    }

    /// The packed sample that this one's values come from, if its id, columns and source are still as planned.
    pub(super) fn up_to_date_version(&self, schema: &Schema) -> Option<&PackedSample> {
        match &self.origin {
            Origin::Packed(packed) if self.is_recorded_as(packed, schema) => Some(packed),
            _ => None,
        }
    }
}

/// The size of all these samples' values.
pub(super) fn total_bytes<'a>(samples: impl IntoIterator<Item = &'a PlannedSample>) -> u64 {
    samples.into_iter().map(|sample| sample.size.total_bytes).fold(0, u64::saturating_add)
}

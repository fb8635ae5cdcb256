//! What a segment (a folder of the store) records about one field of one sample, besides its values.

use patchlens_dataset::Field;
use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::store::format::{LabelRecord, Placement};
use patchlens_display::Thumbnail;

use crate::error::Result;

/// A field whose stored size is at most this gets no thumbnail, as it is cheap to read in full.
const MAX_OWN_THUMBNAIL_BYTES: u64 = 16 << 10;

/// Where a field's values are in a segment, and what the segment's index says of them.
#[derive(Clone)]
pub(super) struct PackedField {
    pub(super) placement: Placement,
    pub(super) statistics: Statistics,
    /// An encoded thumbnail, which is empty if the field needs none.
    pub(super) thumbnail: Vec<u8>,
}

impl PackedField {
    /// Makes the record. It has a thumbnail if `field` is spatial and `stored_bytes` exceeds
    /// [`MAX_OWN_THUMBNAIL_BYTES`].
    pub(super) fn new(
        mut placement: Placement,
        field: &Field,
        statistics: Statistics,
        stored_bytes: u64,
    ) -> Result<Self> {
        placement.labels = LabelRecord::of(field, statistics.flaws);
        let needs_thumbnail = field.meaning.role.is_spatial() && stored_bytes > MAX_OWN_THUMBNAIL_BYTES;
        let thumbnail = if needs_thumbnail { Thumbnail::encoded(field)? } else { Vec::new() };
        Ok(Self { placement, statistics, thumbnail })
    }

    /// An image file that does not decode, and so has neither statistics nor a thumbnail.
    pub(super) fn undecodable(placement: Placement) -> Self {
        Self { placement, statistics: Statistics::default(), thumbnail: Vec::new() }
    }
}

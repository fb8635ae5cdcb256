//! Facts of a sample: what holds for all of a large array whatever is drawn from it, such as its mean or where its
//! labels lie. Knowing them, a recipe reads only its patch.
//!
//! `pack` keeps the commonest facts of a field in the store ([`StoredFacts`]). Any others are worked out when a recipe
//! first needs them, and kept in the dataset's [`FactCache`].

mod cache;
mod label_counts;
mod record;
mod stored;

pub use cache::{CachedFact, FactCache};
pub use label_counts::{AxisWalk, LabelCounts, LabelledSegment, SegmentTable, occupied_range};
pub use record::{FactsRecord, LabelCountsRecord, MomentsRecord};
pub(crate) use stored::{ArrayWithFacts, StoredCounts};
pub use stored::{StoredFacts, counted_axes, counted_channels};

use patchlens_formats::Encoding;

use crate::Field;

/// An array of no more voxels than this is quick to read whole, and has no facts kept.
pub const MAX_SMALL_VOXELS: u64 = 1 << 20;

impl Field {
    /// Whether a part of the field costs less to read than all of it, by enough that its facts are worth keeping.
    ///
    /// The answer is the same for a store and for its source, so it cannot depend on chunks.
    pub fn is_large(&self) -> bool {
        let elements = self.info().shape.iter().copied().fold(1, u64::saturating_mul);
        elements / self.channels().max(1) > MAX_SMALL_VOXELS && !self.is_decoded_whole()
    }

    /// Whether the field is an image file that a store keeps as it is, and of which no part can be decoded alone.
    pub fn is_decoded_whole(&self) -> bool {
        self.picture.as_ref().is_some_and(|picture| picture.header.encoding != Encoding::Tiff)
    }
}

//! The facts of a field that a store holds.
//!
//! They hang on the stored array itself, and not on the field. A view that crops, aligns or recodes the values is
//! another array and has none, so a fact cannot be taken for other values than it was made from.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use patchlens_compute::Moments;
use patchlens_formats::{Array, ArrayInfo, DiskLayout, Extent, Piece, Region, Result, read_region};

use super::label_counts::{LabelCounts, SegmentTable};
use crate::Field;

/// What `pack` found out about a field's valid values.
pub struct StoredFacts {
    /// The moments of the whole field.
    pub moments: Option<Moments>,
    /// The moments of each channel, if there are several and they were kept.
    pub channel_moments: Vec<Moments>,
    pub(crate) counts: Option<StoredCounts>,
}

/// The counts of a field's labelled voxels, of which nothing is read until they are needed.
pub(crate) struct StoredCounts {
    /// The length of each of the [`counted_axes`].
    pub(crate) shape: Vec<usize>,
    /// The counts of the planes of each of those axes, end to end.
    pub(crate) planes: Arc<dyn Array>,
    pub(crate) tables: Vec<SegmentTable>,
    pub(crate) loaded: OnceLock<Arc<LabelCounts>>,
}

/// The axes of a field along which a store counts its labels: all that are longer than 1, apart from the channels.
pub fn counted_axes(field: &Field) -> Vec<usize> {
    let shape = &field.info().shape;
    (0..shape.len()).filter(|&axis| shape[axis] > 1 && Some(axis) != field.geometry.axis('c')).collect()
}

/// The channels in which a voxel's label counts: all but the background's.
pub fn counted_channels(field: &Field) -> Range<u64> {
    u64::from(field.is_one_hot() && field.meaning.background)..field.channels()
}

impl StoredFacts {
    /// The facts of a field, if it is one of a store's arrays as it was packed.
    pub fn of(field: &Field) -> Option<&Self> {
        field.array().annotation()?.downcast_ref()
    }

    /// Where the voxels lie that have a valid label in any of the [`counted_channels`], along the [`counted_axes`].
    pub fn label_counts(&self) -> Result<Option<Arc<LabelCounts>>> {
        let Some(stored) = &self.counts else { return Ok(None) };
        if let Some(counts) = stored.loaded.get() {
            return Ok(Some(counts.clone()));
        }
        let all_planes = read_region(&*stored.planes, &Region::whole(&stored.planes.info().shape))?;
        let mut unused = all_planes.values::<u64>().iter().copied();
        let planes = stored.shape.iter().map(|&len| unused.by_ref().take(len).collect()).collect();
        let counts = Arc::new(LabelCounts { planes, tables: stored.tables.clone() });
        Ok(Some(stored.loaded.get_or_init(|| counts).clone()))
    }
}

/// An array of a store, with its facts.
pub(crate) struct ArrayWithFacts {
    pub(crate) array: Arc<dyn Array>,
    pub(crate) facts: StoredFacts,
}

impl Array for ArrayWithFacts {
    fn info(&self) -> &ArrayInfo {
        self.array.info()
    }

    fn disk_layout(&self) -> DiskLayout {
        self.array.disk_layout()
    }

    fn annotation(&self) -> Option<&dyn Any> {
        Some(&self.facts)
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        self.array.extents_before_plan(region)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        self.array.plan(region)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.array.decode(piece, bytes)
    }

    fn decode_into(&self, piece: &Piece, bytes: &[u8], out: &mut [u8]) -> Result<()> {
        self.array.decode_into(piece, bytes, out)
    }
}

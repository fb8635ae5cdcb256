//! A slice of a flat (one-dimensional) array, reshaped into an array of its own. A store keeps small fields and encoded
//! images end to end in such a flat array.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Array, ArrayInfo, InnerRead, Piece, PieceSource};
use crate::{Extent, Region, Result};

/// An array whose elements lie in row-major order within a flat one.
pub struct FlatSlice {
    flat: Arc<dyn Array>,
    /// The index in `flat` of the first element.
    start: u64,
    info: ArrayInfo,
}

impl FlatSlice {
    /// Returns `None` unless `flat` is one-dimensional, and long enough to hold an array of `shape` from `start` on.
    pub fn new(flat: Arc<dyn Array>, start: u64, shape: &[u64]) -> Option<Self> {
        let len = shape.iter().try_fold(1u64, |len, &side| len.checked_mul(side))?;
        let end = len.checked_add(start)?;
        if !matches!(flat.info().shape[..], [flat_len] if end <= flat_len) {
            return None;
        }
        let info = ArrayInfo::single_chunk(shape.into(), flat.info().dtype);
        Some(Self { flat, start, info })
    }

    /// Widens `region` to whole rows of the first axis, because whole rows are contiguous in the flat array.
    fn whole_rows(&self, region: &Region) -> Region {
        let mut rows = Region::whole(&self.info.shape);
        if !rows.shape.is_empty() {
            rows.start[0] = region.start[0];
            rows.shape[0] = region.shape[0];
        }
        rows
    }

    /// Where some whole rows lie in the flat array.
    fn flat_region(&self, rows: &Region) -> Region {
        let mut start = self.start;
        if let Some(first_row) = rows.start.first() {
            start += first_row * rows.shape[1..].iter().product::<u64>();
        }
        Region::of_range(start..start + rows.len())
    }
}

impl Array for FlatSlice {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        self.flat.extents_before_plan(&self.flat_region(&self.whole_rows(region)))
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let rows = self.whole_rows(region);
        let read = InnerRead::plan(self.flat.clone(), self.flat_region(&rows))?;
        Ok(vec![Piece::row_major(rows, PieceSource::Copied(Arc::new(read)))])
    }

    /// The flat array's elements need no decoding.
    fn decode<'a>(&'a self, _: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(Cow::Borrowed(bytes))
    }
}

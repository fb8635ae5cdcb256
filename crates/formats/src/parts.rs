//! Arrays that are parts of a larger one: a row of it, or a run of a flat one.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use patchlens_compute::Tensor;

use crate::{Array, ArrayInfo, Content, Extent, InMemory, Piece, Read, Region, Result, Selection, Stored, read_region};

/// The rows that share their chunks are kept together if they are no larger than this.
const MAX_SLAB_BYTES: u64 = 64 << 20;

/// Everything that a read of `region` fetches, for an array that reads another within its `decode`.
pub fn extents_under(array: &dyn Array, region: &Region) -> Result<Vec<Extent>> {
    let pieces = if region.is_empty() { Vec::new() } else { array.plan(region)? };
    Ok(array.indexes(region)?.into_iter().chain(pieces.iter().filter_map(Piece::extent).cloned()).collect())
}

/// An array whose first axis lists samples.
pub struct Rows {
    array: Arc<dyn Array>,
    /// The rows decoded last and the number of the first, so that taking them in order decodes each chunk once.
    slab: Mutex<Option<(u64, Arc<InMemory>)>>,
}

impl Rows {
    pub fn new(array: Arc<dyn Array>) -> Arc<Self> {
        Arc::new(Self { array, slab: Mutex::default() })
    }

    pub fn info(&self) -> &ArrayInfo {
        self.array.info()
    }

    /// Panics if there is no such row.
    pub fn row(self: &Arc<Self>, row: u64) -> Arc<dyn Array> {
        let whole = self.info();
        assert!(row < whole.shape[0]);
        let info = ArrayInfo { shape: whole.shape[1..].into(), chunk_shape: whole.chunk_shape[1..].into(), ..*whole };
        Arc::new(Row { rows: self.clone(), row, info })
    }

    fn read(&self, mut region: Region) -> Result<Tensor> {
        let (info, mut slab) = (self.info(), Region::whole(&self.info().shape));
        slab.start[0] = region.start[0] / info.chunk_shape[0] * info.chunk_shape[0];
        slab.shape[0] = info.chunk_shape[0].min(info.shape[0] - slab.start[0]);
        if slab.shape[0] == 1 || ArrayInfo::unchunked(slab.shape.clone(), info.dtype).size_bytes() > MAX_SLAB_BYTES {
            return read_region(&*self.array, &region);
        }
        let kept = || self.slab.lock().unwrap_or_else(PoisonError::into_inner);
        let found = kept().clone().filter(|(first, _)| *first == slab.start[0]);
        let values = match found {
            Some((_, values)) => values,
            None => Arc::new(read_region(&*self.array, &slab)?.into()),
        };
        *kept() = Some((slab.start[0], values.clone()));
        region.start[0] -= slab.start[0];
        read_region(&*values, &region)
    }
}

struct Row {
    rows: Arc<Rows>,
    row: u64,
    info: ArrayInfo,
}

impl Row {
    fn within(&self, region: &Region) -> Region {
        Region { start: [&[self.row], &region.start[..]].concat(), shape: [&[1], &region.shape[..]].concat() }
    }
}

impl Array for Row {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        let whole = self.rows.array.stored();
        Stored { grain: whole.grain[1..].into(), size_bytes: None, ..whole }
    }

    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        extents_under(&*self.rows.array, &self.within(region))
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        Ok(vec![Piece::row_major(region.clone(), Content::Held)])
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(Cow::Owned(self.rows.read(self.within(&piece.region))?.bytes().to_vec()))
    }
}

/// An array whose elements lie in row-major order within a flat one.
pub struct Run {
    flat: Arc<dyn Array>,
    start: u64,
    info: ArrayInfo,
}

impl Run {
    /// `None` unless `flat` has one axis, which holds all of `shape` from `start`.
    pub fn new(flat: Arc<dyn Array>, start: u64, shape: &[u64]) -> Option<Self> {
        let end = shape.iter().try_fold(1u64, |len, &side| len.checked_mul(side))?.checked_add(start)?;
        let chunk_shape = shape.iter().map(|&len| len.max(1)).collect();
        let info = ArrayInfo { chunk_shape, ..ArrayInfo::unchunked(shape.into(), flat.info().dtype) };
        matches!(flat.info().shape[..], [len] if end <= len).then_some(Self { flat, start, info })
    }

    /// The whole rows that `region` touches, in the flat array and in this one.
    fn rows(&self, region: &Region) -> [Region; 2] {
        let mut rows = Region::whole(&self.info.shape);
        let mut start = self.start;
        if !rows.shape.is_empty() {
            (rows.start[0], rows.shape[0]) = (region.start[0], region.shape[0]);
            start += rows.start[0] * rows.shape[1..].iter().product::<u64>();
        }
        [Region { start: vec![start], shape: vec![rows.len()] }, rows]
    }
}

impl Array for Run {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        extents_under(&*self.flat, &self.rows(region)[0])
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let [_, rows] = self.rows(region);
        Ok(vec![Piece::row_major(rows, Content::Held)])
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let mut out = vec![0; piece.region.len() as usize * self.info.dtype.size_bytes()];
        self.decode_into(piece, &mut out).map(|()| out.into())
    }

    fn decode_into(&self, piece: &Piece, out: &mut [u8]) -> Result<()> {
        Read::plan(&*self.flat, &Selection::of(&self.rows(&piece.region)[0]))?.load_into(out)
    }
}

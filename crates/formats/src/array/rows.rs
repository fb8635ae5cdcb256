//! The rows of an array whose first axis lists samples, each row as an array of its own.
//!
//! A chunk of such an array often spans many rows. The rows that share their chunks are called a slab. The slab that
//! was decoded last is cached, so that taking the rows in order decodes each chunk only once.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use super::{Array, ArrayInfo, DiskLayout, InMemory, InnerRead, Piece, PieceSource, RegionCache, box_size_bytes};
use crate::lock::lock;
use crate::{Extent, Region, Result};

/// A larger slab is not cached, and its rows are read one by one.
const MAX_SLAB_BYTES: u64 = 64 << 20;

/// An array whose first axis lists samples.
pub struct Rows {
    array: Arc<dyn Array>,
    last_slab: Mutex<Option<DecodedSlab>>,
}

struct DecodedSlab {
    first_row: u64,
    values: Arc<InMemory>,
}

impl Rows {
    pub fn new(array: Arc<dyn Array>) -> Arc<Self> {
        Arc::new(Self { array, last_slab: Mutex::default() })
    }

    /// The shape and type of all the rows together.
    pub fn info(&self) -> &ArrayInfo {
        self.array.info()
    }

    /// One row, without the first axis. Panics if there is no such row.
    pub fn row(self: &Arc<Self>, row: u64) -> Arc<dyn Array> {
        let whole = self.info();
        assert!(row < whole.shape[0]);
        let info = ArrayInfo { shape: whole.shape[1..].into(), chunk_shape: whole.chunk_shape[1..].into(), ..*whole };
        Arc::new(Row { rows: self.clone(), number: row, info })
    }

    /// The slab that holds `row`, unless it is a single row or too large to cache.
    fn cacheable_slab(&self, row: u64) -> Option<Region> {
        let info = self.info();
        let rows_per_chunk = info.chunk_shape[0];
        let mut slab = Region::whole(&info.shape);
        slab.start[0] = row / rows_per_chunk * rows_per_chunk;
        slab.shape[0] = rows_per_chunk.min(info.shape[0] - slab.start[0]);
        if slab.shape[0] == 1 || box_size_bytes(&slab.shape, info.dtype) > MAX_SLAB_BYTES {
            return None;
        }
        Some(slab)
    }
}

impl RegionCache for Rows {
    fn get(&self, slab: &Region) -> Option<Arc<InMemory>> {
        match &*lock(&self.last_slab) {
            Some(last) if last.first_row == slab.start[0] => Some(last.values.clone()),
            _ => None,
        }
    }

    fn put(&self, slab: &Region, values: Arc<InMemory>) {
        *lock(&self.last_slab) = Some(DecodedSlab { first_row: slab.start[0], values });
    }
}

struct Row {
    rows: Arc<Rows>,
    number: u64,
    info: ArrayInfo,
}

/// Converts a region within row number `row` to a region of the whole array, by adding the first axis.
fn in_row(row: u64, region: &Region) -> Region {
    Region { start: [&[row], &region.start[..]].concat(), shape: [&[1], &region.shape[..]].concat() }
}

/// A piece that copies `region` from one row of `array`.
fn copied_from_row(array: Arc<dyn Array>, row: u64, region: &Region) -> Result<Piece> {
    let read = InnerRead::plan(array, in_row(row, region))?;
    Ok(Piece::row_major(region.clone(), PieceSource::Copied(Arc::new(read))))
}

impl Row {
    /// A piece that decodes and caches all of `slab`, and takes this row from it.
    fn piece_of_slab(&self, slab: Region) -> Result<Piece> {
        let rows_before = self.number - slab.start[0];
        let read = Arc::new(InnerRead::plan(self.rows.array.clone(), slab)?);
        let source = PieceSource::Cached { read, cache: self.rows.clone() };
        let mut piece = Piece::row_major(Region::whole(&self.info.shape), source);
        piece.layout.offset = (rows_before * piece.region.len()) as usize;
        Ok(piece)
    }
}

impl Array for Row {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        let whole = self.rows.array.disk_layout();
        DiskLayout { grain: whole.grain[1..].into(), size_bytes: None, ..whole }
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        match self.rows.cacheable_slab(self.number) {
            None => self.rows.array.extents_before_plan(&in_row(self.number, region)),
            Some(slab) if self.rows.get(&slab).is_some() => Ok(Vec::new()),
            Some(slab) => self.rows.array.extents_before_plan(&slab),
        }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let piece = match self.rows.cacheable_slab(self.number) {
            None => copied_from_row(self.rows.array.clone(), self.number, region)?,
            Some(slab) => match self.rows.get(&slab) {
                Some(values) => copied_from_row(values, self.number - slab.start[0], region)?,
                None => self.piece_of_slab(slab)?,
            },
        };
        Ok(vec![piece])
    }

    /// The whole array's elements need no decoding.
    fn decode<'a>(&'a self, _: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(Cow::Borrowed(bytes))
    }
}

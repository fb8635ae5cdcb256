//! A chunked HDF5 dataset.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Filter, filters, little_endian};
use crate::{Array, ArrayInfo, Blob, Content, Error, Extent, Piece, Region, Result, Stored};

/// HDF5's own limit on a chunk, or what a browser can spare.
const MAX_CHUNK_BYTES: u64 = if cfg!(target_pointer_width = "64") { 1 << 32 } else { 1 << 30 };

/// Where a dataset's written chunks lie.
pub struct Chunks {
    shape: Vec<u64>,
    chunk_shape: Vec<u64>,
    edges_are_plain: bool,
    list: Vec<Chunk>,
}

struct Chunk {
    /// In row-major order.
    number: u64,
    offset: u64,
    size_bytes: u64,
    filter_mask: u32,
}

impl Chunks {
    /// The shapes have one rank, and no length of a chunk is zero. Plain edge chunks skip every filter.
    pub fn new(shape: &[u64], chunk_shape: &[u64], edges_are_plain: bool) -> Self {
        Self { shape: shape.into(), chunk_shape: chunk_shape.into(), edges_are_plain, list: Vec::new() }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }

    /// `offset` counts a user block too. A set bit of `filter_mask` is a filter that was skipped.
    pub fn add(&mut self, start: &[u64], offset: u64, size_bytes: u64, filter_mask: u32) {
        // A dataset that was shrunk may keep chunks beyond its edge.
        if start.len() == self.rank() && start.iter().zip(&self.shape).all(|(start, len)| start < len) {
            let is_edge = (0..self.rank()).any(|axis| start[axis] + self.chunk_shape[axis] > self.shape[axis]);
            let filter_mask = if self.edges_are_plain && is_edge { u32::MAX } else { filter_mask };
            let number = self.number(start.iter().zip(&self.chunk_shape).map(|(start, len)| start / len));
            self.list.push(Chunk { number, offset, size_bytes, filter_mask });
        }
    }

    /// The box of each chunk, if most of the dataset was never written.
    pub fn sparse_regions(&self) -> Option<Vec<Region>> {
        let region = |chunk: &Chunk| {
            let (mut rest, mut index) = (chunk.number, Vec::from_iter(self.counts()));
            index.iter_mut().rev().for_each(|count| (rest, *count) = (rest / *count, rest % *count));
            Region::cell(&index, &self.chunk_shape).intersection(&Region::whole(&self.shape))
        };
        ((self.count() as u64) < self.counts().product::<u64>() / 4).then(|| self.list.iter().map(region).collect())
    }

    fn counts(&self) -> impl Iterator<Item = u64> {
        self.shape.iter().zip(&self.chunk_shape).map(|(len, chunk)| len.div_ceil(*chunk))
    }

    fn number(&self, index: impl Iterator<Item = u64>) -> u64 {
        index.zip(self.counts()).fold(0, |number, (index, count)| number.wrapping_mul(count).wrapping_add(index))
    }
}

pub(super) struct Chunked {
    place: String,
    blob: Arc<dyn Blob>,
    info: ArrayInfo,
    filters: Vec<Filter>,
    big_endian: bool,
    chunks: Chunks,
}

impl Chunked {
    pub(super) fn new(
        place: String,
        blob: Arc<dyn Blob>,
        info: ArrayInfo,
        mut chunks: Chunks,
        filters: Vec<Filter>,
        big_endian: bool,
    ) -> Result<Self> {
        let chunk_shape = chunks.chunk_shape.clone();
        if ArrayInfo::unchunked(chunk_shape.clone(), info.dtype).size_bytes() > MAX_CHUNK_BYTES {
            let cause = format!("chunks of {} cannot be read", crate::shape_text(&chunk_shape));
            return Err(Error::unsupported(place, cause));
        }
        let end = chunks.list.iter().map(|chunk| chunk.offset.saturating_add(chunk.size_bytes)).max().unwrap_or(0);
        if end > blob.size_bytes()? {
            return Err(Error::truncated(blob.name(), end));
        }
        chunks.list.sort_unstable_by_key(|chunk| chunk.number);
        Ok(Self { place, blob, info: ArrayInfo { chunk_shape, ..info }, filters, big_endian, chunks })
    }
}

impl Array for Chunked {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        let size_bytes = Some(self.chunks.list.iter().map(|chunk| chunk.size_bytes).sum());
        let filters = self.filters.iter().map(|filter| filter.name().into()).collect();
        Stored { filters, size_bytes, ..Stored::in_chunks(&self.info) }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let (mut pieces, list) = (Vec::new(), &self.chunks.list);
        region.cells(&self.info.chunk_shape).try_for_each_index(|index| {
            let found = list.binary_search_by_key(&self.chunks.number(index.iter().copied()), |chunk| chunk.number);
            pieces.extend(found.ok().map(|found| {
                let Chunk { offset, size_bytes, filter_mask, .. } = list[found];
                let extent = Extent { blob: self.blob.clone(), range: offset..offset + size_bytes };
                Piece::row_major(Region::cell(index, &self.info.chunk_shape), Content::Stored(extent, filter_mask))
            }));
            Ok(())
        })?;
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let Content::Stored(_, filter_mask) = piece.content else { unreachable!("every chunk is stored") };
        let element_bytes = self.info.dtype.size_bytes();
        let decoded = filters::decode(&self.filters, filter_mask, bytes, piece.region.len() as usize * element_bytes);
        let damaged = |cause| {
            Error::damaged(&self.place, format!("the chunk at {:?} {cause}; the file is damaged", piece.region.start))
        };
        Ok(little_endian(decoded.map_err(damaged)?, self.big_endian, element_bytes))
    }
}

//! A chunked HDF5 dataset as a lazy array. Each chunk is one range of the file, and is decoded by undoing its filters.

use std::borrow::Cow;
use std::sync::Arc;

use super::chunks::Chunk;
use super::{Chunks, Filter, filters};
use crate::array::{MAX_CHUNK_BYTES, box_size_bytes};
use crate::bytes::ByteOrder;
use crate::{Array, ArrayInfo, Blob, DiskLayout, Error, Extent, Piece, PieceSource, Region, Result, shape_text};

pub(super) struct Chunked {
    /// What messages call the dataset.
    location: String,
    blob: Arc<dyn Blob>,
    info: ArrayInfo,
    filters: Vec<Filter>,
    byte_order: ByteOrder,
    /// Sorted by their numbers.
    chunks: Chunks,
}

impl Chunked {
    /// Fails if a chunk is too large to decode, or lies past the end of the file.
    pub(super) fn new(
        location: String,
        blob: Arc<dyn Blob>,
        info: ArrayInfo,
        mut chunks: Chunks,
        filters: Vec<Filter>,
        byte_order: ByteOrder,
    ) -> Result<Self> {
        let chunk_shape = chunks.chunk_shape.clone();
        if box_size_bytes(&chunk_shape, info.dtype) > MAX_CHUNK_BYTES {
            return Err(Error::unsupported(location, format!("chunks of {} cannot be read", shape_text(&chunk_shape))));
        }
        let end = chunks.list.iter().map(|chunk| chunk.offset.saturating_add(chunk.size_bytes)).max().unwrap_or(0);
        if end > blob.size_bytes()? {
            return Err(Error::truncated(blob.name(), end));
        }
        chunks.list.sort_unstable_by_key(|chunk| chunk.number);
        Ok(Self { location, blob, info: ArrayInfo { chunk_shape, ..info }, filters, byte_order, chunks })
    }

    /// The chunk at `index` of the grid of chunks, if it was written.
    fn chunk_at(&self, index: &[u64]) -> Option<&Chunk> {
        let number = self.chunks.number_of(index.iter().copied());
        let position = self.chunks.list.binary_search_by_key(&number, |chunk| chunk.number).ok()?;
        Some(&self.chunks.list[position])
    }
}

impl Array for Chunked {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        DiskLayout {
            filters: self.filters.iter().map(|filter| filter.name().into()).collect(),
            size_bytes: Some(self.chunks.list.iter().map(|chunk| chunk.size_bytes).sum()),
            ..DiskLayout::chunked(&self.info)
        }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let chunk_shape = &self.info.chunk_shape;
        let mut pieces = Vec::new();
        region.cells(chunk_shape).for_each_index(|index| {
            let Some(chunk) = self.chunk_at(index) else { return };
            let extent = Extent { blob: self.blob.clone(), range: chunk.offset..chunk.offset + chunk.size_bytes };
            pieces.push(Piece::row_major(
                Region::cell(index, chunk_shape),
                PieceSource::Range(extent, chunk.filter_mask),
            ));
        });
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let PieceSource::Range(_, filter_mask) = piece.source else {
            unreachable!("every chunk is a range of the file")
        };
        let element_bytes = self.info.dtype.size_bytes();
        let chunk_bytes = piece.region.len() as usize * element_bytes;
        let elements = filters::undo_all(&self.filters, filter_mask, bytes, chunk_bytes).map_err(|cause| {
            let cause = format!("the chunk at {:?} {cause}; the file is damaged", piece.region.start);
            Error::damaged(&self.location, cause)
        })?;
        Ok(self.byte_order.to_little_endian(elements, element_bytes))
    }
}

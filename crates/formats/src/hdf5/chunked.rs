//! A chunked HDF5 dataset.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Chunks, Filter, filters, little_endian};
use crate::{Array, ArrayInfo, Blob, Content, Error, Extent, Piece, Region, Result};

/// HDF5's own limit on a chunk, or what a browser can spare.
const MAX_CHUNK_BYTES: u64 = if cfg!(target_pointer_width = "64") { 1 << 32 } else { 1 << 30 };

pub(super) struct Chunked {
    place: String,
    blob: Arc<dyn Blob>,
    info: ArrayInfo,
    filters: Vec<Filter>,
    big_endian: bool,
    /// The bytes and filter mask of each written chunk, by its row-major number.
    chunks: HashMap<u64, (Range<u64>, u32)>,
}

impl Chunked {
    pub(super) fn new(place: String, blob: Arc<dyn Blob>, info: ArrayInfo, storage: Chunks) -> Result<Self> {
        let Chunks { chunk_shape, filters, big_endian, fill, chunks } = storage;
        let chunk_bytes = ArrayInfo::unchunked(chunk_shape.clone(), info.dtype).size_bytes();
        if chunk_shape.len() != info.shape.len() || !(1..=MAX_CHUNK_BYTES).contains(&chunk_bytes) {
            return Err(Error::unsupported(
                place,
                format!("chunks of {} cannot be read", crate::shape_text(&chunk_shape)),
            ));
        }
        let file_bytes = blob.size_bytes()?;
        let mut array = Self {
            place,
            blob,
            info: ArrayInfo { chunk_shape, fill, ..info },
            filters,
            big_endian,
            chunks: HashMap::new(),
        };
        for chunk in chunks {
            let end = chunk.offset.saturating_add(chunk.size_bytes);
            if end > file_bytes {
                return Err(Error::truncated(array.blob.name(), end));
            }
            // A dataset that was shrunk may keep chunks beyond its edge.
            if chunk.start.iter().zip(&array.info.shape).all(|(start, len)| start < len) {
                let number =
                    array.number(chunk.start.iter().zip(&array.info.chunk_shape).map(|(start, len)| start / len));
                array.chunks.insert(number, (chunk.offset..end, chunk.filter_mask));
            }
        }
        Ok(array)
    }

    fn number(&self, index: impl Iterator<Item = u64>) -> u64 {
        let counts = self.info.shape.iter().zip(&self.info.chunk_shape).map(|(len, chunk)| len.div_ceil(*chunk));
        index.zip(counts).fold(0, |number, (index, count)| number * count + index)
    }
}

impl Array for Chunked {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        region.cells(&self.info.chunk_shape).try_for_each_index(|index| {
            pieces.extend(self.chunks.get(&self.number(index.iter().copied())).map(|(range, filter_mask)| {
                let content = Content::Stored(Extent { blob: self.blob.clone(), range: range.clone() }, *filter_mask);
                Piece::row_major(Region::cell(index, &self.info.chunk_shape), content)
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

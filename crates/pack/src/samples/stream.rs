//! Writes a one-dimensional array piece by piece, before its length is known. It is the data of a ragged list.

use patchlens_compute::strided::is_zero;
use patchlens_compute::{DType, Tensor};
use patchlens_formats::InMemory;
use patchlens_formats::zarr::{ArraySpec, Codec, Element};
use rayon::prelude::*;

use super::array_copy::ArrayCopy;
use super::segment_folder::SegmentFolder;
use crate::error::Result;
use crate::shards::{EncodedChunk, ShardWriter, choose_codec};
use crate::tiling::even_chunk_len;

/// Chunks and shards are small, as a read of a few tokens decodes a whole chunk after reading its shard's whole index.
const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_PER_SHARD: u64 = 1024;

/// Elements are buffered up to this size. An array that stays shorter gets chunks and a shard that fit it exactly.
const BUFFER_BYTES: usize = 4 << 20;

/// A one-dimensional array that is being appended to.
pub(super) struct ArrayStream {
    path: String,
    dtype: DType,
    codec: Option<Codec>,
    /// The elements that have not been written yet.
    buffer: Vec<u8>,
    /// `None` until the buffer first overflows.
    shards: Option<ShardWriter>,
    written_chunks: u64,
    element_count: u64,
}

impl ArrayStream {
    pub(super) fn new(path: String, dtype: DType, codec: Option<Codec>) -> Self {
        Self { path, dtype, codec, buffer: Vec::new(), shards: None, written_chunks: 0, element_count: 0 }
    }

    pub(super) fn element_count(&self) -> u64 {
        self.element_count
    }

    fn chunk_len(&self) -> u64 {
        (CHUNK_BYTES / self.dtype.size_bytes()) as u64
    }

    /// Appends the bytes of some elements.
    pub(super) fn extend(&mut self, folder: &SegmentFolder, elements: &[u8]) -> Result<()> {
        self.element_count += (elements.len() / self.dtype.size_bytes()) as u64;
        for part in elements.chunks(BUFFER_BYTES) {
            self.buffer.extend(part);
            if self.buffer.len() > BUFFER_BYTES {
                self.write_whole_chunks(folder)?;
            }
        }
        Ok(())
    }

    /// Moves as many whole chunks as the buffer holds into the shards. Chunks of zeros are not stored.
    fn write_whole_chunks(&mut self, folder: &SegmentFolder) -> Result<()> {
        let chunks: Vec<&[u8]> = self.buffer.chunks_exact(CHUNK_BYTES).collect();
        let mut shards = match self.shards.take() {
            Some(shards) => shards,
            None => ShardWriter::new(&folder.create_node_folder(&self.path)?, self.spec(&chunks)),
        };
        let codec = shards.spec.codec;
        let element_bytes = self.dtype.size_bytes();
        let encode =
            |bytes: &&[u8]| if is_zero(bytes) { None } else { Some(codec.encode(bytes.to_vec(), element_bytes)) };
        let encoded: Vec<Option<Vec<u8>>> = chunks.par_iter().map(encode).collect();
        let stored_chunks = (self.written_chunks..)
            .zip(&encoded)
            .filter_map(|(number, bytes)| Some(EncodedChunk { index: vec![number], bytes: bytes.as_deref()? }));
        shards.append(stored_chunks)?;

        self.buffer.drain(..encoded.len() * CHUNK_BYTES);
        self.written_chunks += encoded.len() as u64;
        self.shards = Some(shards);
        Ok(())
    }

    /// The array's metadata, except for its shape. Its first chunks decide the codec, unless the user chose one.
    fn spec(&self, first_chunks: &[&[u8]]) -> ArraySpec {
        let element = Element::Number(self.dtype);
        ArraySpec {
            shape: Vec::new(),
            element,
            fill: element.zero(),
            shard_shape: vec![self.chunk_len() * CHUNKS_PER_SHARD],
            chunk_shape: vec![self.chunk_len()],
            codec: self.codec.unwrap_or_else(|| choose_codec(first_chunks, element.size_bytes())),
            dimension_names: None,
        }
    }

    /// Writes what is still buffered, and the array's metadata.
    pub(super) fn finish(mut self, folder: &mut SegmentFolder) -> Result<()> {
        if self.shards.is_some() {
            // An edge chunk is stored at full size, padded with zeros.
            self.buffer.resize(self.buffer.len().next_multiple_of(CHUNK_BYTES), 0);
            self.write_whole_chunks(folder)?;
        }
        if let Some(shards) = self.shards {
            let spec = ArraySpec { shape: vec![self.element_count], ..shards.spec.clone() };
            folder.add_array(&self.path, spec, shards.finish()?)?;
        } else {
            let chunk_shape = vec![even_chunk_len(self.element_count, self.chunk_len())];
            let values = InMemory::from(Tensor::from_bytes(self.dtype, &[self.element_count as usize], &self.buffer));
            ArrayCopy { chunk_shape, ..ArrayCopy::plain(&values, self.codec) }.write(folder, &self.path)?;
        }
        Ok(())
    }
}

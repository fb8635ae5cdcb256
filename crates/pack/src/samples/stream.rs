//! An array that is written row by row, before its length is known.

use patchlens_compute::{DType, Tensor};
use patchlens_formats::InMemory;
use patchlens_formats::zarr::{ArraySpec, Codec, Element};
use rayon::prelude::*;

use super::copy::ArrayCopy;
use super::folder::ZarrFolder;
use crate::Result;
use crate::shards::{Shards, trial};

/// A read of a few tokens checks and decodes a whole chunk, after reading its shard's whole index.
const CHUNK_BYTES: usize = 64 << 10;
const SHARD_CHUNKS: u64 = 1024;

/// Rows are gathered up to this size. A shorter array gets chunks and a shard that fit it exactly.
const GATHERED_BYTES: usize = 4 << 20;

pub(super) struct Stream {
    path: String,
    dtype: DType,
    row_shape: Vec<u64>,
    codec: Option<Codec>,
    gathered: Vec<u8>,
    /// With the number of chunks that have gone there.
    shards: Option<(Shards, u64)>,
    pub(super) rows: u64,
}

impl Stream {
    pub(super) fn new(path: String, dtype: DType, row_shape: &[u64], codec: Option<Codec>) -> Self {
        Self { path, dtype, row_shape: row_shape.into(), codec, gathered: Vec::new(), shards: None, rows: 0 }
    }

    fn row_bytes(&self) -> usize {
        self.row_shape.iter().product::<u64>() as usize * self.dtype.size_bytes()
    }

    fn chunk_rows(&self) -> u64 {
        (CHUNK_BYTES / self.row_bytes()).max(1) as u64
    }

    fn with_rows(&self, rows: u64) -> Vec<u64> {
        [&[rows], &self.row_shape[..]].concat()
    }

    pub(super) fn extend(&mut self, folder: &ZarrFolder, rows: &[u8]) -> Result<()> {
        self.rows += (rows.len() / self.row_bytes()) as u64;
        for part in rows.chunks(GATHERED_BYTES) {
            self.gathered.extend(part);
            if self.gathered.len() > GATHERED_BYTES {
                self.write_whole_chunks(folder)?;
            }
        }
        Ok(())
    }

    fn write_whole_chunks(&mut self, folder: &ZarrFolder) -> Result<()> {
        let (element, chunk_bytes) = (Element::Number(self.dtype), self.chunk_rows() as usize * self.row_bytes());
        let chunks = Vec::from_iter(self.gathered.chunks_exact(chunk_bytes));
        let (mut shards, first) = match self.shards.take() {
            Some(begun) => begun,
            None => {
                let spec = ArraySpec {
                    shape: Vec::new(),
                    element,
                    fill: element.zero(),
                    shard_shape: self.with_rows(self.chunk_rows() * SHARD_CHUNKS),
                    chunk_shape: self.with_rows(self.chunk_rows()),
                    codec: self.codec.unwrap_or_else(|| trial(&chunks, element.size_bytes())),
                    dimension_names: None,
                };
                (Shards::new(&folder.create(&self.path)?, spec), 0)
            }
        };
        let codec = shards.spec.codec;
        let encode = |bytes: &&[u8]| {
            (!patchlens_compute::strided::is_zero(bytes)).then(|| codec.encode(bytes.to_vec(), element.size_bytes()))
        };
        let encoded: Vec<Option<Vec<u8>>> = chunks.par_iter().map(encode).collect();
        let index = |number: u64| [vec![number], vec![0; self.row_shape.len()]].concat();
        shards
            .append((first..).zip(&encoded).filter_map(|(number, bytes)| Some((index(number), bytes.as_deref()?))))?;
        self.gathered.drain(..encoded.len() * chunk_bytes);
        self.shards = Some((shards, first + encoded.len() as u64));
        Ok(())
    }

    pub(super) fn finish(mut self, folder: &mut ZarrFolder) -> Result<()> {
        let shape = self.with_rows(self.rows);
        if self.shards.is_some() {
            self.gathered
                .resize(self.gathered.len().next_multiple_of(self.chunk_rows() as usize * self.row_bytes()), 0);
            self.write_whole_chunks(folder)?;
        }
        if let Some((shards, _)) = self.shards {
            let spec = ArraySpec { shape, ..shards.spec.clone() };
            return folder.array(&self.path, spec, shards.finish()?).map(drop);
        }
        let chunk_shape = self.with_rows(self.rows.div_ceil(self.rows.div_ceil(self.chunk_rows()).max(1)).max(1));
        let values =
            Tensor::from_bytes(self.dtype, &Vec::from_iter(shape.iter().map(|&len| len as usize)), &self.gathered);
        let values = InMemory::from(values);
        ArrayCopy { chunk_shape, ..ArrayCopy::plain(&values, self.codec) }.write(folder, &self.path).map(drop)
    }
}

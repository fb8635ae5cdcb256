//! Streams the chunks of all the arrays that an HDF5 dataset becomes, on every core and in bounded memory.
//!
//! A pack compresses and stores the chunks, and a check compares them with those that are stored.
//!
//! Each of those arrays is a *leaf* of the dataset's type, such as one member of a compound. The dataset is read in
//! *blocks*, which are boxes of one or more chunks.

use patchlens_compute::strided::is_zero;
use patchlens_formats::zarr::ArraySpec;
use patchlens_formats::{Array, ArrayRead, Region, Selection};
use rayon::prelude::*;

use super::leaves::LeafContent;
use super::reader::DatasetReader;
use super::specs::{DatasetSpecs, MAX_CHUNK_PAYLOAD_BYTES};
use super::units::WorkUnit;
use crate::error::Result;
use crate::parallel::in_waves;

/// A chunk of one of a dataset's arrays that has something other than the fill value.
pub(super) struct Chunk {
    /// The number of the array's leaf.
    pub(super) leaf: usize,
    /// The chunk's position in the array's grid of chunks.
    pub(super) index: Vec<u64>,
    pub(super) bytes: Vec<u8>,
}

/// The results from one block of a dataset.
struct CutBlock<T> {
    /// What `prepare` made of each chunk of the leaves of numbers and text.
    prepared: Vec<T>,
    /// The block's lists, for each leaf of lists in turn. Their chunks can only be cut in order, across blocks.
    lists_by_leaf: Vec<Vec<Vec<u8>>>,
    /// The size of the block's elements.
    size_bytes: u64,
}

impl DatasetReader<'_> {
    /// Calls `prepare` with each of a unit's chunks, on every core. Then it calls `consume` for each block in order,
    /// with the results for the block's chunks and with the size of the block.
    pub(super) fn for_each_chunk<T: Send>(
        &self,
        specs: &DatasetSpecs,
        unit: &WorkUnit,
        wave_bytes: u64,
        prepare: impl Fn(Chunk) -> Result<T> + Sync,
        mut consume: impl FnMut(Vec<T>, u64) -> Result<()> + Send,
    ) -> Result<()> {
        let block_shape = self.block_shape(specs, wave_bytes);
        let wave_len = wave_bytes / self.block_memory_bytes(&block_shape);
        let aligned_numbers = self.aligned_numbers(specs);
        let cut = |region: &Region| match aligned_numbers {
            Some(array) => self.read_chunk_by_chunk(array, specs, region, &prepare),
            None => self.read_and_cut(specs, region, &prepare),
        };

        let mut list_buffers = Vec::new();
        for (number, leaf) in self.leaves.arrays.iter().enumerate().filter(|(_, leaf)| leaf.is_list()) {
            list_buffers.push(ListBuffer::new(number, &leaf.content, &specs.arrays[number]));
        }
        in_waves(unit.blocks(&block_shape), wave_len, cut, |mut block: CutBlock<T>| {
            for (buffer, lists) in list_buffers.iter_mut().zip(block.lists_by_leaf) {
                for chunk in buffer.append(&lists) {
                    block.prepared.push(prepare(chunk)?);
                }
            }
            consume(block.prepared, block.size_bytes)
        })?;
        let last_chunks = list_buffers.into_iter().filter_map(ListBuffer::finish);
        consume(last_chunks.map(&prepare).collect::<Result<_>>()?, 0)
    }

    /// The shape in which the dataset is read. Text and lists, whose size is not known, are read a chunk at a time.
    fn block_shape(&self, specs: &DatasetSpecs, wave_bytes: u64) -> Vec<u64> {
        if self.dataset.datatype.is_indirect() {
            return specs.chunk_shape.clone();
        }
        self.grid().block_shape(&specs.chunk_shape, wave_bytes)
    }

    /// About how much memory one block takes.
    fn block_memory_bytes(&self, block_shape: &[u64]) -> u64 {
        if self.dataset.datatype.is_indirect() {
            return 2 * MAX_CHUNK_PAYLOAD_BYTES as u64;
        }
        self.grid().size_bytes(block_shape)
    }

    /// The dataset's numbers, if each stored chunk can be read straight into its own buffer.
    ///
    /// For that, no source chunk may be decoded twice, and the padding of an edge chunk must be zeros.
    fn aligned_numbers(&self, specs: &DatasetSpecs) -> Option<&dyn Array> {
        let source_chunk = self.dataset.chunk_shape.as_deref().unwrap_or(&[]);
        let is_aligned = (0..source_chunk.len()).all(|axis| {
            let stored_len = specs.chunk_shape[axis];
            stored_len.is_multiple_of(source_chunk[axis]) || stored_len >= self.dataset.shape[axis]
        });
        if is_aligned && !self.dataset.is_virtual() && is_zero(&self.fill) { self.numbers.as_deref() } else { None }
    }

    /// Reads each chunk of a block of [aligned numbers](Self::aligned_numbers) by itself, which saves a copy.
    fn read_chunk_by_chunk<T: Send>(
        &self,
        array: &dyn Array,
        specs: &DatasetSpecs,
        region: &Region,
        prepare: &(impl Fn(Chunk) -> Result<T> + Sync),
    ) -> Result<CutBlock<T>> {
        let read_chunk = |part: &Region| {
            let index = part.cells(&specs.chunk_shape).start;
            let mut bytes = vec![0; specs.arrays[0].chunk_bytes()];
            ArrayRead::plan(array, &Selection::of(&Region::cell(&index, &specs.chunk_shape)))?.load_into(&mut bytes)?;
            if is_zero(&bytes) { Ok(None) } else { prepare(Chunk { leaf: 0, index, bytes }).map(Some) }
        };
        let parts: Vec<Region> = region.split(&specs.chunk_shape).collect();
        let prepared: Vec<Option<T>> = parts.par_iter().map(read_chunk).collect::<Result<_>>()?;
        Ok(CutBlock {
            prepared: prepared.into_iter().flatten().collect(),
            lists_by_leaf: Vec::new(),
            size_bytes: region.len() * self.element_bytes(),
        })
    }

    /// Reads a block whole, and takes each leaf's chunks or lists out of it.
    fn read_and_cut<T: Send>(
        &self,
        specs: &DatasetSpecs,
        region: &Region,
        prepare: &(impl Fn(Chunk) -> Result<T> + Sync),
    ) -> Result<CutBlock<T>> {
        let block = self.read(region)?;
        let leaves = &self.leaves.arrays;
        let cut_chunk = |part: &Region, leaf: usize| {
            let spec = &specs.arrays[leaf];
            let Some(bytes) = self.chunk_bytes(&leaves[leaf], spec, &block, part)? else { return Ok(None) };
            // A chunk spans the whole of its leaf's inner axes.
            let mut index = part.cells(&specs.chunk_shape).start;
            index.resize(spec.shape.len(), 0);
            prepare(Chunk { leaf, index, bytes }).map(Some)
        };
        let parts: Vec<Region> = region.split(&specs.chunk_shape).collect();
        let chunked_leaves = || (0..leaves.len()).filter(|&leaf| !leaves[leaf].is_list());
        let tasks: Vec<_> = parts.iter().flat_map(|part| chunked_leaves().map(move |leaf| (part, leaf))).collect();
        let prepared: Vec<Option<T>> =
            tasks.par_iter().map(|&(part, leaf)| cut_chunk(part, leaf)).collect::<Result<_>>()?;

        let mut lists_by_leaf = Vec::new();
        for leaf in leaves.iter().filter(|leaf| leaf.is_list()) {
            lists_by_leaf.push(self.payloads(leaf, &block, region, &region.shape)?);
        }
        Ok(CutBlock {
            prepared: prepared.into_iter().flatten().collect(),
            lists_by_leaf,
            size_bytes: region.len() * self.element_bytes(),
        })
    }
}

/// Gathers the `data` or the `offsets` of lists until they fill a chunk.
struct ListBuffer<'a> {
    /// The number of the array's leaf.
    leaf: usize,
    content: &'a LeafContent,
    chunk_bytes: usize,
    /// The bytes of the next chunk so far.
    bytes: Vec<u8>,
    next_chunk: u64,
    /// The number of items in all the lists so far, which is the next offset.
    item_count: u64,
}

impl<'a> ListBuffer<'a> {
    fn new(leaf: usize, content: &'a LeafContent, spec: &ArraySpec) -> Self {
        let bytes = match content {
            LeafContent::ListOffsets(_) => 0u64.to_le_bytes().into(),
            _ => Vec::new(),
        };
        Self { leaf, content, chunk_bytes: spec.chunk_bytes(), bytes, next_chunk: 0, item_count: 0 }
    }

    /// Adds the next lists, and returns the chunks that they complete, except those that are all zeros.
    fn append(&mut self, lists: &[Vec<u8>]) -> Vec<Chunk> {
        for list in lists {
            if let LeafContent::ListOffsets(item) = self.content {
                self.item_count += (list.len() / item.size_bytes()) as u64;
                self.bytes.extend(self.item_count.to_le_bytes());
            } else {
                self.bytes.extend(list);
            }
        }
        let mut chunks = Vec::new();
        for bytes in self.bytes.chunks_exact(self.chunk_bytes) {
            if !is_zero(bytes) {
                chunks.push(Chunk { leaf: self.leaf, index: vec![self.next_chunk], bytes: bytes.into() });
            }
            self.next_chunk += 1;
        }
        self.bytes.drain(..self.bytes.len() / self.chunk_bytes * self.chunk_bytes);
        chunks
    }

    /// The last chunk, padded with zeros, unless it is all zeros.
    fn finish(mut self) -> Option<Chunk> {
        self.bytes.resize(self.chunk_bytes, 0);
        if is_zero(&self.bytes) {
            return None;
        }
        Some(Chunk { leaf: self.leaf, index: vec![self.next_chunk], bytes: self.bytes })
    }
}

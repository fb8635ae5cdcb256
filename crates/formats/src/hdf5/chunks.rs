//! The list of where an HDF5 dataset's chunks lie in their file. A back end (libhdf5 or the pure Rust reader) fills in
//! the list, a chunk at a time.

use crate::Region;

/// A dataset counts as sparse if fewer than one in this many of its chunks were written.
const SPARSE_RATIO: u64 = 4;

/// A filter mask that skips every filter.
const NO_FILTERS: u32 = u32::MAX;

/// How a dataset stores the chunks that reach past its edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeChunks {
    /// Like any other chunk.
    Filtered,
    /// Without any of the dataset's filters.
    Unfiltered,
}

/// Where the chunks of a dataset lie. A chunk that was never written is not listed.
pub struct Chunks {
    shape: Vec<u64>,
    pub(super) chunk_shape: Vec<u64>,
    edges: EdgeChunks,
    pub(super) list: Vec<Chunk>,
}

pub(super) struct Chunk {
    /// The chunk's number in the grid of chunks, in row-major order.
    pub(super) number: u64,
    pub(super) offset: u64,
    pub(super) size_bytes: u64,
    /// Bit `n` is set if filter `n` was skipped for this chunk.
    pub(super) filter_mask: u32,
}

impl Chunks {
    /// A list with no chunks yet. The shapes must have the same rank, and no length of a chunk may be zero.
    pub fn empty(shape: &[u64], chunk_shape: &[u64], edges: EdgeChunks) -> Self {
        Self { shape: shape.into(), chunk_shape: chunk_shape.into(), edges, list: Vec::new() }
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of chunks that are listed.
    pub fn count(&self) -> usize {
        self.list.len()
    }

    /// Lists the chunk whose first element has the index `start`. `offset` is from the very start of the file, so it
    /// includes any user block. Bit `n` of `filter_mask` is set if filter `n` was skipped.
    pub fn add(&mut self, start: &[u64], offset: u64, size_bytes: u64, mut filter_mask: u32) {
        // A dataset that was shrunk may keep chunks beyond its edge.
        if start.len() != self.rank() || start.iter().zip(&self.shape).any(|(start, len)| start >= len) {
            return;
        }
        let is_at_edge = (0..self.rank()).any(|axis| start[axis] + self.chunk_shape[axis] > self.shape[axis]);
        if is_at_edge && self.edges == EdgeChunks::Unfiltered {
            filter_mask = NO_FILTERS;
        }
        let number = self.number_of(start.iter().zip(&self.chunk_shape).map(|(start, len)| start / len));
        self.list.push(Chunk { number, offset, size_bytes, filter_mask });
    }

    /// The box of each listed chunk, if most of the dataset was never written.
    pub fn sparse_regions(&self) -> Option<Vec<Region>> {
        let grid = Region::whole(&self.grid_shape().collect::<Vec<u64>>());
        if self.count() as u64 >= grid.len() / SPARSE_RATIO {
            return None;
        }
        let whole = Region::whole(&self.shape);
        let region =
            |chunk: &Chunk| Region::cell(&grid.nth_index(chunk.number), &self.chunk_shape).intersection(&whole);
        Some(self.list.iter().map(region).collect())
    }

    /// The number of chunks along each axis.
    fn grid_shape(&self) -> impl Iterator<Item = u64> {
        self.shape.iter().zip(&self.chunk_shape).map(|(len, chunk)| len.div_ceil(*chunk))
    }

    /// The row-major number of the chunk at `index` of the grid. It may wrap, as the shape has not been checked yet.
    pub(super) fn number_of(&self, index: impl Iterator<Item = u64>) -> u64 {
        index.zip(self.grid_shape()).fold(0, |number, (index, count)| number.wrapping_mul(count).wrapping_add(index))
    }
}

//! Chooses the shapes of an array's chunks and shards in the store, and of the blocks in which it is copied there.
//!
//! A chunk is what is compressed as one, a shard is a file of chunks, and a block is what a pack reads at one time. A
//! *cell* is one box of any regular grid, such as a chunk or a block. A *tree* is a store that mirrors HDF5 files.

use patchlens_dataset::{Geometry, Role};
use patchlens_formats::{ArrayInfo, Region};

/// A cube of this side is small enough that a slice or a 64³ patch reads little that it does not need.
const CHUNK_SIDE: u64 = 32;

/// The chunks of a 2D image have their side doubled up to this many times, to hold about as much as the cube.
const MAX_SIDE_DOUBLINGS: u32 = 3;

/// The size of a chunk of an array that is neither an image nor labels.
const PLAIN_CHUNK_BYTES: u64 = 256 << 10;

/// An image with no more channels than this has them all in each chunk.
const MAX_COLOURS_PER_CHUNK: u64 = 4;

/// A shard's whole index is read to find one chunk, at 16 bytes an entry.
const MAX_SHARD_CHUNKS: u64 = 8192;
const MAX_SHARD_BYTES: u64 = 1 << 30;

/// A tree keeps the chunks of its source, but cuts up any that are larger than this.
const MAX_MIRRORED_CHUNK_BYTES: u64 = 8 << 20;

/// Joining fewer of the source's chunks than this is not worth interleaving their values.
const MIN_JOINED_CHUNKS: u64 = 4;

const TARGET_BLOCK_BYTES: u64 = 4 << 20;
const MAX_SOURCE_CHUNKS_PER_BLOCK: u64 = 8192;

/// The chunk shape of an image or of labels: a cube, or in a 2D image a square of about as many elements.
///
/// Each class of one-hot labels has its own chunks, because most are then empty and cost nothing.
pub(crate) fn spatial_chunk_shape(info: &ArrayInfo, geometry: &Geometry, role: Role) -> Vec<u64> {
    let with_side = |side: u64| -> Vec<u64> {
        let chunk_len = |(letter, &len): (char, &u64)| match letter {
            'c' if role == Role::Image && len <= MAX_COLOURS_PER_CHUNK => len,
            'c' | 't' => 1,
            _ => len.min(side),
        };
        geometry.axes.chars().zip(&info.shape).map(chunk_len).map(|len| len.max(1)).collect()
    };
    let mut shape = with_side(CHUNK_SIDE);
    for doublings in 1..=MAX_SIDE_DOUBLINGS {
        let is_over_half_a_cube = 2 * shape.iter().product::<u64>() > CHUNK_SIDE.pow(3);
        if is_over_half_a_cube {
            break;
        }
        shape = with_side(CHUNK_SIDE << doublings);
    }
    shape.iter().zip(&info.shape).map(|(&side, &len)| even_chunk_len(len, side)).collect()
}

/// The shortest chunk length that covers an axis in as few chunks as `max_chunk_len` does.
///
/// An edge chunk is padded to full size, so an axis is divided evenly: 70 is cut as 3 × 24, not as 3 × 32.
pub(crate) fn even_chunk_len(axis_len: u64, max_chunk_len: u64) -> u64 {
    let count = axis_len.div_ceil(max_chunk_len).max(1);
    axis_len.div_ceil(count).max(1)
}

/// The shape of a box of at most `max_cells` whole cells. It grows along the innermost axis first, until it covers
/// `array_shape` there, and then along the next.
pub(crate) fn join_cells(cell_shape: &[u64], array_shape: &[u64], mut max_cells: u64) -> Vec<u64> {
    let mut joined = cell_shape.to_vec();
    for (len, array_len) in joined.iter_mut().zip(array_shape).rev() {
        let count = array_len.div_ceil(*len).clamp(1, max_cells.max(1));
        *len *= count;
        max_cells /= count;
    }
    joined
}

/// Picks up to `max_count` cells from all over a region, and returns the part of the region that lies in each.
pub(crate) fn sample_cells(region: &Region, cell_shape: &[u64], max_count: u64) -> impl Iterator<Item = Region> {
    let cells = region.cells(cell_shape);
    let total = cells.len();
    let count = total.min(max_count);
    (0..count).map(move |number| {
        // The cells in row-major order are divided into `count` runs, and this is the middle of one run.
        let mut position = (u128::from(total) * u128::from(2 * number + 1) / u128::from(2 * count)) as u64;
        let mut index = cells.start.clone();
        for (coordinate, len) in index.iter_mut().zip(&cells.shape).rev() {
            *coordinate += position % len;
            position /= len;
        }
        Region::cell(&index, cell_shape).intersection(region)
    })
}

/// An array's shape, and how its source has chunked it.
pub(crate) struct SourceGrid<'a> {
    pub(crate) shape: &'a [u64],
    /// The shape of the boxes that must be decoded whole.
    pub(crate) chunk_shape: &'a [u64],
    pub(crate) element_bytes: u64,
}

impl<'a> From<&'a ArrayInfo> for SourceGrid<'a> {
    fn from(info: &'a ArrayInfo) -> Self {
        Self { shape: &info.shape, chunk_shape: &info.chunk_shape, element_bytes: info.dtype.size_bytes() as u64 }
    }
}

impl SourceGrid<'_> {
    /// The size of a box of this array's elements.
    pub(crate) fn size_bytes(&self, shape: &[u64]) -> u64 {
        shape.iter().fold(self.element_bytes, |size, &len| size.saturating_mul(len))
    }

    /// The chunk shape for an array that is neither an image nor labels: a run of whole rows.
    pub(crate) fn plain_chunk_shape(&self) -> Vec<u64> {
        join_cells(&vec![1; self.shape.len()], self.shape, PLAIN_CHUNK_BYTES / self.element_bytes)
    }

    /// The chunk shape for a tree. The source's own chunks, which its author chose, are joined up to `target_bytes` if
    /// they are small and cut up if they are large.
    pub(crate) fn mirrored_chunk_shape(&self, target_bytes: u64) -> Vec<u64> {
        let piece_shape = self.cut_up_chunk_shape();
        let fitting = target_bytes / self.size_bytes(&piece_shape);
        let count = if fitting >= MIN_JOINED_CHUNKS { fitting } else { 1 };
        let mut shape = join_cells(&piece_shape, self.shape, count);
        for (axis, len) in shape.iter_mut().enumerate() {
            let axis_len = self.shape[axis].max(1);
            *len = even_chunk_len(axis_len, *len).next_multiple_of(piece_shape[axis]).min(axis_len);
        }
        shape
    }

    /// The source's chunk shape, cut along its outer axes until it is small enough, into equal parts if possible.
    fn cut_up_chunk_shape(&self) -> Vec<u64> {
        let mut shape: Vec<u64> =
            self.chunk_shape.iter().zip(self.shape).map(|(&chunk_len, &len)| chunk_len.min(len.max(1))).collect();
        for axis in 0..shape.len() {
            let len = shape[axis];
            let min_parts = self.size_bytes(&shape).div_ceil(MAX_MIRRORED_CHUNK_BYTES).min(len);
            let equal_parts = (min_parts..=len.min(2 * min_parts)).find(|&parts| len.is_multiple_of(parts));
            shape[axis] = len.div_ceil(equal_parts.unwrap_or(min_parts));
        }
        shape
    }

    /// The shard shape for these stored chunks: the whole array, with its longest side halved until it fits the limits.
    pub(crate) fn shard_shape(&self, stored_chunk: &[u64]) -> Vec<u64> {
        let mut counts: Vec<u64> =
            self.shape.iter().zip(stored_chunk).map(|(len, &chunk_len)| len.div_ceil(chunk_len).max(1)).collect();
        let max_chunks = (MAX_SHARD_BYTES / self.size_bytes(stored_chunk)).clamp(1, MAX_SHARD_CHUNKS);
        while counts.iter().copied().fold(1, u64::saturating_mul) > max_chunks {
            let Some(longest) = counts.iter_mut().max() else { break };
            *longest = longest.div_ceil(2);
        }
        counts.iter().zip(stored_chunk).map(|(count, chunk_len)| count * chunk_len).collect()
    }

    /// The shape in which the array is read. It is a whole number of stored chunks and, as far as `max_bytes` allows,
    /// of source chunks too, so that each source chunk is decoded once.
    pub(crate) fn block_shape(&self, stored_chunk: &[u64], max_bytes: u64) -> Vec<u64> {
        let axes = 0..stored_chunk.len();
        let padded_shape: Vec<u64> =
            axes.clone().map(|axis| self.shape[axis].max(1).next_multiple_of(stored_chunk[axis])).collect();
        let mut block: Vec<u64> = axes
            .map(|axis| least_common_multiple(stored_chunk[axis], self.chunk_shape[axis]).min(padded_shape[axis]))
            .collect();
        self.shrink_block(&mut block, stored_chunk, max_bytes);
        self.grow_block(&mut block, &padded_shape);
        block
    }

    /// Halves a block, in whole stored chunks, along the axes that span the most source chunks until it fits.
    fn shrink_block(&self, block: &mut [u64], stored_chunk: &[u64], max_bytes: u64) {
        // A source chunk is in memory while it is decoded, so a block of about that size adds little.
        let max_bytes = max_bytes.max(self.size_bytes(self.chunk_shape).saturating_mul(5) / 4);
        while self.size_bytes(block) > max_bytes {
            let shrinkable = (0..block.len()).filter(|&axis| block[axis] > stored_chunk[axis]);
            let Some(axis) = shrinkable.max_by_key(|&axis| block[axis] / self.chunk_shape[axis]) else { break };
            block[axis] = (block[axis] / stored_chunk[axis]).div_ceil(2) * stored_chunk[axis];
        }
    }

    /// Lengthens a small block from its innermost axis outwards, because long inner axes make long reads.
    fn grow_block(&self, block: &mut [u64], padded_shape: &[u64]) {
        let is_chunked = self.chunk_shape.iter().any(|&len| len != 1);
        let mut target_bytes = TARGET_BLOCK_BYTES;
        if is_chunked {
            // Each of a great many tiny source chunks takes memory too.
            let chunks_bytes = self.size_bytes(self.chunk_shape).saturating_mul(MAX_SOURCE_CHUNKS_PER_BLOCK);
            target_bytes = target_bytes.min(chunks_bytes);
        }
        for axis in (0..block.len()).rev() {
            let block_bytes = self.size_bytes(block);
            let blocks_along_axis = padded_shape[axis].div_ceil(block[axis]);
            if block_bytes.saturating_mul(blocks_along_axis) <= 2 * target_bytes {
                block[axis] = padded_shape[axis];
            } else {
                block[axis] *= (target_bytes / block_bytes).max(1);
            }
        }
    }
}

/// The shortest length that is a whole number of both chunk lengths. If that overflows, the result is only a fallback.
fn least_common_multiple(stored_len: u64, source_len: u64) -> u64 {
    let mut multiples = (1..=stored_len).map(|times| times.saturating_mul(source_len));
    multiples.find(|len| len % stored_len == 0).unwrap_or(stored_len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_is_shared_evenly() {
        assert_eq!(even_chunk_len(70, 32), 24);
        assert_eq!(even_chunk_len(64, 32), 32);
        assert_eq!(even_chunk_len(0, 32), 1);
    }

    #[test]
    fn a_block_is_a_whole_number_of_source_and_stored_chunks() {
        let grid = SourceGrid { shape: &[960, 960, 960], chunk_shape: &[48, 48, 48], element_bytes: 4 };
        assert_eq!(grid.block_shape(&[32, 32, 32], 64 << 20), [96, 96, 96]);
    }

    #[test]
    fn a_tree_joins_small_chunks_and_cuts_up_large_ones() {
        let small = SourceGrid { shape: &[100, 100], chunk_shape: &[10, 10], element_bytes: 1 };
        assert_eq!(small.mirrored_chunk_shape(300), [10, 10]);
        assert_eq!(small.mirrored_chunk_shape(2000), [20, 100]);

        let large = SourceGrid { shape: &[4096, 4096], chunk_shape: &[4096, 4096], element_bytes: 1 };
        assert_eq!(large.mirrored_chunk_shape(2000), [2048, 4096]);
    }
}

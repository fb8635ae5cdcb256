//! The shapes of chunks, of shards, and of the blocks in which an array is copied.

use patchlens_dataset::{Geometry, Role};
use patchlens_formats::{ArrayInfo, Region};

/// A cube of this side is small enough that a slice or a 64³ patch reads little that it does not need.
const CHUNK_SIDE: u64 = 32;
const PLAIN_CHUNK_BYTES: u64 = 256 << 10;
const MAX_COLOURS_PER_CHUNK: u64 = 4;

/// A shard's whole index is read to find one chunk, at 16 bytes an entry.
const MAX_SHARD_CHUNKS: u64 = 8192;
const MAX_SHARD_BYTES: u64 = 1 << 30;

const MAX_MIRRORED_BYTES: u64 = 8 << 20;

const TARGET_BLOCK_BYTES: u64 = 4 << 20;
const MAX_BLOCK_CELLS: u64 = 8192;

/// Cubes, or in a flat array squares of as many elements. Each class of one-hot labels has its own chunks,
/// because most are then empty and cost nothing.
pub(crate) fn spatial_chunks(info: &ArrayInfo, geometry: &Geometry, role: Role) -> Vec<u64> {
    let with_side = |side: u64| {
        let along = |(letter, &len): (char, &u64)| match letter {
            'c' if role == Role::Image && len <= MAX_COLOURS_PER_CHUNK => len,
            'c' | 't' => 1,
            _ => len.min(side),
        };
        geometry.axes.chars().zip(&info.shape).map(along).map(|len| len.max(1)).collect::<Vec<u64>>()
    };
    let is_large_enough = |shape: &Vec<u64>| 2 * shape.iter().product::<u64>() > CHUNK_SIDE.pow(3);
    let shape = (0..4)
        .map(|doublings| with_side(CHUNK_SIDE << doublings))
        .find(is_large_enough)
        .unwrap_or_else(|| with_side(CHUNK_SIDE << 3));
    // An edge chunk is stored whole, so sides are trimmed to share an axis evenly: 70 is 3 × 24, not 3 × 32.
    shape.iter().zip(&info.shape).map(|(&side, &len)| len.div_ceil(len.div_ceil(side).max(1)).max(1)).collect()
}

/// A box of at most `most_cells` whole cells, as long as it can be along the inner axes of `shape`.
pub(crate) fn grown(cell: &[u64], shape: &[u64], mut most_cells: u64) -> Vec<u64> {
    let mut grown = cell.to_vec();
    for (len, whole) in grown.iter_mut().zip(shape).rev() {
        let count = whole.div_ceil(*len).clamp(1, most_cells.max(1));
        (*len, most_cells) = (*len * count, most_cells / count);
    }
    grown
}

/// Up to `most` of the cells of a region, from all over it.
pub(crate) fn spread(region: &Region, cell_shape: &[u64], most: u64) -> impl Iterator<Item = Region> {
    let cells = region.cells(cell_shape);
    let (total, count) = (cells.len(), cells.len().min(most));
    (0..count).map(move |n| {
        let (mut rest, mut index) =
            ((u128::from(total) * u128::from(2 * n + 1) / u128::from(2 * count)) as u64, cells.start.clone());
        for (place, len) in index.iter_mut().zip(&cells.shape).rev() {
            (*place, rest) = (*place + rest % len, rest / len);
        }
        Region::cell(&index, cell_shape).intersection(region)
    })
}

/// An array as its source has it.
pub(crate) struct Grid<'a> {
    pub(crate) shape: &'a [u64],
    /// The box that must be decoded whole.
    pub(crate) cell: &'a [u64],
    pub(crate) element_bytes: u64,
}

impl<'a> From<&'a ArrayInfo> for Grid<'a> {
    fn from(info: &'a ArrayInfo) -> Self {
        Self { shape: &info.shape, cell: &info.chunk_shape, element_bytes: info.dtype.size_bytes() as u64 }
    }
}

impl Grid<'_> {
    pub(crate) fn size_bytes(&self, shape: &[u64]) -> u64 {
        shape.iter().fold(self.element_bytes, |size, &len| size.saturating_mul(len))
    }

    /// Runs of whole rows.
    pub(crate) fn plain_chunks(&self) -> Vec<u64> {
        grown(&vec![1; self.shape.len()], self.shape, PLAIN_CHUNK_BYTES / self.element_bytes)
    }

    /// The source's own chunks, which its author chose, put together if they are small and cut up if they are large.
    pub(crate) fn mirrored_chunks(&self, target_bytes: u64) -> Vec<u64> {
        let mut shape = Vec::from_iter(self.cell.iter().zip(self.shape).map(|(cell, len)| *cell.min(len.max(&1))));
        for axis in 0..shape.len() {
            let parts = self.size_bytes(&shape).div_ceil(MAX_MIRRORED_BYTES).min(shape[axis]);
            let even = (parts..=shape[axis].min(2 * parts)).find(|parts| shape[axis].is_multiple_of(*parts));
            shape[axis] = shape[axis].div_ceil(even.unwrap_or(parts));
        }
        // An edge chunk is stored whole, so an axis is shared evenly.
        let even = |(axis, most): (usize, u64)| {
            let whole = self.shape[axis].max(1);
            whole.div_ceil(whole.div_ceil(most)).next_multiple_of(shape[axis]).min(whole)
        };
        // Putting together only two or three is not worth weaving their values.
        let count = Some(target_bytes / self.size_bytes(&shape)).filter(|&count| count > 3).unwrap_or(1);
        grown(&shape, self.shape, count).into_iter().enumerate().map(even).collect()
    }

    pub(crate) fn shards(&self, chunk_shape: &[u64]) -> Vec<u64> {
        let mut counts: Vec<u64> =
            self.shape.iter().zip(chunk_shape).map(|(len, chunk)| len.div_ceil(*chunk).max(1)).collect();
        let most = (MAX_SHARD_BYTES / self.size_bytes(chunk_shape)).clamp(1, MAX_SHARD_CHUNKS);
        while counts.iter().fold(1u64, |product, &count| product.saturating_mul(count)) > most {
            let Some(longest) = counts.iter_mut().max() else { break };
            *longest = longest.div_ceil(2);
        }
        counts.iter().zip(chunk_shape).map(|(count, chunk)| count * chunk).collect()
    }

    /// A whole number of output chunks and, within `most_bytes`, of source chunks too, so that each is decoded once.
    pub(crate) fn blocks(&self, chunk_shape: &[u64], most_bytes: u64) -> Vec<u64> {
        let axes = 0..chunk_shape.len();
        let whole: Vec<u64> =
            axes.clone().map(|axis| self.shape[axis].max(1).next_multiple_of(chunk_shape[axis])).collect();
        let common_multiple = |axis: usize| {
            let (ours, theirs) = (chunk_shape[axis], self.cell[axis]);
            (1..=ours)
                .map(|times| times.saturating_mul(theirs))
                .find(|len| len % ours == 0)
                .unwrap_or(ours)
                .min(whole[axis])
        };
        let mut shape: Vec<u64> = axes.clone().map(common_multiple).collect();

        // A source chunk is in memory while it is decoded, so a block of about that size adds little.
        let most_bytes = most_bytes.max(self.size_bytes(self.cell).saturating_mul(5) / 4);
        while self.size_bytes(&shape) > most_bytes {
            let shrinkable = axes.clone().filter(|&axis| shape[axis] > chunk_shape[axis]);
            let Some(axis) = shrinkable.max_by_key(|&axis| shape[axis] / self.cell[axis]) else { break };
            shape[axis] = (shape[axis] / chunk_shape[axis]).div_ceil(2) * chunk_shape[axis];
        }
        // Long inner axes make long reads, but each of a great many tiny source chunks takes memory too.
        let target_bytes = TARGET_BLOCK_BYTES.min(self.size_bytes(self.cell).saturating_mul(MAX_BLOCK_CELLS));
        let target_bytes = if self.cell.iter().all(|&len| len == 1) { TARGET_BLOCK_BYTES } else { target_bytes };
        for axis in axes.rev() {
            let (bytes, times_to_whole) = (self.size_bytes(&shape), whole[axis].div_ceil(shape[axis]));
            let fits_whole = bytes.saturating_mul(times_to_whole) <= 2 * target_bytes;
            shape[axis] = if fits_whole { whole[axis] } else { shape[axis] * (target_bytes / bytes).max(1) };
        }
        shape
    }
}

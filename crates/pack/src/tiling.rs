//! The shapes of chunks, of shards, and of the blocks in which an array is copied.

use patchlens_dataset::{Geometry, Role};
use patchlens_formats::ArrayInfo;

/// A cube of this side is small enough that a slice or a 64³ patch reads little that it does not need.
const CHUNK_SIDE: u64 = 32;
const PLAIN_CHUNK_BYTES: u64 = 256 << 10;
const MAX_COLOURS_PER_CHUNK: u64 = 4;

/// A shard's whole index is read to find one chunk, at 16 bytes an entry.
const MAX_SHARD_CHUNKS: u64 = 8192;
const MAX_SHARD_BYTES: u64 = 1 << 30;

const TARGET_BLOCK_BYTES: u64 = 4 << 20;
const MAX_BLOCK_BYTES: u64 = 96 << 20;

fn size_bytes(shape: &[u64], info: &ArrayInfo) -> u64 {
    ArrayInfo::unchunked(shape.to_vec(), info.dtype).size_bytes()
}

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

/// Runs of whole rows.
pub(crate) fn plain_chunks(info: &ArrayInfo) -> Vec<u64> {
    let mut room = PLAIN_CHUNK_BYTES / info.dtype.size_bytes() as u64;
    let mut shape = info.shape.clone();
    for len in shape.iter_mut().rev() {
        *len = (*len).clamp(1, room);
        room /= *len;
    }
    shape
}

pub(crate) fn shards(info: &ArrayInfo, chunk_shape: &[u64]) -> Vec<u64> {
    let mut counts: Vec<u64> =
        info.shape.iter().zip(chunk_shape).map(|(len, chunk)| len.div_ceil(*chunk).max(1)).collect();
    let most = MAX_SHARD_CHUNKS.min(MAX_SHARD_BYTES / size_bytes(chunk_shape, info));
    while counts.iter().fold(1u64, |product, &count| product.saturating_mul(count)) > most {
        let Some(longest) = counts.iter_mut().max() else { break };
        *longest = longest.div_ceil(2);
    }
    counts.iter().zip(chunk_shape).map(|(count, chunk)| count * chunk).collect()
}

/// A whole number of output chunks and, where memory allows, of source chunks too, so that each is decoded once.
pub(crate) fn blocks(info: &ArrayInfo, chunk_shape: &[u64]) -> Vec<u64> {
    let axes = 0..chunk_shape.len();
    let whole: Vec<u64> =
        axes.clone().map(|axis| info.shape[axis].max(1).next_multiple_of(chunk_shape[axis])).collect();
    let common_multiple = |axis: usize| {
        let (ours, theirs) = (chunk_shape[axis], info.chunk_shape[axis]);
        (1..=ours)
            .map(|times| times.saturating_mul(theirs))
            .find(|len| len % ours == 0)
            .unwrap_or(ours)
            .min(whole[axis])
    };
    let mut shape: Vec<u64> = axes.clone().map(common_multiple).collect();

    // A source chunk is in memory while it is decoded, so a block of about that size adds little.
    let most_bytes = MAX_BLOCK_BYTES.max(size_bytes(&info.chunk_shape, info).saturating_mul(5) / 4);
    while size_bytes(&shape, info) > most_bytes {
        let shrinkable = axes.clone().filter(|&axis| shape[axis] > chunk_shape[axis]);
        let Some(axis) = shrinkable.max_by_key(|&axis| shape[axis] / info.chunk_shape[axis]) else { break };
        shape[axis] = (shape[axis] / chunk_shape[axis]).div_ceil(2) * chunk_shape[axis];
    }
    // Long inner axes make long reads.
    for axis in axes.rev() {
        let (bytes, times_to_whole) = (size_bytes(&shape, info), whole[axis].div_ceil(shape[axis]));
        let fits_whole = bytes.saturating_mul(times_to_whole) <= 2 * TARGET_BLOCK_BYTES;
        shape[axis] = if fits_whole { whole[axis] } else { shape[axis] * (TARGET_BLOCK_BYTES / bytes).max(1) };
    }
    shape
}

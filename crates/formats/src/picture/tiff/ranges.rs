//! Where the strips or tiles of a TIFF page lie in their file, so that a read can fetch that page alone. "Chunk" here
//! means a strip or a tile.

use std::ops::Range;

use tiff::decoder::ChunkType;
use tiff::tags::Tag;

use super::page::PageDecoder;
use crate::picture::decoder::DecodeResult;

/// The value of the tag `Compression` for uncompressed samples.
const UNCOMPRESSED: u16 = 1;

/// Ranges this near to each other are read as one. Writers leave such gaps to align what follows.
const MAX_GAP_BYTES: u64 = 512;

/// The range of each strip or tile of the current page. They may overlap, and may reach past the end of the file.
pub(super) fn of_chunks(decoder: &mut PageDecoder) -> DecodeResult<Vec<Range<u64>>> {
    let is_tiled = decoder.get_chunk_type() == ChunkType::Tile;
    let offsets = decoder.get_tag_u64_vec(if is_tiled { Tag::TileOffsets } else { Tag::StripOffsets })?;
    let stated_sizes = decoder.get_tag_u64_vec(if is_tiled { Tag::TileByteCounts } else { Tag::StripByteCounts })?;

    // Some writers state a size of zero, or too small a size for uncompressed samples. The decoder reads on past such a
    // size, so the range is extended to the largest size that the chunk could have.
    let page_bytes = decoder.image_buffer_layout().map_or(0, |layout| layout.complete_len as u64);
    let is_uncompressed = decoder.find_tag_unsigned(Tag::Compression)?.unwrap_or(UNCOMPRESSED) == UNCOMPRESSED;
    let stated_total = stated_sizes.iter().fold(0u64, |total, &size| total.saturating_add(size));
    let are_understated = is_uncompressed && stated_total < page_bytes;
    let largest_size = largest_chunk_bytes(decoder, page_bytes)?;

    let mut ranges = Vec::with_capacity(offsets.len());
    for (offset, stated_size) in offsets.into_iter().zip(stated_sizes) {
        let size = if are_understated || stated_size == 0 { stated_size.max(largest_size) } else { stated_size };
        ranges.push(offset..offset.saturating_add(size));
    }
    Ok(ranges)
}

/// A bound on the size of one strip or tile of a page whose samples take `page_bytes`.
fn largest_chunk_bytes(decoder: &mut PageDecoder, page_bytes: u64) -> DecodeResult<u64> {
    let (width, height) = decoder.dimensions()?;
    let (chunk_width, mut chunk_height) = decoder.chunk_dimensions();
    if decoder.get_chunk_type() == ChunkType::Strip {
        chunk_height = chunk_height.min(height);
    }
    let pixel_bytes = page_bytes.div_ceil((u64::from(width) * u64::from(height)).max(1));
    let uncompressed_bytes = (u64::from(chunk_width) * u64::from(chunk_height)).saturating_mul(pixel_bytes);
    // Compression can make incompressible data slightly larger.
    Ok(uncompressed_bytes.saturating_add(uncompressed_bytes / 8 + 1024))
}

/// Sorts ranges, cuts them off at the end of their file, and joins those that overlap or nearly touch.
pub(super) fn merged(mut ranges: Vec<Range<u64>>, file_bytes: u64) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    let mut merged: Vec<Range<u64>> = Vec::new();
    for range in ranges {
        let end = range.end.min(file_bytes);
        if range.start >= end {
            continue;
        }
        match merged.last_mut() {
            Some(last) if range.start <= last.end + MAX_GAP_BYTES => last.end = last.end.max(end),
            _ => merged.push(range.start..end),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::merged;

    #[test]
    fn merged_ranges_are_apart_and_within_the_file() {
        let ranges = vec![9000..u64::MAX, 0..100, 20..30, 102..200, 5000..5000, 20_000..20_001];
        assert_eq!(merged(ranges, 10_000), [0..200, 9000..10_000]);
    }
}

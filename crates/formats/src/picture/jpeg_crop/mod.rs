//! Cropping a JPEG file without decoding it, so that the decoder has only the wanted part to work on.
//!
//! An image is coded as rows of *MCUs*, each with a few blocks of 8×8 coefficients. Nothing says where in the file an
//! MCU starts, so all those before it must be passed over, but that is several times as fast as decoding them. The
//! bits of the wanted MCUs then make a smaller file with the same tables, and so with exactly the same pixels.
//!
//! Nothing here reports an error. A file that is unusual or damaged is not cropped, and the decoder judges all of it.

mod bits;
mod header;
mod huffman;
mod scan;
#[cfg(test)]
mod tests;

use std::ops::Range;

use header::{BLOCK_SIDE, END_OF_IMAGE, HUFFMAN_TABLES, Header, MARKER_PREFIX};
use scan::{Coder, Scan};

/// The rows and the columns of a box of pixels.
pub(super) type PixelBox = [Range<usize>; 2];

/// The decoder treats the colours of a very narrow image in another way, so a crop is no narrower than this.
const MIN_COLUMNS: usize = 16;

/// Positions in bits must fit a `usize` in wasm too.
const MAX_FILE_BYTES: usize = 256 << 20;

/// Passing over pixels is about this many times as fast as decoding them.
const SKIPPING_SPEED: usize = 5;

/// Making the tables for a crop takes about as long as decoding this many pixels.
const SETUP_PIXELS: usize = 8192;

/// A JPEG file that holds a box of another.
pub(super) struct Cropped {
    pub(super) file: Vec<u8>,
    /// The box that it holds. Pixels at its edges, outside the box that was asked for, may differ from the image's.
    pub(super) pixels: PixelBox,
}

/// Whether cropping an image with this shape, and decoding the crop, is likely to be faster than decoding it all.
pub(super) fn saves_time([rows, columns]: [usize; 2], wanted: &PixelBox) -> bool {
    let decoded: usize = wanted.iter().map(|range| range.len() + BLOCK_SIDE).product();
    let skipped = wanted[0].end * columns;
    SETUP_PIXELS + decoded + skipped / SKIPPING_SPEED < rows * columns
}

/// Crops a file whose image has these rows and columns to a box that includes `wanted`, which must not be empty.
pub(super) fn crop(file: &[u8], shape: [usize; 2], wanted: &PixelBox) -> Option<Cropped> {
    let header = Header::parse(file)?;
    if header.frame.shape != shape || file.len() > MAX_FILE_BYTES {
        return None;
    }
    let mcu_shape = header.frame.mcu_shape;
    let pixels = [
        range_to_keep(&wanted[0], shape[0], mcu_shape[0], 1),
        range_to_keep(&wanted[1], shape[1], mcu_shape[1], MIN_COLUMNS),
    ];
    let mcus = [0, 1].map(|axis| pixels[axis].start / mcu_shape[axis]..pixels[axis].end.div_ceil(mcu_shape[axis]));
    let mcu_count = shape[0].div_ceil(mcu_shape[0]) * shape[1].div_ceil(mcu_shape[1]);
    let interval_count = if header.restart_interval == 0 { 1 } else { mcu_count.div_ceil(header.restart_interval) };

    let coders = Coder::of_components(&header)?;
    let coded = Scan::read(&file[header.scan_offset..], interval_count)?.crop(&header, &coders, &mcus)?;
    let mut cropped = segments_of_crop(file, &header, &coders, &pixels);
    cropped.try_reserve(coded.len() + coded.len() / 32).ok()?;
    scan::append_stuffed(&coded, &mut cropped)?;
    cropped.extend([MARKER_PREFIX, END_OF_IMAGE]);
    Some(Cropped { file: cropped, pixels })
}

/// The pixels along one axis that a crop must hold, from the start of an MCU. Where colours have half the resolution,
/// the decoder blends each with its neighbour, which lies under the next pixel.
fn range_to_keep(wanted: &Range<usize>, image_len: usize, mcu_len: usize, min_len: usize) -> Range<usize> {
    let margin = usize::from(mcu_len > BLOCK_SIDE);
    let first = wanted.start.saturating_sub(margin).min(image_len.saturating_sub(min_len));
    let start = first - first % mcu_len;
    start..(wanted.end + margin).max(start + min_len).min(image_len)
}

/// All that comes before the coded bytes. Every segment is kept, so the decoder finds the same colour space in them, and
/// the same faults.
fn segments_of_crop(file: &[u8], header: &Header, coders: &[Coder], pixels: &PixelBox) -> Vec<u8> {
    let mut segments = file[..header.scan_header_offset].to_vec();
    for (axis, range) in pixels.iter().enumerate() {
        segments[header.frame.shape_offset + 2 * axis..][..2].copy_from_slice(&(range.len() as u16).to_be_bytes());
    }
    if let Some(offset) = header.restart_interval_offset {
        segments[offset..][..2].fill(0);
    }
    for (component, coder) in header.components.iter().zip(coders) {
        if let Some(definition) = coder.dc.wider_definition() {
            // The length counts its own two bytes, and the slot's.
            let [len_high, len_low] = (definition.len() as u16 + 3).to_be_bytes();
            segments.extend([MARKER_PREFIX, HUFFMAN_TABLES, len_high, len_low, component.dc_slot]);
            segments.extend(definition);
        }
    }
    segments.extend(&file[header.scan_header_offset..header.scan_offset]);
    segments
}

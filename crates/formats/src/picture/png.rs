//! Decoding PNG to the channels that the file stores.
//!
//! The `image` crate does most of it. But that crate returns only a palette's colours, never its indices, and it adds
//! an alpha channel to a file that merely names a transparent colour. This module corrects both, with the `png` crate.

use std::io::{BufRead, Cursor, Seek};

use image::ImageDecoder;
use png::{BitDepth, ColorType};

use super::Encoding;
use super::decoder::{self, DecodeResult, HEADERS_DISAGREE, unpack_samples};
use super::structure::{ImageStructure, PixelValues};
use crate::Array;
use crate::source::Stream;

/// The channels of the decoded image.
struct Channels {
    count: usize,
    /// Whether the pixels keep their stored values: indices into a palette, or unscaled grey of fewer than 8 bits.
    are_ids: bool,
}

fn read_channels(bytes: impl BufRead + Seek, values: PixelValues) -> DecodeResult<Channels> {
    let mut decoder = png::Decoder::new(bytes);
    let info = decoder.read_header_info()?;
    let wants_ids = values == PixelValues::Ids;
    Ok(match info.color_type {
        ColorType::Indexed if wants_ids => Channels { count: 1, are_ids: true },
        ColorType::Indexed => Channels { count: 3, are_ids: false },
        other => Channels { count: other.samples(), are_ids: wants_ids && (info.bit_depth as u8) < 8 },
    })
}

pub(super) fn read_structure(bytes: &dyn Array, values: PixelValues) -> DecodeResult<ImageStructure> {
    let mut structure = ImageStructure::of_decoder(&decoder::open(Encoding::Png, Stream::of_array(bytes))?);
    structure.page.channels = read_channels(Stream::of_array(bytes), values)?.count as u64;
    Ok(structure)
}

/// Decodes a file whose pixels are expected to take `size_bytes`.
pub(super) fn pixels(bytes: &[u8], values: PixelValues, size_bytes: u64) -> DecodeResult<Vec<u8>> {
    let channels = read_channels(Cursor::new(bytes), values)?;
    let image = decoder::open(Encoding::Png, Cursor::new(bytes))?;
    let decoded_bytes = image.total_bytes();
    let colour = image.color_type();
    if decoded_bytes / u64::from(colour.channel_count()) * channels.count as u64 != size_bytes {
        return Err(HEADERS_DISAGREE.into());
    }
    if channels.are_ids {
        return stored_ids(bytes);
    }
    let pixels = decoder::read_all(image, decoded_bytes)?;
    let decoded_pixel_bytes = usize::from(colour.bytes_per_pixel());
    let wanted_pixel_bytes = decoded_pixel_bytes / usize::from(colour.channel_count()) * channels.count;
    if wanted_pixel_bytes == decoded_pixel_bytes {
        return Ok(pixels);
    }
    // The decoder has added an alpha channel, which is dropped.
    Ok(pixels.chunks(decoded_pixel_bytes).flat_map(|pixel| &pixel[..wanted_pixel_bytes]).copied().collect())
}

/// The number that is stored for each pixel, as one byte.
fn stored_ids(bytes: &[u8]) -> DecodeResult<Vec<u8>> {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
    let mut rows = patchlens_compute::zeroed(reader.output_buffer_size().ok_or("it is too large")?);
    let frame = reader.next_frame(&mut rows)?;
    if frame.bit_depth == BitDepth::Eight {
        return Ok(rows);
    }
    Ok(unpack_samples(&rows, frame.width as usize, frame.bit_depth as usize))
}

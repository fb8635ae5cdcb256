//! Decoding one page of a TIFF file to interleaved samples, with YCbCr and palettes turned into RGB.

use patchlens_compute::strided::{self, Layout};
use tiff::ColorType;

use super::page::{PageDecoder, PageFormat, Pages};
use crate::picture::decoder::{DecodeResult, unpack_samples};

/// Decodes the current page, which has `format`.
pub(super) fn read_page(pages: &mut Pages, format: &PageFormat) -> DecodeResult<Vec<u8>> {
    let mut samples = read_samples(&mut pages.decoder, format)?;
    if pages.decoder.colortype()? == ColorType::YCbCr(8) {
        let (pixels, _) = samples.as_chunks_mut();
        for pixel in pixels {
            *pixel = rgb_from_ycbcr(*pixel);
        }
    }
    Ok(match &pages.palette {
        Some(palette) => samples.iter().flat_map(|&index| palette_colour(palette, index)).collect(),
        None => samples,
    })
}

fn read_samples(decoder: &mut PageDecoder, format: &PageFormat) -> DecodeResult<Vec<u8>> {
    let layout = decoder.image_buffer_layout()?;
    if layout.planes > 1 {
        return interleave_planes(decoder, format);
    }
    let mut samples = vec![0; layout.len];
    decoder.read_image_bytes(&mut samples)?;
    if format.bits_per_sample < 8 {
        return Ok(unpack_samples(&samples, format.shape.columns as usize, format.bits_per_sample.into()));
    }
    Ok(samples)
}

/// Reads a page whose channels are stored as separate planes, a strip or a tile at a time. If it is asked for the whole
/// page at once, the decoder overruns the last tiles of a plane.
fn interleave_planes(decoder: &mut PageDecoder, format: &PageFormat) -> DecodeResult<Vec<u8>> {
    let rows = format.shape.rows as usize;
    let columns = format.shape.columns as usize;
    let channels = format.shape.channels as usize;
    let sample_bytes = format.dtype.size_bytes();
    let (chunk_width, chunk_height) = decoder.chunk_dimensions();
    let chunk_width = (chunk_width as usize).max(1);
    let chunk_height = (chunk_height as usize).max(1);

    let mut samples = vec![0; rows * columns * channels * sample_bytes];
    let mut chunk_number = 0;
    for channel in 0..channels {
        for top in (0..rows).step_by(chunk_height) {
            for left in (0..columns).step_by(chunk_width) {
                let height = chunk_height.min(rows - top);
                let width = chunk_width.min(columns - left);
                let mut chunk = decoder.read_chunk(chunk_number)?;
                let chunk = chunk.as_buffer(0);
                let (row_len, _) = decoder.chunk_data_dimensions(chunk_number);
                let row_len = row_len as usize;
                if chunk.as_bytes().len() < ((height - 1) * row_len + width) * sample_bytes {
                    return Err("a tile is too small".into());
                }
                let from = Layout { offset: 0, strides: vec![row_len, 1] };
                let offset = (top * columns + left) * channels + channel;
                let to = Layout { offset, strides: vec![columns * channels, channels] };
                strided::copy(sample_bytes, &[height, width], (chunk.as_bytes(), &from), (&mut samples, &to));
                chunk_number += 1;
            }
        }
    }
    Ok(samples)
}

/// The red, green and blue at `index` of a palette, cut from 16 bits to 8.
fn palette_colour(palette: &[u16], index: u8) -> [u8; 3] {
    [0, 1, 2].map(|channel| {
        let position = channel * palette.len() / 3 + usize::from(index);
        palette.get(position).map_or(0, |intensity| (intensity >> 8) as u8)
    })
}

/// JPEG's conversion, with libjpeg's rounding. The factors are fixed-point numbers with 16 bits of fraction.
fn rgb_from_ycbcr([luma, blue, red]: [u8; 3]) -> [u8; 3] {
    const HALF: i32 = 1 << 15;
    let blue = i32::from(blue) - 128;
    let red = i32::from(red) - 128;
    let differences = [91_881 * red, -22_554 * blue - 46_802 * red, 116_130 * blue];
    differences.map(|difference| (i32::from(luma) + ((difference + HALF) >> 16)).clamp(0, 255) as u8)
}

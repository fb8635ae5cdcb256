//! PNG. `image` gives only a palette's colours, and makes a channel of the chunk that names a transparent colour.

use std::io::{BufRead, Cursor, Seek};

use image::ImageDecoder;
use png::{BitDepth, ColorType};

use super::{Decoded, Encoding, Form, read_all, unpack};
use crate::Array;
use crate::source::Stream;

/// The number of channels, and whether they are the stored numbers of a palette or of fewer than 8 bits of grey.
fn channels(bytes: impl BufRead + Seek, keeps_ids: bool) -> Decoded<(usize, bool)> {
    let mut decoder = png::Decoder::new(bytes);
    let info = decoder.read_header_info()?;
    Ok(match info.color_type {
        ColorType::Indexed => (if keeps_ids { 1 } else { 3 }, keeps_ids),
        other => (other.samples(), keeps_ids && (info.bit_depth as u8) < 8),
    })
}

pub(super) fn form(bytes: &dyn Array, keeps_ids: bool) -> Decoded<Form> {
    let mut form = Form::of(&Encoding::Png.decoder(Stream::of_array(bytes))?);
    form.page[2] = channels(Stream::of_array(bytes), keeps_ids)?.0 as u64;
    Ok(form)
}

pub(super) fn pixels(bytes: &[u8], keeps_ids: bool, size_bytes: u64) -> Decoded<Vec<u8>> {
    let ((channels, are_ids), decoder) =
        (channels(Cursor::new(bytes), keeps_ids)?, Encoding::Png.decoder(Cursor::new(bytes))?);
    let (decoded_bytes, colour) = (decoder.total_bytes(), decoder.color_type());
    if decoded_bytes / u64::from(colour.channel_count()) * channels as u64 != size_bytes {
        return Err("its headers disagree on its size".into());
    }
    if are_ids {
        return ids(bytes);
    }
    let (pixels, pixel_bytes) = (read_all(decoder, decoded_bytes)?, usize::from(colour.bytes_per_pixel()));
    let kept_bytes = pixel_bytes / usize::from(colour.channel_count()) * channels;
    Ok(if kept_bytes == pixel_bytes {
        pixels
    } else {
        pixels.chunks(pixel_bytes).flat_map(|pixel| &pixel[..kept_bytes]).copied().collect()
    })
}

fn ids(bytes: &[u8]) -> Decoded<Vec<u8>> {
    let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info()?;
    let mut rows = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    let frame = reader.next_frame(&mut rows)?;
    Ok(if frame.bit_depth == BitDepth::Eight {
        rows
    } else {
        unpack(&rows, frame.width as usize, frame.bit_depth as usize)
    })
}

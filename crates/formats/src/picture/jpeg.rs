//! Decoding a JPEG file or a box of it, and walking its markers for two things that the decoder does badly. It needs a
//! whole file just to find the image's size, and it fills a truncated image with grey instead of failing. The same walk
//! finds the metadata.

use std::io::{BufRead, Cursor, Seek};

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::decoder::{DecodeResult, HEADERS_DISAGREE, decoding_error};
use super::jpeg_crop::{self, PixelBox};
use super::structure::PageShape;

/// Every marker is this byte and then a code.
const MARKER_PREFIX: u8 = 0xff;
const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;
/// The segments that hold EXIF and XMP.
const APPLICATION_1: u8 = 0xe1;

const TRUNCATED: &str = "it is truncated";

/// The shape of the decoded image. It reads as far as the first scan.
pub(super) fn read_shape(mut bytes: impl BufRead + Seek) -> DecodeResult<PageShape> {
    let mut shape = None;
    loop {
        let marker = next_marker(&mut bytes)?;
        if marker == START_OF_SCAN {
            break;
        }
        if !starts_segment(marker) {
            continue;
        }
        // Every segment starts with its length. The rest of these bytes have this meaning only in a frame header.
        let mut start = [0; 8];
        bytes.read_exact(&mut start).map_err(|_| TRUNCATED)?;
        let [len_high, len_low, _precision, rows_high, rows_low, columns_high, columns_low, components] = start;
        if starts_frame_header(marker) {
            shape = Some(PageShape {
                rows: u16::from_be_bytes([rows_high, rows_low]).into(),
                columns: u16::from_be_bytes([columns_high, columns_low]).into(),
                channels: if components == 1 { 1 } else { 3 },
            });
        }
        // The length counts its own two bytes.
        let segment_bytes = u16::from_be_bytes([len_high, len_low]).max(2);
        bytes.seek_relative(i64::from(segment_bytes) - start.len() as i64)?;
    }
    let shape = shape.ok_or("it has no frame header")?;
    if shape.rows == 0 || shape.columns == 0 {
        return Err("it has no pixels".into());
    }
    Ok(shape)
}

/// Calls `visit` with the body of each segment before the first scan that may hold EXIF or XMP.
pub(super) fn for_each_metadata_segment(
    mut bytes: impl BufRead + Seek,
    mut visit: impl FnMut(&[u8]),
) -> DecodeResult<()> {
    loop {
        let marker = next_marker(&mut bytes)?;
        if marker == START_OF_SCAN {
            return Ok(());
        }
        if !starts_segment(marker) {
            continue;
        }
        let mut length = [0; 2];
        bytes.read_exact(&mut length)?;
        let body_bytes = u16::from_be_bytes(length).saturating_sub(2);
        if marker == APPLICATION_1 {
            let mut body = vec![0; body_bytes.into()];
            bytes.read_exact(&mut body)?;
            visit(&body);
        } else {
            bytes.seek_relative(body_bytes.into())?;
        }
    }
}

/// Skips to the next marker, and returns its code. The prefix may be repeated as padding.
fn next_marker(bytes: &mut impl BufRead) -> DecodeResult<u8> {
    bytes.skip_until(MARKER_PREFIX)?;
    let mut code = [MARKER_PREFIX];
    while code == [MARKER_PREFIX] {
        bytes.read_exact(&mut code).map_err(|_| TRUNCATED)?;
    }
    Ok(code[0])
}

/// Whether a length and a body follow the marker. They do not follow a stuffed zero, a restart, or the image's start or
/// end.
fn starts_segment(marker: u8) -> bool {
    !matches!(marker, 0 | 1 | 0xd0..=END_OF_IMAGE)
}

/// The three codes that are left out of the range are those of coding tables, and a reserved one.
fn starts_frame_header(marker: u8) -> bool {
    matches!(marker, 0xc0..=0xcf) && !matches!(marker, 0xc4 | 0xc8 | 0xcc)
}

/// Decodes a box of a file into `out`, which has the box's size. The image is expected to have these rows, columns and
/// channels. The pixels are the same whether or not the file can be cropped before it is decoded.
pub(super) fn decode_box(bytes: &[u8], shape: [usize; 3], wanted: &PixelBox, out: &mut [u8]) -> DecodeResult<()> {
    check_is_complete(bytes)?;
    let [rows, columns, channels] = shape;
    let whole = [0..rows, 0..columns];
    if *wanted == whole {
        // The decoder leaves some rows of a damaged image unwritten.
        out.fill(0);
        return decode_into(bytes, out);
    }
    if let Some(cropped) = jpeg_crop::crop(bytes, [rows, columns], wanted)
        && decode_and_cut(&cropped.file, &cropped.pixels, channels, wanted, out).is_ok()
    {
        return Ok(());
    }
    decode_and_cut(bytes, &whole, channels, wanted, out)
}

/// Fails, as Pillow does, if no end-of-image marker follows the scans.
fn check_is_complete(bytes: &[u8]) -> DecodeResult<()> {
    let mut cursor = Cursor::new(bytes);
    read_shape(&mut cursor)?;
    let scans = &bytes[cursor.position() as usize..];
    if !scans.windows(2).rev().any(|pair| pair == [MARKER_PREFIX, END_OF_IMAGE]) {
        return Err(TRUNCATED.into());
    }
    Ok(())
}

/// Decodes a file that has the box `held` of an image, and copies the part of it that is `wanted` to `out`.
fn decode_and_cut(
    bytes: &[u8],
    held: &PixelBox,
    channels: usize,
    wanted: &PixelBox,
    out: &mut [u8],
) -> DecodeResult<()> {
    let row_bytes = held[1].len() * channels;
    let mut pixels: Vec<u8> = patchlens_compute::zeroed(held[0].len() * row_bytes);
    decode_into(bytes, &mut pixels)?;
    let first_byte = (wanted[1].start - held[1].start) * channels;
    let rows = pixels.chunks_exact(row_bytes).skip(wanted[0].start - held[0].start);
    for (target, row) in out.chunks_exact_mut(wanted[1].len() * channels).zip(rows) {
        target.copy_from_slice(&row[first_byte..][..target.len()]);
    }
    Ok(())
}

/// Decodes a whole file, whose pixels are expected to fill `pixels`. Any image that is not grey becomes RGB.
fn decode_into(bytes: &[u8], pixels: &mut [u8]) -> DecodeResult<()> {
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(decoding_error)?;
    let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
    decoder.set_options(options.jpeg_set_out_colorspace(if is_grey { ColorSpace::Luma } else { ColorSpace::RGB }));
    if decoder.output_buffer_size() != Some(pixels.len()) {
        return Err(HEADERS_DISAGREE.into());
    }
    decoder.decode_into(pixels).map_err(decoding_error)
}

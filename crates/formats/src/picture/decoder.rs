//! What the modules for each image encoding share: the decoders of the `image` crate, and unpacking samples of fewer
//! than 8 bits. A sample here is one channel's value in one pixel.

use std::io::{BufRead, Seek};

use image::{ImageDecoder, ImageFormat, ImageReader};

use super::Encoding;
use crate::Error;

/// An image is decoded whole, so neither its file nor its pixels may be larger than this.
pub(super) const MAX_IMAGE_BYTES: u64 = if cfg!(target_pointer_width = "64") { 2 << 30 } else { 512 << 20 };

pub(super) const HEADERS_DISAGREE: &str = "its headers disagree on its size";

/// The outcome of decoding. The error may come from any of the decoders, and does not name the image.
pub(super) type DecodeResult<T> = Result<T, Box<dyn std::error::Error>>;

/// A stream of encoded bytes. The decoders are compiled anew for each type of reader, so they are always given a boxed
/// reader, to keep the binary small.
pub(super) trait EncodedReader: BufRead + Seek {}

impl<T: BufRead + Seek> EncodedReader for T {}

/// Opens the `image` crate's decoder for `encoding`, which reads the header.
pub(super) fn open<'a>(encoding: Encoding, bytes: impl BufRead + Seek + 'a) -> DecodeResult<impl ImageDecoder + 'a> {
    let format = match encoding {
        Encoding::Jpeg => ImageFormat::Jpeg,
        Encoding::Png => ImageFormat::Png,
        Encoding::Webp => ImageFormat::WebP,
        Encoding::Tiff => ImageFormat::Tiff,
        Encoding::Unknown => return Err("it is not JPEG, PNG, TIFF or WebP".into()),
    };
    let mut reader = ImageReader::with_format(Box::new(bytes) as Box<dyn EncodedReader + 'a>, format);
    reader.no_limits();
    Ok(reader.into_decoder()?)
}

/// Decodes an image whose pixels are expected to take `size_bytes`.
pub(super) fn read_all(decoder: impl ImageDecoder, size_bytes: u64) -> DecodeResult<Vec<u8>> {
    if decoder.total_bytes() != size_bytes {
        return Err(HEADERS_DISAGREE.into());
    }
    let mut pixels = patchlens_compute::zeroed(size_bytes as usize);
    decoder.read_image(&mut pixels).map_err(decoding_error)?;
    Ok(pixels)
}

/// The JPEG decoder tells of a lack of memory only in its message. That is an outage, and no fault of the image.
pub(super) fn decoding_error(cause: impl std::error::Error + 'static) -> Box<dyn std::error::Error> {
    if cause.to_string().contains("Could not allocate") {
        return Error::outage("out of memory", "an image cannot be decoded").into();
    }
    cause.into()
}

/// Unpacks samples of 1, 2 or 4 `bits` to one byte each. The rows are packed from the high bit, and each ends on a
/// whole byte.
pub(super) fn unpack_samples(rows: &[u8], width: usize, bits: usize) -> Vec<u8> {
    let row_bytes = (width * bits).div_ceil(8).max(1);
    let mask = 0xff >> (8 - bits);
    let sample = |row: &[u8], column: usize| {
        let first_bit = column * bits;
        let shift = 8 - bits - first_bit % 8;
        (row[first_bit / 8] >> shift) & mask
    };
    rows.chunks_exact(row_bytes).flat_map(|row| (0..width).map(move |column| sample(row, column))).collect()
}

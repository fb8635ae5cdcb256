//! JPEG within TIFF. Each strip or tile is a JPEG stream, whose tables may be in a tag that all of them share.

use std::borrow::Cow;

use tiff::Directory;
use tiff::tags::Tag;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::codec::{Expected, TOO_SHORT};
use super::colours::rgb_from_ycbcr;
use super::directories::Directories;
use super::page::{ColourModel, PageFormat};
use crate::picture::decoder::{DecodeResult, decoding_error};

const START_OF_IMAGE: &[u8] = &[0xff, 0xd8];
const END_OF_IMAGE: &[u8] = &[0xff, 0xd9];

/// A writer may pad a stream's rows to whole blocks, which are at most this high.
const MAX_BLOCK_ROWS: usize = 32;

/// Each block of 64 samples takes at least one bit, and subsampling saves less than a factor of 4.
const MAX_RATIO: usize = 64 * 8 * 4;

/// How the JPEG streams of one page are decoded.
pub(super) struct Jpeg {
    /// A stream that has only tables, or nothing.
    tables: Vec<u8>,
    is_ycbcr: bool,
}

impl Jpeg {
    pub(super) fn read(file: &mut Directories, directory: &Directory, format: &PageFormat) -> DecodeResult<Self> {
        if format.bits_per_sample != 8 {
            return Err(format!("its JPEG has {} bits, and only 8 are read", format.bits_per_sample).into());
        }
        let is_ycbcr = format.colour_model == ColourModel::YCbCr;
        Ok(Self { tables: file.bytes(directory, Tag::JPEGTables)?, is_ycbcr })
    }

    pub(super) fn decode(&self, bytes: &[u8], expected: Expected) -> DecodeResult<Vec<u8>> {
        // The decoder would fill what is missing with grey.
        if !bytes.windows(2).rev().any(|pair| pair == END_OF_IMAGE) {
            return Err("its JPEG stream is truncated".into());
        }
        let stream = self.with_tables(bytes);
        let max_rows = expected.padded_rows.next_multiple_of(MAX_BLOCK_ROWS);
        let options = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&*stream), options);
        decoder.decode_headers()?;
        let stored = decoder.input_colorspace().ok_or("its JPEG stream has no header")?;
        let (columns, rows) = decoder.dimensions().ok_or("its JPEG stream has no header")?;
        if columns != expected.columns || rows > max_rows || stored.num_components() != expected.samples {
            return Err("its JPEG stream has another size than the directory gives".into());
        }
        if rows * expected.row_bytes > bytes.len().saturating_mul(MAX_RATIO) {
            return Err(TOO_SHORT.into());
        }

        // Without a marker that says otherwise, the decoder takes any three components for YCbCr. In a TIFF file they
        // may be RGB, as Aperio's are, so they are decoded as they are stored.
        let output = if stored == ColorSpace::YCCK { ColorSpace::CMYK } else { stored };
        decoder.set_options(options.jpeg_set_out_colorspace(output));
        let mut samples = decoder.decode().map_err(decoding_error)?;
        let is_jfif = bytes.get(6..10) == Some(b"JFIF");
        if stored == ColorSpace::YCbCr && (self.is_ycbcr || is_jfif) {
            for pixel in samples.as_chunks_mut().0 {
                *pixel = rgb_from_ycbcr(*pixel);
            }
        }
        Ok(samples)
    }

    /// One stream that has the shared tables and then the segments of `bytes`.
    fn with_tables<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let tables_end = self.tables.windows(2).rposition(|pair| pair == END_OF_IMAGE);
        match (tables_end, bytes.strip_prefix(START_OF_IMAGE)) {
            (Some(end), Some(segments)) => [&self.tables[..end], segments].concat().into(),
            _ => bytes.into(),
        }
    }
}

//! The compression schemes of TIFF. Each turns the bytes of one strip or tile into rows of samples.
//!
//! To add a scheme, give [`Codec`] a variant, and an arm in [`Codec::read`] and in [`Codec::decompress`].

use std::borrow::Cow;
use std::convert::Infallible;
use std::io::Read;

use fax::decoder::{DecodeStatus, Group4Decoder, pels};
use tiff::Directory;
use tiff::tags::Tag;
use weezl::{BitOrder, LzwStatus};

use super::directories::Directories;
use super::jpeg::Jpeg;
use super::page::PageFormat;
use crate::bytes::{collect_bytes, decompress_at_most};
use crate::picture::decoder::DecodeResult;

/// LZW cannot shrink anything by more than this factor: a code takes at least 9 bits, and stands for at most 4,096 bytes.
const MAX_LZW_RATIO: usize = 3641;

/// The longest run of PackBits. It takes at least two bytes.
const MAX_PACK_BITS_RUN: usize = 128;

pub(super) const TOO_SHORT: &str = "it holds too few pixels";

pub(super) enum Codec {
    None,
    Lzw,
    Deflate,
    PackBits,
    Zstd,
    Group4,
    Jpeg(Jpeg),
}

/// What a strip or a tile is expected to hold.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    /// The rows that are wanted. They leave out any padding below the image.
    pub(super) rows: usize,
    /// The rows that it has with that padding.
    pub(super) padded_rows: usize,
    pub(super) columns: usize,
    pub(super) samples: usize,
    pub(super) row_bytes: usize,
}

impl Expected {
    fn size_bytes(self) -> usize {
        self.rows * self.row_bytes
    }
}

impl Codec {
    pub(super) fn read(file: &mut Directories, directory: &Directory, format: &PageFormat) -> DecodeResult<Self> {
        Ok(match file.number(directory, Tag::Compression)?.unwrap_or(1) {
            1 => Self::None,
            4 if format.bits_per_sample == 1 && format.samples == 1 => Self::Group4,
            5 => Self::Lzw,
            7 => Self::Jpeg(Jpeg::read(file, directory, format)?),
            8 | 32946 => Self::Deflate,
            32773 => Self::PackBits,
            34926 | 50000 => Self::Zstd,
            other => {
                let name = unread_scheme_name(other);
                let cause =
                    format!("its compression, {name} ({other}), is not read; save it with deflate, LZW or zstd");
                return Err(cause.into());
            }
        })
    }

    /// Whether the scheme is an image format of its own, which settles the order of bits and any subsampling.
    pub(super) fn is_image(&self) -> bool {
        matches!(self, Self::Jpeg(_))
    }

    /// Whether the tag `Predictor` applies. As in libtiff and tifffile, it does not to uncompressed samples.
    pub(super) fn takes_predictor(&self) -> bool {
        matches!(self, Self::Lzw | Self::Deflate | Self::PackBits | Self::Zstd)
    }

    /// The wanted rows of a strip or a tile. No more is allocated than `bytes` could hold.
    pub(super) fn decompress<'a>(&self, bytes: Cow<'a, [u8]>, expected: Expected) -> DecodeResult<Cow<'a, [u8]>> {
        let size_bytes = expected.size_bytes();
        let mut rows = match self {
            Self::None if bytes.len() == size_bytes => return Ok(bytes),
            Self::None => collect_bytes(bytes.len(), bytes.iter().copied()),
            Self::Lzw => undo_lzw(&bytes, size_bytes)?,
            Self::Deflate => read_stream(flate2::bufread::ZlibDecoder::new(&*bytes), expected)?,
            Self::PackBits => undo_pack_bits(&bytes, size_bytes),
            Self::Zstd => read_stream(zstd::Decoder::with_buffer(&*bytes)?.single_frame(), expected)?,
            Self::Group4 => undo_group4(&bytes, expected)?,
            Self::Jpeg(jpeg) => jpeg.decode(&bytes, expected)?,
        };
        if rows.len() < size_bytes {
            return Err(TOO_SHORT.into());
        }
        rows.truncate(size_bytes);
        Ok(rows.into())
    }
}

fn unread_scheme_name(compression: u64) -> &'static str {
    match compression {
        2..=4 | 32771 => "CCITT other than bilevel Group 4",
        6 => "old-style JPEG",
        33003..=33005 | 34712 => "JPEG 2000",
        22610 | 34934 => "JPEG XR",
        34887 => "LERC",
        34925 => "LZMA",
        34933 => "PNG",
        34927 | 50001 => "WebP",
        50002 | 52546 => "JPEG XL",
        _ => "an unknown scheme",
    }
}

/// Reads to the end of a sound stream, so that its checksum is verified.
fn read_stream(stream: impl Read, expected: Expected) -> DecodeResult<Vec<u8>> {
    Ok(decompress_at_most(stream, expected.padded_rows * expected.row_bytes + 1).ok_or("it does not decompress")?)
}

fn undo_lzw(mut bytes: &[u8], size_bytes: usize) -> DecodeResult<Vec<u8>> {
    if size_bytes > bytes.len().saturating_mul(MAX_LZW_RATIO) {
        return Err(TOO_SHORT.into());
    }
    // Before TIFF 6, codes were packed from the low bit. Every stream starts with a clear code, which shows the order.
    let configuration = match bytes {
        [0, second, ..] if second & 1 == 1 => weezl::decode::Configuration::new(BitOrder::Lsb, 8),
        _ => weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
    };
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    let mut rows = patchlens_compute::zeroed(size_bytes);
    let mut len = 0;
    while len < size_bytes {
        let progress = decoder.decode_bytes(bytes, &mut rows[len..]);
        bytes = &bytes[progress.consumed_in..];
        len += progress.consumed_out;
        let is_stuck = progress.consumed_in == 0 && progress.consumed_out == 0;
        if len < size_bytes && (matches!(progress.status?, LzwStatus::Done) || is_stuck) {
            return Err(TOO_SHORT.into());
        }
    }
    Ok(rows)
}

/// Each run starts with a signed byte: n for n + 1 literal bytes, or -n for one byte that stands n + 1 times.
fn undo_pack_bits(mut bytes: &[u8], size_bytes: usize) -> Vec<u8> {
    // The last run may reach past the wanted rows.
    let max_bytes = size_bytes.min(bytes.len().saturating_mul(MAX_PACK_BITS_RUN / 2)) + MAX_PACK_BITS_RUN;
    let mut rows = patchlens_compute::reserved(max_bytes);
    while rows.len() < size_bytes
        && let [header, rest @ ..] = bytes
    {
        let run_len = usize::from(header.cast_signed().unsigned_abs()) + 1;
        bytes = match (header.cast_signed(), rest) {
            (i8::MIN, _) | (_, []) => rest,
            (0.., _) => {
                let (literal, after) = rest.split_at(run_len.min(rest.len()));
                rows.extend_from_slice(literal);
                after
            }
            (_, [repeated, after @ ..]) => {
                rows.resize(rows.len() + run_len, *repeated);
                after
            }
        };
    }
    rows
}

/// As in libtiff, the runs that the scheme calls black are ones.
fn undo_group4(bytes: &[u8], expected: Expected) -> DecodeResult<Vec<u8>> {
    let columns = u16::try_from(expected.columns).map_err(|_| "Group 4 is read only up to 65,535 columns")?;
    // The decoder looks ahead of the last code.
    let padded = bytes.iter().chain(&[0; 2]).copied();
    let mut decoder = Group4Decoder::new(padded.map(Ok::<u8, Infallible>), columns)?;
    let mut rows = Vec::new();
    for _ in 0..expected.rows {
        if decoder.advance().map_err(|_| "its Group 4 codes are damaged")? == DecodeStatus::End {
            break;
        }
        let row_start = rows.len();
        rows.resize(row_start + expected.row_bytes, 0);
        for (column, colour) in pels(decoder.transition(), columns).enumerate() {
            if colour == fax::Color::Black {
                rows[row_start + column / 8] |= 0x80 >> (column % 8);
            }
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pack_bits_has_literals_repeats_and_padding() {
        assert_eq!(undo_pack_bits(&[1, 7, 8, 0x80, 0xfe, 9, 0, 5], 6), [7, 8, 9, 9, 9, 5]);
        assert_eq!(undo_pack_bits(&[3, 7], 4), [7]);
    }

    #[test]
    fn lzw_is_read_in_both_orders_of_bits() {
        let values: Vec<u8> = (0..5000u32).map(|number| (number * number / 7) as u8).collect();
        let current = weezl::encode::Encoder::with_tiff_size_switch(BitOrder::Msb, 8).encode(&values).unwrap();
        let old = weezl::encode::Encoder::new(BitOrder::Lsb, 8).encode(&values).unwrap();
        for stream in [current, old] {
            assert_eq!(undo_lzw(&stream, values.len()).unwrap(), values);
            assert!(undo_lzw(&stream[..stream.len() / 2], values.len()).is_err());
        }
    }
}

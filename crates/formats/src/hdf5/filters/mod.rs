//! Undoing HDF5's filters.

mod blocks;

use std::borrow::Cow;
use std::io::Read;

use blocks::Compressor;
use hdf5_reader::messages::filter_pipeline::FilterDescription;

use crate::{MAX_DEFLATE_RATIO, blosc};

/// A filter that patchlens decodes itself.
#[derive(Clone, Debug)]
pub struct Filter(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Gzip,
    Shuffle {
        element_bytes: usize,
    },
    Fletcher32,
    Lzf,
    Blosc,
    Lz4,
    Zstd,
    Bitshuffle {
        element_bytes: usize,
        block_len: usize,
        compressor: Option<Compressor>,
    },
    /// Szip, n-bit or scale-offset, which hdf5-reader decodes.
    Packing {
        description: FilterDescription,
        element_bytes: usize,
    },
}

impl Filter {
    pub const LZF: u32 = 32000;
    pub const BLOSC: u32 = 32001;
    pub const LZ4: u32 = 32004;
    pub const BITSHUFFLE: u32 = 32008;
    pub const ZSTD: u32 = 32015;

    /// From a filter's registered number and its parameters.
    pub fn new(id: u32, parameters: &[u32], element_bytes: usize) -> Option<Self> {
        let parameter = |place: usize| parameters.get(place).map_or(0, |&value| value as usize);
        Some(Self(match id {
            1 => Kind::Gzip,
            2 if parameter(0) > 0 => Kind::Shuffle { element_bytes: parameter(0) },
            3 => Kind::Fletcher32,
            4..=6 => {
                let description = FilterDescription { id: id as u16, name: None, client_data: parameters.into() };
                Kind::Packing { description, element_bytes }
            }
            Self::LZF => Kind::Lzf,
            Self::BLOSC => Kind::Blosc,
            Self::LZ4 => Kind::Lz4,
            Self::ZSTD => Kind::Zstd,
            Self::BITSHUFFLE if parameter(2) > 0 => {
                let compressor = match parameter(4) {
                    0 => None,
                    2 => Some(Compressor::Lz4),
                    3 => Some(Compressor::Zstd),
                    _ => return None,
                };
                Kind::Bitshuffle { element_bytes: parameter(2), block_len: parameter(3), compressor }
            }
            _ => return None,
        }))
    }

    pub(super) fn name(&self) -> &'static str {
        match &self.0 {
            Kind::Gzip => "gzip",
            Kind::Shuffle { .. } => "shuffle",
            Kind::Fletcher32 => "fletcher32",
            Kind::Lzf => "lzf",
            Kind::Blosc => "blosc",
            Kind::Lz4 => "lz4",
            Kind::Zstd => "zstd",
            Kind::Bitshuffle { .. } => "bitshuffle",
            Kind::Packing { description, .. } => ["szip", "n-bit", "scale-offset"][usize::from(description.id) - 4],
        }
    }

    /// Whether it is szip, n-bit or scale-offset.
    pub fn is_packing(&self) -> bool {
        matches!(self.0, Kind::Packing { .. })
    }

    /// The error says what is wrong with the chunk.
    pub fn undo(&self, bytes: &[u8], most_bytes: usize) -> Result<Vec<u8>, &'static str> {
        let decoded = match self.0 {
            Kind::Gzip => {
                let mut out = vec![0; most_bytes.min(bytes.len().saturating_mul(MAX_DEFLATE_RATIO as usize))];
                let len = libdeflater::Decompressor::new().zlib_decompress(bytes, &mut out);
                len.ok().map(|len| out.truncate(len)).map(|()| out)
            }
            Kind::Shuffle { element_bytes } => Some(unshuffle(bytes, element_bytes)),
            Kind::Fletcher32 => {
                return hdf5_reader::filters::fletcher32::verify_and_strip(bytes).map_err(|_| "fails its checksum");
            }
            Kind::Lzf => undo_lzf(bytes, most_bytes),
            Kind::Blosc => {
                let len = blosc::size_bytes(bytes).filter(|&len| len <= most_bytes);
                len.and_then(|len| blosc::decompress(bytes, len))
            }
            Kind::Lz4 => blocks::undo_lz4(bytes, most_bytes),
            Kind::Zstd => {
                let mut out = Vec::new();
                let stream =
                    zstd::Decoder::with_buffer(bytes).map(|stream| stream.single_frame().take(most_bytes as u64));
                stream.and_then(|mut stream| stream.read_to_end(&mut out)).ok().map(|_| out)
            }
            Kind::Bitshuffle { element_bytes, block_len, compressor } => {
                blocks::undo_bitshuffle(bytes, element_bytes, block_len, compressor, most_bytes)
            }
            Kind::Packing { ref description, element_bytes } => {
                let pipeline = std::slice::from_ref(description);
                hdf5_reader::filters::apply_pipeline_with_limit(
                    bytes,
                    pipeline,
                    0,
                    element_bytes,
                    None,
                    Some(most_bytes),
                )
                .ok()
            }
        };
        decoded.ok_or("does not decompress")
    }
}

pub(super) fn decode<'a>(
    filters: &[Filter],
    mask: u32,
    bytes: &'a [u8],
    size_bytes: usize,
) -> Result<Cow<'a, [u8]>, &'static str> {
    // A filter earlier in the pipeline may have added a checksum, or failed to shrink the chunk.
    let (mut bytes, most_bytes) = (Cow::Borrowed(bytes), size_bytes + size_bytes / 8 + 1024);
    for (_, filter) in (0..u32::BITS).zip(filters).rev().filter(|(bit, _)| mask >> bit & 1 == 0) {
        bytes = Cow::Owned(filter.undo(&bytes, most_bytes)?);
    }
    if bytes.len() == size_bytes { Ok(bytes) } else { Err("has the wrong size") }
}

/// Each instruction is a run of literal bytes, or a length and a distance back from which to repeat.
fn undo_lzf(bytes: &[u8], most_bytes: usize) -> Option<Vec<u8>> {
    let (mut out, mut bytes) = (Vec::with_capacity(most_bytes.min(4 * bytes.len())), bytes.iter());
    while let Some(&control) = bytes.next() {
        let (mut len, low) = (usize::from(control >> 5), usize::from(control & 31));
        if len == 0 {
            out.extend_from_slice(bytes.as_slice().get(..=low)?);
            bytes.nth(low);
            continue;
        }
        if len == 7 {
            len += usize::from(*bytes.next()?);
        }
        let start = out.len().checked_sub((low << 8 | usize::from(*bytes.next()?)) + 1)?;
        if out.len() + len + 2 > most_bytes {
            return None;
        }
        (start..start + len + 2).for_each(|index| out.push(out[index]));
    }
    Some(out)
}

/// Bytes past the last whole element were never shuffled, and stay where they are.
fn unshuffle(bytes: &[u8], element_bytes: usize) -> Vec<u8> {
    fn interleave<const N: usize>(bytes: &[u8], out: &mut [u8]) {
        let out = out.as_chunks_mut::<N>().0;
        let planes: [&[u8]; N] = std::array::from_fn(|plane| &bytes[plane * out.len()..][..out.len()]);
        out.iter_mut().enumerate().for_each(|(n, element)| *element = planes.map(|plane| plane[n]));
    }
    let mut out = bytes.to_vec();
    let count = bytes.len() / element_bytes;
    match element_bytes {
        1 => {}
        2 => interleave::<2>(bytes, &mut out),
        4 => interleave::<4>(bytes, &mut out),
        8 => interleave::<8>(bytes, &mut out),
        _ => (0..count * element_bytes).for_each(|n| out[n] = bytes[n % element_bytes * count + n / element_bytes]),
    }
    out
}

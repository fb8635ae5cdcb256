//! Undoing HDF5's filters.

use std::borrow::Cow;

use hdf5_reader::messages::filter_pipeline::FilterDescription;
use zarrs::array::codec::bytes_to_bytes::blosc::{blosc_decompress_bytes, blosc_validate};

/// Room for the checksums that filters earlier in a pipeline add.
const SLACK_BYTES: usize = 64;

/// A filter that patchlens decodes itself.
#[derive(Clone, Debug)]
pub enum Filter {
    Gzip,
    Shuffle {
        element_bytes: usize,
    },
    Fletcher32,
    Lzf,
    Blosc,
    /// One that hdf5-reader decodes, where libhdf5 is not there to ask.
    Packed {
        description: FilterDescription,
        element_bytes: usize,
    },
}

impl Filter {
    /// From a filter's registered number and its parameters.
    pub fn new(id: u32, parameters: &[u32]) -> Option<Self> {
        match (id, parameters) {
            (1, _) => Some(Self::Gzip),
            (2, &[element_bytes @ 1..=u32::MAX, ..]) => Some(Self::Shuffle { element_bytes: element_bytes as usize }),
            (3, _) => Some(Self::Fletcher32),
            (32000, _) => Some(Self::Lzf),
            (32001, _) => Some(Self::Blosc),
            _ => None,
        }
    }

    /// As [`Self::new`], and also szip, n-bit and scale-offset.
    pub(super) fn in_place(description: &FilterDescription, element_bytes: usize) -> Option<Self> {
        match description.id {
            4..=6 => Some(Self::Packed { description: description.clone(), element_bytes }),
            id => Self::new(id.into(), &description.client_data),
        }
    }

    fn undo(&self, bytes: &[u8], size_bytes: usize) -> Result<Vec<u8>, &'static str> {
        let most_bytes = size_bytes + SLACK_BYTES;
        match *self {
            Self::Lzf => undo_lzf(bytes, most_bytes).ok_or("does not decompress"),
            Self::Blosc => {
                let len = blosc_validate(bytes).filter(|&len| len <= most_bytes).ok_or("has the wrong size")?;
                blosc_decompress_bytes(bytes, len, 1).map_err(|_| "does not decompress")
            }
            Self::Packed { ref description, element_bytes } => {
                let pipeline = std::slice::from_ref(description);
                hdf5_reader::filters::apply_pipeline_with_limit(
                    bytes,
                    pipeline,
                    0,
                    element_bytes,
                    None,
                    Some(most_bytes),
                )
                .map_err(|_| "does not unpack")
            }
            Self::Gzip => {
                let mut out = vec![0; most_bytes];
                let len = libdeflater::Decompressor::new().zlib_decompress(bytes, &mut out);
                out.truncate(len.map_err(|_| "does not decompress")?);
                Ok(out)
            }
            Self::Shuffle { element_bytes } => Ok(unshuffle(bytes, element_bytes)),
            Self::Fletcher32 => {
                hdf5_reader::filters::fletcher32::verify_and_strip(bytes).map_err(|_| "fails its checksum")
            }
        }
    }
}

pub(super) fn decode<'a>(
    filters: &[Filter],
    mask: u32,
    bytes: &'a [u8],
    size_bytes: usize,
) -> Result<Cow<'a, [u8]>, &'static str> {
    let mut bytes = Cow::Borrowed(bytes);
    for (_, filter) in (0..u32::BITS).zip(filters).rev().filter(|(bit, _)| mask >> bit & 1 == 0) {
        bytes = Cow::Owned(filter.undo(&bytes, size_bytes)?);
    }
    if bytes.len() == size_bytes { Ok(bytes) } else { Err("has the wrong size") }
}

/// Each instruction is a run of literal bytes, or a length and a distance back from which to repeat.
fn undo_lzf(bytes: &[u8], most_bytes: usize) -> Option<Vec<u8>> {
    let (mut out, mut bytes) = (Vec::with_capacity(most_bytes), bytes.iter());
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

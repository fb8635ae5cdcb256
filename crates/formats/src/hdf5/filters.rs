//! Undoing HDF5's filters.

use std::borrow::Cow;

/// Room for the checksums that filters earlier in a pipeline add.
const SLACK_BYTES: usize = 64;

/// A filter that patchlens decodes itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Gzip,
    Shuffle { element_bytes: usize },
    Fletcher32,
}

impl Filter {
    /// From a filter's registered number and its parameters.
    pub fn new(id: u32, parameters: &[u32]) -> Option<Self> {
        match (id, parameters) {
            (1, _) => Some(Self::Gzip),
            (2, &[element_bytes @ 1..=u32::MAX, ..]) => Some(Self::Shuffle { element_bytes: element_bytes as usize }),
            (3, _) => Some(Self::Fletcher32),
            _ => None,
        }
    }

    fn undo(self, bytes: &[u8], size_bytes: usize) -> Result<Vec<u8>, &'static str> {
        match self {
            Self::Gzip => {
                let mut out = vec![0; size_bytes + SLACK_BYTES];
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

pub(super) fn little_endian(mut bytes: Cow<'_, [u8]>, big_endian: bool, element_bytes: usize) -> Cow<'_, [u8]> {
    if big_endian {
        bytes.to_mut().chunks_exact_mut(element_bytes).for_each(<[u8]>::reverse);
    }
    bytes
}

//! Byte-level conversions and limits that several formats share.

use std::borrow::Cow;
use std::io::{self, ErrorKind, Read};

use crate::Error;

/// Deflate cannot shrink anything by more than this factor.
pub(crate) const MAX_DEFLATE_RATIO: u64 = 1032;

/// The size of one code point of UTF-32, which is how NumPy stores text.
pub(crate) const CODE_POINT_BYTES: usize = 4;

/// The order in which a file stores the bytes of a number. Decoded arrays are always little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    pub(crate) fn big_if(is_big_endian: bool) -> Self {
        if is_big_endian { Self::Big } else { Self::Little }
    }

    /// Converts elements of `element_bytes` each from this order. Little-endian ones are not copied.
    pub(crate) fn to_little_endian(self, mut bytes: Cow<'_, [u8]>, element_bytes: usize) -> Cow<'_, [u8]> {
        if self == Self::Big {
            make_mutable(&mut bytes).chunks_exact_mut(element_bytes).for_each(<[u8]>::reverse);
        }
        bytes
    }
}

/// As [`Cow::to_mut`], except that a lack of memory for the copy can be reported.
pub(crate) fn make_mutable<'a>(bytes: &'a mut Cow<'_, [u8]>) -> &'a mut [u8] {
    if let Cow::Borrowed(borrowed) = *bytes {
        *bytes = collect_bytes(borrowed.len(), borrowed.iter().copied()).into();
    }
    bytes.to_mut()
}

/// Collects `len` bytes, in such a way that a lack of memory for them can be reported.
pub(crate) fn collect_bytes(len: usize, bytes: impl Iterator<Item = u8>) -> Vec<u8> {
    let mut collected = patchlens_compute::reserved(len);
    collected.extend(bytes);
    collected
}

/// Reads up to eight little-endian bytes as an unsigned number.
pub(crate) fn little_endian_number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Converts little-endian UTF-32 to UTF-8. A number that is no character becomes the replacement character.
pub(crate) fn utf8_from_utf32(bytes: &[u8]) -> Vec<u8> {
    let (code_points, _) = bytes.as_chunks::<CODE_POINT_BYTES>();
    let text: String = code_points
        .iter()
        .map(|code_point| char::from_u32(u32::from_le_bytes(*code_point)).unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect();
    text.into_bytes()
}

/// The limit on the output of each stage of decoding a chunk of `size_bytes`. The limit is more than the chunk's size,
/// because an earlier stage of the encoding may have added a checksum or failed to shrink the chunk.
pub(crate) fn max_intermediate_bytes(size_bytes: usize) -> usize {
    size_bytes + size_bytes / 8 + 1024
}

/// Up to `max_bytes` of what a decompressor gives, or `None` if it fails. A lack of memory is recorded as an outage, so
/// that the chunk is not taken for a damaged one.
pub(crate) fn decompress_at_most(decompressor: impl Read, max_bytes: usize) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    let read = decompressor.take(max_bytes as u64).read_to_end(&mut out);
    // zstd tells of a lack of memory for its own buffers only in its message.
    let lacks_memory =
        |cause: &io::Error| cause.kind() == ErrorKind::OutOfMemory || cause.to_string().contains("not enough memory");
    if read.as_ref().is_err_and(lacks_memory) {
        Error::outage(
            "out of memory",
            format!("a chunk of up to {} MB cannot be decompressed", max_bytes.div_ceil(1_000_000)),
        );
    }
    read.ok().map(|_| out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_big_endian_element_is_reversed_by_itself() {
        assert_eq!(*ByteOrder::Big.to_little_endian(Cow::Borrowed(&[1, 2, 3, 4]), 2), [2, 1, 4, 3]);
        assert!(matches!(ByteOrder::Little.to_little_endian(Cow::Borrowed(&[1, 2]), 2), Cow::Borrowed([1, 2])));
    }

    #[test]
    fn a_surrogate_becomes_the_replacement_character() {
        assert_eq!(utf8_from_utf32(&[0xe9, 0, 0, 0, 0, 0xd8, 0, 0]), "é\u{fffd}".as_bytes());
    }
}

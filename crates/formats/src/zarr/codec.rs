//! Encoding one chunk: optional Blosc, then crc32c.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{Element, checksum};
use crate::blosc;

pub(super) const CHECKSUM_BYTES: usize = 4;
const BLOSC_LEVEL: u8 = 5;

/// How a chunk is compressed. Both compressors sit within Blosc, the one place where Neuroglancer unshuffles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Lz4,
    Zstd,
}

impl Codec {
    pub const ALL: [Self; 3] = [Self::None, Self::Lz4, Self::Zstd];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    /// The chunk's list of Zarr codecs.
    pub(super) fn metadata(self, element: Element) -> Value {
        let bytes = match element {
            Element::Text => json!({"name": "vlen-utf8", "configuration": {}}),
            _ => json!({"name": "bytes", "configuration": {"endian": "little"}}),
        };
        let element_bytes = element.size_bytes();
        let shuffle = if element_bytes == 1 { "noshuffle" } else { "shuffle" };
        let blosc = json!({"name": "blosc", "configuration": {
            "cname": self.name(), "clevel": BLOSC_LEVEL, "shuffle": shuffle, "typesize": element_bytes, "blocksize": 0,
        }});
        match self {
            Self::None => json!([bytes, {"name": "crc32c"}]),
            Self::Lz4 | Self::Zstd => json!([bytes, blosc, {"name": "crc32c"}]),
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn encode(self, chunk: Vec<u8>, element_bytes: usize) -> Vec<u8> {
        let compressor = match self {
            Self::None => return with_checksum(chunk),
            Self::Lz4 => c"lz4",
            Self::Zstd => c"zstd",
        };
        let mut encoded = with_checksum(blosc::compress(&chunk, element_bytes, compressor, BLOSC_LEVEL));
        encoded.shrink_to_fit();
        encoded
    }

    /// Uncompressed elements are lent, not copied. `size_bytes` is what to expect, if that is known.
    pub(super) fn decode(self, encoded: &[u8], size_bytes: Option<usize>) -> Result<Cow<'_, [u8]>, &'static str> {
        let body = checked(encoded)?;
        let found = if self == Self::None { Some(body.len()) } else { blosc::size_bytes(body) };
        match (self, found.filter(|&found| size_bytes.is_none_or(|size| size == found))) {
            (_, None) => Err("has the wrong size"),
            (Self::None, _) => Ok(Cow::Borrowed(body)),
            (_, Some(len)) => blosc::decompress(body, len).map(Cow::Owned).ok_or("does not decompress"),
        }
    }
}

pub(super) fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = checksum(&bytes);
    bytes.reserve_exact(CHECKSUM_BYTES);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

pub(super) fn checked(bytes: &[u8]) -> Result<&[u8], &'static str> {
    match bytes.split_last_chunk::<CHECKSUM_BYTES>() {
        Some((body, stated)) if checksum(body) == u32::from_le_bytes(*stated) => Ok(body),
        _ => Err("fails its checksum"),
    }
}

//! How one chunk of a store is encoded: compressed with Blosc or not at all, and then followed by its crc32c.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::Element;
use super::checksum::strip_checksum;
use crate::blosc;

const BLOSC_LEVEL: u8 = 5;

/// How a chunk is compressed. Both compressors are used through Blosc, because that is the only codec whose byte
/// shuffling Neuroglancer can undo.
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

    /// The equivalent list of Zarr codecs, for chunks of `element`.
    pub(super) fn metadata(self, element: Element) -> Value {
        let to_bytes = match element {
            Element::Text => json!({"name": "vlen-utf8", "configuration": {}}),
            _ => json!({"name": "bytes", "configuration": {"endian": "little"}}),
        };
        if self == Self::None {
            return json!([to_bytes, {"name": "crc32c"}]);
        }
        let element_bytes = element.size_bytes();
        let shuffle = if element_bytes == 1 { "noshuffle" } else { "shuffle" };
        let blosc = json!({"name": "blosc", "configuration": {
            "cname": self.name(), "clevel": BLOSC_LEVEL, "shuffle": shuffle, "typesize": element_bytes, "blocksize": 0,
        }});
        json!([to_bytes, blosc, {"name": "crc32c"}])
    }

    /// Compresses a chunk of elements of `element_bytes` each, and appends the checksum.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn encode(self, chunk: Vec<u8>, element_bytes: usize) -> Vec<u8> {
        use super::checksum::with_checksum;

        let compressor = match self {
            Self::None => return with_checksum(chunk),
            Self::Lz4 => c"lz4",
            Self::Zstd => c"zstd",
        };
        let mut encoded = with_checksum(blosc::compress(&chunk, element_bytes, compressor, BLOSC_LEVEL));
        encoded.shrink_to_fit();
        encoded
    }

    /// Verifies and decompresses a chunk. An uncompressed one is borrowed, not copied. The error finishes the sentence
    /// "the chunk …".
    pub(super) fn decode(self, encoded: &[u8], expected_bytes: Option<usize>) -> Result<Cow<'_, [u8]>, &'static str> {
        const WRONG_SIZE: &str = "has the wrong size";
        let body = strip_checksum(encoded)?;
        let size_bytes = if self == Self::None { body.len() } else { blosc::size_bytes(body).ok_or(WRONG_SIZE)? };
        if expected_bytes.is_some_and(|expected| expected != size_bytes) {
            return Err(WRONG_SIZE);
        }
        if self == Self::None {
            return Ok(Cow::Borrowed(body));
        }
        blosc::decompress(body, size_bytes).map(Cow::Owned).ok_or("does not decompress")
    }
}

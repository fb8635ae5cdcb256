//! The image encodings that patchlens decodes, and how each is known by its first bytes.

use patchlens_compute::DType;
use serde::{Deserialize, Serialize};

use crate::{Array, Region, Result, read_region};

/// How an image is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    Jpeg,
    Png,
    Webp,
    Tiff,
    /// Bytes that were expected to be an image, but start with no known signature.
    Unknown,
}

impl Encoding {
    /// The number of first bytes that tell every encoding apart.
    pub(crate) const MAGIC_BYTES: usize = 12;

    pub fn name(self) -> &'static str {
        match self {
            Self::Jpeg => "JPEG",
            Self::Png => "PNG",
            Self::Webp => "WebP",
            Self::Tiff => "TIFF",
            Self::Unknown => "unknown",
        }
    }

    /// The encoding of an image that begins with `start`, if any does.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0xff, 0xd8, 0xff, ..] => Some(Self::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => Some(Self::Png),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some(Self::Webp),
            // The byte order, and then 42 for classic TIFF or 43 for BigTIFF.
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Some(Self::Tiff),
            _ => None,
        }
    }

    /// The encoding of an array, if it is one-dimensional uint8 and starts with an image's signature.
    pub fn of_array(array: &dyn Array) -> Result<Option<Self>> {
        let info = array.info();
        if info.shape.len() != 1 || info.dtype != DType::Uint8 {
            return Ok(None);
        }
        let start = read_region(array, &Region::whole(&[info.shape[0].min(Self::MAGIC_BYTES as u64)]))?;
        Ok(Self::of(start.bytes()))
    }
}

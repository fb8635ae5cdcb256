//! The types of element that patchlens reads from other tools' Zarr, and how each version of Zarr spells them.

use patchlens_compute::DType;
use serde::Deserialize;
use serde_json::Value;

use crate::bytes::CODE_POINT_BYTES;

/// A chunk of variable-length texts holds the number of texts, and then each text prefixed with its length. The count
/// and each length take this many bytes.
pub(super) const LENGTH_BYTES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Number(DType),
    /// Bytes that are padded with zeros to this many.
    FixedBytes(usize),
    /// UTF-32 text that is padded with zeros to this many code points.
    FixedUtf32(usize),
    /// UTF-8 text of any length.
    VariableText,
}

impl Element {
    /// Parses the `dtype` of version 2, which is NumPy's: a byte order, a kind and a size, as in `<f4`.
    pub(super) fn from_version_2(dtype: &Value) -> Result<Self, String> {
        let descr = dtype.as_str().unwrap_or("");
        let kind = descr.get(1..2).and_then(|kind| kind.chars().next());
        let size = descr.get(2..).and_then(|size| size.parse().ok());
        let element = match kind {
            Some('O') => Some(Self::VariableText),
            Some('S') => size.map(Self::FixedBytes),
            Some('U') => size.map(Self::FixedUtf32),
            Some(kind @ ('b' | 'u' | 'i' | 'f')) => {
                size.and_then(|size| DType::from_kind(kind, size)).map(Self::Number)
            }
            _ => None,
        };
        element.ok_or_else(|| format!("it holds values of type {dtype}"))
    }

    /// Parses the `data_type` of version 3, whose name is `name`.
    pub(super) fn from_version_3(name: &str, data_type: &Value) -> Result<Self, String> {
        let length_bytes = data_type["configuration"]["length_bytes"].as_u64().unwrap_or(0) as usize;
        match name {
            "string" => Ok(Self::VariableText),
            "fixed_length_utf32" => Ok(Self::FixedUtf32(length_bytes / CODE_POINT_BYTES)),
            "null_terminated_bytes" => Ok(Self::FixedBytes(length_bytes)),
            _ => DType::deserialize(data_type).map(Self::Number).map_err(|_| format!("it holds values of type {name}")),
        }
    }

    /// The size of one element. For text of varying length, it is the size of an empty text.
    pub(super) fn size_bytes(self) -> usize {
        match self {
            Self::Number(dtype) => dtype.size_bytes(),
            Self::FixedBytes(len) => len,
            Self::FixedUtf32(len) => len.saturating_mul(CODE_POINT_BYTES),
            Self::VariableText => LENGTH_BYTES,
        }
    }
}

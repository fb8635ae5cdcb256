//! The description of one array of a patchlens store, and its form as Zarr's `zarr.json`.

use std::borrow::Cow;

use patchlens_compute::DType;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Codec;
use super::shard_index::{MAX_CHUNKS_PER_SHARD, entry_number};

/// This is far above what a pack writes, and low enough that damaged metadata cannot ask for all the memory.
const MAX_CHUNK_BYTES: u64 = 1 << 28;

/// An axis must be shorter than this, so that sums of indices cannot overflow.
const MAX_AXIS_LEN: u64 = 1 << 62;

/// What an array holds. Complex numbers and text occur only in a mirror, which is a Zarr copy of a whole HDF5 tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Number(DType),
    /// A complex number, with the dtype of each of its two parts.
    Complex(DType),
    Text,
}

impl Element {
    /// Zarr's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Number(dtype) => dtype.name(),
            Self::Complex(DType::Float32) => "complex64",
            Self::Complex(_) => "complex128",
            Self::Text => "string",
        }
    }

    /// The size of one element. Text has no fixed size, and is treated as single bytes.
    pub fn size_bytes(self) -> usize {
        match self {
            Self::Number(dtype) => dtype.size_bytes(),
            Self::Complex(part) => 2 * part.size_bytes(),
            Self::Text => 1,
        }
    }

    /// The type's zero, as Zarr's metadata spells a fill value.
    pub fn zero(self) -> Value {
        match self {
            Self::Number(DType::Bool) => json!(false),
            Self::Number(_) => json!(0),
            Self::Complex(_) => json!([0, 0]),
            Self::Text => json!(""),
        }
    }
}

/// Everything that varies between the arrays of a store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArraySpec {
    pub shape: Vec<u64>,
    pub element: Element,
    /// The fill value, as the metadata spells it. It is zero, except in a mirrored HDF5 tree.
    pub fill: Value,
    /// The box that one file holds, which is a whole number of chunks along each axis.
    pub shard_shape: Vec<u64>,
    pub chunk_shape: Vec<u64>,
    pub codec: Codec,
    pub dimension_names: Option<Vec<String>>,
}

impl ArraySpec {
    /// The array's `zarr.json`, without attributes.
    pub fn to_json(&self) -> Value {
        let mut metadata = json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.element.name(),
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.shard_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": self.fill,
            "codecs": [{"name": "sharding_indexed", "configuration": {
                "chunk_shape": self.chunk_shape,
                "codecs": self.codec.metadata(self.element),
                "index_codecs": Codec::None.metadata(Element::Number(DType::Uint64)),
                "index_location": "end",
            }}],
        });
        if let Some(names) = &self.dimension_names {
            metadata["dimension_names"] = json!(names);
        }
        metadata
    }

    /// Accepts exactly what [`Self::to_json`] writes, with any attributes. The error says what is wrong.
    pub fn from_json(metadata: &Value) -> Result<Self, String> {
        let compressor =
            metadata.pointer("/codecs/0/configuration/codecs/1/configuration/cname").and_then(Value::as_str);
        let spec = Self {
            shape: value_at(metadata, "/shape")?,
            element: match value_at(metadata, "/data_type")? {
                "complex64" => Element::Complex(DType::Float32),
                "complex128" => Element::Complex(DType::Float64),
                "string" => Element::Text,
                _ => Element::Number(value_at(metadata, "/data_type")?),
            },
            fill: metadata["fill_value"].clone(),
            shard_shape: value_at(metadata, "/chunk_grid/configuration/chunk_shape")?,
            chunk_shape: value_at(metadata, "/codecs/0/configuration/chunk_shape")?,
            codec: Codec::ALL.into_iter().find(|codec| Some(codec.name()) == compressor).unwrap_or(Codec::None),
            dimension_names: value_at(metadata, "/dimension_names")?,
        };
        let expected = spec.to_json();
        for key in ["codecs", "chunk_key_encoding"] {
            if metadata[key] != expected[key] {
                return Err(format!("`{key}` is not as patchlens writes it"));
            }
        }
        if !spec.shards_hold_whole_chunks() || !spec.is_within_limits() {
            return Err("its shapes do not fit one another".into());
        }
        Ok(spec)
    }

    fn shards_hold_whole_chunks(&self) -> bool {
        let rank = self.shape.len();
        let is_multiple = |(&shard, &chunk): (&u64, &u64)| shard > 0 && shard.is_multiple_of(chunk);
        self.shard_shape.len() == rank
            && self.chunk_shape.len() == rank
            && self.shard_shape.iter().zip(&self.chunk_shape).all(is_multiple)
    }

    /// Whether no size overflows or is absurd. Call it only after [`Self::shards_hold_whole_chunks`], as it divides by
    /// the chunk's lengths.
    fn is_within_limits(&self) -> bool {
        let size_bytes =
            |shape: &[u64]| shape.iter().try_fold(self.element.size_bytes() as u64, |size, &len| size.checked_mul(len));
        self.shape.iter().all(|&len| len < MAX_AXIS_LEN)
            && size_bytes(&self.shape).is_some()
            && size_bytes(&self.shard_shape).is_some()
            && size_bytes(&self.chunk_shape).is_some_and(|size| size <= MAX_CHUNK_BYTES)
            && self.shard_grid().product::<u64>() <= MAX_CHUNKS_PER_SHARD
    }

    /// The number of chunks along each axis of a shard.
    fn shard_grid(&self) -> impl Iterator<Item = u64> {
        self.shard_shape.iter().zip(&self.chunk_shape).map(|(shard, chunk)| shard / chunk)
    }

    pub fn chunks_per_shard(&self) -> usize {
        self.shard_grid().product::<u64>() as usize
    }

    /// The size of a decoded chunk, unless it holds text.
    pub fn chunk_bytes(&self) -> usize {
        self.chunk_shape.iter().product::<u64>() as usize * self.element.size_bytes()
    }

    /// The elements of an encoded chunk. For text, that is the number of texts, and then each text prefixed with its
    /// length. The error finishes the sentence "the chunk …".
    pub fn decode<'a>(&self, encoded: &'a [u8]) -> Result<Cow<'a, [u8]>, &'static str> {
        let expected_bytes = if self.element == Element::Text { None } else { Some(self.chunk_bytes()) };
        self.codec.decode(encoded, expected_bytes)
    }

    /// The position, in the grid of shards, of the shard that holds the chunk at `chunk` of the grid of chunks.
    pub fn shard_of(&self, chunk: &[u64]) -> Vec<u64> {
        chunk.iter().zip(self.shard_grid()).map(|(index, count)| index / count).collect()
    }

    /// The number of a chunk's entry in its shard's index.
    pub fn number_in_shard(&self, chunk: &[u64]) -> usize {
        entry_number(chunk, self.shard_grid())
    }

    /// The name of a shard's file within the array's folder, such as `c.0.2.1`.
    pub fn shard_key(shard: &[u64]) -> String {
        shard.iter().fold("c".into(), |key, index| format!("{key}.{index}"))
    }
}

/// Deserialises what lies at a JSON pointer. A member that is absent counts as null.
fn value_at<'a, T: Deserialize<'a>>(metadata: &'a Value, pointer: &str) -> Result<T, String> {
    T::deserialize(metadata.pointer(pointer).unwrap_or(&Value::Null)).map_err(|error| format!("{pointer}: {error}"))
}

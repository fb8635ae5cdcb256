//! An array's `zarr.json`.

use std::borrow::Cow;

use patchlens_compute::DType;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Codec;

/// Far above what `pack` writes, and low enough that damaged metadata cannot ask for all the memory.
const MAX_CHUNK_BYTES: u64 = 1 << 28;
const MAX_CHUNKS_PER_SHARD: u64 = 1 << 22;

/// What an array holds. Only a mirrored HDF5 tree has anything but numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Number(DType),
    /// With the dtype of each part.
    Complex(DType),
    Text,
}

impl Element {
    pub fn name(self) -> &'static str {
        match self {
            Self::Number(dtype) => dtype.name(),
            Self::Complex(DType::Float32) => "complex64",
            Self::Complex(_) => "complex128",
            Self::Text => "string",
        }
    }

    /// Text counts as its bytes.
    pub fn size_bytes(self) -> usize {
        match self {
            Self::Number(dtype) => dtype.size_bytes(),
            Self::Complex(part) => 2 * part.size_bytes(),
            Self::Text => 1,
        }
    }

    /// As a fill value.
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
    /// As the metadata spells it. It is zero, except in a mirrored HDF5 tree.
    pub fill: Value,
    pub shard_shape: Vec<u64>,
    pub chunk_shape: Vec<u64>,
    pub codec: Codec,
    pub dimension_names: Option<Vec<String>>,
}

impl ArraySpec {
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

    /// Accepts exactly what [`Self::to_json`] writes, with any attributes.
    pub fn from_json(metadata: &Value) -> Result<Self, String> {
        fn member<'a, T: Deserialize<'a>>(metadata: &'a Value, pointer: &str) -> Result<T, String> {
            T::deserialize(metadata.pointer(pointer).unwrap_or(&Value::Null))
                .map_err(|error| format!("{pointer}: {error}"))
        }
        let compressor =
            metadata.pointer("/codecs/0/configuration/codecs/1/configuration/cname").and_then(Value::as_str);
        let spec = Self {
            shape: member(metadata, "/shape")?,
            element: match member(metadata, "/data_type")? {
                "complex64" => Element::Complex(DType::Float32),
                "complex128" => Element::Complex(DType::Float64),
                "string" => Element::Text,
                _ => Element::Number(member(metadata, "/data_type")?),
            },
            fill: metadata["fill_value"].clone(),
            shard_shape: member(metadata, "/chunk_grid/configuration/chunk_shape")?,
            chunk_shape: member(metadata, "/codecs/0/configuration/chunk_shape")?,
            codec: Codec::ALL.into_iter().find(|codec| Some(codec.name()) == compressor).unwrap_or(Codec::None),
            dimension_names: member(metadata, "/dimension_names")?,
        };
        let expected = spec.to_json();
        if let Some(key) = ["codecs", "chunk_key_encoding"].iter().find(|&key| metadata[key] != expected[key]) {
            return Err(format!("`{key}` is not as patchlens writes it"));
        }
        if spec.is_sound() { Ok(spec) } else { Err("its shapes do not fit one another".into()) }
    }

    fn is_sound(&self) -> bool {
        let product = |lens: &[u64]| {
            lens.iter().try_fold(self.element.size_bytes() as u64, |product, &len| product.checked_mul(len))
        };
        let divides = |(shard, chunk): (&u64, &u64)| *shard > 0 && shard.checked_rem(*chunk) == Some(0);
        [&self.shard_shape, &self.chunk_shape].iter().all(|shape| shape.len() == self.shape.len())
            && self.shard_shape.iter().zip(&self.chunk_shape).all(divides)
            && self.shape.iter().all(|&len| len < 1 << 62)
            && [&self.shape, &self.shard_shape].iter().all(|shape| product(shape).is_some())
            && product(&self.chunk_shape).is_some_and(|size| size <= MAX_CHUNK_BYTES)
            && self.shard_grid().product::<u64>() <= MAX_CHUNKS_PER_SHARD
    }

    /// The number of chunks along each axis of a shard.
    fn shard_grid(&self) -> impl Iterator<Item = u64> {
        self.shard_shape.iter().zip(&self.chunk_shape).map(|(shard, chunk)| shard / chunk)
    }

    pub fn chunks_per_shard(&self) -> usize {
        self.shard_grid().product::<u64>() as usize
    }

    pub fn chunk_bytes(&self) -> usize {
        self.chunk_shape.iter().product::<u64>() as usize * self.element.size_bytes()
    }

    /// The elements of a chunk, or for text their count and then each after its length. The error says what is wrong.
    pub fn decode<'a>(&self, encoded: &'a [u8]) -> Result<Cow<'a, [u8]>, &'static str> {
        self.codec.decode(encoded, Some(self.chunk_bytes()).filter(|_| self.element != Element::Text))
    }

    /// The index of the shard that holds a chunk.
    pub fn shard_of(&self, chunk: &[u64]) -> Vec<u64> {
        chunk.iter().zip(self.shard_grid()).map(|(index, count)| index / count).collect()
    }

    /// A chunk's place in its shard's index.
    pub fn place_in_shard(&self, chunk: &[u64]) -> usize {
        chunk.iter().zip(self.shard_grid()).fold(0, |place, (index, count)| place * count + index % count) as usize
    }

    /// A shard's file name within the array's folder.
    pub fn shard_key(shard: &[u64]) -> String {
        shard.iter().fold("c".into(), |key, index| format!("{key}.{index}"))
    }
}

//! An array's `zarr.json`.

use patchlens_compute::DType;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Codec;

/// Far above what `pack` writes, and low enough that damaged metadata cannot ask for all the memory.
const MAX_CHUNK_BYTES: u64 = 1 << 28;
const MAX_CHUNKS_PER_SHARD: u64 = 1 << 22;

/// Everything that varies between the arrays of a store. The fill value is always zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArraySpec {
    pub shape: Vec<u64>,
    pub dtype: DType,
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
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.shard_shape}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": if self.dtype == DType::Bool { json!(false) } else { json!(0) },
            "codecs": [{"name": "sharding_indexed", "configuration": {
                "chunk_shape": self.chunk_shape,
                "codecs": self.codec.metadata(self.dtype.size_bytes()),
                "index_codecs": Codec::None.metadata(8),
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
            dtype: member(metadata, "/data_type")?,
            shard_shape: member(metadata, "/chunk_grid/configuration/chunk_shape")?,
            chunk_shape: member(metadata, "/codecs/0/configuration/chunk_shape")?,
            codec: Codec::ALL.into_iter().find(|codec| Some(codec.name()) == compressor).unwrap_or(Codec::None),
            dimension_names: member(metadata, "/dimension_names")?,
        };
        let expected = spec.to_json();
        if let Some(key) =
            ["codecs", "chunk_key_encoding", "fill_value"].iter().find(|&key| metadata[key] != expected[key])
        {
            return Err(format!("`{key}` is not as patchlens writes it"));
        }
        if spec.is_sound() { Ok(spec) } else { Err("its shapes do not fit one another".into()) }
    }

    fn is_sound(&self) -> bool {
        let product = |lens: &[u64]| {
            lens.iter().try_fold(self.dtype.size_bytes() as u64, |product, &len| product.checked_mul(len))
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
        self.chunk_shape.iter().product::<u64>() as usize * self.dtype.size_bytes()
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

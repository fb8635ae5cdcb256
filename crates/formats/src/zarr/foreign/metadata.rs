//! What another tool's `.zarray` or `zarr.json` says of an array.

use patchlens_compute::{DType, Fresh, Tensor, convert};
use serde::Deserialize;
use serde_json::{Value, json};

use super::pipeline::Pipeline;

/// A chunk is decoded whole.
const MAX_CHUNK_BYTES: u64 = if cfg!(target_pointer_width = "64") { 1 << 32 } else { 1 << 30 };
const MAX_CHUNKS_PER_SHARD: u64 = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Number(DType),
    /// Padded with zeros to this many bytes.
    Bytes(usize),
    /// As many code points of four bytes each.
    Unicode(usize),
    Text,
}

impl Element {
    /// Text that varies counts as its length.
    pub(super) fn size_bytes(self) -> usize {
        match self {
            Self::Number(dtype) => dtype.size_bytes(),
            Self::Bytes(len) => len,
            Self::Unicode(len) => len.saturating_mul(4),
            Self::Text => 4,
        }
    }
}

pub(super) struct Metadata {
    pub(super) shape: Vec<u64>,
    pub(super) element: Element,
    pub(super) fill: Value,
    /// What one file covers, and what is decoded at once. They differ if it is sharded.
    pub(super) file_shape: Vec<u64>,
    pub(super) chunk_shape: Vec<u64>,
    pub(super) pipeline: Pipeline,
    pub(super) index: Option<Index>,
    prefix: &'static str,
    separator: String,
}

/// A shard's.
pub(super) struct Index {
    pub(super) is_first: bool,
    pub(super) pipeline: Pipeline,
}

fn lengths(value: &Value, what: &str) -> Result<Vec<u64>, String> {
    Vec::deserialize(value).map_err(|_| format!("its {what} is not a list of lengths"))
}

/// A codec or the like may be only its name.
pub(super) fn name_of(named: &Value) -> &str {
    named.as_str().or(named["name"].as_str()).or(named["id"].as_str()).unwrap_or("")
}

impl Metadata {
    /// The error says what is wrong, or what patchlens cannot read.
    pub(super) fn parse(metadata: &Value) -> Result<Self, String> {
        let parsed = if metadata["zarr_format"] == 2 { Self::version_2(metadata) } else { Self::version_3(metadata) }?;
        let Self { shape, file_shape, chunk_shape, element, .. } = &parsed;
        let size =
            |lens: &[u64], each: usize| lens.iter().fold(each as u64, |size, &len| size.saturating_mul(len.max(1)));
        let divides = |(file, chunk): (&u64, &u64)| *file > 0 && file.checked_rem(*chunk) == Some(0);
        // A text takes memory even if it is empty.
        let least_bytes = if matches!(element, Element::Number(_)) { 1 } else { 128 };
        if [file_shape, chunk_shape].iter().any(|lens| lens.len() != shape.len())
            || !file_shape.iter().zip(chunk_shape).all(divides)
        {
            Err("its chunks do not fit its shape".into())
        } else if size(shape, element.size_bytes()).max(size(file_shape, 1)) >= 1 << 62 {
            Err(format!("its shape {} is impossibly large", crate::shape_text(shape)))
        } else if size(chunk_shape, element.size_bytes().max(least_bytes)) > MAX_CHUNK_BYTES
            || size(file_shape, 1) / size(chunk_shape, 1) > MAX_CHUNKS_PER_SHARD
        {
            Err(format!("chunks of {} cannot be read", crate::shape_text(chunk_shape)))
        } else {
            Ok(parsed)
        }
    }

    fn version_2(metadata: &Value) -> Result<Self, String> {
        let (shape, descr) = (lengths(&metadata["shape"], "shape")?, metadata["dtype"].as_str().unwrap_or(""));
        let element = match (descr.get(1..2), descr.get(2..).and_then(|size| size.parse().ok())) {
            (Some("O"), _) => Some(Element::Text),
            (Some("S"), size) => size.map(Element::Bytes),
            (Some("U"), size) => size.map(Element::Unicode),
            (Some(kind @ ("b" | "u" | "i" | "f")), Some(size)) => {
                kind.chars().next().and_then(|kind| DType::from_kind(kind, size)).map(Element::Number)
            }
            _ => None,
        };
        let element = element.ok_or_else(|| format!("it holds values of type {}", metadata["dtype"]))?;

        // The same steps, as version 3 has them.
        let order = (metadata["order"] == "F")
            .then(|| json!({"name": "transpose", "configuration": {"order": Vec::from_iter((0..shape.len()).rev())}}));
        let endian = json!({"name": "bytes", "configuration": {"endian": if descr.starts_with('>') { "big" } else { "little" }}});
        let given = metadata["filters"]
            .as_array()
            .into_iter()
            .flatten()
            .chain([&metadata["compressor"]])
            .filter(|codec| !codec.is_null());
        let given = given.map(|codec| json!({"name": name_of(codec), "configuration": codec}));
        let codecs = Vec::from_iter(order.into_iter().chain([endian]).chain(given));
        let chunk_shape = lengths(&metadata["chunks"], "chunk shape")?;
        Ok(Self {
            pipeline: Pipeline::new(&codecs, element, shape.len())?,
            shape,
            element,
            fill: if let Element::Bytes(_) = element { Value::Null } else { metadata["fill_value"].clone() },
            file_shape: chunk_shape.clone(),
            chunk_shape,
            index: None,
            prefix: "",
            separator: metadata["dimension_separator"].as_str().unwrap_or(".").into(),
        })
    }

    fn version_3(metadata: &Value) -> Result<Self, String> {
        let (shape, data_type) = (lengths(&metadata["shape"], "shape")?, &metadata["data_type"]);
        let size_bytes = data_type["configuration"]["length_bytes"].as_u64().unwrap_or(0) as usize;
        let element = match name_of(data_type) {
            "string" => Element::Text,
            "fixed_length_utf32" => Element::Unicode(size_bytes / 4),
            "null_terminated_bytes" => Element::Bytes(size_bytes),
            name => {
                Element::Number(DType::deserialize(data_type).map_err(|_| format!("it holds values of type {name}"))?)
            }
        };
        let (grid, keys) = (&metadata["chunk_grid"], &metadata["chunk_key_encoding"]);
        let (prefix, separator) = match (name_of(grid), name_of(keys), metadata["storage_transformers"].get(0)) {
            ("regular", "default", None) => ("c", "/"),
            ("regular", "v2", None) => ("", "."),
            _ => return Err("it has a chunk grid, chunk names or a storage transformer that patchlens lacks".into()),
        };
        let file_shape = lengths(&grid["configuration"]["chunk_shape"], "chunk shape")?;
        let codecs = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let (chunk_shape, pipeline, index) = match &codecs(&metadata["codecs"])[..] {
            [sharding] if name_of(sharding) == "sharding_indexed" => {
                let inner = &sharding["configuration"];
                let pipeline = Pipeline::new(&codecs(&inner["index_codecs"]), Element::Number(DType::Uint64), 1)?;
                let index = Index { is_first: inner["index_location"] == "start", pipeline };
                (
                    lengths(&inner["chunk_shape"], "chunk shape")?,
                    Pipeline::new(&codecs(&inner["codecs"]), element, shape.len())?,
                    Some(index),
                )
            }
            codecs => (file_shape.clone(), Pipeline::new(codecs, element, shape.len())?, None),
        };
        let separator = keys["configuration"]["separator"].as_str().unwrap_or(separator).into();
        let fill = if let Element::Bytes(_) = element { Value::Null } else { metadata["fill_value"].clone() };
        Ok(Self { shape, element, fill, file_shape, chunk_shape, pipeline, index, prefix, separator })
    }

    /// The name of a chunk's or a shard's file.
    pub(super) fn file_name(&self, index: &[u64]) -> String {
        let parts = Vec::from_iter(
            Some(self.prefix.to_owned())
                .filter(|prefix| !prefix.is_empty())
                .into_iter()
                .chain(index.iter().map(u64::to_string)),
        );
        if parts.is_empty() { "0".into() } else { parts.join(&self.separator) }
    }

    /// Little-endian.
    pub(super) fn fill_bytes(&self, dtype: DType) -> Result<[u8; 8], String> {
        let from = |value: Tensor| {
            convert(&value, dtype, &Fresh).bytes().iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
        };
        let float = |value: f64| from(Tensor::from_values(&[1], &[value]));
        let bits = match &self.fill {
            Value::Null => Some(0),
            Value::Bool(value) => Some(float(f64::from(*value))),
            Value::Number(number) if !dtype.is_float() && !number.is_f64() => {
                number.as_i128().map(|value| value as u64 & u64::MAX >> (64 - 8 * dtype.size_bytes()))
            }
            Value::Number(number) => number.as_f64().map(float),
            Value::String(text) => text
                .strip_prefix("0x")
                .map_or_else(|| text.parse().ok().map(float), |digits| u64::from_str_radix(digits, 16).ok()),
            _ => None,
        };
        bits.map(u64::to_le_bytes).ok_or_else(|| format!("its fill value {} is not {dtype}", self.fill))
    }
}

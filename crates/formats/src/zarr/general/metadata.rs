//! What another tool's `.zarray` (version 2) or `zarr.json` (version 3) says of an array, parsed into one form.

use base64::prelude::{BASE64_STANDARD, Engine};
use patchlens_compute::{DType, Fresh, Tensor, convert};
use serde::Deserialize;
use serde_json::{Value, json};

use super::element::Element;
use super::pipeline::{Pipeline, name_of};
use crate::array::{MAX_ARRAY_BYTES, MAX_CHUNK_BYTES};
use crate::bytes::little_endian_number;
use crate::shape_text;
use crate::zarr::shard_index::MAX_CHUNKS_PER_SHARD;

/// A decoded text is assumed to need this much memory, even if it is empty.
const MIN_TEXT_BYTES: usize = 128;

/// All that is needed to find and decode an array's chunks.
pub(super) struct Metadata {
    pub(super) shape: Vec<u64>,
    pub(super) element: Element,
    /// The fill value, as the metadata spells it.
    fill: Value,
    /// The box that one file holds: a shard if the array is sharded, and otherwise a chunk.
    pub(super) file_shape: Vec<u64>,
    /// The box that is decoded at once.
    pub(super) chunk_shape: Vec<u64>,
    pub(super) pipeline: Pipeline,
    pub(super) sharding: Option<Sharding>,
    file_naming: FileNaming,
}

/// How the index of each shard is stored.
pub(super) struct Sharding {
    /// Otherwise the index is at the end of the shard.
    pub(super) is_index_at_start: bool,
    pub(super) index_pipeline: Pipeline,
}

/// How a file's name is made of its position in the grid of files, as in `c/0/2` or `0.2`.
struct FileNaming {
    prefix: Option<&'static str>,
    separator: String,
}

impl Metadata {
    /// The error says what is wrong with the metadata, or what in it patchlens cannot read.
    pub(super) fn parse(json: &Value) -> Result<Self, String> {
        let metadata = if json["zarr_format"] == 2 { Self::from_version_2(json)? } else { Self::from_version_3(json)? };
        metadata.check_shapes()?;
        Ok(metadata)
    }

    fn from_version_2(json: &Value) -> Result<Self, String> {
        let shape = lengths(&json["shape"], "shape")?;
        let element = Element::from_version_2(&json["dtype"])?;
        let chunk_shape = lengths(&json["chunks"], "chunk shape")?;
        let pipeline = Pipeline::new(&version_2_codecs(json, shape.len()), element, shape.len())?;
        let separator = json["dimension_separator"].as_str().unwrap_or(".").into();
        Ok(Self {
            shape,
            element,
            fill: json["fill_value"].clone(),
            file_shape: chunk_shape.clone(),
            chunk_shape,
            pipeline,
            sharding: None,
            file_naming: FileNaming { prefix: None, separator },
        })
    }

    fn from_version_3(json: &Value) -> Result<Self, String> {
        let shape = lengths(&json["shape"], "shape")?;
        let element = Element::from_version_3(name_of(&json["data_type"]), &json["data_type"])?;
        let file_naming = version_3_file_naming(json)
            .ok_or("it has a chunk grid, chunk names or a storage transformer that patchlens lacks")?;
        let file_shape = lengths(&json["chunk_grid"]["configuration"]["chunk_shape"], "chunk shape")?;

        let mut codecs = list(&json["codecs"]);
        let mut chunk_shape = file_shape.clone();
        let mut sharding = None;
        if let [only_codec] = codecs
            && name_of(only_codec) == "sharding_indexed"
        {
            let settings = &only_codec["configuration"];
            let index_pipeline = Pipeline::new(list(&settings["index_codecs"]), Element::Number(DType::Uint64), 1)?;
            sharding = Some(Sharding { is_index_at_start: settings["index_location"] == "start", index_pipeline });
            chunk_shape = lengths(&settings["chunk_shape"], "chunk shape")?;
            codecs = list(&settings["codecs"]);
        }
        let pipeline = Pipeline::new(codecs, element, shape.len())?;
        let fill = json["fill_value"].clone();
        Ok(Self { shape, element, fill, file_shape, chunk_shape, pipeline, sharding, file_naming })
    }

    /// Fails if the shapes do not fit one another, or are too large to read.
    fn check_shapes(&self) -> Result<(), String> {
        let Self { shape, file_shape, chunk_shape, element, .. } = self;
        let is_multiple = |(&file, &chunk): (&u64, &u64)| file > 0 && file.is_multiple_of(chunk);
        if file_shape.len() != shape.len()
            || chunk_shape.len() != shape.len()
            || !file_shape.iter().zip(chunk_shape).all(is_multiple)
        {
            return Err("its chunks do not fit its shape".into());
        }
        let array_bytes = element_count(shape).saturating_mul(element.size_bytes() as u64);
        if array_bytes.max(element_count(file_shape)) >= MAX_ARRAY_BYTES {
            return Err(format!("its shape {} is impossibly large", shape_text(shape)));
        }
        let bytes_in_memory = match element {
            Element::Number(dtype) => dtype.size_bytes(),
            text => text.size_bytes().max(MIN_TEXT_BYTES),
        };
        let chunk_bytes = element_count(chunk_shape).saturating_mul(bytes_in_memory as u64);
        let chunks_per_file = element_count(file_shape) / element_count(chunk_shape);
        if chunk_bytes > MAX_CHUNK_BYTES || chunks_per_file > MAX_CHUNKS_PER_SHARD {
            return Err(format!("chunks of {} cannot be read", shape_text(chunk_shape)));
        }
        Ok(())
    }

    /// The number of chunks along each axis of a file.
    pub(super) fn chunks_per_file(&self) -> impl Iterator<Item = u64> {
        self.file_shape.iter().zip(&self.chunk_shape).map(|(file, chunk)| file / chunk)
    }

    /// The name of the chunk's or shard's file that is at `position` in the grid of files.
    pub(super) fn file_name(&self, position: &[u64]) -> String {
        let mut parts = Vec::new();
        if let Some(prefix) = self.file_naming.prefix {
            parts.push(prefix.to_owned());
        }
        parts.extend(position.iter().map(u64::to_string));
        if parts.is_empty() { "0".into() } else { parts.join(&self.file_naming.separator) }
    }

    /// Makes the names of files such as `0/2`, where they would be `0.2`.
    pub(super) fn nest_files(&mut self) {
        self.file_naming.separator = "/".into();
    }

    /// The fill value as the little-endian bytes of `dtype`, padded with zeros.
    pub(super) fn fill_bytes(&self, dtype: DType) -> Result<[u8; 8], String> {
        let bits_of_float = |value: f64| {
            let converted = convert(&Tensor::from_values(&[1], &[value]), dtype, &Fresh);
            little_endian_number(converted.bytes())
        };
        let bits = match &self.fill {
            Value::Null => Some(0),
            Value::Bool(value) => Some(bits_of_float(f64::from(*value))),
            // An integer is not converted through `f64`, which would round a large one.
            Value::Number(number) if !dtype.is_float() && !number.is_f64() => {
                let mask = u64::MAX >> (64 - 8 * dtype.size_bytes());
                number.as_i128().map(|value| value as u64 & mask)
            }
            Value::Number(number) => number.as_f64().map(bits_of_float),
            // A string is the bits in hexadecimal, or a word such as `NaN`.
            Value::String(text) => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => text.parse().ok().map(bits_of_float),
            },
            _ => None,
        };
        bits.map(u64::to_le_bytes).ok_or_else(|| format!("its fill value {} is not {dtype}", self.fill))
    }

    /// The fill value of an array of texts. That of fixed bytes is written in Base64.
    pub(super) fn fill_text(&self) -> Result<Vec<u8>, String> {
        let text = self.fill.as_str().unwrap_or("");
        match self.element {
            Element::FixedBytes(_) => {
                BASE64_STANDARD.decode(text).map_err(|_| format!("its fill value {} is not Base64", self.fill))
            }
            _ => Ok(text.into()),
        }
    }
}

/// Version 2's order, byte order, filters and compressor, as the equivalent list of version 3 codecs.
fn version_2_codecs(json: &Value, rank: usize) -> Vec<Value> {
    let mut codecs = Vec::new();
    if json["order"] == "F" {
        let reversed_axes: Vec<usize> = (0..rank).rev().collect();
        codecs.push(json!({"name": "transpose", "configuration": {"order": reversed_axes}}));
    }
    let is_big_endian = json["dtype"].as_str().is_some_and(|descr| descr.starts_with('>'));
    codecs.push(json!({"name": "bytes", "configuration": {"endian": if is_big_endian { "big" } else { "little" }}}));
    for codec in list(&json["filters"]).iter().chain([&json["compressor"]]) {
        if !codec.is_null() {
            codecs.push(json!({"name": name_of(codec), "configuration": codec}));
        }
    }
    codecs
}

/// `None` unless the files are a regular grid with names of a known kind, and nothing transforms their storage.
fn version_3_file_naming(json: &Value) -> Option<FileNaming> {
    if name_of(&json["chunk_grid"]) != "regular" || json["storage_transformers"].get(0).is_some() {
        return None;
    }
    let encoding = &json["chunk_key_encoding"];
    let separator_or = |default: &str| encoding["configuration"]["separator"].as_str().unwrap_or(default).to_owned();
    match name_of(encoding) {
        "default" => Some(FileNaming { prefix: Some("c"), separator: separator_or("/") }),
        "v2" => Some(FileNaming { prefix: None, separator: separator_or(".") }),
        _ => None,
    }
}

/// Parses a shape. `what` is its name in the error.
fn lengths(value: &Value, what: &str) -> Result<Vec<u64>, String> {
    Vec::deserialize(value).map_err(|_| format!("its {what} is not a list of lengths"))
}

/// The items of a JSON list. Any other value has none.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The product of some lengths, with zero counted as one. It saturates instead of overflowing.
fn element_count(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |count: u64, &len| count.saturating_mul(len.max(1)))
}

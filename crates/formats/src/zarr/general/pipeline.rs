//! Decoding a chunk of another tool's Zarr, by undoing its codecs. Most codecs of Zarr and of numcodecs are HDF5's
//! filters under other names, and share their decoders.

use std::borrow::Cow;

use flate2::bufread::MultiGzDecoder;
use patchlens_compute::{DType, zeroed};
use serde::Deserialize;
use serde_json::Value;

use super::element::Element;
use crate::bytes::{ByteOrder, CODE_POINT_BYTES, decompress_at_most, little_endian_number, max_intermediate_bytes};
use crate::hdf5::Filter;
use crate::zarr::checksum::{CHECKSUM_BYTES, strip_checksum};

/// The limit on a chunk of text, whose size is not known before it is decoded.
const MAX_TEXT_BYTES: usize = 1 << 30;

/// The size of an element that numcodecs' shuffle assumes if it is given none.
const DEFAULT_SHUFFLE_BYTES: u64 = 4;

/// The name of a codec, a data type or the like. Metadata writes it as either a string, or an object with a `name` or
/// an `id`.
pub(super) fn name_of(named: &Value) -> &str {
    named.as_str().or(named["name"].as_str()).or(named["id"].as_str()).unwrap_or("")
}

/// What a list of codecs does to a chunk.
pub(super) struct Pipeline {
    /// Axis `n` of a stored chunk is axis `axis_order[n]` of the array.
    pub(super) axis_order: Vec<usize>,
    /// The codecs' names, to show.
    pub(super) names: Vec<String>,
    element: Element,
    byte_order: ByteOrder,
    /// Whether each element is stored as its difference from the one before it.
    is_delta_coded: bool,
    /// In the order that they were applied when writing.
    byte_codecs: Vec<ByteCodec>,
}

impl Pipeline {
    /// Parses `codecs` in the form of version 3, for an array of `rank` axes. The error says what cannot be read.
    pub(super) fn new(codecs: &[Value], element: Element, rank: usize) -> Result<Self, String> {
        let mut pipeline = Self {
            axis_order: (0..rank).collect(),
            names: Vec::new(),
            element,
            byte_order: ByteOrder::Little,
            is_delta_coded: false,
            byte_codecs: Vec::new(),
        };
        for codec in codecs {
            let name = name_of(codec).trim_start_matches("numcodecs.");
            pipeline.add_codec(name, &codec["configuration"])?;
            if name != "bytes" {
                pipeline.names.push(name.into());
            }
        }
        // Version 2 has one type for all Python objects, and only this codec shows that they are texts.
        let encodes_text = pipeline.names.iter().any(|name| name == "vlen-utf8");
        if encodes_text != (element == Element::VariableText) {
            return Err("it holds Python objects".into());
        }
        Ok(pipeline)
    }

    fn add_codec(&mut self, name: &str, settings: &Value) -> Result<(), String> {
        if let Some(codec) = ByteCodec::new(name, settings) {
            self.byte_codecs.push(codec);
            return Ok(());
        }
        // Transposing and delta coding can be undone only if they were applied to the array's own elements.
        let acts_on_elements = self.byte_codecs.is_empty() && !self.is_delta_coded;
        match name {
            "bytes" | "endian" => self.byte_order = ByteOrder::big_if(settings["endian"] == "big"),
            // Texts are parsed later, by the module `texts`, and rounding leaves nothing to undo.
            "vlen-utf8" | "bitround" => {}
            "delta" if acts_on_elements && can_undo_delta(self.element, settings) => self.is_delta_coded = true,
            "transpose" if acts_on_elements => self.transpose(&settings["order"])?,
            _ => return Err(format!("it needs the codec {name}, which patchlens lacks; rewrite it with zstd")),
        }
        Ok(())
    }

    fn transpose(&mut self, order: &Value) -> Result<(), &'static str> {
        let rank = self.axis_order.len();
        let is_permutation = |order: &Vec<usize>| order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
        let order = Vec::deserialize(order).ok().filter(is_permutation);
        let order = order.ok_or("its axes are transposed in no known order")?;
        self.axis_order = order.iter().map(|&axis| self.axis_order[axis]).collect();
        Ok(())
    }

    /// The bytes that the codecs add if they are all checksums, as those of a shard's index are.
    pub(super) fn checksum_bytes(&self) -> u64 {
        (CHECKSUM_BYTES * self.byte_codecs.len()) as u64
    }

    /// Decodes a chunk of `len` elements to little-endian, with its axes left in their stored order. Variable-length
    /// texts come as their count, and then each text prefixed with its length. The error finishes the sentence "the
    /// chunk …".
    pub(super) fn decode<'a>(&self, encoded: &'a [u8], len: usize) -> Result<Cow<'a, [u8]>, &'static str> {
        let expected_bytes = match self.element {
            Element::VariableText => None,
            fixed => Some(len * fixed.size_bytes()),
        };
        let max_bytes = expected_bytes.map_or(MAX_TEXT_BYTES, max_intermediate_bytes);
        let mut bytes = Cow::Borrowed(encoded);
        for codec in self.byte_codecs.iter().rev() {
            bytes = Cow::Owned(codec.undo(&bytes, max_bytes)?);
        }
        if expected_bytes.is_some_and(|expected| expected != bytes.len()) {
            return Err("has the wrong size");
        }
        match self.element {
            Element::Number(dtype) => {
                let mut numbers = self.byte_order.to_little_endian(bytes, dtype.size_bytes());
                if self.is_delta_coded {
                    undo_delta(numbers.to_mut(), dtype);
                }
                Ok(numbers)
            }
            Element::FixedUtf32(_) => Ok(self.byte_order.to_little_endian(bytes, CODE_POINT_BYTES)),
            Element::FixedBytes(_) | Element::VariableText => Ok(bytes),
        }
    }
}

/// A codec from bytes to bytes.
enum ByteCodec {
    Filter(Filter),
    Gzip,
    Lz4,
    Crc32c,
}

impl ByteCodec {
    fn new(name: &str, settings: &Value) -> Option<Self> {
        let filter = |id: u32, parameters: &[u32]| Filter::new(id, parameters, 1).map(Self::Filter);
        match name {
            "gzip" => Some(Self::Gzip),
            "lz4" => Some(Self::Lz4),
            "crc32c" if settings["location"] != "start" => Some(Self::Crc32c),
            "zlib" => filter(Filter::DEFLATE, &[]),
            "shuffle" => {
                let element_bytes = settings["elementsize"].as_u64().unwrap_or(DEFAULT_SHUFFLE_BYTES);
                filter(Filter::SHUFFLE, &[element_bytes as u32])
            }
            "fletcher32" => filter(Filter::FLETCHER32, &[]),
            "blosc" => filter(Filter::BLOSC, &[]),
            "zstd" => filter(Filter::ZSTD, &[]),
            _ => None,
        }
    }

    fn undo(&self, bytes: &[u8], max_bytes: usize) -> Result<Vec<u8>, &'static str> {
        match self {
            Self::Filter(filter) => filter.undo(bytes, max_bytes),
            Self::Crc32c => strip_checksum(bytes).map(<[u8]>::to_vec),
            Self::Gzip => undo_gzip(bytes, max_bytes).ok_or("does not decompress"),
            Self::Lz4 => undo_lz4(bytes, max_bytes).ok_or("does not decompress"),
        }
    }
}

fn undo_gzip(bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    decompress_at_most(MultiGzDecoder::new(bytes), max_bytes)
}

/// Numcodecs writes the decoded size and then one block, which is not how HDF5's lz4 filter does it.
fn undo_lz4(bytes: &[u8], max_bytes: usize) -> Option<Vec<u8>> {
    let (size, block) = bytes.split_first_chunk()?;
    let size_bytes = u32::from_le_bytes(*size) as usize;
    if size_bytes > max_bytes {
        return None;
    }
    let mut out = zeroed(size_bytes);
    let len = lz4_flex::block::decompress_into(block, &mut out).ok()?;
    out.truncate(len);
    Some(out)
}

/// Whether the differences were taken and stored in the array's own type, and [`undo_delta`] supports that type.
fn can_undo_delta(element: Element, settings: &Value) -> bool {
    let Element::Number(dtype) = element else { return false };
    let kind_and_size = format!("{}{}", dtype.kind(), dtype.size_bytes());
    let is_own_type = |key: &str| match settings[key].as_str() {
        Some(descr) => descr == dtype.name() || descr.get(1..) == Some(&kind_and_size),
        None => true,
    };
    dtype != DType::Float16 && is_own_type("dtype") && is_own_type("astype")
}

/// Replaces each little-endian element with the sum of all those up to it.
fn undo_delta(bytes: &mut [u8], dtype: DType) {
    let element_bytes = dtype.size_bytes();
    let mut elements = bytes.chunks_exact_mut(element_bytes);
    let Some(first) = elements.next() else { return };
    let mut sum = little_endian_number(first);
    for element in elements {
        let difference = little_endian_number(element);
        sum = match dtype {
            DType::Float32 => (f32::from_bits(sum as u32) + f32::from_bits(difference as u32)).to_bits().into(),
            DType::Float64 => (f64::from_bits(sum) + f64::from_bits(difference)).to_bits(),
            _ => sum.wrapping_add(difference),
        };
        element.copy_from_slice(&sum.to_le_bytes()[..element_bytes]);
    }
}

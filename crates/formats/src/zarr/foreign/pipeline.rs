//! Undoing the codecs of Zarr and of numcodecs, most of which are HDF5's filters under other names.

use std::borrow::Cow;
use std::io::Read;

use patchlens_compute::DType;
use serde::Deserialize;
use serde_json::Value;

use super::metadata::{Element, name_of};
use crate::contiguous::little_endian;
use crate::hdf5::Filter;

/// The size of a chunk of text is not known before it is decoded.
const MAX_TEXT_BYTES: usize = 1 << 30;

pub(super) struct Pipeline {
    /// Stored axis `n` is the array's axis `order[n]`.
    pub(super) order: Vec<usize>,
    pub(super) names: Vec<String>,
    element: Element,
    big_endian: bool,
    is_delta: bool,
    steps: Vec<Step>,
}

/// From bytes to bytes.
enum Step {
    Filter(Filter),
    Gzip,
    Lz4,
    Crc32c,
}

impl Pipeline {
    pub(super) fn new(codecs: &[Value], element: Element, rank: usize) -> Result<Self, String> {
        let (order, names, steps) = ((0..rank).collect(), Vec::new(), Vec::new());
        let (mut pipeline, mut varies) =
            (Self { order, names, element, big_endian: false, is_delta: false, steps }, false);
        for codec in codecs {
            let (name, settings) = (name_of(codec).trim_start_matches("numcodecs."), &codec["configuration"]);
            let filter = |id: u32, parameter: u64| Filter::new(id, &[parameter as u32], 1).map(Step::Filter);
            let is_own_type = |key: &str| match (element, settings[key].as_str()) {
                (Element::Number(dtype), Some(descr)) => {
                    descr == dtype.name() || descr.get(1..) == Some(&format!("{}{}", dtype.kind(), dtype.size_bytes()))
                }
                (_, descr) => descr.is_none(),
            };
            let is_first = pipeline.steps.is_empty() && !pipeline.is_delta;
            let step = match name {
                "gzip" => Some(Step::Gzip),
                "lz4" => Some(Step::Lz4),
                "crc32c" if settings["location"] != "start" => Some(Step::Crc32c),
                "zlib" => filter(1, 0),
                "shuffle" => filter(2, settings["elementsize"].as_u64().unwrap_or(4)),
                "fletcher32" => filter(3, 0),
                "blosc" => filter(Filter::BLOSC, 0),
                "zstd" => filter(Filter::ZSTD, 0),
                _ => None,
            };
            match (name, step) {
                (_, Some(step)) => pipeline.steps.push(step),
                ("bytes" | "endian", _) => pipeline.big_endian = settings["endian"] == "big",
                ("vlen-utf8", _) => varies = true,
                // Rounding leaves nothing to undo.
                ("bitround", _) => {}
                ("delta", _)
                    if is_first
                        && is_own_type("dtype")
                        && is_own_type("astype")
                        && matches!(element, Element::Number(dtype) if dtype != DType::Float16) =>
                {
                    pipeline.is_delta = true;
                }
                ("transpose", _) if is_first => {
                    let is_whole =
                        |order: &Vec<usize>| order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
                    let order = Vec::deserialize(&settings["order"])
                        .ok()
                        .filter(is_whole)
                        .ok_or("its axes are transposed in no known order")?;
                    pipeline.order = order.iter().map(|&axis| pipeline.order[axis]).collect();
                }
                _ => return Err(format!("it needs the codec {name}, which patchlens lacks; rewrite it with zstd")),
            }
            pipeline.names.extend((name != "bytes").then(|| name.into()));
        }
        if varies == (element == Element::Text) { Ok(pipeline) } else { Err("it holds Python objects".into()) }
    }

    /// What its checksums add, if nothing compresses it.
    pub(super) fn added_bytes(&self) -> u64 {
        4 * self.steps.len() as u64
    }

    /// `len` little-endian elements, or for text their count and then each after its length.
    pub(super) fn decode<'a>(&self, bytes: &'a [u8], len: usize) -> Result<Cow<'a, [u8]>, &'static str> {
        let size_bytes = Some(len * self.element.size_bytes()).filter(|_| self.element != Element::Text);
        let (mut bytes, most_bytes) =
            (Cow::Borrowed(bytes), size_bytes.map_or(MAX_TEXT_BYTES, |size| size + size / 8 + 1024));
        for step in self.steps.iter().rev() {
            bytes = Cow::Owned(step.undo(&bytes, most_bytes)?);
        }
        if size_bytes.is_some_and(|size| size != bytes.len()) {
            return Err("has the wrong size");
        }
        let mut bytes = match self.element {
            Element::Number(dtype) => little_endian(bytes, self.big_endian, dtype.size_bytes()),
            Element::Unicode(_) => little_endian(bytes, self.big_endian, 4),
            _ => bytes,
        };
        if let (Element::Number(dtype), true) = (self.element, self.is_delta) {
            accumulate(bytes.to_mut(), dtype);
        }
        Ok(bytes)
    }
}

impl Step {
    fn undo(&self, bytes: &[u8], most_bytes: usize) -> Result<Vec<u8>, &'static str> {
        let decoded = match self {
            Self::Filter(filter) => return filter.undo(bytes, most_bytes),
            Self::Crc32c => return crate::zarr::codec::checked(bytes).map(<[u8]>::to_vec),
            Self::Gzip => {
                let mut out = Vec::new();
                flate2::bufread::MultiGzDecoder::new(bytes)
                    .take(most_bytes as u64)
                    .read_to_end(&mut out)
                    .ok()
                    .map(|_| out)
            }
            Self::Lz4 => bytes.split_first_chunk().and_then(|(size, block)| {
                lz4_flex::block::decompress(
                    block,
                    Some(u32::from_le_bytes(*size) as usize).filter(|&size| size <= most_bytes)?,
                )
                .ok()
            }),
        };
        decoded.ok_or("does not decompress")
    }
}

/// Replaces each element with the sum of those up to it.
fn accumulate(bytes: &mut [u8], dtype: DType) {
    let mut sum = None::<u64>;
    for element in bytes.chunks_exact_mut(dtype.size_bytes()) {
        let bits = element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let next = sum.map_or(bits, |sum| match dtype {
            DType::Float32 => (f32::from_bits(sum as u32) + f32::from_bits(bits as u32)).to_bits().into(),
            DType::Float64 => (f64::from_bits(sum) + f64::from_bits(bits)).to_bits(),
            _ => sum.wrapping_add(bits),
        });
        element.copy_from_slice(&sum.insert(next).to_le_bytes()[..dtype.size_bytes()]);
    }
}

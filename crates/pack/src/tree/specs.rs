//! Decides how an HDF5 dataset is stored: the shape, chunks, element type, fill value and codec of each of its arrays.
//!
//! Each array is a *leaf* of the dataset's type, and a *payload* is the bytes of one text or list. For text and lists,
//! deciding means reading the whole dataset once beforehand, to see how long they are.

use patchlens_compute::DType;
use patchlens_formats::Region;
use patchlens_formats::zarr::{ArraySpec, Codec, Element};
use serde_json::{Value, json};

use super::leaves::{Leaf, LeafContent};
use super::reader::DatasetReader;
use super::units::TARGET_CHUNK_BYTES;
use crate::error::Result;
use crate::libhdf5::json;
use crate::shards::choose_codec;
use crate::tiling::{self, SourceGrid};

/// A chunk of text or lists is made smaller until it holds no more than this, or has only one element.
pub(super) const MAX_CHUNK_PAYLOAD_BYTES: usize = 8 << 20;

/// Each time that a chunk holds too much, its number of elements is divided by this.
const SHRINK_FACTOR: u64 = 8;

/// A trial of the codecs reads at most this many chunks.
const MAX_TRIAL_CHUNKS: u64 = 4;

/// A trial reads no more than one of every so many chunks, so that a small dataset is not read twice over.
const CHUNKS_PER_TRIAL_CHUNK: u64 = 8;

/// If the source's chunks are larger than this, a trial reads only one.
const HUGE_CHUNK_BYTES: u64 = 8 * TARGET_CHUNK_BYTES;

/// The bytes of the NaN that Zarr writes as `"NaN"`, in float16, float32 and float64.
const USUAL_NANS: [&[u8]; 3] = [&[0, 0x7e], &[0, 0, 0xc0, 0x7f], &[0, 0, 0, 0, 0, 0, 0xf8, 0x7f]];

/// How the arrays that one dataset becomes are stored.
pub(super) struct DatasetSpecs {
    /// The chunk shape along the dataset's own axes, which all its arrays share except those of lists.
    pub(super) chunk_shape: Vec<u64>,
    /// The spec of each leaf.
    pub(super) arrays: Vec<ArraySpec>,
}

impl DatasetSpecs {
    /// Restores the specs of a dataset of numbers with `rank` axes from those of its arrays.
    pub(super) fn from_arrays(arrays: Vec<ArraySpec>, rank: usize) -> Self {
        Self { chunk_shape: arrays[0].chunk_shape[..rank].into(), arrays }
    }
}

/// The measured sizes of one leaf's texts or lists.
#[derive(Clone, Copy, Default)]
struct PayloadSizes {
    /// Whether any text is not UTF-8.
    is_binary: bool,
    longest_bytes: u64,
    total_bytes: u64,
}

impl PayloadSizes {
    fn add(&mut self, leaf: &Leaf, payload: &[u8]) {
        self.is_binary |= !leaf.is_list() && str::from_utf8(payload).is_err();
        self.longest_bytes = self.longest_bytes.max(payload.len() as u64);
        self.total_bytes += payload.len() as u64;
    }
}

impl DatasetReader<'_> {
    /// Decides how the dataset is stored. Without a `codec`, a trial picks one for each array.
    ///
    /// The result depends on nothing but the dataset and `codec`, so it is the same for every part of a pack.
    pub(super) fn choose_specs(&self, codec: Option<Codec>) -> Result<DatasetSpecs> {
        let mut chunk_shape = self.preferred_chunk_shape();
        let payload_sizes = loop {
            if let Some(sizes) = self.measure_payloads(&chunk_shape)? {
                break sizes;
            }
            let elements = chunk_shape.iter().product::<u64>() / SHRINK_FACTOR;
            chunk_shape = tiling::join_cells(&vec![1; self.dataset.shape.len()], &self.dataset.shape, elements);
        };
        let leaf_spec = |(leaf, sizes)| self.leaf_spec(leaf, sizes, &chunk_shape, codec.unwrap_or(Codec::Zstd));
        let arrays = self.leaves.arrays.iter().zip(payload_sizes).map(leaf_spec).collect();
        let mut specs = DatasetSpecs { chunk_shape, arrays };
        if codec.is_none() {
            self.choose_codecs(&mut specs)?;
        }
        Ok(specs)
    }

    /// Reads all the texts and lists, and returns their sizes for each leaf, or `None` if a chunk would hold too much.
    fn measure_payloads(&self, chunk_shape: &[u64]) -> Result<Option<Vec<PayloadSizes>>> {
        let mut all_sizes = vec![PayloadSizes::default(); self.leaves.arrays.len()];
        if self.leaves.are_all_numbers() {
            return Ok(Some(all_sizes));
        }
        let chunk_elements: u64 = chunk_shape.iter().product();
        let may_shrink = chunk_elements > 1 && self.dataset.datatype.is_indirect();
        for region in self.whole_unit().blocks(chunk_shape) {
            let block = if may_shrink {
                self.read_within(&region, MAX_CHUNK_PAYLOAD_BYTES)?
            } else {
                Some(self.read(&region)?)
            };
            let Some(block) = block else { return Ok(None) };
            for (leaf, sizes) in self.leaves.arrays.iter().zip(&mut all_sizes) {
                if leaf.is_numbers() {
                    continue;
                }
                for payload in self.payloads(leaf, &block, &region, &region.shape)? {
                    sizes.add(leaf, &payload);
                }
                // Binary texts are all padded to the length of the longest.
                let padded_bytes = sizes.longest_bytes * chunk_elements * leaf.items_per_element();
                if sizes.is_binary && may_shrink && padded_bytes > MAX_CHUNK_PAYLOAD_BYTES as u64 {
                    return Ok(None);
                }
            }
        }
        Ok(Some(all_sizes))
    }

    fn leaf_spec(&self, leaf: &Leaf, sizes: PayloadSizes, chunk_shape: &[u64], codec: Codec) -> ArraySpec {
        let mut element = leaf.element();
        let mut inner_shape = leaf.inner_shape.clone();
        match leaf.content {
            LeafContent::ListData(_) => {
                return list_spec(sizes.total_bytes / element.size_bytes() as u64, element, codec);
            }
            LeafContent::ListOffsets(_) => {
                let list_count: u64 = self.dataset.shape.iter().chain(&inner_shape).product();
                return list_spec(list_count + 1, element, codec);
            }
            LeafContent::Text(_) if sizes.is_binary => {
                element = Element::Number(DType::Uint8);
                inner_shape.push(sizes.longest_bytes);
            }
            LeafContent::Text(_) | LeafContent::Numbers(_) => {}
        }
        let fill = if leaf.is_numbers() {
            fill_value_json(element, &self.leaf_fill(leaf)[..element.size_bytes()])
        } else {
            element.zero()
        };
        let with_inner_axes = |outer: &[u64]| [outer, &inner_shape].concat();
        ArraySpec {
            shape: with_inner_axes(&self.dataset.shape),
            element,
            fill,
            shard_shape: with_inner_axes(&self.grid().shard_shape(chunk_shape)),
            chunk_shape: with_inner_axes(chunk_shape),
            codec,
            dimension_names: None,
        }
    }

    /// Sets each array's codec from a trial on a few of its chunks. Lists are not tried, and get the fastest codec.
    fn choose_codecs(&self, specs: &mut DatasetSpecs) -> Result<()> {
        let trial_chunks = self.trial_chunks(specs)?;
        for (number, spec) in specs.arrays.iter_mut().enumerate() {
            spec.codec = if self.leaves.arrays[number].is_list() {
                Codec::Lz4
            } else {
                let chunks: Vec<&[u8]> = trial_chunks[number].iter().map(Vec::as_slice).collect();
                choose_codec(&chunks, spec.element.size_bytes())
            };
        }
        Ok(())
    }

    /// For each leaf, its chunks at the [trial's regions](Self::trial_regions) that are not all fill. A list has none.
    pub(super) fn trial_chunks(&self, specs: &DatasetSpecs) -> Result<Vec<Vec<Vec<u8>>>> {
        let mut chunks_by_leaf = vec![Vec::new(); specs.arrays.len()];
        for region in self.trial_regions(specs) {
            let block = self.read(&region)?;
            for (number, leaf) in self.leaves.arrays.iter().enumerate() {
                if !leaf.is_list()
                    && let Some(bytes) = self.chunk_bytes(leaf, &specs.arrays[number], &block, &region)?
                {
                    chunks_by_leaf[number].push(bytes);
                }
            }
        }
        Ok(chunks_by_leaf)
    }

    /// The regions of a few chunks from all over the dataset or, if it is sparse, from one of its written regions.
    pub(super) fn trial_regions(&self, specs: &DatasetSpecs) -> Vec<Region> {
        let whole = Region::whole(&self.dataset.shape);
        let chunk_shape = &specs.chunk_shape;
        let count = if self.source_chunk_bytes() > HUGE_CHUNK_BYTES {
            1
        } else {
            (whole.cells(chunk_shape).len() / CHUNKS_PER_TRIAL_CHUNK).clamp(1, MAX_TRIAL_CHUNKS)
        };
        let sampled_region = match &self.written_regions {
            None => &whole,
            Some(written) if written.is_empty() => return Vec::new(),
            Some(written) => &written[written.len() / 2],
        };
        let whole_chunk = |part: Region| Region::cell(&part.cells(chunk_shape).start, chunk_shape).intersection(&whole);
        tiling::sample_cells(sampled_region, chunk_shape, count).map(whole_chunk).collect()
    }
}

/// The spec of a list's data or offsets, which is a one-dimensional array of `len` elements.
fn list_spec(len: u64, element: Element, codec: Codec) -> ArraySpec {
    let grid = SourceGrid { shape: &[len], chunk_shape: &[1], element_bytes: element.size_bytes() as u64 };
    let chunk_shape = grid.plain_chunk_shape();
    ArraySpec {
        shape: vec![len],
        element,
        fill: element.zero(),
        shard_shape: grid.shard_shape(&chunk_shape),
        chunk_shape,
        codec,
        dimension_names: None,
    }
}

/// The `fill_value` in Zarr's metadata for the element with these bytes.
fn fill_value_json(element: Element, bytes: &[u8]) -> Value {
    match element {
        _ if bytes.iter().all(|&byte| byte == 0) => element.zero(),
        Element::Number(dtype) => fill_number_json(dtype, bytes),
        Element::Complex(part) => bytes.chunks(part.size_bytes()).map(|bytes| fill_number_json(part, bytes)).collect(),
        Element::Text => element.zero(),
    }
}

/// An unusual NaN is written as its bits in hexadecimal, so that they are kept exactly.
fn fill_number_json(dtype: DType, bytes: &[u8]) -> Value {
    let value = json::number(dtype, bytes);
    if value == "NaN" && !USUAL_NANS.contains(&bytes) {
        let big_endian: Vec<u8> = bytes.iter().rev().copied().collect();
        return json!(format!("0x{}", hex::encode(big_endian)));
    }
    value
}

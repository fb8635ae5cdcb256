//! How a dataset is stored, and the units in which that is done.

use std::collections::BTreeMap;

use patchlens_compute::DType;
use patchlens_formats::Region;
use patchlens_formats::zarr::{ArraySpec, Codec, Element};
use serde_json::{Value, json};

use super::leaves::{Content, Leaf};
use super::reader::Reader;
use crate::Result;
use crate::libhdf5::json;
use crate::shards::trial;
use crate::tiling::{self, Grid};

/// Of each array. A compound's chunk is larger for each of its first few members.
const CHUNK_BYTES: u64 = 256 << 10;
const COUNTED_MEMBERS: usize = 16;

/// A chunk of text or lists is made smaller until it holds no more than this, or one element.
const MAX_VARYING_BYTES: usize = 8 << 20;

const TRIAL_CHUNKS: u64 = 4;

/// What a unit costs besides its values, when the work is divided.
const UNIT_BYTES: u64 = 16 << 10;

pub(crate) struct Form {
    /// Along the dataset's own axes.
    pub(crate) chunk_shape: Vec<u64>,
    /// For each leaf.
    pub(crate) specs: Vec<ArraySpec>,
}

/// What is written, or done again, as a whole: one shard of each array, or all of a dataset with text or lists.
pub(crate) struct Unit {
    pub(super) region: Region,
    /// As [`Reader::written`].
    pub(super) written: Option<Vec<Region>>,
    pub(super) cost_bytes: u64,
}

impl Form {
    /// Of a dataset of plain numbers with `rank` axes.
    pub(super) fn of(specs: Vec<ArraySpec>, rank: usize) -> Self {
        Self { chunk_shape: specs[0].chunk_shape[..rank].into(), specs }
    }
}

impl Unit {
    /// Of the elements that were written, less any text and lists that they stand for.
    pub(super) fn size_bytes(&self) -> u64 {
        self.cost_bytes - UNIT_BYTES
    }
}

/// What a leaf of text or lists holds.
#[derive(Clone, Copy, Default)]
struct Extent {
    is_binary: bool,
    longest_bytes: u64,
    total_bytes: u64,
}

impl Reader<'_> {
    fn grid<'a>(&'a self, ones: &'a [u64]) -> Grid<'a> {
        // The order of text and lists is that of the rows.
        let cell = self.dataset.chunk_shape.as_deref().filter(|_| !self.dataset.kind.is_indirect()).unwrap_or(ones);
        Grid { shape: &self.dataset.shape, cell, element_bytes: self.fill.len() as u64 }
    }

    fn ones(&self) -> Vec<u64> {
        vec![1; self.dataset.shape.len()]
    }

    fn chunk_shape(&self) -> Vec<u64> {
        self.grid(&self.ones()).mirrored_chunks(CHUNK_BYTES * self.leaves.arrays.len().min(COUNTED_MEMBERS) as u64)
    }

    /// The shape in which it is read, and about how much memory that takes.
    pub(super) fn blocks(&self, form: &Form, wave_bytes: u64) -> (Vec<u64>, u64) {
        if self.dataset.kind.is_indirect() {
            return (form.chunk_shape.clone(), 2 * MAX_VARYING_BYTES as u64);
        }
        let ones = self.ones();
        let shape = self.grid(&ones).blocks(&form.chunk_shape, wave_bytes);
        let size_bytes = self.grid(&ones).size_bytes(&shape);
        (shape, size_bytes)
    }

    /// The most that must be decoded at once.
    pub(super) fn source_chunk_bytes(&self) -> u64 {
        self.grid(&self.ones()).size_bytes(self.dataset.chunk_shape.as_deref().unwrap_or(&[]))
    }

    fn unit(&self, region: Region, written: Option<Vec<Region>>) -> Unit {
        let elements = written.as_ref().map_or(region.len(), |written| written.iter().map(Region::len).sum());
        Unit { region, written, cost_bytes: elements.saturating_mul(self.fill.len() as u64) + UNIT_BYTES }
    }

    pub(crate) fn whole(&self) -> Unit {
        self.unit(Region::whole(&self.dataset.shape), self.written.clone())
    }

    /// There is at least one.
    pub(super) fn units(&self) -> Vec<Unit> {
        let (whole, shard_shape) = (self.whole(), self.grid(&self.ones()).shards(&self.chunk_shape()));
        let units: Vec<Unit> = match &self.written {
            _ if !self.leaves.arrays.iter().all(Leaf::is_plain) => Vec::new(),
            None => whole.region.split(&shard_shape).map(|shard| self.unit(shard, None)).collect(),
            Some(written) => {
                let mut shards = BTreeMap::<_, Vec<Region>>::new();
                for part in written.iter().flat_map(|region| region.split(&shard_shape)) {
                    shards.entry(part.cells(&shard_shape).start).or_default().push(part);
                }
                let shard = |index: Vec<u64>| Region::cell(&index, &shard_shape).intersection(&whole.region);
                shards.into_iter().map(|(index, parts)| self.unit(shard(index), Some(parts))).collect()
            }
        };
        if units.is_empty() { vec![whole] } else { units }
    }

    /// Reads all the text and lists. `None` if a chunk of this shape would hold too much.
    fn measure(&self, chunk_shape: &[u64]) -> Result<Option<Vec<Extent>>> {
        let (leaves, len) = (&self.leaves.arrays, chunk_shape.iter().product::<u64>());
        let (mut extents, may_shrink) =
            (vec![Extent::default(); leaves.len()], len > 1 && self.dataset.kind.is_indirect());
        let blocks = Some(self.whole())
            .filter(|_| !leaves.iter().all(Leaf::is_plain))
            .into_iter()
            .flat_map(|unit| unit.blocks(chunk_shape));
        for region in blocks {
            let block =
                if may_shrink { self.read_within(&region, MAX_VARYING_BYTES)? } else { Some(self.read(&region)?) };
            let Some(block) = block else { return Ok(None) };
            for (leaf, extent) in leaves.iter().zip(&mut extents).filter(|(leaf, _)| !leaf.is_plain()) {
                for part in self.parts(leaf, &block, &region, &region.shape)? {
                    extent.is_binary |= !leaf.is_list() && str::from_utf8(&part).is_err();
                    extent.longest_bytes = extent.longest_bytes.max(part.len() as u64);
                    extent.total_bytes += part.len() as u64;
                }
                let padded_bytes = extent.longest_bytes * len * leaf.shape.iter().product::<u64>();
                if extent.is_binary && may_shrink && padded_bytes > MAX_VARYING_BYTES as u64 {
                    return Ok(None);
                }
            }
        }
        Ok(Some(extents))
    }

    /// It is the same for every part of a pack, as it depends on nothing but the dataset and `codec`.
    pub(crate) fn form(&self, codec: Option<Codec>) -> Result<Form> {
        let mut chunk_shape = self.chunk_shape();
        let extents = loop {
            match self.measure(&chunk_shape)? {
                Some(extents) => break extents,
                None => {
                    chunk_shape =
                        tiling::grown(&self.ones(), &self.dataset.shape, chunk_shape.iter().product::<u64>() / 8)
                }
            }
        };
        let spec = |(leaf, extent)| self.spec(leaf, extent, &chunk_shape, codec.unwrap_or(Codec::Zstd));
        let mut form = Form { specs: self.leaves.arrays.iter().zip(extents).map(spec).collect(), chunk_shape };
        if codec.is_none() {
            let tried = self.tried(&form)?;
            for ((leaf, spec), chunks) in self.leaves.arrays.iter().zip(&mut form.specs).zip(tried) {
                let chunks = Vec::from_iter(chunks.iter().map(Vec::as_slice));
                spec.codec = if leaf.is_list() { Codec::Lz4 } else { trial(&chunks, spec.element.size_bytes()) };
            }
        }
        Ok(form)
    }

    /// For each leaf other than a list's, a few of its chunks, less those that are all fill.
    fn tried(&self, form: &Form) -> Result<Vec<Vec<Vec<u8>>>> {
        let mut chunks = vec![Vec::new(); form.specs.len()];
        for region in self.trial_regions(form) {
            let block = self.read(&region)?;
            for ((leaf, spec), chunks) in
                self.leaves.arrays.iter().zip(&form.specs).zip(&mut chunks).filter(|((leaf, _), _)| !leaf.is_list())
            {
                chunks.extend(self.chunk(leaf, spec, &block, &region)?);
            }
        }
        Ok(chunks)
    }

    fn trial_regions(&self, form: &Form) -> Vec<Region> {
        let whole = Region::whole(&self.dataset.shape);
        // A small dataset would be read twice over, and so would a huge chunk.
        let count = (whole.cells(&form.chunk_shape).len() / 8).clamp(1, TRIAL_CHUNKS);
        let count = if self.source_chunk_bytes() > 8 * CHUNK_BYTES { 1 } else { count };
        let within = self.written.as_ref().map_or(Some(&whole), |written| written.get(written.len() / 2));
        let cells = within.into_iter().flat_map(|region| tiling::spread(region, &form.chunk_shape, count));
        cells
            .map(|part| Region::cell(&part.cells(&form.chunk_shape).start, &form.chunk_shape).intersection(&whole))
            .collect()
    }

    /// The bytes that would be stored.
    pub(super) fn estimate(&self, codec: Option<Codec>) -> Result<f64> {
        let form = self.form(codec)?;
        let tried_elements: u64 = self.trial_regions(&form).iter().map(Region::len).sum();
        let scale = self.whole().size_bytes() as f64 / (tried_elements.max(1) * self.fill.len() as u64) as f64;
        let size = |((leaf, spec), chunks): ((&Leaf, &ArraySpec), Vec<Vec<u8>>)| match leaf.is_list() {
            true => (spec.shape[0] * spec.element.size_bytes() as u64) as f64,
            false => {
                scale
                    * chunks
                        .into_iter()
                        .map(|bytes| spec.codec.encode(bytes, spec.element.size_bytes()).len())
                        .sum::<usize>() as f64
            }
        };
        Ok(self.leaves.arrays.iter().zip(&form.specs).zip(self.tried(&form)?).map(size).sum())
    }

    fn spec(&self, leaf: &Leaf, extent: Extent, chunk_shape: &[u64], codec: Codec) -> ArraySpec {
        let (mut element, mut inner) = (leaf.element(), leaf.shape.clone());
        if extent.is_binary {
            element = Element::Number(DType::Uint8);
            inner.push(extent.longest_bytes);
        }
        let list_len = match leaf.content {
            Content::Data(_) => Some(extent.total_bytes / element.size_bytes() as u64),
            Content::Offsets(_) => Some(self.dataset.shape.iter().chain(&inner).product::<u64>() + 1),
            _ => None,
        };
        let [shape, shard_shape, chunk_shape] = match list_len {
            Some(len) => {
                let grid = Grid { shape: &[len], cell: &[1], element_bytes: element.size_bytes() as u64 };
                [vec![len], grid.shards(&grid.plain_chunks()), grid.plain_chunks()]
            }
            None => [&self.dataset.shape[..], &self.grid(&self.ones()).shards(chunk_shape), chunk_shape]
                .map(|outer| [outer, &inner].concat()),
        };
        let fill = if leaf.is_plain() {
            fill_value(element, &self.blank(leaf)[..element.size_bytes()])
        } else {
            element.zero()
        };
        ArraySpec { shape, element, fill, shard_shape, chunk_shape, codec, dimension_names: None }
    }
}

fn fill_value(element: Element, bytes: &[u8]) -> Value {
    const USUAL_NANS: [&[u8]; 3] = [&[0, 0x7e], &[0, 0, 0xc0, 0x7f], &[0, 0, 0, 0, 0, 0, 0xf8, 0x7f]];
    let number = |dtype: DType, bytes: &[u8]| match json::number(dtype, bytes) {
        value if value == "NaN" && !USUAL_NANS.contains(&bytes) => {
            json!(format!("0x{}", hex::encode(Vec::from_iter(bytes.iter().rev().copied()))))
        }
        value => value,
    };
    match element {
        _ if bytes.iter().all(|&byte| byte == 0) => element.zero(),
        Element::Number(dtype) => number(dtype, bytes),
        Element::Complex(part) => bytes.chunks(part.size_bytes()).map(|bytes| number(part, bytes)).collect(),
        Element::Text => element.zero(),
    }
}

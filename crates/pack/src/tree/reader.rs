//! A dataset's values, cut into the chunks of the arrays that it becomes.

use std::collections::BTreeSet;
use std::sync::Arc;

use patchlens_compute::strided::{self, Layout};
use patchlens_formats::zarr::{ArraySpec, Element};
use patchlens_formats::{Array, Error as FormatError, Read, Region, Selection};
use rayon::prelude::*;

use super::form::{Form, Unit};
use super::leaves::{Content, Leaf, Leaves};
use super::walk::Walk;
use crate::libhdf5::{Dataset, Decoder, Kind, Values};
use crate::samples::load_in_parallel;
use crate::shards::in_waves;
use crate::{Error, Result};

/// A text or a list must fit in a chunk, with room to spare.
const MAX_PART_BYTES: usize = 1 << 30;

pub(crate) struct Reader<'a> {
    walk: &'a Walk,
    place: String,
    pub(super) dataset: Arc<Dataset>,
    pub(super) leaves: Leaves,
    /// If it is plain numbers.
    array: Option<Arc<dyn Array>>,
    /// Each element of a chunk that is not stored, as it is read.
    pub(super) fill: Vec<u8>,
    /// Boxes outside which there is only `fill`. `None` is everywhere.
    pub(super) written: Option<Vec<Region>>,
}

/// A chunk that is not all fill, before it is compressed.
pub(crate) struct Chunk {
    pub(crate) leaf: usize,
    pub(crate) index: Vec<u64>,
    pub(crate) bytes: Vec<u8>,
}

/// The elements of a box.
pub(super) struct Block {
    region: Region,
    numbers: Option<patchlens_compute::Tensor>,
    values: Values,
}

impl<'a> Reader<'a> {
    pub(super) fn open(walk: &'a Walk, object: usize, decoder: Decoder) -> Result<Self> {
        let place = walk.place(walk.objects[object].names[0], "");
        let refused = |cause| FormatError::unsupported(&place, cause);
        let dataset = Arc::new(walk.open(object).and_then(Dataset::open).map_err(refused)?);
        let leaves = Leaves::of(&dataset.kind, &dataset.shape).map_err(refused)?;
        let array = dataset.kind.dtype().is_ok().then(|| dataset.array(place.clone(), decoder)).transpose()?;

        // Zarr has one fill value for all of an array, and ours for text is empty.
        let (own_fill, mut fill) = (dataset.fill().map_err(refused)?, vec![0; dataset.kind.size_bytes()]);
        for (leaf, own) in
            leaves.arrays.iter().filter(|leaf| leaf.is_plain()).flat_map(|leaf| Some(leaf).zip(own_fill.as_ref()))
        {
            let item = &own[leaf.runs[0].start..][..leaf.item_bytes()];
            leaf.runs
                .iter()
                .for_each(|run| fill[run.clone()].chunks_mut(item.len()).for_each(|place| place.copy_from_slice(item)));
        }
        let may_skip = own_fill.as_ref() == Some(&fill) && !leaves.arrays.iter().any(Leaf::is_list);
        let written = if may_skip { dataset.written().map_err(refused)? } else { None };
        Ok(Self { walk, place, dataset, leaves, array, fill, written })
    }

    pub(super) fn refusal(&self, cause: impl std::fmt::Display) -> Error {
        FormatError::unsupported(&self.place, cause).into()
    }

    /// `None` if its text and lists take more than `room_bytes`.
    pub(super) fn read_within(&self, region: &Region, room_bytes: usize) -> Result<Option<Block>> {
        let mut block = Block { region: region.clone(), numbers: None, values: Values::default() };
        match &self.array {
            Some(array) => block.numbers = Some(load_in_parallel(&Read::plan(&**array, &Selection::of(region))?)?),
            None => match self.dataset.read_within(region, room_bytes).map_err(|cause| self.refusal(cause))? {
                Some(values) => block.values = values,
                None => return Ok(None),
            },
        }
        Ok(Some(block))
    }

    pub(super) fn read(&self, region: &Region) -> Result<Block> {
        self.read_within(region, MAX_PART_BYTES)?
            .ok_or_else(|| self.refusal("a text or a list is past the limit of 1 GiB"))
    }

    /// A leaf's items for a box of `shape` that starts with `part`, and is the fill value beyond it.
    fn items(&self, leaf: &Leaf, block: &Block, part: &Region, shape: &[u64]) -> Vec<u8> {
        let in_bytes = |shape: &[u64], element_bytes: usize| {
            Layout::row_major(&[Region::whole(shape).shape_usize(), vec![element_bytes]].concat())
        };
        let (source, len) = (
            block.numbers.as_ref().map_or(&block.values.bytes[..], |numbers| numbers.bytes()),
            Region::whole(shape).len(),
        );
        let from = in_bytes(&block.region.shape, self.fill.len()).at(part.offset_in(&block.region).chain([0]));
        let (mut to, mut items) = (in_bytes(shape, leaf.size_bytes()), self.blank(leaf).repeat(len as usize));
        for run in &leaf.runs {
            let from = Layout { offset: from.offset + run.start, strides: from.strides.clone() };
            strided::copy(1, &[part.shape_usize(), vec![run.len()]].concat(), (source, &from), (&mut items, &to));
            to.offset += run.len();
        }
        items
    }

    /// A leaf's part of the fill value.
    pub(super) fn blank(&self, leaf: &Leaf) -> Vec<u8> {
        leaf.runs.iter().flat_map(|run| &self.fill[run.clone()]).copied().collect()
    }

    /// What each of a leaf's items stands for, if they are text, references or lists.
    pub(super) fn parts(&self, leaf: &Leaf, block: &Block, part: &Region, shape: &[u64]) -> Result<Vec<Vec<u8>>> {
        let meaning = |item: &[u8]| match &leaf.content {
            Content::Text(Kind::Reference) => {
                let reference = item.first_chunk().map_or(0, |bytes| u64::from_ne_bytes(*bytes));
                self.walk
                    .referent(&self.dataset.object, reference)
                    .map(String::into_bytes)
                    .map_err(|cause| self.refusal(cause))
            }
            Content::Text(kind) => Ok(block.values.text(kind, item).into()),
            _ => Ok(block.values.part(item).into()),
        };
        self.items(leaf, block, part, shape).chunks(leaf.item_bytes()).map(meaning).collect()
    }

    /// A leaf's chunk at `part`, unless it is all fill.
    pub(super) fn chunk(&self, leaf: &Leaf, spec: &ArraySpec, block: &Block, part: &Region) -> Result<Option<Vec<u8>>> {
        let shape = &spec.chunk_shape[..part.shape.len()];
        if leaf.is_plain() {
            let (items, blank) = (self.items(leaf, block, part, shape), self.blank(leaf));
            // Bytes that are the same one element further on are one element over and over.
            let is_blank = items.starts_with(&blank) && items[blank.len()..] == items[..items.len() - blank.len()];
            return Ok((!is_blank).then_some(items));
        }
        let (texts, mut bytes) = (self.parts(leaf, block, part, shape)?, Vec::new());
        if spec.element == Element::Text {
            bytes.extend((texts.len() as u32).to_le_bytes());
        }
        for text in &texts {
            let width = spec.chunk_shape.last().map_or(0, |&width| width as usize);
            match spec.element {
                Element::Text => bytes.extend((text.len() as u32).to_le_bytes().iter().chain(text)),
                _ if text.len() > width => return Err(self.refusal("it changed while it was read")),
                _ => bytes.extend(text.iter().chain(std::iter::repeat(&0)).take(width)),
            }
        }
        Ok(texts.iter().any(|text| !text.is_empty()).then_some(bytes))
    }

    /// Its numbers, if a chunk of them can be read alone with nothing decoded twice, and is zeros beyond the edge.
    fn by_chunk(&self, form: &Form) -> Option<&dyn Array> {
        let mut axes = self.dataset.chunk_shape.iter().flatten().zip(&form.chunk_shape).zip(&self.dataset.shape);
        let is_aligned = axes.all(|((cell, chunk), len)| chunk.is_multiple_of(*cell) || chunk >= len);
        self.array.as_deref().filter(|_| is_aligned && !self.dataset.is_virtual() && strided::is_zero(&self.fill))
    }

    /// Calls `prepare` with each of a unit's chunks, on every core, and then `using` with the results in order
    /// and the bytes that they were read from.
    pub(crate) fn each_chunk<T: Send>(
        &self,
        form: &Form,
        unit: &Unit,
        wave_bytes: u64,
        prepare: impl Fn(Chunk) -> Result<T> + Sync,
        mut using: impl FnMut(Vec<T>, u64) -> Result<()> + Send,
    ) -> Result<()> {
        let (block_shape, block_bytes) = self.blocks(form, wave_bytes);
        let leaves = || self.leaves.arrays.iter().zip(&form.specs).enumerate();
        let cut = |region: &Region| {
            let (parts, size_bytes) =
                (Vec::from_iter(region.split(&form.chunk_shape)), region.len() * self.fill.len() as u64);
            if let Some(array) = self.by_chunk(form) {
                let chunk = |part: &Region| {
                    let (index, mut bytes) =
                        (part.cells(&form.chunk_shape).start, vec![0; form.specs[0].chunk_bytes()]);
                    Read::plan(array, &Selection::of(&Region::cell(&index, &form.chunk_shape)))?
                        .load_into(&mut bytes)?;
                    (!strided::is_zero(&bytes)).then(|| prepare(Chunk { leaf: 0, index, bytes })).transpose()
                };
                let chunks = parts.par_iter().map(chunk).collect::<Result<Vec<_>>>()?;
                return Ok((Vec::from_iter(chunks.into_iter().flatten()), Vec::new(), size_bytes));
            }
            let block = self.read(region)?;
            let places = Vec::from_iter(
                parts
                    .iter()
                    .flat_map(|part| leaves().filter(|(_, (leaf, _))| !leaf.is_list()).map(move |leaf| (part, leaf))),
            );
            let chunk = |&(part, (number, (leaf, spec))): &(&Region, (usize, (&Leaf, &ArraySpec)))| {
                let mut index = part.cells(&form.chunk_shape).start;
                index.resize(spec.shape.len(), 0);
                self.chunk(leaf, spec, &block, part)?
                    .map(|bytes| prepare(Chunk { leaf: number, index, bytes }))
                    .transpose()
            };
            let chunks = places.par_iter().map(chunk).collect::<Result<Vec<_>>>()?;
            let lists = leaves().filter(|(_, (leaf, _))| leaf.is_list());
            let lists = lists.map(|(number, (leaf, _))| Ok((number, self.parts(leaf, &block, region, &region.shape)?)));
            Ok((Vec::from_iter(chunks.into_iter().flatten()), lists.collect::<Result<Vec<_>>>()?, size_bytes))
        };

        let mut tails = Vec::from_iter(leaves().map(|(number, (leaf, spec))| Tail::new(number, leaf, spec)));
        let blocks = unit.blocks(&block_shape);
        in_waves(blocks, wave_bytes / block_bytes, cut, |(mut prepared, lists, size_bytes)| {
            for (number, lists) in lists {
                for chunk in tails[number].extend(&self.leaves.arrays[number], &lists) {
                    prepared.push(prepare(chunk)?);
                }
            }
            using(prepared, size_bytes)
        })?;
        let rest = tails.iter_mut().zip(&self.leaves.arrays).filter(|(_, leaf)| leaf.is_list());
        using(rest.flat_map(|(tail, _)| tail.finish()).map(&prepare).collect::<Result<_>>()?, 0)
    }
}

impl Unit {
    /// In row-major order.
    pub(super) fn blocks(&self, shape: &[u64]) -> Box<dyn Iterator<Item = Region> + Send> {
        let Some(written) = &self.written else { return Box::new(self.region.split(shape)) };
        let cells: BTreeSet<Vec<u64>> = written.iter().flat_map(|region| region.cells(shape).indices()).collect();
        let (region, shape) = (self.region.clone(), shape.to_vec());
        Box::new(cells.into_iter().map(move |index| Region::cell(&index, &shape).intersection(&region)))
    }
}

/// What a list's array has that does not fill a chunk yet.
struct Tail {
    leaf: usize,
    chunk_bytes: usize,
    bytes: Vec<u8>,
    chunks: u64,
    /// Of the lists so far.
    elements: u64,
}

impl Tail {
    fn new(number: usize, leaf: &Leaf, spec: &ArraySpec) -> Self {
        let bytes = if let Content::Offsets(_) = leaf.content { 0u64.to_le_bytes().into() } else { Vec::new() };
        Self { leaf: number, chunk_bytes: spec.chunk_bytes(), bytes, chunks: 0, elements: 0 }
    }

    fn extend(&mut self, leaf: &Leaf, lists: &[Vec<u8>]) -> Vec<Chunk> {
        for list in lists {
            if let Content::Offsets(element) = leaf.content {
                self.elements += (list.len() / element.size_bytes()) as u64;
                self.bytes.extend(self.elements.to_le_bytes());
            } else {
                self.bytes.extend(list);
            }
        }
        let whole = (self.chunks..)
            .zip(self.bytes.chunks_exact(self.chunk_bytes))
            .filter(|(_, bytes)| !strided::is_zero(bytes));
        let chunks =
            whole.map(|(index, bytes)| Chunk { leaf: self.leaf, index: vec![index], bytes: bytes.into() }).collect();
        self.chunks += (self.bytes.len() / self.chunk_bytes) as u64;
        self.bytes.drain(..self.bytes.len() / self.chunk_bytes * self.chunk_bytes);
        chunks
    }

    fn finish(&mut self) -> Option<Chunk> {
        self.bytes.resize(self.chunk_bytes, 0);
        let bytes = std::mem::take(&mut self.bytes);
        (!strided::is_zero(&bytes)).then(|| Chunk { leaf: self.leaf, index: vec![self.chunks], bytes })
    }
}

//! Reads boxes of an HDF5 dataset, and takes the bytes of each leaf's chunks out of them.
//!
//! A *leaf* is one of the Zarr arrays that the dataset becomes, such as one member of a compound. Its *items* are the
//! values that it takes from each of the dataset's elements.

use std::sync::Arc;

use patchlens_compute::Tensor;
use patchlens_compute::strided::{self, Layout};
use patchlens_formats::zarr::{ArraySpec, Element};
use patchlens_formats::{Array, ArrayRead, Error as FormatError, Region, Selection, watching_for_outages};

use super::hierarchy::Hierarchy;
use super::leaves::{Leaf, LeafContent, Leaves};
use crate::error::{Error, Result};
use crate::libhdf5::{Dataset, Datatype, Decoder, Values};
use crate::parallel::load_in_parallel;
use crate::tiling::SourceGrid;

/// A text or a list must fit in a chunk, with room to spare.
const MAX_PAYLOAD_BYTES: usize = 1 << 30;

/// An open dataset of a file that is being mirrored or compared.
pub(super) struct DatasetReader<'a> {
    hierarchy: &'a Hierarchy,
    /// What messages call the dataset.
    pub(super) display_path: String,
    pub(super) dataset: Arc<Dataset>,
    pub(super) leaves: Leaves,
    /// The dataset as an array, if its elements are single numbers. That is the fast way to read it.
    pub(super) numbers: Option<Arc<dyn Array>>,
    /// The element that the store has wherever it has no chunk, in the form in which elements are read.
    pub(super) fill: Vec<u8>,
    /// Boxes outside which every element is `fill`, or `None` if all of the dataset must be read.
    pub(super) written_regions: Option<Vec<Region>>,
    /// The chunk shape from which the store's is derived: the source's, or all ones if that is to be ignored.
    guiding_chunk_shape: Vec<u64>,
}

/// A box of the dataset that has been read.
pub(super) struct Block {
    region: Region,
    /// The elements, if they were read through [`DatasetReader::numbers`]. `values` is then empty.
    numbers: Option<Tensor>,
    values: Values,
}

impl Block {
    fn bytes(&self) -> &[u8] {
        self.numbers.as_ref().map_or(&self.values.bytes, Tensor::bytes)
    }
}

impl<'a> DatasetReader<'a> {
    /// Opens the dataset with the number `object`. It fails if metadata shows that the dataset cannot be kept.
    pub(super) fn open(hierarchy: &'a Hierarchy, object: usize, decoder: Decoder) -> Result<Self> {
        let display_path = hierarchy.display_path(hierarchy.objects[object].names[0]);
        let unsupported = |cause| FormatError::unsupported(&display_path, cause);
        let dataset = Arc::new(hierarchy.open(object).and_then(Dataset::open).map_err(unsupported)?);
        let leaves = Leaves::of(&dataset.datatype, &dataset.shape).map_err(unsupported)?;
        let is_numbers = dataset.datatype.dtype().is_ok();
        let numbers = if is_numbers { Some(dataset.array(display_path.clone(), decoder)?) } else { None };

        let source_fill = dataset.fill_value().map_err(unsupported)?;
        let fill = match &source_fill {
            Some(source_fill) => storable_fill(source_fill, &leaves),
            None => vec![0; dataset.datatype.size_bytes()],
        };
        // A list's offsets need every element, written or not.
        let may_skip_unwritten = source_fill.as_ref() == Some(&fill) && !leaves.arrays.iter().any(Leaf::is_list);
        let written_regions = if may_skip_unwritten { dataset.written_regions().map_err(unsupported)? } else { None };

        // Text and lists are stored in the order of the rows, however the source has chunked them.
        let guiding_chunk_shape = match &dataset.chunk_shape {
            Some(chunk_shape) if !dataset.datatype.is_indirect() => chunk_shape.clone(),
            _ => vec![1; dataset.shape.len()],
        };
        Ok(Self { hierarchy, display_path, dataset, leaves, numbers, fill, written_regions, guiding_chunk_shape })
    }

    /// The size of one of the dataset's elements as it is read.
    pub(super) fn element_bytes(&self) -> u64 {
        self.fill.len() as u64
    }

    /// The grid from which the shapes of the stored chunks, shards and blocks are chosen.
    pub(super) fn grid(&self) -> SourceGrid<'_> {
        let element_bytes = self.element_bytes();
        SourceGrid { shape: &self.dataset.shape, chunk_shape: &self.guiding_chunk_shape, element_bytes }
    }

    /// The size of one of the source's chunks, which is the most that must be decoded at once.
    pub(super) fn source_chunk_bytes(&self) -> u64 {
        self.grid().size_bytes(self.dataset.chunk_shape.as_deref().unwrap_or(&[]))
    }

    fn unsupported(&self, cause: &str) -> Error {
        FormatError::unsupported(&self.display_path, cause).into()
    }

    /// Reads a region, or returns `None` if its texts and lists take more than `limit_bytes`.
    pub(super) fn read_within(&self, region: &Region, limit_bytes: usize) -> Result<Option<Block>> {
        if let Some(array) = &self.numbers {
            let numbers = load_in_parallel(&ArrayRead::plan(&**array, &Selection::of(region))?)?;
            return Ok(Some(Block { region: region.clone(), numbers: Some(numbers), values: Values::default() }));
        }
        let read = || self.dataset.read_within(region, limit_bytes).map_err(|cause| self.unsupported(&cause));
        let values = watching_for_outages(read)?;
        Ok(values.map(|values| Block { region: region.clone(), numbers: None, values }))
    }

    pub(super) fn read(&self, region: &Region) -> Result<Block> {
        let block = self.read_within(region, MAX_PAYLOAD_BYTES)?;
        block.ok_or_else(|| self.unsupported("a text or a list is past the limit of 1 GiB"))
    }

    /// A leaf's bytes within the fill value.
    pub(super) fn leaf_fill(&self, leaf: &Leaf) -> Vec<u8> {
        leaf.byte_ranges.iter().flat_map(|range| &self.fill[range.clone()]).copied().collect()
    }

    /// Gathers a leaf's items from `part` of a block into a box of `padded_shape`, which has the fill value beyond
    /// them.
    fn items(&self, leaf: &Leaf, block: &Block, part: &Region, padded_shape: &[u64]) -> Vec<u8> {
        // The bytes of an element count as one more axis, so that some of them can be copied from each element.
        let byte_layout = |shape: &[u64], element_bytes: usize| {
            Layout::row_major(&[Region::whole(shape).shape_usize(), vec![element_bytes]].concat())
        };
        let part_layout =
            byte_layout(&block.region.shape, self.fill.len()).at(part.offset_in(&block.region).chain([0]));
        let mut items = self.leaf_fill(leaf).repeat(Region::whole(padded_shape).len() as usize);
        let mut to = byte_layout(padded_shape, leaf.bytes_per_element());
        for range in &leaf.byte_ranges {
            let from = Layout { offset: part_layout.offset + range.start, strides: part_layout.strides.clone() };
            let copied_shape = [part.shape_usize(), vec![range.len()]].concat();
            strided::copy(1, &copied_shape, (block.bytes(), &from), (&mut items, &to));
            to.offset += range.len();
        }
        items
    }

    /// For a leaf of text, references or lists, the bytes that each of its [items](Self::items) refers to.
    pub(super) fn payloads(
        &self,
        leaf: &Leaf,
        block: &Block,
        part: &Region,
        padded_shape: &[u64],
    ) -> Result<Vec<Vec<u8>>> {
        let payload = |item: &[u8]| match &leaf.content {
            LeafContent::Text(Datatype::Reference) => {
                let reference = item.first_chunk().map_or(0, |bytes| u64::from_ne_bytes(*bytes));
                let path = self.hierarchy.reference_path(&self.dataset.object, reference);
                path.map(String::into_bytes).map_err(|cause| self.unsupported(&cause))
            }
            LeafContent::Text(datatype) => Ok(block.values.text(datatype, item).into()),
            _ => Ok(block.values.payload(item).into()),
        };
        self.items(leaf, block, part, padded_shape).chunks(leaf.item_bytes()).map(payload).collect()
    }

    /// The uncompressed bytes of the chunk at `part` of a leaf of numbers or text, or `None` if it is all fill.
    pub(super) fn chunk_bytes(
        &self,
        leaf: &Leaf,
        spec: &ArraySpec,
        block: &Block,
        part: &Region,
    ) -> Result<Option<Vec<u8>>> {
        let padded_shape = &spec.chunk_shape[..part.shape.len()];
        if leaf.is_numbers() {
            let items = self.items(leaf, block, part, padded_shape);
            return Ok(if is_repetition_of(&items, &self.leaf_fill(leaf)) { None } else { Some(items) });
        }
        let texts = self.payloads(leaf, block, part, padded_shape)?;
        if texts.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        if spec.element == Element::Text {
            return Ok(Some(length_prefixed(&texts)));
        }
        // Text that is not UTF-8 is stored as bytes, along a last axis that is as long as the longest text.
        let width = spec.chunk_shape.last().map_or(0, |&width| width as usize);
        if texts.iter().any(|text| text.len() > width) {
            return Err(self.unsupported("it changed while it was read"));
        }
        Ok(Some(zero_padded(&texts, width)))
    }
}

/// The source's fill value as nearly as the store can have it.
///
/// Zarr has one fill value for all of an array, so each leaf of numbers repeats its first item. Text is always empty.
fn storable_fill(source_fill: &[u8], leaves: &Leaves) -> Vec<u8> {
    let mut fill = vec![0; source_fill.len()];
    for leaf in leaves.arrays.iter().filter(|leaf| leaf.is_numbers()) {
        let first_item = &source_fill[leaf.byte_ranges[0].start..][..leaf.item_bytes()];
        for range in &leaf.byte_ranges {
            for item in fill[range.clone()].chunks_mut(first_item.len()) {
                item.copy_from_slice(first_item);
            }
        }
    }
    fill
}

/// Whether `bytes` consists of repeats of `element`. That holds if it starts with `element` and equals itself shifted
/// by one element.
fn is_repetition_of(bytes: &[u8], element: &[u8]) -> bool {
    bytes.starts_with(element) && bytes[element.len()..] == bytes[..bytes.len() - element.len()]
}

/// Zarr's encoding of texts of varying length: their count, and then each one's length and bytes.
fn length_prefixed(texts: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = Vec::from((texts.len() as u32).to_le_bytes());
    for text in texts {
        bytes.extend((text.len() as u32).to_le_bytes());
        bytes.extend(text);
    }
    bytes
}

/// The texts end to end, each padded with zeros to `width`.
fn zero_padded(texts: &[Vec<u8>], width: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    for text in texts {
        bytes.extend(text);
        bytes.resize(bytes.len() + width - text.len(), 0);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_stored_with_their_lengths_or_padded() {
        let texts = [b"ab".to_vec(), Vec::new()];
        assert_eq!(length_prefixed(&texts), b"\x02\0\0\0\x02\0\0\0ab\0\0\0\0");
        assert_eq!(zero_padded(&texts, 3), b"ab\0\0\0\0");
    }

    #[test]
    fn a_chunk_is_fill_only_if_every_element_is() {
        assert!(is_repetition_of(&[1, 2, 1, 2, 1, 2], &[1, 2]));
        assert!(!is_repetition_of(&[1, 2, 1, 2, 1, 3], &[1, 2]));
        assert!(!is_repetition_of(&[3, 3, 3, 3], &[1, 2]));
    }
}

//! Reading HDF5 datasets that do not hold plain numbers, an element at a time: texts and encoded images as their bytes,
//! and any other type as text for the cells of a table.

use std::sync::{Arc, Mutex};

use patchlens_compute::Tensor;

use super::dataset::Dataset;
use super::datatype::{Class, Datatype, Padding};
use super::file::ReaderFile;
use super::formatting::ElementFormatter;
use super::heap::HeapCache;
use super::locate;
use crate::lock::lock;
use crate::{Array, Blob, DiskLayout, Region, Result, StringArray, TextCells, read_region};

/// Neighbouring elements are read together as a block of up to this size, or of one chunk if that is larger.
const BLOCK_BYTES: u64 = 64 << 10;

/// A dataset whose elements are read as the bytes that are stored for them.
struct RawElements {
    file: ReaderFile,
    path: String,
    datatype: Datatype,
    /// The bytes of an element that was never written, unless they are all zero.
    fill: Option<Vec<u8>>,
    /// The dataset as uint8, with one more axis for the bytes of each element.
    bytes: Arc<dyn Array>,
    last_block: Mutex<Option<Block>>,
    heaps: HeapCache,
}

/// A region of [`RawElements::bytes`] that has been read.
struct Block {
    region: Region,
    bytes: Tensor,
}

impl RawElements {
    fn open(file: ReaderFile, path: &str, dataset: Dataset) -> Result<Self> {
        let located = file.with_error_context(path, || locate::raw_bytes(&file, &dataset))?;
        let bytes = located.storage.into_array(file.display_path(path), file.blob.clone(), located.info)?;
        let fill = file.with_error_context(path, || dataset.fill_value(&file))?;
        Ok(Self {
            file,
            path: path.to_owned(),
            datatype: dataset.datatype,
            fill,
            bytes,
            last_block: Mutex::default(),
            heaps: HeapCache::default(),
        })
    }

    /// The number of the dataset's own axes.
    fn rank(&self) -> usize {
        self.bytes.info().shape.len() - 1
    }

    fn shape(&self) -> &[u64] {
        &self.bytes.info().shape[..self.rank()]
    }

    fn element_bytes(&self) -> u64 {
        self.bytes.info().shape[self.rank()]
    }

    /// The bytes that are stored for the element at `index`.
    fn read(&self, index: &[u64]) -> Result<Vec<u8>> {
        let mut element = Region::element(index.to_vec());
        element.start.push(0);
        element.shape.push(self.element_bytes());
        if let Some(fill) = &self.fill
            && self.bytes.plan(&element)?.is_empty()
        {
            return Ok(fill.clone());
        }

        let mut last_block = lock(&self.last_block);
        let block = match last_block.take().filter(|block| !block.region.intersection(&element).is_empty()) {
            Some(block) => block,
            None => self.read_block_around(&element)?,
        };
        let coordinates = element.offset_in(&block.region).zip(block.region.shape_usize());
        // The element's row-major offset within the block.
        let start = coordinates.fold(0, |start, (coordinate, len)| start * len + coordinate);
        let bytes = block.bytes.bytes()[start..][..self.element_bytes() as usize].to_vec();
        *last_block = Some(block);
        Ok(bytes)
    }

    /// Reads the chunk that holds `element`, and as many of its neighbours along the last axis as make a block.
    fn read_block_around(&self, element: &Region) -> Result<Block> {
        let info = self.bytes.info();
        let mut block_shape = info.chunk_shape[..self.rank()].to_vec();
        if let Some(len) = block_shape.last_mut() {
            *len *= (BLOCK_BYTES / self.element_bytes() / *len).max(1);
        }
        block_shape.push(self.element_bytes());
        let whole_block = Region::cell(&element.cells(&block_shape).start, &block_shape);
        let region = whole_block.intersection(&Region::whole(&info.shape));
        Ok(Block { bytes: read_region(&*self.bytes, &region)?, region })
    }

    /// Reads a variable-length element from the file's global heap. `reference` is what the dataset stores for it.
    fn follow_reference(&self, reference: &[u8]) -> Result<Vec<u8>> {
        self.file.with_error_context(&self.path, || self.heaps.read_list(&self.file.space, reference, 1))
    }

    /// The text of the element at `index`. If the index has one more axis than the dataset, its last coordinate picks a
    /// field of the record.
    fn text_at(&self, index: &[u64]) -> Result<String> {
        let (element_index, field_index) = index.split_at(self.rank());
        let element = self.read(element_index)?;
        let formatter = ElementFormatter::new(&self.file.space, &self.heaps);
        self.file.with_error_context(&self.path, || match (field_index, &self.datatype.class) {
            (&[field_number], Class::Compound(fields)) => {
                formatter.format_field(&fields[field_number as usize], &element)
            }
            _ => formatter.format(&self.datatype, &element),
        })
    }
}

/// Where a dataset of byte strings keeps each string.
#[derive(Clone, Copy)]
enum StringStorage {
    InElement(Padding),
    InHeap,
}

/// `None` unless `datatype` is text, opaque data or lists of bytes.
fn string_storage(datatype: &Datatype) -> Option<StringStorage> {
    match &datatype.class {
        Class::Text => Some(StringStorage::InHeap),
        Class::List(item) if item.size_bytes == 1 && matches!(item.class, Class::Number(_)) => {
            Some(StringStorage::InHeap)
        }
        Class::FixedText(padding) => Some(StringStorage::InElement(*padding)),
        Class::Opaque => Some(StringStorage::InElement(Padding::Zeros)),
        _ => None,
    }
}

/// Opens the dataset at `path`, if it holds text, opaque data or lists of bytes.
pub(in crate::hdf5) fn open_strings(blob: Arc<dyn Blob>, path: &str) -> Result<Option<StringArray>> {
    let file = ReaderFile::open(blob)?;
    let dataset = file.with_error_context(path, || Dataset::open(&file, path))?;
    let Some(storage) = string_storage(&dataset.datatype) else { return Ok(None) };
    let elements = RawElements::open(file, path, dataset)?;
    let shape = elements.shape().to_vec();
    let get = move |number: u64| {
        let element = elements.read(&Region::whole(elements.shape()).nth_index(number))?;
        match storage {
            StringStorage::InElement(padding) => Ok(padding.strip(&element).to_vec()),
            StringStorage::InHeap => elements.follow_reference(&element),
        }
    };
    Ok(Some(StringArray { shape, get: Box::new(get) }))
}

/// Opens the dataset at `path` as a table of texts, whatever its type. The fields of records make one more axis.
pub(in crate::hdf5) fn open_text_cells(blob: Arc<dyn Blob>, path: &str) -> Result<TextCells> {
    let file = ReaderFile::open(blob)?;
    let dataset = file.with_error_context(path, || Dataset::open(&file, path))?;
    let elements = RawElements::open(file, path, dataset)?;
    let fields: Vec<String> = match &elements.datatype.class {
        Class::Compound(fields) => fields.iter().map(|field| field.name.clone()).collect(),
        _ => Vec::new(),
    };
    let mut shape = elements.shape().to_vec();
    if !fields.is_empty() {
        shape.push(fields.len() as u64);
    }
    let layout_of_bytes = elements.bytes.disk_layout();
    let disk_layout = DiskLayout { grain: layout_of_bytes.grain[..elements.rank()].into(), ..layout_of_bytes };
    let type_name = elements.datatype.name();
    let get = move |index: &[u64]| elements.text_at(index);
    Ok(TextCells { shape, fields, type_name, disk_layout: Some(disk_layout), get: Box::new(get) })
}

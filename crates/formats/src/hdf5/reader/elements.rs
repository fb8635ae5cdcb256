//! Reading HDF5 datasets that do not hold plain numbers, an element at a time: texts and encoded images as their bytes,
//! and any other type as text for the cells of a table.

use std::sync::{Arc, Mutex};

use hdf5_reader::Datatype;
use hdf5_reader::messages::datatype::{StringSize, VarLenKind};
use patchlens_compute::Tensor;

use super::datatype::type_name;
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
    fn open(file: ReaderFile, path: &str) -> Result<Self> {
        let dataset = file.with_error_context(path, || file.library.dataset(path))?;
        let located = file.with_error_context(path, || locate::raw_bytes(&file.library, &dataset))?;
        let bytes = located.storage.into_array(file.display_path(path), file.blob.clone(), located.info)?;
        let datatype = dataset.dtype().clone();
        Ok(Self {
            file,
            path: path.to_owned(),
            datatype,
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
        self.file.with_error_context(&self.path, || self.heaps.read_list(&self.file.library, reference, 1))
    }

    /// The text of the element at `index`. If the index has one more axis than the dataset, its last coordinate picks a
    /// field of the record.
    fn text_at(&self, index: &[u64]) -> Result<String> {
        let (element_index, field_index) = index.split_at(self.rank());
        let element = self.read(element_index)?;
        let mut datatype = &self.datatype;
        let mut bytes = &element[..];
        if let Some(&field_number) = field_index.first()
            && let Datatype::Compound { fields, .. } = datatype
        {
            let field = &fields[field_number as usize];
            datatype = &field.datatype;
            bytes = element.get(field.byte_offset as usize..).unwrap_or(&[]);
        }
        let formatter = ElementFormatter::new(&self.file.library, &self.heaps);
        self.file.with_error_context(&self.path, || formatter.format(datatype, bytes))
    }
}

/// Where a dataset of byte strings keeps each string.
#[derive(Clone, Copy)]
enum StringStorage {
    InElement,
    InHeap,
}

/// `None` unless `datatype` is text, opaque data or lists of bytes.
fn string_storage(datatype: &Datatype) -> Option<StringStorage> {
    match datatype {
        Datatype::String { size: StringSize::Variable, .. } | Datatype::VarLen { kind: VarLenKind::String, .. } => {
            Some(StringStorage::InHeap)
        }
        Datatype::VarLen { base, .. } if matches!(**base, Datatype::FixedPoint { size: 1, .. }) => {
            Some(StringStorage::InHeap)
        }
        Datatype::String { .. } | Datatype::Opaque { .. } => Some(StringStorage::InElement),
        _ => None,
    }
}

/// Opens the dataset at `path`, if it holds text, opaque data or lists of bytes.
pub(in crate::hdf5) fn open_strings(blob: Arc<dyn Blob>, path: &str) -> Result<Option<StringArray>> {
    let file = ReaderFile::open(blob)?;
    let dataset = file.with_error_context(path, || file.library.dataset(path))?;
    let Some(storage) = string_storage(dataset.dtype()) else { return Ok(None) };
    let elements = RawElements::open(file, path)?;
    let shape = elements.shape().to_vec();
    let get = move |number: u64| {
        let element = elements.read(&Region::whole(elements.shape()).nth_index(number))?;
        match storage {
            StringStorage::InElement => Ok(element),
            StringStorage::InHeap => elements.follow_reference(&element),
        }
    };
    Ok(Some(StringArray { shape, get: Box::new(get) }))
}

/// Opens the dataset at `path` as a table of texts, whatever its type. The fields of records make one more axis.
pub(in crate::hdf5) fn open_text_cells(blob: Arc<dyn Blob>, path: &str) -> Result<TextCells> {
    let elements = RawElements::open(ReaderFile::open(blob)?, path)?;
    let fields: Vec<String> = match &elements.datatype {
        Datatype::Compound { fields, .. } => fields.iter().map(|field| field.name.clone()).collect(),
        _ => Vec::new(),
    };
    let mut shape = elements.shape().to_vec();
    if !fields.is_empty() {
        shape.push(fields.len() as u64);
    }
    let layout_of_bytes = elements.bytes.disk_layout();
    let disk_layout = DiskLayout { grain: layout_of_bytes.grain[..elements.rank()].into(), ..layout_of_bytes };
    let type_name = type_name(&elements.datatype);
    let get = move |index: &[u64]| elements.text_at(index);
    Ok(TextCells { shape, fields, type_name, disk_layout: Some(disk_layout), get: Box::new(get) })
}

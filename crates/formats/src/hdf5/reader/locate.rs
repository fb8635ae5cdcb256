//! Finding where a dataset's values lie in their file, as byte ranges that a caller can plan and fetch ahead.

use hdf5_reader::io::Cursor;
use hdf5_reader::messages::filter_pipeline::{self, FilterDescription};

use super::chunk_index;
use super::dataset::Dataset;
use super::datatype::{NumberType, unusual_numbers};
use super::fault::{Fault, Parsed};
use super::file::ReaderFile;
use super::header::MessageType;
use super::layout::{ChunkedLayout, Layout};
use crate::array::box_size_bytes;
use crate::bytes::ByteOrder;
use crate::hdf5::{Chunks, Filter, Storage};
use crate::{ArrayInfo, InMemory, Region, read_region};

/// A dataset's shape and dtype, and how its values are stored.
pub(super) struct Located {
    pub(super) info: ArrayInfo,
    pub(super) storage: Storage,
}

/// Locates a dataset of plain numbers.
pub(super) fn numbers(file: &ReaderFile, dataset: &Dataset) -> Parsed<Located> {
    dataset.datatype.dtype().map_err(|what| Fault::refused(format!("it holds {what}, not numbers")))?;
    let number_type = dataset.datatype.number_type().ok_or_else(unusual_numbers)?;
    let mut fill = [0; 8];
    if let Some(value) = dataset.fill_value(file)? {
        fill[..value.len()].copy_from_slice(&number_type.to_little_endian(&value));
    }
    Locator { file, dataset, number_type, element_shape: &[], fill }.locate()
}

/// Locates a dataset of any type as an array of uint8, with one more axis for the bytes of each element. What was never
/// written reads as zeros, whatever the dataset's fill value.
pub(super) fn raw_bytes(file: &ReaderFile, dataset: &Dataset) -> Parsed<Located> {
    let element_shape = &[dataset.datatype.size_bytes as u64];
    Locator { file, dataset, number_type: NumberType::BYTES, element_shape, fill: [0; 8] }.locate()
}

/// A dataset, and the array that it is to be seen as.
struct Locator<'a> {
    file: &'a ReaderFile,
    dataset: &'a Dataset,
    /// The type of the array's elements.
    number_type: NumberType,
    /// The array's extra trailing axes, which index within one element of the dataset. There are none for numbers, and
    /// one for raw bytes.
    element_shape: &'a [u64],
    /// The array's fill value, in little-endian.
    fill: [u8; 8],
}

impl Locator<'_> {
    fn locate(&self) -> Parsed<Located> {
        if self.dataset.header.has(MessageType::EXTERNAL_FILES) {
            return Err(Fault::refused("its values are in other files"));
        }
        let storage = match self.dataset.layout(self.file)? {
            _ if self.dataset.dataspace.is_null => Storage::Unwritten { fill: self.fill },
            Layout::Compact(values) => self.compact_storage(values)?,
            Layout::Contiguous { address: None, .. } => Storage::Unwritten { fill: self.fill },
            Layout::Contiguous { address: Some(address), size_bytes } => {
                if size_bytes.is_some_and(|size_bytes| size_bytes < self.array_bytes()) {
                    return Err(too_few_values());
                }
                Storage::Contiguous { offset: self.file.space.offset_of(address), big_endian: self.is_big_endian() }
            }
            Layout::Chunked(layout) => self.chunked_storage(&layout)?,
        };
        Ok(Located { info: ArrayInfo::unchunked(self.array_shape(), self.number_type.dtype), storage })
    }

    fn array_shape(&self) -> Vec<u64> {
        [&self.dataset.dataspace.shape, self.element_shape].concat()
    }

    fn array_bytes(&self) -> u64 {
        box_size_bytes(&self.array_shape(), self.number_type.dtype)
    }

    fn is_big_endian(&self) -> bool {
        self.number_type.byte_order == ByteOrder::Big
    }

    /// The storage of a dataset whose header holds its `values`.
    fn compact_storage(&self, values: &[u8]) -> Parsed<Storage> {
        if values.len() as u64 != self.array_bytes() {
            return Err(too_few_values());
        }
        let shape = Region::whole(&self.array_shape()).shape_usize();
        let values = InMemory::from(self.number_type.tensor(&shape, values));
        let read = move |region: &Region| Ok(read_region(&values, region)?.bytes().to_vec());
        Ok(Storage::Indirect { chunk_shape: None, read: Box::new(read) })
    }

    fn chunked_storage(&self, layout: &ChunkedLayout) -> Parsed<Storage> {
        let filters = self.filters()?;
        let Some(index_address) = layout.index_address else { return Ok(Storage::Unwritten { fill: self.fill }) };
        let own_chunk_shape = self.own_chunk_shape(layout)?;
        let mut chunk_shape: Vec<u64> = own_chunk_shape.iter().map(|&len| len.into()).collect();
        chunk_shape.extend(self.element_shape);
        let unfiltered_bytes = box_size_bytes(&chunk_shape, self.number_type.dtype);

        let space = &self.file.space;
        let mut chunks = Chunks::empty(&self.array_shape(), &chunk_shape, layout.edges);
        for entry in chunk_index::entries(space, self.dataset, own_chunk_shape, layout.index, index_address)? {
            let mut start = entry.offsets;
            start.resize(start.len() + self.element_shape.len(), 0);
            // An index need not state the size of a chunk that has no filters.
            let size_bytes = if filters.is_empty() { unfiltered_bytes } else { entry.size };
            chunks.add(&start, space.offset_of(entry.address), size_bytes, entry.filter_mask);
        }
        Ok(Storage::Chunked { chunks, filters, big_endian: self.is_big_endian(), fill: self.fill })
    }

    /// The shape of a chunk along the dataset's own axes.
    fn own_chunk_shape<'a>(&self, layout: &'a ChunkedLayout) -> Parsed<&'a [u32]> {
        match layout.lengths.split_last() {
            Some((&element_bytes, shape))
                if element_bytes as usize == self.dataset.datatype.size_bytes
                    && shape.len() == self.dataset.dataspace.shape.len()
                    && !shape.is_empty()
                    && !shape.contains(&0) =>
            {
                Ok(shape)
            }
            _ => Err(Fault::malformed("its chunks do not fit its shape and type")),
        }
    }

    /// The filters in the order in which they were applied.
    fn filters(&self) -> Parsed<Vec<Filter>> {
        let Some(message) = self.file.message(&self.dataset.header, MessageType::FILTERS)? else {
            return Ok(Vec::new());
        };
        let space = &self.file.space;
        let cursor = &mut Cursor::new(&message);
        let pipeline = filter_pipeline::parse(cursor, space.offset_size, space.length_size, message.len())?;
        pipeline.filters.iter().map(|description| self.filter(description)).collect()
    }

    fn filter(&self, description: &FilterDescription) -> Parsed<Filter> {
        Filter::new(description.id.into(), &description.client_data, self.dataset.datatype.size_bytes).ok_or_else(
            || {
                // A filter's name is often followed by a semicolon and a URL.
                let name = description.name.as_deref().unwrap_or("").split(';').next().unwrap_or("");
                Fault::UnknownFilter(format!("{} ({name})", description.id))
            },
        )
    }
}

fn too_few_values() -> Fault {
    Fault::malformed("its values do not fill its shape")
}

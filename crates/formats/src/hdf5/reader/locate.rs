//! Finding where a dataset's values lie in their file, from the metadata that the `hdf5-reader` library parses. The
//! library could read the values itself, but not as byte ranges that a caller can plan and fetch ahead.

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::error::{Error, Result};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::filter_pipeline::FilterDescription;
use hdf5_reader::messages::layout::{ChunkIndexing, DataLayout};
use hdf5_reader::{Dataset, Hdf5File};

use super::datatype::{NumberType, has_standard_bits, number_type};
use crate::array::box_size_bytes;
use crate::bytes::ByteOrder;
use crate::hdf5::{Chunks, EdgeChunks, Filter, Storage};
use crate::{ArrayInfo, InMemory, Region, read_region};

/// A dataset's layout message lies within this much of the start of its header.
const SEARCHED_HEADER_BYTES: u64 = 4096;

/// The flag of a layout message which says that chunks at the edge skip the filters.
const UNFILTERED_EDGES_FLAG: u8 = 1;

/// A dataset's shape and dtype, and how its values are stored.
pub(super) struct Located {
    pub(super) info: ArrayInfo,
    pub(super) storage: Storage,
}

/// Locates a dataset of plain numbers.
pub(super) fn numbers(file: &Hdf5File, dataset: &Dataset) -> Result<Located> {
    let number_type = number_type(dataset.dtype()).map_err(refusal)?;
    if !has_standard_bits(&dataset.raw_datatype()?, number_type.dtype) {
        return Err(refusal("its numbers have padding bits or an unusual format"));
    }
    Locator { file, dataset, number_type, element_shape: &[] }.locate()
}

/// Locates a dataset of any type as an array of uint8, with one more axis for the bytes of each element.
pub(super) fn raw_bytes(file: &Hdf5File, dataset: &Dataset) -> Result<Located> {
    let element_bytes = dataset.raw_element_size()?.max(1) as u64;
    Locator { file, dataset, number_type: NumberType::BYTES, element_shape: &[element_bytes] }.locate()
}

fn refusal(cause: &str) -> Error {
    Error::Other(cause.into())
}

/// A dataset, and the array that it is to be seen as.
struct Locator<'a> {
    file: &'a Hdf5File,
    dataset: &'a Dataset,
    /// The type of the array's elements.
    number_type: NumberType,
    /// The array's extra trailing axes, which index within one element of the dataset. There are none for numbers, and
    /// one for raw bytes.
    element_shape: &'a [u64],
}

impl Locator<'_> {
    fn locate(&self) -> Result<Located> {
        let header = self.file.get_or_parse_header(self.dataset.address())?;
        let mut layout = None;
        let mut filters = Vec::new();
        for message in &header.messages {
            match message {
                HdfMessage::DataLayout(message) => layout = Some(&message.layout),
                HdfMessage::ExternalFiles(_) => return Err(refusal("its values are in other files")),
                HdfMessage::FilterPipeline(pipeline) => {
                    for description in &pipeline.filters {
                        filters.push(self.filter(description)?);
                    }
                }
                _ => {}
            }
        }
        let storage = self.storage(layout.ok_or_else(|| refusal("it has no layout"))?, filters)?;
        Ok(Located { info: ArrayInfo::unchunked(self.array_shape(), self.number_type.dtype), storage })
    }

    fn array_shape(&self) -> Vec<u64> {
        [self.dataset.shape(), self.element_shape].concat()
    }

    /// The size of one element of the dataset.
    fn element_bytes(&self) -> usize {
        box_size_bytes(self.element_shape, self.number_type.dtype) as usize
    }

    /// Converts an HDF5 address to an offset in the file. Addresses do not count a user block before the superblock.
    fn offset_of(&self, address: u64) -> u64 {
        self.file.superblock().base_address.saturating_add(address)
    }

    fn filter(&self, description: &FilterDescription) -> Result<Filter> {
        Filter::new(description.id.into(), &description.client_data, self.element_bytes()).ok_or_else(|| {
            // A filter's name is often followed by a semicolon and a URL.
            let name = description.name.as_deref().unwrap_or("").split(';').next().unwrap_or("");
            Error::UnsupportedFilter(format!("{} ({name})", description.id))
        })
    }

    /// The fill value in little-endian, or zero if the dataset has none, or if its size differs from that of the
    /// array's elements.
    fn fill(&self) -> [u8; 8] {
        let mut fill = [0; 8];
        if let Some(value) = self.dataset.fill_value().and_then(|fill| fill.value.as_deref())
            && value.len() == self.number_type.dtype.size_bytes()
        {
            fill[..value.len()].copy_from_slice(&self.number_type.to_little_endian(value));
        }
        fill
    }

    fn storage(&self, layout: &DataLayout, filters: Vec<Filter>) -> Result<Storage> {
        let big_endian = self.number_type.byte_order == ByteOrder::Big;
        let is_unwritten = |address: u64| Cursor::is_undefined_offset(address, self.file.superblock().offset_size);
        match layout {
            DataLayout::Contiguous { address, .. } | DataLayout::Chunked { address, .. } if is_unwritten(*address) => {
                Ok(Storage::Unwritten { fill: self.fill() })
            }
            DataLayout::Contiguous { address, .. } => {
                Ok(Storage::Contiguous { offset: self.offset_of(*address), big_endian })
            }
            DataLayout::Compact { data } => self.compact_storage(data),
            DataLayout::Chunked { address, chunk_indexing, .. } => {
                let chunks = self.chunks(*address, chunk_indexing.as_ref(), &filters)?;
                Ok(Storage::Chunked { chunks, filters, big_endian, fill: self.fill() })
            }
        }
    }

    /// The storage of a dataset whose values are `data`, which its header holds.
    fn compact_storage(&self, data: &[u8]) -> Result<Storage> {
        let whole = Region::whole(&self.array_shape());
        if data.len() as u64 != box_size_bytes(&whole.shape, self.number_type.dtype) {
            return Err(refusal("its values do not fill its shape"));
        }
        let values = InMemory::from(self.number_type.tensor(&whole.shape_usize(), data));
        let read = move |region: &Region| Ok(read_region(&values, region)?.bytes().to_vec());
        Ok(Storage::Indirect { chunk_shape: None, read: Box::new(read) })
    }

    /// Lists the chunks from the index at `index_address`. `indexing` is `None` for the original kind of index, a
    /// version 1 B-tree.
    fn chunks(&self, index_address: u64, indexing: Option<&ChunkIndexing>, filters: &[Filter]) -> Result<Chunks> {
        let own_chunk_shape = match self.dataset.chunks() {
            Some(shape) if shape.len() == self.dataset.ndim() && !shape.contains(&0) => shape,
            _ => return Err(refusal("its chunks do not fit its shape")),
        };
        let mut chunk_shape: Vec<u64> = own_chunk_shape.iter().map(|&len| len.into()).collect();
        chunk_shape.extend(self.element_shape);
        let unfiltered_bytes = box_size_bytes(&chunk_shape, self.number_type.dtype);
        let edges = if indexing.is_some() { self.edge_chunks()? } else { EdgeChunks::Filtered };

        let mut chunks = Chunks::empty(&self.array_shape(), &chunk_shape, edges);
        for entry in self.index_entries(index_address, indexing, &own_chunk_shape)? {
            let mut start = entry.offsets;
            start.resize(start.len() + self.element_shape.len(), 0);
            // An index need not state the size of a chunk that has no filters.
            let size_bytes = if filters.is_empty() { unfiltered_bytes } else { entry.size };
            chunks.add(&start, self.offset_of(entry.address), size_bytes, entry.filter_mask);
        }
        Ok(chunks)
    }

    /// Whether chunks at the edge are filtered. The library drops that flag, so the bytes of the dataset's header are
    /// searched for the start of the layout message that holds it.
    fn edge_chunks(&self) -> Result<EdgeChunks> {
        let storage = self.file.storage();
        let len = storage.len().saturating_sub(self.dataset.address()).min(SEARCHED_HEADER_BYTES);
        let header = storage.read_range(self.dataset.address(), len as usize)?;
        for window in header.as_ref().windows(5) {
            // The message's version, the class "chunked", the flags, the rank with one more axis for an element's
            // bytes, and the size of each length that follows.
            if let [4 | 5, 2, flags @ 0..4, rank, 1..=8] = *window
                && usize::from(rank) == self.dataset.ndim() + 1
            {
                let is_unfiltered = flags & UNFILTERED_EDGES_FLAG != 0;
                return Ok(if is_unfiltered { EdgeChunks::Unfiltered } else { EdgeChunks::Filtered });
            }
        }
        Ok(EdgeChunks::Filtered)
    }

    /// Reads the index of chunks at `address`, whichever of HDF5's six kinds it is.
    fn index_entries(
        &self,
        address: u64,
        indexing: Option<&ChunkIndexing>,
        chunk_shape: &[u32],
    ) -> Result<Vec<ChunkEntry>> {
        let Some(indexing) = indexing else { return self.btree_v1_entries(address, chunk_shape) };
        let storage = self.file.storage();
        let offset_size = self.file.superblock().offset_size;
        let length_size = self.file.superblock().length_size;
        let rank = self.dataset.ndim();
        // An index of fixed size has an entry for every chunk that the dataset could grow to have.
        let max_shape = self.dataset.max_dims().unwrap_or(self.dataset.shape());
        match indexing {
            ChunkIndexing::SingleChunk { filtered_size, filters } => {
                Ok(vec![chunk_index::single_chunk_entry(address, *filtered_size, *filters, rank)])
            }
            ChunkIndexing::Implicit => chunk_index::collect_implicit_chunk_entries(
                address,
                max_shape,
                chunk_shape,
                self.element_bytes(),
                None,
                storage.len(),
            ),
            ChunkIndexing::FixedArray { .. } => collect_fixed_array_chunk_entries_storage(
                storage,
                address,
                offset_size,
                length_size,
                max_shape,
                chunk_shape,
                None,
            ),
            ChunkIndexing::ExtensibleArray { .. } => collect_extensible_array_chunk_entries_storage(
                storage,
                address,
                offset_size,
                length_size,
                self.dataset.shape(),
                self.dataset.max_dims(),
                chunk_shape,
                None,
            ),
            ChunkIndexing::BTreeV2 => chunk_index::collect_v2_chunk_entries_storage(
                storage,
                address,
                offset_size,
                length_size,
                rank as u32,
                chunk_shape,
                None,
            ),
        }
    }

    fn btree_v1_entries(&self, address: u64, chunk_shape: &[u32]) -> Result<Vec<ChunkEntry>> {
        let superblock = self.file.superblock();
        let rank = self.dataset.ndim();
        let leaves = collect_btree_v1_leaves_storage(
            self.file.storage(),
            address,
            superblock.offset_size,
            superblock.length_size,
            Some(rank as u32),
            chunk_shape,
            None,
        )?;
        let mut entries = Vec::with_capacity(leaves.len());
        for (key, chunk_address) in leaves {
            let BTreeV1Key::RawData { chunk_size, filter_mask, mut offsets } = key else {
                return Err(Error::InvalidBTreeSignature);
            };
            // A key has one more offset, for the axis of an element's bytes.
            offsets.truncate(rank);
            entries.push(ChunkEntry { address: chunk_address, size: chunk_size.into(), filter_mask, offsets });
        }
        Ok(entries)
    }
}

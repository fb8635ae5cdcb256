//! Where a dataset's bytes are, from the metadata that hdf5-reader parses. Its own reads are not by ranges.

use hdf5_reader::btree_v1::{BTreeV1Key, collect_btree_v1_leaves_storage};
use hdf5_reader::chunk_index::{self, ChunkEntry};
use hdf5_reader::error::{Error, Result};
use hdf5_reader::extensible_array::collect_extensible_array_chunk_entries_storage;
use hdf5_reader::fixed_array::collect_fixed_array_chunk_entries_storage;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::{ChunkIndexing, DataLayout};
use hdf5_reader::{Dataset, Hdf5File};
use patchlens_compute::{DType, Tensor};

use super::reader::number_type;
use super::{Chunks, Filter, Storage, little_endian};
use crate::{ArrayInfo, InMemory, Region, read_region};

fn refuse(cause: &str) -> Error {
    Error::Other(cause.into())
}

/// A dataset of numbers.
pub(super) fn numbers(file: &Hdf5File, dataset: &Dataset) -> Result<(Storage, ArrayInfo)> {
    let (dtype, big_endian) = number_type(dataset.dtype()).map_err(refuse)?;
    if !is_standard(&dataset.raw_datatype()?, dtype) {
        return Err(refuse("its numbers have padding bits or an unusual format"));
    }
    storage(file, dataset, ArrayInfo::unchunked(dataset.shape().into(), dtype), big_endian)
}

/// A dataset of any type, with one more axis for each element's bytes.
pub(super) fn bytes(file: &Hdf5File, dataset: &Dataset) -> Result<(Storage, ArrayInfo)> {
    let shape = [dataset.shape(), &[dataset.raw_element_size()?.max(1) as u64]].concat();
    storage(file, dataset, ArrayInfo::unchunked(shape, DType::Uint8), false)
}

fn storage(file: &Hdf5File, dataset: &Dataset, info: ArrayInfo, big_endian: bool) -> Result<(Storage, ArrayInfo)> {
    let (shape, dtype, within) = (&info.shape[..], info.dtype, &info.shape[dataset.ndim()..]);
    let element_bytes = ArrayInfo::unchunked(within.into(), dtype).size_bytes() as usize;
    let (mut layout, mut filters) = (None, Vec::new());
    let header = file.get_or_parse_header(dataset.address())?;
    for message in &header.messages {
        match message {
            HdfMessage::DataLayout(message) => layout = Some(&message.layout),
            HdfMessage::ExternalFiles(_) => return Err(refuse("its values are in other files")),
            HdfMessage::FilterPipeline(pipeline) => {
                for filter in &pipeline.filters {
                    let name = filter.name.as_deref().unwrap_or("").split(';').next().unwrap_or("");
                    let lacking = || Error::UnsupportedFilter(format!("{} ({name})", filter.id));
                    filters
                        .push(Filter::new(filter.id.into(), &filter.client_data, element_bytes).ok_or_else(lacking)?);
                }
            }
            _ => {}
        }
    }
    let (size, mut fill) = (dtype.size_bytes(), [0; 8]);
    if let Some(value) = dataset.fill_value().and_then(|fill| fill.value.as_deref()).filter(|value| value.len() == size)
    {
        fill[..size].copy_from_slice(&little_endian(value.into(), big_endian, size));
    }
    let base = file.superblock().base_address;
    let is_unwritten = |address: u64| Cursor::is_undefined_offset(address, file.superblock().offset_size);
    let storage = match layout.ok_or_else(|| refuse("it has no layout"))? {
        DataLayout::Contiguous { address, .. } | DataLayout::Chunked { address, .. } if is_unwritten(*address) => {
            Storage::Unwritten { fill }
        }
        DataLayout::Contiguous { address, .. } => {
            Storage::Contiguous { offset: base.saturating_add(*address), big_endian }
        }
        DataLayout::Compact { data } if data.len() as u64 == ArrayInfo::unchunked(shape.into(), dtype).size_bytes() => {
            let bytes = little_endian(data.into(), big_endian, size);
            let values = InMemory::from(Tensor::from_bytes(dtype, &Region::whole(shape).shape_usize(), &bytes));
            let read = move |region: &Region| Ok(read_region(&values, region)?.bytes().to_vec());
            Storage::Indirect { chunk_shape: None, read: Box::new(read) }
        }
        DataLayout::Compact { .. } => return Err(refuse("its values do not fill its shape")),
        DataLayout::Chunked { address, chunk_indexing, .. } => {
            let lens = dataset.chunks().filter(|lens| lens.len() == dataset.ndim() && !lens.contains(&0));
            let lens = lens.ok_or_else(|| refuse("its chunks do not fit its shape"))?;
            let chunk_shape: Vec<u64> = lens.iter().map(|&len| len.into()).chain(within.iter().copied()).collect();
            let plain_bytes = ArrayInfo::unchunked(chunk_shape.clone(), dtype).size_bytes();
            let edges_are_plain = chunk_indexing.is_some() && leaves_edges_plain(file, dataset)?;
            let mut chunks = Chunks::new(shape, &chunk_shape, edges_are_plain);
            for mut entry in entries(file, dataset, *address, &lens, chunk_indexing.as_ref(), element_bytes)? {
                entry.offsets.extend(within.iter().map(|_| 0));
                let size_bytes = if filters.is_empty() { plain_bytes } else { entry.size };
                chunks.add(&entry.offsets, base.saturating_add(entry.address), size_bytes, entry.filter_mask);
            }
            Storage::Chunked { chunks, filters, big_endian, fill }
        }
    };
    Ok((storage, info))
}

/// Whether a datatype message describes plain two's complement or IEEE numbers, with no padding bits.
fn is_standard(message: &[u8], dtype: DType) -> bool {
    let bits = 8 * dtype.size_bytes() as u8;
    let exponent_bits = match dtype {
        DType::Float16 => 5,
        DType::Float32 => 8,
        _ => 11,
    };
    match (message.first().map(|byte| byte & 0xf), message.get(8..)) {
        (Some(0), Some(properties)) => properties.starts_with(&[0, 0, bits, 0]),
        (Some(1), Some(properties)) => {
            properties.starts_with(&[0, 0, bits, 0, bits - 1 - exponent_bits, exponent_bits])
        }
        _ => true,
    }
}

/// The library drops this flag. The layout message that holds it is in the first block of the dataset's header.
fn leaves_edges_plain(file: &Hdf5File, dataset: &Dataset) -> Result<bool> {
    let len = file.storage().len().saturating_sub(dataset.address()).min(4096);
    let header = file.storage().read_range(dataset.address(), len as usize)?;
    let flags = |bytes: &[u8]| match *bytes {
        [4 | 5, 2, flags @ 0..4, rank, 1..=8] if usize::from(rank) == dataset.ndim() + 1 => Some(flags),
        _ => None,
    };
    Ok(header.as_ref().windows(5).find_map(flags).is_some_and(|flags| flags & 1 == 1))
}

fn entries(
    file: &Hdf5File,
    dataset: &Dataset,
    address: u64,
    lens: &[u32],
    indexing: Option<&ChunkIndexing>,
    element_bytes: usize,
) -> Result<Vec<ChunkEntry>> {
    let (bytes, offsets, lengths) = (file.storage(), file.superblock().offset_size, file.superblock().length_size);
    let (shape, rank) = (dataset.shape(), dataset.ndim());
    // An index of fixed size has a place for every chunk that the dataset could grow to have.
    let largest = dataset.max_dims().unwrap_or(shape);
    match indexing {
        None => {
            let leaves =
                collect_btree_v1_leaves_storage(bytes, address, offsets, lengths, Some(rank as u32), lens, None)?;
            let entry = |(key, address)| match key {
                BTreeV1Key::RawData { chunk_size, filter_mask, mut offsets } => {
                    offsets.truncate(rank);
                    Ok(ChunkEntry { address, size: chunk_size.into(), filter_mask, offsets })
                }
                BTreeV1Key::Group { .. } => Err(Error::InvalidBTreeSignature),
            };
            leaves.into_iter().map(entry).collect()
        }
        Some(ChunkIndexing::SingleChunk { filtered_size, filters }) => {
            Ok(vec![chunk_index::single_chunk_entry(address, *filtered_size, *filters, rank)])
        }
        Some(ChunkIndexing::Implicit) => {
            chunk_index::collect_implicit_chunk_entries(address, largest, lens, element_bytes, None, bytes.len())
        }
        Some(ChunkIndexing::FixedArray { .. }) => {
            collect_fixed_array_chunk_entries_storage(bytes, address, offsets, lengths, largest, lens, None)
        }
        Some(ChunkIndexing::ExtensibleArray { .. }) => collect_extensible_array_chunk_entries_storage(
            bytes,
            address,
            offsets,
            lengths,
            shape,
            dataset.max_dims(),
            lens,
            None,
        ),
        Some(ChunkIndexing::BTreeV2) => {
            chunk_index::collect_v2_chunk_entries_storage(bytes, address, offsets, lengths, rank as u32, lens, None)
        }
    }
}

//! Asking libhdf5 where a dataset's bytes are, and how they were encoded.

use hdf5_metno::dataset::{ChunkOpts, DatasetCreate, Layout};
use hdf5_metno::datatype::ByteOrder;
use hdf5_metno::types::TypeDescriptor;
use hdf5_metno::{Dataset, Datatype, H5Type, Hyperslab, Result, SliceOrIndex};
use hdf5_metno_sys::h5d::H5Dget_chunk_index_type;
use hdf5_metno_sys::h5p::{H5Pget_filter2, H5Pget_nfilters};
use hdf5_metno_sys::h5z::H5Zfilter_avail;
use patchlens_compute::{DType, with_element};
use patchlens_formats::hdf5::{Chunk, Chunks, Filter, Storage};
use patchlens_formats::{Error, Region};

pub(super) fn locate(dataset: Dataset, place: String) -> Result<Storage> {
    let (datatype, properties) = (dataset.dtype()?, dataset.dcpl()?);
    let dtype = super::dtype_of(&datatype)?;
    // libhdf5 gives fill values in place of a file that it cannot find, and says nothing.
    if dataset.layout() == Layout::Virtual || !properties.get_external()?.is_empty() {
        return Err(
            "its values are in other files; copy them into this one, as h5py does with f[new] = f[old][...]".into()
        );
    }
    let big_endian = datatype.byte_order() == ByteOrder::BigEndian;
    let chunk_shape = dataset.chunk().map(|shape| shape.iter().map(|&len| len as u64).collect::<Vec<_>>());
    let pipeline = pipeline(&properties);
    if let Some(filter) = pipeline.iter().find(|filter| !filter.is_available) {
        return Err(format!(
            "it needs filter {} ({}), which patchlens lacks; rewrite it with gzip",
            filter.id, filter.name
        )
        .into());
    }
    let filters: Option<Vec<Filter>> =
        pipeline.iter().map(|filter| Filter::new(filter.id, &filter.parameters)).collect();

    match (dataset.layout(), filters, chunk_shape.clone()) {
        _ if !is_standard(&datatype, dtype)? => {}
        (Layout::Contiguous, ..) => {
            let unwritten = Storage::Unwritten { fill: fill(&properties, dtype) };
            let offset = dataset.offset().filter(|_| dataset.storage_size() > 0);
            return Ok(offset.map_or(unwritten, |offset| Storage::Contiguous { offset, big_endian }));
        }
        (Layout::Chunked, Some(filters), Some(chunk_shape)) if lists_chunks_truly(&dataset)? => {
            let chunks = chunks(&dataset, &properties, &chunk_shape)?;
            return Ok(Storage::Chunked(Chunks {
                chunk_shape,
                filters,
                big_endian,
                fill: fill(&properties, dtype),
                chunks,
            }));
        }
        _ => {}
    }
    let read = move |region: &Region| {
        let bytes = match dtype {
            DType::Bool => read::<bool>(&dataset, region).map(|values| values.into_iter().map(u8::from).collect()),
            _ => {
                with_element!(dtype, T => read::<T>(&dataset, region).map(|values| bytemuck::cast_slice(&values).to_vec()))
            }
        };
        bytes.map_err(|cause| Error::damaged(&place, cause))
    };
    Ok(Storage::Indirect { chunk_shape, read: Box::new(read) })
}

/// Whether the stored bytes are plain two's complement or IEEE numbers, with no padding bits.
fn is_standard(datatype: &Datatype, dtype: DType) -> Result<bool> {
    match datatype.to_descriptor()? {
        TypeDescriptor::Boolean | TypeDescriptor::Enum(_) => Ok(true),
        _ => {
            Ok(with_element!(dtype, T => Datatype::from_type::<T>())?.with_byte_order(datatype.byte_order())?
                == *datatype)
        }
    }
}

fn fill(properties: &DatasetCreate, dtype: DType) -> [u8; 8] {
    let mut fill = [0; 8];
    match dtype {
        DType::Bool => fill[0] = properties.fill_value_as::<bool>().map_or(0, u8::from),
        _ => with_element!(dtype, T => {
            fill[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&properties.fill_value_as::<T>().unwrap_or_default()));
        }),
    }
    fill
}

/// libhdf5 lists the chunks of an extensible array at the wrong places unless it is the first axis that can grow.
#[expect(unsafe_code, reason = "FFI")]
fn lists_chunks_truly(dataset: &Dataset) -> Result<bool> {
    const EXTENSIBLE_ARRAY: u32 = 4;
    let mut index = EXTENSIBLE_ARRAY;
    // SAFETY: the dataset is open, `index` outlives the call, and `sync` holds the lock that libhdf5 needs.
    hdf5_metno::sync::sync(|| unsafe { H5Dget_chunk_index_type(dataset.id(), &mut index) });
    Ok(index != EXTENSIBLE_ARRAY || dataset.space()?.maxdims().first() == Some(&None))
}

fn chunks(dataset: &Dataset, properties: &DatasetCreate, chunk_shape: &[u64]) -> Result<Vec<Chunk>> {
    let shape = dataset.get_shape()?;
    let edges_are_plain =
        properties.chunk_opts().is_some_and(|options| options.contains(ChunkOpts::DONT_FILTER_PARTIAL_CHUNKS));
    let mut chunks = Vec::new();
    dataset.chunks_visit(|chunk| {
        let is_edge = (0..shape.len()).any(|axis| chunk.offset[axis] + chunk_shape[axis] > shape[axis] as u64);
        let filter_mask = if edges_are_plain && is_edge { u32::MAX } else { chunk.filter_mask };
        chunks.push(Chunk { start: chunk.offset.to_vec(), offset: chunk.addr, size_bytes: chunk.size, filter_mask });
        0
    })?;
    Ok(chunks)
}

fn read<T: H5Type>(dataset: &Dataset, region: &Region) -> Result<Vec<T>> {
    if region.shape.is_empty() {
        return dataset.read_raw();
    }
    let spans: Vec<SliceOrIndex> =
        (0..region.shape.len()).map(|axis| (region.start[axis] as usize..region.end(axis) as usize).into()).collect();
    Ok(dataset.read_slice::<T, _, ndarray::IxDyn>(Hyperslab::from(spans))?.into_raw_vec_and_offset().0)
}

struct StoredFilter {
    id: u32,
    name: String,
    parameters: Vec<u32>,
    is_available: bool,
}

/// The binding's own list of filters is empty, with no error, if it meets one that it does not know.
#[expect(unsafe_code, reason = "FFI")]
fn pipeline(properties: &DatasetCreate) -> Vec<StoredFilter> {
    let describe = |index: i32| {
        let (mut flags, mut parameters, mut name) = (0, [0u32; 32], [0u8; 64]);
        let mut count = parameters.len();
        // SAFETY: the list is open, `index` is below its filter count, and each buffer goes with its length.
        let (id, is_available) = unsafe {
            let (values, text) = (parameters.as_mut_ptr(), name.as_mut_ptr().cast());
            let id = H5Pget_filter2(
                properties.id(),
                index as u32,
                &mut flags,
                &mut count,
                values,
                name.len(),
                text,
                std::ptr::null_mut(),
            );
            (id, H5Zfilter_avail(id) > 0)
        };
        let name = name.iter().take_while(|&&byte| byte != 0 && byte != b';').map(|&byte| char::from(byte)).collect();
        StoredFilter {
            id: id as u32,
            name,
            parameters: parameters[..count.min(parameters.len())].to_vec(),
            is_available,
        }
    };
    // SAFETY: the list is open, and `sync` holds the lock that every call into libhdf5 needs.
    hdf5_metno::sync::sync(|| (0..unsafe { H5Pget_nfilters(properties.id()) }).map(describe).collect())
}

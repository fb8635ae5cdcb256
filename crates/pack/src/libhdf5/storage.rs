//! Asks libhdf5 where a dataset's bytes are, so that our own code can read and decode them outside libhdf5's lock.

use std::ffi::c_void;

use hdf5_metno_sys::h5d::*;
use hdf5_metno_sys::h5p::{H5P_DEFAULT, H5Pget_chunk_opts, H5Pget_external_count};
use hdf5_metno_sys::h5s::H5S_UNLIMITED;
use hdf5_metno_sys::h5t::*;
use patchlens_formats::Region;
use patchlens_formats::hdf5::{Chunks, EdgeChunks, Filter, Storage};

use super::dataset::Dataset;
use super::ffi::{Hdf5Result, extent, h5, h5_open};
use super::filters::PipelineFilter;

/// A list of more chunks than this would take too much memory. libhdf5 then finds them one by one instead.
const MAX_CHUNKS: usize = 1 << 20;

/// libhdf5's number for the kind of chunk index that a dataset with one unlimited axis has.
const EXTENSIBLE_ARRAY_INDEX: u32 = 4;

impl Dataset {
    /// Where the dataset's bytes lie in its file and how they are encoded, or `None` if only libhdf5 can decode them.
    pub(super) fn direct_storage(&self) -> Hdf5Result<Option<Storage>> {
        let Ok(dtype) = self.datatype.dtype() else { return Ok(None) };
        let Some(byte_order) = self.plain_byte_order()? else { return Ok(None) };
        let big_endian = byte_order == H5T_ORDER_BE;
        let mut fill = [0; 8];
        for (byte, value) in fill.iter_mut().zip(self.fill_value()?.unwrap_or_default()) {
            *byte = value;
        }

        if self.layout == H5D_CONTIGUOUS && h5!(H5Pget_external_count(self.properties.0))? == 0 {
            if self.is_unwritten()? {
                return Ok(Some(Storage::Unwritten { fill }));
            }
            return Ok(Some(Storage::Contiguous { offset: h5!(H5Dget_offset(self.object.id.0))?, big_endian }));
        }
        let filters = self.pipeline.iter().map(|filter| own_decoder(filter, dtype.size_bytes()));
        let Some(filters) = filters.collect() else { return Ok(None) };
        Ok(self.list_chunks()?.map(|chunks| Storage::Chunked { chunks, filters, big_endian, fill }))
    }

    fn is_unwritten(&self) -> Hdf5Result<bool> {
        Ok(h5!(H5Dget_storage_size(self.object.id.0))? == 0)
    }

    /// The stored byte order, if the elements are plain two's complement or IEEE numbers with no padding bits.
    fn plain_byte_order(&self) -> Hdf5Result<Option<H5T_order_t>> {
        let stored = h5_open!(H5Dget_type(self.object.id.0))?;
        let number = match h5!(H5Tget_class(stored.0))? {
            H5T_ENUM => h5_open!(H5Tget_super(stored.0))?,
            _ => h5_open!(H5Tcopy(stored.0))?,
        };
        let order = h5!(H5Tget_order(number.0))?;
        // The stored type is plain if it differs from the memory type in nothing but its byte order.
        h5!(H5Tset_order(number.0, H5T_ORDER_LE))?;
        let is_plain = matches!(order, H5T_ORDER_LE | H5T_ORDER_BE) && h5!(H5Tequal(number.0, self.memory_type.0))? > 0;
        Ok(is_plain.then_some(order))
    }

    /// Boxes outside which every element is the fill value, or `None` if any element may have been written.
    pub(crate) fn written_regions(&self) -> Hdf5Result<Option<Vec<Region>>> {
        Ok(match self.layout {
            H5D_VIRTUAL => Some(self.mappings.iter().map(|mapping| mapping.bounds.clone()).collect()),
            H5D_CHUNKED => self.list_chunks()?.and_then(|chunks| chunks.sparse_regions()),
            _ if self.is_unwritten()? => Some(Vec::new()),
            _ => None,
        })
    }

    /// Where each stored chunk is, or `None` if the dataset has no chunks or libhdf5 cannot list them.
    fn list_chunks(&self) -> Hdf5Result<Option<Chunks>> {
        let Some(chunk_shape) = &self.chunk_shape else { return Ok(None) };
        let id = self.object.id.0;
        let mut index_type = 0;
        h5!(H5Dget_chunk_index_type(id, &mut index_type))?;
        // libhdf5 lists the chunks of an extensible array at the wrong positions unless the first axis is unlimited.
        let extent = extent(&h5_open!(H5Dget_space(id))?)?;
        let is_first_axis_unlimited = extent.is_some_and(|extent| extent.max_shape.first() == Some(&H5S_UNLIMITED));
        if index_type == EXTENSIBLE_ARRAY_INDEX && !is_first_axis_unlimited {
            return Ok(None);
        }

        let mut options = 0;
        h5!(H5Pget_chunk_opts(self.properties.0, &mut options))?;
        let are_edges_unfiltered = options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS != 0;
        let edges = if are_edges_unfiltered { EdgeChunks::Unfiltered } else { EdgeChunks::Filtered };
        let mut chunks = Chunks::empty(&self.shape, chunk_shape, edges);
        h5!(H5Dchunk_iter(id, H5P_DEFAULT, Some(add_chunk), (&raw mut chunks).cast()))?;
        Ok((chunks.count() <= MAX_CHUNKS).then_some(chunks))
    }
}

/// Our own decoder for a filter, if we have one and should use it.
fn own_decoder(filter: &PipelineFilter, element_bytes: usize) -> Option<Filter> {
    let decoder = Filter::new(filter.id, &filter.parameters, element_bytes)?;
    // The scale-offset and n-bit filters are defined only by libhdf5's implementation, so libhdf5 decodes them.
    if decoder.is_packing() && filter.is_available { None } else { Some(decoder) }
}

/// The callback with which libhdf5 adds a chunk to the [`Chunks`] at `chunks`. It returns 1, which stops the iteration,
/// once there are more than [`MAX_CHUNKS`].
extern "C" fn add_chunk(start: *const u64, filter_mask: u32, offset: u64, size_bytes: u64, chunks: *mut c_void) -> i32 {
    // SAFETY: libhdf5 passes the pointer that it was given.
    let chunks = unsafe { &mut *chunks.cast::<Chunks>() };
    // SAFETY: libhdf5 passes an index along each axis.
    let start = unsafe { std::slice::from_raw_parts(start, chunks.rank()) };
    chunks.add(start, offset, size_bytes, filter_mask);
    (chunks.count() > MAX_CHUNKS).into()
}

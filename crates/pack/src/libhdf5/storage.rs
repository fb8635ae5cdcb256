//! Asking libhdf5 where a dataset's bytes are, so that they can be read and decoded outside its lock.

use std::ffi::c_void;
use std::sync::Arc;

use hdf5_metno_sys::h5d::*;
use hdf5_metno_sys::h5p::{H5P_DEFAULT, H5Pget_chunk_opts, H5Pget_external_count};
use hdf5_metno_sys::h5s::H5S_UNLIMITED;
use hdf5_metno_sys::h5t::*;
use patchlens_formats::hdf5::{Chunks, Filter, Storage};
use patchlens_formats::{Array, ArrayInfo, Error, Folder, Region, Source};

use super::Dataset;
use super::ffi::{Outcome, extent, h5, opened};

/// A list of more chunks would take too much memory. libhdf5 finds them one by one instead.
const MAX_CHUNKS: usize = 1 << 20;

/// Who decodes a dataset of numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Decoder {
    /// Our own, on every core, wherever it can.
    Fastest,
    /// libhdf5 wherever it can, which gives a second opinion on what was packed.
    Library,
}

impl Dataset {
    /// `place` is what messages call it.
    pub(crate) fn array(
        self: &Arc<Self>,
        place: String,
        decoder: Decoder,
    ) -> patchlens_formats::Result<Arc<dyn Array>> {
        let refused = |cause: String| Error::unsupported(&place, cause);
        let dtype = self.kind.dtype().map_err(|what| refused(format!("it holds {what}, not numbers")))?;
        let is_direct = decoder == Decoder::Fastest || self.lacking_filter().is_some();
        let storage = if is_direct { self.storage().map_err(refused)? } else { None };
        let storage = storage.unwrap_or_else(|| {
            let (dataset, place) = (self.clone(), place.clone());
            let read =
                move |region: &Region| Ok(dataset.read(region).map_err(|cause| Error::damaged(&place, cause))?.bytes);
            Storage::Indirect { chunk_shape: self.chunk_shape.clone(), read: Box::new(read) }
        });
        let file = &self.object.location.file;
        let blob = Folder::open(file)?.open(&file.file_name().unwrap_or_default().to_string_lossy())?;
        storage.into_array(place, blob, ArrayInfo::unchunked(self.shape.clone(), dtype))
    }

    /// `None` if only libhdf5 can decode it.
    pub(super) fn storage(&self) -> Outcome<Option<Storage>> {
        let (Ok(dtype), id) = (self.kind.dtype(), self.object.id.0) else { return Ok(None) };
        let Some(big_endian) = self.byte_order()? else { return Ok(None) };
        let mut fill = [0; 8];
        fill.iter_mut().zip(self.fill()?.unwrap_or_default()).for_each(|(byte, value)| *byte = value);
        if self.layout == H5D_CONTIGUOUS && h5!(H5Pget_external_count(self.properties.0))? == 0 {
            return Ok(Some(match h5!(H5Dget_storage_size(id))? {
                0 => Storage::Unwritten { fill },
                _ => Storage::Contiguous { offset: h5!(H5Dget_offset(id))?, big_endian },
            }));
        }
        // libhdf5's own scale-offset and n-bit define those filters, so they are left to it.
        let filter = |step: &super::filters::Step| {
            Filter::new(step.id, &step.parameters, dtype.size_bytes())
                .filter(|filter| !(filter.is_packing() && step.is_available))
        };
        let Some(filters) = self.pipeline.iter().map(filter).collect() else { return Ok(None) };
        Ok(self.chunks()?.map(|chunks| Storage::Chunked { chunks, filters, big_endian, fill }))
    }

    /// Whether it is big-endian, if its bytes are plain two's complement or IEEE numbers with no padding bits.
    fn byte_order(&self) -> Outcome<Option<bool>> {
        let stored = opened!(H5Dget_type(self.object.id.0))?;
        let number = match h5!(H5Tget_class(stored.0))? {
            H5T_ENUM => opened!(H5Tget_super(stored.0))?,
            _ => opened!(H5Tcopy(stored.0))?,
        };
        let order = h5!(H5Tget_order(number.0))?;
        h5!(H5Tset_order(number.0, H5T_ORDER_LE))?;
        let is_plain = matches!(order, H5T_ORDER_LE | H5T_ORDER_BE) && h5!(H5Tequal(number.0, self.read_as.0))? > 0;
        Ok(is_plain.then_some(order == H5T_ORDER_BE))
    }

    /// Boxes outside which every element is the fill value. `None` is everywhere.
    pub(crate) fn written(&self) -> Outcome<Option<Vec<Region>>> {
        Ok(match self.layout {
            H5D_VIRTUAL => Some(self.mappings.iter().map(|mapping| mapping.bounds.clone()).collect()),
            H5D_CHUNKED => self.chunks()?.and_then(|chunks| chunks.sparse_regions()),
            _ => (h5!(H5Dget_storage_size(self.object.id.0))? == 0).then(Vec::new),
        })
    }

    fn chunks(&self) -> Outcome<Option<Chunks>> {
        const EXTENSIBLE_ARRAY: u32 = 4;
        extern "C" fn add(
            start: *const u64,
            filter_mask: u32,
            offset: u64,
            size_bytes: u64,
            chunks: *mut c_void,
        ) -> i32 {
            // SAFETY: libhdf5 passes an index along each axis, and the pointer that it was given.
            let (chunks, start) = unsafe {
                let chunks = &mut *chunks.cast::<Chunks>();
                let start = std::slice::from_raw_parts(start, chunks.rank());
                (chunks, start)
            };
            chunks.add(start, offset, size_bytes, filter_mask);
            (chunks.count() > MAX_CHUNKS).into()
        }

        let (Some(chunk_shape), id) = (&self.chunk_shape, self.object.id.0) else { return Ok(None) };
        let (mut index, mut options) = (0, 0);
        h5!(H5Dget_chunk_index_type(id, &mut index))?;
        // libhdf5 lists the chunks of an extensible array at the wrong places unless it is the first axis that can grow.
        let grows_first =
            extent(&opened!(H5Dget_space(id))?)?.is_some_and(|[_, most]| most.first() == Some(&H5S_UNLIMITED));
        if index == EXTENSIBLE_ARRAY && !grows_first {
            return Ok(None);
        }
        h5!(H5Pget_chunk_opts(self.properties.0, &mut options))?;
        let mut chunks = Chunks::new(&self.shape, chunk_shape, options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS != 0);
        h5!(H5Dchunk_iter(id, H5P_DEFAULT, Some(add), (&raw mut chunks).cast()))?;
        Ok((chunks.count() <= MAX_CHUNKS).then_some(chunks))
    }
}

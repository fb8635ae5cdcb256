//! An open HDF5 dataset, and what its metadata says: shape, type, chunks, filters and fill value.

use hdf5_metno_sys::h5d::*;
use hdf5_metno_sys::h5p::*;
use patchlens_formats::shape_text;

use super::datatype::{Datatype, MemoryType, no_zarr_type};
use super::external_storage::verify_external_files;
use super::ffi::{Hdf5Result, Id, MAX_RANK, extent, h5, h5_open};
use super::filters::{self, PipelineFilter};
use super::folder::Object;
use super::virtual_mapping::{self, VirtualMapping};

/// A dataset that claims to be this large is refused, so that no arithmetic on its size overflows.
const IMPOSSIBLE_SIZE_BYTES: u64 = 1 << 62;

pub(crate) struct Dataset {
    pub(crate) object: Object,
    /// The shape, which is `[0]` if the dataspace is null.
    pub(crate) shape: Vec<u64>,
    /// Whether the dataspace is null, so that the dataset has a type and no value.
    pub(crate) is_null: bool,
    pub(crate) datatype: Datatype,
    /// `None` if the dataset is not chunked.
    pub(crate) chunk_shape: Option<Vec<u64>>,
    /// libhdf5's form of `datatype`, to which it converts the elements when it reads them.
    pub(super) memory_type: Id,
    /// The creation property list.
    pub(super) properties: Id,
    pub(super) layout: H5D_layout_t,
    pub(super) pipeline: Vec<PipelineFilter>,
    /// Where a virtual dataset's values come from. Other datasets have no mappings.
    pub(super) mappings: Vec<VirtualMapping>,
}

impl Object {
    /// The shape of the dataset that this object is, or `None` if its dataspace is null.
    pub(super) fn shape(&self) -> Hdf5Result<Option<Vec<u64>>> {
        let space = h5_open!(H5Dget_space(self.id.0))?;
        Ok(extent(&space)?.map(|extent| extent.shape))
    }

    /// The memory type of the dataset that this object is.
    pub(super) fn memory_type(&self) -> Hdf5Result<MemoryType> {
        MemoryType::of(&h5_open!(H5Dget_type(self.id.0))?)
    }
}

impl Dataset {
    /// Reads a dataset's own metadata, without opening the sources of a virtual dataset. `depth` counts the virtual
    /// datasets that lead to it.
    pub(super) fn from_object(object: Object, depth: usize) -> Hdf5Result<Self> {
        let shape = object.shape()?;
        let is_null = shape.is_none();
        let shape = shape.unwrap_or(vec![0]);
        let MemoryType { datatype, id: memory_type } = object.memory_type().map_err(no_zarr_type)?;
        let size_bytes = shape.iter().fold(datatype.size_bytes() as u64, |size, &len| size.saturating_mul(len.max(1)));
        if size_bytes >= IMPOSSIBLE_SIZE_BYTES {
            return Err(format!("its shape {} is impossibly large", shape_text(&shape)));
        }

        let properties = h5_open!(H5Dget_create_plist(object.id.0))?;
        let layout = h5!(H5Pget_layout(properties.0))?;
        let chunk_shape = if layout == H5D_CHUNKED { Some(chunk_shape(&properties, shape.len())?) } else { None };
        let pipeline = filters::pipeline(&properties)?;
        verify_external_files(&object, &properties, &shape)?;
        let mut mappings = Vec::new();
        if layout == H5D_VIRTUAL {
            mappings = virtual_mapping::mappings(&object, &properties, &shape, depth)?;
        }
        Ok(Self { object, shape, is_null, datatype, chunk_shape, memory_type, properties, layout, pipeline, mappings })
    }

    pub(crate) fn is_virtual(&self) -> bool {
        self.layout == H5D_VIRTUAL
    }

    /// The first of the dataset's filters that libhdf5 cannot decode.
    pub(super) fn unavailable_filter(&self) -> Option<&PipelineFilter> {
        self.pipeline.iter().find(|filter| !filter.is_available)
    }

    /// Fails unless libhdf5 can decode all the dataset's filters.
    pub(super) fn require_filters(&self) -> Hdf5Result<()> {
        match self.unavailable_filter() {
            Some(PipelineFilter { id, name, .. }) => {
                Err(format!("it needs filter {id} ({name}), which patchlens lacks; rewrite it with gzip"))
            }
            None => Ok(()),
        }
    }

    /// The fill value, which is what an unwritten element reads as. It is `None` if the file sets a fill value for a
    /// type that is not stored inline, such as text of varying length.
    pub(crate) fn fill_value(&self) -> Hdf5Result<Option<Vec<u8>>> {
        let mut fill_state = H5D_FILL_VALUE_DEFAULT;
        h5!(H5Pfill_value_defined(self.properties.0, &mut fill_state))?;
        let mut fill_time = H5D_FILL_TIME_IFSET;
        h5!(H5Pget_fill_time(self.properties.0, &mut fill_time))?;

        let mut fill = vec![0u8; self.datatype.size_bytes()];
        if fill_state == H5D_FILL_VALUE_USER_DEFINED && fill_time != H5D_FILL_TIME_NEVER {
            if self.datatype.is_indirect() {
                return Ok(None);
            }
            // The buffer has room for one element.
            h5!(H5Pget_fill_value(self.properties.0, self.memory_type.0, fill.as_mut_ptr().cast()))?;
        }
        Ok(Some(fill))
    }
}

fn chunk_shape(properties: &Id, dataset_rank: usize) -> Hdf5Result<Vec<u64>> {
    // The buffer has room for any rank.
    let mut lens = [0; MAX_RANK];
    let rank = h5!(H5Pget_chunk(properties.0, MAX_RANK as i32, lens.as_mut_ptr()))? as usize;
    let chunk_shape = &lens[..rank];
    if rank != dataset_rank || chunk_shape.contains(&0) {
        return Err("its chunks do not fit its shape".into());
    }
    Ok(chunk_shape.to_vec())
}

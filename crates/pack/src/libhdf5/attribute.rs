//! Reads an HDF5 attribute, of any type, into memory.

use hdf5_metno_sys::h5a::{H5Aget_space, H5Aget_type, H5Aopen, H5Aread};
use hdf5_metno_sys::h5p::H5P_DEFAULT;
use hdf5_metno_sys::h5t::H5Treclaim;

use super::datatype::{Datatype, MemoryType, no_zarr_type};
use super::ffi::{Hdf5Result, c_text, extent, h5, h5_open};
use super::folder::Object;
use super::values::Values;

/// An attribute is read in one piece, and ends up in JSON that every reader of its node parses.
const MAX_ATTRIBUTE_BYTES: u64 = 64 << 20;

/// An attribute with all its values.
pub(crate) struct Attribute {
    pub(crate) datatype: Datatype,
    /// `None` if the dataspace is null, so that the attribute has no value at all.
    pub(super) shape: Option<Vec<u64>>,
    pub(super) values: Values,
}

impl Object {
    /// Reads this object's attribute called `name`.
    pub(crate) fn attribute(&self, name: &[u8]) -> Hdf5Result<Attribute> {
        let name = c_text(name)?;
        let id = h5_open!(H5Aopen(self.id.0, name.as_ptr(), H5P_DEFAULT))?;
        let MemoryType { datatype, id: memory_type } =
            MemoryType::of(&h5_open!(H5Aget_type(id.0))?).map_err(no_zarr_type)?;
        let space = h5_open!(H5Aget_space(id.0))?;
        let shape = extent(&space)?.map(|extent| extent.shape);
        let size_bytes = match &shape {
            Some(shape) => shape.iter().copied().fold(datatype.size_bytes() as u64, u64::saturating_mul),
            None => 0,
        };
        if size_bytes == 0 {
            return Ok(Attribute { datatype, shape, values: Values::default() });
        }
        if size_bytes > MAX_ATTRIBUTE_BYTES {
            return Err(format!("it is past the limit of {MAX_ATTRIBUTE_BYTES} bytes"));
        }
        // The buffer has room for every element.
        let mut bytes = vec![0u8; size_bytes as usize];
        h5!(H5Aread(id.0, memory_type.0, bytes.as_mut_ptr().cast()))?;
        // SAFETY: libhdf5 has just filled the buffer, and what it points to is freed only afterwards.
        let values = unsafe { Values::from_raw(bytes.clone(), &datatype) };
        h5!(H5Treclaim(memory_type.0, space.0, H5P_DEFAULT, bytes.as_mut_ptr().cast()))?;
        Ok(Attribute { datatype, shape, values })
    }
}

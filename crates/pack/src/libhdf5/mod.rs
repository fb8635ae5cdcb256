//! Reads HDF5 through libhdf5, the C library, which opens everything that the format allows.
//!
//! One lock covers every call into libhdf5. So it is asked only where a dataset's bytes lie, and our own code decodes
//! them on every core, unless the dataset has a type, a filter or a layout that only libhdf5 can decode.

#![expect(unsafe_code, reason = "FFI")]

mod array;
mod attribute;
mod backend;
mod dataset;
mod datatype;
mod external_storage;
mod ffi;
mod filters;
mod folder;
pub(crate) mod json;
mod object;
mod read;
mod storage;
mod values;
mod virtual_dataset;
mod virtual_mapping;

pub(crate) use array::Decoder;
pub use backend::{open, open_with_libhdf5_decoding};
pub(crate) use dataset::Dataset;
pub(crate) use datatype::{CompoundMember, Datatype};
pub(crate) use ffi::Hdf5Result;
pub(crate) use folder::{Hdf5Folder, Object, ObjectClass, ObjectIdentity, ObjectLocation};
pub(crate) use values::{Values, without_trailing_zeros};

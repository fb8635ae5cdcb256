//! Checks the raw files of a dataset that uses HDF5's external storage, which keeps its values outside the HDF5 file.
//!
//! libhdf5 silently returns zeros where such a file is too short. So the files' sizes are checked before they are read.

use hdf5_metno_sys::h5d::H5Dget_type;
use hdf5_metno_sys::h5p::{H5Pget_external, H5Pget_external_count};
use hdf5_metno_sys::h5t::H5Tget_size;

use super::ffi::{Hdf5Result, Id, h5, h5_open};
use super::folder::Object;

const MAX_NAME_BYTES: usize = 4096;

/// The range of a raw file that holds some of a dataset's values.
struct ExternalFile {
    name: Vec<u8>,
    offset: u64,
    /// The most that the range may hold. The dataset may end before that.
    size_bytes: u64,
}

/// Fails unless each of a dataset's raw files is in the source's folder and long enough. Most datasets have none.
pub(super) fn verify_external_files(dataset: &Object, properties: &Id, shape: &[u64]) -> Hdf5Result<()> {
    let stored_type = h5_open!(H5Dget_type(dataset.id.0))?;
    let element_bytes = h5!(H5Tget_size(stored_type.0))? as u64;
    let mut remaining_bytes = shape.iter().copied().fold(element_bytes, u64::saturating_mul);
    for index in 0..h5!(H5Pget_external_count(properties.0))? {
        let file = external_file(properties, index as u32)?;
        let found = dataset.folder.find_linked_file(&dataset.location.file, &file.name);
        let found = found.map_err(|what| format!("its values are in {what}"))?;
        let found_bytes = found.metadata().map_or(0, |metadata| metadata.len());
        let used_bytes = file.size_bytes.min(remaining_bytes);

        // libhdf5 opens the raw file itself, and only under the name that is stored.
        let name = String::from_utf8_lossy(&file.name);
        let as_named = dataset.location.file.with_file_name("").join(&*name);
        if !as_named.exists() || found_bytes < used_bytes.saturating_add(file.offset) {
            return Err(format!("its values are in {name}, which is missing or truncated"));
        }
        remaining_bytes -= used_bytes;
    }
    Ok(())
}

fn external_file(properties: &Id, index: u32) -> Hdf5Result<ExternalFile> {
    let mut name = vec![0u8; MAX_NAME_BYTES];
    let mut offset = 0;
    let mut size_bytes = 0;
    // The buffer is passed with its size.
    h5!(H5Pget_external(properties.0, index, name.len(), name.as_mut_ptr().cast(), &mut offset, &mut size_bytes))?;
    name.truncate(name.iter().position(|&byte| byte == 0).unwrap_or(name.len()));
    Ok(ExternalFile { name, offset: offset as u64, size_bytes })
}

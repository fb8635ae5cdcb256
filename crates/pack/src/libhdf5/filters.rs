//! HDF5's filters, which compress and check a dataset's chunks.
//!
//! This module lists the filters of a dataset, and registers our decoders with libhdf5 for the datasets that only
//! libhdf5 can read.

use std::ffi::c_void;
use std::sync::Once;

use hdf5_metno_sys::h5::{H5allocate_memory, H5free_memory};
use hdf5_metno_sys::h5p::{H5Pget_filter2, H5Pget_nfilters};
use hdf5_metno_sys::h5pl::H5PLset_loading_state;
use hdf5_metno_sys::h5z::{H5Z_CLASS_T_VERS, H5Z_FLAG_REVERSE, H5Z_class2_t, H5Zfilter_avail, H5Zregister};
use patchlens_compute::catch_out_of_memory;
use patchlens_formats::Error;
use patchlens_formats::hdf5::Filter;

use super::ffi::{Hdf5Result, Id, h5};

/// No more than this is read of a filter's parameters and of its name.
const MAX_PARAMETERS: usize = 32;
const MAX_NAME_BYTES: usize = 64;

/// Gives libhdf5 our decoders for the filters that it does not have built in. Only the first call does anything.
pub(super) fn register_decoders() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // No plugin is loaded, so that a file packs alike on every computer. The binding takes the flags as a pointer.
        h5!(H5PLset_loading_state(std::ptr::null_mut())).ok();
        register_decoder::<{ Filter::LZF }>();
        register_decoder::<{ Filter::BLOSC }>();
        register_decoder::<{ Filter::LZ4 }>();
        register_decoder::<{ Filter::BITSHUFFLE }>();
        register_decoder::<{ Filter::ZSTD }>();
    });
}

fn register_decoder<const ID: u32>() {
    let class = H5Z_class2_t {
        version: H5Z_CLASS_T_VERS as i32,
        id: ID as i32,
        encoder_present: 0,
        decoder_present: 1,
        name: c"patchlens".as_ptr(),
        can_apply: None,
        set_local: None,
        filter: Some(decode::<ID>),
    };
    // libhdf5 copies the class. A failure is ignored here, and reported when a dataset needs that filter.
    h5!(H5Zregister((&raw const class).cast())).ok();
}

/// The callback for the filter `ID`. It replaces the buffer with its decoded contents, and returns the new size, or 0
/// if it cannot.
unsafe extern "C" fn decode<const ID: u32>(
    flags: u32,
    parameter_count: usize,
    parameters: *const u32,
    size_bytes: usize,
    capacity: *mut usize,
    buffer: *mut *mut c_void,
) -> usize {
    let is_decoding = flags & H5Z_FLAG_REVERSE != 0;
    if !is_decoding {
        return 0;
    }
    // SAFETY: libhdf5 passes as many parameters and bytes as it says, and takes back a buffer from its own allocator.
    unsafe {
        let parameters =
            if parameter_count == 0 { &[] } else { std::slice::from_raw_parts(parameters, parameter_count) };
        let Some(filter) = Filter::new(ID, parameters, 1) else { return 0 };
        let encoded = std::slice::from_raw_parts((*buffer).cast(), size_bytes);
        let Some(decoded) = undo(&filter, encoded) else { return 0 };
        let replacement = H5allocate_memory(decoded.len(), 0);
        if replacement.is_null() {
            return 0;
        }
        replacement.cast::<u8>().copy_from_nonoverlapping(decoded.as_ptr(), decoded.len());
        H5free_memory(buffer.replace(replacement));
        *capacity = decoded.len();
        decoded.len()
    }
}

/// Undoes a filter without unwinding into libhdf5. A lack of memory is recorded as an outage instead.
fn undo(filter: &Filter, encoded: &[u8]) -> Option<Vec<u8>> {
    let decoded = catch_out_of_memory(|| filter.undo(encoded, u32::MAX as usize));
    decoded.map_err(|refusal| Error::outage("a chunk of HDF5", refusal)).ok()?.ok()
}

/// One filter of a dataset's pipeline.
pub(super) struct PipelineFilter {
    pub(super) id: u32,
    pub(super) name: String,
    pub(super) parameters: Vec<u32>,
    /// Whether libhdf5 can decode it.
    pub(super) is_available: bool,
}

/// The filters in a dataset's creation properties, in the order in which they were applied.
pub(super) fn pipeline(properties: &Id) -> Hdf5Result<Vec<PipelineFilter>> {
    let count = h5!(H5Pget_nfilters(properties.0))?;
    (0..count as u32).map(|index| pipeline_filter(properties, index)).collect()
}

fn pipeline_filter(properties: &Id, index: u32) -> Hdf5Result<PipelineFilter> {
    let mut flags = 0;
    let mut parameters = [0u32; MAX_PARAMETERS];
    let mut parameter_count = MAX_PARAMETERS;
    let mut name = [0u8; MAX_NAME_BYTES];
    let mut configuration = 0;
    // Each buffer is passed with its length.
    let id = h5!(H5Pget_filter2(
        properties.0,
        index,
        &mut flags,
        &mut parameter_count,
        parameters.as_mut_ptr(),
        MAX_NAME_BYTES,
        name.as_mut_ptr().cast(),
        &mut configuration
    ))?;
    Ok(PipelineFilter {
        id: id as u32,
        // Some names have a semicolon and then a reference to the filter's documentation, which is dropped.
        name: name.iter().take_while(|byte| !b"\0;".contains(byte)).map(|&byte| char::from(byte)).collect(),
        parameters: parameters[..parameter_count.min(MAX_PARAMETERS)].to_vec(),
        is_available: h5!(H5Zfilter_avail(id)).is_ok_and(|answer| answer > 0),
    })
}

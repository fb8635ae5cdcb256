//! Lending our decoders to libhdf5, for the datasets that only it can put together.

use std::ffi::c_void;
use std::sync::Once;

use hdf5_metno_sys::h5::{H5allocate_memory, H5free_memory};
use hdf5_metno_sys::h5p::{H5Pget_filter2, H5Pget_nfilters};
use hdf5_metno_sys::h5pl::H5PLset_loading_state;
use hdf5_metno_sys::h5z::{H5Z_CLASS_T_VERS, H5Z_FLAG_REVERSE, H5Z_class2_t, H5Z_func_t, H5Zfilter_avail, H5Zregister};
use patchlens_formats::hdf5::Filter;

use super::ffi::{Id, Outcome, h5};

pub(super) fn register() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // No plugin is loaded, so that a file packs alike on every computer. The binding takes the flags as a pointer.
        h5!(H5PLset_loading_state(std::ptr::null_mut())).ok();
        let filters: [(u32, H5Z_func_t); 5] = [
            (Filter::LZF, Some(undo::<{ Filter::LZF }>)),
            (Filter::BLOSC, Some(undo::<{ Filter::BLOSC }>)),
            (Filter::LZ4, Some(undo::<{ Filter::LZ4 }>)),
            (Filter::BITSHUFFLE, Some(undo::<{ Filter::BITSHUFFLE }>)),
            (Filter::ZSTD, Some(undo::<{ Filter::ZSTD }>)),
        ];
        for (id, filter) in filters {
            let class = H5Z_class2_t {
                version: H5Z_CLASS_T_VERS as i32,
                id: id as i32,
                encoder_present: 0,
                decoder_present: 1,
                name: c"patchlens".as_ptr(),
                can_apply: None,
                set_local: None,
                filter,
            };
            // libhdf5 copies the class. A filter that it turns down is named when a dataset needs it.
            h5!(H5Zregister((&raw const class).cast())).ok();
        }
    });
}

/// Replaces the buffer with what it decodes to, and returns that size, or 0 if it cannot.
unsafe extern "C" fn undo<const ID: u32>(
    flags: u32,
    count: usize,
    parameters: *const u32,
    size_bytes: usize,
    capacity: *mut usize,
    buffer: *mut *mut c_void,
) -> usize {
    // SAFETY: libhdf5 passes `count` parameters and `size_bytes` bytes, and takes back a buffer from its own allocator.
    unsafe {
        let parameters = if count == 0 { &[] } else { std::slice::from_raw_parts(parameters, count) };
        let filter = Filter::new(ID, parameters, 1).filter(|_| flags & H5Z_FLAG_REVERSE != 0);
        let encoded = std::slice::from_raw_parts((*buffer).cast(), size_bytes);
        let Some(Ok(decoded)) = filter.map(|filter| filter.undo(encoded, u32::MAX as usize)) else { return 0 };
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

/// One step of a dataset's pipeline.
pub(super) struct Step {
    pub(super) id: u32,
    pub(super) name: String,
    pub(super) parameters: Vec<u32>,
    /// Whether libhdf5 can undo it.
    pub(super) is_available: bool,
}

pub(super) fn pipeline(properties: &Id) -> Outcome<Vec<Step>> {
    let describe = |index: i32| {
        let (mut flags, mut parameters, mut name) = (0, [0u32; 32], [0u8; 64]);
        let (mut count, values, text) = (parameters.len(), parameters.as_mut_ptr(), name.as_mut_ptr().cast());
        // Each buffer goes with its length.
        let id = h5!(H5Pget_filter2(properties.0, index as u32, &mut flags, &mut count, values, 64, text, &mut 0))?;
        Ok(Step {
            id: id as u32,
            name: name.iter().take_while(|byte| !b"\0;".contains(byte)).map(|&byte| char::from(byte)).collect(),
            parameters: parameters[..count.min(parameters.len())].to_vec(),
            is_available: h5!(H5Zfilter_avail(id)).is_ok_and(|answer| answer > 0),
        })
    };
    (0..h5!(H5Pget_nfilters(properties.0))?).map(describe).collect()
}

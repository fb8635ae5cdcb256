//! Calling libhdf5. The binding's own types know only some of HDF5's, and only names that are UTF-8.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};

use hdf5_metno_sys::h5::H5free_memory;
use hdf5_metno_sys::h5i::{H5Idec_ref, hid_t};
use hdf5_metno_sys::h5s::{
    H5S_class_t, H5S_seloper_t, H5Screate_simple, H5Sget_simple_extent_dims, H5Sget_simple_extent_type,
    H5Sselect_hyperslab,
};
use patchlens_formats::Region;

/// HDF5's own limit.
pub(super) const MAX_RANK: usize = 32;

/// The error is a cause, which whoever knows the place puts that in front of.
pub(crate) type Outcome<T> = Result<T, String>;

/// Makes a call under the library's lock. A negative result is an error.
macro_rules! h5 {
    ($call:expr) => {
        hdf5_metno::sync::sync(|| {
            // SAFETY: the lock is held and libhdf5 checks every id. A call that lends memory says why that is enough.
            let result = unsafe { $call };
            if (result as i64) < 0 { Err($crate::libhdf5::ffi::last_error()) } else { Ok(result) }
        })
    };
}

/// As [`h5`], for a call that opens something.
macro_rules! opened {
    ($call:expr) => {
        $crate::libhdf5::ffi::h5!($call).map($crate::libhdf5::ffi::Id)
    };
}

pub(super) use {h5, opened};

/// The innermost message says the most.
pub(super) fn last_error() -> String {
    let stack = hdf5_metno::Error::query().ok().and_then(|error| error.stack());
    let frame = stack.as_ref().and_then(|stack| stack.last());
    format!("libhdf5 cannot read it: {}", frame.map_or("it gives no reason", |frame| frame.desc()))
}

/// Something open, which is closed when this is dropped.
pub(super) struct Id(pub(super) hid_t);

impl Drop for Id {
    fn drop(&mut self) {
        h5!(H5Idec_ref(self.0)).ok();
    }
}

pub(super) fn c_text(bytes: &[u8]) -> Outcome<CString> {
    CString::new(bytes).map_err(|_| "a name has a zero byte in it".into())
}

/// From a call that fills a buffer of a given size and returns the whole length.
pub(super) fn text_from(call: impl Fn(*mut c_char, usize) -> Outcome<isize>) -> Outcome<Vec<u8>> {
    let len = call(null_mut(), 0)? as usize;
    let mut bytes = vec![0u8; len + 1];
    call(bytes.as_mut_ptr().cast(), len + 1)?;
    bytes.truncate(len);
    Ok(bytes)
}

/// From a call that returns null, or text that libhdf5 allocated.
pub(super) fn given_text(call: impl FnOnce() -> *mut c_char) -> Vec<u8> {
    hdf5_metno::sync::sync(|| match call() {
        text if text.is_null() => Vec::new(),
        // SAFETY: the text ends with a zero, and is ours to free.
        text => unsafe {
            let bytes = CStr::from_ptr(text).to_bytes().to_vec();
            H5free_memory(text.cast());
            bytes
        },
    })
}

/// The shape of a dataspace and the most that it may grow to. `None` is a null dataspace, which has no elements.
pub(super) fn extent(space: &Id) -> Outcome<Option<[Vec<u64>; 2]>> {
    if h5!(H5Sget_simple_extent_type(space.0))? == H5S_class_t::H5S_NULL {
        return Ok(None);
    }
    let (mut shape, mut most) = ([0; MAX_RANK], [0; MAX_RANK]);
    // Both have room for any rank.
    let rank = h5!(H5Sget_simple_extent_dims(space.0, shape.as_mut_ptr(), most.as_mut_ptr()))? as usize;
    Ok(Some([shape, most].map(|lens| lens[..rank].to_vec())))
}

/// A dataspace of `shape`, with `region` selected.
pub(super) fn selection(shape: &[u64], region: &Region) -> Outcome<Id> {
    assert!(region.start.len() == shape.len() && region.shape.len() == shape.len());
    // Each list has the space's rank.
    let space = opened!(H5Screate_simple(shape.len() as i32, shape.as_ptr(), null()))?;
    if !shape.is_empty() {
        let (start, count) = (region.start.as_ptr(), region.shape.as_ptr());
        h5!(H5Sselect_hyperslab(space.0, H5S_seloper_t::H5S_SELECT_SET, start, null(), count, null()))?;
    }
    Ok(space)
}

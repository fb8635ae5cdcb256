//! Calls libhdf5's C functions under its lock, and turns their results into Rust's.
//!
//! The binding's safe types are not used, as they know only some of HDF5's datatypes, and only names that are UTF-8.

use std::ffi::{CStr, CString, c_char};
use std::ptr::{null, null_mut};

use hdf5_metno_sys::h5::H5free_memory;
use hdf5_metno_sys::h5i::{H5Idec_ref, hid_t};
use hdf5_metno_sys::h5s::{
    H5S_class_t, H5S_seloper_t, H5Screate_simple, H5Sget_simple_extent_dims, H5Sget_simple_extent_type,
    H5Sselect_hyperslab,
};
use patchlens_formats::{Error, Region};

/// The most axes that HDF5 allows.
pub(super) const MAX_RANK: usize = 32;

/// The error is only a cause. The caller, which knows the file and the object, puts their names in front of it.
pub(crate) type Hdf5Result<T> = Result<T, String>;

/// Makes a call under libhdf5's lock. A negative result is an error.
macro_rules! h5 {
    ($call:expr) => {
        hdf5_metno::sync::sync(|| {
            // SAFETY: the lock is held and libhdf5 checks every id. A call that passes a buffer says why it is large
            // enough.
            let result = unsafe { $call };
            if (result as i64) < 0 { Err($crate::libhdf5::ffi::last_error()) } else { Ok(result) }
        })
    };
}

/// As [`h5`], for a call that opens something. It returns an [`Id`].
macro_rules! h5_open {
    ($call:expr) => {
        $crate::libhdf5::ffi::h5!($call).map($crate::libhdf5::ffi::Id)
    };
}

pub(super) use {h5, h5_open};

/// Why the last call failed. Of the messages on libhdf5's error stack, the innermost is the most specific.
pub(super) fn last_error() -> String {
    let stack = hdf5_metno::Error::query().ok().and_then(|error| error.stack());
    let frame = stack.as_ref().and_then(|stack| stack.last());
    let reason = frame.map_or("it gives no reason", |frame| frame.desc());
    record_if_outage(reason);
    format!("libhdf5 cannot read it: {reason}")
}

/// libhdf5 tells of a failed system call or allocation only in its message. Making our own error of that records an
/// outage for this thread, so that the file is not taken for a damaged one.
fn record_if_outage(reason: &str) {
    let between = |before: &str, after: char| Some(reason.split_once(before)?.1.split_once(after)?.0);
    let file = between("name = '", '\'').unwrap_or("libhdf5");
    if let Some(Ok(number @ 1..)) = between("errno = ", ',').map(str::parse) {
        Error::io(file, std::io::Error::from_raw_os_error(number));
    } else if reason.starts_with("memory allocation failed for raw data chunk") {
        Error::outage(file, reason);
    }
}

/// libhdf5's identifier of an open file, object, dataspace, datatype or property list. Dropping the identifier closes
/// it.
pub(super) struct Id(pub(super) hid_t);

impl Drop for Id {
    fn drop(&mut self) {
        h5!(H5Idec_ref(self.0)).ok();
    }
}

/// A name as a NUL-terminated C string.
pub(super) fn c_text(bytes: &[u8]) -> Hdf5Result<CString> {
    CString::new(bytes).map_err(|_| "a name has a zero byte in it".into())
}

/// Gets text from a call that takes a buffer and its size, and returns the text's full length. The call is made twice,
/// first with a null buffer to learn the length.
pub(super) fn text_from_buffer(call: impl Fn(*mut c_char, usize) -> Hdf5Result<isize>) -> Hdf5Result<Vec<u8>> {
    let len = call(null_mut(), 0)? as usize;
    let mut bytes = vec![0u8; len + 1];
    call(bytes.as_mut_ptr().cast(), len + 1)?;
    bytes.truncate(len);
    Ok(bytes)
}

/// Gets text from a call that returns either null or text that libhdf5 has allocated.
pub(super) fn text_from_allocation(call: impl FnOnce() -> *mut c_char) -> Vec<u8> {
    hdf5_metno::sync::sync(|| {
        let text = call();
        if text.is_null() {
            return Vec::new();
        }
        // SAFETY: the text ends with a zero, and is ours to free.
        unsafe {
            let bytes = CStr::from_ptr(text).to_bytes().to_vec();
            H5free_memory(text.cast());
            bytes
        }
    })
}

/// The size of a dataspace.
pub(super) struct Extent {
    pub(super) shape: Vec<u64>,
    /// The shape that the dataspace may grow to.
    pub(super) max_shape: Vec<u64>,
}

/// The extent of a dataspace, or `None` for a null dataspace, which has no elements.
pub(super) fn extent(space: &Id) -> Hdf5Result<Option<Extent>> {
    if h5!(H5Sget_simple_extent_type(space.0))? == H5S_class_t::H5S_NULL {
        return Ok(None);
    }
    let mut shape = [0; MAX_RANK];
    let mut max_shape = [0; MAX_RANK];
    // Both buffers have room for any rank.
    let rank = h5!(H5Sget_simple_extent_dims(space.0, shape.as_mut_ptr(), max_shape.as_mut_ptr()))? as usize;
    Ok(Some(Extent { shape: shape[..rank].to_vec(), max_shape: max_shape[..rank].to_vec() }))
}

/// Makes a dataspace of `shape`, with `region` selected.
pub(super) fn selection(shape: &[u64], region: &Region) -> Hdf5Result<Id> {
    assert!(region.start.len() == shape.len() && region.shape.len() == shape.len());
    // Each of the lists that is passed has the dataspace's rank.
    let space = h5_open!(H5Screate_simple(shape.len() as i32, shape.as_ptr(), null()))?;
    if !shape.is_empty() {
        let start = region.start.as_ptr();
        let count = region.shape.as_ptr();
        h5!(H5Sselect_hyperslab(space.0, H5S_seloper_t::H5S_SELECT_SET, start, null(), count, null()))?;
    }
    Ok(space)
}

//! Elements as libhdf5 reads them, made safe to keep.
//!
//! For text and lists of varying length, libhdf5 puts a pointer into the element. Here the data behind each pointer is
//! copied to a list of *payloads*, and the pointer is replaced by the copy's number in that list.

use std::ffi::{CStr, c_char, c_void};

use hdf5_metno_sys::h5p::{H5P_CLS_DATASET_XFER, H5Pcreate, H5Pset_vlen_mem_manager};
use hdf5_metno_sys::h5t::hvl_t;

use super::datatype::Datatype;
use super::ffi::{Hdf5Result, Id, h5, h5_open};

/// The elements of an attribute, or of a box of a dataset.
#[derive(Default)]
pub(crate) struct Values {
    /// The elements in row-major order.
    pub(crate) bytes: Vec<u8>,
    /// The texts and lists. An element holds the number of its payload, counted from 1, or 0 if the payload is empty.
    payloads: Vec<Vec<u8>>,
}

impl Values {
    /// Takes elements that libhdf5 has just read, and copies what their pointers point to.
    ///
    /// # Safety
    /// `bytes` must be elements of `datatype` whose pointers are null or valid.
    pub(super) unsafe fn from_raw(mut bytes: Vec<u8>, datatype: &Datatype) -> Self {
        let mut payloads = Vec::new();
        if datatype.is_indirect() {
            // SAFETY: the caller promises that the pointers are valid.
            unsafe { replace_pointers(&mut bytes, datatype, &mut payloads) };
        }
        Self { bytes, payloads }
    }

    /// The bytes of the text or the list that an element of varying length refers to.
    pub(crate) fn payload(&self, element: &[u8]) -> &[u8] {
        let number = element.first_chunk().map_or(0, |number| usize::from_ne_bytes(*number));
        if number == 0 { &[] } else { &self.payloads[number - 1] }
    }

    /// The bytes of an element that is text, of either fixed or varying length.
    pub(crate) fn text<'a>(&'a self, datatype: &Datatype, element: &'a [u8]) -> &'a [u8] {
        match datatype {
            Datatype::Text => self.payload(element),
            _ => without_trailing_zeros(element),
        }
    }
}

pub(crate) fn without_trailing_zeros(bytes: &[u8]) -> &[u8] {
    let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
    &bytes[..len]
}

/// Copies what each pointer among `elements` points to into `payloads`, and leaves the copy's number in its place.
///
/// # Safety
/// As for [`Values::from_raw`].
unsafe fn replace_pointers(elements: &mut [u8], datatype: &Datatype, payloads: &mut Vec<Vec<u8>>) {
    for element in elements.chunks_exact_mut(datatype.size_bytes()) {
        // SAFETY: each element has its type's size, and what it points to is valid for the length that goes with it.
        unsafe {
            match datatype {
                Datatype::Text => {
                    let pointer = element.as_ptr().cast::<*const c_char>().read_unaligned();
                    let text = if pointer.is_null() { Vec::new() } else { CStr::from_ptr(pointer).to_bytes().to_vec() };
                    store_payload(element, text, payloads);
                }
                Datatype::List(item) => {
                    let list = element.as_ptr().cast::<hvl_t>().read_unaligned();
                    let mut items = Vec::new();
                    if !list.p.is_null() {
                        items = std::slice::from_raw_parts(list.p.cast(), list.len * item.size_bytes()).to_vec();
                        replace_pointers(&mut items, item, payloads);
                    }
                    store_payload(element, items, payloads);
                }
                Datatype::Array { item, .. } => replace_pointers(element, item, payloads),
                Datatype::Compound(members) => {
                    let mut offset = 0;
                    for member in members {
                        let size_bytes = member.datatype.size_bytes();
                        replace_pointers(&mut element[offset..][..size_bytes], &member.datatype, payloads);
                        offset += size_bytes;
                    }
                }
                _ => return,
            }
        }
    }
}

fn store_payload(element: &mut [u8], payload: Vec<u8>, payloads: &mut Vec<Vec<u8>>) {
    element.fill(0);
    if !payload.is_empty() {
        payloads.push(payload);
        element[..size_of::<usize>()].copy_from_slice(&payloads.len().to_ne_bytes());
    }
}

/// The memory into which libhdf5 reads text and lists. Their size is not known beforehand, so the arena has a limit.
pub(super) struct Arena {
    /// The allocations, as words so that any element is aligned.
    blocks: Vec<Vec<u64>>,
    /// How much more may be allocated, or `None` once libhdf5 has asked for too much.
    free_bytes: Option<usize>,
}

impl Arena {
    pub(super) fn new(limit_bytes: usize) -> Self {
        Self { blocks: Vec::new(), free_bytes: Some(limit_bytes) }
    }

    pub(super) fn has_run_out(&self) -> bool {
        self.free_bytes.is_none()
    }

    /// Calls `read` with the transfer properties that make libhdf5 allocate from this arena.
    pub(super) fn with_transfer_properties(&mut self, read: impl FnOnce(&Id) -> Hdf5Result<()>) -> Hdf5Result<()> {
        extern "C" fn allocate(size_bytes: usize, arena: *mut c_void) -> *mut c_void {
            // SAFETY: this is the arena that the enclosing method has borrowed, and calls come one at a time.
            let arena = unsafe { &mut *arena.cast::<Arena>() };
            arena.free_bytes = arena.free_bytes.and_then(|free| free.checked_sub(size_bytes));
            if arena.has_run_out() {
                return std::ptr::null_mut();
            }
            arena.blocks.push_mut(vec![0; size_bytes.div_ceil(size_of::<u64>())]).as_mut_ptr().cast()
        }
        /// Nothing is freed until the arena is dropped.
        extern "C" fn release(_: *mut c_void, _: *mut c_void) {}

        let transfer = h5_open!(H5Pcreate(*H5P_CLS_DATASET_XFER))?;
        let arena = std::ptr::from_mut(self).cast();
        h5!(H5Pset_vlen_mem_manager(transfer.0, Some(allocate), arena, Some(release), arena))?;
        read(&transfer)
    }
}

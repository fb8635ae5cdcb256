//! Elements as libhdf5 gives them, with their pointers replaced by copies of what they point to.

use std::ffi::{CStr, c_void};

use hdf5_metno_sys::h5a::{H5Aget_space, H5Aget_type, H5Aopen, H5Aread};
use hdf5_metno_sys::h5p::{H5P_CLS_DATASET_XFER, H5P_DEFAULT, H5Pcreate, H5Pset_vlen_mem_manager};
use hdf5_metno_sys::h5t::{H5Treclaim, hvl_t};

use super::ffi::{Id, Outcome, c_text, extent, h5, opened};
use super::{Kind, Object};

/// An attribute is read whole, and lands in JSON that every reader of its node parses.
const MAX_ATTRIBUTE_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub(crate) struct Values {
    /// In row-major order.
    pub(crate) bytes: Vec<u8>,
    /// Text and lists. An element holds its part's number from 1, or 0 if it is empty.
    parts: Vec<Vec<u8>>,
}

impl Values {
    /// # Safety
    /// `bytes` are elements of `kind` whose pointers are null or valid.
    pub(super) unsafe fn detached(mut bytes: Vec<u8>, kind: &Kind) -> Self {
        let mut parts = Vec::new();
        if kind.is_indirect() {
            // SAFETY: the caller's promise.
            unsafe { detach(&mut bytes, kind, &mut parts) };
        }
        Self { bytes, parts }
    }

    /// What an element that is text or a list stands for.
    pub(crate) fn part(&self, element: &[u8]) -> &[u8] {
        let number = element.first_chunk().map_or(0, |number| usize::from_ne_bytes(*number));
        number.checked_sub(1).map_or(&[], |index| &self.parts[index])
    }

    /// The bytes of an element that is text of either kind.
    pub(crate) fn text<'a>(&'a self, kind: &Kind, element: &'a [u8]) -> &'a [u8] {
        match kind {
            Kind::Text => self.part(element),
            _ => &element[..element.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)],
        }
    }
}

unsafe fn detach(elements: &mut [u8], kind: &Kind, parts: &mut Vec<Vec<u8>>) {
    for element in elements.chunks_exact_mut(kind.size_bytes()) {
        // SAFETY: each element has its kind's size, and what it points to is valid for the length that goes with it.
        let part = unsafe {
            match kind {
                Kind::Text => match element.as_ptr().cast::<*const i8>().read_unaligned() {
                    text if text.is_null() => Vec::new(),
                    text => CStr::from_ptr(text.cast()).to_bytes().to_vec(),
                },
                Kind::List(inner) => match element.as_ptr().cast::<hvl_t>().read_unaligned() {
                    list if list.p.is_null() => Vec::new(),
                    list => {
                        let mut part =
                            std::slice::from_raw_parts(list.p.cast(), list.len * inner.size_bytes()).to_vec();
                        detach(&mut part, inner, parts);
                        part
                    }
                },
                Kind::Array(_, inner) => {
                    detach(element, inner, parts);
                    continue;
                }
                Kind::Compound(members) => {
                    let mut offset = 0;
                    for (_, member) in members {
                        detach(&mut element[offset..][..member.size_bytes()], member, parts);
                        offset += member.size_bytes();
                    }
                    continue;
                }
                _ => return,
            }
        };
        element.fill(0);
        if !part.is_empty() {
            parts.push(part);
            element[..size_of::<usize>()].copy_from_slice(&parts.len().to_ne_bytes());
        }
    }
}

/// The memory that libhdf5 puts text and lists in. Their size is not known before they are read, so it can run out.
pub(super) struct Arena {
    blocks: Vec<Vec<u64>>,
    /// `None` once it has run out.
    pub(super) room_bytes: Option<usize>,
}

impl Arena {
    pub(super) fn new(room_bytes: usize) -> Self {
        Self { blocks: Vec::new(), room_bytes: Some(room_bytes) }
    }

    /// Calls `read` with the transfer properties that make libhdf5 use it.
    pub(super) fn lend(&mut self, read: impl FnOnce(&Id) -> Outcome<()>) -> Outcome<()> {
        extern "C" fn allocate(size_bytes: usize, arena: *mut c_void) -> *mut c_void {
            // SAFETY: this is the arena that `lend` has borrowed, and calls come one at a time.
            let arena = unsafe { &mut *arena.cast::<Arena>() };
            arena.room_bytes = arena.room_bytes.and_then(|room| room.checked_sub(size_bytes));
            if arena.room_bytes.is_none() {
                return std::ptr::null_mut();
            }
            arena.blocks.push_mut(vec![0; size_bytes.div_ceil(8)]).as_mut_ptr().cast()
        }
        extern "C" fn release(_: *mut c_void, _: *mut c_void) {}

        let (transfer, arena) = (opened!(H5Pcreate(*H5P_CLS_DATASET_XFER))?, std::ptr::from_mut(self).cast());
        h5!(H5Pset_vlen_mem_manager(transfer.0, Some(allocate), arena, Some(release), arena))?;
        read(&transfer)
    }
}

pub(crate) struct Attribute {
    pub(crate) kind: Kind,
    /// `None` if it has no value at all.
    pub(crate) shape: Option<Vec<u64>>,
    pub(crate) values: Values,
}

impl Object {
    pub(crate) fn attribute(&self, name: &[u8]) -> Outcome<Attribute> {
        let name = c_text(name)?;
        let id = opened!(H5Aopen(self.id.0, name.as_ptr(), H5P_DEFAULT))?;
        let (kind, read_as) = Kind::of(&opened!(H5Aget_type(id.0))?).map_err(super::typeless)?;
        let space = opened!(H5Aget_space(id.0))?;
        let shape = extent(&space)?.map(|[shape, _]| shape);
        let size =
            |shape: &Vec<u64>| shape.iter().fold(kind.size_bytes() as u64, |size, &len| size.saturating_mul(len));
        let values = match shape.as_ref().map_or(0, size) {
            0 => Values::default(),
            size_bytes @ ..=MAX_ATTRIBUTE_BYTES => {
                // The buffer has room for every element.
                let mut bytes = vec![0u8; size_bytes as usize];
                h5!(H5Aread(id.0, read_as.0, bytes.as_mut_ptr().cast()))?;
                // SAFETY: libhdf5 has just filled it, and what it points to is freed only afterwards.
                let values = unsafe { Values::detached(bytes.clone(), &kind) };
                h5!(H5Treclaim(read_as.0, space.0, H5P_DEFAULT, bytes.as_mut_ptr().cast()))?;
                values
            }
            _ => return Err(format!("it is past the limit of {MAX_ATTRIBUTE_BYTES} bytes")),
        };
        Ok(Attribute { kind, shape, values })
    }
}

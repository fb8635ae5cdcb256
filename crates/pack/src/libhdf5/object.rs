//! A group, dataset or named type, and following the links that lead from one to another.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use hdf5_metno_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_metno_sys::h5a::{H5Aget_name_by_idx, H5Aiterate2};
use hdf5_metno_sys::h5f::H5Fget_create_plist;
use hdf5_metno_sys::h5i::hid_t;
use hdf5_metno_sys::h5l::{H5L_info2_t, H5L_type_t, H5Lexists, H5Lget_info2, H5Lget_val, H5Literate2};
use hdf5_metno_sys::h5o::{H5O_INFO_NUM_ATTRS, H5Oget_comment};
use hdf5_metno_sys::h5p::{H5P_DEFAULT, H5Pget_userblock};

use super::ffi::{Outcome, c_text, h5, opened, text_from};
use super::library::{Class, Identity, Location, Object, info};

/// The links that one name may lead through.
const MAX_LINKS: usize = 64;

/// HDF5's own limit on the value of a link.
const MAX_LINK_BYTES: usize = 1 << 16;

/// Adds a name to the `Vec<Vec<u8>>` at `names`.
extern "C" fn collect<Info>(_: hid_t, name: *const c_char, _: *const Info, names: *mut c_void) -> i32 {
    // SAFETY: libhdf5 passes a name that ends with a zero, and the pointer that it was given.
    unsafe { (*names.cast::<Vec<Vec<u8>>>()).push(CStr::from_ptr(name).to_bytes().to_vec()) };
    0
}

impl Object {
    pub(crate) fn member_names(&self) -> Outcome<Vec<Vec<u8>>> {
        let (mut names, order) = (Vec::<Vec<u8>>::new(), H5_iter_order_t::H5_ITER_INC);
        h5!(H5Literate2(
            self.id.0,
            H5_index_t::H5_INDEX_NAME,
            order,
            null_mut(),
            Some(collect),
            (&raw mut names).cast()
        ))?;
        Ok(names)
    }

    pub(crate) fn attribute_names(&self) -> Outcome<Vec<Vec<u8>>> {
        let (mut names, order) = (Vec::<Vec<u8>>::new(), H5_iter_order_t::H5_ITER_INC);
        if self.has_raw_files {
            let (id, by) = (self.id.0, H5_index_t::H5_INDEX_NAME);
            let name = |n| {
                text_from(|buffer, size| {
                    h5!(H5Aget_name_by_idx(id, c".".as_ptr(), by, order, n, buffer, size, H5P_DEFAULT))
                })
            };
            return (0..info(&self.id, c".", H5O_INFO_NUM_ATTRS)?.num_attrs).map(name).collect();
        }
        h5!(H5Aiterate2(
            self.id.0,
            H5_index_t::H5_INDEX_NAME,
            order,
            null_mut(),
            Some(collect),
            (&raw mut names).cast()
        ))?;
        Ok(names)
    }

    pub(crate) fn comment(&self) -> Outcome<Vec<u8>> {
        text_from(|buffer, size| h5!(H5Oget_comment(self.id.0, buffer, size)))
    }

    /// The size of what another program put before the HDF5 data of this object's file.
    pub(crate) fn user_block_bytes(&self) -> Outcome<u64> {
        let (file, mut size_bytes) = (self.library.file(&self.location.file)?, 0);
        let properties = opened!(H5Fget_create_plist(file.0))?;
        h5!(H5Pget_userblock(properties.0, &mut size_bytes))?;
        Ok(size_bytes)
    }

    /// What a reference within this object points to.
    pub(crate) fn referent(&self, reference: u64) -> Identity {
        Identity(self.location.file.clone(), reference)
    }

    /// The object at a path from this group.
    pub(crate) fn at(&self, path: &[u8]) -> Outcome<Self> {
        self.follow(path, &mut 0)
    }

    fn follow(&self, path: &[u8], links: &mut usize) -> Outcome<Self> {
        let mut reached = path.starts_with(b"/").then(|| self.library.root(&self.location.file)).transpose()?;
        for name in path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")) {
            let member = reached.as_ref().unwrap_or(self).member(name, links)?;
            reached = Some(member.ok_or_else(|| format!("there is no {}", String::from_utf8_lossy(path)))?);
        }
        reached.map_or_else(|| self.library.object(self.location.clone()), Ok)
    }

    fn member(&self, name: &[u8], links: &mut usize) -> Outcome<Option<Self>> {
        let (c_name, mut info) = (c_text(name)?, H5L_info2_t::default());
        if self.class != Class::Group || h5!(H5Lexists(self.id.0, c_name.as_ptr(), H5P_DEFAULT))? == 0 {
            return Ok(None);
        }
        h5!(H5Lget_info2(self.id.0, c_name.as_ptr(), &mut info, H5P_DEFAULT))?;
        if info.type_ == H5L_type_t::H5L_TYPE_HARD {
            let path = [self.location.path.strip_suffix(b"/").unwrap_or(&self.location.path), b"/", name].concat();
            return self.library.object(Location { file: self.location.file.clone(), path }).map(Some);
        }
        let is_first = std::mem::replace(links, *links + 1) == 0;
        if *links > MAX_LINKS {
            return Err("the links lead round in a circle".into());
        }
        // The buffer goes with its size.
        let mut value = vec![0u8; MAX_LINK_BYTES];
        h5!(H5Lget_val(self.id.0, c_name.as_ptr(), value.as_mut_ptr().cast(), value.len(), H5P_DEFAULT))?;
        // An external link is a byte of flags, a file's name and a path.
        let is_external = info.type_ != H5L_type_t::H5L_TYPE_SOFT;
        let mut parts = value[usize::from(is_external)..].split(|&byte| byte == 0);
        let (first, second) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let found = if is_external {
            let file =
                self.library.find(&self.location.file, first).map_err(|what| format!("it is a link to {what}"))?;
            self.library.root(&file).and_then(|root| root.follow(second, links))
        } else {
            self.follow(first, links)
        };
        let explained = |cause| format!("it is a link to {}, but {cause}", String::from_utf8_lossy(first));
        found.map(Some).map_err(|cause| if is_first { explained(cause) } else { cause })
    }
}

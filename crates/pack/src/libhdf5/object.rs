//! Lists an HDF5 object's members and attributes, and follows the hard, soft and external links between objects.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use hdf5_metno_sys::h5::{H5_index_t, H5_iter_order_t};
use hdf5_metno_sys::h5a::{H5Aget_name_by_idx, H5Aiterate2};
use hdf5_metno_sys::h5f::H5Fget_create_plist;
use hdf5_metno_sys::h5i::hid_t;
use hdf5_metno_sys::h5l::{H5L_info2_t, H5L_type_t, H5Lexists, H5Lget_info2, H5Lget_val, H5Literate2};
use hdf5_metno_sys::h5o::{H5O_INFO_NUM_ATTRS, H5Oget_comment};
use hdf5_metno_sys::h5p::{H5P_DEFAULT, H5Pget_userblock};

use super::ffi::{Hdf5Result, c_text, h5, h5_open, text_from_buffer};
use super::folder::{Object, ObjectClass, ObjectIdentity, ObjectLocation, object_info};

/// The most soft and external links that one path may lead through.
const MAX_LINKS: usize = 64;

/// HDF5's own limit on the value of a link.
const MAX_LINK_BYTES: usize = 1 << 16;

/// Members and attributes are listed in the increasing order of their names.
const BY_NAME: H5_index_t = H5_index_t::H5_INDEX_NAME;
const INCREASING: H5_iter_order_t = H5_iter_order_t::H5_ITER_INC;

/// The callback with which libhdf5 adds a name to the `Vec<Vec<u8>>` at `names`.
extern "C" fn push_name<Info>(_: hid_t, name: *const c_char, _: *const Info, names: *mut c_void) -> i32 {
    // SAFETY: libhdf5 passes a name that ends with a zero, and the pointer that it was given.
    unsafe { (*names.cast::<Vec<Vec<u8>>>()).push(CStr::from_ptr(name).to_bytes().to_vec()) };
    0
}

impl Object {
    /// The names of the links in this group.
    pub(crate) fn member_names(&self) -> Hdf5Result<Vec<Vec<u8>>> {
        let mut names = Vec::<Vec<u8>>::new();
        h5!(H5Literate2(self.id.0, BY_NAME, INCREASING, null_mut(), Some(push_name), (&raw mut names).cast()))?;
        Ok(names)
    }

    pub(crate) fn attribute_names(&self) -> Hdf5Result<Vec<Vec<u8>>> {
        if self.has_external_storage {
            // To iterate, libhdf5 opens the dataset again with other settings, which fails if it has external storage.
            let count = object_info(&self.id, c".", H5O_INFO_NUM_ATTRS)?.num_attrs;
            return (0..count).map(|index| self.attribute_name(index)).collect();
        }
        let mut names = Vec::<Vec<u8>>::new();
        h5!(H5Aiterate2(self.id.0, BY_NAME, INCREASING, null_mut(), Some(push_name), (&raw mut names).cast()))?;
        Ok(names)
    }

    fn attribute_name(&self, index: u64) -> Hdf5Result<Vec<u8>> {
        text_from_buffer(|buffer, size| {
            h5!(H5Aget_name_by_idx(self.id.0, c".".as_ptr(), BY_NAME, INCREASING, index, buffer, size, H5P_DEFAULT))
        })
    }

    /// The object's comment, which is empty if it has none.
    pub(crate) fn comment(&self) -> Hdf5Result<Vec<u8>> {
        text_from_buffer(|buffer, size| h5!(H5Oget_comment(self.id.0, buffer, size)))
    }

    /// The size of the user block of this object's file, which is what another program put before the HDF5 data.
    pub(crate) fn user_block_bytes(&self) -> Hdf5Result<u64> {
        let file = self.folder.file(&self.location.file)?;
        let properties = h5_open!(H5Fget_create_plist(file.0))?;
        let mut size_bytes = 0;
        h5!(H5Pget_userblock(properties.0, &mut size_bytes))?;
        Ok(size_bytes)
    }

    /// The object that a reference among this object's values or attributes points to.
    pub(crate) fn reference_target(&self, reference: u64) -> ObjectIdentity {
        ObjectIdentity { file: self.location.file.clone(), address: reference }
    }

    /// Opens the object at a path, which starts at this group unless it starts with `/`.
    pub(crate) fn at(&self, path: &[u8]) -> Hdf5Result<Self> {
        self.follow_path(path, &mut 0)
    }

    fn follow_path(&self, path: &[u8], links_followed: &mut usize) -> Hdf5Result<Self> {
        let mut reached = None;
        if path.starts_with(b"/") {
            reached = Some(self.folder.root(&self.location.file)?);
        }
        for name in path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")) {
            let member = reached.as_ref().unwrap_or(self).member(name, links_followed)?;
            reached = Some(member.ok_or_else(|| format!("there is no {}", String::from_utf8_lossy(path)))?);
        }
        match reached {
            Some(object) => Ok(object),
            None => self.folder.object(self.location.clone()),
        }
    }

    /// Opens what one of this group's links leads to, or returns `None` if it has no link of that name.
    fn member(&self, name: &[u8], links_followed: &mut usize) -> Hdf5Result<Option<Self>> {
        let c_name = c_text(name)?;
        if self.class != ObjectClass::Group || h5!(H5Lexists(self.id.0, c_name.as_ptr(), H5P_DEFAULT))? == 0 {
            return Ok(None);
        }
        let mut link = H5L_info2_t::default();
        h5!(H5Lget_info2(self.id.0, c_name.as_ptr(), &mut link, H5P_DEFAULT))?;
        if link.type_ != H5L_type_t::H5L_TYPE_HARD {
            return self.follow_link(&c_name, link.type_, links_followed).map(Some);
        }
        let group_path = self.location.path.strip_suffix(b"/").unwrap_or(&self.location.path);
        let path = [group_path, b"/", name].concat();
        self.folder.object(ObjectLocation { file: self.location.file.clone(), path }).map(Some)
    }

    /// Opens what a soft or an external link leads to.
    fn follow_link(&self, name: &CStr, link_type: H5L_type_t, links_followed: &mut usize) -> Hdf5Result<Self> {
        let is_first_link = *links_followed == 0;
        *links_followed += 1;
        if *links_followed > MAX_LINKS {
            return Err("the links lead round in a circle".into());
        }
        // The buffer is passed with its size.
        let mut value = vec![0u8; MAX_LINK_BYTES];
        h5!(H5Lget_val(self.id.0, name.as_ptr(), value.as_mut_ptr().cast(), value.len(), H5P_DEFAULT))?;

        // A soft link's value is a path. An external link's is a byte of flags, a file's name and a path.
        let is_external = link_type != H5L_type_t::H5L_TYPE_SOFT;
        // The slice skips an external link's byte of flags.
        let mut texts = value[usize::from(is_external)..].split(|&byte| byte == 0);
        let target = texts.next().unwrap_or_default();
        let found = if is_external {
            let path_in_file = texts.next().unwrap_or_default();
            let file = self.folder.find_linked_file(&self.location.file, target);
            let file = file.map_err(|what| format!("it is a link to {what}"))?;
            self.folder.root(&file).and_then(|root| root.follow_path(path_in_file, links_followed))
        } else {
            self.follow_path(target, links_followed)
        };
        match found {
            Err(cause) if is_first_link => {
                Err(format!("it is a link to {}, but {cause}", String::from_utf8_lossy(target)))
            }
            found => found,
        }
    }
}

//! Opens the HDF5 files of one folder, and the objects in them.
//!
//! A file that another one links to is found and opened here, never by libhdf5, so no link leads out of the folder.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::num::NonZeroUsize;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hdf5_metno_sys::h5d::{H5Dget_create_plist, H5Dopen2};
use hdf5_metno_sys::h5f::{H5F_ACC_RDONLY, H5Fopen};
use hdf5_metno_sys::h5o::{H5O_INFO_BASIC, H5O_info2_t, H5O_type_t, H5Oget_info_by_name3, H5Oopen};
use hdf5_metno_sys::h5p::*;
use lru::LruCache;
use patchlens_formats::hdf5::truncation_message;

use super::ffi::{Hdf5Result, Id, c_text, h5, h5_open};
use super::filters;

const MAX_OPEN_FILES: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

/// The size of the hash table of a dataset's chunk cache, which should be a prime.
const CHUNK_CACHE_SLOTS: usize = 8191;

/// A folder of HDF5 files that may link to one another.
pub(crate) struct Hdf5Folder {
    path: PathBuf,
    /// The size of each open dataset's cache of decoded chunks.
    chunk_cache_bytes: usize,
    open_files: Mutex<LruCache<PathBuf, Arc<Id>>>,
    used_files: Mutex<BTreeSet<PathBuf>>,
}

/// Where an object is: a file, and a path within it that has only hard links.
#[derive(Clone)]
pub(crate) struct ObjectLocation {
    pub(crate) file: Arc<Path>,
    pub(super) path: Vec<u8>,
}

/// What tells objects apart. It is the same under each of an object's names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ObjectIdentity {
    pub(super) file: Arc<Path>,
    pub(super) address: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ObjectClass {
    Group,
    Dataset,
    NamedType,
}

/// An open group, dataset or named datatype.
pub(crate) struct Object {
    pub(crate) location: ObjectLocation,
    pub(crate) identity: ObjectIdentity,
    pub(crate) class: ObjectClass,
    pub(super) folder: Arc<Hdf5Folder>,
    pub(super) id: Id,
    /// Whether it is a dataset that was opened to read its values from raw files beside the HDF5 file.
    pub(super) has_external_storage: bool,
}

impl Hdf5Folder {
    pub(crate) fn new(path: &Path, chunk_cache_bytes: usize) -> Arc<Self> {
        filters::register_decoders();
        Arc::new(Self {
            path: normalise(path),
            chunk_cache_bytes,
            open_files: Mutex::new(LruCache::new(MAX_OPEN_FILES)),
            used_files: Mutex::default(),
        })
    }

    /// Opens the root group of a file.
    pub(crate) fn root(self: &Arc<Self>, file: &Path) -> Hdf5Result<Object> {
        self.object(ObjectLocation { file: normalise(file).into(), path: b"/".into() })
    }

    /// Opens the object at `location`.
    pub(crate) fn object(self: &Arc<Self>, location: ObjectLocation) -> Hdf5Result<Object> {
        let file = self.file(&location.file)?;
        let path = c_text(&location.path)?;
        let info = object_info(&file, &path, H5O_INFO_BASIC)?;
        // SAFETY: a token is 16 plain bytes, which start with the object's address.
        let address = u64::from_le_bytes(unsafe { (&raw const info.token).cast::<[u8; 8]>().read() });
        let identity = ObjectIdentity { file: location.file.clone(), address };
        let class = match info.type_ {
            H5O_type_t::H5O_TYPE_GROUP => ObjectClass::Group,
            H5O_type_t::H5O_TYPE_DATASET => ObjectClass::Dataset,
            _ => ObjectClass::NamedType,
        };
        let OpenedId { id, has_external_storage } = if class == ObjectClass::Dataset {
            self.open_dataset(&file, &path)?
        } else {
            OpenedId { id: h5_open!(H5Oopen(file.0, path.as_ptr(), H5P_DEFAULT))?, has_external_storage: false }
        };
        Ok(Object { location, identity, class, folder: self.clone(), id, has_external_storage })
    }

    /// Opens a dataset so that its raw external files, if it has any, are looked for beside the HDF5 file.
    ///
    /// A dataset that is open with that setting cannot be opened again without it, as libhdf5 itself does for some
    /// calls. So only the datasets that need the setting get it.
    fn open_dataset(&self, file: &Id, path: &CStr) -> Hdf5Result<OpenedId> {
        let access = h5_open!(H5Pcreate(*H5P_CLS_DATASET_ACCESS))?;
        h5!(H5Pset_chunk_cache(access.0, CHUNK_CACHE_SLOTS, self.chunk_cache_bytes, 1.0))?;
        if let Ok(id) = h5_open!(H5Dopen2(file.0, path.as_ptr(), access.0)) {
            let properties = h5_open!(H5Dget_create_plist(id.0))?;
            if h5!(H5Pget_external_count(properties.0))? == 0 {
                return Ok(OpenedId { id, has_external_storage: false });
            }
        }
        h5!(H5Pset_efile_prefix(access.0, c"${ORIGIN}".as_ptr()))?;
        Ok(OpenedId { id: h5_open!(H5Dopen2(file.0, path.as_ptr(), access.0))?, has_external_storage: true })
    }

    /// Every file that has been opened or found so far, relative to the folder.
    pub(crate) fn used_files(&self) -> Vec<PathBuf> {
        let used = self.used_files.lock().unwrap_or_else(PoisonError::into_inner);
        used.iter().map(|path| path.strip_prefix(&self.path).unwrap_or(path).to_owned()).collect()
    }

    fn record_use(&self, path: &Path) {
        self.used_files.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
    }

    /// Opens a file, unless it is among the few that are kept open.
    pub(super) fn file(&self, path: &Path) -> Hdf5Result<Arc<Id>> {
        self.record_use(path);
        let mut open_files = self.open_files.lock().unwrap_or_else(PoisonError::into_inner);
        open_files.try_get_or_insert(path.to_owned(), || open_file(path).map(Arc::new)).cloned()
    }

    /// Finds the file that the file `from` calls `name`. An error holds that name, and why the file cannot be used.
    ///
    /// If `name` is an absolute path that no longer exists, the file is looked for beside `from`, as libhdf5 does. That
    /// finds files that were moved together.
    pub(super) fn find_linked_file(&self, from: &Path, name: &[u8]) -> Hdf5Result<PathBuf> {
        let name = String::from_utf8_lossy(name);
        let parent = from.parent().unwrap_or(from);
        let as_named = normalise(&parent.join(&*name));
        let side_by_side = parent.join(name.rsplit(['/', '\\']).next().unwrap_or(""));
        // The name may have been written on Windows, with backslashes or a drive letter.
        let is_absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
        let real_folder = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let is_inside = as_named.starts_with(&self.path) || as_named.starts_with(real_folder);
        let exists = as_named.exists();

        let found = if exists && is_inside {
            as_named
        } else if !exists && is_absolute && side_by_side.is_file() {
            side_by_side
        } else if is_inside {
            return Err(format!("{name}, which is missing"));
        } else {
            return Err(format!("{name}, which is outside the source's folder"));
        };
        self.record_use(&found);
        Ok(found)
    }
}

/// The two fields of an [`Object`] that depend on how it was opened.
struct OpenedId {
    id: Id,
    has_external_storage: bool,
}

/// Makes a path absolute, with no `.` or `..`. Symbolic links stay in it, because links within a source may point
/// outside its folder.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_default().components() {
        match part {
            Component::ParentDir if normal.is_symlink() => {
                normal = normal.join(part).canonicalize().unwrap_or_default();
            }
            Component::ParentDir => {
                normal.pop();
            }
            _ => normal.push(part),
        }
    }
    normal
}

fn open_file(path: &Path) -> Hdf5Result<Id> {
    let name = c_text(path.as_os_str().as_encoded_bytes())?;
    let access = h5_open!(H5Pcreate(*H5P_CLS_FILE_ACCESS))?;
    // Without locking, a file that a notebook holds open can be read, and so can one on a file system without locks.
    h5!(H5Pset_file_locking(access.0, 0, 1))?;
    h5_open!(H5Fopen(name.as_ptr(), H5F_ACC_RDONLY, access.0)).map_err(|message| explain_open_failure(message, path))
}

/// Puts libhdf5's message into plain words if the file is truncated, empty or not HDF5.
fn explain_open_failure(message: String, path: &Path) -> String {
    let size_bytes = path.metadata().map_or(0, |metadata| metadata.len());
    match message.split_once("stored_eof = ") {
        Some((_, rest)) => {
            truncation_message(size_bytes, rest.chars().take_while(char::is_ascii_digit).collect::<String>())
        }
        None if size_bytes == 0 => "the file is empty; copy it again".into(),
        None if message.contains("signature not found") => patchlens_formats::hdf5::NOT_HDF5.into(),
        None => message,
    }
}

/// What libhdf5 knows of the object at `path` below `from`. Only the `fields` that are asked for are filled in.
pub(super) fn object_info(from: &Id, path: &CStr, fields: u32) -> Hdf5Result<H5O_info2_t> {
    let mut info = std::mem::MaybeUninit::zeroed();
    h5!(H5Oget_info_by_name3(from.0, path.as_ptr(), info.as_mut_ptr(), fields, H5P_DEFAULT))?;
    // SAFETY: the call has filled it, and zeros are valid for whatever was not asked for.
    Ok(unsafe { info.assume_init() })
}

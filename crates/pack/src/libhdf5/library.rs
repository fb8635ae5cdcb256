//! The HDF5 files of one folder. It is never libhdf5 that opens a linked file, so no link leads out of that folder.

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
use patchlens_formats::hdf5::truncation;

use super::ffi::{Id, Outcome, c_text, h5, opened};

const OPEN_FILES: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

pub(crate) struct Library {
    folder: PathBuf,
    /// For each open dataset's decoded chunks.
    cache_bytes: usize,
    open: Mutex<LruCache<PathBuf, Arc<Id>>>,
    used: Mutex<BTreeSet<PathBuf>>,
}

/// Where an object is, by hard links alone.
#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) file: Arc<Path>,
    pub(super) path: Vec<u8>,
}

/// The same under each of an object's names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity(pub(super) Arc<Path>, pub(super) u64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    Group,
    Dataset,
    NamedType,
}

pub(crate) struct Object {
    pub(crate) location: Location,
    pub(crate) identity: Identity,
    pub(crate) class: Class,
    pub(super) library: Arc<Library>,
    pub(super) id: Id,
    pub(super) has_raw_files: bool,
}

/// An absolute path with no `.` or `..`. Symbolic links stay, as a dataset's own are followed.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_default().components() {
        match part {
            Component::ParentDir if tidy.is_symlink() => tidy = tidy.join(part).canonicalize().unwrap_or_default(),
            Component::ParentDir => _ = tidy.pop(),
            _ => tidy.push(part),
        }
    }
    tidy
}

impl Library {
    pub(crate) fn new(folder: &Path, cache_bytes: usize) -> Arc<Self> {
        super::filters::register();
        let (open, used) = (Mutex::new(LruCache::new(OPEN_FILES)), Mutex::default());
        Arc::new(Self { folder: tidy(folder), cache_bytes, open, used })
    }

    pub(crate) fn root(self: &Arc<Self>, file: &Path) -> Outcome<Object> {
        self.object(Location { file: tidy(file).into(), path: b"/".into() })
    }

    pub(crate) fn object(self: &Arc<Self>, location: Location) -> Outcome<Object> {
        let (file, path) = (self.file(&location.file)?, c_text(&location.path)?);
        let (identity, class) = identify(&location.file, &file, &path)?;
        let (id, has_raw_files) = match class {
            Class::Dataset => self.dataset(&file, &path)?,
            _ => (opened!(H5Oopen(file.0, path.as_ptr(), H5P_DEFAULT))?, false),
        };
        Ok(Object { location, identity, class, library: self.clone(), id, has_raw_files })
    }

    /// Raw external files are looked for beside the HDF5 file. A dataset that is open with that setting cannot be
    /// opened without it, as libhdf5 itself does for some calls, so only those that need it get it.
    fn dataset(&self, file: &Id, path: &CStr) -> Outcome<(Id, bool)> {
        let access = opened!(H5Pcreate(*H5P_CLS_DATASET_ACCESS))?;
        h5!(H5Pset_chunk_cache(access.0, 8191, self.cache_bytes, 1.0))?;
        if let Ok(id) = opened!(H5Dopen2(file.0, path.as_ptr(), access.0))
            && opened!(H5Dget_create_plist(id.0)).and_then(|properties| h5!(H5Pget_external_count(properties.0)))? == 0
        {
            return Ok((id, false));
        }
        h5!(H5Pset_efile_prefix(access.0, c"${ORIGIN}".as_ptr()))?;
        Ok((opened!(H5Dopen2(file.0, path.as_ptr(), access.0))?, true))
    }

    /// Every file that has been opened or found, from the folder.
    pub(crate) fn used(&self) -> Vec<PathBuf> {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        used.iter().map(|path| path.strip_prefix(&self.folder).unwrap_or(path).to_owned()).collect()
    }

    pub(super) fn file(&self, path: &Path) -> Outcome<Arc<Id>> {
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(path.to_owned());
        let open = || {
            let (name, access) =
                (c_text(path.as_os_str().as_encoded_bytes())?, opened!(H5Pcreate(*H5P_CLS_FILE_ACCESS))?);
            // Without locking, a file that a notebook holds open can be read, and so can one on a file system without locks.
            h5!(H5Pset_file_locking(access.0, 0, 1))?;
            let file = opened!(H5Fopen(name.as_ptr(), H5F_ACC_RDONLY, access.0));
            file.map(Arc::new).map_err(|message| why_unopened(message, path))
        };
        self.open.lock().unwrap_or_else(PoisonError::into_inner).try_get_or_insert(path.to_owned(), open).cloned()
    }

    /// The file that `from` calls `name`. Files that were moved together are found side by side, as libhdf5 finds them.
    pub(super) fn find(&self, from: &Path, name: &[u8]) -> Outcome<PathBuf> {
        let (name, beside) = (String::from_utf8_lossy(name), from.parent().unwrap_or(from));
        let named = tidy(&beside.join(&*name));
        let moved = beside.join(name.rsplit(['/', '\\']).next().unwrap_or(""));
        let is_absolute = name.starts_with(['/', '\\']) || name.get(1..2) == Some(":");
        let real_folder = self.folder.canonicalize().unwrap_or_else(|_| self.folder.clone());
        let found = match (named.exists(), named.starts_with(&self.folder) || named.starts_with(real_folder)) {
            (true, true) => named,
            (false, _) if is_absolute && moved.is_file() => moved,
            (_, false) => return Err(format!("{name}, which is outside the source's folder")),
            (false, true) => return Err(format!("{name}, which is missing")),
        };
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(found.clone());
        Ok(found)
    }
}

fn why_unopened(message: String, path: &Path) -> String {
    let size_bytes = path.metadata().map_or(0, |metadata| metadata.len());
    match message.split_once("stored_eof = ") {
        Some((_, rest)) => truncation(size_bytes, rest.chars().take_while(char::is_ascii_digit).collect::<String>()),
        None if size_bytes == 0 => "the file is empty; copy it again".into(),
        None if message.contains("signature not found") => patchlens_formats::hdf5::NOT_HDF5.into(),
        None => message,
    }
}

pub(super) fn info(from: &Id, path: &CStr, fields: u32) -> Outcome<H5O_info2_t> {
    let mut info = std::mem::MaybeUninit::zeroed();
    h5!(H5Oget_info_by_name3(from.0, path.as_ptr(), info.as_mut_ptr(), fields, H5P_DEFAULT))?;
    // SAFETY: the call has filled it, and zeros are valid for whatever was not asked for.
    Ok(unsafe { info.assume_init() })
}

fn identify(file: &Arc<Path>, from: &Id, path: &CStr) -> Outcome<(Identity, Class)> {
    let info = info(from, path, H5O_INFO_BASIC)?;
    // SAFETY: a token is 16 plain bytes, which start with the object's address.
    let address = u64::from_le_bytes(unsafe { (&raw const info.token).cast::<[u8; 8]>().read() });
    let class = match info.type_ {
        H5O_type_t::H5O_TYPE_GROUP => Class::Group,
        H5O_type_t::H5O_TYPE_DATASET => Class::Dataset,
        _ => Class::NamedType,
    };
    Ok((Identity(file.clone(), address), class))
}

//! Finds the HDF5 files that a tree is to mirror, and opens them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_formats::{Blob, Error as FormatError, Folder, Source as _, extension, watching_for_outages};

use super::hierarchy::Hierarchy;
use super::record::group_of_file_in_folder;
use crate::error::Result;
use crate::libhdf5::Hdf5Folder;

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";

/// The signature follows the user block, if there is one, whose size is a power of two with one of these exponents.
const USER_BLOCK_EXPONENTS: std::ops::Range<u32> = 9..48;

/// A file that has one of these extensions and is not HDF5 is taken to be damaged, rather than something else.
const EXTENSIONS: [&str; 4] = ["h5", "hdf5", "he5", "hdf"];

/// The source of a tree: one HDF5 file, or those of a folder. Each file is identified by its *key*, its path within the
/// folder.
pub struct TreeSource {
    /// What messages and the store's provenance call the source.
    pub(super) name: String,
    folder: PathBuf,
    /// Whether the source is one file, whose root group is then the store's root.
    pub(super) is_single_file: bool,
    /// The HDF5 files.
    pub(super) keys: Vec<String>,
    /// The files that are not HDF5.
    pub(super) other_keys: Vec<String>,
}

/// Whether a file has HDF5's signature at one of the offsets where the format allows it.
pub fn is_hdf5(blob: &dyn Blob) -> bool {
    let offsets = std::iter::once(0).chain(USER_BLOCK_EXPONENTS.map(|exponent| 1 << exponent));
    for offset in offsets {
        let mut bytes = [0; SIGNATURE.len()];
        if blob.read_at(offset, &mut bytes).is_err() {
            return false;
        }
        if bytes == *SIGNATURE {
            return true;
        }
    }
    false
}

impl TreeSource {
    /// Takes the file at `path`, or lists the folder there.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = Folder::open(path)?;
        let name = path.display().to_string();
        if !path.is_dir()
            && let Some(parent) = path.parent()
            && let Some(file_name) = path.file_name()
        {
            let keys = vec![file_name.to_string_lossy().into()];
            return Ok(Self { name, folder: parent.into(), is_single_file: true, keys, other_keys: Vec::new() });
        }
        // A file that does not open counts as HDF5, so that the survey reports it.
        let counts_as_hdf5 = |key: &String| {
            EXTENSIONS.contains(&&*extension(key)) || folder.open(key).map_or(true, |blob| is_hdf5(&*blob))
        };
        let sort_keys = || folder.keys().map(|keys| keys.into_iter().partition(counts_as_hdf5));
        let (keys, other_keys) = watching_for_outages(sort_keys)?;
        Ok(Self { name, folder: path.into(), is_single_file: false, keys, other_keys })
    }

    /// The source with only those of its files that are among `keys`, and another name for messages and provenance.
    #[must_use]
    pub fn narrowed(mut self, name: String, keys: &[String]) -> Self {
        if !self.is_single_file {
            let wanted: HashSet<&String> = keys.iter().collect();
            self.keys.retain(|key| wanted.contains(key));
        }
        Self { name, ..self }
    }

    /// Opens any file of the source's folder as bytes.
    pub(super) fn blob(&self, key: &str) -> patchlens_formats::Result<Arc<dyn Blob>> {
        let path = self.folder.join(key);
        Folder::open(&path)?.open(&path.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Whether the source's folder has a file with this key, be it HDF5 or not.
    pub(super) fn has_file(&self, key: &str) -> bool {
        self.folder.join(key).exists()
    }

    /// The path of the group that a file becomes in the store.
    pub(super) fn group_of(&self, key: &str) -> String {
        if self.is_single_file { String::new() } else { group_of_file_in_folder(key) }
    }

    /// Opens an HDF5 file and lists its objects. Each dataset that is then read gets a cache of `chunk_cache_bytes`.
    pub(super) fn hierarchy(&self, key: &str, chunk_cache_bytes: u64) -> Result<Hierarchy> {
        // A file that is missing or unreadable gets a clearer error from this than from libhdf5, so the blob is opened
        // only as a check.
        self.blob(key)?;
        let folder = Hdf5Folder::new(&self.folder, chunk_cache_bytes as usize);
        Ok(Hierarchy::read(folder, &self.folder.join(key), key).map_err(|cause| FormatError::damaged(key, cause))?)
    }
}

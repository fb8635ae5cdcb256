//! The HDF5 files of a source, and what a look at their metadata finds.

use std::path::{Path, PathBuf};

use patchlens_formats::{Blob, Error as FormatError, Folder, Source as _, extension};
use xxhash_rust::xxh3::Xxh3;

use super::reader::Reader;
use super::walk::Walk;
use super::{ArraySummary, names};
use crate::libhdf5::{Class, Decoder, Library};
use crate::{Error, Loss, Result};

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";

/// A file that is called so and is not HDF5 is damaged, rather than something else.
const EXTENSIONS: [&str; 4] = ["h5", "hdf5", "he5", "hdf"];

pub struct Source {
    pub(super) name: String,
    folder: PathBuf,
    /// Whether it is one file, whose root is then the store's.
    pub(crate) is_file: bool,
    pub(crate) keys: Vec<String>,
    /// The files that are not HDF5.
    pub(crate) others: Vec<String>,
}

pub(super) struct Surveyed {
    pub(super) key: String,
    pub(super) place: String,
    /// Of it and of the files that it leads into, which are `uses`.
    pub(super) stamp: String,
    pub(super) uses: Vec<String>,
    pub(super) cost_bytes: u64,
    pub(super) size_bytes: u64,
    pub(super) largest_chunk: (String, u64),
    pub(super) losses: Vec<Loss>,
    /// Whether it opens at all.
    pub(super) is_readable: bool,
}

/// The signature follows any user block, whose size is a power of two from 512.
pub fn is_hdf5(blob: &dyn Blob) -> bool {
    let places = std::iter::once(0).chain((9..48).map(|power| 1 << power));
    let read = |place: u64| Some([0; 8]).and_then(|mut bytes| blob.read_at(place, &mut bytes).ok().map(|()| bytes));
    places.map_while(read).any(|bytes| bytes == *SIGNATURE)
}

/// A dataset's error, less the place that it starts with.
pub(super) fn reason(error: &Error) -> String {
    match error {
        Error::Format(FormatError::Unsupported { cause, .. } | FormatError::Damaged { cause, .. }) => cause.to_string(),
        other => other.to_string(),
    }
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        let (folder, name) = (Folder::open(path)?, path.display().to_string());
        if let Some((parent, key)) = path.parent().zip(path.file_name()).filter(|_| !path.is_dir()) {
            return Ok(Self {
                name,
                folder: parent.into(),
                is_file: true,
                keys: vec![key.to_string_lossy().into()],
                others: Vec::new(),
            });
        }
        let is_wanted = |key: &String| {
            EXTENSIONS.contains(&&*extension(key)) || folder.open(key).map_or(true, |blob| is_hdf5(&*blob))
        };
        let (keys, others) = folder.keys()?.into_iter().partition(is_wanted);
        Ok(Self { name, folder: path.into(), is_file: false, keys, others })
    }

    /// With only those of its files that are among `keys`, and another name for messages and provenance.
    #[must_use]
    pub fn narrowed(mut self, name: String, keys: &[String]) -> Self {
        let keys: std::collections::HashSet<&String> = keys.iter().collect();
        self.keys.retain(|key| self.is_file || keys.contains(key));
        Self { name, ..self }
    }

    fn blob(&self, key: &str) -> patchlens_formats::Result<std::sync::Arc<dyn Blob>> {
        let path = self.folder.join(key);
        Folder::open(&path)?.open(&path.file_name().unwrap_or_default().to_string_lossy())
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.folder.join(key).exists()
    }

    /// The group that a file becomes.
    pub(crate) fn group(is_file: bool, key: &str) -> String {
        key.split('/')
            .filter(|_| !is_file)
            .fold(String::new(), |path, name| names::joined(&path, &names::node(name.as_bytes()).0))
    }

    pub(crate) fn walk(&self, key: &str, cache_bytes: u64) -> Result<Walk> {
        self.blob(key)?;
        let walk = Walk::new(Library::new(&self.folder, cache_bytes as usize), &self.folder.join(key), key);
        Ok(walk.map_err(|cause| FormatError::damaged(key, cause))?)
    }

    /// It reads no dataset's values. `found` is told of each array that there will be.
    pub(super) fn survey(&self, key: &str, found: &mut dyn FnMut(ArraySummary)) -> Surveyed {
        let (stamp, uses, largest_chunk, losses) = Default::default();
        let mut file = Surveyed {
            key: key.into(),
            place: self.blob(key).map(|blob| patchlens_dataset::folder_hash(&*blob)).unwrap_or_default(),
            stamp,
            uses,
            cost_bytes: 0,
            size_bytes: 0,
            largest_chunk,
            losses,
            is_readable: false,
        };
        let walk = match self.walk(key, 0) {
            Ok(walk) => walk,
            Err(error) => return Surveyed { losses: vec![Loss { path: key.into(), reason: reason(&error) }], ..file },
        };
        file.losses.clone_from(&walk.losses);
        for (number, object) in walk.objects.iter().enumerate().filter(|(_, object)| !object.names.is_empty()) {
            match (object.class == Class::Dataset).then(|| Reader::open(&walk, number, Decoder::Fastest)).transpose() {
                Err(error) => file.losses.extend(object.names.iter().map(|&name| walk.loss(name, "", reason(&error)))),
                Ok(reader) => {
                    file.losses.extend(walk.lost(number, &walk.attached(number)));
                    let Some(reader) = reader else { continue };
                    for unit in reader.units() {
                        file.cost_bytes = file.cost_bytes.saturating_add(unit.cost_bytes);
                        file.size_bytes = file.size_bytes.saturating_add(unit.size_bytes());
                    }
                    if reader.source_chunk_bytes() > file.largest_chunk.1 {
                        file.largest_chunk =
                            (format!("{}: a chunk", walk.place(object.names[0], "")), reader.source_chunk_bytes());
                    }
                    for (&name, leaf) in
                        object.names.iter().flat_map(|name| reader.leaves.arrays.iter().map(move |leaf| (name, leaf)))
                    {
                        let path = names::joined(
                            &names::joined(&Self::group(self.is_file, key), &walk.names[name].path),
                            &leaf.path,
                        );
                        let shape = (!leaf.is_list()).then(|| [&reader.dataset.shape[..], &leaf.shape].concat());
                        found(ArraySummary { path, dtype: leaf.element().name(), shape });
                    }
                }
            }
        }
        let mut stamp = Xxh3::new();
        for used in walk.library.used().iter().map(|path| path.to_string_lossy().into_owned()) {
            stamp.update(format!("{used} {:?}", self.blob(&used).and_then(|blob| blob.stamp()).ok()).as_bytes());
            file.uses.extend((used != key).then_some(used));
        }
        stamp.update(key.as_bytes());
        Surveyed { stamp: format!("{:016x}", stamp.digest()), is_readable: true, ..file }
    }
}

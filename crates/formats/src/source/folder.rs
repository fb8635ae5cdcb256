//! A folder, or one file of it, on this computer.

use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Blob, Local, Source, is_hidden};
use crate::{Error, Result};

pub struct Folder {
    root: PathBuf,
    /// The file that was named instead of a folder.
    only: Option<String>,
}

impl Folder {
    /// A file stands for itself and its companions: the files beside it that differ only in their extension, and
    /// the folder's own description, `dataset.toml`.
    pub fn open(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(|cause| Error::io(path.display(), cause))?;
        match (path.parent(), path.file_name()) {
            (Some(root), Some(name)) if !metadata.is_dir() => {
                Ok(Self { root: root.to_owned(), only: Some(name.to_string_lossy().into_owned()) })
            }
            _ => Ok(Self { root: path.to_owned(), only: None }),
        }
    }

    fn is_wanted(&self, entry: &walkdir::DirEntry) -> bool {
        let name = entry.file_name().to_string_lossy();
        match &self.only {
            Some(only) => is_companion(&name, only) && !entry.file_type().is_dir(),
            // A store that was packed into the folder is no part of it.
            None => {
                let is_store = entry.file_type().is_dir()
                    && (name.ends_with(".unfinished") || entry.path().join("zarr.json").exists());
                !(is_hidden(&name) || is_store)
            }
        }
    }
}

fn is_companion(name: &str, of: &str) -> bool {
    Path::new(name).file_stem() == Path::new(of).file_stem() || name.eq_ignore_ascii_case("dataset.toml")
}

impl Source for Folder {
    fn name(&self) -> String {
        self.only.as_ref().map_or_else(|| self.root.clone(), |only| self.root.join(only)).display().to_string()
    }

    fn keys(&self) -> Result<Vec<String>> {
        let root = if self.root.as_os_str().is_empty() { Path::new(".") } else { &self.root };
        let walk = walkdir::WalkDir::new(root).min_depth(1).follow_links(true);
        let mut keys = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| self.is_wanted(entry)) {
            let path = match &entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.path(),
                // A link to a folder above it holds nothing new.
                Err(error) if error.loop_ancestor().is_some() => continue,
                // A dangling link is listed, so that it is named when something needs it.
                Err(error) => match (error.path(), error.io_error()) {
                    (Some(path), Some(cause)) if cause.kind() == io::ErrorKind::NotFound && self.only.is_none() => path,
                    _ if self.only.is_some() && error.depth() > 0 => continue,
                    _ => return Err(Error::unsupported(self.name(), error)),
                },
            };
            let parts = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
            keys.push(parts.collect::<Vec<_>>().join("/"));
        }
        keys.sort_by(|a, b| natord::compare(a, b).then_with(|| a.cmp(b)));
        Ok(keys)
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let path = self.root.join(key);
        let name = path.display().to_string();
        if !Path::new(key).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::damaged(name, "the path leads out of the source"));
        }
        if self.only.as_ref().is_some_and(|only| !is_companion(key, only)) {
            return Err(Error::Missing { place: name });
        }
        let file = File::open(&path).map_err(|cause| Error::io(&name, cause))?;
        Ok(Arc::new(LocalFile { name, path, folder: self.root.clone(), file }))
    }
}

/// A file with no name, which goes when it is dropped. `name` is what messages call it.
#[cfg(not(target_arch = "wasm32"))]
pub(super) fn temporary(name: &str, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<Arc<dyn Blob>> {
    let mut file = tempfile::tempfile()?;
    fill(&mut file)?;
    Ok(Arc::new(LocalFile { name: name.into(), path: PathBuf::new(), folder: PathBuf::new(), file }))
}

struct LocalFile {
    name: String,
    path: PathBuf,
    folder: PathBuf,
    file: File,
}

impl Blob for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(|cause| Error::io(&self.name, cause))?.len())
    }

    /// A positioned read shares no cursor, so threads and forked processes may use one handle.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_exact_at(&self.file, buffer, offset);
        #[cfg(not(unix))]
        let read = {
            static CURSOR: std::sync::Mutex<()> = std::sync::Mutex::new(());
            let (_turn, mut file) = (CURSOR.lock(), &self.file);
            io::Seek::seek(&mut file, io::SeekFrom::Start(offset)).and_then(|_| io::Read::read_exact(&mut file, buffer))
        };
        read.map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Error::truncated(&self.name, offset + buffer.len() as u64),
            _ => Error::io(&self.name, cause),
        })
    }

    fn local(&self) -> Option<Local<'_>> {
        Some(Local { path: &self.path, folder: &self.folder })
    }

    fn stamp(&self) -> Result<[u64; 2]> {
        let metadata = self.file.metadata().map_err(|cause| Error::io(&self.name, cause))?;
        let age = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Ok([metadata.len(), age.map_or(0, |age| age.as_nanos() as u64)])
    }
}

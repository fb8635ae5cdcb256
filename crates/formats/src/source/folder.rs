//! A folder, or one file of it, on this computer.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::listing::is_layout;
use super::{Blob, Child, Local, Source, is_hidden};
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

    fn path(&self, key: &str) -> Result<PathBuf> {
        let path = self.root.join(key);
        match Path::new(key).components().all(|part| matches!(part, Component::Normal(_))) {
            true => Ok(path),
            false => Err(Error::damaged(path.display(), "the path leads out of the source")),
        }
    }

    /// `None` if it is a link to a folder above it, which holds nothing new.
    fn child(&self, entry: &fs::DirEntry) -> Option<Child> {
        // A dangling link is listed, so that it is named when something needs it.
        let (path, metadata) = (entry.path(), fs::metadata(entry.path()).ok());
        let is_folder = metadata.as_ref().is_some_and(fs::Metadata::is_dir);
        let is_loop = is_folder && path.is_symlink() && {
            let (target, above) = (path.canonicalize().ok()?, path.ancestors().skip(1));
            above
                .take_while(|above| above.starts_with(&self.root))
                .any(|above| above.canonicalize().is_ok_and(|above| above.starts_with(&target)))
        };
        let size_bytes = metadata.filter(|_| !is_folder).map(|metadata| metadata.len());
        (!is_loop).then(|| Child { name: entry.file_name().to_string_lossy().into(), is_folder, size_bytes })
    }
}

fn is_companion(name: &str, of: &str) -> bool {
    !name.contains('/') && Path::new(name).file_stem() == Path::new(of).file_stem() || is_layout(name)
}

impl Source for Folder {
    fn name(&self) -> String {
        self.only.as_ref().map_or_else(|| self.root.clone(), |only| self.root.join(only)).display().to_string()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let path = self.path(folder)?;
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { &path };
        let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let is_wanted = |entry: &&fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            self.only.as_ref().map_or(!is_hidden(&name), |only| {
                folder.is_empty() && is_companion(&name, only) && entry.path().is_file()
            })
        };
        let entries = entries.map_err(|cause| Error::io(path.display(), cause))?;
        Ok(entries.iter().filter(is_wanted).filter_map(|entry| self.child(entry)).collect())
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let path = self.path(key)?;
        let name = path.display().to_string();
        if self.only.as_ref().is_some_and(|only| !is_companion(key, only)) {
            return Err(Error::Missing { place: name });
        }
        // Opening a pipe would wait for a writer.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Err(Error::unsupported(name, "this is a pipe or a device; save what it gives as a file"));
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

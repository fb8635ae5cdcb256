//! A folder on this computer as a source, or a single file with its companions.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use super::listing::{LEADS_OUT, is_layout_file};
use super::{Blob, Child, LocalPath, Source, is_hidden};
use crate::{Error, Result};

/// A [`Source`] of local files.
pub struct Folder {
    root: PathBuf,
    /// The name of the file that was given instead of a folder, if one was.
    single_file: Option<String>,
}

impl Folder {
    /// Opens a folder or a file. For a file, the source also includes its companions: the files beside it that differ
    /// only in their extension, and `dataset.toml`.
    pub fn open(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(|cause| Error::io(path.display(), cause))?;
        if !metadata.is_dir()
            && let Some(parent) = path.parent()
            && let Some(name) = path.file_name()
        {
            return Ok(Self { root: parent.to_owned(), single_file: Some(name.to_string_lossy().into_owned()) });
        }
        Ok(Self { root: path.to_owned(), single_file: None })
    }

    /// The path of `key`, which must stay within the source.
    fn path_of(&self, key: &str) -> Result<PathBuf> {
        let path = self.root.join(key);
        if !Path::new(key).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::damaged(path.display(), LEADS_OUT));
        }
        Ok(path)
    }

    /// Whether an entry of `folder` belongs to the source.
    fn includes(&self, folder: &str, entry: &DirEntry) -> bool {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        match &self.single_file {
            Some(file) => folder.is_empty() && is_companion(&name, file) && entry.path().is_file(),
            None => !is_hidden(&name),
        }
    }

    /// Describes an entry, unless it is a symbolic link to one of its own ancestors, which would make a cycle.
    fn child(&self, entry: &DirEntry) -> Option<Child> {
        let path = entry.path();
        let name = entry.file_name().to_string_lossy().into_owned();
        // A dangling link is listed, so that reading it fails with an error that names it.
        let Ok(metadata) = fs::metadata(&path) else { return Some(Child::file_of_unknown_size(&name)) };
        if !metadata.is_dir() {
            return Some(Child { name, is_folder: false, size_bytes: Some(metadata.len()) });
        }
        if path.is_symlink() && self.lies_under(&path, &path.canonicalize().ok()?) {
            return None;
        }
        Some(Child { name, is_folder: true, size_bytes: None })
    }

    /// Whether any ancestor of `link` within the source resolves to `target`, or to a folder inside `target`.
    fn lies_under(&self, link: &Path, target: &Path) -> bool {
        link.ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(&self.root))
            .any(|folder| folder.canonicalize().is_ok_and(|folder| folder.starts_with(target)))
    }
}

/// Whether the file at `key` is a companion of the single file `file_name`. A file counts as its own companion.
fn is_companion(key: &str, file_name: &str) -> bool {
    let has_same_stem = !key.contains('/') && Path::new(key).file_stem() == Path::new(file_name).file_stem();
    has_same_stem || is_layout_file(key)
}

impl Source for Folder {
    fn name(&self) -> String {
        match &self.single_file {
            Some(file) => self.root.join(file).display().to_string(),
            None => self.root.display().to_string(),
        }
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let path = self.path_of(folder)?;
        let path = if path.as_os_str().is_empty() { Path::new(".") } else { &path };
        let entries: io::Result<Vec<DirEntry>> = fs::read_dir(path).and_then(Iterator::collect);
        let entries = entries.map_err(|cause| Error::io(path.display(), cause))?;
        let included = entries.iter().filter(|entry| self.includes(folder, entry));
        Ok(included.filter_map(|entry| self.child(entry)).collect())
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let path = self.path_of(key)?;
        let name = path.display().to_string();
        if self.single_file.as_ref().is_some_and(|file| !is_companion(key, file)) {
            return Err(Error::missing(name));
        }
        // Opening a pipe would wait for a writer.
        if path.metadata().is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Err(Error::unsupported(name, "this is a pipe or a device; save what it gives as a file"));
        }
        let file = File::open(&path).map_err(|cause| Error::io(&name, cause))?;
        Ok(Arc::new(LocalFile { name, path, source_root: self.root.clone(), file }))
    }
}

/// Makes a file that has no path and is deleted when it is dropped. `name` is what messages call it.
#[cfg(not(target_arch = "wasm32"))]
pub(super) fn temporary_file(name: &str, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<Arc<dyn Blob>> {
    let mut file = tempfile::tempfile()?;
    write(&mut file)?;
    Ok(Arc::new(LocalFile { name: name.into(), path: PathBuf::new(), source_root: PathBuf::new(), file }))
}

struct LocalFile {
    name: String,
    path: PathBuf,
    source_root: PathBuf,
    file: File,
}

impl LocalFile {
    fn metadata(&self) -> Result<fs::Metadata> {
        self.file.metadata().map_err(|cause| Error::io(&self.name, cause))
    }
}

impl Blob for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn size_bytes(&self) -> Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        read_exact_at(&self.file, offset, buffer).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => Error::truncated(&self.name, offset + buffer.len() as u64),
            _ => Error::io(&self.name, cause),
        })
    }

    fn local_path(&self) -> Option<LocalPath<'_>> {
        Some(LocalPath { path: &self.path, folder: &self.source_root })
    }

    fn stamp(&self) -> Result<[u64; 2]> {
        let metadata = self.metadata()?;
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Ok([metadata.len(), modified.unwrap_or_default().as_nanos() as u64])
    }
}

/// A positioned read shares no cursor, so threads and forked processes may all use one handle.
#[cfg(unix)]
fn read_exact_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

/// Without positioned reads, threads take turns to move a file's cursor.
#[cfg(not(unix))]
fn read_exact_at(mut file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    use std::io::{Read, Seek};

    static CURSOR: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _cursor = crate::lock::lock(&CURSOR);
    file.seek(io::SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

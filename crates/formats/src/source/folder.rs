//! A folder on this computer as a source, or a single file with its companions.

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::descriptor::making_room;
use super::listing::{LEADS_OUT, is_layout_file};
use super::local_file::{FileLocation, LocalFile};
use super::snapshot::Snapshot;
use super::version::Version;
use super::{Adoption, Blob, Child, PinnedFiles, Source, is_hidden};
use crate::{Error, PairName, Result, unsupported};

/// A [`Source`] of local files.
pub struct Folder {
    root: PathBuf,
    /// The name of the file that was given instead of a folder, if one was.
    single_file: Option<String>,
    snapshot: Option<Arc<Snapshot>>,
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
            let single_file = Some(name.to_string_lossy().into_owned());
            return Ok(Self { root: parent.to_owned(), single_file, snapshot: None });
        }
        Ok(Self { root: path.to_owned(), single_file: None, snapshot: None })
    }

    /// Makes the source keep to the versions of its files that it first sees. A file that has been written or replaced
    /// since is then an error, and is never read together with what was read before.
    ///
    /// Without this, each opening of a file gives the version of that moment.
    #[must_use]
    pub fn with_snapshot(self) -> Self {
        Self { snapshot: Some(Arc::new(Snapshot::new(self.root.clone()))), ..self }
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

    /// Whether a folder is a symbolic link to one of its own ancestors, which would make a cycle.
    fn is_cycle(&self, folder: &Path) -> bool {
        folder.is_symlink() && folder.canonicalize().ok().is_none_or(|target| self.lies_under(folder, &target))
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
    has_same_stem || PairName::are_partners(file_name, key) || is_layout_file(key)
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
        let list = || fs::read_dir(path)?.collect::<io::Result<Vec<DirEntry>>>();
        let entries = making_room(list).map_err(|cause| Error::io(path.display(), cause));
        if let Some(snapshot) = &self.snapshot
            && entries.is_err()
        {
            snapshot.check_anchor(folder)?;
        }
        let mut children = Vec::new();
        let mut versions = Vec::new();
        for entry in entries?.iter().filter(|entry| self.includes(folder, entry)) {
            let name = entry.file_name().to_string_lossy().into_owned();
            match metadata_of_entry(entry)? {
                // A dangling link is listed, so that reading it fails with an error that names it.
                None => children.push(Child::file_of_unknown_size(&name)),
                Some(metadata) if !metadata.is_dir() => {
                    versions.push((format!("{folder}{name}"), Version::of(&metadata)));
                    children.push(Child { name, is_folder: false, size_bytes: Some(metadata.len()) });
                }
                Some(_) if self.is_cycle(&entry.path()) => {}
                Some(_) => children.push(Child { name, is_folder: true, size_bytes: None }),
            }
        }
        if let Some(snapshot) = &self.snapshot {
            snapshot.pin_listing(folder, &versions)?;
        }
        Ok(children)
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        let path = self.path_of(key)?;
        let name = path.display().to_string();
        if self.single_file.as_ref().is_some_and(|file| !is_companion(key, file)) {
            return Err(Error::missing(name));
        }
        let metadata = path.metadata();
        // As a missing file, a chunk that git-annex has not fetched would be read as zeros.
        if metadata.is_err()
            && let Ok(target) = fs::read_link(&path)
            && let Some(refusal) = unsupported::pointer_refusal(&name, target.as_os_str().as_encoded_bytes())
        {
            return Err(refusal);
        }
        let size_bytes = metadata.as_ref().ok().map(Metadata::len);
        // Opening a pipe would wait for a writer.
        if metadata.is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir()) {
            return Err(Error::unsupported(name, "this is a pipe or a device; save what it gives as a file"));
        }
        let snapshot = self.snapshot.clone();
        let file = LocalFile::open(FileLocation { path, key: key.into(), source_root: self.root.clone(), snapshot })?;
        // The name of a Zarr chunk ends in a digit. Other files are checked for pointers by whatever recognises them.
        if key.ends_with(|last: char| last.is_ascii_digit())
            && size_bytes.is_some_and(unsupported::has_usual_pointer_size)
        {
            unsupported::refuse_pointer(&file)?;
        }
        Ok(Arc::new(file))
    }

    fn require_unchanged(&self, folder: &str) -> Result<()> {
        if let Some(snapshot) = &self.snapshot {
            snapshot.check_anchor(folder)?;
        }
        Ok(())
    }

    fn pin(&self, keys: &[String]) -> Result<()> {
        let Some(snapshot) = &self.snapshot else { return Ok(()) };
        let mut files = Vec::new();
        for key in keys {
            // A key that leads nowhere is reported when it is opened.
            if let Ok(path) = self.path_of(key)
                && let Some(metadata) = metadata_if_any(&path)?
            {
                files.push((key.clone(), Version::of(&metadata)));
            }
        }
        // The versions belong with what was read before only if the folder has not been replaced meanwhile.
        snapshot.check_anchor("")?;
        snapshot.pin_all(&files);
        Ok(())
    }

    fn pinned_files(&self) -> Option<PinnedFiles> {
        Some(self.snapshot.as_ref()?.pinned_files())
    }

    fn adopt_pins(&self, files: PinnedFiles, adoption: Adoption) -> bool {
        self.snapshot.as_ref().is_some_and(|snapshot| snapshot.adopt(files, adoption))
    }
}

/// As [`metadata_if_any`]. Unless the entry is a link, it is looked up from its open folder, which is quicker.
fn metadata_of_entry(entry: &DirEntry) -> Result<Option<Metadata>> {
    match entry.metadata() {
        Ok(metadata) if !metadata.is_symlink() => Ok(Some(metadata)),
        _ => metadata_if_any(&entry.path()),
    }
}

/// The metadata of whatever `path` leads to. It is `None` for a dangling link, and an error only in an outage.
fn metadata_if_any(path: &Path) -> Result<Option<Metadata>> {
    match fs::metadata(path).map_err(|cause| Error::io(path.display(), cause)) {
        Err(error) if error.is_outage() => Err(error),
        found => Ok(found.ok()),
    }
}

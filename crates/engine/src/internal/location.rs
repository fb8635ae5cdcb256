//! Turns the path or the URL that a user gives into a source of files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_dataset::{Error as DatasetError, LayoutChoice};
use patchlens_formats::{Blob, Error as FormatError, Folder, PickedFiles, Source};
use patchlens_hint::{Hint, Message};

use super::{Hdf5Backend, Opened, layout_for_a_store, open_source};
use crate::{Error, Result};

/// A callback that is called with the reason whenever a server makes a read wait. It may be called on any thread, for
/// as long as the source is in use.
pub type WaitListener = Arc<dyn Fn(&str) + Send + Sync>;

/// An open path or URL.
pub struct Location {
    /// What messages call the location. A URL's query is removed, because it may hold a secret signature.
    pub path: PathBuf,
    pub source: Arc<dyn Source>,
    pub is_remote: bool,
}

impl Location {
    /// Opens a folder, a file or a URL. If there are `globs`, they pick some of its files.
    ///
    /// The source keeps to the version of each local file that it first sees, and refuses any other.
    pub fn open(path_or_url: &Path, globs: &[String], on_wait: WaitListener) -> Result<Self> {
        Self::open_with(path_or_url, globs, on_wait, Folder::with_snapshot)
    }

    /// As [`Self::open`], but each local file is read as it is at that moment. This is for a caller that remembers
    /// nothing from one read to the next.
    pub fn open_live(path_or_url: &Path, globs: &[String], on_wait: WaitListener) -> Result<Self> {
        Self::open_with(path_or_url, globs, on_wait, std::convert::identity)
    }

    fn open_with(
        path_or_url: &Path,
        globs: &[String],
        on_wait: WaitListener,
        prepare: fn(Folder) -> Folder,
    ) -> Result<Self> {
        let url = as_url(path_or_url);
        let mut source: Arc<dyn Source> = match url {
            Some(url) => patchlens_remote::open(url, move |reason| on_wait(reason))?,
            None => {
                require_finished(path_or_url)?;
                Arc::new(prepare(Folder::open(path_or_url)?))
            }
        };
        if !globs.is_empty() {
            source = Arc::new(PickedFiles::new(source, globs).map_err(blame_globs)?);
        }
        let is_remote = url.is_some();
        let path = if is_remote { source.name().into() } else { path_or_url.to_owned() };
        let location = Self { path, source, is_remote };

        // Probe a remote file now. Detecting a layout skips unreadable files, and so would hide the server's error.
        if is_remote && let Some(file) = location.only_file() {
            file.size_bytes()?;
        }
        Ok(location)
    }

    /// Opens the location as a store, or else as files. A store refuses to be given a layout.
    pub fn open_dataset(&self, layout: LayoutChoice, backend: Hdf5Backend) -> Result<Opened> {
        let is_layout_given = matches!(layout, LayoutChoice::Given(_));
        let opened = open_source(self.source.clone(), layout, backend)?;
        if is_layout_given && opened.store().is_some() {
            return Err(layout_for_a_store(self.path.display()));
        }
        Ok(opened)
    }

    /// Whether the location names a file rather than a folder. Its source may still list that file's companions.
    pub fn is_file(&self) -> bool {
        if self.is_remote { self.only_file().is_some() } else { !self.path.is_dir() }
    }

    /// The file that the location names, if it names a file.
    fn only_file(&self) -> Option<Arc<dyn Blob>> {
        let children = self.source.children("").ok()?;
        children
            .into_iter()
            .filter(|child| !child.is_folder)
            .filter_map(|child| self.source.open(&child.name).ok())
            .find(|file| file.name() == self.source.name())
    }
}

/// The text of a location that is a URL.
pub(super) fn as_url(path_or_url: &Path) -> Option<&str> {
    path_or_url.to_str().filter(|text| patchlens_remote::is_remote(text))
}

/// Refuses a store whose first pack has not finished. A store that is being added to remains valid, and is accepted.
fn require_finished(path: &Path) -> Result<()> {
    // This drops a trailing slash, after which an extension can be added.
    let path: PathBuf = path.components().collect();
    let is_work_folder = path.extension().is_some_and(|extension| extension == "unfinished");
    let is_vacant = !path.exists() || std::fs::read_dir(&path).is_ok_and(|mut entries| entries.next().is_none());
    if is_work_folder || (is_vacant && path.with_added_extension("unfinished").exists()) {
        return Err(DatasetError::Unfinished(path.display().to_string()).into());
    }
    Ok(())
}

/// A glob that is malformed or matches nothing is the request's fault. A source that cannot be listed is not.
fn blame_globs(error: FormatError) -> Error {
    match error {
        FormatError::Other(refusal) => Error::request(Message::from(Hint::Files).then(" ").then(refusal)),
        other => other.into(),
    }
}

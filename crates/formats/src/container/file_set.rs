//! The files that one array may come from: a single file, a header with a data file beside it, or a series of slices.

use std::sync::Arc;

use crate::names::{file_name_of, folder_of};
use crate::{Blob, Error, Result, Source};

/// The files that a format opens together.
///
/// Only the first is held open, since a series may have more files than a process can open at once.
#[derive(Clone)]
pub struct FileSet {
    first: Arc<dyn Blob>,
    /// `None` for a file that was given by itself, and so has no companions.
    origin: Option<Origin>,
}

/// Where the files of a set lie.
#[derive(Clone)]
struct Origin {
    source: Arc<dyn Source>,
    /// The key of every file of the set. There is at least one.
    keys: Vec<String>,
}

impl From<Arc<dyn Blob>> for FileSet {
    fn from(blob: Arc<dyn Blob>) -> Self {
        Self { first: blob, origin: None }
    }
}

impl FileSet {
    /// The files of `source` that have `keys`, in that order. Opens the first of them.
    pub fn open(source: Arc<dyn Source>, keys: &[String]) -> Result<Self> {
        let Some(first_key) = keys.first() else { return Err(Error::missing(source.name())) };
        let first = source.open(first_key)?;
        Ok(Self { first, origin: Some(Origin { source, keys: keys.to_vec() }) })
    }

    /// The file that decides the format, and that messages name.
    pub fn first(&self) -> &Arc<dyn Blob> {
        &self.first
    }

    /// The number of files in the set, not counting companions, which is at least one.
    pub fn count(&self) -> usize {
        self.origin.as_ref().map_or(1, |origin| origin.keys.len())
    }

    /// Opens the files one by one, in order.
    pub fn series(&self) -> impl Iterator<Item = Result<Arc<dyn Blob>>> {
        let others = self.origin.iter().flat_map(|origin| origin.keys[1..].iter().map(|key| origin.source.open(key)));
        std::iter::once(Ok(self.first.clone())).chain(others)
    }

    /// Opens a file by its path from the first file's folder, such as the data file that a detached header refers to.
    ///
    /// The path comes from an untrusted file, so a path that leads out of the source is refused.
    pub fn companion(&self, relative_path: &str) -> Result<Arc<dyn Blob>> {
        let origin = self.origin_for(relative_path)?;
        match resolve(folder_of(&origin.keys[0]), relative_path) {
            Some(key) => origin.source.open(&key),
            None => Err(Error::damaged(self.first.name(), format!("the path {relative_path} leads out of the source"))),
        }
    }

    /// Opens the file in the first file's folder that is called `name`, which is derived from that file's own name.
    pub(crate) fn sibling(&self, name: &str) -> Result<Arc<dyn Blob>> {
        let origin = self.origin_for(name)?;
        origin.source.open(&format!("{}{name}", folder_of(&origin.keys[0])))
    }

    /// Where to look for `wanted`, which the error names.
    fn origin_for(&self, wanted: &str) -> Result<&Origin> {
        let cause = || format!("it needs {wanted}, and was opened without the files beside it");
        self.origin.as_ref().ok_or_else(|| Error::unsupported(self.first.name(), cause()))
    }

    /// The first file's name without its folder, as the source has it.
    pub(crate) fn first_name(&self) -> &str {
        file_name_of(self.origin.as_ref().map_or(self.first.name(), |origin| &origin.keys[0]))
    }
}

/// The key that `relative_path` leads to from `folder`, unless the path is absolute or climbs out of the source.
fn resolve(folder: &str, relative_path: &str) -> Option<String> {
    let is_absolute = relative_path.starts_with(['/', '\\']) || relative_path.contains(':');
    if is_absolute {
        return None;
    }
    let mut parts: Vec<&str> = folder.split_terminator('/').collect();
    for part in relative_path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => {
                parts.pop()?;
            }
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

//! One folder or one file of a source, as a source of its own.

use std::sync::Arc;

use super::{Blob, Child, Source};
use crate::Result;
use crate::names::{file_name_of, folder_of};

/// A part of a source, whose keys start from that part's folder.
pub struct Subtree {
    source: Arc<dyn Source>,
    /// The folder's key, which is empty or ends with `/`.
    folder: String,
    /// The name of the only file that is listed. If it is empty, the whole folder is.
    file: String,
}

impl Subtree {
    /// The part of `source` at `key`. The key of a folder ends with `/`.
    pub fn new(source: Arc<dyn Source>, key: &str) -> Self {
        Self { source, folder: folder_of(key).into(), file: file_name_of(key).into() }
    }
}

impl Source for Subtree {
    fn name(&self) -> String {
        format!("{}/{}{}", self.source.name(), self.folder, self.file).trim_end_matches('/').into()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let mut children = self.source.children(&format!("{}{folder}", self.folder))?;
        if !self.file.is_empty() {
            children.retain(|child| child.name == self.file);
        }
        Ok(children)
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        self.source.open(&format!("{}{key}", self.folder))
    }

    fn require_unchanged(&self, folder: &str) -> Result<()> {
        self.source.require_unchanged(&format!("{}{folder}", self.folder))
    }
}

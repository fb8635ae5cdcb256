//! One folder or file of a source, as a source of its own.

use std::sync::Arc;

use super::{Blob, Child, Source};
use crate::Result;

pub struct Within {
    source: Arc<dyn Source>,
    /// Empty, or with a `/` at its end.
    folder: String,
    /// The one file of it, or empty for all of them.
    file: String,
}

impl Within {
    /// The key of a folder ends with `/`.
    pub fn new(source: Arc<dyn Source>, key: &str) -> Self {
        let (folder, file) = key.split_at(key.rfind('/').map_or(0, |slash| slash + 1));
        Self { source, folder: folder.into(), file: file.into() }
    }
}

impl Source for Within {
    fn name(&self) -> String {
        format!("{}/{}{}", self.source.name(), self.folder, self.file).trim_end_matches('/').into()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        let mut children = self.source.children(&format!("{}{folder}", self.folder))?;
        children.retain(|child| self.file.is_empty() || child.name == self.file);
        Ok(children)
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        self.source.open(&format!("{}{key}", self.folder))
    }
}

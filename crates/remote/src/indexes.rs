//! Keeping the index of a remote tar file, which takes a request for each member to make.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use patchlens_formats::{Blob, Child, Result, Source};

pub(crate) struct Remembering(pub(crate) Box<dyn Source>);

impl Remembering {
    /// `None` if the server does not say when a file changes.
    fn path(&self, key: &str) -> Option<PathBuf> {
        let blob = self.0.open(key).ok()?;
        let stamp = blob.stamp().ok().filter(|[_, version]| *version != 0)?;
        let name = xxhash_rust::xxh3::xxh3_128(format!("{} {stamp:?}", blob.name()).as_bytes());
        Some(crate::cache_home()?.join("patchlens/tar-indexes").join(format!("{name:032x}.json")))
    }
}

impl Source for Remembering {
    fn name(&self) -> String {
        self.0.name()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        self.0.children(folder)
    }

    fn keys(&self) -> Result<Vec<String>> {
        self.0.keys()
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        self.0.open(key)
    }

    fn recall(&self, key: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(key)?).ok()
    }

    /// One that cannot be written is only made again.
    fn remember(&self, key: &str, index: &[u8]) {
        let write = |path: PathBuf| {
            let folder = path.parent().unwrap_or(&path);
            std::fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(index)?;
            std::io::Result::Ok(draft.persist(&path)?)
        };
        self.path(key).map(write);
    }
}

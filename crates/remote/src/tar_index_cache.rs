//! A cache on disk for the indexes of remote tar files.
//!
//! A tar file has no table of contents, so listing a remote one takes a request for each member. The resulting index is
//! saved in the user's cache folder, and used again for as long as the server's file is unchanged.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_formats::{Blob, Child, Result, Source};
use xxhash_rust::xxh3::xxh3_128;

use crate::environment::cache_home;

/// Wraps a source, and saves and loads the indexes of its tar files.
pub(crate) struct WithTarIndexCache {
    source: Box<dyn Source>,
}

impl WithTarIndexCache {
    pub(crate) fn new(source: Box<dyn Source>) -> Self {
        Self { source }
    }

    /// Where the index of the tar file at `key` is saved. There is no such path if the server does not say when a file
    /// changes, because a saved index could then be stale.
    fn index_path(&self, key: &str) -> Option<PathBuf> {
        let blob = self.source.open(key).ok()?;
        let [size_bytes, version] = blob.stamp().ok()?;
        if version == 0 {
            return None;
        }
        let hash = xxh3_128(format!("{} [{size_bytes}, {version}]", blob.name()).as_bytes());
        Some(cache_home()?.join("patchlens/tar-indexes").join(format!("{hash:032x}.json")))
    }
}

impl Source for WithTarIndexCache {
    fn name(&self) -> String {
        self.source.name()
    }

    fn children(&self, folder: &str) -> Result<Vec<Child>> {
        self.source.children(folder)
    }

    fn keys(&self) -> Result<Vec<String>> {
        self.source.keys()
    }

    fn open(&self, key: &str) -> Result<Arc<dyn Blob>> {
        self.source.open(key)
    }

    fn cached_tar_index(&self, key: &str) -> Option<Vec<u8>> {
        std::fs::read(self.index_path(key)?).ok()
    }

    fn cache_tar_index(&self, key: &str, index: &[u8]) {
        if let Some(path) = self.index_path(key) {
            // An index that cannot be saved is simply rebuilt next time, so the error is ignored.
            let _ = write_atomically(&path, index);
        }
    }
}

/// Writes a file so that another process sees either all of it or none.
fn write_atomically(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

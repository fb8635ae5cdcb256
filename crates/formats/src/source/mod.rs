//! Where bytes come from. A [`Source`] is a set of named files, such as a folder, an archive or a web server, and each
//! file is a [`Blob`] that is read by byte ranges.

mod archive_index;
mod archives;
mod blob;
mod descriptor;
mod folder;
mod inflated;
mod inflated_cache;
mod listing;
mod local_file;
mod memory;
mod picked;
mod scan;
mod snapshot;
mod stream;
mod subtree;
mod tar_end;
mod tar_index;
mod version;
pub mod web;
mod zip_index;

use std::sync::Arc;

pub(crate) use archive_index::ArchiveIndex;
pub use archives::{ArchiveListing, Archives, SavedArchives};
pub use blob::{Blob, Extent, LocalPath, ZarrRoot};
pub(crate) use descriptor::is_lack_of_descriptors;
pub use folder::Folder;
pub(crate) use inflated::{Inflated, Wrapping};
pub use inflated_cache::InflatedFiles;
pub use listing::{children_among, is_hidden};
pub(crate) use listing::{is_zarr_marker, zarr_marker_in};
pub use memory::Memory;
pub use picked::PickedFiles;
pub use scan::Scan;
pub use snapshot::{Adoption, PinnedFiles};
pub(crate) use stream::{Stream, position_after_seek};
pub use subtree::Subtree;
pub use web::{ListingRow, Web, key_as_url_path};

use crate::Result;

/// A set of files. Each has a key, which is its path from the top of the source with `/` between the parts.
pub trait Source: Send + Sync {
    /// What messages call the source.
    fn name(&self) -> String;

    /// What lies directly in `folder`, which is empty or ends with `/`.
    fn children(&self, folder: &str) -> Result<Vec<Child>>;

    /// Every key, in natural order. A Zarr folder has only the key of its metadata, and a patchlens store has none.
    fn keys(&self) -> Result<Vec<String>> {
        let keys = listing::walk(&|folder| self.children(folder))?;
        Ok(listing::without_stores(self, keys))
    }

    /// Opens a file. One that is absent gives [`crate::Error::Missing`], either here or when it is first read.
    fn open(&self, key: &str) -> Result<Arc<dyn Blob>>;

    /// Says that these files belong with those that have been read so far, although they may be opened much later. A
    /// source that can tell cheaply then refuses any other version of them.
    fn pin(&self, _keys: &[String]) -> Result<()> {
        Ok(())
    }

    /// Fails if the source can tell cheaply that a Zarr folder is no longer the one that it first saw. Opening a file in
    /// the folder checks that too, so this is for a caller that keeps such files open. `folder` ends with `/`.
    fn require_unchanged(&self, _folder: &str) -> Result<()> {
        Ok(())
    }

    /// The versions to which the source keeps its files, if it has a snapshot of local ones.
    fn pinned_files(&self) -> Option<PinnedFiles> {
        None
    }

    /// Keeps to the versions that another reader of the same location has pinned. Returns whether it does, and if not,
    /// the source is as it was.
    fn adopt_pins(&self, _files: PinnedFiles, _adoption: Adoption) -> bool {
        false
    }

    /// Whether some of the source's files were left out on purpose.
    fn is_partial(&self) -> bool {
        false
    }

    /// The index of the tar file at `key`, if the source has cached one. Building an index takes a read for each
    /// member.
    fn cached_tar_index(&self, _key: &str) -> Option<Vec<u8>> {
        None
    }

    /// Offers the index of the tar file at `key`, for a source that has somewhere to cache it.
    fn cache_tar_index(&self, _key: &str, _index: &[u8]) {}
}

/// A file or a folder that lies directly in a folder of a source.
pub struct Child {
    pub name: String,
    pub is_folder: bool,
    /// The size of a file, if the listing gives it.
    pub size_bytes: Option<u64>,
}

impl Child {
    fn file_of_unknown_size(name: &str) -> Self {
        Self { name: name.into(), is_folder: false, size_bytes: None }
    }
}

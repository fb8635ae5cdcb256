//! A *saved listing*: all that opening a source found out, as bytes from which another process makes the same
//! [`Files`] without listing a folder or reading a header, a sidecar or a table.
//!
//! It has the versions of the files too, so that it is never used with any others.

use std::sync::Arc;

use patchlens_formats::hdf5::Backend;
use patchlens_formats::{Adoption, Archives, SavedArchives, Source};
use serde::{Deserialize, Serialize};

use super::columns::SchemaCells;
use super::dataset::{Caches, Files};
use super::open_file::Opener;
use super::sample_list::SampleList;

/// What a saved listing starts with. A pickle may outlive the program, so the number must grow with any change to the
/// types that are saved.
const SIGNATURE: &str = concat!("patchlens ", env!("CARGO_PKG_VERSION"), " listing 1\n");

/// A source with fewer groups of files than this is listed again in a few milliseconds.
const MIN_SAVED_GROUPS: usize = 1000;

/// The parts of [`Files`]. They are borrowed when it is written, and owned when it is read.
#[derive(Serialize, Deserialize)]
struct SavedListing<List, Texts> {
    archives: SavedArchives,
    /// The layout and the schema leave out what is default, which postcard cannot read back and JSON can.
    layout_json: String,
    cells_json: String,
    list: List,
    archive_damage: Texts,
    unused_files: Texts,
}

impl Files {
    /// The listing as bytes for [`Self::from_saved_listing`]. `None` for a source that is small or not local.
    pub fn saved_listing(&self) -> Option<Vec<u8>> {
        if self.list.groups.len() < MIN_SAVED_GROUPS {
            return None;
        }
        let saved = SavedListing {
            archives: self.opener.source.save()?,
            layout_json: serde_json::to_string(&self.layout).ok()?,
            cells_json: serde_json::to_string(&self.cells).ok()?,
            list: &self.list,
            archive_damage: &self.archive_damage,
            unused_files: &self.unused_files,
        };
        postcard::to_extend(&saved, SIGNATURE.as_bytes().to_vec()).ok()
    }

    /// The dataset that a listing was saved from, reading `source`, which must be the same location.
    ///
    /// `None` if another version of patchlens saved it, or if the source does not adopt the versions of its files. The
    /// source can then be opened as usual.
    pub fn from_saved_listing(
        source: Arc<dyn Source>,
        listing: &[u8],
        adoption: Adoption,
        backend: Backend,
    ) -> Option<Self> {
        let saved: SavedListing<SampleList, Vec<String>> =
            postcard::from_bytes(listing.strip_prefix(SIGNATURE.as_bytes())?).ok()?;
        let layout = serde_json::from_str(&saved.layout_json).ok()?;
        let cells: SchemaCells = serde_json::from_str(&saved.cells_json).ok()?;
        let archives = Archives::restore(source, saved.archives, adoption)?;
        Some(Self {
            opener: Opener { source: Arc::new(archives), backend },
            layout,
            list: saved.list,
            cells,
            archive_damage: saved.archive_damage,
            unused_files: saved.unused_files,
            caches: Caches::default(),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Layout;

    #[test]
    fn every_built_in_layout_is_read_back_as_it_was() {
        for name in Layout::built_in_names() {
            let layout = Layout::built_in(name).unwrap();
            let copy: Layout = serde_json::from_str(&serde_json::to_string(&layout).unwrap()).unwrap();
            assert_eq!(format!("{copy:?}"), format!("{layout:?}"));
        }
    }
}

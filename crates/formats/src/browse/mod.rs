//! A source as one tree of folders, archives, groups and arrays, for looking at files whatever their layout.
//!
//! A node's address is its path, with `//` wherever that goes into a file: `data/000.tar//scene.h5//rgb_left`. The
//! address of a folder or a group ends with `/`, and the root's address is empty. Zarr's nodes count as lying within
//! its metadata file: `a.zarr/zarr.json//0`.

mod children;
mod details;
mod images;
mod node;
mod search;

use std::cell::RefCell;
use std::rc::Rc;

pub use details::{Details, NodeValue};
pub use node::{Node, NodeKind};

use crate::hdf5::Backend;
use crate::source::{is_zarr_marker, zarr_marker_in};
use crate::{Archives, Child, Container, Error, Result, Source};

/// Lists and opens the nodes of a source by their addresses.
pub struct Browser {
    source: Archives,
    hdf5_backend: Backend,
    last_opened: RefCell<Option<OpenedFile>>,
}

struct OpenedFile {
    key: String,
    container: Rc<Container>,
}

/// What an address leads to.
enum Target<'a> {
    /// A folder, which may be a folder within an archive, or an archive's root. Its key ends with `/` unless it is
    /// empty.
    Folder(String),
    File(FileTarget<'a>),
}

/// A file, or something within it.
struct FileTarget<'a> {
    key: String,
    /// The path of a group or an array within the file.
    path: Option<&'a str>,
    /// The number of one image, if the array is a list of encoded images.
    image: Option<u64>,
}

/// Whether an address is that of a folder or a group, rather than a file, an archive or an array.
fn is_folder_like(address: &str) -> bool {
    address.is_empty() || address.ends_with('/')
}

impl Browser {
    pub fn new(source: Archives, hdf5_backend: Backend) -> Self {
        Self { source, hdf5_backend, last_opened: RefCell::default() }
    }

    /// Whether a file of this name makes its folder a Zarr group or array.
    pub fn is_zarr_marker(name: &str) -> bool {
        is_zarr_marker(name)
    }

    /// Parses an address. Each archive along the way is indexed, so that its members can be opened afterwards.
    fn resolve<'a>(&self, address: &'a str) -> Result<Target<'a>> {
        let mut parts = address.split("//");
        let mut key = parts.next().unwrap_or("").to_owned();
        while Archives::is_archive(&key) {
            self.enter_archive(&key)?;
            key = format!("{key}/{}", parts.next().unwrap_or(""));
        }
        if is_folder_like(&key) {
            return Ok(Target::Folder(key));
        }
        let path = parts.next().map(|path| path.trim_end_matches('/'));
        let image = parts.next().and_then(|number| number.parse().ok());
        Ok(Target::File(FileTarget { key, path, image }))
    }

    /// Indexes the archive at `key`. Fails only if the archive is so damaged that nothing in it can be listed.
    fn enter_archive(&self, key: &str) -> Result<()> {
        if let Some(damage) = self.source.damage(key)
            && self.source.children(&format!("{key}/")).is_ok_and(|children| children.is_empty())
        {
            return Err(Error::Other(damage));
        }
        Ok(())
    }

    /// Opens the file at `key`, unless it is the one that was opened last.
    fn container(&self, key: &str) -> Result<Rc<Container>> {
        if let Some(last) = &*self.last_opened.borrow()
            && last.key == key
        {
            return Ok(last.container.clone());
        }
        let container = Rc::new(Container::open_set(self.source.open_file_set(key)?, self.hdf5_backend)?);
        self.last_opened.replace(Some(OpenedFile { key: key.into(), container: container.clone() }));
        Ok(container)
    }

    /// The name of the metadata file that marks `folder` as Zarr, if it has one. `listing` is the result of listing the
    /// folder.
    fn zarr_marker(&self, folder: &str, listing: &Result<Vec<Child>>) -> Result<Option<String>> {
        if let Ok(children) = listing {
            if let Some(marker) = children.iter().find(|child| is_zarr_marker(&child.name)) {
                return Ok(Some(marker.name.clone()));
            }
            // A web server's index page has no sizes, and may omit hidden files such as `.zgroup`. A Zarr group then
            // looks like a folder of folders, so in that case the metadata files are requested by name.
            let could_be_of_zarr =
                |child: &Child| child.size_bytes.is_none() && (child.is_folder || folder.ends_with(".zarr/"));
            if !children.iter().all(could_be_of_zarr) {
                return Ok(None);
            }
        }
        Ok(zarr_marker_in(&self.source, folder)?.map(Into::into))
    }
}

//! Opening a file that holds arrays, whatever its format.
//!
//! [`Container`] finds the file's row in the table of formats, and then asks that format's module for the arrays.

mod file_set;
mod format;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use file_set::FileSet;
pub(crate) use format::{ArrayFile, FileStart, Format, OpenRequest, Signature};
use serde_json::{Map, Value};
pub(crate) use table::{extension_from_first_bytes, is_extension_of_single_array};

use crate::hdf5::Backend;
use crate::member::{ArraySummary, Member};
use crate::zarr::OmeImages;
use crate::{Blob, Error, Item, Leaf, Result, names};

/// An open file, or set of files, that holds arrays. Paths within it have no leading `/`.
pub struct Container {
    /// The file that decided the format, and that messages name.
    first_file: Arc<dyn Blob>,
    format: &'static Format,
    file: Box<dyn ArrayFile>,
}

impl Container {
    /// Opens one file by itself. A format that needs other files beside it must be opened with [`Self::open_set`].
    pub fn open(blob: Arc<dyn Blob>, hdf5_backend: Backend) -> Result<Self> {
        Self::open_set(blob.into(), hdf5_backend)
    }

    /// Opens the files that together hold some arrays. The first of them decides the format.
    pub fn open_set(files: FileSet, hdf5_backend: Backend) -> Result<Self> {
        Self::open_among(table::FORMATS, files, hdf5_backend)
    }

    fn open_among(formats: &[&'static Format], files: FileSet, hdf5_backend: Backend) -> Result<Self> {
        let first_file = files.first().clone();
        let table::Recognised { format, start } = table::recognise(formats, &*first_file)?;
        if files.count() > 1 && !format.joins_series {
            let cause = format!("{} files cannot be joined into one array", format.name);
            return Err(Error::unsupported(first_file.name(), cause));
        }
        let file = (format.open)(OpenRequest { files, start, hdf5_backend })?;
        Ok(Self { first_file, format, file })
    }

    /// Whether the file is one array, whose path is empty.
    pub fn is_single_array(&self) -> bool {
        self.file.is_single_array()
    }

    /// What messages call the array at `path`.
    pub fn display_path(&self, path: &str) -> String {
        names::display_path(self.first_file.name(), &self.stored_path(path))
    }

    /// The path from the file's root of what is at `path`. The two differ only after [`Self::into_ome_image`].
    pub fn stored_path(&self, path: &str) -> String {
        self.file.stored_path(path)
    }

    /// The images that the file's OME-Zarr metadata describes. Any other file has none.
    pub fn ome_images(&self) -> Result<OmeImages> {
        self.file.ome_images()
    }

    /// One of [`Self::ome_images`] as a file of its own. Paths then start at the group `image`, and the finest level of
    /// the image or of its labels is called `0`. It also seems to have the labels of `other_images`.
    #[must_use]
    pub fn into_ome_image(mut self, image: &str, other_images: &[String]) -> Self {
        if let Some(view) = self.file.ome_view(image, other_images) {
            self.file = view;
        }
        self
    }

    /// Everything in the file that is not a group.
    pub fn leaves(&self) -> Result<Vec<Leaf>> {
        self.file.leaves()
    }

    /// The shape and dtype at `path`, which may be cheaper to find than by opening the array.
    pub fn describe(&self, path: &str) -> Result<ArraySummary> {
        self.file.describe(path)
    }

    /// Opens what lies at `path`.
    pub fn item(&self, path: &str) -> Result<Item> {
        self.file.item(path)
    }

    /// The attributes of the array or group at `path`. A format that has no attributes gives none.
    pub fn attributes(&self, path: &str) -> Result<Map<String, Value>> {
        self.file.attributes(path)
    }

    pub(crate) fn format_name(&self) -> &'static str {
        self.format.name
    }

    /// What lies directly in a group. A file that is one array has no members.
    pub(crate) fn members(&self, group: &str) -> Result<Vec<Member>> {
        if self.is_single_array() { Ok(Vec::new()) } else { self.file.members(group) }
    }

    /// The format's own interface, for the methods that only the module `browse` needs.
    pub(crate) fn file(&self) -> &dyn ArrayFile {
        &*self.file
    }
}

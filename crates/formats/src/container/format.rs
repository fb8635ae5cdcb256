//! What a file format has to provide.
//!
//! To add a format, write a module that implements [`ArrayFile`] and declares a [`Format`], and add that to `FORMATS`
//! in `table.rs`.

use serde_json::{Map, Value};

use super::FileSet;
use crate::hdf5::Backend;
use crate::member::{ArraySummary, HOLDS_TEXT, Member};
use crate::zarr::OmeImages;
use crate::{Blob, Item, Leaf, Result, TextCells, extension};

/// One row of the table of formats: how a format is recognised, and how it is opened.
pub(crate) struct Format {
    /// What the user sees, as in `NIfTI file`.
    pub(crate) name: &'static str,
    pub(crate) signature: Signature,
    /// The extensions of the files that it reads, in lower case.
    pub(crate) extensions: &'static [&'static str],
    /// The extensions of related files that it cannot read. The format still gets such files, as it can best explain
    /// the refusal.
    pub(crate) refused_extensions: &'static [&'static str],
    /// The extension that a file with these first bytes should have, for a URL that gives none.
    pub(crate) extension_from_first_bytes: fn(&[u8]) -> Option<&'static str>,
    /// Whether every file of the format is one array, so that a listing can say so without opening the file.
    pub(crate) is_always_single_array: bool,
    /// Whether a caller may name several files, such as the slices of a volume, to be opened as one. Finding the
    /// companions of a single file does not depend on this.
    pub(crate) joins_series: bool,
    pub(crate) open: fn(OpenRequest) -> Result<Box<dyn ArrayFile>>,
}

/// How a format is recognised. A signature takes precedence over a file's extension.
pub(crate) enum Signature {
    /// The format is a folder, and the function tells whether a blob represents such a folder. Nothing is read.
    Folder(fn(&dyn Blob) -> bool),
    /// The function tells whether a file starts with the format's magic bytes.
    FirstBytes(fn(&FileStart) -> bool),
}

/// What a file is recognised by.
#[derive(Default)]
pub(crate) struct FileStart {
    /// The first [`Self::MAX_BYTES`] bytes, or all of a shorter file.
    pub(crate) bytes: Vec<u8>,
    /// The extension of the file's name, in lower case.
    pub(crate) extension: String,
}

impl FileStart {
    /// Enough for the longest signature, which is WebP's.
    pub(crate) const MAX_BYTES: usize = 12;

    pub(crate) fn read(blob: &dyn Blob) -> Result<Self> {
        let mut bytes = vec![0; blob.size_bytes()?.min(Self::MAX_BYTES as u64) as usize];
        blob.read_at(0, &mut bytes)?;
        Ok(Self { bytes, extension: extension(blob.name()) })
    }
}

/// What a format is given to open.
pub(crate) struct OpenRequest {
    pub(crate) files: FileSet,
    /// The start of the first file. It is empty for a folder.
    pub(crate) start: FileStart,
    pub(crate) hdf5_backend: Backend,
}

/// An open file of some format. A format whose files are one array, at the empty path, needs only [`Self::item`].
pub(crate) trait ArrayFile {
    /// Opens what lies at `path`.
    fn item(&self, path: &str) -> Result<Item>;

    fn is_single_array(&self) -> bool {
        true
    }

    /// Everything in the file that is not a group.
    fn leaves(&self) -> Result<Vec<Leaf>> {
        Ok(vec![Leaf::whole_file()])
    }

    /// What lies directly in a group. A format without groups has all its leaves in the root.
    fn members(&self, _group: &str) -> Result<Vec<Member>> {
        Ok(self.leaves()?.into_iter().map(|leaf| Member { name: leaf.path, kind: leaf.kind }).collect())
    }

    /// The shape and dtype at `path`. A format overrides it if they are cheaper to find than by opening the array.
    fn describe(&self, path: &str) -> Result<ArraySummary> {
        Ok(match self.item(path)? {
            Item::Numbers(numbers) => {
                let info = numbers.array.info();
                ArraySummary { shape: info.shape.clone(), dtype: Ok(info.dtype) }
            }
            Item::Strings(strings) => ArraySummary { shape: strings.shape, dtype: Err(HOLDS_TEXT.into()) },
            Item::Other(what) => ArraySummary { shape: Vec::new(), dtype: Err(what) },
        })
    }

    fn attributes(&self, _path: &str) -> Result<Map<String, Value>> {
        Ok(Map::new())
    }

    /// The images that the file's OME-Zarr metadata describes.
    fn ome_images(&self) -> Result<OmeImages> {
        Ok(OmeImages::default())
    }

    /// What [`super::Container::into_ome_image`] puts in the file's place, if the format is Zarr.
    fn ome_view(&self, _image: &str, _other_images: &[String]) -> Option<Box<dyn ArrayFile>> {
        None
    }

    /// The path under which the file really has what is at `path`. The two differ only in a view.
    fn stored_path(&self, path: &str) -> String {
        path.into()
    }

    /// The elements at `path` as text, if the format can show elements of any type.
    fn text_cells(&self, _path: &str) -> Option<Result<TextCells>> {
        None
    }

    /// Whether links can give one group several paths, so that a walk must tell groups apart by their numbers.
    fn has_linked_groups(&self) -> bool {
        false
    }

    /// Whether the file's array is meant to be an encoded image, even if its first bytes are not those of one.
    fn is_encoded_image(&self) -> bool {
        false
    }
}

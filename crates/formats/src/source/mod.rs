//! Named files that are read by byte ranges.

mod archive;
mod archives;
mod folder;
mod inflated;
mod listing;
mod memory;
mod picked;
mod reader;
mod web;
mod within;

use std::any::Any;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(crate) use archive::Index;
pub use archives::Archives;
pub use folder::Folder;
pub(crate) use inflated::{Inflated, Wrapping};
pub(crate) use listing::marker_in;
pub use listing::{children_among, is_hidden};
pub use memory::Memory;
pub use picked::Picked;
pub(crate) use reader::Stream;
pub use web::{Listed, Web, escaped};
pub use within::Within;

use crate::Result;

/// A set of files, each under a key: its path from the top, with `/` between the parts.
pub trait Source: Send + Sync {
    /// What messages call the source.
    fn name(&self) -> String;

    /// What lies directly in `folder`, which is empty or ends with `/`.
    fn children(&self, folder: &str) -> Result<Vec<Child>>;

    /// Every key, in natural order. A Zarr folder has only that of its metadata, and a store has none.
    fn keys(&self) -> Result<Vec<String>> {
        listing::without_stores(self, listing::walk(&|folder| self.children(folder))?)
    }

    /// A file that is absent gives [`crate::Error::Missing`], here or when it is first read.
    fn open(&self, key: &str) -> Result<Arc<dyn Blob>>;

    /// Whether some of its files were left out on purpose.
    fn is_partial(&self) -> bool {
        false
    }

    /// The index of a tar file, if the source has kept one. Making it takes a read for each member.
    fn recall(&self, _key: &str) -> Option<Vec<u8>> {
        None
    }

    fn remember(&self, _key: &str, _index: &[u8]) {}
}

pub struct Child {
    pub name: String,
    pub is_folder: bool,
    pub size_bytes: Option<u64>,
}

/// One file's bytes.
pub trait Blob: Any + Send + Sync {
    /// What messages call the file.
    fn name(&self) -> &str;

    fn size_bytes(&self) -> Result<u64>;

    /// Fills all of `buffer`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    fn read_all(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size_bytes()? as usize];
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    /// Where the file is, if it is a whole file on this computer.
    fn local(&self) -> Option<Local<'_>> {
        None
    }

    /// Numbers that change when the file does.
    fn stamp(&self) -> Result<[u64; 2]> {
        Ok([self.size_bytes()?, 0])
    }

    /// If it is stored as it is within another file: that, and where it starts.
    fn within(&self) -> Option<(&Arc<dyn Blob>, u64)> {
        None
    }

    /// If it stands for a Zarr folder: the source, and the key of the folder's metadata.
    fn zarr(&self) -> Option<(Arc<dyn Source>, &str)> {
        None
    }
}

pub struct Local<'a> {
    pub path: &'a Path,
    /// The top of the source.
    pub folder: &'a Path,
}

/// A range of a file.
#[derive(Clone)]
pub struct Extent {
    pub blob: Arc<dyn Blob>,
    pub range: Range<u64>,
}

impl Extent {
    /// All of a file whose size is not known. It can be fetched ahead, and not read.
    pub fn whole(blob: Arc<dyn Blob>) -> Self {
        Self { blob, range: 0..u64::MAX }
    }

    /// The same bytes in the file that is within no other.
    #[must_use]
    pub fn outermost(&self) -> Self {
        let Some((outer, start)) = self.blob.within() else { return self.clone() };
        let end = self.range.end.min(self.blob.size_bytes().unwrap_or(0));
        Self { blob: outer.clone(), range: start + self.range.start.min(end)..start + end }.outermost()
    }

    pub fn size_bytes(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    /// Reads the range into `buffer`, which grows if it must.
    pub fn read<'a>(&self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if buffer.len() < self.size_bytes() {
            *buffer = vec![0; self.size_bytes()];
        }
        let bytes = &mut buffer[..self.size_bytes()];
        self.blob.read_at(self.range.start, bytes)?;
        Ok(bytes)
    }
}

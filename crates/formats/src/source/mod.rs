//! Named files that are read by byte ranges.

mod archive;
mod folder;
mod inflated;
mod memory;
mod reader;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub use archive::Archives;
pub(crate) use archive::Index;
pub use folder::Folder;
pub(crate) use inflated::{Inflated, Wrapping};
pub use memory::Memory;
pub(crate) use reader::Stream;

use crate::Result;

/// Whether a file or folder is hidden, or is what macOS adds to archives.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && name != ".." || name == "__MACOSX"
}

/// A set of files, each under a key: its path from the top, with `/` between the parts.
pub trait Source: Send + Sync {
    /// What messages call the source.
    fn name(&self) -> String;

    /// Every key, in natural order.
    fn keys(&self) -> Result<Vec<String>>;

    /// A file that is absent gives [`crate::Error::Missing`], here or when it is first read.
    fn open(&self, key: &str) -> Result<Arc<dyn Blob>>;
}

/// One file's bytes.
pub trait Blob: Send + Sync {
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
    pub fn size_bytes(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    /// Reads the range into `buffer`, which grows if it must.
    pub fn read<'a>(&self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if buffer.len() < self.size_bytes() {
            buffer.resize(self.size_bytes(), 0);
        }
        let bytes = &mut buffer[..self.size_bytes()];
        self.blob.read_at(self.range.start, bytes)?;
        Ok(bytes)
    }
}

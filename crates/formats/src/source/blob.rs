//! One file of a source, read by byte ranges, and a range of such a file.

use std::any::Any;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use patchlens_compute::zeroed;

use super::Source;
use crate::Result;

/// The bytes of one file, wherever they are: on disk, in memory, within an archive or on a server.
pub trait Blob: Any + Send + Sync {
    /// What messages call the file.
    fn name(&self) -> &str;

    fn size_bytes(&self) -> Result<u64>;

    /// Fills all of `buffer` with the bytes from `offset` on.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    fn read_all(&self) -> Result<Vec<u8>> {
        let mut bytes = zeroed(self.size_bytes()? as usize);
        self.read_at(0, &mut bytes)?;
        Ok(bytes)
    }

    /// Where the file is, if it is a whole file on this computer.
    fn local_path(&self) -> Option<LocalPath<'_>> {
        None
    }

    /// Two numbers that change when the file does: its size, and a version such as the time of its last change. The
    /// version is zero if none is known.
    fn stamp(&self) -> Result<[u64; 2]> {
        Ok([self.size_bytes()?, 0])
    }

    /// If the file is stored uncompressed within another, that other file and the offset at which this one starts.
    fn enclosing_file(&self) -> Option<(&Arc<dyn Blob>, u64)> {
        None
    }

    /// If the blob represents a Zarr folder, where that folder is.
    fn zarr_root(&self) -> Option<&ZarrRoot> {
        None
    }
}

/// Where a file lies on this computer.
pub struct LocalPath<'a> {
    pub path: &'a Path,
    /// The top of the file's source.
    pub folder: &'a Path,
}

/// The top folder of a Zarr hierarchy.
#[derive(Clone)]
pub struct ZarrRoot {
    pub source: Arc<dyn Source>,
    /// The key of the folder's metadata, such as `scan.zarr/zarr.json`.
    pub marker_key: String,
}

/// A range of a file's bytes.
#[derive(Clone)]
pub struct Extent {
    pub blob: Arc<dyn Blob>,
    pub range: Range<u64>,
}

impl Extent {
    /// All of a file whose size is not known. Such an extent can be fetched ahead, but not [`Self::read`].
    pub fn whole(blob: Arc<dyn Blob>) -> Self {
        Self { blob, range: 0..u64::MAX }
    }

    /// The same bytes as a range of the outermost file that holds them, such as the archive around a member.
    #[must_use]
    pub fn outermost(&self) -> Self {
        let Some((outer, offset)) = self.blob.enclosing_file() else { return self.clone() };
        let end = self.range.end.min(self.blob.size_bytes().unwrap_or(0));
        let start = self.range.start.min(end);
        Self { blob: outer.clone(), range: offset + start..offset + end }.outermost()
    }

    pub fn size_bytes(&self) -> usize {
        (self.range.end - self.range.start) as usize
    }

    /// Reads the range into the start of `buffer`, which grows if it must, and returns that part of the buffer.
    pub fn read<'a>(&self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if buffer.len() < self.size_bytes() {
            *buffer = zeroed(self.size_bytes());
        }
        let bytes = &mut buffer[..self.size_bytes()];
        self.blob.read_at(self.range.start, bytes)?;
        Ok(bytes)
    }
}

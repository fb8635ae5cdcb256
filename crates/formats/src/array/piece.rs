//! The pieces that [`Array::plan`] returns: the parts of an array that a read needs, each with the source of its bytes.

use std::sync::Arc;

use patchlens_compute::strided::Layout;

use super::{Array, InMemory};
use crate::error::none_if_missing;
use crate::{Extent, Region, Result, Source};

/// One part of an array that is decoded by itself, such as a chunk.
#[derive(Clone)]
pub struct Piece {
    /// What the decoded bytes cover. It may reach past the planned region and past the array's edge.
    pub region: Region,
    /// Where each element lies in the decoded bytes.
    pub layout: Layout,
    pub source: PieceSource,
}

/// Where the bytes of a [`Piece`] come from. The reader fetches them, so that [`Array::decode`] only has to unpack.
#[derive(Clone)]
pub enum PieceSource {
    /// `decode` gets a range of a file. The number is for the array's own use: HDF5 keeps a chunk's filter mask there.
    Range(Extent, u32),
    /// `decode` gets a whole file. If there is no such file, the piece is the fill value.
    File(ChunkFile),
    /// `decode` gets parts of another array, end to end. This is how an image gets its encoded bytes, wherever they are
    /// stored.
    Derived(Arc<[InnerRead]>),
    /// The piece's elements are a part of another array, unchanged, and `decode` is not called.
    Copied(Arc<InnerRead>),
    /// As `Copied`, but `cache` is checked when the piece is loaded. On a miss, the part is read and added to the
    /// cache.
    Cached { read: Arc<InnerRead>, cache: Arc<dyn RegionCache> },
    /// `decode` gets no bytes, because the array has the elements in memory or makes them itself.
    Computed,
}

impl Piece {
    /// A piece whose decoded elements fill `region` in row-major order.
    pub fn row_major(region: Region, source: PieceSource) -> Self {
        Self { layout: Layout::row_major(&region.shape_usize()), region, source }
    }

    /// The piece's bytes, if they are one range of a file.
    pub fn extent(&self) -> Option<&Extent> {
        match &self.source {
            PieceSource::Range(extent, _) => Some(extent),
            _ => None,
        }
    }

    /// The reads of other arrays that the piece is made from.
    pub(crate) fn inner_reads(&self) -> &[InnerRead] {
        match &self.source {
            PieceSource::Derived(reads) => reads,
            PieceSource::Copied(read) | PieceSource::Cached { read, .. } => std::slice::from_ref(read),
            PieceSource::Range(..) | PieceSource::File(_) | PieceSource::Computed => &[],
        }
    }

    /// Appends every byte range that the piece needs, including those of its inner reads, recursively.
    pub(crate) fn collect_extents<'a>(&'a self, extents: &mut Vec<&'a Extent>) {
        if let Some(extent) = self.extent() {
            extents.push(extent);
        }
        for inner_piece in self.inner_reads().iter().flat_map(|read| &read.pieces) {
            inner_piece.collect_extents(extents);
        }
    }
}

/// A file that holds one chunk. It is not opened until it is read, since a plan may list thousands of them.
#[derive(Clone)]
pub struct ChunkFile {
    pub source: Arc<dyn Source>,
    pub key: String,
}

impl ChunkFile {
    /// All of the file, or `None` if it was never written.
    pub(crate) fn read(&self) -> Result<Option<Vec<u8>>> {
        none_if_missing(self.source.open(&self.key).and_then(|blob| blob.read_all()))
    }
}

/// The planned read of a region of one array, from which a piece of another array is made.
pub struct InnerRead {
    pub(crate) array: Arc<dyn Array>,
    pub(crate) region: Region,
    pub(crate) pieces: Vec<Piece>,
}

impl InnerRead {
    /// Plans to read `region`, which lies within `array`, in row-major order.
    pub fn plan(array: Arc<dyn Array>, region: Region) -> Result<Self> {
        let pieces = if region.is_empty() { Vec::new() } else { array.plan(&region)? };
        Ok(Self { array, region, pieces })
    }

    /// The size of the region once it is decoded.
    pub(crate) fn size_bytes(&self) -> usize {
        self.region.len() as usize * self.array.info().dtype.size_bytes()
    }
}

/// Decoded regions of one array, which are worth keeping because later reads will want other parts of them.
pub trait RegionCache: Send + Sync {
    fn get(&self, region: &Region) -> Option<Arc<InMemory>>;

    fn put(&self, region: &Region, values: Arc<InMemory>);
}

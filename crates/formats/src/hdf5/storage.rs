//! What an HDF5 back end reports of where a dataset's values are, and the lazy array that is made from that report.

use std::borrow::Cow;
use std::sync::Arc;

use super::chunked::Chunked;
use super::{Chunks, Filter};
use crate::array::{Contiguous, MAX_ARRAY_BYTES};
use crate::bytes::ByteOrder;
use crate::{Array, ArrayInfo, Blob, DiskLayout, Error, Piece, PieceSource, Region, Result, shape_text};

/// How a dataset's values are stored. A `fill` is the little-endian bytes of one element, padded with zeros.
pub enum Storage {
    /// The values follow one another in row-major order from `offset` of the file.
    Contiguous { offset: u64, big_endian: bool },
    /// The values are in chunks, which passed through `filters` in this order when they were written.
    Chunked { chunks: Chunks, filters: Vec<Filter>, big_endian: bool, fill: [u8; 8] },
    /// Nothing was ever written, so every element is the fill value.
    Unwritten { fill: [u8; 8] },
    /// Only the back end can read the values, as for a virtual dataset or one that is kept within its own header.
    Indirect { chunk_shape: Option<Vec<u64>>, read: IndirectRead },
}

/// Reads the little-endian elements of a region, in row-major order.
pub type IndirectRead = Box<dyn Fn(&Region) -> Result<Vec<u8>> + Send + Sync>;

impl Storage {
    /// Makes the lazy array that reads this storage from `blob`, with the shape and dtype of `info`. `location` names
    /// the array in messages.
    pub fn into_array(self, location: String, blob: Arc<dyn Blob>, info: ArrayInfo) -> Result<Arc<dyn Array>> {
        if info.size_bytes() >= MAX_ARRAY_BYTES {
            return Err(Error::damaged(location, format!("its shape {} is impossibly large", shape_text(&info.shape))));
        }
        match self {
            Self::Contiguous { offset, big_endian } => {
                Contiguous::row_major(blob, info, offset, ByteOrder::big_if(big_endian))
            }
            Self::Chunked { chunks, filters, big_endian, fill } => {
                let info = ArrayInfo { fill, ..info };
                Ok(Arc::new(Chunked::new(location, blob, info, chunks, filters, ByteOrder::big_if(big_endian))?))
            }
            Self::Unwritten { fill } => Ok(Arc::new(Indirect { info: ArrayInfo { fill, ..info }, read: None })),
            Self::Indirect { chunk_shape, read } => {
                let info = ArrayInfo { chunk_shape: chunk_shape.unwrap_or(info.chunk_shape), ..info };
                Ok(Arc::new(Indirect { info, read: Some(read) }))
            }
        }
    }
}

/// An array that has no byte ranges to plan.
///
/// This is the one array whose `decode` may read a file: libhdf5 does not tell where it finds such values. The pure
/// Rust back end, which is the one in a browser, uses this type only for values that are already in memory.
struct Indirect {
    info: ArrayInfo,
    /// `None` if nothing was ever written.
    read: Option<IndirectRead>,
}

impl Array for Indirect {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        let is_chunked = self.info.chunk_shape.iter().any(|&len| len > 1);
        let layout = if is_chunked { DiskLayout::chunked(&self.info) } else { DiskLayout::contiguous(&self.info) };
        let size_bytes = if self.read.is_some() { self.info.size_bytes() } else { 0 };
        DiskLayout { size_bytes: Some(size_bytes), ..layout }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        if self.read.is_none() {
            return Ok(Vec::new());
        }
        Ok(vec![Piece::row_major(region.clone(), PieceSource::Computed)])
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let read = self.read.as_ref().expect("an unwritten array has no pieces");
        Ok(read(&piece.region)?.into())
    }
}

//! Lazy arrays. An [`Array`] is read in two steps: `plan` lists the byte ranges that hold a region, and `decode`
//! verifies and unpacks those bytes. The caller does the I/O between the two steps, which lets a browser await it.
//!
//! The submodules hold the arrays that belong to no one format.

mod contiguous;
mod flat_slice;
mod in_memory;
mod info;
mod piece;
mod rows;
mod transposed;

use std::any::Any;
use std::borrow::Cow;

pub(crate) use contiguous::Contiguous;
pub use flat_slice::FlatSlice;
pub use in_memory::InMemory;
pub use info::{ArrayInfo, DiskLayout};
pub(crate) use info::{MAX_ARRAY_BYTES, MAX_CHUNK_BYTES, box_size_bytes};
pub use piece::{ChunkFile, InnerRead, Piece, PieceSource, RegionCache};
pub use rows::Rows;
pub use transposed::Transposed;

use crate::{Extent, Region, Result};

/// An array whose values are read only when they are asked for. [`crate::ArrayRead`] does the reading.
pub trait Array: Send + Sync {
    fn info(&self) -> &ArrayInfo;

    fn disk_layout(&self) -> DiskLayout {
        DiskLayout::chunked(self.info())
    }

    /// What a layer above has recorded about exactly these values. A view of an array must not pass it on.
    fn annotation(&self) -> Option<&dyn Any> {
        None
    }

    /// What a caller that fetches ahead should fetch before it calls `plan(region)`: the metadata that planning would
    /// have to read, such as a shard's index, and any [`ChunkFile`]s, whose byte ranges a plan cannot know.
    fn extents_before_plan(&self, _region: &Region) -> Result<Vec<Extent>> {
        Ok(Vec::new())
    }

    /// The stored pieces that `region` touches. They do not overlap, and any element outside them has the fill value.
    /// Planning may read metadata, but no values.
    fn plan(&self, region: &Region) -> Result<Vec<Piece>>;

    /// Decodes `piece` to little-endian elements. `bytes` are what the caller fetched for the piece's [`PieceSource`].
    /// It reads no file.
    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>>;

    /// Does what [`Self::decode`] does, into a buffer of the piece's size. An array may override it to avoid a copy.
    fn decode_into(&self, piece: &Piece, bytes: &[u8], out: &mut [u8]) -> Result<()> {
        out.copy_from_slice(&self.decode(piece, bytes)?);
        Ok(())
    }
}

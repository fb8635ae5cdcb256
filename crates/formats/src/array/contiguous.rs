//! An array whose elements follow one another in a file, with no chunks and no compression, as in npy and NIfTI.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Array, ArrayInfo, DiskLayout, Piece, PieceSource, Transposed};
use crate::bytes::ByteOrder;
use crate::{Blob, Error, Extent, Region, Result};

/// Reading this many unwanted bytes costs about as much as one more read.
const MAX_GAP_BYTES: u64 = 8 << 10;
const MAX_PIECE_BYTES: u64 = 1 << 20;

/// An array in row-major order that starts at `offset` of its file.
pub(crate) struct Contiguous {
    blob: Arc<dyn Blob>,
    info: ArrayInfo,
    offset: u64,
    byte_order: ByteOrder,
}

impl Contiguous {
    /// Opens an array in C's order, in which the last axis is the innermost. Fails if the file is too short for it.
    pub(crate) fn row_major(
        blob: Arc<dyn Blob>,
        info: ArrayInfo,
        offset: u64,
        byte_order: ByteOrder,
    ) -> Result<Arc<dyn Array>> {
        let end = offset.saturating_add(info.size_bytes());
        if end > blob.size_bytes()? {
            return Err(Error::truncated(blob.name(), end));
        }
        Ok(Arc::new(Self { blob, info, offset, byte_order }))
    }

    /// Opens an array in Fortran's order, in which the first axis is the innermost.
    pub(crate) fn column_major(
        blob: Arc<dyn Blob>,
        mut info: ArrayInfo,
        offset: u64,
        byte_order: ByteOrder,
    ) -> Result<Arc<dyn Array>> {
        info.shape.reverse();
        let reversed_axes: Vec<usize> = (0..info.shape.len()).rev().collect();
        Ok(Transposed::wrap(Self::row_major(blob, info, offset, byte_order)?, &reversed_axes))
    }

    fn element_bytes(&self) -> u64 {
        self.info.dtype.size_bytes() as u64
    }

    /// The distance in the file between neighbours along `axis`.
    fn stride_bytes(&self, axis: usize) -> u64 {
        self.info.shape[axis + 1..].iter().product::<u64>() * self.element_bytes()
    }

    /// The piece for a region whose elements follow one another in the file.
    fn piece(&self, region: Region) -> Piece {
        let within_array: u64 =
            region.start.iter().enumerate().map(|(axis, index)| index * self.stride_bytes(axis)).sum();
        let start = self.offset + within_array;
        let end = start + region.len() * self.element_bytes();
        Piece::row_major(region, PieceSource::Range(Extent { blob: self.blob.clone(), range: start..end }, 0))
    }
}

impl Array for Contiguous {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        DiskLayout::contiguous(&self.info)
    }

    /// Each piece is one contiguous read: a range along one axis, with the full length of every later axis. Starting
    /// from the last axis, the region is widened to an axis's full length as long as that reads few unwanted bytes and
    /// the piece stays small.
    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let shape = &self.info.shape;
        let mut widened = region.clone();
        let mut piece_shape = vec![1; shape.len()];
        for axis in (0..shape.len()).rev() {
            piece_shape[axis] = MAX_PIECE_BYTES / self.stride_bytes(axis);
            let gap_bytes = (shape[axis] - region.shape[axis]) * self.stride_bytes(axis);
            if axis == 0 || gap_bytes > MAX_GAP_BYTES || piece_shape[axis] < shape[axis] {
                break;
            }
            widened.start[axis] = 0;
            widened.shape[axis] = shape[axis];
        }
        Ok(widened.split(&piece_shape).map(|part| self.piece(part)).collect())
    }

    fn decode<'a>(&'a self, _: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(self.byte_order.to_little_endian(Cow::Borrowed(bytes), self.info.dtype.size_bytes()))
    }
}

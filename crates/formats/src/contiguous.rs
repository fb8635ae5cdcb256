//! An array that lies in a file as one run of elements.

use std::borrow::Cow;
use std::sync::Arc;

use crate::{Array, ArrayInfo, Blob, Content, Error, Extent, Piece, Region, Result, Stored, Transposed};

/// Reading this many unwanted bytes costs about as much as one more read.
const MAX_GAP_BYTES: u64 = 8 << 10;
const MAX_PIECE_BYTES: u64 = 1 << 20;

pub(crate) struct Contiguous {
    blob: Arc<dyn Blob>,
    info: ArrayInfo,
    offset: u64,
    big_endian: bool,
}

impl Contiguous {
    pub(crate) fn row_major(
        blob: Arc<dyn Blob>,
        info: ArrayInfo,
        offset: u64,
        big_endian: bool,
    ) -> Result<Arc<dyn Array>> {
        let end = offset.saturating_add(info.size_bytes());
        if end > blob.size_bytes()? {
            return Err(Error::truncated(blob.name(), end));
        }
        Ok(Arc::new(Self { blob, info, offset, big_endian }))
    }

    /// Fortran's order, in which the first axis is the innermost.
    pub(crate) fn column_major(
        blob: Arc<dyn Blob>,
        mut info: ArrayInfo,
        offset: u64,
        big_endian: bool,
    ) -> Result<Arc<dyn Array>> {
        info.shape.reverse();
        let order: Vec<usize> = (0..info.shape.len()).rev().collect();
        Ok(Transposed::wrap(Self::row_major(blob, info, offset, big_endian)?, &order))
    }
}

impl Array for Contiguous {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        Stored::in_one_run(&self.info)
    }

    /// A piece is a range of one axis with everything inside it: the outermost axis that wastes little.
    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let shape = &self.info.shape;
        let element_bytes = self.info.dtype.size_bytes() as u64;
        let stride_bytes = |axis: usize| shape[axis + 1..].iter().product::<u64>() * element_bytes;
        let (mut covered, mut piece_shape) = (region.clone(), vec![1; shape.len()]);
        for axis in (0..shape.len()).rev() {
            piece_shape[axis] = MAX_PIECE_BYTES / stride_bytes(axis);
            let gap_bytes = (shape[axis] - region.shape[axis]) * stride_bytes(axis);
            if axis == 0 || gap_bytes > MAX_GAP_BYTES || piece_shape[axis] < shape[axis] {
                break;
            }
            (covered.start[axis], covered.shape[axis]) = (0, shape[axis]);
        }
        let piece = |region: Region| {
            let start =
                self.offset + region.start.iter().enumerate().map(|(axis, i)| i * stride_bytes(axis)).sum::<u64>();
            let extent = Extent { blob: self.blob.clone(), range: start..start + region.len() * element_bytes };
            Piece::row_major(region, Content::Stored(extent, 0))
        };
        Ok(covered.split(&piece_shape).map(piece).collect())
    }

    fn decode<'a>(&'a self, _: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(little_endian(Cow::Borrowed(bytes), self.big_endian, self.info.dtype.size_bytes()))
    }
}

pub(crate) fn little_endian(mut bytes: Cow<'_, [u8]>, big_endian: bool, element_bytes: usize) -> Cow<'_, [u8]> {
    if big_endian {
        bytes.to_mut().chunks_exact_mut(element_bytes).for_each(<[u8]>::reverse);
    }
    bytes
}

//! A lazy array, read in two halves: `plan` names the bytes, and `decode` checks and unpacks them.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::strided::Layout;
use patchlens_compute::{DType, Tensor};

use crate::{Extent, Region, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayInfo {
    pub shape: Vec<u64>,
    pub dtype: DType,
    /// The box that must be decoded whole to get any part of it. No length is zero.
    pub chunk_shape: Vec<u64>,
    /// The little-endian bytes of the value wherever no piece is stored.
    pub fill: [u8; 8],
}

impl ArrayInfo {
    /// An array of which any element can be read alone.
    pub fn unchunked(shape: Vec<u64>, dtype: DType) -> Self {
        Self { chunk_shape: vec![1; shape.len()], shape, dtype, fill: [0; 8] }
    }

    /// The size once decoded.
    pub fn size_bytes(&self) -> u64 {
        self.shape.iter().fold(self.dtype.size_bytes() as u64, |size, &len| size.saturating_mul(len))
    }
}

/// One independently decoded part of an array.
pub struct Piece {
    /// What the decoded bytes cover. It may reach past the planned region and past the array's edge.
    pub region: Region,
    /// Where each element lies in the decoded bytes.
    pub layout: Layout,
    pub content: Content,
}

pub enum Content {
    /// Bytes to fetch, with a number that means something to the array's `decode`.
    Stored(Extent, u32),
    /// `decode` needs no bytes.
    Held,
}

impl Piece {
    pub fn row_major(region: Region, content: Content) -> Self {
        Self { layout: Layout::row_major(&region.shape_usize()), region, content }
    }

    pub fn extent(&self) -> Option<&Extent> {
        if let Content::Stored(extent, _) = &self.content { Some(extent) } else { None }
    }
}

/// How an array lies in its file, which decides what a read costs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    /// The least box that is worth a read: a chunk, or a short run of the file.
    pub grain: Vec<u64>,
    pub is_chunked: bool,
    pub filters: Vec<String>,
    /// If it is known without reading.
    pub size_bytes: Option<u64>,
}

impl Stored {
    /// In row-major order, where a read of a few kilobytes costs no more than one of a few bytes.
    pub(crate) fn in_one_run(info: &ArrayInfo) -> Self {
        let (mut grain, mut room) = (info.shape.clone(), (8 << 10) / info.dtype.size_bytes() as u64);
        for len in grain.iter_mut().rev() {
            *len = room.min(*len).max(1);
            room /= *len;
        }
        Self { grain, size_bytes: Some(info.size_bytes()), ..Self::default() }
    }

    pub(crate) fn in_chunks(info: &ArrayInfo) -> Self {
        Self { grain: info.chunk_shape.clone(), is_chunked: true, ..Self::default() }
    }
}

pub trait Array: Send + Sync {
    fn info(&self) -> &ArrayInfo;

    fn stored(&self) -> Stored {
        Stored::in_chunks(self.info())
    }

    /// The metadata that `plan(region)` would have to read, for a caller that can fetch it ahead.
    fn indexes(&self, _region: &Region) -> Result<Vec<Extent>> {
        Ok(Vec::new())
    }

    /// The stored pieces that `region` touches. They do not overlap, and what they leave out is the fill value.
    fn plan(&self, region: &Region) -> Result<Vec<Piece>>;

    /// The little-endian elements of `piece`, from the bytes of its extent.
    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>>;

    /// As [`Self::decode`] of a piece that is held, into a buffer of its size. It may spare a copy.
    fn decode_into(&self, piece: &Piece, out: &mut [u8]) -> Result<()> {
        self.decode(piece, &[]).map(|decoded| out.copy_from_slice(&decoded))
    }
}

/// An array with its axes in another order.
pub struct Transposed {
    inner: Arc<dyn Array>,
    info: ArrayInfo,
    order: Vec<usize>,
    inverse: Vec<usize>,
}

impl Transposed {
    /// Axis `n` of the result is axis `order[n]` of `inner`.
    pub fn wrap(inner: Arc<dyn Array>, order: &[usize]) -> Arc<dyn Array> {
        if order.is_sorted() {
            return inner;
        }
        let pick = |values: &[u64]| order.iter().map(|&axis| values[axis]).collect();
        let info = inner.info();
        let info = ArrayInfo { shape: pick(&info.shape), chunk_shape: pick(&info.chunk_shape), ..info.clone() };
        let mut inverse: Vec<usize> = (0..order.len()).collect();
        inverse.sort_by_key(|&axis| order[axis]);
        Arc::new(Self { inner, info, order: order.to_vec(), inverse })
    }
}

impl Array for Transposed {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        let stored = self.inner.stored();
        Stored { grain: self.order.iter().map(|&axis| stored.grain[axis]).collect(), ..stored }
    }

    fn indexes(&self, region: &Region) -> Result<Vec<Extent>> {
        self.inner.indexes(&region.permuted(&self.inverse))
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let mut pieces = self.inner.plan(&region.permuted(&self.inverse))?;
        for piece in &mut pieces {
            (piece.region, piece.layout) = (piece.region.permuted(&self.order), piece.layout.permuted(&self.order));
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let content = match &piece.content {
            Content::Stored(extent, tag) => Content::Stored(extent.clone(), *tag),
            Content::Held => Content::Held,
        };
        let (region, layout) = (piece.region.permuted(&self.inverse), piece.layout.permuted(&self.inverse));
        self.inner.decode(&Piece { region, layout, content }, bytes)
    }
}

/// A tensor as an array.
pub struct InMemory {
    info: ArrayInfo,
    tensor: Tensor,
}

impl From<Tensor> for InMemory {
    fn from(tensor: Tensor) -> Self {
        Self {
            info: ArrayInfo::unchunked(tensor.shape().iter().map(|&len| len as u64).collect(), tensor.dtype()),
            tensor,
        }
    }
}

impl Array for InMemory {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        Stored { grain: self.info.shape.iter().map(|&len| len.max(1)).collect(), ..Stored::default() }
    }

    fn plan(&self, _: &Region) -> Result<Vec<Piece>> {
        Ok(vec![Piece::row_major(Region::whole(&self.info.shape), Content::Held)])
    }

    fn decode<'a>(&'a self, _: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(Cow::Borrowed(self.tensor.bytes()))
    }
}

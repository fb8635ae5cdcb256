//! A tensor wrapped as a lazy array, so that values in memory can be read like those of a file.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::Tensor;

use super::{Array, ArrayInfo, DiskLayout, Piece, PieceSource};
use crate::{Region, Result};

/// A tensor as an [`Array`].
pub struct InMemory {
    info: ArrayInfo,
    tensor: Tensor,
}

impl InMemory {
    /// A copy of `bytes`, as an array of uint8 with one axis.
    pub(crate) fn of_bytes(bytes: &[u8]) -> Arc<dyn Array> {
        Arc::new(Self::from(Tensor::from_values(&[bytes.len()], bytes)))
    }

    /// The elements in row-major order.
    pub(crate) fn bytes(&self) -> &[u8] {
        self.tensor.bytes()
    }
}

impl From<Tensor> for InMemory {
    fn from(tensor: Tensor) -> Self {
        let shape = tensor.shape().iter().map(|&len| len as u64).collect();
        Self { info: ArrayInfo::unchunked(shape, tensor.dtype()), tensor }
    }
}

impl Array for InMemory {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        let grain = self.info.shape.iter().map(|&len| len.max(1)).collect();
        DiskLayout { grain, ..DiskLayout::default() }
    }

    fn plan(&self, _: &Region) -> Result<Vec<Piece>> {
        Ok(vec![Piece::row_major(Region::whole(&self.info.shape), PieceSource::Computed)])
    }

    fn decode<'a>(&'a self, _: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        Ok(Cow::Borrowed(self.bytes()))
    }
}

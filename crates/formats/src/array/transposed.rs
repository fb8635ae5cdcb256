//! A view of an array with its axes in another order. No value moves until a read copies it to its output.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Array, ArrayInfo, DiskLayout, Piece};
use crate::region::{inverse_order, permuted};
use crate::{Extent, Region, Result};

/// An array with its axes in another order.
pub struct Transposed {
    inner: Arc<dyn Array>,
    info: ArrayInfo,
    /// For each axis of this array, the axis of `inner` that it is.
    order: Vec<usize>,
    /// For each axis of `inner`, the axis of this array that it is.
    inverse: Vec<usize>,
}

impl Transposed {
    /// Axis `n` of the result is axis `order[n]` of `inner`.
    pub fn wrap(inner: Arc<dyn Array>, order: &[usize]) -> Arc<dyn Array> {
        if order.is_sorted() {
            return inner;
        }
        let inner_info = inner.info();
        let info = ArrayInfo {
            shape: permuted(&inner_info.shape, order),
            chunk_shape: permuted(&inner_info.chunk_shape, order),
            ..*inner_info
        };
        Arc::new(Self { inner, info, order: order.to_vec(), inverse: inverse_order(order) })
    }
}

impl Array for Transposed {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        let inner = self.inner.disk_layout();
        DiskLayout { grain: permuted(&inner.grain, &self.order), ..inner }
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        self.inner.extents_before_plan(&region.permuted(&self.inverse))
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let mut pieces = self.inner.plan(&region.permuted(&self.inverse))?;
        for piece in &mut pieces {
            piece.region = piece.region.permuted(&self.order);
            piece.layout = piece.layout.permuted(&self.order);
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let inner_piece = Piece {
            region: piece.region.permuted(&self.inverse),
            layout: piece.layout.permuted(&self.inverse),
            source: piece.source.clone(),
        };
        self.inner.decode(&inner_piece, bytes)
    }
}

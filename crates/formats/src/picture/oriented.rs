//! A view of an image's pixels, turned and mirrored as an EXIF orientation says.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::strided::{self, Layout};

use super::ExifOrientation;
use crate::{Array, ArrayInfo, Extent, InnerRead, Piece, PieceSource, Region, Result, Transposed};

/// The numbers of the axes along which an image's rows and its columns are counted.
#[derive(Clone, Copy)]
pub(super) struct ImageAxes {
    pub(super) y: usize,
    pub(super) x: usize,
}

/// `stored` as it is meant to be displayed.
pub(super) fn oriented(stored: Arc<dyn Array>, axes: ImageAxes, orientation: ExifOrientation) -> Arc<dyn Array> {
    let mut order: Vec<usize> = (0..stored.info().shape.len()).collect();
    if orientation.transposes() {
        order.swap(axes.y, axes.x);
    }
    let mut reversed_axes = Vec::new();
    if orientation.reverses_rows() {
        reversed_axes.push(axes.y);
    }
    if orientation.reverses_columns() {
        reversed_axes.push(axes.x);
    }
    Transposed::wrap(Arc::new(Mirrored { stored, reversed_axes }), &order)
}

/// An array in which some axes run backwards.
struct Mirrored {
    stored: Arc<dyn Array>,
    reversed_axes: Vec<usize>,
}

impl Mirrored {
    fn stored_region(&self, region: &Region) -> Region {
        let mut stored = region.clone();
        for &axis in &self.reversed_axes {
            stored.start[axis] = self.info().shape[axis] - region.end(axis);
        }
        stored
    }
}

impl Array for Mirrored {
    fn info(&self) -> &ArrayInfo {
        self.stored.info()
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        self.stored.extents_before_plan(&self.stored_region(region))
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let read = InnerRead::plan(self.stored.clone(), self.stored_region(region))?;
        Ok(vec![Piece::row_major(region.clone(), PieceSource::Derived([read].into()))])
    }

    fn decode<'a>(&'a self, piece: &Piece, stored: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let shape = piece.region.shape_usize();
        let forwards = Layout::row_major(&shape);
        let mut backwards = forwards.clone();
        for &axis in &self.reversed_axes {
            backwards.offset += shape[axis].saturating_sub(1) * forwards.strides[axis];
            backwards.strides[axis] = forwards.strides[axis].wrapping_neg();
        }
        let mut mirrored = patchlens_compute::zeroed(stored.len());
        strided::copy(self.info().dtype.size_bytes(), &shape, (stored, &backwards), (&mut mirrored, &forwards));
        Ok(mirrored.into())
    }
}

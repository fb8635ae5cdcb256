//! The voxels of a NIfTI file whose header gives a slope and an intercept, scaled to float64 values.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::{DType, Fresh, Tensor, convert};

use crate::{Array, ArrayInfo, DiskLayout, Extent, InnerRead, Piece, PieceSource, Region, Result};

/// Voxels are converted in blocks of this many, which stay in the processor's cache.
const BLOCK_LEN: usize = 8 << 10;

/// An array whose values are `voxel * slope + intercept`.
pub(super) struct Scaled {
    voxels: Arc<dyn Array>,
    info: ArrayInfo,
    slope: f64,
    intercept: f64,
}

impl Scaled {
    /// Returns `voxels` unchanged if the scaling changes nothing, or is not set (a slope of zero or NaN).
    pub(super) fn wrap(voxels: Arc<dyn Array>, slope: f64, intercept: f64) -> Arc<dyn Array> {
        let is_set = slope.is_normal() && intercept.is_finite();
        let is_identity = slope == 1.0 && intercept == 0.0;
        if !is_set || is_identity {
            return voxels;
        }
        let info = ArrayInfo { dtype: DType::Float64, ..voxels.info().clone() };
        Arc::new(Self { voxels, info, slope, intercept })
    }
}

impl Array for Scaled {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn disk_layout(&self) -> DiskLayout {
        DiskLayout { filters: vec!["scaled".into()], ..self.voxels.disk_layout() }
    }

    fn extents_before_plan(&self, region: &Region) -> Result<Vec<Extent>> {
        self.voxels.extents_before_plan(region)
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let voxels = InnerRead::plan(self.voxels.clone(), region.clone())?;
        Ok(vec![Piece::row_major(region.clone(), PieceSource::Derived(Arc::new([voxels])))])
    }

    fn decode<'a>(&'a self, piece: &Piece, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let dtype = self.voxels.info().dtype;
        let mut scaled = Vec::with_capacity(piece.region.len() as usize * size_of::<f64>());
        for block in bytes.chunks(BLOCK_LEN * dtype.size_bytes()) {
            let voxels = Tensor::from_bytes(dtype, &[block.len() / dtype.size_bytes()], block);
            let widened = convert(&voxels, DType::Float64, &Fresh);
            let values = widened.values::<f64>().iter().map(|voxel| voxel * self.slope + self.intercept);
            scaled.extend(values.flat_map(f64::to_le_bytes));
        }
        Ok(scaled.into())
    }
}

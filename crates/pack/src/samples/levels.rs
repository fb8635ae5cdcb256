//! The pyramid of an image or of labels: which axes each coarser level halves, and the values of that level.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::strided::{self, Layout};
use patchlens_compute::{DType, Fresh, Isa, Tensor, Window, WindowOp, mode_pool, pool, snap_to_ids};
use patchlens_dataset::{Field, Geometry, LabelEncoding, Role};
use patchlens_formats::{Array, ArrayInfo, ArrayRead, Piece, PieceSource, Region, Result, Selection};

use crate::tiling;

/// Levels end when no side is longer than this. A side of half this length or less is not halved again.
const COARSEST_SIDE: u64 = 64;

/// An axis is not halved while its voxels are at least this many times as long as those of the finest axis.
const MAX_ANISOTROPY: f64 = 3.0;

/// For each level, the downsampling factor of each axis. The first level is the full array, whose factors are ones.
pub(super) fn factors(shape: &[u64], geometry: &Geometry) -> Vec<Vec<u64>> {
    let spatial_axes = geometry.spatial_axes();
    let scale = geometry.scale();
    let full = vec![1; shape.len()];
    std::iter::successors(Some(full), |finer| next_factors(finer, shape, &spatial_axes, &scale)).collect()
}

/// The factors of the level after the one with the factors `finer`, or `None` if that one is the coarsest.
fn next_factors(finer: &[u64], shape: &[u64], spatial_axes: &[usize], scale: &[f64]) -> Option<Vec<u64>> {
    let side = |axis: usize| shape[axis].div_ceil(finer[axis]);
    if spatial_axes.iter().all(|&axis| side(axis) <= COARSEST_SIDE) {
        return None;
    }
    let voxel_size = |axis: usize| scale[axis] * finer[axis] as f64;
    let long_axes = || spatial_axes.iter().copied().filter(|&axis| side(axis) > COARSEST_SIDE / 2);
    let finest_voxel_size = long_axes().map(voxel_size).fold(f64::INFINITY, f64::min);

    let mut coarser = finer.to_vec();
    for axis in long_axes() {
        if voxel_size(axis) < MAX_ANISOTROPY * finest_voxel_size {
            coarser[axis] *= 2;
        }
    }
    if coarser == finer { None } else { Some(coarser) }
}

/// How a voxel of a coarser level is made from those that it covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reduction {
    Mean,
    /// The commonest value, so that no new one is invented.
    Mode,
    /// The first voxel. It is for colour-coded labels, where the mode of each channel would mix new colours.
    Nearest,
}

impl Reduction {
    pub(super) fn of(field: &Field) -> Self {
        if field.meaning.role == Role::Image && field.meaning.invalid.is_none() {
            Self::Mean
        } else if field.encoding() == Some(LabelEncoding::Colours) {
            Self::Nearest
        } else {
            Self::Mode
        }
    }

    /// The `type` of an OME-Zarr multiscale.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Mode => "mode",
            Self::Nearest => "nearest",
        }
    }
}

/// A coarser level as a lazy array: each chunk is computed from the finer level when it is read.
pub(super) struct HalvedArray {
    finer: Arc<dyn Array>,
    /// For each axis, whether it is halved.
    is_halved: Vec<bool>,
    reduction: Reduction,
    /// Whether the values are labels, whose floats stand for ids.
    is_labels: bool,
    invalid: Option<f64>,
    info: ArrayInfo,
}

impl HalvedArray {
    pub(super) fn new(finer: Arc<dyn Array>, is_halved: Vec<bool>, field: &Field) -> Self {
        let coarse_len = |(&len, &is_halved): (&u64, &bool)| if is_halved { len.div_ceil(2) } else { len };
        let shape = finer.info().shape.iter().zip(&is_halved).map(coarse_len).collect();
        let mut info = ArrayInfo::unchunked(shape, finer.info().dtype);
        info.chunk_shape = tiling::spatial_chunk_shape(&info, &field.geometry, field.meaning.role);
        let is_labels = field.meaning.role == Role::Labels;
        Self { finer, is_halved, reduction: Reduction::of(field), is_labels, invalid: field.invalid(), info }
    }

    /// The part of the finer level from which a region of this one is computed.
    fn finer_selection(&self, region: &Region) -> Selection {
        let fine_len = |(&len, &is_halved): (&u64, &bool)| if is_halved { 2 * len } else { len };
        let doubled = |lens: &[u64]| lens.iter().zip(&self.is_halved).map(fine_len).collect();
        let region = Region { start: doubled(&region.start), shape: doubled(&region.shape) };
        Selection::of(&region.intersection(&Region::whole(&self.finer.info().shape)))
    }
}

impl Array for HalvedArray {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    /// Leaves out the chunks for which the finer level stores nothing, so that sparse labels stay cheap.
    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for part in region.split(&self.info.chunk_shape) {
            if !ArrayRead::plan(&*self.finer, &self.finer_selection(&part))?.is_all_zeros() {
                // `decode` reads the finer level itself, straight into a tensor, which saves a copy of every chunk.
                pieces.push(Piece::row_major(part, PieceSource::Computed));
            }
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let mut finer = ArrayRead::plan(&*self.finer, &self.finer_selection(&piece.region))?.load(&Fresh)?;
        if self.is_labels {
            snap_to_ids(&mut finer, self.invalid);
        }
        let pooled = if self.reduction == Reduction::Mean && self.info.dtype != DType::Bool {
            let pairs = |(&len, &is_halved): (&usize, &bool)| is_halved.then(|| Window::regular_spans(len, 2, 2));
            let spans = finer.shape().iter().zip(&self.is_halved).map(pairs).collect();
            pool(Isa::best(), finer, WindowOp::Mean, spans).cast(self.info.dtype)
        } else if self.reduction == Reduction::Nearest {
            every_other(&finer, &self.is_halved, &piece.region.shape_usize())
        } else {
            mode_pool(&finer, &self.is_halved)
        };
        Ok(Cow::Owned(pooled.bytes().to_vec()))
    }
}

/// Takes every other element along the axes that are halved, which gives `shape`.
fn every_other(finer: &Tensor, is_halved: &[bool], shape: &[usize]) -> Tensor {
    let mut from = Layout::row_major(finer.shape());
    for (stride, &is_halved) in from.strides.iter_mut().zip(is_halved) {
        *stride *= if is_halved { 2 } else { 1 };
    }
    let mut coarser = Tensor::zeros(finer.dtype(), shape);
    let to = Layout::row_major(shape);
    strided::copy(finer.dtype().size_bytes(), shape, (finer.bytes(), &from), (coarser.bytes_mut(), &to));
    coarser
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_coarse_axis_waits_for_the_fine_ones() {
        let next = |finer: [u64; 3]| next_factors(&finer, &[100, 256, 256], &[0, 1, 2], &[4.0, 1.0, 1.0]);
        assert_eq!(next([1, 1, 1]), Some(vec![1, 2, 2]));
        assert_eq!(next([1, 2, 2]), Some(vec![2, 4, 4]));
        assert_eq!(next([2, 4, 4]), None);
    }
}

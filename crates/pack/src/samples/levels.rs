//! The coarser levels of an image or of labels, each a lazy array over the level before it.

use std::borrow::Cow;
use std::sync::Arc;

use patchlens_compute::{DType, Fresh, Isa, Window, WindowOp, mode_pool, pool};
use patchlens_dataset::{Geometry, Meaning, Role};
use patchlens_formats::{Array, ArrayInfo, Content, Piece, Read, Region, Result, Selection};

/// Levels end when no side is longer than this, and an axis of half of it is not halved again.
const COARSEST_SIDE: u64 = 64;

/// An axis whose voxels are already this many times the finest waits for the others to catch up.
const ANISOTROPY: f64 = 3.0;

/// The factors of every level, starting with ones.
pub(crate) fn factors(shape: &[u64], geometry: &Geometry) -> Vec<Vec<u64>> {
    let (space, scale) = (geometry.spatial_axes(), geometry.scale());
    let next = |factors: &Vec<u64>| {
        let len = |axis: usize| shape[axis].div_ceil(factors[axis]);
        let step = |axis: usize| scale[axis] * factors[axis] as f64;
        let long = || space.iter().copied().filter(|&axis| len(axis) > COARSEST_SIDE / 2);
        let finest = long().map(step).fold(f64::INFINITY, f64::min);
        let mut next = factors.clone();
        long().filter(|&axis| step(axis) < ANISOTROPY * finest).for_each(|axis| next[axis] *= 2);
        (long().any(|axis| len(axis) > COARSEST_SIDE) && next != *factors).then_some(next)
    };
    std::iter::successors(Some(vec![1; shape.len()]), next).collect()
}

/// Whether a field's coarser levels take the mean. The others take the mode, which is one of the values.
pub(crate) fn takes_mean(meaning: &Meaning) -> bool {
    meaning.role == Role::Image && meaning.invalid.is_none()
}

/// An array with some axes halved.
pub(crate) struct Halved {
    finer: Arc<dyn Array>,
    halve: Vec<bool>,
    takes_mean: bool,
    info: ArrayInfo,
}

impl Halved {
    pub(crate) fn new(finer: Arc<dyn Array>, halve: Vec<bool>, geometry: &Geometry, meaning: &Meaning) -> Self {
        let shape =
            finer.info().shape.iter().zip(&halve).map(|(len, &half)| len.div_ceil(1 + u64::from(half))).collect();
        let mut info = ArrayInfo::unchunked(shape, finer.info().dtype);
        info.chunk_shape = crate::tiling::spatial_chunks(&info, geometry, meaning.role);
        Self { info, finer, halve, takes_mean: takes_mean(meaning) }
    }

    fn finer_part(&self, region: &Region) -> Selection {
        let doubled =
            |values: &[u64]| values.iter().zip(&self.halve).map(|(value, &half)| value << u8::from(half)).collect();
        let region = Region { start: doubled(&region.start), shape: doubled(&region.shape) };
        Selection::of(&region.intersection(&Region::whole(&self.finer.info().shape)))
    }
}

impl Array for Halved {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for part in region.split(&self.info.chunk_shape) {
            if !Read::plan(&*self.finer, &self.finer_part(&part))?.is_blank() {
                pieces.push(Piece::row_major(part, Content::Held));
            }
        }
        Ok(pieces)
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let finer = Read::plan(&*self.finer, &self.finer_part(&piece.region))?.load(&Fresh)?;
        let pooled = if !self.takes_mean || self.info.dtype == DType::Bool {
            mode_pool(&finer, &self.halve)
        } else {
            let spans = finer
                .shape()
                .iter()
                .zip(&self.halve)
                .map(|(&len, half)| half.then(|| Window::regular_spans(len, 2, 2)))
                .collect();
            pool(Isa::best(), finer, WindowOp::Mean, spans).cast(self.info.dtype)
        };
        Ok(Cow::Owned(pooled.bytes().to_vec()))
    }
}

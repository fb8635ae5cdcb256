//! The predictions for one sample so far, on its source's grid.

use patchlens_compute::{DType, Tensor};

use super::footprint::{Footprint, Tap};
use super::prediction::Prediction;

pub(super) struct Canvas {
    /// The lengths along x, y and z. In memory x changes fastest.
    shape: [usize; 3],
    content: Content,
}

enum Content {
    /// Ids cannot be blended, so each voxel has that of the patch which gave it the greatest weight.
    Ids {
        ids: Vec<u32>,
        weights: Vec<f32>,
    },
    /// For each class, the sum of its weighted scores. Dividing by the sum of the weights would change no winner.
    Scores(Vec<Vec<f32>>),
    Margins(Vec<f32>),
}

impl Canvas {
    /// An empty canvas for predictions of the same kind as this one.
    pub(super) fn new(shape: [usize; 3], prediction: &Prediction) -> Self {
        let len = shape.iter().product();
        let content = match prediction {
            Prediction::Ids(_) => Content::Ids { ids: vec![0; len], weights: vec![0.0; len] },
            Prediction::Scores(scores) => Content::Scores((0..scores.shape()[0]).map(|_| vec![0.0; len]).collect()),
            Prediction::Margins(_) => Content::Margins(vec![0.0; len]),
        };
        Self { shape, content }
    }

    /// An error is the rest of a sentence about the prediction.
    pub(super) fn add(&mut self, footprint: &Footprint, prediction: &Prediction) -> Result<(), String> {
        match (&mut self.content, prediction) {
            (Content::Ids { ids, weights }, Prediction::Ids(patch)) => {
                add_ids(ids, weights, self.shape, footprint, patch)
            }
            (Content::Scores(sums), Prediction::Scores(scores)) if sums.len() == scores.shape()[0] => {
                for (sums, patch) in sums.iter_mut().zip(scores.values::<f32>().chunks(scores.shape()[1])) {
                    add_scores(sums, self.shape, footprint, patch);
                }
            }
            (Content::Margins(sums), Prediction::Margins(patch)) => {
                add_scores(sums, self.shape, footprint, patch.values())
            }
            _ => return Err("has another number of classes than the earlier ones of its sample".into()),
        }
        Ok(())
    }

    /// The id of each voxel, in the smallest dtype that holds them, with the axes c, z, y and x. A voxel that no patch
    /// has covered is background.
    pub(super) fn into_ids(self) -> Tensor {
        let ids = match self.content {
            Content::Ids { ids, .. } => ids,
            Content::Scores(sums) => winners(sums),
            Content::Margins(sums) => sums.into_iter().map(|sum| u32::from(sum > 0.0)).collect(),
        };
        let dtype = match ids.iter().copied().max().unwrap_or(0) {
            0..=0xff => DType::Uint8,
            0x100..=0xffff => DType::Uint16,
            _ => DType::Uint32,
        };
        let [width, height, depth] = self.shape;
        Tensor::from_values(&[1, depth, height, width], &ids).cast(dtype)
    }
}

/// Calls `visit` for each row of a footprint, with the number of the row's first voxel and its taps along y and z.
fn for_each_row([width, height, _]: [usize; 3], footprint: &Footprint, mut visit: impl FnMut(usize, Tap, Tap)) {
    let [_, rows, planes] = &footprint.0;
    for &z in planes {
        for &y in rows {
            visit((z.voxel * height + y.voxel) * width, y, z);
        }
    }
}

fn add_ids(ids: &mut [u32], weights: &mut [f32], shape: [usize; 3], footprint: &Footprint, patch: &[u32]) {
    for_each_row(shape, footprint, |row_start, y, z| {
        for x in &footprint.0[0] {
            let voxel = row_start + x.voxel;
            let id = patch[x.nearest() + y.nearest() + z.nearest()];
            let weight = x.weight * y.weight * z.weight;
            // A tie goes to the lower id, so that the order of the patches does not matter.
            if weight > weights[voxel] || (weight == weights[voxel] && id < ids[voxel]) {
                weights[voxel] = weight;
                ids[voxel] = id;
            }
        }
    });
}

/// Adds one class's scores, interpolated linearly and weighted.
fn add_scores(sums: &mut [f32], shape: [usize; 3], footprint: &Footprint, patch: &[f32]) {
    let between = |tap: Tap, before: f32, after: f32| before + (after - before) * tap.fraction;
    for_each_row(shape, footprint, |row_start, y, z| {
        let in_plane = |offset: usize| between(y, patch[offset + y.before], patch[offset + y.after]);
        let in_row = |offset: usize| between(z, in_plane(offset + z.before), in_plane(offset + z.after));
        for &x in &footprint.0[0] {
            sums[row_start + x.voxel] += x.weight * y.weight * z.weight * between(x, in_row(x.before), in_row(x.after));
        }
    });
}

/// For each voxel, the first class that has the highest sum.
fn winners(sums: Vec<Vec<f32>>) -> Vec<u32> {
    let mut classes = sums.into_iter();
    let mut highest = classes.next().unwrap_or_default();
    let mut ids = vec![0; highest.len()];
    for (class, sums) in (1..).zip(classes) {
        for ((id, highest), sum) in ids.iter_mut().zip(&mut highest).zip(sums) {
            if sum > *highest {
                *highest = sum;
                *id = class;
            }
        }
    }
    ids
}

//! Counts of values in equal bins.

use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// The lower edge of the first bin and the upper edge of the last.
    pub range: [f64; 2],
    pub counts: Vec<u64>,
}

impl Histogram {
    /// Counts the `values` within `range`, ends included.
    pub fn new(values: &[f32], range: [f64; 2], bins: usize) -> Self {
        let mut counts = vec![0; bins];
        let bins_per_unit = bins as f64 / (range[1] - range[0]);
        for value in values.iter().map(|&value| f64::from(value)).filter(|value| (range[0]..=range[1]).contains(value))
        {
            // In an empty range this is NaN, which casts to the first bin.
            counts[(((value - range[0]) * bins_per_unit) as usize).min(bins - 1)] += 1;
        }
        Self { range, counts }
    }

    /// Counts the finite `values`, between the least and the greatest of them.
    pub fn spanning(values: &[f32], bins: usize) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let range = [finite().reduce(f32::min), finite().reduce(f32::max)].map(|end| end.map_or(0.0, f64::from));
        Self::new(values, range, bins)
    }
}

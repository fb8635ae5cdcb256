//! Counting values in bins of equal width, to show how an array's values are distributed.

use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

/// How many values fall in each of some bins of equal width.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    /// The lower edge of the first bin and the upper edge of the last.
    pub range: [f64; 2],
    /// The number of values in each bin, from the lowest bin up.
    pub counts: Vec<u64>,
}

impl Histogram {
    /// Counts the `values` that lie within `range`, ends included, in `bins` bins.
    pub fn new(values: &[f32], range: [f64; 2], bins: usize) -> Self {
        let [low, high] = range;
        let bins_per_unit = bins as f64 / (high - low);
        let mut counts = vec![0; bins];
        for &value in values {
            let value = f64::from(value);
            if (low..=high).contains(&value) {
                // If `low` equals `high`, this product is NaN, which casts to the first bin.
                let bin = ((value - low) * bins_per_unit) as usize;
                counts[bin.min(bins - 1)] += 1;
            }
        }
        Self { range, counts }
    }

    /// Counts the finite `values` in `bins` bins, which run from the least of them to the greatest.
    pub fn spanning(values: &[f32], bins: usize) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let least = finite().reduce(f32::min).unwrap_or(0.0);
        let greatest = finite().reduce(f32::max).unwrap_or(0.0);
        Self::new(values, [least.into(), greatest.into()], bins)
    }
}

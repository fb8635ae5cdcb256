//! The mean, the spread and the range of values that come a part at a time.

/// Sums are kept in this many lanes, which the compiler turns into vector code.
const LANES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Moments {
    pub(super) count: u64,
    pub(super) mean: f64,
    /// The sum of the squared distances from the mean. Unlike a plain sum of squares, it keeps a small spread about a
    /// large mean.
    squared_deviations: f64,
    pub(super) min: f64,
    pub(super) max: f64,
}

impl Default for Moments {
    fn default() -> Self {
        Self { count: 0, mean: 0.0, squared_deviations: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Moments {
    /// The values must be finite.
    pub(super) fn add(&mut self, values: &[f32]) {
        let mean = sum(values, f64::from) / values.len() as f64;
        self.merge(&Self {
            count: values.len() as u64,
            mean,
            squared_deviations: sum(values, |value| (f64::from(value) - mean).powi(2)),
            min: values.iter().copied().fold(f32::INFINITY, f32::min).into(),
            max: values.iter().copied().fold(f32::NEG_INFINITY, f32::max).into(),
        });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        }
        let other_share = other.count as f64 / (self.count + other.count) as f64;
        let shift = other.mean - self.mean;
        self.squared_deviations += other.squared_deviations + shift * shift * self.count as f64 * other_share;
        self.mean += shift * other_share;
        self.count += other.count;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
    }

    /// The standard deviation of the values themselves, as NumPy's `std` has it.
    pub(super) fn std(&self) -> f64 {
        (self.squared_deviations / self.count as f64).sqrt()
    }
}

fn sum(values: &[f32], term: impl Fn(f32) -> f64) -> f64 {
    let (blocks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for block in blocks {
        for (sum, &value) in sums.iter_mut().zip(block) {
            *sum += term(value);
        }
    }
    sums.into_iter().chain(rest.iter().map(|&value| term(value))).sum()
}

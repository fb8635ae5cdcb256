//! Percentiles as NumPy's default defines them, which interpolates between the two nearest ranks.

/// The `percent`th percentile of `count` values, which must not be none. `value_at` gives the value with a rank from 0.
pub(crate) fn percentile(count: u64, percent: f64, mut value_at: impl FnMut(u64) -> f64) -> f64 {
    let rank = percent / 100.0 * (count - 1) as f64;
    let below = value_at(rank.floor() as u64);
    let above = value_at(rank.ceil() as u64);
    below + (above - below) * rank.fract()
}

/// As [`percentile`], for values at hand. They are reordered.
pub(crate) fn percentile_of(values: &mut [f64], percent: f64) -> f64 {
    percentile(values.len() as u64, percent, |rank| *values.select_nth_unstable_by(rank as usize, f64::total_cmp).1)
}

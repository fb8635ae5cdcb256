//! The health checks for values that are not finite, that never vary, or that are unlike those of the other samples.

use super::checker::{Checker, Flagged, MeasuredArray, MeasuredField};
use crate::Role;

/// An outlier lies more than this many robust standard deviations from the median of all samples.
const OUTLIER_DEVIATIONS: f64 = 8.0;

/// With fewer samples than this, none is called an outlier.
const MIN_SAMPLES: usize = 5;

/// The standard deviation of a normal distribution, divided by its median absolute deviation.
const STD_FROM_MAD: f64 = 1.4826;

/// If the samples are nearly alike, even a harmless difference is many deviations. So an outlier's mean or std must
/// also differ from the median by these multiples of the samples' median std.
const MIN_MEAN_DIFFERENCE: f64 = 2.0;
const MIN_STD_DIFFERENCE: f64 = 0.9;

/// Checks a field that is not labels.
pub(super) fn check(checker: &mut Checker, field: &MeasuredField) {
    let name = field.name;
    let expects_non_finite = field.meaning.invalid.is_some_and(|invalid| !invalid.is_finite());
    if !expects_non_finite {
        checker.error("nan", &format!("`{name}` holds NaN or infinity"), with_non_finite_values(field));
    }
    if field.meaning.role == Role::Array {
        return;
    }

    let mut constant = Vec::new();
    let mut varied = Vec::new();
    for array in &field.arrays {
        if array.measurements.is_constant() {
            constant.push(Flagged::with_detail(array.sample, format!("all {}", array.measurements.statistics.min)));
        } else {
            varied.push(*array);
        }
    }
    checker.warning("constant", &format!("`{name}` has one value everywhere"), constant);
    if varied.len() >= MIN_SAMPLES {
        checker.warning("outlier", &format!("the intensities of `{name}` are far from the others'"), outliers(&varied));
    }
}

fn with_non_finite_values(field: &MeasuredField) -> Vec<Flagged> {
    let mut flagged = Vec::new();
    for array in &field.arrays {
        let count = array.measurements.statistics.non_finite;
        if count > 0 {
            flagged.push(Flagged::with_detail(array.sample, format!("{count} of its values")));
        }
    }
    flagged
}

/// The samples whose mean or std is far from the others'.
fn outliers(arrays: &[MeasuredArray]) -> Vec<Flagged> {
    let means = Spread::of(arrays.iter().map(|array| array.measurements.statistics.mean).collect());
    let stds = Spread::of(arrays.iter().map(|array| array.measurements.statistics.std).collect());
    let usual_mean = means.median;
    let usual_std = stds.median;
    let mut flagged = Vec::new();
    for array in arrays {
        let mean = array.measurements.statistics.mean;
        let std = array.measurements.statistics.std;
        if means.is_outlier(mean, MIN_MEAN_DIFFERENCE * usual_std)
            || stds.is_outlier(std, MIN_STD_DIFFERENCE * usual_std)
        {
            let detail =
                format!("mean {mean:.3e} and std {std:.3e}, where {usual_mean:.3e} and {usual_std:.3e} are usual");
            flagged.push(Flagged::with_detail(array.sample, detail));
        }
    }
    flagged
}

/// The centre and spread of one statistic across the samples, measured so that a few outliers do not change them.
struct Spread {
    median: f64,
    robust_std: f64,
}

impl Spread {
    /// `figures` must not be empty.
    fn of(mut figures: Vec<f64>) -> Self {
        let median = median_of(&mut figures);
        let mut deviations: Vec<f64> = figures.iter().map(|figure| (figure - median).abs()).collect();
        Self { median, robust_std: STD_FROM_MAD * median_of(&mut deviations) }
    }

    fn is_outlier(&self, figure: f64, min_difference: f64) -> bool {
        (figure - self.median).abs() > (OUTLIER_DEVIATIONS * self.robust_std).max(min_difference)
    }
}

/// The middle value, or the higher of the middle two. The values are reordered.
fn median_of(values: &mut [f64]) -> f64 {
    let (_, median, _) = values.select_nth_unstable_by(values.len() / 2, f64::total_cmp);
    *median
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_is_far_off_both_in_deviations_and_outright() {
        let spread = Spread::of(vec![9.0, 1000.0, 10.0, 11.0, 10.0]);
        assert!(!spread.is_outlier(21.0, 0.0));
        assert!(spread.is_outlier(23.0, 0.0));
        assert!(!spread.is_outlier(23.0, 20.0));
    }
}

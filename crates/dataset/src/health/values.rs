//! Values that are not finite, that never vary, or that are unlike those of other samples.

use super::{Column, Found, Judge, Severity};
use crate::Role;

/// An outlier lies this many robust standard deviations from the median, of at least so many samples.
const OUTLIER_DEVIATIONS: f64 = 8.0;
const MIN_SAMPLES: usize = 5;

/// Of a normal distribution, over its median absolute deviation.
const STD_FROM_MAD: f64 = 1.4826;

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

pub(super) fn is_constant(found: &Found) -> bool {
    found.statistics.min == found.statistics.max
}

impl Judge<'_> {
    pub(super) fn values(&mut self, column: &Column) {
        let (name, expects_nan) = (column.name, column.meaning.invalid.is_some_and(|invalid| !invalid.is_finite()));
        let spoilt = column.found.iter().filter(|(_, found)| found.statistics.non_finite > 0 && !expects_nan);
        let spoilt = spoilt.map(|(place, found)| (*place, format!("{} of its values", found.statistics.non_finite)));
        self.find("nan", Severity::Error, &format!("`{name}` holds NaN or infinity"), spoilt);
        if column.meaning.role == Role::Array {
            return;
        }
        let (constant, varied): (Vec<_>, Vec<_>) = column.found.iter().partition(|(_, found)| is_constant(found));
        let constant =
            constant.iter().map(|(place, found): &&(usize, &Found)| (*place, format!("all {}", found.statistics.min)));
        self.find("constant", Severity::Warning, &format!("`{name}` has one value everywhere"), constant);
        if varied.len() < MIN_SAMPLES {
            return;
        }
        let figures = |found: &Found| [found.statistics.mean, found.statistics.std];
        let usual = [0, 1].map(|figure| median(varied.iter().map(|(_, found)| figures(found)[figure]).collect()));
        // Where samples are nearly alike, a small difference is many deviations and still no matter.
        let reach = [0, 1].map(|figure| {
            let deviation = STD_FROM_MAD
                * median(varied.iter().map(|(_, found)| (figures(found)[figure] - usual[figure]).abs()).collect());
            (OUTLIER_DEVIATIONS * deviation).max([2.0, 0.9][figure] * usual[1])
        });
        let outliers = varied
            .iter()
            .filter(|(_, found)| (0..2).any(|figure| (figures(found)[figure] - usual[figure]).abs() > reach[figure]));
        let said = |found: &Found| {
            format!(
                "mean {:.3e} and std {:.3e}, where {:.3e} and {:.3e} are usual",
                figures(found)[0],
                figures(found)[1],
                usual[0],
                usual[1]
            )
        };
        self.find(
            "outlier",
            Severity::Warning,
            &format!("the intensities of `{name}` are far from the others'"),
            outliers.map(|(place, found)| (*place, said(found))),
        );
    }
}

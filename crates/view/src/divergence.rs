//! Finding the curves of a chart that have diverged, so that its scale can be fitted to the others.

use crate::chart::ChartPoint;

/// A value is far from some curves if its magnitude is more than this many times their greatest.
const FAR_RATIO: f64 = 4.0;

/// A curve that is this many times as large as the others has diverged, whatever its shape.
const ABSURD_RATIO: f64 = 1000.0;

/// Which curves have diverged.
pub(crate) struct Divergence {
    /// The indices of those curves. They are never more than half of all.
    pub(crate) curves: Vec<usize>,
    /// The magnitude up to which their values still belong on the chart.
    pub(crate) limit: f64,
}

/// The drawable points of a curve that has some.
struct Curve {
    index: usize,
    points: Vec<ChartPoint>,
    /// The greatest magnitude.
    peak: f64,
}

/// Returns `None` if all the curves suit one scale.
pub(crate) fn find(curves: &[Vec<ChartPoint>]) -> Option<Divergence> {
    let mut by_peak = Vec::new();
    for (index, curve) in curves.iter().enumerate() {
        let is_finite = |point: &ChartPoint| point.x.is_finite() && point.mean.is_finite();
        let points = Vec::from_iter(curve.iter().copied().filter(is_finite));
        if let Some(peak) = points.iter().map(|point| point.mean.abs()).reduce(f64::max) {
            by_peak.push(Curve { index, points, peak });
        }
    }
    by_peak.sort_by(|a, b| b.peak.total_cmp(&a.peak));
    (1..=by_peak.len() / 2).rev().find_map(|count| {
        let (largest, others) = by_peak.split_at(count);
        let limit = FAR_RATIO * others[0].peak;
        if limit > 0.0 && largest.iter().rev().all(|curve| curve.has_diverged_from(others)) {
            Some(Divergence { curves: largest.iter().map(|curve| curve.index).collect(), limit })
        } else {
            None
        }
    })
}

impl Curve {
    /// `others` start with the one that has the greatest peak.
    fn has_diverged_from(&self, others: &[Self]) -> bool {
        let peak = others[0].peak;
        let last_x = others.iter().filter_map(|other| other.points.last()).map(|point| point.x).fold(0.0, f64::max);
        // A figure such as the time taken grows as long as a run goes on, so past the others' end the limit grows too.
        let is_far = |point: &ChartPoint| point.mean.abs() > FAR_RATIO * peak * (point.x / last_x).max(1.0);
        // A curve that comes down from far away is a run that converges, and its resumes are the others.
        let has_left = self.points.first().is_some_and(|first| !is_far(first));
        let ends_outnumbered = others.len() > 1 && self.points.last().is_some_and(is_far);
        self.points.iter().any(is_far) && (has_left || ends_outnumbered || self.peak > ABSURD_RATIO * peak)
    }
}

#[test]
fn only_a_curve_that_leaves_the_others_has_diverged() {
    let diverged = |curves: &[&[f64]]| {
        let point = |(x, &mean): (usize, &f64)| ChartPoint { x: x as f64, mean, std: f64::NAN };
        let curves = Vec::from_iter(curves.iter().map(|means| means.iter().enumerate().map(point).collect()));
        find(&curves).map(|found| found.curves).unwrap_or_default()
    };
    let sound: &[f64] = &[300.0, 90.0, 40.0];
    assert_eq!(diverged(&[sound, &[300.0, 200.0, 9000.0]]), [1]);
    assert_eq!(diverged(&[&[300.0, -3e68, 50.0], sound]), [0]);
    assert_eq!(diverged(&[sound, &[1e57, 1e30, 50.0]]), [1]);
    assert_eq!(diverged(&[sound, &[5000.0, 6000.0], sound, &[9.0, 1e9], &[f64::NAN]]), [3, 1]);

    let converging_parent: &[&[f64]] = &[&[300.0, 90.0, 20.0], &[20.0, 18.0], &[20.0, 19.0]];
    let longer_timer: &[&[f64]] = &[&[0.0, 1.0], &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0]];
    let alone: &[&[f64]] = &[&[1.0, 1e9]];
    let beside_zeros: &[&[f64]] = &[&[0.0, 0.0], &[0.0, 1.0]];
    for curves in [converging_parent, longer_timer, alone, beside_zeros] {
        assert!(diverged(curves).is_empty(), "{curves:?}");
    }
}

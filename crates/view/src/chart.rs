//! Several curves, each with a band, in a unit square whose y runs down.

use crate::plot::round_values;
use crate::short_number;

/// Values that span more than this ratio are on a log scale unless the user says otherwise.
const MAX_LINEAR_RATIO: f64 = 300.0;

/// A curve of more points has no dots.
const MAX_DOTS: usize = 100;

#[derive(Clone, Default, PartialEq)]
pub struct Chart {
    pub is_log: bool,
    pub lines: Vec<Line>,
    /// Round values with their share of the width, and of the height from below.
    pub marks: Vec<(String, f64)>,
    pub levels: Vec<(String, f64)>,
    /// The values that are not finite, or have no place on a log scale.
    pub left_out: usize,
}

#[derive(Clone, PartialEq)]
pub struct Line {
    /// SVG paths.
    pub curve: String,
    pub dots: String,
    pub band: String,
    /// Each point's share of the width, and its x, mean and std.
    points: Vec<(f64, [f64; 3])>,
}

impl Line {
    /// The point nearest to a share of the width, if the curve comes within `reach` of that.
    pub fn near(&self, share: f64, reach: f64) -> Option<[f64; 3]> {
        let (first, last) = (self.points.first()?.0, self.points.last()?.0);
        let nearest = self.points.iter().min_by(|a, b| (a.0 - share).abs().total_cmp(&(b.0 - share).abs()));
        nearest.filter(|_| (first - reach..=last + reach).contains(&share)).map(|(_, point)| *point)
    }
}

/// With a margin, and never of no width.
fn ends(values: impl Iterator<Item = f64>, margin: f64) -> [f64; 2] {
    match values.fold([f64::NAN; 2], |[low, high], value| [low.min(value), high.max(value)]) {
        [low, high] if low < high => [
            (low - (margin * high - margin * low)).max(f64::MIN),
            (high + (margin * high - margin * low)).min(f64::MAX),
        ],
        [only, _] if only.is_finite() => {
            [only - only.abs().max(1.0) / 2.0, (only + only.abs().max(1.0) / 2.0).min(f64::MAX)]
        }
        _ => [0.0, 1.0],
    }
}

impl Chart {
    /// Points are x, the mean and the std.
    pub fn new(curves: &[Vec<[f64; 3]>], is_log: Option<bool>) -> Self {
        let all = || curves.iter().flatten().filter(|[x, ..]| x.is_finite());
        let [least, most] = ends(all().map(|[_, mean, _]| *mean).filter(|mean| mean.is_finite()), 0.0);
        let is_log = is_log.unwrap_or(least > 0.0 && most > MAX_LINEAR_RATIO * least);
        let scaled = |value: f64| if is_log { value.log10() } else { value };
        let spread = |&[_, mean, std]: &[f64; 3]| [mean - std, mean, mean + std].map(scaled);
        let across = ends(all().map(|[x, ..]| *x), 0.01);
        let up = ends(
            all()
                .flat_map(|point| spread(point).into_iter().skip(usize::from(is_log)))
                .filter(|value| value.is_finite()),
            0.04,
        );
        let share = |value: f64, [low, high]: [f64; 2]| (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
        let line = |points: &Vec<[f64; 3]>| {
            let is_drawn = |point: &[f64; 3]| point[0].is_finite() && scaled(point[1]).is_finite();
            let place = |point: &[f64; 3], side: usize| {
                format!(
                    "{:.5} {:.5}",
                    share(point[0], across),
                    1.0 - Some(share(spread(point)[side], up)).filter(|share| *share > 0.0).unwrap_or(0.0).min(1.0)
                )
            };
            let path =
                |places: Vec<String>| if places.is_empty() { String::new() } else { format!("M{}", places.join("L")) };
            let has_band = |point: &&[f64; 3]| point[2].is_finite() && point[2] > 0.0;
            let band = |run: &[[f64; 3]]| {
                path(
                    run.iter()
                        .filter(has_band)
                        .map(|point| place(point, 2))
                        .chain(run.iter().rev().filter(has_band).map(|point| place(point, 0)))
                        .collect(),
                )
            };
            let runs = || points.split(|point| !is_drawn(point));
            Line {
                curve: runs().map(|run| path(run.iter().map(|point| place(point, 1)).collect())).collect(),
                dots: runs()
                    .filter(|run| points.len() <= MAX_DOTS || run.len() == 1)
                    .flatten()
                    .map(|point| format!("M{}h0", place(point, 1)))
                    .collect(),
                band: runs().map(band).collect(),
                points: points
                    .iter()
                    .filter(|point| point[0].is_finite())
                    .map(|point| (share(point[0], across), *point))
                    .collect(),
            }
        };
        let levels = match is_log {
            true if up[1] - up[0] >= 2.5 => {
                Vec::from_iter(round_values(up[0], up[1], 1.0).map(|power| 10f64.powf(power)))
            }
            true if up[1] - up[0] >= 1.0 => Vec::from_iter(
                (up[0].floor() as i32..=up[1] as i32)
                    .flat_map(|power| [1.0, 2.0, 5.0].map(|unit| unit * 10f64.powi(power))),
            ),
            true => Vec::from_iter(round_values(10f64.powf(up[0]), 10f64.powf(up[1]), 0.0)),
            false => Vec::from_iter(round_values(up[0], up[1], 0.0)),
        };
        Self {
            is_log,
            lines: curves.iter().map(line).collect(),
            marks: round_values(across[0], across[1], 0.0).map(|x| (short_number(x), share(x, across))).collect(),
            levels: levels
                .into_iter()
                .map(|value| (short_number(value), share(scaled(value), up)))
                .filter(|(_, share)| (0.0..=1.0).contains(share))
                .collect(),
            left_out: all().filter(|[_, mean, _]| !scaled(*mean).is_finite()).count(),
        }
    }
}

#[test]
fn a_huge_value_gets_a_log_scale_and_nan_a_gap() {
    let chart = Chart::new(
        &[[1e57, f64::NAN, 1e30, 1e3].into_iter().zip(0..).map(|(mean, x)| [f64::from(x), mean, f64::NAN]).collect()],
        None,
    );
    assert!(chart.is_log);
    assert_eq!(
        (&*chart.lines[0].curve, &*chart.lines[0].band, chart.left_out),
        ("M0.00980 0.03704M0.66340 0.50000L0.99020 0.96296", "", 1)
    );
    assert_eq!(chart.levels[0].0, "1.00e10");
    assert_eq!([0.7, 1.2].map(|share| chart.lines[0].near(share, 0.1).map(|point| point[1])), [Some(1e30), None]);
}

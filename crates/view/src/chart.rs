//! The chart of the Runs tab: a curve for each run, with a band of one standard deviation around it.
//!
//! Everything is given as SVG paths in a unit square whose y runs down.

use crate::axis::{AxisRange, Tick};
use crate::divergence::{self, Divergence};
use crate::text::{number_on_axis, short_number};

/// Values that span more than this ratio are on a log scale, unless the user says otherwise.
const MAX_LINEAR_RATIO: f64 = 300.0;

/// A curve of more points than this has no dots, except on points that stand alone.
const MAX_DOTS: usize = 100;

/// A curve has at most this many marks where it is off the chart.
const MAX_EXITS: usize = 40;

/// The room beside the curves, and above and below them, as fractions of their spread.
const X_MARGIN: f64 = 0.01;
const Y_MARGIN: f64 = 0.04;

/// A click this many pixels from a point, or fewer, means that point, even if another curve's line passes nearer.
const POINT_RADIUS_PIXELS: f64 = 4.0;

/// One value of a metric or a statistic. What is not known is NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChartPoint {
    pub x: f64,
    pub mean: f64,
    pub std: f64,
}

/// The user's choices of a chart's vertical scale.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Scale {
    /// Without a choice, the scale is logarithmic if that suits the values.
    pub is_log: Option<bool>,
    /// Whether the scale takes in the curves that have diverged, which otherwise go off the chart.
    pub fits_diverged: bool,
}

/// What is drawn for some curves on shared axes.
#[derive(Clone, Default, PartialEq)]
pub struct Chart {
    pub is_log: bool,
    pub lines: Vec<Line>,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
    /// How many values are not drawn, because they are not finite or have no logarithm.
    pub left_out: usize,
    /// Whether some curve has diverged, be it on the chart or off it.
    pub has_diverged: bool,
}

/// The SVG paths of one curve.
#[derive(Clone, PartialEq)]
pub struct Line {
    pub curve: String,
    pub dots: String,
    pub band: String,
    /// Where to mark that the curve is off the chart, on the top or the bottom edge of the unit square.
    pub exits: Vec<[f64; 2]>,
    /// The value of the greatest magnitude among those that are off the chart.
    pub farthest: Option<f64>,
    /// Pairs of a horizontal position, as a fraction of the chart's width, and the point that is drawn there.
    points: Vec<(f64, ChartPoint)>,
    /// Where each of the curve's points lies in the unit square, if it is drawn.
    positions: Vec<Option<[f64; 2]>>,
}

/// One point of a chart, by its indices in the curves that the chart was made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PointIndex {
    pub curve: usize,
    pub point: usize,
}

impl Line {
    /// The point nearest to the horizontal position `share`, or `None` if that is more than `reach` beyond the curve's
    /// ends. Both are fractions of the chart's width.
    pub fn near(&self, share: f64, reach: f64) -> Option<ChartPoint> {
        let (first_share, _) = self.points.first()?;
        let (last_share, _) = self.points.last()?;
        if !(first_share - reach..=last_share + reach).contains(&share) {
            return None;
        }
        let nearest = self.points.iter().min_by(|(a, _), (b, _)| (a - share).abs().total_cmp(&(b - share).abs()));
        nearest.map(|(_, point)| *point)
    }
}

impl Chart {
    pub fn new(curves: &[Vec<ChartPoint>], scale: Scale) -> Self {
        let points = Vec::from_iter(curves.iter().flatten().copied().filter(|point| point.x.is_finite()));
        let divergence = divergence::find(curves);
        let fitted = match &divergence {
            Some(divergence) if !scale.fits_diverged => points_to_fit(curves, divergence),
            _ => points.clone(),
        };
        let is_log = scale.is_log.unwrap_or_else(|| suits_log_scale(&fitted));
        let axes = Axes::fitting(&fitted, is_log);
        let x_tick = |x: f64| Tick { label: short_number(x), share: axes.x_range.share(x) };
        Self {
            is_log,
            lines: curves.iter().map(|curve| axes.line(curve)).collect(),
            x_ticks: axes.x_range.round_values(0.0).map(x_tick).collect(),
            y_ticks: axes.y_ticks(),
            left_out: points.iter().filter(|point| !axes.can_draw(point)).count(),
            has_diverged: divergence.is_some(),
        }
    }

    /// The point that a click at `pixel` means, in a chart of `size` pixels: the point under it, or else the nearer end
    /// of the nearest piece of a curve. Where curves coincide, it is that of the last, which is drawn on top.
    pub fn point_at(&self, pixel: [f64; 2], size: [f64; 2]) -> Option<PointIndex> {
        let from_click = |position: [f64; 2]| [0, 1].map(|axis| position[axis] * size[axis] - pixel[axis]);
        let mut candidates = Vec::new();
        for (curve, line) in self.lines.iter().enumerate().rev() {
            for (point, position) in line.positions.iter().enumerate() {
                let Some(offset) = position.map(from_click) else { continue };
                let neighbours = line.positions[point.saturating_sub(1)..line.positions.len().min(point + 2)].iter();
                let to_halves = neighbours.flatten().map(|&other| distance_to_near_half(offset, from_click(other)));
                let to_point = offset[0].hypot(offset[1]);
                let distance = if to_point <= POINT_RADIUS_PIXELS {
                    to_point - POINT_RADIUS_PIXELS
                } else {
                    to_halves.fold(to_point, f64::min)
                };
                candidates.push((distance, PointIndex { curve, point }));
            }
        }
        candidates.into_iter().min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, index)| index)
    }
}

/// The distance from the origin to that half of the segment from `start` to `end` which begins at `start`.
fn distance_to_near_half(start: [f64; 2], end: [f64; 2]) -> f64 {
    let step = [end[0] - start[0], end[1] - start[1]];
    let squared_len = (step[0] * step[0] + step[1] * step[1]).max(f64::MIN_POSITIVE);
    let share = (-(start[0] * step[0] + start[1] * step[1]) / squared_len).clamp(0.0, 0.5);
    (start[0] + share * step[0]).hypot(start[1] + share * step[1])
}

/// The points that the axes are fitted to. A diverged curve gives its whole width, but no band and no far value.
fn points_to_fit(curves: &[Vec<ChartPoint>], divergence: &Divergence) -> Vec<ChartPoint> {
    let mut fitted = Vec::new();
    for (index, curve) in curves.iter().enumerate() {
        let points = curve.iter().copied().filter(|point| point.x.is_finite());
        if divergence.curves.contains(&index) {
            let near = |mean: f64| if mean.abs() <= divergence.limit { mean } else { f64::NAN };
            fitted.extend(points.map(|point| ChartPoint { x: point.x, mean: near(point.mean), std: f64::NAN }));
        } else {
            fitted.extend(points);
        }
    }
    fitted
}

fn suits_log_scale(points: &[ChartPoint]) -> bool {
    let means = AxisRange::around(points.iter().map(|point| point.mean).filter(|mean| mean.is_finite()), 0.0);
    means.low > 0.0 && means.high > MAX_LINEAR_RATIO * means.low
}

/// How values map to positions in the chart.
struct Axes {
    is_log: bool,
    x_range: AxisRange,
    /// On a log scale, this is a range of logarithms.
    y_range: AxisRange,
}

impl Axes {
    fn fitting(points: &[ChartPoint], is_log: bool) -> Self {
        let mut heights = Vec::new();
        for &ChartPoint { mean, std, .. } in points {
            if is_log {
                // A band's lower edge may come close to zero, which would stretch a log scale without end.
                heights.extend([mean.log10(), (mean + std).log10()]);
            } else {
                heights.extend([mean - std, mean, mean + std]);
            }
        }
        Self {
            is_log,
            x_range: AxisRange::around(points.iter().map(|point| point.x), X_MARGIN),
            y_range: AxisRange::around(heights.into_iter().filter(|height| height.is_finite()), Y_MARGIN),
        }
    }

    fn scaled(&self, value: f64) -> f64 {
        if self.is_log { value.log10() } else { value }
    }

    fn can_draw(&self, point: &ChartPoint) -> bool {
        point.x.is_finite() && self.scaled(point.mean).is_finite()
    }

    /// Whether a point that can be drawn lies above or below the chart.
    fn is_off_chart(&self, point: &ChartPoint) -> bool {
        self.can_draw(point) && !(self.y_range.low..=self.y_range.high).contains(&self.scaled(point.mean))
    }

    /// Where a value lies in the unit square. One that is off the scale is drawn at its edge.
    fn position(&self, x: f64, value: f64) -> [f64; 2] {
        let share = self.y_range.share(self.scaled(value));
        // Unlike `clamp`, this also maps NaN, the logarithm of a negative value, to 0.
        let share = if share > 0.0 { share.min(1.0) } else { 0.0 };
        [self.x_range.share(x), 1.0 - share]
    }

    /// The position of a value, as SVG has it.
    fn coordinates(&self, x: f64, value: f64) -> String {
        let [across, down] = self.position(x, value);
        format!("{across:.5} {down:.5}")
    }

    fn line(&self, points: &[ChartPoint]) -> Line {
        let mut curve = String::new();
        let mut dots = String::new();
        let mut band = String::new();
        // A point that cannot be drawn leaves a gap between two stretches.
        for stretch in points.split(|point| !self.can_draw(point)) {
            // A line along the edge would look like a plateau, so none joins two points that are off the chart.
            for joined in stretch.chunk_by(|a, b| !self.is_off_chart(a) || !self.is_off_chart(b)) {
                curve += &polyline(&Vec::from_iter(joined.iter().map(|point| self.coordinates(point.x, point.mean))));
                band += &self.band(joined);
            }
            if points.len() <= MAX_DOTS || stretch.len() == 1 {
                let on_chart = stretch.iter().filter(|point| !self.is_off_chart(point));
                dots.extend(on_chart.map(|point| format!("M{}h0", self.coordinates(point.x, point.mean))));
            }
        }
        let off_chart = Vec::from_iter(points.iter().filter(|point| self.is_off_chart(point)));
        let marked = off_chart.iter().step_by(off_chart.len().div_ceil(MAX_EXITS).max(1));
        let exits = marked.map(|point| self.position(point.x, point.mean)).collect();
        let farthest = off_chart.iter().map(|point| point.mean).max_by(|a, b| a.abs().total_cmp(&b.abs()));
        let located =
            points.iter().filter(|point| point.x.is_finite()).map(|point| (self.x_range.share(point.x), *point));
        let positions = points.iter().map(|point| self.can_draw(point).then(|| self.position(point.x, point.mean)));
        Line { curve, dots, band, exits, farthest, points: located.collect(), positions: positions.collect() }
    }

    /// The outline of a band: forward along its upper edge, and back along its lower one.
    fn band(&self, stretch: &[ChartPoint]) -> String {
        let points = stretch.iter().filter(|point| point.std.is_finite() && point.std > 0.0);
        let upper_edge = points.clone().map(|point| self.coordinates(point.x, point.mean + point.std));
        let lower_edge = points.rev().map(|point| self.coordinates(point.x, point.mean - point.std));
        polyline(&Vec::from_iter(upper_edge.chain(lower_edge)))
    }

    fn y_ticks(&self) -> Vec<Tick> {
        let values = if self.is_log { log_tick_values(self.y_range) } else { self.y_range.round_values(0.0).collect() };
        let ends = [values.first(), values.last()].map(|end| end.copied().unwrap_or_default());
        let tick =
            |value: f64| Tick { label: number_on_axis(value, ends), share: self.y_range.share(self.scaled(value)) };
        values.into_iter().map(tick).filter(|tick| (0.0..=1.0).contains(&tick.share)).collect()
    }
}

/// Tick values for a log scale. A range of many decades gets powers of ten, and a range of a few gets 1, 2 and 5 times
/// each power. Less than one decade gets evenly spaced values.
fn log_tick_values(logarithms: AxisRange) -> Vec<f64> {
    let AxisRange { low, high } = logarithms;
    let decades = high - low;
    if decades >= 2.5 {
        logarithms.round_values(1.0).map(|power| 10f64.powf(power)).collect()
    } else if decades >= 1.0 {
        let powers = low.floor() as i32..=high as i32;
        powers.flat_map(|power| [1.0, 2.0, 5.0].map(|multiple| multiple * 10f64.powi(power))).collect()
    } else {
        AxisRange { low: 10f64.powf(low), high: 10f64.powf(high) }.round_values(0.0).collect()
    }
}

fn polyline(coordinates: &[String]) -> String {
    if coordinates.is_empty() { String::new() } else { format!("M{}", coordinates.join("L")) }
}

#[test]
fn a_huge_value_gets_a_log_scale_and_nan_a_gap() {
    let means = [1e57, f64::NAN, 1e30, 1e3];
    let curve = means.into_iter().zip(0..).map(|(mean, x)| ChartPoint { x: f64::from(x), mean, std: f64::NAN });
    let chart = Chart::new(&[curve.collect()], Scale::default());
    assert!(chart.is_log);
    assert_eq!(chart.lines[0].curve, "M0.00980 0.03704M0.66340 0.50000L0.99020 0.96296");
    assert_eq!(chart.lines[0].band, "");
    assert_eq!(chart.left_out, 1);
    assert_eq!(chart.y_ticks[0].label, "1.00e10");
    assert_eq!([0.7, 1.2].map(|share| chart.lines[0].near(share, 0.1).map(|point| point.mean)), [Some(1e30), None]);
}

#[test]
fn a_click_means_the_nearest_curve_and_never_a_point_that_is_not_drawn() {
    let curve = |points: &[[f64; 2]]| points.iter().map(|&[x, mean]| ChartPoint { x, mean, std: f64::NAN }).collect();
    let sparse = curve(&[[0.0, 0.0], [100.0, 0.0]]);
    let dense = curve(&[[30.0, 10.0], [40.0, f64::NAN], [50.0, 100.0]]);
    let chart = Chart::new(&[sparse, dense], Scale { is_log: Some(false), ..Scale::default() });
    let clicked = |pixel| chart.point_at(pixel, [1020.0, 108.0]).map(|index| [index.curve, index.point]);
    // The value `mean` at `x` is at the pixel (10 x + 10, 104 − mean).
    assert_eq!(clicked([310.0, 94.0]), Some([1, 0]));
    assert_eq!(clicked([310.0, 103.0]), Some([0, 0]));
    assert_eq!(clicked([700.0, 103.0]), Some([0, 1]));
    assert_eq!(clicked([450.0, 4.0]), Some([1, 2]));
}

#[test]
fn a_diverged_curve_goes_off_the_chart_and_is_marked_there() {
    let curve = |means: [f64; 4]| {
        Vec::from_iter(means.into_iter().zip(0..).map(|(mean, x)| ChartPoint {
            x: f64::from(x),
            mean,
            std: mean / 9.0,
        }))
    };
    let curves = [curve([300.0, 120.0, 60.0, 40.0]), curve([300.0, 200.0, 9e6, 3000.0])];
    let chart = Chart::new(&curves, Scale::default());
    let alone = Chart::new(&curves[..1], Scale::default());
    assert_eq!(chart.lines[0].curve, alone.lines[0].curve);
    assert_eq!([chart.lines[0].farthest, chart.lines[1].farthest], [None, Some(9e6)]);
    assert_eq!(Vec::from_iter(chart.lines[1].exits.iter().map(|[_, down]| *down)), [0.0, 0.0]);
    assert_eq!(chart.lines[1].curve.matches('L').count(), 2);

    let whole = Chart::new(&curves, Scale { fits_diverged: true, ..Scale::default() });
    assert!(whole.has_diverged && whole.is_log && whole.lines[1].exits.is_empty());
}

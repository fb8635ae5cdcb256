//! The line plot of a one-dimensional array in the Files tab, as SVG paths in a unit square whose y runs down.

use std::ops::Range;

use patchlens_protocol::LinePoint;

use crate::axis::{AxisRange, TICK_COUNT, Tick};
use crate::text::short_number;

/// The room above and below the values, as a fraction of their spread.
const MARGIN: f64 = 0.04;

/// A float has no more significant digits than this.
const MAX_DECIMALS: f64 = 17.0;

/// What is drawn for a span of an array.
pub struct Plot {
    /// The path through the finite values.
    pub curve: String,
    /// The path of an upright line wherever there is a NaN, an infinity or a missing value.
    pub gaps: String,
    /// How many values are NaN or infinite.
    pub non_finite: u64,
    /// How many values the file marks as missing.
    pub missing: u64,
    pub x_ticks: Vec<Tick>,
    pub y_ticks: Vec<Tick>,
}

impl Plot {
    /// Each of the `points` summarises an equal part of the indices in `span`, and is drawn from its least to its
    /// greatest value.
    pub fn new(span: Range<u64>, points: &[LinePoint]) -> Self {
        let y_range = AxisRange::around(points.iter().flat_map(|point| [point.min, point.max]), MARGIN);
        let mut curve = String::new();
        let mut gaps = String::new();
        let mut follows_gap = true;
        for (number, point) in points.iter().enumerate() {
            let x = (number as f64 + 0.5) / points.len() as f64;
            if point.non_finite > 0 || point.missing > 0 {
                gaps += &format!("M{x:.5} 0V1");
            }
            let has_finite_values = !point.min.is_nan();
            if has_finite_values {
                let command = if follows_gap { 'M' } else { 'L' };
                curve += &format!(
                    "{command}{x:.5} {:.5}V{:.5}",
                    1.0 - y_range.share(point.min),
                    1.0 - y_range.share(point.max)
                );
            }
            follows_gap = !has_finite_values;
        }
        let non_finite = points.iter().map(|point| point.non_finite).sum();
        let missing = points.iter().map(|point| point.missing).sum();
        Self { curve, gaps, non_finite, missing, x_ticks: index_ticks(span), y_ticks: value_ticks(y_range) }
    }
}

fn index_ticks(span: Range<u64>) -> Vec<Tick> {
    let first = span.start as f64;
    let count = (span.end - span.start) as f64;
    let indices = AxisRange { low: first, high: first + count - 1.0 }.round_values(1.0);
    indices.map(|index| Tick { label: (index as u64).to_string(), share: (index - first + 0.5) / count }).collect()
}

/// The labels are short, unless neighbours would then read the same, as timestamps do.
fn value_ticks(range: AxisRange) -> Vec<Tick> {
    let values = Vec::from_iter(range.round_values(0.0));
    let needs_more_digits = values.windows(2).any(|pair| short_number(pair[0]) == short_number(pair[1]));
    let step = (range.high - range.low) / f64::from(TICK_COUNT);
    let decimals = (-step.log10().floor()).clamp(0.0, MAX_DECIMALS) as usize;
    let label = |value: f64| if needs_more_digits { format!("{value:.decimals$}") } else { short_number(value) };
    values.into_iter().map(|value| Tick { label: label(value), share: range.share(value) }).collect()
}

#[test]
fn a_line_breaks_where_nothing_is_finite() {
    let point = |value: f64| LinePoint { min: value, max: value, non_finite: value.is_nan().into(), missing: 0 };
    let plot = Plot::new(10..14, &[0.0, f64::NAN, 50.0, 100.0].map(point));
    assert_eq!(plot.curve, "M0.12500 0.96296V0.96296M0.62500 0.50000V0.50000L0.87500 0.03704V0.03704");
    assert_eq!((&*plot.gaps, plot.non_finite), ("M0.37500 0V1", 1));
    assert_eq!(Vec::from_iter(plot.y_ticks.iter().map(|tick| &tick.label)), ["0", "20", "40", "60", "80", "100"]);
    assert_eq!(Plot::new(0..2, &[1.7e9, 1.7e9 + 10.0].map(point)).y_ticks[1].label, "1700000002");
    let x_ticks = Vec::from_iter(plot.x_ticks.iter().map(|tick| (tick.label.as_str(), tick.share)));
    assert_eq!(x_ticks, [("10", 0.125), ("11", 0.375), ("12", 0.625), ("13", 0.875)]);
}

//! A line plot in a unit square, whose y runs down.

use std::ops::Range;

use crate::short_number;

/// Each axis has about this many labels.
const LABELS: f64 = 6.0;

pub struct Plot {
    /// SVG paths: through the finite values, and upright wherever there are others.
    pub curve: String,
    pub gaps: String,
    pub non_finite: u64,
    /// Round values with their share of the height, and round indices with their share of the width.
    pub levels: Vec<(String, f64)>,
    pub marks: Vec<(u64, f64)>,
}

/// Multiples of 1, 2 or 5 times a power of ten.
pub(crate) fn round_values(low: f64, high: f64, least_step: f64) -> impl Iterator<Item = f64> {
    let rough = high / LABELS - low / LABELS;
    let power = 10f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|unit| unit * power)
        .find(|&step| step >= rough)
        .unwrap_or(10.0 * power)
        .max(least_step);
    (0..=LABELS as u32)
        .map(move |number| ((low / step).ceil() + f64::from(number)) * step)
        .filter(move |&value| value <= high)
}

impl Plot {
    /// `points` are equal parts of `span`, each with its least and greatest finite value and its count of others.
    pub fn new(span: Range<u64>, points: &[([f64; 2], u64)]) -> Self {
        let [low, high] =
            points.iter().fold([f64::NAN; 2], |[low, high], ([least, most], _)| [low.min(*least), high.max(*most)]);
        let margin = if low < high { high / 25.0 - low / 25.0 } else { low.abs().max(1.0) / 2.0 };
        let [low, high] =
            if low.is_nan() { [0.0, 1.0] } else { [(low - margin).max(f64::MIN), (high + margin).min(f64::MAX)] };
        let share = |value: f64| (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0);
        let (mut curve, mut gaps, mut pen) = (String::new(), String::new(), 'M');
        for (number, &([least, most], others)) in points.iter().enumerate() {
            let x = (number as f64 + 0.5) / points.len() as f64;
            if others > 0 {
                gaps += &format!("M{x:.5} 0V1");
            }
            if !least.is_nan() {
                curve += &format!("{pen}{x:.5} {:.5}V{:.5}", 1.0 - share(least), 1.0 - share(most));
            }
            pen = if least.is_nan() { 'M' } else { 'L' };
        }
        let (start, len) = (span.start as f64, (span.end - span.start) as f64);
        let marks = round_values(start, start + len - 1.0, 1.0)
            .map(|index| (index as u64, (index - start + 0.5) / len))
            .collect();
        let values = Vec::from_iter(round_values(low, high, 0.0));
        let are_alike = values.windows(2).any(|pair| short_number(pair[0]) == short_number(pair[1]));
        let decimals = (-((high - low) / LABELS).log10().floor()).clamp(0.0, 17.0) as usize;
        let text = |value: f64| if are_alike { format!("{value:.decimals$}") } else { short_number(value) };
        let levels = values.into_iter().map(|value| (text(value), share(value))).collect();
        Self { curve, gaps, non_finite: points.iter().map(|(_, others)| others).sum(), levels, marks }
    }
}

#[test]
fn a_line_breaks_where_nothing_is_finite() {
    let plot = Plot::new(10..14, &[([0.0; 2], 0), ([f64::NAN; 2], 1), ([50.0; 2], 0), ([100.0; 2], 0)]);
    assert_eq!(plot.curve, "M0.12500 0.96296V0.96296M0.62500 0.50000V0.50000L0.87500 0.03704V0.03704");
    assert_eq!((&*plot.gaps, plot.non_finite), ("M0.37500 0V1", 1));
    assert_eq!(Vec::from_iter(plot.levels.iter().map(|(text, _)| text)), ["0", "20", "40", "60", "80", "100"]);
    assert_eq!(Plot::new(0..2, &[([1.7e9; 2], 0), ([1.7e9 + 10.0; 2], 0)]).levels[1].0, "1700000002");
    assert_eq!(plot.marks, [(10, 0.125), (11, 0.375), (12, 0.625), (13, 0.875)]);
}

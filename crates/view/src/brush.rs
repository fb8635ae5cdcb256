//! Choosing a range by dragging across a chart: a filter's bounds on a column's histogram, or the part of a line plot
//! to zoom in on. Positions are fractions of the chart's width, from 0 at its left edge to 1 at its right.

use std::ops::Range;

/// A shorter drag across a histogram is a click, which removes the bounds.
const MIN_HISTOGRAM_DRAG: f64 = 0.02;

/// A drag that ends outside this part of a histogram sets no bound on that side, so that rounding cuts nothing off.
const BOUNDED_POSITIONS: Range<f64> = 0.01..0.99;

/// A drag across a line plot must be longer than this to zoom.
const MIN_PLOT_DRAG: f64 = 0.005;

/// A line plot shows at most this many values at a time.
const MAX_PLOT_LEN: u64 = 1 << 22;

/// The least and the greatest value that a drag chooses on a histogram of the values from `low` to `high`. They are
/// text for a filter, with enough decimals to resolve a hundredth of `high - low`. `None` means no bound on that side.
pub fn histogram_bounds([low, high]: [f64; 2], from: f64, to: f64) -> [Option<String>; 2] {
    if (from - to).abs() < MIN_HISTOGRAM_DRAG {
        return [None, None];
    }
    let decimals = (2.0 - (high - low).log10().floor()).max(0.0) as usize;
    let bound = |share: f64| {
        let value = low + share * (high - low);
        if BOUNDED_POSITIONS.contains(&share) { Some(format!("{value:.decimals$}")) } else { None }
    };
    [bound(from.min(to)), bound(from.max(to))]
}

/// The left and the right end of a drag across a line plot, if it is long enough to zoom.
pub fn plot_selection(from: f64, to: f64) -> Option<[f64; 2]> {
    let left = from.min(to);
    let right = from.max(to);
    if right - left > MIN_PLOT_DRAG { Some([left, right]) } else { None }
}

/// The part of an array that a line plot shows. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlotSpan {
    pub start: u64,
    /// One past the last index shown.
    pub end: u64,
    array_len: u64,
}

impl PlotSpan {
    /// As much as can be shown from the start of an array. `array_len` must be at least 1.
    pub fn new(array_len: u64) -> Self {
        Self { start: 0, end: array_len.min(MAX_PLOT_LEN), array_len }
    }

    pub fn range(self) -> Range<u64> {
        self.start..self.end
    }

    /// The index that is drawn at the fraction `share` of the plot's width.
    pub fn index_at(self, share: f64) -> u64 {
        let len = self.end - self.start;
        self.start + ((share * len as f64) as u64).min(len - 1)
    }

    /// Zooms in on a [`plot_selection`].
    #[must_use]
    pub fn zoomed_to(self, [left, right]: [f64; 2]) -> Self {
        self.clamped(self.index_at(left), self.index_at(right) + 1)
    }

    /// Moves the start. If that passes the end, the end moves as far on as it can.
    #[must_use]
    pub fn with_start(self, start: u64) -> Self {
        self.clamped(start, if self.end > start { self.end } else { self.array_len })
    }

    /// Moves the end. The start follows if the span would be too long, and starts again from 0 if the end passes it.
    #[must_use]
    pub fn with_end(self, end: u64) -> Self {
        let start = if self.start < end { self.start } else { 0 };
        self.clamped(start.max(end.saturating_sub(MAX_PLOT_LEN)), end)
    }

    fn clamped(self, start: u64, end: u64) -> Self {
        let start = start.min(self.array_len - 1);
        let end = end.clamp(start + 1, self.array_len.min(start + MAX_PLOT_LEN));
        Self { start, end, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drag_past_a_histograms_edge_leaves_that_side_open() {
        assert_eq!(histogram_bounds([0.0, 2.0], 0.5, 0.25), [Some("0.50".into()), Some("1.00".into())]);
        assert_eq!(histogram_bounds([0.0, 500.0], 0.5, 1.2), [Some("250".into()), None]);
        assert_eq!(histogram_bounds([0.0, 500.0], 0.5, 0.51), [None, None]);
    }

    #[test]
    fn a_plot_zooms_in_on_a_drag() {
        assert_eq!(plot_selection(0.5, 0.501), None);
        let selection = plot_selection(1.0, 0.25).unwrap();
        assert_eq!(PlotSpan::new(100).zoomed_to(selection).range(), 25..100);
    }

    #[test]
    fn a_span_is_never_empty_or_too_long() {
        assert_eq!(PlotSpan::new(100).with_start(500).range(), 99..100);
        assert_eq!(PlotSpan::new(100).with_end(0).range(), 0..1);
        assert_eq!(PlotSpan::new(100).with_end(10).with_start(20).range(), 20..100);
        assert_eq!(PlotSpan::new(100).with_start(50).with_end(20).range(), 0..20);
        assert_eq!(PlotSpan::new(1 << 30).with_end(MAX_PLOT_LEN + 5).range(), 5..MAX_PLOT_LEN + 5);
    }
}

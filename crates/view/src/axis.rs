//! What the axes of all charts share: the range that an axis spans, and the round values at which it has ticks.

/// An axis has about this many ticks.
pub(crate) const TICK_COUNT: u32 = 6;

/// A labelled mark on an axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Tick {
    pub label: String,
    /// How far along the axis the mark is: from 0 at the left or the bottom, to 1 at the right or the top.
    pub share: f64,
}

/// The values at the two ends of an axis.
#[derive(Clone, Copy)]
pub(crate) struct AxisRange {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl AxisRange {
    /// The range around `values`, with a `margin` at each end that is a fraction of their spread. It is never empty.
    pub(crate) fn around(values: impl Iterator<Item = f64>, margin: f64) -> Self {
        // `min` and `max` ignore NaN, so the result is NaN only if there are no numbers.
        let [low, high] = values.fold([f64::NAN; 2], |[low, high], value| [low.min(value), high.max(value)]);
        if low < high {
            // Scaling before subtracting keeps the largest floats from overflowing.
            Self { low, high }.widened(margin * high - margin * low)
        } else if low.is_finite() {
            Self { low, high }.widened(low.abs().max(1.0) / 2.0)
        } else {
            Self { low: 0.0, high: 1.0 }
        }
    }

    fn widened(self, by: f64) -> Self {
        Self { low: (self.low - by).max(f64::MIN), high: (self.high + by).min(f64::MAX) }
    }

    /// How far along the axis `value` is, from 0 to 1.
    pub(crate) fn share(self, value: f64) -> f64 {
        // Halving first keeps the largest floats from overflowing.
        (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
    }

    /// Evenly spaced values in the range. Their step is 1, 2 or 5 times a power of ten, and at least `min_step`.
    pub(crate) fn round_values(self, min_step: f64) -> impl Iterator<Item = f64> {
        let rough_step = self.high / f64::from(TICK_COUNT) - self.low / f64::from(TICK_COUNT);
        let power = 10f64.powf(rough_step.log10().floor());
        let round_step = [power, 2.0 * power, 5.0 * power].into_iter().find(|&step| step >= rough_step);
        let step = round_step.unwrap_or(10.0 * power).max(min_step);
        let first_multiple = (self.low / step).ceil();
        let values = (0..=TICK_COUNT).map(move |number| (first_multiple + f64::from(number)) * step);
        values.filter(move |&value| value <= self.high)
    }
}

//! Noticing a clip that flattens most of an image, as a bound that was chosen for another scale of values does.
//!
//! The graph of an example also picks a few hundred of the values that go into each clip. Either device computes those
//! with the outputs, so the check needs no read of its own and no pass over the image.

use patchlens_compute::ValueId;
use patchlens_hint::{Hint, Message};

/// How many values are picked. A share of them is then right to within a few per cent.
const PICKED_VALUES: usize = 512;

/// With fewer values than this in the foreground, its share says too little.
const MIN_FOREGROUND_VALUES: usize = 8;

/// The background is this much of the range of values, at its dark end.
const BACKGROUND_SHARE_OF_RANGE: f32 = 0.05;

/// Air and lung lie below this many Hounsfield units, and a window on CT is meant to flatten them.
const AIR_HOUNSFIELD_UNITS: f32 = -500.0;

/// One bound of a clip.
#[derive(Clone)]
pub(crate) struct Bound {
    pub(crate) value: f32,
    /// The key of the setting that changes the bound.
    pub(crate) setting_key: String,
}

/// A `clip` step's work on one image.
#[derive(Clone)]
pub(crate) struct ImageClip {
    /// The number of the step.
    pub(crate) step: usize,
    /// The dataset's name for the image.
    pub(crate) field: String,
    pub(crate) min: Bound,
    pub(crate) max: Bound,
}

/// A clip that is among a value's pending ops.
#[derive(Clone)]
pub(super) struct PendingClip {
    pub(super) clip: ImageClip,
    /// How many of the pending ops come before it.
    pub(super) earlier_ops: usize,
}

/// A clip, with the nodes of the graph that show what goes into it.
pub(crate) struct ClipCheck {
    pub(crate) clip: ImageClip,
    /// The node from which the values are picked.
    pub(super) source: ValueId,
    /// The node that picks them.
    pub(super) taken: ValueId,
    /// The node of the picked values as the clip gets them, in float32.
    pub(crate) picked: ValueId,
}

impl ClipCheck {
    /// Whether `node` is there only for this check.
    pub(crate) fn has_node(&self, node: ValueId) -> bool {
        node == self.taken || node == self.picked
    }
}

/// The indices to pick from a flat array of `len` elements. Steps of the golden ratio spread evenly over every axis,
/// whereas a fixed stride may meet only one column.
pub(super) fn indices_to_pick(len: usize) -> Vec<u32> {
    const GOLDEN_FRACTION: u64 = 0x9e37_79b9_7f4a_7c15;
    if len <= PICKED_VALUES {
        return (0..len as u32).collect();
    }
    let index = |number: u64| (((number.wrapping_mul(GOLDEN_FRACTION) >> 32) * len as u64) >> 32) as u32;
    (0..PICKED_VALUES as u64).map(index).collect()
}

impl ImageClip {
    /// A warning if the clip changes more than half of the foreground among `picked`, the values that go into it.
    ///
    /// The background does not count, as it is flat already. Otherwise a brain among zeros could be lost unnoticed.
    pub(crate) fn warning(&self, picked: &[f32]) -> Option<Message> {
        let is_raised = |value: &&f32| **value < self.min.value;
        let is_lowered = |value: &&f32| **value > self.max.value;
        if picked.iter().filter(|value| is_raised(value) || is_lowered(value)).count() <= MIN_FOREGROUND_VALUES / 2 {
            return None;
        }
        let foreground = self.foreground(picked);
        let raised = foreground.iter().filter(is_raised).count();
        let lowered = foreground.iter().filter(is_lowered).count();
        if foreground.len() < MIN_FOREGROUND_VALUES || 2 * (raised + lowered) <= foreground.len() {
            return None;
        }

        let Self { step, field, .. } = self;
        let (side, bound, no_bound) =
            if lowered >= raised { ("above", &self.max, "inf") } else { ("below", &self.min, "-inf") };
        let warning = format!(
            "the clip of step {step} flattens most of `{field}`, whose values lie {side} {}; choose a bound that suits \
             them, or turn it off with ",
            bound.value
        );
        Some(Message::from(warning).hint(Hint::Set { key: bound.setting_key.clone(), value: no_bound.into() }))
    }

    /// The finite values that stand out from the darkest.
    fn foreground(&self, picked: &[f32]) -> Vec<f32> {
        let mut values: Vec<f32> = picked.iter().copied().filter(|value| value.is_finite()).collect();
        let Some(darkest) = values.iter().copied().reduce(f32::min) else { return values };
        // The 99th percentile stands for the brightest value, so that the outliers which a clip is for do not count.
        let rank = (values.len() - 1) * 99 / 100;
        let brightest = *values.select_nth_unstable_by(rank, f32::total_cmp).1;
        let mut background = darkest + BACKGROUND_SHARE_OF_RANGE * (brightest - darkest);
        if self.min.value.is_finite() && self.max.value.is_finite() {
            background = background.max(AIR_HOUNSFIELD_UNITS);
        }
        values.retain(|&value| value > background);
        values
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn warns(min: f32, max: f32, values: &[f32]) -> bool {
        let bound = |value| Bound { value, setting_key: String::new() };
        ImageClip { step: 1, field: "image".into(), min: bound(min), max: bound(max) }.warning(values).is_some()
    }

    fn ramp(from: f32, to: f32, count: usize) -> Vec<f32> {
        (0..count).map(|index| from + (to - from) * index as f32 / count as f32).collect()
    }

    #[test]
    fn only_the_foreground_counts() {
        let brain = [vec![0.0; 450], ramp(200.0, 900.0, 62)].concat();
        assert!(warns(f32::NEG_INFINITY, 0.01, &brain));
        assert!(!warns(100.0, 800.0, &brain));

        let abdomen = [ramp(-1020.0, -800.0, 350), ramp(-100.0, 300.0, 162)].concat();
        assert!(!warns(-160.0, 240.0, &abdomen));
        assert!(warns(0.0, 1.0, &abdomen));
    }

    #[test]
    fn outliers_and_nan_are_no_reason_to_warn() {
        assert!(!warns(f32::NEG_INFINITY, 1.0, &[ramp(0.0, 1.0, 507), vec![1e9; 5]].concat()));
        assert!(!warns(0.0, 1.0, &[f32::NAN; 100]));
        assert!(!warns(0.0, 1.0, &[f32::INFINITY; 100]));
    }

    #[test]
    fn the_picked_indices_spread_over_each_axis_of_a_cube() {
        let indices = indices_to_pick(64 * 64 * 64);
        for stride in [1, 64, 64 * 64] {
            let positions: BTreeSet<u32> = indices.iter().map(|index| index / stride % 64).collect();
            assert!(positions.len() > 56, "{stride}");
        }
    }
}

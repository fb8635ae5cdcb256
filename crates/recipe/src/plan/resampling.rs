//! Resampling one axis at a time. Resizing, padding by reflection, reordering channels and scattering are all such
//! passes.

use std::ops::Range;

use patchlens_compute::{Taps, reserved};

/// Among the indices of a [`Resampler::Pick`], this one selects the fill.
pub(crate) const FILL_INDEX: u32 = u32::MAX;

/// The resampling of one axis of a value.
#[derive(Clone)]
pub(crate) struct AxisPass {
    pub(crate) axis: usize,
    pub(crate) resampler: Resampler,
}

impl AxisPass {
    /// A pass whose elements are those at `indices` along `axis`.
    pub(crate) fn pick(axis: usize, indices: impl IntoIterator<Item = usize>) -> Self {
        let indices = indices.into_iter();
        let mut narrowed = reserved(indices.size_hint().0);
        narrowed.extend(indices.map(|index| index as u32));
        Self { axis, resampler: Resampler::Pick { indices: narrowed, fill: 0.0 } }
    }
}

/// How each new element along an axis is made from the old ones.
#[derive(Clone)]
pub(crate) enum Resampler {
    /// Each is a copy of the old element at its index, or is `fill`.
    Pick { indices: Vec<u32>, fill: f64 },
    /// Each is a weighted sum of old elements. The result is uint8 if `keeps_bytes` is set, and otherwise float32.
    Blend { taps: Vec<Taps>, keeps_bytes: bool },
}

/// The part of a resampler that makes only some of its elements.
pub(super) struct PartialResampler {
    /// Its indices count from the start of `inputs`.
    pub(super) resampler: Resampler,
    /// The old elements that it needs.
    pub(super) inputs: Range<usize>,
}

impl Resampler {
    /// The new length of the axis.
    pub(super) fn output_len(&self) -> usize {
        match self {
            Self::Pick { indices, .. } => indices.len(),
            Self::Blend { taps, .. } => taps.len(),
        }
    }

    /// The part that makes the new elements in `outputs`.
    pub(super) fn part(&self, outputs: Range<usize>) -> PartialResampler {
        match self {
            Self::Pick { indices, fill } => {
                let indices = &indices[outputs];
                let picked = indices.iter().filter(|&&index| index != FILL_INDEX).map(|&index| index as usize);
                let inputs = hull(picked.map(|index| index..index + 1));
                let shift = |&index: &u32| if index == FILL_INDEX { index } else { index - inputs.start as u32 };
                let mut shifted = reserved(indices.len());
                shifted.extend(indices.iter().map(shift));
                let resampler = Self::Pick { indices: shifted, fill: *fill };
                PartialResampler { resampler, inputs }
            }
            Self::Blend { taps, keeps_bytes } => {
                let taps = &taps[outputs];
                let inputs = hull(taps.iter().map(|taps| taps.first..taps.first + taps.weights.len()));
                let shift = |taps: &Taps| Taps { first: taps.first - inputs.start, ..taps.clone() };
                let resampler = Self::Blend { taps: taps.iter().map(shift).collect(), keeps_bytes: *keeps_bytes };
                PartialResampler { resampler, inputs }
            }
        }
    }
}

/// The smallest range that contains all of `ranges`. It is empty if there are none.
fn hull(ranges: impl Iterator<Item = Range<usize>>) -> Range<usize> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_needs_only_the_elements_that_it_picks() {
        let part = Resampler::Pick { indices: vec![0, 7, FILL_INDEX, 5, 9], fill: 0.0 }.part(1..4);
        assert_eq!(part.inputs, 5..8);
        assert!(matches!(part.resampler, Resampler::Pick { indices, .. } if indices == [2, FILL_INDEX, 0]));
    }
}

//! Resampling one axis at a time. Resizing, padding by reflection, reordering channels and scattering are all such
//! passes.

use std::ops::Range;

use patchlens_compute::{DType, Kernel, Take, Taps, Window, element_bytes, reserved};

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

impl Resampler {
    /// The new length of the axis.
    pub(super) fn output_len(&self) -> usize {
        match self {
            Self::Pick { indices, .. } => indices.len(),
            Self::Blend { taps, .. } => taps.len(),
        }
    }

    /// The old elements that the new ones in `outputs` need.
    pub(super) fn inputs_of(&self, outputs: Range<usize>) -> Range<usize> {
        match self {
            Self::Pick { indices, .. } => {
                let picked = indices[outputs].iter().filter(|&&index| index != FILL_INDEX).map(|&index| index as usize);
                hull(picked.map(|index| index..index + 1))
            }
            Self::Blend { taps, .. } => {
                hull(taps[outputs].iter().map(|taps| taps.first..taps.first + taps.weights.len()))
            }
        }
    }
}

/// The part of a pass that makes only some of its elements.
pub(super) struct PartialPass<'a> {
    pub(super) pass: &'a AxisPass,
    /// The new elements that it makes.
    pub(super) outputs: Range<usize>,
    /// The old element with which its input starts.
    pub(super) first_input: usize,
    /// Whether it makes the new elements from the last to the first.
    pub(super) is_reversed: bool,
}

impl PartialPass<'_> {
    /// The kernel that does this part, for an input of this shape and dtype.
    pub(super) fn kernel(&self, input_shape: &[usize], dtype: DType) -> Kernel {
        let axis = self.pass.axis;
        match &self.pass.resampler {
            Resampler::Pick { indices, fill } => {
                let shift = |&index: &u32| if index == FILL_INDEX { index } else { index - self.first_input as u32 };
                let mut shifted = reserved(self.outputs.len());
                shifted.extend(indices[self.outputs.clone()].iter().map(shift));
                if self.is_reversed {
                    shifted.reverse();
                }
                let fill = element_bytes(*fill, dtype);
                Kernel::Take(Take { input_shape: input_shape.to_vec(), axis, indices: shifted, fill })
            }
            Resampler::Blend { taps, keeps_bytes } => {
                let mut window = Window::blend(input_shape, axis, &taps[self.outputs.clone()], *keeps_bytes);
                for index in window.spans.as_flattened_mut() {
                    *index -= self.first_input;
                }
                if self.is_reversed {
                    reverse_outputs(&mut window);
                }
                Kernel::Window(window)
            }
        }
    }
}

/// Reverses the order of a window's outputs. Each keeps the order of its own taps, and so its rounding.
fn reverse_outputs(window: &mut Window) {
    window.spans.reverse();
    window.weights.reverse();
    let mut start = 0;
    for [first, end] in &window.spans {
        window.weights[start..][..end - first].reverse();
        start += end - first;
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
        let resampler = Resampler::Pick { indices: vec![0, 7, FILL_INDEX, 5, 9], fill: 0.0 };
        assert_eq!(resampler.inputs_of(1..4), 5..8);
        let pass = AxisPass { axis: 0, resampler };
        let part = PartialPass { pass: &pass, outputs: 1..4, first_input: 5, is_reversed: false };
        assert!(matches!(part.kernel(&[3], DType::Uint8), Kernel::Take(take) if take.indices == [2, FILL_INDEX, 0]));
    }
}

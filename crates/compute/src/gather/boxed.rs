//! The fast way to run a gather. Crops, pads, flips, transpositions and broadcasts move in whole steps along the axes,
//! so they reduce to one strided copy of a box, with the fill value around it.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::kernel::{Gather, Sampling};
use crate::strided::{self, Layout};
use crate::tensor::Tensor;

/// The box of a gather's output that lies within the input, and where its elements are in the input and in the output.
pub(super) struct BoxCopy {
    shape: Vec<usize>,
    in_input: Layout,
    in_output: Layout,
}

impl BoxCopy {
    /// The strided copy that is equivalent to `kernel`, if there is one. Each input coordinate must be an integer that
    /// depends on at most one output axis, and some of the output must lie within the input.
    pub(super) fn of(kernel: &Gather) -> Option<Self> {
        // For each output axis: the indices that lie within the input, and the input stride of one step along that
        // axis.
        let mut inside: Vec<Range<i64>> = kernel.output_shape.iter().map(|&len| 0..len as i64).collect();
        let mut strides = vec![0; inside.len()];
        // This starts as the input offset of the output's first element, which may lie outside the input.
        let mut offset = 0;
        for (axis, input_stride) in kernel.coordinates.iter().zip(kernel.input_strides()) {
            if axis.fractional || kernel.sampling == Sampling::Linear {
                return None;
            }
            let origin = i64::from(axis.origin);
            let len = axis.len as i64;
            let mut walking_axes = axis.steps.iter().enumerate().filter(|(_, step)| **step != 0);
            if let Some((output_axis, &step)) = walking_axes.next() {
                if walking_axes.next().is_some() {
                    return None;
                }
                let step = i64::from(step);
                let allowed = indices_inside(origin, step, len);
                let range = &mut inside[output_axis];
                *range = range.start.max(allowed.start)..range.end.min(allowed.end);
                strides[output_axis] += step * input_stride as i64;
            } else if !(0..len).contains(&origin) {
                return None;
            }
            offset += origin * input_stride as i64;
        }
        if inside.iter().any(Range::is_empty) {
            return None;
        }

        offset += inside.iter().zip(&strides).map(|(range, stride)| range.start * stride).sum::<i64>();
        // A negative stride wraps around, which is how `strided::copy` is told to run backwards.
        let strides = strides.iter().map(|&stride| stride as usize).collect();
        let first_index = inside.iter().map(|range| range.start as usize);
        Some(Self {
            shape: inside.iter().map(|range| (range.end - range.start) as usize).collect(),
            in_input: Layout { offset: offset as usize, strides },
            in_output: Layout::row_major(&kernel.output_shape).at(first_index),
        })
    }

    /// Writes the whole result of `kernel`, from which this copy was made, to `out`.
    pub(super) fn run(&self, input: &Tensor, kernel: &Gather, out: &mut [u8]) {
        let element_bytes = input.dtype().size_bytes();
        if self.shape != kernel.output_shape {
            let len = out.len() / element_bytes;
            let repeated = Layout { offset: 0, strides: vec![0] };
            let consecutive = Layout { offset: 0, strides: vec![1] };
            strided::copy(element_bytes, &[len], (&kernel.fill, &repeated), (out, &consecutive));
        }
        strided::copy(element_bytes, &self.shape, (input.bytes(), &self.in_input), (out, &self.in_output));
    }
}

/// The numbers `n` for which `origin + n * step` lies within an axis of length `len`. `step` must not be zero.
pub(super) fn indices_inside(origin: i64, step: i64, len: i64) -> Range<i64> {
    let last = len - 1;
    // These are the distances from the origin to the axis's two ends, in the direction of travel.
    let to_entry = if step > 0 { -origin } else { origin - last };
    let to_exit = to_entry + last;
    // The first index is rounded up, and the last is rounded down.
    let first_index = -(-to_entry).div_euclid(step.abs());
    let last_index = to_exit.div_euclid(step.abs());
    first_index..last_index + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_inside_agrees_with_trying_each() {
        for origin in -9..12 {
            for step in [-3, -2, -1, 1, 2, 3] {
                for len in 0..6 {
                    let tried: Vec<i64> = (-20..20).filter(|n| (0..len).contains(&(origin + n * step))).collect();
                    assert_eq!(Vec::from_iter(indices_inside(origin, step, len)), tried);
                }
            }
        }
    }
}

//! Counting where the elements of an array are *set*, which the caller decides: labelled, or above a threshold.
//!
//! A *plane* is the elements that share an index along one axis. A *segment* is a short run of a line along one axis.

use alloc::vec;
use alloc::vec::Vec;

use crate::dtype::{DType, Element};
use crate::memory::{reserved, zeroed};
use crate::simd::TILE;
use crate::strided::{Layout, is_zero};
use crate::tensor::Tensor;
use crate::with_element;

/// How many elements are set in each plane, and in each segment along some of the axes.
#[derive(Default)]
pub struct SetCounts {
    /// For each axis, the count of each plane.
    pub planes: Vec<Vec<u64>>,
    pub segments: Vec<SegmentCounts>,
}

/// How many elements are set in each segment along one axis.
pub struct SegmentCounts {
    pub axis: usize,
    /// The length of a segment.
    pub len: u8,
    /// Uint8, with the array's shape except that `axis` counts segments.
    pub counts: Tensor,
}

impl SegmentCounts {
    /// The shape of the counts of an array of `shape`.
    pub fn shape(shape: &[usize], axis: usize, len: u8) -> Vec<usize> {
        let mut shape = shape.to_vec();
        shape[axis] = shape[axis].div_ceil(len.into());
        shape
    }

    /// Adds the marks of a part of a row along the last axis, which starts at `start`.
    fn add_row(&mut self, strides: &[usize], start: &[usize], marks: &[u8]) {
        let len = usize::from(self.len);
        let offset =
            |(axis, &index): (usize, &usize)| strides[axis] * if axis == self.axis { index / len } else { index };
        let first: usize = start.iter().enumerate().map(offset).sum();
        let counts = &mut self.counts.bytes_mut()[first..];
        if self.axis + 1 < start.len() {
            counts.iter_mut().zip(marks).for_each(|(count, mark)| *count = count.wrapping_add(*mark));
            return;
        }
        let (head, rest) = marks.split_at(marks.len().min(len - start[self.axis] % len));
        for (count, segment) in counts.iter_mut().zip([head].into_iter().chain(rest.chunks(len))) {
            *count += segment.iter().copied().fold(0, u8::wrapping_add);
        }
    }
}

impl SetCounts {
    /// Starts to count an array that has at least one axis, with segments of `segment_len` along `segment_axes`.
    pub fn new(shape: &[usize], segment_axes: &[usize], segment_len: u8) -> Self {
        let along = |&axis: &usize| {
            let counts = Tensor::zeros(DType::Uint8, &SegmentCounts::shape(shape, axis, segment_len));
            SegmentCounts { axis, len: segment_len, counts }
        };
        Self {
            planes: shape.iter().map(|&len| zeroed(len)).collect(),
            segments: segment_axes.iter().map(along).collect(),
        }
    }

    /// Adds the box of `shape` at `start`. `marks` has 1 for each of its elements that is set, and 0 for the others.
    pub fn add(&mut self, start: &[usize], shape: &[usize], marks: &[u8]) {
        let last = shape.len() - 1;
        let strides: Vec<Vec<usize>> =
            self.segments.iter().map(|segments| Layout::row_major(segments.counts.shape()).strides).collect();
        let mut row_start = vec![0; shape.len()];
        row_start[last] = start[last];
        for (mut number, row) in marks.chunks(shape[last].max(1)).enumerate() {
            if is_zero(row) {
                continue;
            }
            let count = row.iter().fold(0, |count: u32, &mark| count.wrapping_add(mark.into()));
            for axis in (0..last).rev() {
                row_start[axis] = start[axis] + number % shape[axis];
                number /= shape[axis];
                self.planes[axis][row_start[axis]] += u64::from(count);
            }
            for (plane, &mark) in self.planes[last][start[last]..].iter_mut().zip(row) {
                *plane = plane.wrapping_add(mark.into());
            }
            for (segments, strides) in self.segments.iter_mut().zip(&strides) {
                segments.add_row(strides, &row_start, row);
            }
        }
    }

    /// About how much memory the counts take.
    pub fn size_bytes(&self) -> usize {
        let planes: usize = self.planes.iter().map(|counts| size_of_val(&counts[..])).sum();
        planes + self.segments.iter().map(|segments| segments.counts.len()).sum::<usize>()
    }
}

/// 1 for each element that is not zero, and 0 for the others.
pub fn mark_non_zero(part: &Tensor) -> Vec<u8> {
    let mut marks = reserved(part.len());
    with_element!(part.dtype(), T => {
        let zero = <T as Element>::from_f32(0.0);
        marks.extend(part.values::<T>().iter().map(|&value| u8::from(value != zero)));
    });
    marks
}

/// 1 for each element that is greater than `threshold` in float32, and 0 for the others.
pub fn mark_above(part: &Tensor, threshold: f32) -> Vec<u8> {
    let mut marks = reserved(part.len());
    let mut buffer = [0.0; TILE];
    for start in (0..part.len()).step_by(TILE) {
        let tile = &mut buffer[..TILE.min(part.len() - start)];
        part.load_f32(start, 1, tile);
        marks.extend(tile.iter().map(|&value| u8::from(value > threshold)));
    }
    marks
}

//! Dividing an array into small boxes, called *cells*, in a way that no flip or transposition changes.

use alloc::vec::Vec;
use core::ops::Range;

/// The side of a cell of about 4,096 elements, for an array with one, two, three and more axes that are longer than 1.
const SIDES: [usize; 4] = [4096, 64, 16, 8];

/// The cells of a larger array are larger, so that there are no more than this.
const MAX_CELLS: usize = 1 << 14;

/// The cells of an array. They are numbered in row-major order.
///
/// Each axis is divided evenly into an odd number of cells. No boundary then falls on the middle of an element, so the
/// boundaries are the same from either end.
#[derive(Clone)]
pub struct Cells {
    array_shape: Vec<usize>,
    grid_shape: Vec<usize>,
}

impl Cells {
    /// The cells of an array that has no empty axis.
    pub fn of(array_shape: &[usize]) -> Self {
        let long_axes = array_shape.iter().filter(|&&len| len > 1).count();
        let mut side = SIDES[long_axes.clamp(1, SIDES.len()) - 1];
        loop {
            let grid_shape: Vec<usize> = array_shape.iter().map(|len| len.div_ceil(side) | 1).collect();
            if grid_shape.iter().copied().fold(1, usize::saturating_mul) <= MAX_CELLS {
                return Self { array_shape: array_shape.to_vec(), grid_shape };
            }
            side *= 2;
        }
    }

    /// The number of cells along each axis.
    pub fn grid_shape(&self) -> &[usize] {
        &self.grid_shape
    }

    /// The range along each axis of the cell with this number.
    pub fn ranges(&self, number: usize) -> Vec<Range<usize>> {
        let positions = crate::select::unravel(number, &self.grid_shape);
        positions.into_iter().enumerate().map(|(axis, position)| self.range_along(axis, position)).collect()
    }

    /// The indices of the cells at `position` along an axis.
    pub(super) fn range_along(&self, axis: usize, position: usize) -> Range<usize> {
        let len = self.array_shape[axis] as u64;
        let count = self.grid_shape[axis] as u64;
        let boundary = |position: usize| ((2 * len * position as u64 + count) / (2 * count)) as usize;
        boundary(position)..boundary(position + 1)
    }

    /// The position along an axis of the cells that hold `index`.
    pub(super) fn position_along(&self, axis: usize, index: usize) -> usize {
        ((2 * index as u64 + 1) * self.grid_shape[axis] as u64 / (2 * self.array_shape[axis] as u64)) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_cover_an_axis_alike_from_either_end() {
        for len in 1..200 {
            let cells = Cells::of(&[len, 2, 2]);
            let count = cells.grid_shape()[0];
            for index in 0..len {
                let position = cells.position_along(0, index);
                assert!(cells.range_along(0, position).contains(&index));
                assert_eq!(cells.position_along(0, len - 1 - index), count - 1 - position);
            }
            assert_eq!((0..count).map(|position| cells.range_along(0, position).len()).sum::<usize>(), len);
        }
    }

    #[test]
    fn a_larger_array_has_larger_cells() {
        assert_eq!(Cells::of(&[240, 1, 240, 155]).grid_shape(), [15, 1, 15, 11]);
        assert_eq!(Cells::of(&[512, 512, 600]).grid_shape(), [17, 17, 19]);
    }
}

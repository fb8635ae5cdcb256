//! Questions about an array's values that a recipe's planner asks before it can go on: what its percentiles are, and
//! where its non-zero elements lie. These are not kernels of a graph, and always run on the CPU.

use alloc::vec;
use alloc::vec::Vec;

use crate::dtype::Element;
use crate::memory::zeroed;
use crate::tensor::Tensor;
use crate::with_element;

/// Non-zero elements are counted in blocks of this many. The count of a block fits a `u16`, which vectorises well.
const BLOCK_LEN: usize = 4096;

/// The percentiles of `input` as `numpy.nanpercentile` gives them, for `percents` from 0 to 100. NaN is left out, and
/// the result is `None` if no other value is left.
pub fn percentiles<const N: usize>(input: &Tensor, percents: [f64; N]) -> Option<[f32; N]> {
    let mut values = zeroed(input.len());
    input.load_f32(0, 1, &mut values);
    values.retain(|value| !value.is_nan());
    if values.is_empty() {
        return None;
    }
    Some(percents.map(|percent| percentile(&mut values, percent)))
}

/// Interpolates between the two values around a percentile's rank. This reorders `values`, but does not sort them.
fn percentile(values: &mut [f32], percent: f64) -> f32 {
    let rank = rank_of(percent, values.len() as u64);
    let (_, &mut below, higher_values) = values.select_nth_unstable_by(rank as usize, f32::total_cmp);
    let above = higher_values.iter().copied().min_by(f32::total_cmp).unwrap_or(below);
    interpolate(below, above, rank)
}

/// Where a percentile lies among `count` sorted values, of which there must be some.
pub(crate) fn rank_of(percent: f64, count: u64) -> f64 {
    percent / 100.0 * (count - 1) as f64
}

/// The value at `rank`, given the sorted values on either side of it.
pub(crate) fn interpolate(below: f32, above: f32, rank: f64) -> f32 {
    let fraction = rank % 1.0;
    if fraction == 0.0 || above == below {
        return below;
    }
    (f64::from(below) * (1.0 - fraction) + f64::from(above) * fraction) as f32
}

/// Chooses one element of `input` that is not zero, and returns its index along each axis of `shape`.
///
/// `pick` is given the number of such elements, and says which of them to take, counting from 0 in row-major order. If
/// there are none, `pick` is not called and the result is `None`.
pub fn find_set(input: &Tensor, shape: &[usize], pick: impl FnOnce(usize) -> usize) -> Option<Vec<usize>> {
    let flat_index = with_element!(input.dtype(), T => pick_non_zero(input.values::<T>(), pick))?;
    Some(unravel(flat_index, shape))
}

/// The index of the non-zero value that `pick` chooses. Counting by blocks means that only one block is searched
/// afterwards.
fn pick_non_zero<T: Element>(values: &[T], pick: impl FnOnce(usize) -> usize) -> Option<usize> {
    let zero = T::from_f32(0.0);
    let count_in = |block: &[T]| usize::from(block.iter().map(|value| u16::from(*value != zero)).sum::<u16>());
    let counts: Vec<usize> = values.chunks(BLOCK_LEN).map(count_in).collect();
    let total = counts.iter().sum();
    if total == 0 {
        return None;
    }
    let mut to_skip = pick(total);
    for (block, &count) in counts.iter().enumerate() {
        if to_skip < count {
            return (block * BLOCK_LEN..values.len()).filter(|&index| values[index] != zero).nth(to_skip);
        }
        to_skip -= count;
    }
    None
}

/// Turns an index into a flat row-major array into an index along each axis of `shape`.
pub(crate) fn unravel(mut flat_index: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (along_axis, len) in index.iter_mut().zip(shape).rev() {
        *along_axis = flat_index % len;
        flat_index /= len;
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pick_counts_across_blocks() {
        let mut values = vec![0u8; 3 * BLOCK_LEN];
        let non_zero = [5, BLOCK_LEN - 1, 2 * BLOCK_LEN, 2 * BLOCK_LEN + 9];
        for index in non_zero {
            values[index] = 1;
        }
        for (choice, index) in non_zero.into_iter().enumerate() {
            assert_eq!(pick_non_zero(&values, |_| choice), Some(index));
        }
        assert_eq!(pick_non_zero(&values, |total| total), None);
    }

    #[test]
    fn the_last_axis_varies_fastest() {
        assert_eq!(unravel(17, &[2, 3, 4]), [1, 1, 1]);
        assert_eq!(unravel(11, &[2, 3, 4]), [0, 2, 3]);
    }
}

//! Questions about an array that the planner asks on the CPU: percentiles, and where its set elements are.

use alloc::vec;
use alloc::vec::Vec;

use crate::{Element, Tensor, with_element};

/// As `numpy.nanpercentile`, with `percents` from 0 to 100. `None` if every value is NaN.
pub fn percentiles<const N: usize>(input: &Tensor, percents: [f64; N]) -> Option<[f32; N]> {
    let mut values = vec![0.0; input.len()];
    input.load_f32(0, 1, &mut values);
    values.retain(|value| !value.is_nan());
    let last = values.len().checked_sub(1)?;
    Some(percents.map(|percent| {
        let place = percent / 100.0 * last as f64;
        let (_, &mut below, above) = values.select_nth_unstable_by(place as usize, f32::total_cmp);
        let (above, share) = (above.iter().copied().min_by(f32::total_cmp).unwrap_or(below), place % 1.0);
        if share == 0.0 || above == below {
            return below;
        }
        (f64::from(below) * (1.0 - share) + f64::from(above) * share) as f32
    }))
}

/// The index of one element that is not zero. `pick` is given how many there are, and says which.
pub fn find_set(input: &Tensor, shape: &[usize], pick: impl FnOnce(usize) -> usize) -> Option<Vec<usize>> {
    const BLOCK: usize = 4096;
    let mut flat = with_element!(input.dtype(), T => {
        let (values, zero) = (input.values::<T>(), <T as Element>::from_f32(0.0));
        let counts: Vec<usize> =
            values.chunks(BLOCK).map(|block| block.iter().map(|value| u16::from(*value != zero)).sum::<u16>().into()).collect();
        let mut wanted = pick(Some(counts.iter().sum()).filter(|&total| total > 0)?);
        let block = counts.iter().position(|&count| wanted.checked_sub(count).map(|rest| wanted = rest).is_none())?;
        (block * BLOCK..values.len()).filter(|&index| values[index] != zero).nth(wanted)?
    });
    let mut index = vec![0; shape.len()];
    for (along, len) in index.iter_mut().zip(shape).rev() {
        (*along, flat) = (flat % len, flat / len);
    }
    Some(index)
}

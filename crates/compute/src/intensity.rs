//! The element-wise ops that reshape a distribution of intensities: powers, gamma and contrast. `program` calls them on
//! a tile at a time.

use alloc::vec::Vec;

use fearless_simd::prelude::*;

use crate::elementary::{exp2, log2};
use crate::moments::Moments;
use crate::simd::map_in_place;

/// Stands for the logarithm of zero. It is so low that its power of 2 is zero.
const LOG_OF_ZERO: f32 = -1000.0;

/// How many times their range the values may lie from zero, for a float32 to resolve half a millionth of that range.
const MAX_MAGNITUDE_IN_RANGES: f32 = 4.0;

/// The function (x − `from`) × `factor` + `to`.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    from: f32,
    factor: f32,
    to: f32,
}

impl Stretch {
    /// Multiplies the distances from the mean.
    pub(crate) fn about_mean(moments: &Moments, factor: f32) -> Self {
        Self { from: moments.mean as f32, factor, to: moments.mean as f32 }
    }

    /// Gives values that have the moments `from` the mean and the standard deviation of `to`.
    pub(crate) fn between(from: &Moments, to: &Moments) -> Self {
        let factor = if from.std() == 0.0 { 0.0 } else { to.std() / from.std() };
        Self { from: from.mean as f32, factor: factor as f32, to: to.mean as f32 }
    }

    #[inline(always)]
    pub(crate) fn apply<S: Simd>(self, simd: S, tile: &mut [f32]) {
        map_in_place(
            simd,
            tile,
            #[inline(always)]
            |x| (x - self.from) * self.factor + self.to,
        );
    }
}

/// Whether gamma by [`power`] is within a millionth of `range` of gamma by `libm`, for values from `min` upwards.
///
/// That is not so far from zero, where the least difference in a power can round the result to another float32 that is
/// further away than this.
pub(crate) fn suits_vector_power(min: f32, range: f32) -> bool {
    let magnitude = min.abs().max((min + range).abs());
    range == 0.0 || (range.is_normal() && magnitude <= MAX_MAGNITUDE_IN_RANGES * range)
}

/// Raises each value to `exponent` with `libm`, which takes some fifty times as long as [`power`].
#[inline(never)]
fn scalar_power(exponent: f32, tile: &mut [f32]) {
    for x in tile {
        *x = libm::powf(*x, exponent);
    }
}

/// Raises each value to `exponent`. It is fast for a positive exponent and values between 0 and 1.
#[inline(always)]
pub(crate) fn power<S: Simd>(simd: S, exponent: f32, tile: &mut [f32]) {
    if !exponent.is_finite() || exponent <= 0.0 {
        return scalar_power(exponent, tile);
    }
    let mut has_exceptions = false;
    for &x in tile.iter() {
        has_exceptions |= is_exception(x);
    }
    let exceptions = if has_exceptions { powers_of_exceptions(exponent, tile) } else { Vec::new() };

    // In two short loops the processor overlaps more vectors than in one long one.
    map_in_place(
        simd,
        tile,
        #[inline(always)]
        |x| x.simd_gt(0.0).select(log2(simd, x) * exponent, x + LOG_OF_ZERO),
    );
    map_in_place(
        simd,
        tile,
        #[inline(always)]
        |x| exp2(simd, x),
    );
    for Exception { index, power } in exceptions {
        tile[index] = power;
    }
}

/// An element that the vector code cannot raise, with its right result.
struct Exception {
    index: usize,
    power: f32,
}

/// Whether x is negative, subnormal or above 1. NaN is none of those.
#[inline(always)]
fn is_exception(x: f32) -> bool {
    ((x < f32::MIN_POSITIVE) & (x != 0.0)) | (x > 1.0)
}

#[cold]
fn powers_of_exceptions(exponent: f32, tile: &[f32]) -> Vec<Exception> {
    let exceptions = tile.iter().enumerate().filter(|(_, x)| is_exception(**x));
    exceptions.map(|(index, &x)| Exception { index, power: libm::powf(x, exponent) }).collect()
}

#[cfg(test)]
mod tests {
    use alloc::borrow::Cow;
    use alloc::vec;

    use super::*;
    use crate::{Fresh, Isa, Op, Tensor, map, moments};

    /// Gamma with `libm`'s power, whose results recipes have come to rely on.
    fn gamma_by_libm(x: f32, range: &Moments, exponent: f32) -> f32 {
        let width = range.max - range.min;
        let share = if width == 0.0 && !x.is_nan() { 0.0 } else { (x - range.min) / width };
        libm::powf(share, exponent) * width + range.min
    }

    /// Exponents from 0.01 to 100 in equal ratios.
    fn exponents() -> impl Iterator<Item = f32> {
        (-100..=100).map(|n| libm::powf(10.0, n as f32 / 50.0))
    }

    /// Numbers from 0 to 1: evenly spread, ever closer to 1, and ever closer to 0, down to the subnormal ones.
    fn shares() -> Vec<f32> {
        let even = (0..=4001).map(|n| n as f32 / 4001.0);
        let near_one = (1..1000).map(|n| 1.0 - libm::powf(0.98, n as f32));
        let near_zero = (1..1000).map(|n| libm::powf(0.9, n as f32));
        even.chain(near_one).chain(near_zero).collect()
    }

    /// Checks gamma on `values`, by the range of `measured`, for every exponent and on every instruction set.
    fn check_gamma(values: &[f32], measured: &[f32]) {
        let input = Tensor::from_values(&[values.len()], values);
        let range = moments(Isa::best(), &Tensor::from_values(&[measured.len()], measured), &[&[]], &[]);
        let allowed = 1e-6 * (range[0].max - range[0].min);
        for exponent in exponents() {
            let run = |isa| map(isa, Cow::Borrowed(&input), &[Op::FastGamma { range: 0, exponent }], &range, &Fresh);
            let result = run(Isa::best());
            for (&x, &got) in values.iter().zip(result.values::<f32>()) {
                let expected = gamma_by_libm(x, &range[0], exponent);
                let is_close = allowed.is_finite() && (got - expected).abs() <= allowed;
                let agrees = is_close || got == expected || (got.is_nan() && expected.is_nan());
                assert!(agrees, "{x} to the power of {exponent} gave {got}, not {expected}");
            }
            assert!(Isa::all().into_iter().all(|isa| run(isa) == result), "{exponent}");
        }
    }

    #[test]
    fn gamma_is_within_a_millionth_of_the_range_of_libm() {
        let ranges =
            [[0.0, 1.0], [-1024.0, 3071.0], [3.1, 4.2], [-4.1, -3.0], [1000.0, 1010.0], [0.0, 1e-40], [0.0, 3e38]];
        for [min, max] in ranges {
            let values: Vec<f32> = shares().iter().map(|share| min + share * (max - min)).collect();
            check_gamma(&values, &values);
        }
    }

    #[test]
    fn gamma_treats_nan_infinity_and_constants_as_libm_does() {
        for odd in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0] {
            let mut values: Vec<f32> = (0..21).map(|n| n as f32).collect();
            values[3] = odd;
            check_gamma(&values, &values);
        }
        for constant in [0.0, -7.1, 1e30, f32::NAN, f32::INFINITY] {
            let mut values = vec![constant; 11];
            values[9] = f32::NAN;
            check_gamma(&values, &values);
        }
        check_gamma(&[-3e38, 0.0, 3e38], &[-3e38, 3e38]);
    }

    #[test]
    fn gamma_outside_the_measured_range_is_as_libm_gives_it() {
        check_gamma(&[-0.5, 0.25, 1.5, -1e-9, 0.0, 1.0, 9.0, 0.5, 2.0], &[0.0, 1.0]);
    }
}

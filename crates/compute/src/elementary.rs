//! Logarithms, powers, sines and cosines of sixteen values at a time.
//!
//! Each is a short Taylor series on a narrow interval, and is right to a few units in the last place. They use only
//! arithmetic that IEEE 754 rounds exactly, and no fused multiply-add, so every processor gives the same bits.

use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2};
use core::f64::consts::{LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16};

use crate::simd::{greater, lanewise, lesser};

/// The bits of a float32 that lie below its exponent.
const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;

/// What a float32 adds to its exponent to store it.
const EXPONENT_BIAS: f32 = 127.0;

/// Adding this to a small number rounds it to a whole one, which then lies in the lowest bits of the sum.
const ROUNDER: f32 = (3 << (FRACTION_BITS - 1)) as f32;

/// log₂((1 + s) / (1 − s)) / s, as a series in s².
const LOG2_SERIES: [f32; 5] = {
    let mut series = [0.0; 5];
    let mut n = 0;
    while n < series.len() {
        series[n] = (2.0 * LOG2_E / (2 * n + 1) as f64) as f32;
        n += 1;
    }
    series
};

/// 2ˣ, as a series in x.
const EXP2_SERIES: [f32; 8] = {
    let mut series = [0.0; 8];
    let mut term = 1.0;
    let mut n = 0;
    while n < series.len() {
        series[n] = term as f32;
        n += 1;
        term *= LN_2 / n as f64;
    }
    series
};

/// sin(x) / x, as a series in x².
const SINE_SERIES: [f32; 5] = [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0];

/// cos(x), as a series in x².
const COSINE_SERIES: [f32; 5] = [1.0, -1.0 / 2.0, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0];

/// π / 2 without its last three bits, so that its multiples up to a whole turn are exact.
const QUARTER_TURN_HEAD: f32 = f32::from_bits(FRAC_PI_2.to_bits() & !0b111);

/// The rest of π / 2.
const QUARTER_TURN_TAIL: f32 = (core::f64::consts::FRAC_PI_2 - QUARTER_TURN_HEAD as f64) as f32;

/// The polynomial with these `coefficients`, of which there must be one or more. The constant comes first.
#[inline(always)]
pub(crate) fn polynomial<S: Simd>(simd: S, coefficients: &[f32], x: f32x16<S>) -> f32x16<S> {
    let degree = coefficients.len() - 1;
    let mut sum = f32x16::splat(simd, coefficients[degree]);
    for &coefficient in coefficients[..degree].iter().rev() {
        sum = sum * x + coefficient;
    }
    sum
}

/// The logarithm to base 2. It means nothing unless x is positive, finite and not subnormal.
#[inline(always)]
pub(crate) fn log2<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    // x is 2 to the `exponent`, times a `mantissa` between √½ and √2. So nothing cancels where x is close to 1.
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits().cast_signed()) >> FRACTION_BITS;
    let mantissa: f32x16<S> = (bits - (exponent << FRACTION_BITS)).bitcast();
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    polynomial(simd, &LOG2_SERIES, s * s) * s + exponent.to_float::<f32x16<S>>()
}

/// 2ˣ. It is zero below about −126.5 and infinite above 127.5, and NaN stays NaN.
#[inline(always)]
pub(crate) fn exp2<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    let x = lanewise(x, f32x16::splat(simd, -EXPONENT_BIAS), greater);
    let x = lanewise(x, f32x16::splat(simd, EXPONENT_BIAS + 1.0), lesser);
    let biased = x + (ROUNDER + EXPONENT_BIAS);
    let whole = biased - (ROUNDER + EXPONENT_BIAS);
    let two_to_the_whole: f32x16<S> = (biased.bitcast::<i32x16<S>>() << FRACTION_BITS).bitcast();
    polynomial(simd, &EXP2_SERIES, x - whole) * two_to_the_whole
}

/// Sixteen points on the unit circle.
pub(crate) struct Direction<S: Simd> {
    pub(crate) cos: f32x16<S>,
    pub(crate) sin: f32x16<S>,
}

/// The cosine and the sine of an angle between 0 and 2π.
#[inline(always)]
pub(crate) fn direction<S: Simd>(simd: S, angle: f32x16<S>) -> Direction<S> {
    let rounded = angle * FRAC_2_PI + ROUNDER;
    let quarter_turns = rounded - ROUNDER;
    let rest = angle - quarter_turns * QUARTER_TURN_HEAD - quarter_turns * QUARTER_TURN_TAIL;
    let square = rest * rest;
    let cos = polynomial(simd, &COSINE_SERIES, square);
    let sin = polynomial(simd, &SINE_SERIES, square) * rest;

    // A quarter turn takes (cos, sin) to (−sin, cos), and a half turn to (−cos, −sin).
    let count: i32x16<S> = rounded.bitcast();
    let has_quarter_turn = (count & 1).simd_eq(1);
    let has_half_turn = (count & 2).simd_eq(2);
    let turned_cos = has_quarter_turn.select(-sin, cos);
    let turned_sin = has_quarter_turn.select(cos, sin);
    Direction { cos: has_half_turn.select(-turned_cos, turned_cos), sin: has_half_turn.select(-turned_sin, turned_sin) }
}

//! The two kinds of arithmetic in which colours are changed: fixed point for bytes, and float32.

use core::num::Wrapping;
use core::ops::{Add, Mul, Sub};

use super::kernel::ColourChange;
use crate::dtype::Element;
use crate::gather::FRACTION_BITS;
use crate::simd::CANONICAL_NAN;

const FIXED_HALF: i32 = 1 << (FRACTION_BITS - 1);

/// The weights of red, green and blue in Pillow's grey, in fixed point.
const FIXED_GREY_WEIGHTS: [i32; 3] = [19_595, 38_470, 7471];

/// The weights of red, green and blue in torchvision's grey.
const GREY_WEIGHTS: [f32; 3] = [0.2989, 0.587, 0.114];

/// The steps from black to white in which floats are counted for a mean. `recolour.wgsl` has the same constant.
const FLOAT_STEPS: f32 = (1 << 22) as f32;

/// From this float on, the last bit is worth 1. So adding it rounds a smaller number, and leaves that in the low bits.
const TWO_TO_THE_23: f32 = (1 << 23) as f32;

/// The value of one channel of a pixel while it is being changed.
pub(super) trait Level:
    Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    /// The type of the image's elements.
    type Stored: Element;

    const BLACK: Self;
    /// What a pixel becomes if it was not finite.
    const MISSING: Self;

    fn load(stored: Self::Stored) -> Self;

    fn store(self) -> Self::Stored;

    fn is_finite(self) -> bool;

    fn whole(number: u8) -> Self;

    /// The amount of a change, as the methods below take it.
    fn amount(change: ColourChange) -> Self;

    fn grey(red: Self, green: Self, blue: Self) -> Self;

    /// The level whose distance from `base` is `factor` times this one's. Bytes are truncated, as in torchvision.
    fn blend(self, base: Self, factor: Self) -> Self;

    /// The level that is nearest to this one times `amount`.
    fn times(self, amount: Self) -> Self;

    fn reaches(self, threshold: Self) -> bool;

    /// The level as a whole number of steps from black, so that a sum does not depend on its order.
    fn to_steps(self, white: Self) -> u32;

    fn of_steps(steps: u32, white: Self) -> Self;

    #[inline(always)]
    fn least(self, other: Self) -> Self {
        if other < self { other } else { self }
    }

    #[inline(always)]
    fn greatest(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    /// The nearest level from black to `limit`. NaN becomes black.
    #[inline(always)]
    fn clamped(self, limit: Self) -> Self {
        limit.least(Self::BLACK.greatest(self))
    }
}

/// Nothing overflows. The wrapper only spares a debug build its checks, which would stop loops from vectorising.
impl Level for Wrapping<i32> {
    type Stored = u8;

    const BLACK: Self = Self(0);
    const MISSING: Self = Self(0);

    #[inline(always)]
    fn load(stored: u8) -> Self {
        Self(stored.into())
    }

    #[inline(always)]
    fn store(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        true
    }

    #[inline(always)]
    fn whole(number: u8) -> Self {
        Self(number.into())
    }

    #[inline(always)]
    fn amount(change: ColourChange) -> Self {
        Self(change.fixed_amount())
    }

    #[inline(always)]
    fn grey(red: Self, green: Self, blue: Self) -> Self {
        let [of_red, of_green, of_blue] = FIXED_GREY_WEIGHTS;
        let sum = red * Self(of_red) + green * Self(of_green) + blue * Self(of_blue);
        Self((sum + Self(FIXED_HALF)).0 >> FRACTION_BITS)
    }

    #[inline(always)]
    fn blend(self, base: Self, factor: Self) -> Self {
        base + Self(((self - base) * factor).0 >> FRACTION_BITS)
    }

    #[inline(always)]
    fn times(self, amount: Self) -> Self {
        Self((self * amount + Self(FIXED_HALF)).0 >> FRACTION_BITS)
    }

    #[inline(always)]
    fn reaches(self, threshold: Self) -> bool {
        (self.0 << FRACTION_BITS) >= threshold.0
    }

    #[inline(always)]
    fn to_steps(self, _white: Self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    fn of_steps(steps: u32, _white: Self) -> Self {
        Self(steps as i32)
    }
}

impl Level for f32 {
    type Stored = Self;

    const BLACK: Self = 0.0;
    const MISSING: Self = CANONICAL_NAN;

    #[inline(always)]
    fn load(stored: Self) -> Self {
        stored
    }

    #[inline(always)]
    fn store(self) -> Self {
        self
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.abs() < Self::INFINITY
    }

    #[inline(always)]
    fn whole(number: u8) -> Self {
        number.into()
    }

    #[inline(always)]
    fn amount(change: ColourChange) -> Self {
        change.amount()
    }

    #[inline(always)]
    fn grey(red: Self, green: Self, blue: Self) -> Self {
        let [of_red, of_green, of_blue] = GREY_WEIGHTS;
        red * of_red + green * of_green + blue * of_blue
    }

    #[inline(always)]
    fn blend(self, base: Self, factor: Self) -> Self {
        self * factor + base * (1.0 - factor)
    }

    #[inline(always)]
    fn times(self, amount: Self) -> Self {
        self * amount
    }

    #[inline(always)]
    fn reaches(self, threshold: Self) -> bool {
        self >= threshold
    }

    #[inline(always)]
    fn to_steps(self, white: Self) -> u32 {
        let steps = (self * (FLOAT_STEPS / white)).clamped(FLOAT_STEPS);
        (steps + TWO_TO_THE_23).to_bits().wrapping_sub(TWO_TO_THE_23.to_bits())
    }

    #[inline(always)]
    fn of_steps(steps: u32, white: Self) -> Self {
        steps as Self / FLOAT_STEPS * white
    }
}

//! The kernel that converts an array to another dtype. Values pass through `i32`, `i128` or `f64` and never through
//! float32, so no precision is lost that the new dtype could hold.

use fearless_simd::dispatch;
use half::f16;

use crate::dtype::{DType, Element};
use crate::simd::{Isa, TILE, prefetch_lines_after};
use crate::tensor::{Buffers, Fresh, Tensor};
use crate::with_element;

/// Converts `input` to `dtype` as NumPy's `astype` does, except that an integer dtype saturates where NumPy wraps, and
/// turns NaN into 0.
pub fn convert(input: &Tensor, dtype: DType, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(dtype, input.shape(), buffers);
    match (input.dtype(), dtype) {
        (DType::Float32, DType::Uint8) => {
            truncate_floats(input.values(), out.values_mut(), u8::MAX.into(), |bits| bits as u8);
        }
        (DType::Float32, DType::Uint16) => {
            truncate_floats(input.values(), out.values_mut(), u16::MAX.into(), |bits| bits as u16);
        }
        (DType::Bool | DType::Uint8, _) if is_integer(dtype) => convert_small_integers::<u8>(input.values(), &mut out),
        (DType::Int8, _) if is_integer(dtype) => convert_small_integers::<i8>(input.values(), &mut out),
        (DType::Uint16, _) if is_integer(dtype) => convert_small_integers::<u16>(input.values(), &mut out),
        (DType::Int16, _) if is_integer(dtype) => convert_small_integers::<i16>(input.values(), &mut out),
        (DType::Int32, _) if is_integer(dtype) => convert_small_integers::<i32>(input.values(), &mut out),
        _ => convert_any(input, &mut out),
    }
    out
}

/// The little-endian bytes of `value` as an element of `dtype`, padded with zeros. A kernel's `fill` has this form.
pub fn element_bytes(value: f64, dtype: DType) -> [u8; 8] {
    let element = convert(&Tensor::from_values(&[], &[value]), dtype, &Fresh);
    let mut bytes = [0; 8];
    bytes[..dtype.size_bytes()].copy_from_slice(element.bytes());
    bytes
}

/// The value that is read back after `value` is stored in an array of `dtype`.
pub fn as_stored(value: f64, dtype: DType) -> f64 {
    with_element!(dtype, T => Convert::to_real(T::from_real(value)))
}

/// Converts float32 to an unsigned integer of at most `max`, which is the commonest conversion after arithmetic. The
/// result is that of `as`, but this form vectorises and `as` does not. `from_low_bits` cuts a `u32` down to the
/// integer's size.
fn truncate_floats<T>(values: &[f32], out: &mut [T], max: f32, from_low_bits: impl Fn(u32) -> T) {
    // From 2^23 on, floats are one apart. Adding this rounds a value, and leaves the integer in the sum's low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    for (out, &x) in out.iter_mut().zip(values) {
        // NaN fails the first comparison, and so becomes 0.
        let x = if x > 0.0 { x } else { 0.0 };
        let x = if x < max { x } else { max };
        let rounded = x + ROUNDER;
        let was_rounded_up = rounded - ROUNDER > x;
        // Subtracting one from a value that was rounded up turns rounding into truncation.
        *out = from_low_bits(rounded.to_bits() - u32::from(was_rounded_up));
    }
}

fn is_integer(dtype: DType) -> bool {
    !dtype.is_float() && dtype != DType::Bool
}

/// Converts integers that fit an `i32` to another integer dtype, as labels mostly are. That vectorises, and the way
/// through `i128` does not.
fn convert_small_integers<T: Copy + Into<i32>>(values: &[T], out: &mut Tensor) {
    let isa = Isa::best();
    let mut integers = [0; TILE];
    for (number, tile) in values.chunks(TILE).enumerate() {
        let integers = &mut integers[..tile.len()];
        prefetch_lines_after(tile);
        dispatch!(isa.0, _simd => convert_each(tile, integers, T::into));
        store_small_integers(isa, integers, out, number * TILE);
    }
}

/// Writes `integers` to `out` from element `start` onwards, each as the nearest one that its dtype has.
fn store_small_integers(isa: Isa, integers: &[i32], out: &mut Tensor, start: usize) {
    macro_rules! store {
        ($type:ty, $min:expr, $max:expr) => {{
            let out = &mut out.values_mut::<$type>()[start..][..integers.len()];
            prefetch_lines_after(out);
            dispatch!(isa.0, _simd => convert_each(integers, out, |integer| integer.clamp($min, $max) as $type))
        }};
    }
    match out.dtype() {
        DType::Uint8 => store!(u8, 0, u8::MAX.into()),
        DType::Int8 => store!(i8, i8::MIN.into(), i8::MAX.into()),
        DType::Uint16 => store!(u16, 0, u16::MAX.into()),
        DType::Int16 => store!(i16, i16::MIN.into(), i16::MAX.into()),
        DType::Uint32 => store!(u32, 0, i32::MAX),
        DType::Int32 => store!(i32, i32::MIN, i32::MAX),
        DType::Uint64 => store!(u64, 0, i32::MAX),
        DType::Int64 => store!(i64, i32::MIN, i32::MAX),
        DType::Bool | DType::Float16 | DType::Float32 | DType::Float64 => unreachable!("the output holds integers"),
    }
}

/// Converts a tile (a short run of elements) at a time, first to `i128` or `f64` and then to the output's dtype. That
/// needs code for each dtype, but not for each pair of them.
fn convert_any(input: &Tensor, out: &mut Tensor) {
    let dtype = out.dtype();
    let mut integers = [0; TILE];
    let mut reals = [0.0; TILE];
    for start in (0..input.len()).step_by(TILE) {
        let range = start..input.len().min(start + TILE);
        let integers = &mut integers[..range.len()];
        let reals = &mut reals[..range.len()];
        with_element!(input.dtype(), T => {
            let values = &input.values::<T>()[range.clone()];
            if T::DTYPE.is_float() {
                convert_each(values, reals, Convert::to_real);
            } else {
                convert_each(values, integers, Convert::to_integer);
            }
        });
        with_element!(dtype, T => {
            let out = &mut out.values_mut::<T>()[range];
            if input.dtype().is_float() {
                store_reals(reals, dtype, out);
            } else {
                store_integers(integers, dtype, out);
            }
        });
    }
}

/// `T` is the Rust type of `dtype`, which is needed too because a bool and a uint8 are both `u8`.
#[inline(always)]
fn store_reals<T: Convert>(reals: &[f64], dtype: DType, out: &mut [T]) {
    if dtype == DType::Bool {
        convert_each(reals, out, |real| T::from_integer((real != 0.0).into()));
    } else {
        // Every NaN is given the same bits.
        convert_each(reals, out, |real| T::from_real(if real.is_nan() { f64::NAN } else { real }));
    }
}

/// `T` is the Rust type of `dtype`, as in [`store_reals`].
#[inline(always)]
fn store_integers<T: Convert>(integers: &[i128], dtype: DType, out: &mut [T]) {
    if dtype == DType::Bool {
        convert_each(integers, out, |integer| T::from_integer((integer != 0).into()));
    } else {
        convert_each(integers, out, T::from_integer);
    }
}

#[inline(always)]
fn convert_each<A: Copy, B>(values: &[A], out: &mut [B], convert_one: impl Fn(A) -> B) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = convert_one(*value);
    }
}

/// Conversions to and from the two wide types: `i128` holds every integer element, and `f64` every float.
trait Convert: Element {
    fn to_integer(self) -> i128;
    fn to_real(self) -> f64;
    /// An integer type saturates, and a float type takes the nearest value.
    fn from_integer(value: i128) -> Self;
    /// An integer type rounds towards zero and saturates, and a float type takes the nearest value.
    fn from_real(value: f64) -> Self;
}

macro_rules! impl_convert {
    ($($type:ty),*) => {$(
        impl Convert for $type {
            fn to_integer(self) -> i128 {
                self as i128
            }

            fn to_real(self) -> f64 {
                self as f64
            }

            fn from_integer(value: i128) -> Self {
                if !Self::DTYPE.is_float() {
                    return value.clamp(Self::MIN as i128, Self::MAX as i128) as Self;
                }
                // The value came from an element, so it fits an `i64` or a `u64`. Those are faster to convert.
                match i64::try_from(value) {
                    Ok(signed) => signed as Self,
                    Err(_) => value as u64 as Self,
                }
            }

            fn from_real(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

impl_convert!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

impl Convert for f16 {
    fn to_integer(self) -> i128 {
        self.to_real() as i128
    }

    fn to_real(self) -> f64 {
        self.into()
    }

    fn from_integer(value: i128) -> Self {
        Self::from_real(f64::from_integer(value))
    }

    /// `f16::from_f64` rounds twice on some processors, and the first rounding can make a false tie for the second. So
    /// a value that float32 cannot hold is first rounded to the neighbour with an odd last bit, which is never a tie.
    fn from_real(value: f64) -> Self {
        let nearest = value as f32;
        if f64::from(nearest) == value || !nearest.is_finite() {
            return Self::from_f32(nearest);
        }
        let was_rounded_away_from_zero = f64::from(nearest).abs() > value.abs();
        let truncated_bits = nearest.to_bits() - u32::from(was_rounded_away_from_zero);
        Self::from_f32(f32::from_bits(truncated_bits | 1))
    }
}

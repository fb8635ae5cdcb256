//! The conversion kernel: another dtype, without going through float32.

use crate::simd::TILE;
use crate::{Buffers, DType, Element, Tensor, f16, with_element};

/// As NumPy's `astype`, except that an integer dtype saturates where NumPy wraps, and takes NaN as 0.
pub fn convert(input: &Tensor, dtype: DType, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(dtype, input.shape(), buffers);
    match (input.dtype(), dtype) {
        (DType::Float32, DType::Uint8) => narrow(input.values(), out.values_mut(), u8::MAX.into(), |bits| bits as u8),
        (DType::Float32, DType::Uint16) => {
            narrow(input.values(), out.values_mut(), u16::MAX.into(), |bits| bits as u16)
        }
        _ => convert_any(input, &mut out),
    }
    out
}

/// The usual ways back from arithmetic, in a form that vectorises, as `as` does not.
fn narrow<T>(values: &[f32], out: &mut [T], most: f32, of_bits: impl Fn(u32) -> T) {
    // From here on floats are whole numbers, and their low bits count them.
    const WHOLE: f32 = (1 << 23) as f32;
    for (out, &x) in out.iter_mut().zip(values) {
        let x = if x > 0.0 { x } else { 0.0 };
        let x = if x < most { x } else { most };
        let nearest = x + WHOLE;
        *out = of_bits(nearest.to_bits() - u32::from(nearest - WHOLE > x));
    }
}

fn convert_any(input: &Tensor, out: &mut Tensor) {
    let dtype = out.dtype();
    let (mut wholes, mut reals) = ([0; TILE], [0.0; TILE]);
    for start in (0..input.len()).step_by(TILE) {
        let range = start..input.len().min(start + TILE);
        let (wholes, reals) = (&mut wholes[..range.len()], &mut reals[..range.len()]);
        with_element!(input.dtype(), T => {
            let values = &input.values::<T>()[range.clone()];
            if T::DTYPE.is_float() {
                reals.iter_mut().zip(values).for_each(|(out, value)| *out = Convert::real(*value));
            } else {
                wholes.iter_mut().zip(values).for_each(|(out, value)| *out = Convert::whole(*value));
            }
        });
        with_element!(dtype, T => {
            let out = &mut out.values_mut::<T>()[range];
            match (dtype == DType::Bool, input.dtype().is_float()) {
                (true, true) => fill(out, reals, |real| T::from_whole((real != 0.0).into())),
                (true, false) => fill(out, wholes, |whole| T::from_whole((whole != 0).into())),
                (false, true) => fill(out, reals, |real| T::from_real(if real.is_nan() { f64::NAN } else { real })),
                (false, false) => fill(out, wholes, T::from_whole),
            }
        });
    }
}

/// The little-endian bytes of `value` as an element of `dtype`, padded with zeros.
pub fn element_bytes(value: f64, dtype: DType) -> [u8; 8] {
    let (element, mut bytes) = (convert(&Tensor::from_values(&[], &[value]), dtype, &crate::Fresh), [0; 8]);
    bytes[..dtype.size_bytes()].copy_from_slice(element.bytes());
    bytes
}

/// What becomes of `value` in an array of `dtype`.
pub fn as_stored(value: f64, dtype: DType) -> f64 {
    with_element!(dtype, T => Convert::real(T::from_real(value)))
}

fn fill<W: Copy, T>(out: &mut [T], wide: &[W], narrow: impl Fn(W) -> T) {
    out.iter_mut().zip(wide).for_each(|(out, value)| *out = narrow(*value));
}

trait Convert: Element {
    fn whole(self) -> i128;
    fn real(self) -> f64;
    fn from_whole(value: i128) -> Self;
    fn from_real(value: f64) -> Self;
}

macro_rules! conversions {
    ($($type:ty),*) => {$(
        impl Convert for $type {
            fn whole(self) -> i128 {
                self as i128
            }

            fn real(self) -> f64 {
                self as f64
            }

            fn from_whole(value: i128) -> Self {
                match (Self::DTYPE.is_float(), i64::try_from(value)) {
                    (true, Ok(narrow)) => narrow as Self,
                    (true, Err(_)) => value as u64 as Self,
                    (false, _) => value.clamp(Self::MIN as i128, Self::MAX as i128) as Self,
                }
            }

            fn from_real(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

conversions!(u8, u16, u32, u64, i8, i16, i32, i64, f32, f64);

impl Convert for f16 {
    fn whole(self) -> i128 {
        self.real() as i128
    }

    fn real(self) -> f64 {
        self.into()
    }

    fn from_whole(value: i128) -> Self {
        Self::from_real(f64::from_whole(value))
    }

    /// `f16::from_f64` rounds twice on some processors. An inexact float32 with an odd last bit is never a tie.
    fn from_real(value: f64) -> Self {
        let near = value as f32;
        if f64::from(near) == value || !near.is_finite() {
            return Self::from_f32(near);
        }
        let towards_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
        Self::from_f32(f32::from_bits(towards_zero | 1))
    }
}

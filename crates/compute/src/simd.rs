//! The choice of vector instructions. Kernels are written once over eight lanes, so it never changes a result.

use alloc::vec;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8};

pub(crate) const LANES: usize = 8;

/// Elements that a kernel handles at a time: small enough that several operations on them stay in the L1 cache.
pub(crate) const TILE: usize = 512;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Level);

impl Isa {
    /// The fastest: AVX2 or better where the processor has it, NEON, or wasm simd128.
    pub fn best() -> Self {
        Self(Level::try_detect().unwrap_or(Level::baseline()))
    }

    /// Every choice, starting with plain scalar code.
    pub fn all() -> Vec<Self> {
        let best = Self::best();
        let mut all = vec![Self(Level::fallback()), Self(Level::baseline())];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        all.extend(best.0.as_avx2().map(|avx2| Self(Level::Avx2(avx2))));
        all.push(best);
        all
    }
}

/// Replaces each group of lanes with `f` of it. A short last group is padded, so it gets the same arithmetic.
#[inline(always)]
pub(crate) fn update<S: Simd>(simd: S, values: &mut [f32], f: impl Fn(f32x8<S>) -> f32x8<S>) {
    let (groups, rest) = values.as_chunks_mut::<LANES>();
    for group in groups {
        prefetch_after(group);
        f(f32x8::load_array_ref(simd, group)).store_array(group);
    }
    if !rest.is_empty() {
        let mut padded = [0.0; LANES];
        padded[..rest.len()].copy_from_slice(rest);
        rest.copy_from_slice(&f(f32x8::load_array(simd, padded)).as_slice()[..rest.len()]);
    }
}

/// Asks for the memory some way after `value`. The processor's own guess stops at each page, and while a kernel computes.
#[inline(always)]
pub(crate) fn prefetch_after<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has this instruction, and it takes any address.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(core::ptr::from_ref(value).cast::<i8>().wrapping_add(4096));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// `f` of each lane. A choice between two floats is one instruction when it is written so, and three with a mask.
#[inline(always)]
pub(crate) fn lanewise<S: Simd>(simd: S, a: f32x8<S>, b: f32x8<S>, f: impl Fn(f32, f32) -> f32) -> f32x8<S> {
    let (mut a, b) = (a.to_array(), b.to_array());
    for lane in 0..LANES {
        a[lane] = f(a[lane], b[lane]);
    }
    f32x8::load_array(simd, a)
}

// `f32::min` and `f32::max` leave the sign of a zero to the processor. These keep `best` if either is NaN.
#[inline(always)]
pub(crate) fn lesser(best: f32, x: f32) -> f32 {
    if x < best { x } else { best }
}

#[inline(always)]
pub(crate) fn greater(best: f32, x: f32) -> f32 {
    if x > best { x } else { best }
}

/// Processors disagree on the sign and payload of a NaN that arithmetic makes.
#[inline(always)]
pub(crate) fn canonicalise_nans<S: Simd>(simd: S, values: &mut [f32]) {
    // Looking first is much the faster: a store that depends on the value becomes a masked one, which some
    // processors do slowly.
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut all_numbers = f32x8::splat(simd, 0.0).simd_eq(0.0);
    for group in groups {
        let x = f32x8::load_array_ref(simd, group);
        all_numbers &= x.simd_eq(x);
    }
    if !all_numbers.all_true() || rest.iter().any(|x| x.is_nan()) {
        values.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = CANONICAL_NAN);
    }
}

pub(crate) const CANONICAL_NAN: f32 = f32::from_bits(0x7fc0_0000);

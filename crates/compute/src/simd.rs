//! Choosing vector instructions, and the small vector helpers that the kernels share.
//!
//! Kernels are written once over a fixed number of lanes, so the choice never changes a result. `fearless_simd`'s
//! `dispatch!` compiles a block of code once for each instruction set. Only what is inlined into that block is compiled
//! with those instructions, which is why the functions and closures that it calls are `#[inline(always)]`.

use alloc::vec;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{Level, f32x8, f32x16};

/// The float32 values in a vector, whatever the width of the processor's own registers.
pub(crate) const LANES: usize = 8;

/// The float32 values in a vector of element-wise work, whose results cannot depend on that number. They fill a cache
/// line, and a register of AVX-512.
pub(crate) const WIDE_LANES: usize = 16;

/// The elements that a kernel handles at a time: so few that they stay in the L1 cache through several operations.
pub(crate) const TILE: usize = 512;

/// The size of a cache line, which is what one prefetch loads.
pub(crate) const CACHE_LINE_BYTES: usize = 64;

/// The one NaN that kernels write.
pub(crate) const CANONICAL_NAN: f32 = f32::from_bits(0x7fc0_0000);

/// An instruction set that this processor has, for kernels to run with. Every choice gives the same bytes.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Level);

impl Isa {
    /// The fastest choice: AVX2 or better where the processor has it, NEON, or wasm simd128. Without this crate's `std`
    /// feature the processor's features are not detected, and the choice is the target's baseline.
    pub fn best() -> Self {
        Self(Level::try_detect().unwrap_or(Level::baseline()))
    }

    /// Every choice, from plain scalar code to the fastest, for checking that they agree. A choice may be repeated.
    pub fn all() -> Vec<Self> {
        let best = Self::best();
        let mut all = vec![Self(Level::fallback()), Self(Level::baseline())];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if let Some(avx2) = best.0.as_avx2() {
            all.push(Self(Level::Avx2(avx2)));
        }
        all.push(best);
        all
    }
}

/// Replaces each vector of `values` with `f` of it. Values that are left over are padded to a whole vector, so that
/// they get the same arithmetic.
#[inline(always)]
pub(crate) fn map_in_place<S: Simd>(simd: S, values: &mut [f32], f: impl Fn(f32x16<S>) -> f32x16<S>) {
    let (vectors, leftover) = values.as_chunks_mut::<WIDE_LANES>();
    for vector in vectors {
        prefetch_after(vector);
        f(f32x16::load_array_ref(simd, vector)).store_array(vector);
    }
    if !leftover.is_empty() {
        let mut padded = [0.0; WIDE_LANES];
        padded[..leftover.len()].copy_from_slice(leftover);
        let result = f(f32x16::load_array(simd, padded));
        leftover.copy_from_slice(&result.as_slice()[..leftover.len()]);
    }
}

/// Replaces each whole vector of `values` with `f` of it and the corresponding vector of `others`. Values that are left
/// over are not touched.
#[inline(always)]
pub(crate) fn zip_in_place<S: Simd>(
    simd: S,
    values: &mut [f32],
    others: &[f32],
    f: impl Fn(f32x8<S>, f32x8<S>) -> f32x8<S>,
) {
    for (vector, other) in values.as_chunks_mut::<LANES>().0.iter_mut().zip(others.as_chunks::<LANES>().0) {
        f(f32x8::load_array_ref(simd, vector), f32x8::load_array_ref(simd, other)).store_array(vector);
    }
}

/// Asks the processor to start loading the memory one page after `value`. The processor's own prefetching stops at the
/// end of each page, and while a kernel computes. This does nothing except on x86-64.
#[inline(always)]
pub(crate) fn prefetch_after<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has this instruction, and it takes any address.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        const PAGE_BYTES: usize = 4096;
        _mm_prefetch::<_MM_HINT_T1>(core::ptr::from_ref(value).cast::<i8>().wrapping_add(PAGE_BYTES));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}

/// Does [`prefetch_after`] for each cache line of `values`.
#[inline(always)]
pub(crate) fn prefetch_lines_after<T>(values: &[T]) {
    let mut index = 0;
    while let Some(value) = values.get(index) {
        prefetch_after(value);
        index += CACHE_LINE_BYTES / size_of::<T>();
    }
}

/// Asks the processor to start loading the element at `index`, which need not be within `values`. This does nothing
/// except on x86-64.
#[inline(always)]
pub(crate) fn prefetch_near<T>(values: &[T], index: isize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has this instruction, and it takes any address.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().wrapping_offset(index).cast::<i8>());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (values, index);
}

/// Applies `f` to each pair of lanes. The compiler turns [`lesser`] or [`greater`] into one instruction when it is
/// written so, whereas a choice by a mask takes three.
#[inline(always)]
pub(crate) fn lanewise<S: Simd, V: SimdBase<S, Element = f32>>(mut a: V, b: V, f: impl Fn(f32, f32) -> f32) -> V {
    for (a, &b) in a.as_mut_slice().iter_mut().zip(b.as_slice()) {
        *a = f(*a, b);
    }
    a
}

/// The lesser of two values, and `current` if either is NaN. `f32::min` would leave the sign of a zero to the
/// processor.
#[inline(always)]
pub(crate) fn lesser(current: f32, x: f32) -> f32 {
    if x < current { x } else { current }
}

/// The greater of two values, and `current` if either is NaN. `f32::max` would also leave the sign of a zero to the
/// processor.
#[inline(always)]
pub(crate) fn greater(current: f32, x: f32) -> f32 {
    if x > current { x } else { current }
}

/// Replaces every NaN with [`CANONICAL_NAN`]. Processors disagree on the sign and payload of a NaN that arithmetic
/// makes.
#[inline(always)]
pub(crate) fn canonicalise_nans<S: Simd>(simd: S, values: &mut [f32]) {
    // It is much faster to look for a NaN first. A store that depends on the value becomes a masked store, which some
    // processors do slowly.
    let (vectors, leftover) = values.as_chunks::<WIDE_LANES>();
    // The mask starts as all true, and only NaN is unequal to itself.
    let mut are_numbers = f32x16::splat(simd, 0.0).simd_eq(0.0);
    for vector in vectors {
        let x = f32x16::load_array_ref(simd, vector);
        are_numbers &= x.simd_eq(x);
    }
    if !are_numbers.all_true() || leftover.iter().any(|x| x.is_nan()) {
        for x in values {
            if x.is_nan() {
                *x = CANONICAL_NAN;
            }
        }
    }
}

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
        f(f32x8::load_array_ref(simd, group)).store_array(group);
    }
    if !rest.is_empty() {
        let mut padded = [0.0; LANES];
        padded[..rest.len()].copy_from_slice(rest);
        rest.copy_from_slice(&f(f32x8::load_array(simd, padded)).as_slice()[..rest.len()]);
    }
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

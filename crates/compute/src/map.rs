//! The element-wise kernel: a short program that runs on each value, in float32.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};
use serde::{Deserialize, Serialize};

use crate::simd::{TILE, canonicalise_nans, update};
use crate::{Buffers, DType, Isa, Moments, Tensor};

/// The number of a reduction's result within a graph.
pub type Slot = usize;

/// A number that is given, or measured by an earlier reduction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    Constant(f32),
    Measured(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    /// As `numpy.clip`: NaN stays NaN.
    Clip { min: f32, max: f32 },
    /// 1 where the value is not zero, and 0 where it is.
    NonZero,
    /// (x − mean) / std, and 0 where the std is 0.
    Standardise { mean: Scalar, std: Scalar },
    /// (x − min) / (max − min), and 0 where they are equal.
    Rescale(Slot),
    /// 1 where the value is one more than its index along a last axis of this length, and 0 elsewhere.
    IsChannel(usize),
}

impl Op {
    /// The reductions that must run first.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let slot = |scalar| if let Scalar::Measured(slot) = scalar { Some(slot) } else { None };
        let slots = match *self {
            Self::Standardise { mean, std } => [slot(mean), slot(std)],
            Self::Rescale(range) => [Some(range), None],
            _ => [None, None],
        };
        slots.into_iter().flatten()
    }
}

/// An op whose measurements have been looked up.
#[derive(Clone, Copy)]
pub(crate) enum Ready {
    Clip { min: f32, max: f32 },
    NonZero,
    ShiftAndDivide { shift: f32, divisor: f32 },
    IsChannel(usize),
}

pub(crate) fn ready(program: &[Op], slots: &[Moments]) -> Vec<Ready> {
    let value = |scalar, statistic: fn(&Moments) -> f64| match scalar {
        Scalar::Constant(value) => value,
        Scalar::Measured(slot) => statistic(&slots[slot]) as f32,
    };
    let ready = |op: &Op| match *op {
        Op::Clip { min, max } => Ready::Clip { min, max },
        Op::NonZero => Ready::NonZero,
        Op::Standardise { mean, std } => {
            Ready::ShiftAndDivide { shift: value(mean, |moments| moments.mean), divisor: value(std, Moments::std) }
        }
        Op::Rescale(slot) => {
            Ready::ShiftAndDivide { shift: slots[slot].min, divisor: slots[slot].max - slots[slot].min }
        }
        Op::IsChannel(channels) => Ready::IsChannel(channels),
    };
    program.iter().map(ready).collect()
}

/// Runs `program` on every element. An owned float32 input becomes the output.
pub fn map(isa: Isa, input: Cow<'_, Tensor>, program: &[Op], slots: &[Moments], buffers: &dyn Buffers) -> Tensor {
    let (source, mut out) = match input {
        Cow::Owned(tensor) if tensor.dtype() == DType::Float32 => (None, tensor),
        other => {
            let out = Tensor::scratch(DType::Float32, other.shape(), buffers);
            (Some(other), out)
        }
    };
    let may_hold_nan = !program.is_empty() || source.as_ref().is_none_or(|source| source.dtype().is_float());
    let program = ready(program, slots);
    let tiles = out.values_mut::<f32>().chunks_mut(TILE);
    dispatch!(isa.0, simd => {
        for (n, tile) in tiles.enumerate() {
            if let Some(source) = &source {
                source.load_f32(n * TILE, 1, tile);
            }
            run_program(simd, &program, n * TILE, tile);
            if may_hold_nan {
                canonicalise_nans(simd, tile);
            }
        }
    });
    if let Some(Cow::Owned(source)) = source {
        source.recycle(buffers);
    }
    out
}

/// Runs `program` on `tile`, whose first element is number `start` of its array.
#[inline(always)]
pub(crate) fn run_program<S: Simd>(simd: S, program: &[Ready], start: usize, tile: &mut [f32]) {
    for op in program {
        match *op {
            Ready::Clip { min, max } => {
                let (min, max) = (f32x8::splat(simd, min), f32x8::splat(simd, max));
                update(
                    simd,
                    tile,
                    #[inline(always)]
                    |x| {
                        let x = x.simd_lt(min).select(min, x);
                        x.simd_gt(max).select(max, x)
                    },
                );
            }
            Ready::NonZero => {
                let (zero, one) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 1.0));
                update(
                    simd,
                    tile,
                    #[inline(always)]
                    |x| x.simd_eq(zero).select(zero, one),
                );
            }
            Ready::ShiftAndDivide { divisor: 0.0, .. } => tile.fill(0.0),
            Ready::ShiftAndDivide { shift, divisor } => update(
                simd,
                tile,
                #[inline(always)]
                |x| (x - shift) / divisor,
            ),
            Ready::IsChannel(channels) => {
                let ids = (1..=channels).cycle().skip(start % channels);
                tile.iter_mut().zip(ids).for_each(|(x, id)| *x = f32::from(*x == id as f32));
            }
        }
    }
}

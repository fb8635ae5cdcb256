//! The element-wise kernel: a short program that runs on each value, in float32.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};
use serde::{Deserialize, Serialize};

use crate::simd::{LANES, TILE, canonicalise_nans, greater, lanewise, lesser, prefetch_after, update};
use crate::{Buffers, DType, Isa, Moments, Tensor};

/// A short remap compares each value with every pair, and a longer one searches.
const MAX_COMPARED_PAIRS: usize = 8;

const MIN_TABLE_RUN: usize = 1024;

/// The number of a reduction's result within a graph.
pub type Slot = usize;

/// The indices of one axis, each of which has its own numbers: element `n` is in group `n / stride % count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Groups {
    pub count: usize,
    pub stride: usize,
}

impl Groups {
    pub const ONE: Self = Self { count: 1, stride: 1 };

    pub fn along(shape: &[usize], axis: usize) -> Self {
        Self { count: shape[axis].max(1), stride: shape[axis + 1..].iter().product::<usize>().max(1) }
    }
}

/// A number that is given, or measured by an earlier reduction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    Constant(f32),
    Measured(Slot),
    /// One for each group.
    Constants(Vec<f32>),
    /// A slot for each group, from this one.
    MeasuredEach(Slot),
}

impl Scalar {
    pub fn slot(&self) -> Option<Slot> {
        if let Self::Measured(slot) | Self::MeasuredEach(slot) = self { Some(*slot) } else { None }
    }
}

/// NaN stays NaN, except in `NonZero`, `IsChannel` and `Remap`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Op {
    Clip {
        min: f32,
        max: f32,
    },
    /// 1 where the value is not zero, and 0 where it is.
    NonZero,
    /// (x − mean) / (std + epsilon), and 0 where that divides by 0.
    Standardise {
        mean: Scalar,
        std: Scalar,
        epsilon: f32,
        groups: Groups,
    },
    /// (x − min) / (max − min), and 0 where they are equal. There is a slot for each group.
    Rescale(Slot, Groups),
    /// 1 where the value is `first` plus its index along a last axis of `channels`, and 0 elsewhere.
    IsChannel {
        channels: usize,
        first: usize,
    },
    Linear {
        factor: f32,
        offset: f32,
    },
    /// Raises the value's share of the measured range to a power, and keeps the range.
    Gamma {
        range: Slot,
        exponent: f32,
    },
    /// `pairs` are sorted by their first value, which becomes their second. Any other becomes `other`, or stays.
    Remap {
        pairs: Vec<[f32; 2]>,
        nan: f32,
        other: Option<f32>,
    },
    /// To the nearest whole number, and half to even.
    Round,
}

impl Op {
    /// The reductions that must run first.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        let slots = match self {
            Self::Standardise { mean, std, .. } => [mean.slot(), std.slot()],
            Self::Rescale(range, _) | Self::Gamma { range, .. } => [Some(*range), None],
            _ => [None, None],
        };
        slots.into_iter().flatten()
    }

    /// Whether the result depends on an element's place, so that nothing may move elements before it runs.
    pub fn is_placed(&self) -> bool {
        match self {
            Self::Standardise { groups, .. } | Self::Rescale(_, groups) => groups.count > 1,
            other => matches!(other, Self::IsChannel { .. }),
        }
    }
}

/// An op, with the shift and divisor of each group looked up if it has them.
pub(crate) struct Ready<'a>(&'a Op, Vec<[f32; 2]>);

pub(crate) fn ready<'a>(program: &'a [Op], slots: &[Moments]) -> Vec<Ready<'a>> {
    let value = |scalar: &Scalar, group: usize, statistic: fn(&Moments) -> f64| match scalar {
        Scalar::Constant(value) => *value,
        Scalar::Constants(values) => values[group],
        Scalar::Measured(slot) => statistic(&slots[*slot]) as f32,
        Scalar::MeasuredEach(slot) => statistic(&slots[slot + group]) as f32,
    };
    let ranges =
        |first: Slot, count| slots[first..][..count].iter().map(|slot| [slot.min, slot.max - slot.min]).collect();
    let numbers = |op: &Op| match op {
        Op::Standardise { mean, std, epsilon, groups } => (0..groups.count)
            .map(|group| [value(mean, group, |moments| moments.mean), value(std, group, Moments::std) + epsilon])
            .collect(),
        Op::Rescale(slot, groups) => ranges(*slot, groups.count),
        Op::Gamma { range, .. } => ranges(*range, 1),
        _ => Vec::new(),
    };
    program.iter().map(|op| Ready(op, numbers(op))).collect()
}

/// Runs `program` on every element. An owned float32 input becomes the output.
pub fn map(isa: Isa, input: Cow<'_, Tensor>, program: &[Op], slots: &[Moments], buffers: &dyn Buffers) -> Tensor {
    if let Some(run_len) = table_run(&input, program) {
        let out = by_table(isa, &input, &ready(program, slots), run_len, buffers);
        if let Cow::Owned(input) = input {
            input.recycle(buffers);
        }
        return out;
    }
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
                tile.iter().step_by(16).for_each(prefetch_after);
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

/// If the input is bytes, how many of them in a row `program` treats alike, where that is enough to pay for a table.
fn table_run(input: &Tensor, program: &[Op]) -> Option<usize> {
    let run_len = match Vec::from_iter(program.iter().filter(|op| op.is_placed()))[..] {
        [] => input.len(),
        [Op::Standardise { groups, .. } | Op::Rescale(_, groups)] => groups.stride,
        _ => 0,
    };
    (input.dtype() == DType::Uint8 && !program.is_empty() && run_len >= MIN_TABLE_RUN).then_some(run_len)
}

/// Runs `program` on each of the 256 values, and looks the elements up.
fn by_table(isa: Isa, input: &Tensor, program: &[Ready], run_len: usize, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(DType::Float32, input.shape(), buffers);
    for (n, (bytes, values)) in
        input.bytes().chunks(run_len).zip(out.values_mut::<f32>().chunks_mut(run_len)).enumerate()
    {
        let mut table: [f32; 256] = core::array::from_fn(|byte| byte as f32);
        dispatch!(isa.0, simd => {
            run_program(simd, program, n * run_len, &mut table);
            canonicalise_nans(simd, &mut table);
        });
        let ((values, last_values), (bytes, last_bytes)) = (values.as_chunks_mut::<16>(), bytes.as_chunks::<16>());
        for (values, bytes) in values.iter_mut().zip(bytes) {
            prefetch_after(values);
            // `array::map` is not inlined here, and then takes three times as long.
            for lane in 0..16 {
                values[lane] = table[usize::from(bytes[lane])];
            }
        }
        last_values.iter_mut().zip(last_bytes).for_each(|(value, &byte)| *value = table[usize::from(byte)]);
    }
    out
}

/// Runs `program` on `tile`, whose first element is number `start` of its array.
#[inline(always)]
pub(crate) fn run_program<S: Simd>(simd: S, program: &[Ready], start: usize, tile: &mut [f32]) {
    for Ready(op, numbers) in program {
        match **op {
            Op::Clip { min, max } => {
                let (min, max) = (f32x8::splat(simd, min), f32x8::splat(simd, max));
                update(
                    simd,
                    tile,
                    #[inline(always)]
                    |x| lanewise(simd, lanewise(simd, x, min, greater), max, lesser),
                );
            }
            Op::NonZero => {
                let (zero, one) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, 1.0));
                update(
                    simd,
                    tile,
                    #[inline(always)]
                    |x| x.simd_eq(zero).select(zero, one),
                );
            }
            Op::Standardise { groups, .. } | Op::Rescale(_, groups) => {
                shift_and_divide(simd, numbers, groups, start, tile);
            }
            Op::IsChannel { channels, first } => {
                let ids = (first..first + channels).cycle().skip(start % channels);
                tile.iter_mut().zip(ids).for_each(|(x, id)| *x = f32::from(*x == id as f32));
            }
            Op::Linear { factor, offset } => update(
                simd,
                tile,
                #[inline(always)]
                |x| x * factor + offset,
            ),
            Op::Gamma { exponent, .. } => {
                let [min, range] = numbers[0];
                tile.iter_mut().for_each(|x| *x = libm::powf(quotient(*x, numbers[0]), exponent) * range + min);
            }
            Op::Remap { ref pairs, nan, other } if pairs.len() <= MAX_COMPARED_PAIRS => {
                let splat = |value: f32| f32x8::splat(simd, value);
                update(
                    simd,
                    tile,
                    #[inline(always)]
                    |x| {
                        let unlisted = x.simd_eq(x).select(other.map_or(x, splat), splat(nan));
                        pairs.iter().fold(
                            unlisted,
                            #[inline(always)]
                            |out, &[from, to]| x.simd_eq(from).select(splat(to), out),
                        )
                    },
                );
            }
            Op::Remap { ref pairs, nan, other } => remap(pairs, nan, other, tile),
            Op::Round => tile.iter_mut().for_each(|x| *x = libm::rintf(*x)),
        }
    }
}

#[inline(always)]
fn quotient(x: f32, [shift, divisor]: [f32; 2]) -> f32 {
    if divisor == 0.0 && !x.is_nan() { 0.0 } else { (x - shift) / divisor }
}

#[inline(always)]
fn shift_and_divide<S: Simd>(simd: S, numbers: &[[f32; 2]], groups: Groups, start: usize, mut tile: &mut [f32]) {
    let mut group = start / groups.stride % groups.count;
    let mut left = if groups.count == 1 { tile.len() } else { groups.stride - start % groups.stride };
    while !tile.is_empty() {
        let pair @ [shift, divisor] = numbers[group];
        let run;
        (run, tile) = tile.split_at_mut(left.min(tile.len()));
        if divisor == 0.0 || run.len() < LANES {
            run.iter_mut().for_each(|x| *x = quotient(*x, pair));
        } else {
            update(
                simd,
                run,
                #[inline(always)]
                |x| (x - shift) / divisor,
            );
        }
        (group, left) = (if group + 1 == groups.count { 0 } else { group + 1 }, groups.stride);
    }
}

/// Labels come in runs, so the last answer is kept.
#[inline(always)]
fn remap(pairs: &[[f32; 2]], nan: f32, other: Option<f32>, tile: &mut [f32]) {
    let mut last = [f32::NAN, nan];
    for x in tile {
        if x.to_bits() != last[0].to_bits() {
            last = match pairs.get(pairs.partition_point(|pair| pair[0] < *x)) {
                _ if x.is_nan() => [*x, nan],
                Some(&[from, to]) if from == *x => [*x, to],
                _ => [*x, other.unwrap_or(*x)],
            };
        }
        *x = last[1];
    }
}

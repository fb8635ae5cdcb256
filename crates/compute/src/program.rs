//! Running a program of element-wise ops on a tile of float32 values (a short run of an array's elements), with vector
//! instructions. The map kernel and the reduction both do so, in two steps: [`prepare`] once, and then [`run_program`]
//! on each tile.
//!
//! Everything that `run_program` calls is `#[inline(always)]`, closures included, for the reason that `simd` gives.

use alloc::vec::Vec;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::intensity::{Stretch, power, suits_vector_power};
use crate::moments::Moments;
use crate::op::{Groups, Op, Scalar, Slot};
use crate::simd::{WIDE_LANES, greater, lanewise, lesser, map_in_place};

/// A remap of up to this many pairs compares each value with every pair, and a longer one uses binary search.
const MAX_COMPARED_PAIRS: usize = 8;

/// An op, with the measurements that it needs looked up.
pub(crate) struct PreparedOp<'a> {
    op: &'a Op,
    /// One for each of the op's groups. It is empty if the op does not normalise.
    normalisations: Vec<Normalisation>,
    /// The results of earlier reductions, for ops that need little work to use them.
    slots: &'a [Moments],
}

/// The function (x − shift) / divisor, which implements both standardising and rescaling.
#[derive(Clone, Copy)]
struct Normalisation {
    shift: f32,
    divisor: f32,
}

impl Normalisation {
    /// Dividing by zero gives 0, and NaN stays NaN.
    #[inline(always)]
    fn apply(self, x: f32) -> f32 {
        if self.divisor == 0.0 && !x.is_nan() { 0.0 } else { (x - self.shift) / self.divisor }
    }
}

/// Looks up in `slots` what each op of `program` needs from earlier reductions.
pub(crate) fn prepare<'a>(program: &'a [Op], slots: &'a [Moments]) -> Vec<PreparedOp<'a>> {
    program.iter().map(|op| PreparedOp { op, normalisations: normalisations(op, slots), slots }).collect()
}

fn normalisations(op: &Op, slots: &[Moments]) -> Vec<Normalisation> {
    match op {
        Op::Standardise { mean, std, epsilon, groups } | Op::StandardiseNonZero { mean, std, epsilon, groups } => {
            let of_group = |group: usize| Normalisation {
                shift: scalar_value(mean, group, slots, |moments| moments.mean),
                divisor: scalar_value(std, group, slots, Moments::std) + epsilon,
            };
            (0..groups.count).map(of_group).collect()
        }
        Op::Rescale(slot, groups) => to_unit_range(slots, *slot, groups.count),
        Op::Gamma { range, .. } | Op::FastGamma { range, .. } => to_unit_range(slots, *range, 1),
        _ => Vec::new(),
    }
}

/// The value of `scalar` for one group. If the scalar is measured, `statistic` picks it from the slot.
fn scalar_value(scalar: &Scalar, group: usize, slots: &[Moments], statistic: fn(&Moments) -> f64) -> f32 {
    match scalar {
        Scalar::Constant(value) => *value,
        Scalar::Constants(values) => values[group],
        Scalar::Measured(slot) => statistic(&slots[*slot]) as f32,
        Scalar::MeasuredEach(first) => statistic(&slots[first + group]) as f32,
    }
}

/// For each of `count` slots from `first`, the normalisation that takes its range to between 0 and 1.
fn to_unit_range(slots: &[Moments], first: Slot, count: usize) -> Vec<Normalisation> {
    let of_slot = |moments: &Moments| Normalisation { shift: moments.min, divisor: moments.max - moments.min };
    slots[first..][..count].iter().map(of_slot).collect()
}

/// Runs `program` on `tile`, whose first element is number `start` of its array. Each op passes over the whole tile
/// before the next begins, so the cost of choosing an op is paid once a tile.
#[inline(always)]
pub(crate) fn run_program<S: Simd>(simd: S, program: &[PreparedOp], start: usize, tile: &mut [f32]) {
    for PreparedOp { op, normalisations, slots } in program {
        match **op {
            Op::Clip { min, max } => clip(simd, min, max, tile),
            Op::NonZero => non_zero(simd, tile),
            Op::Standardise { groups, .. } | Op::Rescale(_, groups) => {
                normalise(simd, normalisations, groups, start, tile);
            }
            Op::StandardiseNonZero { groups, .. } => normalise_non_zero(simd, normalisations, groups, start, tile),
            Op::IsChannel { channels, first } => is_channel(channels, first, start, tile),
            Op::Linear { factor, offset } => linear(simd, factor, offset, tile),
            Op::Gamma { exponent, .. } => gamma(normalisations[0], exponent, tile),
            Op::FastGamma { exponent, .. } => fast_gamma(simd, normalisations[0], exponent, tile),
            Op::Power(exponent) => power(simd, exponent, tile),
            Op::Contrast { moments, factor, keeps_range } => {
                Stretch::about_mean(&slots[moments], factor).apply(simd, tile);
                if keeps_range {
                    clip(simd, slots[moments].min, slots[moments].max, tile);
                }
            }
            Op::MatchMoments { from, to } => Stretch::between(&slots[from], &slots[to]).apply(simd, tile),
            Op::Remap { ref pairs, nan, other } if pairs.len() <= MAX_COMPARED_PAIRS => {
                remap_by_comparing(simd, pairs, nan, other, tile);
            }
            Op::Remap { ref pairs, nan, other } => remap_by_searching(pairs, nan, other, tile),
            Op::Round => {
                for x in tile.iter_mut() {
                    *x = libm::rintf(*x);
                }
            }
        }
    }
}

#[inline(always)]
fn clip<S: Simd>(simd: S, min: f32, max: f32, tile: &mut [f32]) {
    let min = f32x16::splat(simd, min);
    let max = f32x16::splat(simd, max);
    map_in_place(
        simd,
        tile,
        #[inline(always)]
        |x| {
            let raised = lanewise(x, min, greater);
            lanewise(raised, max, lesser)
        },
    );
}

#[inline(always)]
fn non_zero<S: Simd>(simd: S, tile: &mut [f32]) {
    let zero = f32x16::splat(simd, 0.0);
    let one = f32x16::splat(simd, 1.0);
    map_in_place(
        simd,
        tile,
        #[inline(always)]
        |x| x.simd_eq(zero).select(zero, one),
    );
}

#[inline(always)]
fn linear<S: Simd>(simd: S, factor: f32, offset: f32, tile: &mut [f32]) {
    map_in_place(
        simd,
        tile,
        #[inline(always)]
        |x| x * factor + offset,
    );
}

/// Applies each group's normalisation to its elements. The tile is cut into runs that each lie within one group.
#[inline(always)]
fn normalise<S: Simd>(simd: S, normalisations: &[Normalisation], groups: Groups, start: usize, mut tile: &mut [f32]) {
    let mut group = start / groups.stride % groups.count;
    let mut run_len = if groups.count == 1 { tile.len() } else { groups.stride - start % groups.stride };
    while !tile.is_empty() {
        let normalisation = normalisations[group];
        let Normalisation { shift, divisor } = normalisation;
        let (run, rest) = tile.split_at_mut(run_len.min(tile.len()));
        if divisor == 0.0 || run.len() < WIDE_LANES {
            for x in run {
                *x = normalisation.apply(*x);
            }
        } else {
            map_in_place(
                simd,
                run,
                #[inline(always)]
                |x| (x - shift) / divisor,
            );
        }
        tile = rest;
        group = if group + 1 == groups.count { 0 } else { group + 1 };
        run_len = groups.stride;
    }
}

/// As [`normalise`], except that zeros stay as they are.
#[inline(always)]
fn normalise_non_zero<S: Simd>(
    simd: S,
    normalisations: &[Normalisation],
    groups: Groups,
    start: usize,
    tile: &mut [f32],
) {
    let mut buffer = [0.0; crate::simd::TILE];
    let normalised = &mut buffer[..tile.len()];
    normalised.copy_from_slice(tile);
    normalise(simd, normalisations, groups, start, normalised);
    for (x, &normalised) in tile.iter_mut().zip(&*normalised) {
        *x = if *x == 0.0 { *x } else { normalised };
    }
}

#[inline(always)]
fn is_channel(channels: usize, first_id: usize, start: usize, tile: &mut [f32]) {
    let channel_ids = (first_id..first_id + channels).cycle().skip(start % channels);
    // A `for` loop would call the iterator's `next` for every element, because that is too large to be inlined.
    tile.iter_mut().zip(channel_ids).for_each(|(x, id)| *x = f32::from(*x == id as f32));
}

/// It is not inlined, as it has no use for vector instructions.
#[inline(never)]
fn gamma(to_unit_range: Normalisation, exponent: f32, tile: &mut [f32]) {
    let Normalisation { shift: min, divisor: range } = to_unit_range;
    for x in tile {
        *x = libm::powf(to_unit_range.apply(*x), exponent) * range + min;
    }
}

#[inline(always)]
fn fast_gamma<S: Simd>(simd: S, to_unit_range: Normalisation, exponent: f32, tile: &mut [f32]) {
    let Normalisation { shift: min, divisor: range } = to_unit_range;
    if !suits_vector_power(min, range) {
        return gamma(to_unit_range, exponent, tile);
    }
    normalise(simd, &[to_unit_range], Groups::ONE, 0, tile);
    power(simd, exponent, tile);
    linear(simd, range, min, tile);
}

/// Remaps a vector of values at a time without a branch, by comparing them with every pair.
#[inline(always)]
fn remap_by_comparing<S: Simd>(simd: S, pairs: &[[f32; 2]], nan: f32, other: Option<f32>, tile: &mut [f32]) {
    map_in_place(
        simd,
        tile,
        #[inline(always)]
        |x| {
            let unlisted = match other {
                Some(other) => f32x16::splat(simd, other),
                None => x,
            };
            let is_number = x.simd_eq(x);
            let mut result = is_number.select(unlisted, f32x16::splat(simd, nan));
            for &[from, to] in pairs {
                result = x.simd_eq(from).select(f32x16::splat(simd, to), result);
            }
            result
        },
    );
}

/// Remaps one value at a time by binary search. Neighbouring labels are usually equal, so the latest result is cached.
#[inline(always)]
fn remap_by_searching(pairs: &[[f32; 2]], nan: f32, other: Option<f32>, tile: &mut [f32]) {
    let mut latest_input = f32::NAN;
    let mut latest_result = nan;
    for x in tile {
        if x.to_bits() != latest_input.to_bits() {
            latest_input = *x;
            let candidate = pairs.get(pairs.partition_point(|&[from, _]| from < *x));
            latest_result = match candidate {
                _ if x.is_nan() => nan,
                Some(&[from, to]) if from == *x => to,
                _ => other.unwrap_or(*x),
            };
        }
        *x = latest_result;
    }
}

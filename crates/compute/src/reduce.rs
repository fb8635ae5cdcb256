//! The reduction kernel, which measures the mean, spread and range of an array or of each group of its elements. Sums
//! are made in float64 and in a fixed order, so every processor gives the same bits.
//!
//! Results are written to *slots*, the numbered entries of a list from which a graph's later ops read them.

use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, f64x4};
use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::moments::Moments;
use crate::op::{Groups, Op, Slot};
use crate::program::{prepare, run_program};
use crate::simd::{Isa, LANES, TILE, greater, lanewise, lesser, prefetch_after};
use crate::tensor::Tensor;

/// The lanes of a float64 vector. It takes two such vectors to hold the values of one float32 vector.
const HALF_LANES: usize = LANES / 2;

/// One measurement of a reduction: the [`Moments`] that its input has after `program`, to be written to `slot`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// The ops to run on each element before it is measured. None of them may depend on the element's index.
    pub program: Vec<Op>,
    /// The slot of the first group. The other groups have the slots that follow it.
    pub slot: Slot,
    /// The groups of elements that are measured separately.
    pub groups: Groups,
    /// Whether NaN is left out altogether, so that it is not counted and does not make the mean NaN.
    pub skips_nan: bool,
}

/// Measures `input` as each of `probes` says, and writes the results to their `slots`.
pub fn reduce(isa: Isa, input: &Tensor, probes: &[Probe], slots: &mut [Moments]) {
    // The probes that measure every element together can share one pass over memory.
    let can_share_a_pass = |probe: &&Probe| probe.groups.count == 1 && !probe.skips_nan;
    let (sharing, separate): (Vec<&Probe>, Vec<&Probe>) = probes.iter().partition(can_share_a_pass);
    let programs: Vec<&[Op]> = sharing.iter().map(|probe| probe.program.as_slice()).collect();
    for (probe, measured) in sharing.iter().zip(moments(isa, input, &programs, slots)) {
        slots[probe.slot] = measured;
    }
    for probe in separate {
        let measured = moments_by_group(isa, input, probe, slots);
        slots[probe.slot..][..measured.len()].copy_from_slice(&measured);
    }
}

/// For each of `programs`, the moments that `input` has after it. All the programs share one pass over memory.
///
/// `slots` holds the results of earlier reductions, for the ops that read them.
pub fn moments(isa: Isa, input: &Tensor, programs: &[&[Op]], slots: &[Moments]) -> Vec<Moments> {
    let programs: Vec<_> = programs.iter().map(|program| prepare(program, slots)).collect();
    let mut sums: Vec<LaneSums> = programs.iter().map(|_| LaneSums::EMPTY).collect();
    let mut buffer = [0.0; TILE];
    let len = input.len();
    let floats = if input.dtype() == DType::Float32 { Some(input.values::<f32>()) } else { None };
    dispatch!(isa.0, simd => {
        for start in (0..len).step_by(TILE) {
            let tile = &mut buffer[..TILE.min(len - start)];
            for (program, sums) in programs.iter().zip(&mut sums) {
                match floats {
                    // Floats that no op changes are measured where they lie, without a copy.
                    Some(floats) if program.is_empty() => sums.add(simd, &floats[start..start + tile.len()]),
                    _ => {
                        input.load_f32(start, 1, tile);
                        run_program(simd, program, start, tile);
                        sums.add(simd, tile);
                    }
                }
            }
        }
    });
    sums.iter().map(LaneSums::finish).collect()
}

/// The moments of each of the probe's groups, one group after another.
fn moments_by_group(isa: Isa, input: &Tensor, probe: &Probe, slots: &[Moments]) -> Vec<Moments> {
    let program = prepare(&probe.program, slots);
    let Groups { count, stride } = probe.groups;
    // If the group axis is the innermost, or there is only one group, a group is one run of evenly spaced elements.
    // Otherwise it is many evenly spaced runs of consecutive elements.
    let is_one_run = count == 1 || stride == 1;
    let run_len = if is_one_run { input.len() / count } else { stride };
    let element_step = if is_one_run { count } else { 1 };

    let mut buffer = [0.0; TILE];
    let mut measured = Vec::new();
    dispatch!(isa.0, simd => {
        for group in 0..count {
            let mut sums = LaneSums::EMPTY;
            for run_start in (group * stride..input.len()).step_by((run_len * count).max(1)) {
                for start in (0..run_len).step_by(TILE) {
                    let tile = &mut buffer[..TILE.min(run_len - start)];
                    input.load_f32(run_start + start * element_step, element_step, tile);
                    run_program(simd, &program, 0, tile);
                    let len = if probe.skips_nan { remove_nans(tile) } else { tile.len() };
                    if len > 0 {
                        sums.add(simd, &tile[..len]);
                    }
                }
            }
            measured.push(sums.finish());
        }
    });
    measured
}

/// Moves the values that are not NaN to the front of `tile`, in order, and returns how many there are.
#[inline(always)]
fn remove_nans(tile: &mut [f32]) -> usize {
    let mut len = 0;
    for n in 0..tile.len() {
        // Every value is copied, and a NaN is then overwritten by the next, so that there is no branch.
        tile[len] = tile[n];
        len += usize::from(!tile[n].is_nan());
    }
    len
}

/// Running sums, kept separately for each of eight lanes. Element `i` of a tile always goes to lane `i % 8`, so the
/// rounding does not depend on the processor.
// The order of the fields matters. Were `min` and `max` next to each other, the compiler would join them in one AVX-512
// register, at half the speed.
#[repr(C)]
struct LaneSums {
    count: u64,
    /// The first value, if it is finite. Sums are of distances from the pivot, so that a large offset does not swamp a
    /// small spread, and a constant array has a spread of exactly zero.
    pivot: f64,
    min: [f32; LANES],
    /// The sums of the distances from the pivot.
    distances: [f64; LANES],
    /// The sums of the squares of those distances.
    squares: [f64; LANES],
    max: [f32; LANES],
}

impl LaneSums {
    const EMPTY: Self = Self {
        count: 0,
        pivot: 0.0,
        distances: [0.0; LANES],
        squares: [0.0; LANES],
        min: [f32::INFINITY; LANES],
        max: [f32::NEG_INFINITY; LANES],
    };

    /// Adds the values of a tile, which must not be empty.
    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, tile: &[f32]) {
        if self.count == 0 && tile[0].is_finite() {
            self.pivot = tile[0].into();
        }
        self.count += tile.len() as u64;

        let (vectors, leftover) = tile.as_chunks::<LANES>();
        self.add_vectors(simd, vectors);
        for (lane, &x) in leftover.iter().enumerate() {
            let distance = f64::from(x) - self.pivot;
            self.distances[lane] += distance;
            self.squares[lane] += distance * distance;
            self.min[lane] = lesser(self.min[lane], x);
            self.max[lane] = greater(self.max[lane], x);
        }
    }

    /// Adds eight values at a time, with the sums held in registers meanwhile.
    #[inline(always)]
    fn add_vectors<S: Simd>(&mut self, simd: S, vectors: &[[f32; LANES]]) {
        let mut distances = load_halves(simd, &self.distances);
        let mut squares = load_halves(simd, &self.squares);
        let mut min = f32x8::load_array(simd, self.min);
        let mut max = f32x8::load_array(simd, self.max);
        for vector in vectors {
            let x = f32x8::load_array_ref(simd, vector);
            prefetch_after(vector);
            min = lanewise(simd, min, x, lesser);
            max = lanewise(simd, max, x, greater);
            let (low, high) = x.widen();
            for (half, wide) in [low, high].into_iter().enumerate() {
                let distance = wide - self.pivot;
                distances[half] += distance;
                squares[half] += distance * distance;
            }
        }
        for half in 0..2 {
            distances[half].store_slice(&mut self.distances[half * HALF_LANES..][..HALF_LANES]);
            squares[half].store_slice(&mut self.squares[half * HALF_LANES..][..HALF_LANES]);
        }
        self.min = min.to_array();
        self.max = max.to_array();
    }

    /// Combines the lanes, and converts the sums about the pivot to the mean and the squared distances from it.
    fn finish(&self) -> Moments {
        let total_distance: f64 = self.distances.iter().sum();
        let mean_distance = total_distance / self.count as f64;
        let squares = self.squares.iter().sum::<f64>() - total_distance * mean_distance;
        // Rounding can leave a sum of squares a little below zero.
        let squares = if squares < 0.0 { 0.0 } else { squares };
        Moments {
            count: self.count,
            mean: with_canonical_nan(self.pivot + mean_distance),
            squares: with_canonical_nan(squares),
            min: self.min.into_iter().fold(f32::INFINITY, lesser),
            max: self.max.into_iter().fold(f32::NEG_INFINITY, greater),
        }
    }
}

/// Loads eight float64 lanes as two vectors.
#[inline(always)]
fn load_halves<S: Simd>(simd: S, lanes: &[f64; LANES]) -> [f64x4<S>; 2] {
    [f64x4::from_slice(simd, &lanes[..HALF_LANES]), f64x4::from_slice(simd, &lanes[HALF_LANES..])]
}

/// Gives every NaN the same bits, on which processors would otherwise disagree.
fn with_canonical_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

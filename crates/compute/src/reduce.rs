//! The reduction kernel: mean, spread and range, summed in a fixed order.

use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, f64x4};
use serde::{Deserialize, Serialize};

use crate::map::{ready, run_program};
use crate::simd::{LANES, TILE, greater, lanewise, lesser, prefetch_after};
use crate::{DType, Groups, Isa, Op, Slot, Tensor};

/// One measurement of a reduction: the moments of its input after `program` go to `slot`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// No op of it depends on an element's place.
    pub program: Vec<Op>,
    /// The first of a slot for each group.
    pub slot: Slot,
    pub groups: Groups,
    /// Whether NaN is left out altogether.
    pub skips_nan: bool,
}

/// A summary of some values. A NaN among them makes the mean and spread NaN, and stays out of the range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Moments {
    pub count: u64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
    pub min: f32,
    pub max: f32,
}

impl Moments {
    pub const EMPTY: Self =
        Self { count: 0, mean: f64::NAN, squares: f64::NAN, min: f32::INFINITY, max: f32::NEG_INFINITY };

    /// The population standard deviation.
    pub fn std(&self) -> f64 {
        libm::sqrt(self.squares / self.count as f64)
    }

    /// The summary of both sets of values.
    #[must_use]
    pub fn merged(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let count = self.count + other.count;
        let (gap, share) = (other.mean - self.mean, other.count as f64 / count as f64);
        Self {
            count,
            mean: self.mean + gap * share,
            squares: self.squares + other.squares + gap * gap * share * self.count as f64,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}

/// Fills the slots of `probes`.
pub fn reduce(isa: Isa, input: &Tensor, probes: &[Probe], slots: &mut [Moments]) {
    let (plain, others): (Vec<&Probe>, Vec<&Probe>) =
        probes.iter().partition(|probe| probe.groups.count == 1 && !probe.skips_nan);
    let programs: Vec<&[Op]> = plain.iter().map(|probe| probe.program.as_slice()).collect();
    for (probe, found) in plain.iter().zip(moments(isa, input, &programs, slots)) {
        slots[probe.slot] = found;
    }
    for probe in others {
        let found = group_moments(isa, input, probe, slots);
        slots[probe.slot..][..found.len()].copy_from_slice(&found);
    }
}

fn group_moments(isa: Isa, input: &Tensor, probe: &Probe, slots: &[Moments]) -> Vec<Moments> {
    let (program, Groups { count, stride }) = (ready(&probe.program, slots), probe.groups);
    // A group is evenly spaced elements, or else evenly spaced runs of them.
    let (run_len, step) = if count == 1 || stride == 1 { (input.len() / count, count) } else { (stride, 1) };
    let (mut buffer, mut found) = ([0.0; TILE], Vec::new());
    dispatch!(isa.0, simd => {
        for group in 0..count {
            let mut sums = Sums::EMPTY;
            for run in (group * stride..input.len()).step_by((run_len * count).max(1)) {
                for start in (0..run_len).step_by(TILE) {
                    let tile = &mut buffer[..TILE.min(run_len - start)];
                    input.load_f32(run + start * step, step, tile);
                    run_program(simd, &program, 0, tile);
                    let mut kept = 0;
                    for n in 0..tile.len() {
                        tile[kept] = tile[n];
                        kept += usize::from(!(probe.skips_nan && tile[n].is_nan()));
                    }
                    if kept > 0 {
                        sums.add(simd, &tile[..kept]);
                    }
                }
            }
            found.push(sums.finish());
        }
    });
    found
}

/// For each program, the moments of `input` after it. They share one pass over memory.
pub fn moments(isa: Isa, input: &Tensor, programs: &[&[Op]], slots: &[Moments]) -> Vec<Moments> {
    let programs: Vec<_> = programs.iter().map(|program| ready(program, slots)).collect();
    let mut sums: Vec<Sums> = programs.iter().map(|_| Sums::EMPTY).collect();
    let mut buffer = [0.0; TILE];
    let (len, floats) = (input.len(), (input.dtype() == DType::Float32).then(|| input.values::<f32>()));
    dispatch!(isa.0, simd => {
        for start in (0..len).step_by(TILE) {
            let tile = &mut buffer[..TILE.min(len - start)];
            for (program, sums) in programs.iter().zip(&mut sums) {
                if let Some(floats) = floats.filter(|_| program.is_empty()) {
                    sums.add(simd, &floats[start..start + tile.len()]);
                } else {
                    input.load_f32(start, 1, tile);
                    run_program(simd, program, start, tile);
                    sums.add(simd, tile);
                }
            }
        }
    });
    sums.iter().map(Sums::finish).collect()
}

/// Element `i` always goes to lane `i % 8`, so the rounding does not depend on the processor.
// Were `min` and `max` next to each other, the compiler would join them in one AVX-512 register, at half the speed.
#[repr(C)]
struct Sums {
    count: u64,
    /// The first value. Sums are of distances from it, so that a large offset does not swamp a small spread
    /// and a constant array has a spread of exactly zero.
    pivot: f64,
    min: [f32; LANES],
    distances: [f64; LANES],
    squares: [f64; LANES],
    max: [f32; LANES],
}

impl Sums {
    const EMPTY: Self = Self {
        count: 0,
        pivot: 0.0,
        distances: [0.0; LANES],
        squares: [0.0; LANES],
        min: [f32::INFINITY; LANES],
        max: [f32::NEG_INFINITY; LANES],
    };

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, tile: &[f32]) {
        if self.count == 0 && tile[0].is_finite() {
            self.pivot = tile[0].into();
        }
        self.count += tile.len() as u64;

        let halves =
            |lanes: &[f64; LANES]| [f64x4::from_slice(simd, &lanes[..4]), f64x4::from_slice(simd, &lanes[4..])];
        let (mut distances, mut squares) = (halves(&self.distances), halves(&self.squares));
        let (mut min, mut max) = (f32x8::load_array(simd, self.min), f32x8::load_array(simd, self.max));
        let (groups, rest) = tile.as_chunks::<LANES>();
        for group in groups {
            let x = f32x8::load_array_ref(simd, group);
            prefetch_after(group);
            (min, max) = (lanewise(simd, min, x, lesser), lanewise(simd, max, x, greater));
            let (low, high) = x.widen();
            for (half, wide) in [low, high].into_iter().enumerate() {
                let distance = wide - self.pivot;
                distances[half] += distance;
                squares[half] += distance * distance;
            }
        }
        for half in 0..2 {
            distances[half].store_slice(&mut self.distances[half * 4..][..4]);
            squares[half].store_slice(&mut self.squares[half * 4..][..4]);
        }
        (self.min, self.max) = (min.to_array(), max.to_array());

        for (lane, &x) in rest.iter().enumerate() {
            let distance = f64::from(x) - self.pivot;
            self.distances[lane] += distance;
            self.squares[lane] += distance * distance;
            self.min[lane] = lesser(self.min[lane], x);
            self.max[lane] = greater(self.max[lane], x);
        }
    }

    fn finish(&self) -> Moments {
        let canonical = |value: f64| if value.is_nan() { f64::NAN } else { value };
        let distance: f64 = self.distances.iter().sum();
        let offset = distance / self.count as f64;
        let squares = self.squares.iter().sum::<f64>() - distance * offset;
        Moments {
            count: self.count,
            mean: canonical(self.pivot + offset),
            squares: canonical(if squares < 0.0 { 0.0 } else { squares }),
            min: self.min.into_iter().fold(f32::INFINITY, lesser),
            max: self.max.into_iter().fold(f32::NEG_INFINITY, greater),
        }
    }
}

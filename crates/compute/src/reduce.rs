//! The reduction kernel, which measures the mean, spread and range of an array or of each group of its elements. Sums
//! are made in float64 and in a fixed order, so every processor gives the same bits.
//!
//! Results are written to *slots*, the numbered entries of a list from which a graph's later ops read them.

use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, f64x8};
use serde::{Deserialize, Serialize};

use crate::dtype::DType;
use crate::moments::Moments;
use crate::op::{Groups, Op, Slot};
use crate::program::{PreparedOp, prepare, run_program};
use crate::simd::{Isa, LANES, TILE, greater, lanewise, lesser, prefetch_lines_after};
use crate::tensor::Tensor;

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
    let (sharing, mut separate): (Vec<&Probe>, Vec<&Probe>) = probes.iter().partition(|probe| probe.groups.count == 1);
    let programs: Vec<&[Op]> = sharing.iter().map(|probe| probe.program.as_slice()).collect();
    for (probe, measured) in sharing.into_iter().zip(moments(isa, input, &programs, slots)) {
        // One NaN makes the mean NaN, so any other mean shows that there was nothing to skip.
        if probe.skips_nan && measured.mean.is_nan() {
            separate.push(probe);
        } else {
            slots[probe.slot] = measured;
        }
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
    let mut buffers = [TileBuffer([0.0; TILE]), TileBuffer([0.0; TILE])];
    let [buffer, other_buffer] = &mut buffers;
    for start in (0..input.len()).step_by(TILE) {
        // Each addition waits for the one before it, so two programs take little longer than one if they take turns.
        for (programs, sums) in programs.chunks(2).zip(sums.chunks_mut(2)) {
            let tile = tile_after(isa, &programs[0], input, start, buffer);
            if let [sums, other_sums] = sums {
                let other_tile = tile_after(isa, &programs[1], input, start, other_buffer);
                dispatch!(isa.0, simd => LaneSums::add_both(simd, sums, tile, other_sums, other_tile));
            } else {
                dispatch!(isa.0, simd => sums[0].add(simd, tile));
            }
        }
    }
    sums.iter().map(LaneSums::finish).collect()
}

/// Room for a tile, in which no vector straddles two cache lines.
#[repr(align(64))]
struct TileBuffer([f32; TILE]);

/// The values that the tile of `input` from element `start` has after `program`.
fn tile_after<'a>(
    isa: Isa,
    program: &[PreparedOp],
    input: &'a Tensor,
    start: usize,
    buffer: &'a mut TileBuffer,
) -> &'a [f32] {
    let len = TILE.min(input.len() - start);
    let size_bytes = input.dtype().size_bytes();
    prefetch_lines_after(&input.bytes()[start * size_bytes..][..len * size_bytes]);
    // Floats that no op changes are measured where they lie, without a copy.
    if input.dtype() == DType::Float32 && program.is_empty() {
        return &input.values()[start..][..len];
    }
    let tile = &mut buffer.0[..len];
    dispatch!(isa.0, simd => {
        input.load_f32(start, 1, tile);
        run_program(simd, program, start, tile);
    });
    tile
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
        let (vectors, leftover) = tile.as_chunks::<LANES>();
        let mut registers = self.begin(simd, tile);
        for vector in vectors {
            registers.add(simd, vector);
        }
        self.end(registers, leftover);
    }

    /// Does what [`Self::add`] does for each of two tiles of one length.
    #[inline(always)]
    fn add_both<S: Simd>(simd: S, sums: &mut Self, tile: &[f32], other_sums: &mut Self, other_tile: &[f32]) {
        let (vectors, leftover) = tile.as_chunks::<LANES>();
        let (other_vectors, other_leftover) = other_tile.as_chunks::<LANES>();
        let mut registers = sums.begin(simd, tile);
        let mut other_registers = other_sums.begin(simd, other_tile);
        for (vector, other_vector) in vectors.iter().zip(other_vectors) {
            registers.add(simd, vector);
            other_registers.add(simd, other_vector);
        }
        sums.end(registers, leftover);
        other_sums.end(other_registers, other_leftover);
    }

    /// Counts the values of a tile, and loads the sums to which its vectors are to be added.
    #[inline(always)]
    fn begin<S: Simd>(&mut self, simd: S, tile: &[f32]) -> Registers<S> {
        if self.count == 0 && tile[0].is_finite() {
            self.pivot = tile[0].into();
        }
        self.count += tile.len() as u64;
        Registers {
            pivot: self.pivot,
            distances: f64x8::load_array(simd, self.distances),
            squares: f64x8::load_array(simd, self.squares),
            min: f32x8::load_array(simd, self.min),
            max: f32x8::load_array(simd, self.max),
        }
    }

    /// Stores the sums again, and adds the values that were too few for a vector.
    #[inline(always)]
    fn end<S: Simd>(&mut self, registers: Registers<S>, leftover: &[f32]) {
        self.distances = registers.distances.to_array();
        self.squares = registers.squares.to_array();
        self.min = registers.min.to_array();
        self.max = registers.max.to_array();
        for (lane, &x) in leftover.iter().enumerate() {
            let distance = f64::from(x) - self.pivot;
            self.distances[lane] += distance;
            self.squares[lane] += distance * distance;
            self.min[lane] = lesser(self.min[lane], x);
            self.max[lane] = greater(self.max[lane], x);
        }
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

/// The sums of a [`LaneSums`] while a tile is added to them.
struct Registers<S: Simd> {
    pivot: f64,
    distances: f64x8<S>,
    squares: f64x8<S>,
    min: f32x8<S>,
    max: f32x8<S>,
}

impl<S: Simd> Registers<S> {
    #[inline(always)]
    fn add(&mut self, simd: S, vector: &[f32; LANES]) {
        let x = f32x8::load_array_ref(simd, vector);
        self.min = lanewise(self.min, x, lesser);
        self.max = lanewise(self.max, x, greater);
        let distance = widened(simd, vector) - self.pivot;
        self.distances += distance;
        self.squares += distance * distance;
    }
}

/// Loads eight float32 values as float64. With AVX-512 this is one instruction, whereas `widen` makes two halves.
#[inline(always)]
fn widened<S: Simd>(simd: S, values: &[f32; LANES]) -> f64x8<S> {
    let mut wide = [0.0; LANES];
    for (wide, &value) in wide.iter_mut().zip(values) {
        *wide = value.into();
    }
    f64x8::load_array(simd, wide)
}

/// Gives every NaN the same bits, on which processors would otherwise disagree.
fn with_canonical_nan(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value }
}

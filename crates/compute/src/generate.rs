//! Arrays that are made from a few numbers: Gaussian noise, and smooth fields. They are always made on the CPU, and
//! enter a graph as inputs, so every device gets the same ones.

use alloc::vec;
use alloc::vec::Vec;
use core::f32::consts::{LN_2, TAU};
use core::f64::consts::LOG2_E;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};

use crate::elementary::{Direction, direction, exp2, log2, polynomial};
use crate::position::U32_VALUES;
use crate::simd::{Isa, TILE, WIDE_LANES, map_in_place};

/// The random words that make one vector of radii and one of angles.
const WORDS_PER_ROUND: usize = 2 * WIDE_LANES;

/// How many random 32-bit words [`normal_draws`] takes for `len` draws. It makes them in pairs.
pub fn words_for_normal_draws(len: usize) -> usize {
    len.next_multiple_of(2)
}

/// Fills `out` with draws from N(0, 1). `fill_random` must fill a slice with random bytes.
///
/// From the same words these are the draws of [`fill_normal`](crate::fill_normal), to within rounding.
pub fn normal_draws(isa: Isa, fill_random: &mut dyn FnMut(&mut [u8]), out: &mut [f32]) {
    let mut words = [0u32; TILE];
    let mut draws = [0.0; TILE];
    for tile in out.chunks_mut(TILE) {
        fill_random(bytemuck::cast_slice_mut(&mut words[..words_for_normal_draws(tile.len())]));
        let padded_len = tile.len().next_multiple_of(WORDS_PER_ROUND);
        dispatch!(isa.0, simd => box_muller(simd, &words[..padded_len], &mut draws[..padded_len]));
        tile.copy_from_slice(&draws[..tile.len()]);
    }
}

/// Turns each pair of `words` into a pair of `draws`, as a point whose radius and angle they give.
#[inline(always)]
fn box_muller<S: Simd>(simd: S, words: &[u32], draws: &mut [f32]) {
    let rounds = draws.as_chunks_mut::<WORDS_PER_ROUND>().0;
    // In two short loops the processor overlaps more vectors than in one long one.
    for (words, round) in words.as_chunks::<WORDS_PER_ROUND>().0.iter().zip(rounds.iter_mut()) {
        let low = u32x16::from_slice(simd, &words[..WIDE_LANES]);
        let high = u32x16::from_slice(simd, &words[WIDE_LANES..]);
        let (radius_words, angle_words) = low.deinterleave(high);
        // Adding a half keeps the number above zero, which has no logarithm.
        let uniform = (radius_words.to_float::<f32x16<S>>() + 0.5) * (1.0 / U32_VALUES);
        let radius = (log2(simd, uniform) * (-2.0 * LN_2)).sqrt();
        let angle = angle_words.to_float::<f32x16<S>>() * (TAU / U32_VALUES);
        radius.store_slice(&mut round[..WIDE_LANES]);
        angle.store_slice(&mut round[WIDE_LANES..]);
    }
    for round in rounds {
        let radius = f32x16::from_slice(simd, &round[..WIDE_LANES]);
        let Direction { cos, sin } = direction(simd, f32x16::from_slice(simd, &round[WIDE_LANES..]));
        let (low, high) = (radius * cos).interleave(radius * sin);
        low.store_slice(&mut round[..WIDE_LANES]);
        high.store_slice(&mut round[WIDE_LANES..]);
    }
}

/// One term of a polynomial in the coordinates of an array.
#[derive(Clone, Debug)]
pub struct Term {
    pub coefficient: f64,
    /// The power of each axis's coordinate.
    pub powers: Vec<usize>,
}

/// Fills `out` with e to the power of a polynomial. `coordinates` has a list for each axis of the array, of which there
/// must be one or more, with a number for each index. An element depends only on its own coordinates.
pub fn exp_of_polynomial(isa: Isa, terms: &[Term], coordinates: &[Vec<f64>], out: &mut [f32]) {
    if out.is_empty() {
        return;
    }
    // Rows run along the last axis that makes a difference. Along any later ones, such as channels, the values repeat.
    let degree_along = |axis: usize| terms.iter().map(|term| term.powers[axis]).max().unwrap_or(0);
    let row_axis = (0..coordinates.len()).rfind(|&axis| degree_along(axis) > 0).unwrap_or(0);
    let repeats: usize = coordinates[row_axis + 1..].iter().map(Vec::len).product();
    let along_row: Vec<f32> = coordinates[row_axis].iter().map(|&coordinate| coordinate as f32).collect();

    let mut row = along_row.clone();
    let mut position = vec![0.0; row_axis];
    let mut coefficients = vec![0.0; degree_along(row_axis) + 1];
    for (row_number, stretch) in out.chunks_mut(row.len() * repeats).enumerate() {
        locate(row_number, coordinates, &mut position);
        coefficients_along_row(terms, &position, &mut coefficients);
        row.copy_from_slice(&along_row);
        dispatch!(isa.0, simd => exp2_of_polynomial(simd, &coefficients, &mut row));
        if repeats == 1 {
            stretch.copy_from_slice(&row);
        } else {
            for (run, &value) in stretch.chunks_mut(repeats).zip(&row) {
                run.fill(value);
            }
        }
    }
}

/// Sets `position` to the coordinates of a row along the axes that come before its own.
fn locate(mut row_number: usize, coordinates: &[Vec<f64>], position: &mut [f64]) {
    for (coordinate, of_axis) in position.iter_mut().zip(coordinates).rev() {
        *coordinate = of_axis[row_number % of_axis.len()];
        row_number /= of_axis.len();
    }
}

/// Sets `coefficients` to those of the polynomial along the row at `position`, scaled to be a logarithm to base 2.
fn coefficients_along_row(terms: &[Term], position: &[f64], coefficients: &mut [f32]) {
    coefficients.fill(0.0);
    for term in terms {
        let mut product = term.coefficient * LOG2_E;
        for (coordinate, &power) in position.iter().zip(&term.powers) {
            for _ in 0..power {
                product *= coordinate;
            }
        }
        coefficients[term.powers[position.len()]] += product as f32;
    }
}

#[inline(always)]
fn exp2_of_polynomial<S: Simd>(simd: S, coefficients: &[f32], row: &mut [f32]) {
    map_in_place(
        simd,
        row,
        #[inline(always)]
        |x| exp2(simd, polynomial(simd, coefficients, x)),
    );
}

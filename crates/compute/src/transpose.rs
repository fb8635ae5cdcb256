//! Swapping two axes with vector instructions: the channels of pixels, and lines of bytes.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x16};

use crate::Isa;

const SIDE: usize = 16;

/// Every third element, from the first.
pub(crate) fn pick_of_three<T: Copy>(source: &[T], target: &mut [T]) {
    let Some((last, target)) = target.split_last_mut() else { return };
    *last = source[3 * target.len()];
    dispatch!(Isa::best().0, _simd => {
        for (out, pixel) in target.iter_mut().zip(source.as_chunks::<3>().0) {
            *out = pixel[0];
        }
    });
}

/// An element of each plane in turn.
pub(crate) fn weave_three<T: Copy>([a, b, c]: [&[T]; 3], target: &mut [T]) {
    dispatch!(Isa::best().0, _simd => {
        for (((out, a), b), c) in target.as_chunks_mut::<3>().0.iter_mut().zip(a).zip(b).zip(c) {
            *out = [*a, *b, *c];
        }
    });
}

/// Makes columns of the rows of `source`. Each buffer comes with the distance between its rows.
pub(crate) fn bytes(
    isa: Isa,
    [rows, columns]: [usize; 2],
    (source, from): (&[u8], usize),
    (target, to): (&mut [u8], usize),
) {
    if rows.min(columns) < SIDE {
        return (0..rows)
            .for_each(|row| (0..columns).for_each(|column| target[column * to + row] = source[row * from + column]));
    }
    // The last square of each way overlaps the one before it.
    let starts = |len: usize| (0..len).step_by(SIDE).map(move |start| start.min(len - SIDE));
    dispatch!(isa.0, simd => {
        for row in starts(rows) {
            for column in starts(columns) {
                let mut square = [u8x16::splat(simd, 0); SIDE];
                for (n, line) in square.iter_mut().enumerate() {
                    *line = u8x16::from_slice(simd, &source[(row + n) * from + column..][..SIDE]);
                }
                for _ in 0..SIDE.ilog2() {
                    let old = square;
                    for n in 0..SIDE / 2 {
                        square[2 * n] = old[n].zip_low(old[n + SIDE / 2]);
                        square[2 * n + 1] = old[n].zip_high(old[n + SIDE / 2]);
                    }
                }
                for (n, line) in square.iter().enumerate() {
                    line.store_slice(&mut target[(column + n) * to + row..][..SIDE]);
                }
            }
        }
    });
}

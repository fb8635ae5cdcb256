//! Swapping two axes with vector instructions, in the cases that images need: between interleaved pixels of three
//! channels and separate planes, and between the rows and columns of a matrix of bytes.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x16};

use crate::simd::Isa;

/// Bytes are transposed in squares of this side, so that a row of a square is one vector.
const SQUARE_SIDE: usize = 16;

/// A matrix within a slice of bytes, whose rows start `stride` bytes apart.
pub(crate) struct Rows<Bytes> {
    pub(crate) bytes: Bytes,
    pub(crate) stride: usize,
}

/// Fills `target` with every third element of `source`, from the first: one channel of interleaved pixels.
pub(crate) fn extract_channel_of_three<T: Copy>(source: &[T], target: &mut [T]) {
    // The source may end right after the last element that is wanted, so that one is not read as part of a pixel.
    let Some((last, target)) = target.split_last_mut() else { return };
    *last = source[3 * target.len()];
    dispatch!(Isa::best().0, _simd => {
        for (out, pixel) in target.iter_mut().zip(source.as_chunks::<3>().0) {
            *out = pixel[0];
        }
    });
}

/// Fills `target` with interleaved pixels, each of which has one element of each plane.
pub(crate) fn interleave_three<T: Copy>(planes: [&[T]; 3], target: &mut [T]) {
    let [reds, greens, blues] = planes;
    dispatch!(Isa::best().0, _simd => {
        let pixels = target.as_chunks_mut::<3>().0.iter_mut();
        for (((pixel, red), green), blue) in pixels.zip(reds).zip(greens).zip(blues) {
            *pixel = [*red, *green, *blue];
        }
    });
}

/// Makes the rows of `source`, a matrix of `source_shape`, into the columns of `target`.
pub(crate) fn transpose_bytes(isa: Isa, source_shape: [usize; 2], source: Rows<&[u8]>, target: Rows<&mut [u8]>) {
    let [row_count, column_count] = source_shape;
    let Rows { bytes: source, stride: source_stride } = source;
    let Rows { bytes: target, stride: target_stride } = target;
    if row_count.min(column_count) < SQUARE_SIDE {
        for row in 0..row_count {
            for column in 0..column_count {
                target[column * target_stride + row] = source[row * source_stride + column];
            }
        }
        return;
    }
    // Along each axis the last square overlaps the one before it, so that every square is whole.
    let square_starts = |len: usize| (0..len).step_by(SQUARE_SIDE).map(move |start| start.min(len - SQUARE_SIDE));
    dispatch!(isa.0, simd => {
        for row in square_starts(row_count) {
            for column in square_starts(column_count) {
                let mut square = [u8x16::splat(simd, 0); SQUARE_SIDE];
                for (n, line) in square.iter_mut().enumerate() {
                    *line = u8x16::from_slice(simd, &source[(row + n) * source_stride + column..][..SQUARE_SIDE]);
                }
                transpose_square(&mut square);
                for (n, line) in square.iter().enumerate() {
                    line.store_slice(&mut target[(column + n) * target_stride + row..][..SQUARE_SIDE]);
                }
            }
        }
    });
}

/// Transposes a square in registers. Each round interleaves the rows of the upper half with those of the lower, like a
/// perfect shuffle of cards, and four rounds exchange every byte's row and column.
#[inline(always)]
fn transpose_square<S: Simd>(square: &mut [u8x16<S>; SQUARE_SIDE]) {
    const HALF: usize = SQUARE_SIDE / 2;
    for _ in 0..SQUARE_SIDE.ilog2() {
        let before = *square;
        for n in 0..HALF {
            square[2 * n] = before[n].zip_low(before[n + HALF]);
            square[2 * n + 1] = before[n].zip_high(before[n + HALF]);
        }
    }
}

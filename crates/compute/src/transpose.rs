//! Swapping two axes with vector instructions, in the cases that images need: between interleaved pixels of three
//! channels and separate planes, and between the rows and columns of a matrix. Reversing an axis is here too.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, u8x16};

use crate::simd::{Isa, LANES};

/// A matrix within a slice, whose rows start `stride` elements apart.
pub(crate) struct Rows<Slice> {
    pub(crate) values: Slice,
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

/// Fills `target` with the elements of `source`, from the last to the first.
pub(crate) fn copy_reversed<T: Copy>(source: &[T], target: &mut [T]) {
    dispatch!(Isa::best().0, _simd => {
        for (out, element) in target.iter_mut().zip(source.iter().rev()) {
            *out = *element;
        }
    });
}

/// Does what a slice's `reverse` does, with the processor's best instructions.
pub(crate) fn reverse<T: Copy>(values: &mut [T]) {
    let half = values.len() / 2;
    let (front, back) = values.split_at_mut(half);
    dispatch!(Isa::best().0, _simd => {
        for (early, late) in front.iter_mut().zip(back.iter_mut().rev()) {
            core::mem::swap(early, late);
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
    dispatch!(isa.0, simd => transpose::<_, u8x16<_>, 16>(simd, source_shape, source, target));
}

/// As [`transpose_bytes`], for float32.
pub(crate) fn transpose_floats(isa: Isa, source_shape: [usize; 2], source: Rows<&[f32]>, target: Rows<&mut [f32]>) {
    dispatch!(isa.0, simd => transpose::<_, f32x8<_>, LANES>(simd, source_shape, source, target));
}

/// Transposes a matrix in squares, whose rows are each one vector `V` of `SIDE` lanes.
#[inline(always)]
fn transpose<S: Simd, V: SimdBase<S>, const SIDE: usize>(
    simd: S,
    source_shape: [usize; 2],
    source: Rows<&[V::Element]>,
    target: Rows<&mut [V::Element]>,
) {
    let [row_count, column_count] = source_shape;
    let Rows { values: source, stride: source_stride } = source;
    let Rows { values: target, stride: target_stride } = target;
    if row_count.min(column_count) < SIDE {
        for row in 0..row_count {
            for column in 0..column_count {
                target[column * target_stride + row] = source[row * source_stride + column];
            }
        }
        return;
    }
    // Along each axis the last square overlaps the one before it, so that every square is whole.
    let square_starts = |len: usize| (0..len).step_by(SIDE).map(move |start| start.min(len - SIDE));
    for row in square_starts(row_count) {
        for column in square_starts(column_count) {
            let mut square = [V::splat(simd, source[0]); SIDE];
            for (n, line) in square.iter_mut().enumerate() {
                *line = V::from_slice(simd, &source[(row + n) * source_stride + column..][..SIDE]);
            }
            transpose_square(&mut square);
            for (n, line) in square.iter().enumerate() {
                line.store_slice(&mut target[(column + n) * target_stride + row..][..SIDE]);
            }
        }
    }
}

/// Transposes a square in registers. Each round interleaves the rows of the upper half with those of the lower, like a
/// perfect shuffle of cards, and a round for each bit of an index exchanges every element's row and column.
#[inline(always)]
fn transpose_square<S: Simd, V: SimdBase<S>, const SIDE: usize>(square: &mut [V; SIDE]) {
    for _ in 0..SIDE.ilog2() {
        let before = *square;
        for n in 0..SIDE / 2 {
            (square[2 * n], square[2 * n + 1]) = before[n].interleave(before[n + SIDE / 2]);
        }
    }
}

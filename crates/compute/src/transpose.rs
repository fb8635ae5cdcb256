//! Swapping two axes with vector instructions, in the cases that images need: between interleaved pixels of three
//! channels and separate planes, and between the rows and columns of a matrix. Reversing an axis is here too.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8};

use crate::simd::{Isa, LANES};

/// The rows of bytes that are transposed together.
pub(crate) const BAND_ROWS: usize = 16;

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

/// Makes a band of rows into its columns. `rows` has up to [`BAND_ROWS`] rows, each as long as `columns`. Where it has
/// fewer, the rest of each column is arbitrary.
pub(crate) fn columns_of_band(isa: Isa, rows: &[u8], columns: &mut [[u8; BAND_ROWS]]) {
    dispatch!(isa.0, simd => band_to_columns(simd, rows, columns));
}

/// The reverse of [`columns_of_band`].
pub(crate) fn band_of_columns(isa: Isa, columns: &[[u8; BAND_ROWS]], rows: &mut [u8]) {
    dispatch!(isa.0, simd => columns_to_band(simd, columns, rows));
}

#[inline(always)]
fn band_to_columns<S: Simd>(simd: S, rows: &[u8], columns: &mut [[u8; BAND_ROWS]]) {
    let lanes = <S::u8s as SimdBase<S>>::LEN;
    let row_len = columns.len();
    if row_len < lanes {
        for (number, row) in rows.chunks_exact(row_len).enumerate() {
            for (column, &byte) in columns.iter_mut().zip(row) {
                column[number] = byte;
            }
        }
        return;
    }
    let last_row = rows.len() - row_len;
    for start in overlapping_starts(row_len, lanes) {
        let mut lines = [S::u8s::splat(simd, 0); BAND_ROWS];
        for (n, line) in lines.iter_mut().enumerate() {
            *line = S::u8s::from_slice(simd, &rows[last_row.min(n * row_len) + start..][..lanes]);
        }
        shuffle(&mut lines, BAND_ROWS.ilog2());
        let target = columns[start..][..lanes].as_flattened_mut();
        for (n, line) in lines.iter().enumerate() {
            line.store_slice(&mut target[n * lanes..][..lanes]);
        }
    }
}

#[inline(always)]
fn columns_to_band<S: Simd>(simd: S, columns: &[[u8; BAND_ROWS]], rows: &mut [u8]) {
    let lanes = <S::u8s as SimdBase<S>>::LEN;
    let row_len = columns.len();
    if row_len < lanes {
        for (number, row) in rows.chunks_exact_mut(row_len).enumerate() {
            for (byte, column) in row.iter_mut().zip(columns) {
                *byte = column[number];
            }
        }
        return;
    }
    for start in overlapping_starts(row_len, lanes) {
        let source = columns[start..][..lanes].as_flattened();
        let mut lines = [S::u8s::splat(simd, 0); BAND_ROWS];
        for (n, line) in lines.iter_mut().enumerate() {
            *line = S::u8s::from_slice(simd, &source[n * lanes..][..lanes]);
        }
        shuffle(&mut lines, lanes.ilog2());
        for (n, line) in lines.iter().enumerate() {
            if let Some(target) = rows.get_mut(n * row_len + start..n * row_len + start + lanes) {
                line.store_slice(target);
            }
        }
    }
}

/// Where runs of `run_len` start that cover `len`. The last overlaps the one before it, so that every run is whole.
#[inline(always)]
pub(crate) fn overlapping_starts(len: usize, run_len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(run_len)).map(move |run| (run * run_len).min(len - run_len))
}

/// Makes the rows of `source`, a matrix of `source_shape`, into the columns of `target`.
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
    for row in overlapping_starts(row_count, SIDE) {
        for column in overlapping_starts(column_count, SIDE) {
            let mut square = [V::splat(simd, source[0]); SIDE];
            for (n, line) in square.iter_mut().enumerate() {
                *line = V::from_slice(simd, &source[(row + n) * source_stride + column..][..SIDE]);
            }
            shuffle(&mut square, SIDE.ilog2());
            for (n, line) in square.iter().enumerate() {
                line.store_slice(&mut target[(column + n) * target_stride + row..][..SIDE]);
            }
        }
    }
}

/// Transposes a matrix in registers. Each round interleaves the upper half of the lines with the lower, like a perfect
/// shuffle of cards. A round for each bit of a row's number exchanges every element's row and column.
#[inline(always)]
fn shuffle<S: Simd, V: SimdBase<S>, const COUNT: usize>(lines: &mut [V; COUNT], rounds: u32) {
    for _ in 0..rounds {
        let before = *lines;
        for n in 0..COUNT / 2 {
            (lines[2 * n], lines[2 * n + 1]) = before[n].interleave(before[n + COUNT / 2]);
        }
    }
}

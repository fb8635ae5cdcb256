//! Copying the input element that is nearest to each coordinate of a tile, which is how labels are rotated.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x8, u32x8};

use super::kernel::FRACTION_BITS;
use super::tiles::{SampledAxis, TILE_VECTORS, Tile, TileIntegers, TileWalk};
use crate::dtype::with_size;
use crate::simd::{LANES, prefetch_near};
use crate::tensor::Tensor;

/// Half a step, as a fixed-point coordinate.
const FIXED_HALF: i32 = 1 << (FRACTION_BITS - 1);

/// The offset of an element that is outside the input. As a `u32` it is past the end of any input.
const OUTSIDE: i32 = -1;

/// Fills `out` with the input element that is nearest to each output's coordinates.
pub(super) fn run(input: &Tensor, walk: &TileWalk, fill: [u8; 8], out: &mut [u8]) {
    let mut offsets = [[0; LANES]; TILE_VECTORS];
    let ahead = walk.offset_ahead();
    with_size!(input.dtype().size_bytes(), N => {
        let input = input.bytes().as_chunks::<N>().0;
        let fill = fill.as_chunks::<N>().0[0];
        walk.fill(out.as_chunks_mut::<N>().0, fill, &mut |tile, elements| {
            find_offsets(walk, tile, &mut offsets);
            copy_elements(input, fill, &offsets[..tile.vector_count()], elements);
            if ahead != 0 {
                for &offset in offsets[..tile.vector_count()].as_flattened() {
                    prefetch_near(input, ahead.wrapping_add(offset as isize));
                }
            }
        });
    });
}

fn find_offsets(walk: &TileWalk, tile: &Tile, offsets: &mut TileIntegers) {
    let axes = walk.axes;
    dispatch!(walk.isa.0, simd => {
        for (vector, out) in offsets[..tile.vector_count()].iter_mut().enumerate() {
            nearest_offsets(simd, &axes, tile, vector).store_array(out);
        }
    });
}

#[inline(always)]
fn nearest_offsets<S: Simd>(simd: S, axes: &[SampledAxis; 3], tile: &Tile, vector: usize) -> i32x8<S> {
    let mut offsets = tile.whole_offsets(simd, vector);
    let mut are_inside = offsets.simd_eq(offsets);
    for (axis, coordinates) in axes.iter().zip(&tile.coordinates) {
        let coordinates = i32x8::load_array_ref(simd, &coordinates[vector]);
        let indices = (coordinates + i32x8::splat(simd, FIXED_HALF)) >> FRACTION_BITS;
        // A negative index becomes a huge one, so one comparison tests both ends.
        are_inside &= indices.cast_unsigned().simd_lt(u32x8::splat(simd, axis.len as u32));
        offsets += indices * i32x8::splat(simd, axis.stride as i32);
    }
    are_inside.select(offsets, i32x8::splat(simd, OUTSIDE))
}

fn copy_elements<T: Copy>(input: &[T], fill: T, offsets: &[[i32; LANES]], elements: &mut [T]) {
    for (elements, offsets) in elements.as_chunks_mut::<LANES>().0.iter_mut().zip(offsets) {
        for (element, &offset) in elements.iter_mut().zip(offsets) {
            *element = input.get(offset as u32 as usize).copied().unwrap_or(fill);
        }
    }
}

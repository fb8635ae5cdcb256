//! Blending the input elements around each coordinate of a tile, which is how images are rotated.
//!
//! Those elements are the *corners* of a cell, and two of them that are neighbours along the last fractional axis are a
//! *pair*. A tile goes through three loops: one finds its cells, one fetches their pairs, and one blends those, eight
//! cells at a time. A cell that is partly outside the input is left to [`blend`], whose bits the vectors match.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x8, i32x8, mask32x8, u32x8};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::kernel::FRACTION_BITS;
use super::sampled::{blend, neighbours_at};
use super::tiles::{SampledAxis, TILE_LEN, TILE_VECTORS, Tile, TileIntegers, TileWalk};
use crate::dtype::{DType, Element};
use crate::simd::{CANONICAL_NAN, Isa, LANES, greater, lesser, prefetch_near};
use crate::tensor::Tensor;
use crate::with_element;

/// One whole step, as a fixed-point coordinate.
const FIXED_ONE: i32 = 1 << FRACTION_BITS;

/// The pairs of a cell in a volume, and in a plane.
const VOLUME_PAIRS: usize = 4;
const PLANE_PAIRS: usize = 2;

/// For each of a cell's pairs, that pair of every cell of a tile.
type TilePairs<T> = [[[T; 2]; TILE_LEN]; VOLUME_PAIRS];

/// The cells of a tile. Each mask has a bit for each lane of a vector.
struct Cells {
    /// The input offset of each cell's first corner, or 0 unless all of the cell is inside the input.
    offsets: TileIntegers,
    are_inside: [u8; TILE_VECTORS],
    /// The cells that must be blended one at a time.
    are_left_over: [u8; TILE_VECTORS],
}

/// The input's elements as float32, whatever their dtype.
trait Elements {
    fn get(&self, offset: usize) -> f32;

    /// Fills the first `pair_count` lists of `pairs` for the cells whose first corners are at `offsets`.
    fn fetch(&mut self, offsets: &[i32], pair_count: usize, pairs: &mut TilePairs<f32>);
}

/// Fills `out` with a float32 blend of the input elements around each output's coordinates.
pub(super) fn run(input: &Tensor, walk: &TileWalk, clip: Option<[f32; 2]>, fill: [u8; 8], out: &mut [u8]) {
    let fill = f32::from_le_bytes(fill.as_chunks().0[0]);
    let out: &mut [f32] = bytemuck::cast_slice_mut(out);
    let ahead = walk.offset_ahead();
    with_element!(input.dtype(), T => {
        let fetched = [[[<T as Element>::from_f32(0.0); 2]; TILE_LEN]; VOLUME_PAIRS];
        let input = input.values::<T>();
        let mut elements = TypedElements { isa: walk.isa, input, axes: walk.axes, ahead, clip, fetched };
        blend_tiles(&mut elements, walk, if fill.is_nan() { CANONICAL_NAN } else { fill }, out);
    });
}

fn blend_tiles(elements: &mut dyn Elements, walk: &TileWalk, fill: f32, out: &mut [f32]) {
    let pair_count = if walk.placeholder_count() == 0 { VOLUME_PAIRS } else { PLANE_PAIRS };
    let no_lanes = [0; TILE_VECTORS];
    let mut cells = Cells { offsets: [[0; LANES]; TILE_VECTORS], are_inside: no_lanes, are_left_over: no_lanes };
    let mut pairs = [[[0.0; 2]; TILE_LEN]; VOLUME_PAIRS];
    walk.fill(out, fill, &mut |tile, values| {
        let vector_count = tile.vector_count();
        dispatch!(walk.isa.0, simd => find_cells(simd, walk.axes, tile, &mut cells));
        if cells.are_inside[..vector_count].iter().all(|&lanes| lanes == 0) {
            values.fill(fill);
        } else {
            elements.fetch(cells.offsets[..vector_count].as_flattened(), pair_count, &mut pairs);
            if pair_count == VOLUME_PAIRS {
                dispatch!(walk.isa.0, simd => blend_cells::<_, VOLUME_PAIRS>(simd, tile, &pairs, fill, &mut cells, values));
            } else {
                dispatch!(walk.isa.0, simd => blend_cells::<_, PLANE_PAIRS>(simd, tile, &pairs, fill, &mut cells, values));
            }
        }
        for (vector, &lanes) in cells.are_left_over[..vector_count].iter().enumerate() {
            let mut lanes = lanes;
            while lanes != 0 {
                let n = vector * LANES + lanes.trailing_zeros() as usize;
                values[n] = blend_one(&*elements, &walk.axes, tile, n, fill);
                lanes &= lanes - 1;
            }
        }
    });
}

/// Finds where the cells of a tile are, and which are inside the input. Those on its edge are left over.
#[inline(always)]
fn find_cells<S: Simd>(simd: S, axes: [SampledAxis; 3], tile: &Tile, cells: &mut Cells) {
    let vector_count = tile.vector_count();
    for vector in 0..vector_count {
        let mut offsets = tile.whole_offsets(simd, vector);
        let mut are_inside = offsets.simd_eq(offsets);
        let mut touch_input = are_inside;
        for (axis, coordinates) in axes.iter().zip(&tile.coordinates) {
            let lower = i32x8::load_array_ref(simd, &coordinates[vector]) >> FRACTION_BITS;
            let upper = lower + i32x8::splat(simd, 1);
            // A negative index becomes a huge one, so one comparison tests both ends.
            are_inside &= lower.cast_unsigned().simd_lt(u32x8::splat(simd, axis.len.saturating_sub(1) as u32));
            touch_input &= upper.cast_unsigned().simd_le(u32x8::splat(simd, axis.len as u32));
            offsets += lower * i32x8::splat(simd, axis.stride as i32);
        }
        let lanes_in_tile =
            if vector + 1 < vector_count { u8::MAX } else { u8::MAX >> (vector_count * LANES - tile.len) };
        let are_inside = are_inside.to_bitmask() as u8 & lanes_in_tile;
        cells.are_inside[vector] = are_inside;
        cells.are_left_over[vector] = touch_input.to_bitmask() as u8 & !are_inside & lanes_in_tile;
        if are_inside != u8::MAX {
            offsets = mask32x8::from_bitmask(simd, are_inside.into()).select(offsets, i32x8::splat(simd, 0));
        }
        offsets.store_array(&mut cells.offsets[vector]);
    }
}

struct TypedElements<'a, T> {
    isa: Isa,
    input: &'a [T],
    axes: [SampledAxis; 3],
    /// The offset from an element that is fetched to one that will be needed soon, or 0 if there is none.
    ahead: isize,
    clip: Option<[f32; 2]>,
    /// The pairs as they are stored. They are converted afterwards, when that can be done in vectors.
    fetched: TilePairs<T>,
}

impl<T: Element> Elements for TypedElements<'_, T> {
    fn get(&self, offset: usize) -> f32 {
        let x = self.input[offset].to_f32();
        self.clip.map_or(x, |range| clipped(x, range))
    }

    fn fetch(&mut self, offsets: &[i32], pair_count: usize, pairs: &mut TilePairs<f32>) {
        let [plane_stride, row_stride, stride] = [self.axes[0].stride, self.axes[1].stride, self.axes[2].stride];
        let needs_no_conversion = T::DTYPE == DType::Float32;
        let lists: &mut [[[T; 2]; TILE_LEN]] = if needs_no_conversion {
            bytemuck::cast_slice_mut::<_, [T; 2]>(pairs.as_flattened_mut()).as_chunks_mut::<TILE_LEN>().0
        } else {
            &mut self.fetched
        };
        let lists = lists[..pair_count].as_chunks_mut::<PLANE_PAIRS>().0;
        for (plane, lists) in lists.iter_mut().enumerate() {
            fetch_from_plane(&self.input[plane * plane_stride..], offsets, row_stride, stride, lists);
        }
        if self.ahead != 0 {
            for &offset in offsets {
                prefetch_near(self.input, self.ahead.wrapping_add(offset as isize));
            }
        }
        for (fetched, floats) in self.fetched[..pair_count].iter().zip(pairs) {
            let floats = floats[..offsets.len()].as_flattened_mut();
            if !needs_no_conversion {
                convert(self.isa, fetched[..offsets.len()].as_flattened(), floats);
            }
            if let Some(range) = self.clip {
                clip_all(self.isa, floats, range);
            }
        }
    }
}

/// Copies the two pairs that each cell has in one plane. Their first corners are `row_stride` apart, and the corners of
/// a pair are `stride` apart.
fn fetch_from_plane<T: Copy>(
    input: &[T],
    offsets: &[i32],
    row_stride: usize,
    stride: usize,
    lists: &mut [[[T; 2]; TILE_LEN]; PLANE_PAIRS],
) {
    // The rows are cut to the same length, so that one check of an offset serves both.
    let next_row = &input[row_stride..];
    let row = &input[..next_row.len()];
    let [pairs, next_pairs] = lists;
    let cells = offsets.iter().map(|&offset| offset as u32 as usize).zip(pairs.iter_mut().zip(next_pairs));
    if stride == 1 {
        for (offset, (pair, next_pair)) in cells {
            pair.copy_from_slice(&row[offset..offset + 2]);
            next_pair.copy_from_slice(&next_row[offset..offset + 2]);
        }
    } else {
        for (offset, (pair, next_pair)) in cells {
            *pair = [row[offset], row[offset + stride]];
            *next_pair = [next_row[offset], next_row[offset + stride]];
        }
    }
}

fn convert<T: Element>(isa: Isa, elements: &[T], floats: &mut [f32]) {
    if T::DTYPE == DType::Float16 {
        bytemuck::cast_slice::<T, f16>(elements).convert_to_f32_slice(floats);
        return;
    }
    dispatch!(isa.0, _simd => {
        for (float, element) in floats.iter_mut().zip(elements) {
            *float = Element::to_f32(*element);
        }
    });
}

fn clip_all(isa: Isa, values: &mut [f32], range: [f32; 2]) {
    dispatch!(isa.0, _simd => {
        for value in values.iter_mut() {
            *value = clipped(*value, range);
        }
    });
}

#[inline(always)]
fn clipped(x: f32, [min, max]: [f32; 2]) -> f32 {
    lesser(greater(x, min), max)
}

/// Sets `values` to the blend of each cell that is inside the input, and to `fill` elsewhere.
#[inline(always)]
fn blend_cells<S: Simd, const PAIRS: usize>(
    simd: S,
    tile: &Tile,
    pairs: &TilePairs<f32>,
    fill: f32,
    cells: &mut Cells,
    values: &mut [f32; TILE_LEN],
) {
    let zero = f32x8::splat(simd, 0.0);
    // A plane has a placeholder for its first axis, along which nothing is blended.
    let first_axis = usize::from(PAIRS == PLANE_PAIRS);
    for (vector, out) in values.as_chunks_mut::<LANES>().0[..tile.vector_count()].iter_mut().enumerate() {
        // Bits 2, 1 and 0 of a corner's number are its sides along the three axes.
        let mut corners = [zero; 2 * VOLUME_PAIRS];
        for (pair, list) in pairs[..PAIRS].iter().enumerate() {
            let floats = list.as_flattened().as_chunks::<LANES>().0;
            let first_half = f32x8::load_array_ref(simd, &floats[2 * vector]);
            let second_half = f32x8::load_array_ref(simd, &floats[2 * vector + 1]);
            (corners[2 * pair], corners[2 * pair + 1]) = first_half.deinterleave(second_half);
        }
        let weights = [
            weights_along(simd, tile, 0, vector),
            weights_along(simd, tile, 1, vector),
            weights_along(simd, tile, 2, vector),
        ];

        let mut are_on_a_face = zero.simd_ne(zero);
        for [_, upper_weight] in &weights[first_axis..] {
            are_on_a_face |= upper_weight.simd_eq(zero);
        }
        let has_weightless_corners = are_on_a_face.any_true();
        if has_weightless_corners {
            replace_weightless_corners::<S, PAIRS>(zero, &weights, &mut corners);
        }

        let mut value = weighted_sum::<S, PAIRS>(zero, &weights, &corners);
        let are_nan = value.simd_ne(value);
        if are_nan.any_true() {
            value = are_nan.select(f32x8::splat(simd, CANONICAL_NAN), value);
            // An infinity times a weight of zero is NaN too, although such a corner must not count.
            cells.are_left_over[vector] |= (are_nan & are_on_a_face).to_bitmask() as u8 & cells.are_inside[vector];
        }
        if cells.are_inside[vector] != u8::MAX {
            let are_inside = mask32x8::from_bitmask(simd, cells.are_inside[vector].into());
            value = are_inside.select(value, f32x8::splat(simd, fill));
        }
        value.store_array(out);
    }
}

/// The weights of the lower and the upper corners along an axis.
#[inline(always)]
fn weights_along<S: Simd>(simd: S, tile: &Tile, axis: usize, vector: usize) -> [f32x8<S>; 2] {
    let fractions = i32x8::load_array_ref(simd, &tile.coordinates[axis][vector]) & i32x8::splat(simd, FIXED_ONE - 1);
    let upper = fractions.to_float::<f32x8<S>>() * f32x8::splat(simd, 1.0 / FIXED_ONE as f32);
    [f32x8::splat(simd, 1.0) - upper, upper]
}

/// Gives each corner that has no weight the value of a neighbour that has some, so that its own value has no effect.
#[inline(always)]
fn replace_weightless_corners<S: Simd, const PAIRS: usize>(
    zero: f32x8<S>,
    weights: &[[f32x8<S>; 2]; 3],
    corners: &mut [f32x8<S>; 2 * VOLUME_PAIRS],
) {
    for (axis, [_, upper_weight]) in weights.iter().enumerate() {
        let side_bit = 4 >> axis;
        let are_weightless = upper_weight.simd_eq(zero);
        for corner in 0..2 * PAIRS {
            if corner & side_bit != 0 {
                corners[corner] = are_weightless.select(corners[corner ^ side_bit], corners[corner]);
            }
        }
    }
}

/// The sum of the weighted corners in their order, or their common value if they are all equal.
#[inline(always)]
fn weighted_sum<S: Simd, const PAIRS: usize>(
    zero: f32x8<S>,
    [along_a, along_b, along_c]: &[[f32x8<S>; 2]; 3],
    corners: &[f32x8<S>; 2 * VOLUME_PAIRS],
) -> f32x8<S> {
    let last = corners[2 * PAIRS - 1];
    let mut are_constant = zero.simd_eq(zero);
    let mut sum = zero;
    for pair in 0..PAIRS {
        let pair_weight = if PAIRS == PLANE_PAIRS { along_b[pair % 2] } else { along_a[pair / 2] * along_b[pair % 2] };
        for (side, &weight) in along_c.iter().enumerate() {
            let corner = corners[2 * pair + side];
            sum += pair_weight * weight * corner;
            are_constant &= corner.simd_eq(last);
        }
    }
    are_constant.select(last, sum)
}

/// The value of element `n` of a tile, worked out by itself.
fn blend_one(elements: &dyn Elements, axes: &[SampledAxis; 3], tile: &Tile, n: usize, fill: f32) -> f32 {
    let along =
        |axis: usize| neighbours_at(tile.coordinates[axis].as_flattened()[n].into(), axes[axis].len, axes[axis].stride);
    let value =
        blend(|offset| elements.get(offset), fill, tile.whole_offset(n) as usize, [along(0), along(1), along(2)]);
    if value.is_nan() { CANONICAL_NAN } else { value }
}

//! Copying and inspecting boxes of elements within buffers of bytes. Every read and write crops with these functions,
//! such as from a decoded chunk into the array that was asked for.
//!
//! A buffer comes with a [`Layout`] that says where the box lies in it, and elements are 1, 2, 4 or 8 bytes. Each
//! function walks the box in *runs*: lines of elements along the axis that is innermost in the target. The runs
//! along the next axis make a *sheet*.

use alloc::vec;
use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x32};

use crate::dtype::with_size;
use crate::simd::{CACHE_LINE_BYTES, Isa, prefetch_near};
use crate::transpose::{copy_reversed, extract_channel_of_three, interleave_three, reverse};

/// The vector code for three channels or for a flip is faster only for runs of at least this many pixels.
const MIN_VECTORISED_PIXELS: usize = 32;

/// The bytes of a mask that are marked at once, which is a row of a usual chunk.
const MARKED_BYTES: usize = 32;

const LANE_NUMBERS: [u8; MARKED_BYTES] = {
    let mut numbers = [0; MARKED_BYTES];
    let mut lane = 0;
    while lane < MARKED_BYTES {
        numbers[lane] = lane as u8;
        lane += 1;
    }
    numbers
};

/// How far ahead a target is prefetched, if its rows follow one another.
const PREFETCH_BYTES: usize = 4096;

/// The strides that run backwards through consecutive elements, and through pixels of three channels.
const BACK_BY_ONE: usize = 1usize.wrapping_neg();
const BACK_BY_THREE: usize = 3usize.wrapping_neg();

/// Where a box's elements lie in a buffer. Distances are counted in elements, not in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The distance of the box's first element from the start of the buffer.
    pub offset: usize,
    /// The distance between neighbours along each axis.
    pub strides: Vec<usize>,
}

impl Layout {
    /// The layout of a whole array of `shape`, whose last axis varies fastest.
    pub fn row_major(shape: &[usize]) -> Self {
        let mut strides = vec![1; shape.len()];
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis];
        }
        Self { offset: 0, strides }
    }

    /// The layout of the box that starts at `index` of this one.
    #[must_use]
    pub fn at(&self, index: impl IntoIterator<Item = usize>) -> Self {
        let distance: usize = index.into_iter().zip(&self.strides).map(|(steps, stride)| steps * stride).sum();
        Self { offset: self.offset + distance, strides: self.strides.clone() }
    }

    /// The layout of the same elements with their axes reordered: its axis `n` is axis `order[n]` of this one.
    #[must_use]
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { offset: self.offset, strides: order.iter().map(|&axis| self.strides[axis]).collect() }
    }
}

/// Copies a box of `shape` from `source`, where it has the layout `from`, to `target`, where it has the layout `to`.
///
/// A source stride of zero repeats an element, and a negative stride, cast to `usize`, runs backwards.
pub fn copy(
    element_bytes: usize,
    shape: &[usize],
    (source, from): (&[u8], &Layout),
    (target, to): (&mut [u8], &Layout),
) {
    let mut axes = simplified_axes(shape, from, to);
    with_size!(element_bytes, N => {
        let source = source.as_chunks::<N>().0;
        let target = target.as_chunks_mut::<N>().0;
        if N == 1 && let Some(plane_stride) = stride_of_planes_to_interleave(&axes) {
            // All three channels are written at once, so their axis is not walked.
            axes.pop();
            for_each_run(axes, from, to, |run| {
                let plane = |channel| &source[stepped(run.source_start, channel, plane_stride)..][..run.len];
                interleave_three([0, 1, 2].map(plane), &mut target[run.target_start..][..3 * run.len]);
            });
        } else if flips_rows_of_pixels(&axes) {
            // A pixel is moved as one element, so the axis of its channels is not walked.
            axes.pop();
            for_each_run(axes, from, to, |run| {
                let pixels = &source[run.last_in_source()..][..3 * run.len];
                let flipped = &mut target[run.target_start..][..3 * run.len];
                copy_reversed(pixels.as_chunks::<3>().0, flipped.as_chunks_mut::<3>().0);
            });
        } else {
            for_each_run(axes, from, to, |run| copy_run(source, target, run));
        }
    });
}

/// Recognises a copy from three separate planes to interleaved pixels, and returns the distance between the planes.
#[inline(always)]
fn stride_of_planes_to_interleave(axes: &[Axis]) -> Option<usize> {
    let [.., pixels, channels] = axes else { return None };
    let has_three_interleaved_channels = channels.len == 3 && channels.target_stride == 1 && pixels.target_stride == 3;
    let has_long_contiguous_rows = pixels.source_stride == 1 && pixels.len >= MIN_VECTORISED_PIXELS;
    if has_three_interleaved_channels && has_long_contiguous_rows { Some(channels.source_stride) } else { None }
}

/// Recognises a copy that reverses long rows of interleaved pixels of three channels.
#[inline(always)]
fn flips_rows_of_pixels(axes: &[Axis]) -> bool {
    let [.., pixels, channels] = axes else { return false };
    let keeps_three_channels = channels.len == 3 && channels.source_stride == 1 && channels.target_stride == 1;
    let reverses_pixels = pixels.source_stride == BACK_BY_THREE && pixels.target_stride == 3;
    keeps_three_channels && reverses_pixels && pixels.len >= MIN_VECTORISED_PIXELS
}

/// Copies one run of elements of `N` bytes, in the fastest way that its strides allow.
#[inline(always)]
fn copy_run<const N: usize>(source: &[[u8; N]], target: &mut [[u8; N]], run: ElementRun) {
    let ElementRun { len, source_start, source_stride, target_start, target_stride } = run;
    if target_stride != 1 {
        for n in 0..len {
            target[target_start + n * target_stride] = source[stepped(source_start, n, source_stride)];
        }
        return;
    }
    let target = &mut target[target_start..target_start + len];
    match source_stride {
        1 => copy_consecutive(&source[source_start..source_start + len], target),
        0 => target.fill(source[source_start]),
        3 if N == 1 && len >= MIN_VECTORISED_PIXELS => extract_channel_of_three(&source[source_start..], target),
        BACK_BY_ONE if len >= MIN_VECTORISED_PIXELS => copy_reversed(&source[run.last_in_source()..][..len], target),
        BACK_BY_THREE if N == 1 && len >= MIN_VECTORISED_PIXELS => {
            extract_channel_of_three(&source[run.last_in_source()..], target);
            reverse(target);
        }
        _ => {
            for (n, element) in target.iter_mut().enumerate() {
                *element = source[stepped(source_start, n, source_stride)];
            }
        }
    }
}

/// Copies several boxes that lie side by side along a last axis of `target`, such as a row of chunks. Each row of the
/// target is written whole before the next is begun.
///
/// `rows` is the shape of the other axes, and `from` and `to` have the strides along those. Each of `sources` is a
/// buffer that starts with its box, and the length of that box along the last axis.
pub fn copy_abreast(
    element_bytes: usize,
    rows: &[usize],
    (sources, from): (&[(&[u8], usize)], &Layout),
    (target, to): (&mut [u8], &Layout),
) {
    let sources: Vec<(&[u8], usize)> = sources.iter().map(|&(source, len)| (source, len * element_bytes)).collect();
    let row_bytes: usize = sources.iter().map(|(_, size_bytes)| size_bytes).sum();
    let isa = Isa::best();
    // The last axis is not among those that are walked, so each element of a run is the start of a row.
    for_each_sheet(simplified_axes(rows, from, to), from, to, |sheet| {
        // The rows of a run may be followed by those of other boxes, so it is the next run that is prefetched.
        let bytes_ahead = if sheet.runs.len > 1 { sheet.runs.target_stride * element_bytes } else { PREFETCH_BYTES };
        dispatch!(isa.0, _simd => {
            for number in 0..sheet.runs.len {
                let run = sheet.run(number);
                for row in 0..run.len {
                    let source_start = (run.source_start + row * run.source_stride) * element_bytes;
                    let target_start = (run.target_start + row * run.target_stride) * element_bytes;
                    for line in 0..row_bytes.div_ceil(CACHE_LINE_BYTES) {
                        prefetch_near(target, (target_start + bytes_ahead + line * CACHE_LINE_BYTES) as isize);
                    }
                    copy_row_abreast(&sources, source_start, &mut target[target_start..][..row_bytes]);
                }
            }
        });
    });
}

/// Fills `row` with a stretch of each of `sources` in turn. Each comes with the size of its stretch.
#[inline(always)]
fn copy_row_abreast(sources: &[(&[u8], usize)], source_start: usize, mut row: &mut [u8]) {
    for &(source, size_bytes) in sources {
        let (part, rest) = row.split_at_mut(size_bytes);
        copy_consecutive(source[source_start..][..size_bytes].as_chunks::<1>().0, part.as_chunks_mut::<1>().0);
        row = rest;
    }
}

/// The offset that lies `steps` strides after `offset`. A negative stride, cast to `usize`, moves backwards.
#[inline(always)]
fn stepped(offset: usize, steps: usize, stride: usize) -> usize {
    offset.wrapping_add(steps.wrapping_mul(stride))
}

/// Does what `copy_from_slice` does. A chunk's row is so short that calling `memcpy` costs more than the copy, so a
/// short slice is copied by two moves of a fixed size, which the compiler writes inline.
#[inline(always)]
fn copy_consecutive<const N: usize>(source: &[[u8; N]], target: &mut [[u8; N]]) {
    let source = source.as_flattened();
    let target = target.as_flattened_mut();
    match source.len() {
        2..=4 => copy_both_ends::<2>(source, target),
        5..=8 => copy_both_ends::<4>(source, target),
        9..=16 => copy_both_ends::<8>(source, target),
        17..=32 => copy_both_ends::<16>(source, target),
        33..=64 => copy_both_ends::<32>(source, target),
        65..=128 => copy_both_ends::<64>(source, target),
        _ => target.copy_from_slice(source),
    }
}

/// Copies the first and the last `LEN` bytes, which may overlap. That is the whole of a slice of up to `2 * LEN` bytes.
#[inline(always)]
fn copy_both_ends<const LEN: usize>(source: &[u8], target: &mut [u8]) {
    let last_start = source.len() - LEN;
    target[..LEN].copy_from_slice(&source[..LEN]);
    target[last_start..][..LEN].copy_from_slice(&source[last_start..]);
}

/// Writes `id` to the bytes of `target` wherever the integers of `source` are not zero, unless a lower id is there
/// already. The box has `shape`, and the layouts `from` and `to`. `id` must not be 0, which means "no id".
///
/// Calling this once for each channel of a mask, in any order, merges the channels into one. With the same id for all
/// channels, the result says whether any is set. With ascending ids, it says which is the first that is set.
pub fn mark(
    element_bytes: usize,
    shape: &[usize],
    id: u8,
    (source, from): (&[u8], &Layout),
    (target, to): (&mut [u8], &Layout),
) {
    let isa = Isa::best();
    for_each_sheet(simplified_axes(shape, from, to), from, to, |sheet| {
        let run = sheet.first_run;
        if element_bytes == 1 && run.source_stride == 1 && run.target_stride == 1 && run.len <= MARKED_BYTES {
            dispatch!(isa.0, simd => mark_short_runs(simd, id, source, target, sheet));
            return;
        }
        with_size!(element_bytes, N => {
            for number in 0..sheet.runs.len {
                mark_run(id, source.as_chunks::<N>().0, target, sheet.run(number));
            }
        });
    });
}

/// Marks runs of consecutive bytes that each fit a vector. They are so short that a loop or a test for zeros would cost
/// more than the work. The bytes of a vector that lie past its run are written back as they were.
#[inline(always)]
fn mark_short_runs<S: Simd>(simd: S, id: u8, source: &[u8], target: &mut [u8], sheet: &Sheet) {
    let lanes = u8x32::load_array(simd, LANE_NUMBERS);
    let no_id = u8x32::splat(simd, u8::MAX);
    // As in `marked`, ids are compared after subtracting one.
    let offered = lanes.simd_lt(sheet.first_run.len as u8).select(u8x32::splat(simd, id - 1), no_id);
    for number in 0..sheet.runs.len {
        let run = sheet.run(number);
        prefetch_near(target, (run.target_start + sheet.target_stride) as isize);
        let values = source[run.source_start..].first_chunk::<MARKED_BYTES>();
        let ids = target[run.target_start..].first_chunk_mut::<MARKED_BYTES>();
        let (Some(values), Some(ids)) = (values, ids) else {
            mark_run(id, source.as_chunks::<1>().0, target, run);
            continue;
        };
        let offered = u8x32::load_array_ref(simd, values).simd_eq(0).select(no_id, offered);
        ((u8x32::load_array_ref(simd, ids) - 1).min(offered) + 1).store_array(ids);
    }
}

#[inline(always)]
fn mark_run<const N: usize>(id: u8, source: &[[u8; N]], target: &mut [u8], run: ElementRun) {
    if run.source_stride == 1 && run.target_stride == 1 {
        let values = &source[run.source_start..][..run.len];
        // Most rows of a mask are empty, and the target need not be fetched for those.
        if !is_zero(values.as_flattened()) {
            for (old_id, value) in target[run.target_start..][..run.len].iter_mut().zip(values) {
                *old_id = marked(*old_id, id, *value);
            }
        }
    } else {
        for n in 0..run.len {
            let old_id = &mut target[run.target_start + n * run.target_stride];
            *old_id = marked(*old_id, id, source[run.source_start + n * run.source_stride]);
        }
    }
}

/// The id that an element has after it is marked: `id` if `value` is not zero and `old_id` is none or higher, and
/// otherwise `old_id`.
#[inline(always)]
fn marked<const N: usize>(old_id: u8, id: u8, value: [u8; N]) -> u8 {
    // Subtracting one wraps "no id" to the greatest byte. The choice is then a minimum, which vectorises.
    let all_ones_if_zero = u8::from(value != [0; N]).wrapping_sub(1);
    let offered = (id - 1) | all_ones_if_zero;
    old_id.wrapping_sub(1).min(offered).wrapping_add(1)
}

/// Whether every byte is zero in the box of `shape` that has the layout `at` in `source`.
pub fn is_zero_box(element_bytes: usize, shape: &[usize], source: &[u8], at: &Layout) -> bool {
    let are_zero = |first: usize, count: usize| is_zero(&source[first * element_bytes..][..count * element_bytes]);
    let mut is_zero_so_far = true;
    for_each_run(simplified_axes(shape, at, at), at, at, |run| {
        if !is_zero_so_far {
            return;
        }
        is_zero_so_far = if run.source_stride == 1 {
            are_zero(run.source_start, run.len)
        } else {
            (0..run.len).all(|n| are_zero(run.source_start + n * run.source_stride, 1))
        };
    });
    is_zero_so_far
}

/// Calls `visit` with the bytes of each run that is not all zeros, in the box of `shape` that has the layout `at` in
/// `source`. Elements that are not consecutive are visited one by one.
pub fn for_each_set_run(
    element_bytes: usize,
    shape: &[usize],
    source: &[u8],
    at: &Layout,
    visit: &mut dyn FnMut(&[u8]),
) {
    let mut visit_if_set = |first: usize, count: usize| {
        let bytes = &source[first * element_bytes..][..count * element_bytes];
        if !is_zero(bytes) {
            visit(bytes);
        }
    };
    for_each_run(simplified_axes(shape, at, at), at, at, |run| {
        if run.source_stride == 1 {
            visit_if_set(run.source_start, run.len);
        } else {
            (0..run.len).for_each(|n| visit_if_set(run.source_start + n * run.source_stride, 1));
        }
    });
}

/// Whether every one of `bytes` is zero.
#[inline(always)]
pub fn is_zero(bytes: &[u8]) -> bool {
    const BLOCK_BYTES: usize = 32;
    // A block is tested as four words, without a branch.
    let is_zero_block = |block: &[u8; BLOCK_BYTES]| {
        block.as_chunks().0.iter().fold(0, |bits, word| bits | u64::from_ne_bytes(*word)) == 0
    };
    match bytes.last_chunk() {
        // The last block may overlap the one before it, which takes care of the bytes that are left over.
        Some(last_block) => {
            is_zero_block(last_block) && (bytes.len() == BLOCK_BYTES || bytes.as_chunks().0.iter().all(is_zero_block))
        }
        None => bytes.iter().fold(0, |bits, byte| bits | byte) == 0,
    }
}

/// Calls `visit` with the index of each row of an array, in row-major order. A row's index lacks the last axis.
pub(crate) fn for_each_row(shape: &[usize], mut visit: impl FnMut(&[usize])) {
    if shape.contains(&0) {
        return;
    }
    let leading_shape = &shape[..shape.len().saturating_sub(1)];
    let mut index = vec![0; leading_shape.len()];
    loop {
        visit(&index);
        // As on an odometer, the last axis that is not at its end advances, and those after it start again.
        let Some(axis) = (0..index.len()).rfind(|&axis| index[axis] + 1 < leading_shape[axis]) else { return };
        index[axis] += 1;
        index[axis + 1..].fill(0);
    }
}

/// An axis of a box, with its stride in the source and in the target.
#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    source_stride: usize,
    target_stride: usize,
}

impl Axis {
    /// A placeholder axis of length one, for a box with fewer than two axes.
    const SINGLE: Self = Self { len: 1, source_stride: 0, target_stride: 0 };

    /// Whether a step along this axis leads to where `inner` would go next, in both the source and the target. The two
    /// can then be walked as one longer axis.
    fn continues(&self, inner: &Self) -> bool {
        self.source_stride == inner.source_stride.wrapping_mul(inner.len)
            && self.target_stride == inner.target_stride * inner.len
    }
}

/// A line of elements along a box's innermost axis, and where it lies in the source and in the target.
#[derive(Clone, Copy)]
struct ElementRun {
    len: usize,
    source_start: usize,
    source_stride: usize,
    target_start: usize,
    target_stride: usize,
}

impl ElementRun {
    /// The offset in the source of the run's last element. The run must not be empty.
    #[inline(always)]
    fn last_in_source(&self) -> usize {
        stepped(self.source_start, self.len - 1, self.source_stride)
    }
}

/// The runs along a box's second innermost axis.
struct Sheet {
    first_run: ElementRun,
    /// The axis along which the runs follow one another.
    runs: Axis,
    /// The distance in the target from this sheet to the next, or zero if the box has only one.
    target_stride: usize,
}

impl Sheet {
    #[inline(always)]
    fn run(&self, number: usize) -> ElementRun {
        ElementRun {
            source_start: stepped(self.first_run.source_start, number, self.runs.source_stride),
            target_start: self.first_run.target_start + number * self.runs.target_stride,
            ..self.first_run
        }
    }
}

/// Calls `visit` with each run of a box, in the target's memory order. `axes` go from the outermost to the innermost.
#[inline(always)]
fn for_each_run(axes: Vec<Axis>, from: &Layout, to: &Layout, mut visit: impl FnMut(ElementRun)) {
    // A sheet has a plain loop of its own, so that offsets are seldom worked out from an index.
    for_each_sheet(axes, from, to, |sheet| {
        for number in 0..sheet.runs.len {
            visit(sheet.run(number));
        }
    });
}

/// As [`for_each_run`], with a sheet at a time.
#[inline(always)]
fn for_each_sheet(mut axes: Vec<Axis>, from: &Layout, to: &Layout, mut visit: impl FnMut(&Sheet)) {
    let innermost = axes.pop().unwrap_or(Axis::SINGLE);
    let runs = axes.pop().unwrap_or(Axis::SINGLE);
    let target_stride = axes.last().map_or(0, |axis| axis.target_stride);
    // `for_each_row` leaves out the last axis, but visits nothing if that axis is empty.
    let outer_shape: Vec<usize> = axes.iter().map(|axis| axis.len).chain([innermost.len]).collect();
    for_each_row(&outer_shape, |index| {
        let mut first_run = ElementRun {
            len: innermost.len,
            source_start: from.offset,
            source_stride: innermost.source_stride,
            target_start: to.offset,
            target_stride: innermost.target_stride,
        };
        for (&steps, axis) in index.iter().zip(&axes) {
            first_run.source_start = stepped(first_run.source_start, steps, axis.source_stride);
            first_run.target_start += steps * axis.target_stride;
        }
        visit(&Sheet { first_run, runs, target_stride });
    });
}

/// The axes of a box, from the outermost to the innermost in the target. Axes of length one are left out, and those
/// that continue one another are merged, which makes runs as long as they can be.
fn simplified_axes(shape: &[usize], from: &Layout, to: &Layout) -> Vec<Axis> {
    let axis = |n: usize| Axis { len: shape[n], source_stride: from.strides[n], target_stride: to.strides[n] };
    let mut axes: Vec<Axis> = (0..shape.len()).map(axis).filter(|axis| axis.len != 1).collect();
    axes.sort_by_key(|axis| core::cmp::Reverse(axis.target_stride));
    let mut next = 1;
    while next < axes.len() {
        let outer = axes[next - 1];
        let inner = axes[next];
        if outer.continues(&inner) {
            axes[next - 1] = Axis { len: outer.len * inner.len, ..inner };
            axes.remove(next);
        } else {
            next += 1;
        }
    }
    axes
}

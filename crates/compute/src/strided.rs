//! Moving boxes of elements between buffers: the crop under every read and write.

use alloc::vec;
use alloc::vec::Vec;

use crate::dtype::with_size;
use crate::simd::prefetch_after;
use crate::transpose;

/// Where a box's elements lie in a buffer, counted in elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub offset: usize,
    pub strides: Vec<usize>,
}

impl Layout {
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
        let offset = self.offset + index.into_iter().zip(&self.strides).map(|(i, stride)| i * stride).sum::<usize>();
        Self { offset, strides: self.strides.clone() }
    }

    /// The same elements, with axis `n` being axis `order[n]` of this layout.
    #[must_use]
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { offset: self.offset, strides: order.iter().map(|&axis| self.strides[axis]).collect() }
    }
}

/// Copies a box of `shape`. A source stride of zero repeats an element, and one that has wrapped below zero
/// runs backwards.
pub fn copy(
    element_bytes: usize,
    shape: &[usize],
    (source, from): (&[u8], &Layout),
    (target, to): (&mut [u8], &Layout),
) {
    let mut axes = simplified(shape, from, to);
    with_size!(element_bytes, N => {
        let (source, target) = (source.as_chunks::<N>().0, target.as_chunks_mut::<N>().0);
        if N == 1 && let [.., Run { from: 1, to: 3, len: 32.. }, Run { len: 3, from: apart, to: 1 }] = axes[..] {
            axes.pop();
            return for_each_run(axes, from, to, |Run { len, .. }, i, o| {
                let planes = [0, 1, 2].map(|plane| &source[stepped(i, plane, apart)..][..len]);
                transpose::weave_three(planes, &mut target[o..][..3 * len]);
            });
        }
        for_each_run(axes, from, to, |Run { len, from, to }, i, o| match (from, to) {
            (1, 1) => copy_run(&source[i..i + len], &mut target[o..o + len]),
            (0, 1) => target[o..o + len].fill(source[i]),
            (3, 1) if N == 1 && len >= 32 => transpose::pick_of_three(&source[i..], &mut target[o..o + len]),
            (_, 1) => target[o..o + len].iter_mut().enumerate().for_each(|(n, out)| *out = source[stepped(i, n, from)]),
            _ => (0..len).for_each(|n| target[o + n * to] = source[stepped(i, n, from)]),
        });
    });
}

/// Copies boxes that lie side by side along a last axis, a whole row at a time. `rows` is the shape of the other axes.
/// Each source starts with its box and comes with the length of its rows, and all have the strides of `from`.
pub fn copy_abreast(
    element_bytes: usize,
    rows: &[usize],
    (sources, from): (&[(&[u8], usize)], &Layout),
    (target, to): (&mut [u8], &Layout),
) {
    with_size!(element_bytes, N => {
        let target = target.as_chunks_mut::<N>().0;
        for_each_run(simplified(rows, from, to), from, to, |Run { len, from, to }, i, o| {
            for row in 0..len {
                let mut o = o + row * to;
                for &(source, len) in sources {
                    target[o..][..len].iter().step_by(64 / N).for_each(prefetch_after);
                    copy_run(&source.as_chunks::<N>().0[i + row * from..][..len], &mut target[o..][..len]);
                    o += len;
                }
            }
        });
    });
}

#[inline(always)]
fn stepped(offset: usize, steps: usize, stride: usize) -> usize {
    offset.wrapping_add(steps.wrapping_mul(stride))
}

/// A chunk's row is so short that calling `memcpy` costs more than the copy, so short ones are spelt out.
#[inline(always)]
fn copy_run<const N: usize>(source: &[[u8; N]], target: &mut [[u8; N]]) {
    /// Copies the first and the last `LEN` bytes, which are all of them.
    #[inline(always)]
    fn ends<const LEN: usize>(source: &[u8], target: &mut [u8]) {
        let last = source.len() - LEN;
        target[..LEN].copy_from_slice(&source[..LEN]);
        target[last..][..LEN].copy_from_slice(&source[last..]);
    }
    let (source, target) = (source.as_flattened(), target.as_flattened_mut());
    match source.len() {
        2..=4 => ends::<2>(source, target),
        5..=8 => ends::<4>(source, target),
        9..=16 => ends::<8>(source, target),
        17..=32 => ends::<16>(source, target),
        33..=64 => ends::<32>(source, target),
        65..=128 => ends::<64>(source, target),
        _ => target.copy_from_slice(source),
    }
}

/// Writes `id` wherever an integer source is not zero, unless a lower id is there already. Calls in any order
/// therefore fold channels to `any` (one id for all) or to the first that is set (an id for each).
pub fn mark(
    element_bytes: usize,
    shape: &[usize],
    id: u8,
    (source, from): (&[u8], &Layout),
    (target, to): (&mut [u8], &Layout),
) {
    // Subtracting one makes "no id yet" the greatest value, so the choice is a minimum and vectorises.
    let lower = |old: u8, set: bool| old.wrapping_sub(1).min((id - 1) | u8::from(set).wrapping_sub(1)).wrapping_add(1);
    with_size!(element_bytes, N => {
        let source = source.as_chunks::<N>().0;
        for_each_run(simplified(shape, from, to), from, to, |Run { len, from, to }, i, o| match (from, to) {
            (1, 1) => {
                // Most rows of a mask are empty, and the target need not be fetched for those.
                let row = &source[i..][..len];
                if !is_zero(row.as_flattened()) {
                    target[o..][..len].iter_mut().zip(row).for_each(|(out, value)| *out = lower(*out, *value != [0; N]));
                }
            }
            _ => (0..len).for_each(|n| target[o + n * to] = lower(target[o + n * to], source[i + n * from] != [0; N])),
        });
    });
}

/// Whether every byte of a box is zero.
pub fn is_zero_box(element_bytes: usize, shape: &[usize], source: &[u8], at: &Layout) -> bool {
    let mut zero = true;
    for_each_run(simplified(shape, at, at), at, at, |Run { len, from, .. }, i, _| {
        let elements = |first: usize, count: usize| is_zero(&source[first * element_bytes..][..count * element_bytes]);
        zero = zero && if from == 1 { elements(i, len) } else { (0..len).all(|n| elements(i + n * from, 1)) };
    });
    zero
}

#[inline(always)]
pub fn is_zero(bytes: &[u8]) -> bool {
    let is_clear =
        |block: &[u8; 32]| block.as_chunks().0.iter().fold(0, |bits, word| bits | u64::from_ne_bytes(*word)) == 0;
    match (bytes.as_chunks().0, bytes.last_chunk()) {
        (blocks, Some(last)) => is_clear(last) && (bytes.len() == 32 || blocks.iter().all(is_clear)),
        (_, None) => bytes.iter().fold(0, |bits, byte| bits | byte) == 0,
    }
}

/// Calls `f` with the index of each row of an array, which is an index without its last axis.
pub(crate) fn for_each_row(shape: &[usize], mut f: impl FnMut(&[usize])) {
    if shape.contains(&0) {
        return;
    }
    let leading = &shape[..shape.len().saturating_sub(1)];
    let mut index = vec![0; leading.len()];
    loop {
        f(&index);
        let Some(axis) = (0..index.len()).rfind(|&axis| index[axis] + 1 < leading[axis]) else { return };
        index[axis] += 1;
        index[axis + 1..].fill(0);
    }
}

/// An axis of a box, with its stride on each side.
#[derive(Clone, Copy)]
struct Run {
    len: usize,
    from: usize,
    to: usize,
}

/// Calls `f` with the innermost axis and both offsets of each run, in the target's memory order.
#[inline(always)]
fn for_each_run(mut axes: Vec<Run>, from: &Layout, to: &Layout, mut f: impl FnMut(Run, usize, usize)) {
    let mut innermost = || axes.pop().unwrap_or(Run { len: 1, from: 0, to: 0 });
    let (run, rows) = (innermost(), innermost());
    let outer_shape: Vec<usize> = axes.iter().map(|axis| axis.len).chain([run.len]).collect();
    for_each_row(&outer_shape, |index| {
        let i = index.iter().zip(&axes).fold(from.offset, |offset, (&n, axis)| stepped(offset, n, axis.from));
        let o = to.offset + index.iter().zip(&axes).map(|(n, axis)| n * axis.to).sum::<usize>();
        for row in 0..rows.len {
            f(run, stepped(i, row, rows.from), o + row * rows.to);
        }
    });
}

/// The axes from outermost to innermost in the target, with those that continue one another joined.
fn simplified(shape: &[usize], from: &Layout, to: &Layout) -> Vec<Run> {
    let axis = |n: usize| Run { len: shape[n], from: from.strides[n], to: to.strides[n] };
    let mut axes: Vec<Run> = (0..shape.len()).map(axis).filter(|axis| axis.len != 1).collect();
    axes.sort_by_key(|axis| core::cmp::Reverse(axis.to));
    axes.dedup_by(|inner, outer| {
        let continues = outer.from == inner.from.wrapping_mul(inner.len) && outer.to == inner.to * inner.len;
        if continues {
            *outer = Run { len: outer.len * inner.len, ..*inner };
        }
        continues
    });
    axes
}

//! The gather kernel: each output comes from input coordinates that are linear in its index.
//!
//! That covers crop, pad, flip, transpose, broadcast and rotation. Coordinates are integers, so the CPU and every GPU
//! pick the same voxels.

use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::dtype::with_size;
use crate::simd::CANONICAL_NAN;
use crate::strided::{self, Layout, for_each_row};
use crate::{Buffers, DType, Element, Tensor, with_element};

/// Fractional coordinates are fixed-point with this many bits after the point.
pub const FRACTION_BITS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sampling {
    /// The nearest element, with its dtype.
    Nearest,
    /// A float32 blend of the neighbours along the fractional axes, of which there are at most three.
    Linear,
}

/// The coordinate along one input axis: `origin` plus the output index times `steps`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coordinate {
    /// The input's length along this axis.
    pub len: usize,
    /// Whether `origin` and `steps` are fixed-point rather than whole.
    pub fractional: bool,
    pub origin: i32,
    pub steps: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gather {
    pub output_shape: Vec<usize>,
    pub coordinates: Vec<Coordinate>,
    pub sampling: Sampling,
    /// The little-endian bytes of what lies outside the input, as an element of the output.
    pub fill: [u8; 8],
}

impl Gather {
    /// The box of `shape` that starts at `origin`, which may reach outside the input.
    pub fn crop(input_shape: &[usize], origin: &[i32], shape: &[usize]) -> Self {
        let coordinate = |axis: usize| Coordinate {
            len: input_shape[axis],
            fractional: false,
            origin: origin[axis],
            steps: (0..shape.len()).map(|other| i32::from(other == axis)).collect(),
        };
        Self {
            output_shape: shape.to_vec(),
            coordinates: (0..shape.len()).map(coordinate).collect(),
            sampling: Sampling::Nearest,
            fill: [0; 8],
        }
    }

    pub fn output_dtype(&self, input: DType) -> DType {
        if self.sampling == Sampling::Linear { DType::Float32 } else { input }
    }

    pub fn input_strides(&self) -> Vec<usize> {
        Layout::row_major(&self.coordinates.iter().map(|axis| axis.len).collect::<Vec<_>>()).strides
    }

    /// If each input axis is walked in whole steps by one output axis at most: the box of the output that lies
    /// within the input, and where it is on both sides.
    fn as_box(&self) -> Option<(Vec<usize>, Layout, Layout)> {
        let mut spans: Vec<[i64; 2]> = self.output_shape.iter().map(|&len| [0, len as i64]).collect();
        let (mut offset, mut strides) = (0, vec![0; spans.len()]);
        for (axis, stride) in self.coordinates.iter().zip(self.input_strides()) {
            let (origin, last) = (i64::from(axis.origin), axis.len as i64 - 1);
            let mut walkers = axis.steps.iter().enumerate().filter(|(_, step)| **step != 0);
            match (walkers.next(), walkers.next()) {
                _ if axis.fractional || self.sampling == Sampling::Linear => return None,
                (None, _) if (0..=last).contains(&origin) => {}
                (Some((along, &step)), None) => {
                    let (step, [first, end]) = (i64::from(step), spans[along]);
                    let [low, high] = if step > 0 { [-origin, last - origin] } else { [origin - last, origin] };
                    spans[along] =
                        [first.max(-(-low).div_euclid(step.abs())), end.min(high.div_euclid(step.abs()) + 1)];
                    strides[along] += step * stride as i64;
                }
                _ => return None,
            }
            offset += origin * stride as i64;
        }
        offset += spans.iter().zip(&strides).map(|([first, _], stride)| first * stride).sum::<i64>();
        let shape = spans.iter().map(|[first, end]| usize::try_from(end - first).ok().filter(|&len| len > 0));
        let from = Layout { offset: offset as usize, strides: strides.iter().map(|&stride| stride as usize).collect() };
        Some((
            shape.collect::<Option<_>>()?,
            from,
            Layout::row_major(&self.output_shape).at(spans.iter().map(|span| span[0] as usize)),
        ))
    }
}

/// One input axis as a row of the output moves along it. Every coordinate here is fixed-point.
#[derive(Clone, Copy)]
struct Track {
    start: i64,
    step: i64,
    len: usize,
    stride: usize,
}

impl Track {
    const STILL: Self = Self { start: 0, step: 0, len: 1, stride: 0 };

    #[inline(always)]
    fn offset_of(&self, index: i64) -> Option<usize> {
        ((index as u64) < self.len as u64).then(|| index as usize * self.stride)
    }

    #[inline(always)]
    fn nearest(&self, n: usize) -> Option<usize> {
        self.offset_of((self.start + self.step * n as i64 + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS)
    }

    /// The offset and weight of the neighbour on each side. One outside the input has no weight.
    #[inline(always)]
    fn neighbours(&self, n: usize) -> [(usize, f32); 2] {
        let at = self.start + self.step * n as i64;
        let upper = (at & ((1 << FRACTION_BITS) - 1)) as f32 / (1 << FRACTION_BITS) as f32;
        let weighed = |index, weight| self.offset_of(index).map_or((0, 0.0), |offset| (offset, weight));
        [weighed(at >> FRACTION_BITS, 1.0 - upper), weighed((at >> FRACTION_BITS) + 1, upper)]
    }
}

pub fn gather(input: &Tensor, kernel: &Gather, buffers: &dyn Buffers) -> Tensor {
    let mut out = Tensor::scratch(kernel.output_dtype(input.dtype()), &kernel.output_shape, buffers);
    gather_into(input, kernel, out.bytes_mut());
    out
}

/// `out` has the size and the alignment of the result.
pub(crate) fn gather_into(input: &Tensor, kernel: &Gather, out: &mut [u8]) {
    if let Some((shape, from, to)) = kernel.as_box() {
        let (size, everywhere) = (input.dtype().size_bytes(), Layout { offset: 0, strides: vec![0] });
        if shape != kernel.output_shape {
            strided::copy(size, &[out.len() / size], (&kernel.fill, &everywhere), (out, &Layout::row_major(&[1])));
        }
        return strided::copy(size, &shape, (input.bytes(), &from), (out, &to));
    }
    match kernel.sampling {
        Sampling::Nearest => with_size!(input.dtype().size_bytes(), N => {
            let (input, out) = (input.bytes().as_chunks::<N>().0, out.as_chunks_mut::<N>().0);
            let fill = kernel.fill.as_chunks::<N>().0[0];
            fill_rows(kernel, out, fill, |fixed, moving, row| nearest_row(input, fill, fixed, moving, row));
        }),
        Sampling::Linear => with_element!(input.dtype(), T => {
            let (input, fill) = (input.values::<T>(), f32::from_le_bytes(kernel.fill.as_chunks().0[0]));
            let out = bytemuck::cast_slice_mut(out);
            fill_rows(kernel, out, fill, |fixed, moving, row| linear_row(input, fill, fixed, moving, row));
        }),
    }
}

/// Calls `fill` for each output row with the axes that move or blend along it, and the offset of the others.
fn fill_rows<T: Copy>(kernel: &Gather, out: &mut [T], outside: T, mut fill: impl FnMut(usize, &[Track], &mut [T])) {
    // Trailing axes of length one would make every row a single element.
    let rank = kernel.output_shape.iter().rposition(|&len| len != 1).map_or(0, |axis| axis + 1);
    let shape = &kernel.output_shape[..rank];
    let mut rows = out.chunks_mut(shape.last().map_or(1, |&len| len.max(1)));
    let strides = kernel.input_strides();
    let mut moving = Vec::new();
    for_each_row(shape, |index| {
        let row = rows.next().expect("one output row for each index");
        let mut fixed = Some(0);
        moving.clear();
        for (axis, &stride) in kernel.coordinates.iter().zip(&strides) {
            let shift = if axis.fractional { 0 } else { FRACTION_BITS };
            let moved: i64 = index.iter().zip(&axis.steps).map(|(&i, &step)| i as i64 * i64::from(step)).sum();
            let step = rank.checked_sub(1).map_or(0, |last| i64::from(axis.steps[last]));
            let track =
                Track { start: (i64::from(axis.origin) + moved) << shift, step: step << shift, len: axis.len, stride };
            if axis.fractional || step != 0 {
                moving.push(track);
            } else {
                fixed = fixed.zip(track.nearest(0)).map(|(sum, offset)| sum + offset);
            }
        }
        match fixed {
            Some(fixed) => fill(fixed, &moving, row),
            None => row.fill(outside),
        }
    });
}

fn nearest_row<const N: usize>(input: &[[u8; N]], fill: [u8; N], fixed: usize, moving: &[Track], row: &mut [[u8; N]]) {
    if let [track @ Track { stride: 1, .. }] = moving
        && track.step == 1 << FRACTION_BITS
        && let (Some(first), Some(last)) = (track.nearest(0), track.nearest(row.len() - 1))
    {
        return row.copy_from_slice(&input[fixed + first..=fixed + last]);
    }
    for (n, out) in row.iter_mut().enumerate() {
        let offset = moving.iter().try_fold(fixed, |sum, track| Some(sum + track.nearest(n)?));
        *out = offset.map_or(fill, |offset| input[offset]);
    }
}

fn linear_row<T: Element>(input: &[T], fill: f32, fixed: usize, moving: &[Track], row: &mut [f32]) {
    // A whole coordinate needs no blending. At most one such axis moves along a row: the channels.
    let is_whole = |track: &&Track| (track.start | track.step) & ((1 << FRACTION_BITS) - 1) == 0;
    let mut blended = moving.iter().filter(|track| !is_whole(track)).copied();
    let [a, b, c] = [(); 3].map(|()| blended.next().unwrap_or(Track::STILL));
    for (n, out) in row.iter_mut().enumerate() {
        let mut sum = fill;
        if let Some(base) = moving.iter().filter(is_whole).try_fold(fixed, |sum, track| Some(sum + track.nearest(n)?)) {
            let neighbours @ [along_a, along_b, along_c] = [a, b, c].map(|track| track.neighbours(n));
            let inside: f32 = neighbours.iter().map(|[lower, upper]| lower.1 + upper.1).product();
            sum = if inside < 1.0 && fill != 0.0 { (1.0 - inside) * fill } else { 0.0 };
            // Equal neighbours give that very value, so that rounding does not make noise of a constant.
            let mut common = (inside < 1.0).then_some(fill);
            for (i, u) in along_a {
                for (j, v) in along_b {
                    for (k, w) in along_c {
                        // A neighbour without weight is not read: it may be NaN.
                        let weight = u * v * w;
                        if weight != 0.0 {
                            let x = input[base + i + j + k].to_f32();
                            sum += weight * x;
                            common = Some(if common.is_none_or(|common| common == x) { x } else { f32::NAN });
                        }
                    }
                }
            }
            sum = common.filter(|common| !common.is_nan()).unwrap_or(sum);
        }
        *out = if sum.is_nan() { CANONICAL_NAN } else { sum };
    }
}

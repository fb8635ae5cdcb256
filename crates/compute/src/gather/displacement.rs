//! Interpolating the vectors of a [`Displacement`]. The arithmetic is in integers, and `gather.wgsl` repeats it exactly,
//! so both devices pick the same voxels.

use alloc::vec::Vec;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i32x4, i32x8};

use super::kernel::{Coordinate, FRACTION_BITS};
use super::tiles::{TILE_LEN, TileIntegers};
use super::warped::Displacement;
use crate::simd::Isa;

/// A position in the lattice has this many bits after the point, so few that a vector can be weighted in 32 bits.
const WEIGHT_BITS: u32 = 12;

const WEIGHT_MASK: i32 = (1 << WEIGHT_BITS) - 1;

/// The three components of a displacement and a spare one, which together fill a register.
type Vector = [i32; 4];

/// A [`Displacement`], laid out for vector instructions.
pub(super) struct Lattice<'a> {
    pub(super) axes: &'a [Coordinate; 3],
    /// A spare vector follows those of the nodes, so that each node can be loaded together with the next. At the end of
    /// a line, that next one has no weight.
    vectors: Vec<Vector>,
}

/// Where some elements of a row lie in the lattice. The first is at `start`, and each of the others is `step` further.
pub(super) struct Path {
    pub(super) start: [i32; 3],
    pub(super) step: [i32; 3],
    pub(super) len: usize,
}

/// The four lines of nodes that run along the lattice's last axis around a position along its other two.
struct Lines<'a> {
    /// The lines at the lower and the upper node of the first axis, for each of those of the second.
    vectors: [[&'a [Vector]; 2]; 2],
    first: i32,
    second: i32,
}

impl Lines<'_> {
    /// The vectors between the lines, at one of their nodes and at the next.
    #[inline(always)]
    fn pair_at<S: Simd>(&self, simd: S, node: usize) -> i32x8<S> {
        let [[lower, upper], [next_lower, next_upper]] = self.vectors;
        let in_row = between(load_pair(simd, lower, node), load_pair(simd, upper, node), self.first);
        let in_next_row = between(load_pair(simd, next_lower, node), load_pair(simd, next_upper, node), self.first);
        between(in_row, in_next_row, self.second)
    }
}

impl<'a> Lattice<'a> {
    pub(super) fn of(displacement: &'a Displacement) -> Self {
        let vectors = displacement.vectors.iter().map(|&[a, b, c]| [a, b, c, 0]).chain([[0; 4]]).collect();
        Self { axes: &displacement.lattice, vectors }
    }

    /// Adds the vectors along `path` to the `coordinates` of a tile, a component to each in turn. `line` is scratch space.
    pub(super) fn displace(&self, isa: Isa, path: &Path, coordinates: &mut [TileIntegers], line: &mut Vec<Vector>) {
        let mut vectors = [[0; 4]; TILE_LEN];
        let vectors = &mut vectors[..path.len];
        dispatch!(isa.0, simd => {
            if path.step[0] == 0 && path.step[1] == 0 {
                self.interpolate_along_line(simd, path, vectors, line);
            } else {
                self.interpolate_anywhere(simd, path, vectors);
            }
            let mut components = [[0; TILE_LEN]; 3];
            for (n, vector) in vectors.iter().enumerate() {
                [components[0][n], components[1][n], components[2][n], _] = *vector;
            }
            for (along_axis, shifts) in coordinates.iter_mut().zip(&components) {
                for (coordinate, shift) in along_axis.as_flattened_mut().iter_mut().zip(shifts) {
                    *coordinate += shift;
                }
            }
        });
    }

    #[inline(always)]
    fn interpolate_anywhere<S: Simd>(&self, simd: S, path: &Path, vectors: &mut [Vector]) {
        let firsts = self.positions(path, 0);
        let seconds = self.positions(path, 1);
        let lasts = self.positions(path, 2);
        for (n, vector) in vectors.iter_mut().enumerate() {
            let (lower, upper) = self.lines_around(firsts[n], seconds[n]).pair_at(simd, node_of(lasts[n])).split();
            between(lower, upper, lasts[n]).store_array(vector);
        }
    }

    /// Mostly a row follows the lattice's last axis, and the work on the other two is then done once for each node.
    #[inline(always)]
    fn interpolate_along_line<S: Simd>(&self, simd: S, path: &Path, vectors: &mut [Vector], line: &mut Vec<Vector>) {
        let lines = self.lines_around(self.position(path, 0, 0), self.position(path, 1, 0));
        let positions = self.positions(path, 2);
        let ends = [node_of(positions[0]), node_of(positions[path.len - 1])];
        let first_node = ends[0].min(ends[1]);
        let last_node = ends[0].max(ends[1]);
        line.resize(self.axes[2].len + 2, [0; 4]);
        // The node after the last is needed too, unless it is past the end of the line.
        for node in (first_node..(last_node + 2).min(self.axes[2].len)).step_by(2) {
            lines.pair_at(simd, node).store_slice(line[node..node + 2].as_flattened_mut());
        }
        for (vector, &position) in vectors.iter_mut().zip(&positions) {
            let pair = &line[node_of(position)..][..2];
            let lower = i32x4::load_array_ref(simd, &pair[0]);
            let upper = i32x4::load_array_ref(simd, &pair[1]);
            between(lower, upper, position).store_array(vector);
        }
    }

    /// Where element `n` of a path lies along an axis, or else the nearest end of that axis.
    #[inline(always)]
    fn position(&self, path: &Path, axis: usize, n: usize) -> i32 {
        let coordinate = path.start[axis].wrapping_add(path.step[axis].wrapping_mul(n as i32));
        let last_position = (self.axes[axis].len as i32 - 1) << WEIGHT_BITS;
        (coordinate >> (FRACTION_BITS - WEIGHT_BITS)).max(0).min(last_position)
    }

    #[inline(always)]
    fn positions(&self, path: &Path, axis: usize) -> [i32; TILE_LEN] {
        let mut positions = [0; TILE_LEN];
        for (n, position) in positions.iter_mut().enumerate() {
            *position = self.position(path, axis, n);
        }
        positions
    }

    #[inline(always)]
    fn nodes_around(&self, axis: usize, position: i32) -> [usize; 2] {
        let lower = node_of(position);
        [lower, (lower + 1).min(self.axes[axis].len - 1)]
    }

    #[inline(always)]
    fn lines_around(&self, first: i32, second: i32) -> Lines<'_> {
        let [plane, next_plane] = self.nodes_around(0, first);
        let [row, next_row] = self.nodes_around(1, second);
        let len = self.axes[2].len;
        let line = |plane: usize, row: usize| &self.vectors[(plane * self.axes[1].len + row) * len..][..len + 1];
        let vectors = [[line(plane, row), line(next_plane, row)], [line(plane, next_row), line(next_plane, next_row)]];
        Lines { vectors, first, second }
    }
}

/// The node at or before a position.
#[inline(always)]
fn node_of(position: i32) -> usize {
    (position >> WEIGHT_BITS) as usize
}

#[inline(always)]
fn load_pair<S: Simd>(simd: S, line: &[Vector], node: usize) -> i32x8<S> {
    i32x8::from_slice(simd, line[node..node + 2].as_flattened())
}

/// The vector at a position between two neighbouring nodes, rounded down. The high and the low bits of their difference
/// are weighted apart, so that no product overflows.
#[inline(always)]
fn between<S: Simd, V: SimdInt<S, Element = i32>>(lower: V, upper: V, position: i32) -> V {
    let weight = position & WEIGHT_MASK;
    let difference = upper - lower;
    lower + (difference >> WEIGHT_BITS) * weight + (((difference & WEIGHT_MASK) * weight) >> WEIGHT_BITS)
}

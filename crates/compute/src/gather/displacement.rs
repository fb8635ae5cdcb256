//! Interpolating the vectors of a [`Displacement`]. The arithmetic is in integers, and `gather.wgsl` repeats it exactly,
//! so both devices pick the same voxels.

use alloc::vec::Vec;

use super::kernel::FRACTION_BITS;
use super::warped::Displacement;

/// A position in the lattice has this many bits after the point, so few that a GPU can weight a vector in 32 bits.
const WEIGHT_BITS: u32 = 12;

const WEIGHT_MASK: i32 = (1 << WEIGHT_BITS) - 1;

/// The four lines of nodes that run along the lattice's last axis around a position along its other two.
struct Lines<'a> {
    /// The lines at the lower and the upper node of the first axis, for each of those of the second.
    vectors: [[&'a [[i32; 3]]; 2]; 2],
    first: i32,
    second: i32,
}

impl Lines<'_> {
    /// The vector between the lines, at one of their nodes.
    #[inline(always)]
    fn at(&self, node: usize) -> [i32; 3] {
        let [[lower, upper], [next_lower, next_upper]] = self.vectors;
        let in_row = between(lower[node], upper[node], self.first);
        let in_next_row = between(next_lower[node], next_upper[node], self.first);
        between(in_row, in_next_row, self.second)
    }
}

impl Displacement {
    /// Adds their vectors to the `coordinates` of some elements in a row. The first lies at the fixed-point `start` in
    /// the lattice, and each of the others is `step` further. `line` is scratch space.
    pub(super) fn displace(
        &self,
        start: [i32; 3],
        step: [i32; 3],
        coordinates: [&mut [i32]; 3],
        line: &mut Vec<[i32; 3]>,
    ) {
        let [along_a, along_b, along_c] = coordinates;
        let last_element = along_a.len().saturating_sub(1);
        let elements = along_a.iter_mut().zip(along_b).zip(along_c).enumerate();
        let last_positions = self.lattice.each_ref().map(|axis| (axis.len as i32 - 1) << WEIGHT_BITS);
        let position = |axis: usize, n: usize| {
            let coordinate = start[axis].wrapping_add(step[axis].wrapping_mul(n as i32));
            (coordinate >> (FRACTION_BITS - WEIGHT_BITS)).max(0).min(last_positions[axis])
        };

        if step[0] != 0 || step[1] != 0 {
            for (n, ((a, b), c)) in elements {
                let lines = self.lines_around(position(0, n), position(1, n));
                let last = position(2, n);
                let [lower, upper] = self.nodes_around(2, last);
                add(between(lines.at(lower), lines.at(upper), last), [a, b, c]);
            }
            return;
        }

        // Mostly a row follows the lattice's last axis, and the work on the other two is then done once for each node.
        let lines = self.lines_around(position(0, 0), position(1, 0));
        let ends = [position(2, 0), position(2, last_element)];
        let [first_node, _] = self.nodes_around(2, ends[0].min(ends[1]));
        let [last_node, next_node] = self.nodes_around(2, ends[0].max(ends[1]));
        line.clear();
        line.extend((first_node..last_node + 1).map(|node| lines.at(node)));
        line.push(lines.at(next_node));
        for (n, ((a, b), c)) in elements {
            let last = position(2, n);
            let node = (last >> WEIGHT_BITS) as usize - first_node;
            add(between(line[node], line[node + 1], last), [a, b, c]);
        }
    }

    #[inline(always)]
    fn nodes_around(&self, axis: usize, position: i32) -> [usize; 2] {
        let lower = (position >> WEIGHT_BITS) as usize;
        [lower, (lower + 1).min(self.lattice[axis].len - 1)]
    }

    #[inline(always)]
    fn lines_around(&self, first: i32, second: i32) -> Lines<'_> {
        let [plane, next_plane] = self.nodes_around(0, first);
        let [row, next_row] = self.nodes_around(1, second);
        let len = self.lattice[2].len;
        let line = |plane: usize, row: usize| &self.vectors[(plane * self.lattice[1].len + row) * len..][..len];
        let vectors = [[line(plane, row), line(next_plane, row)], [line(plane, next_row), line(next_plane, next_row)]];
        Lines { vectors, first, second }
    }
}

#[inline(always)]
fn add(vector: [i32; 3], [a, b, c]: [&mut i32; 3]) {
    *a += vector[0];
    *b += vector[1];
    *c += vector[2];
}

/// The vector at a position between two neighbouring nodes, rounded down.
#[inline(always)]
fn between(lower: [i32; 3], upper: [i32; 3], position: i32) -> [i32; 3] {
    let weight = i64::from(position & WEIGHT_MASK);
    let component = |n: usize| lower[n] + ((i64::from(upper[n] - lower[n]) * weight) >> WEIGHT_BITS) as i32;
    [component(0), component(1), component(2)]
}

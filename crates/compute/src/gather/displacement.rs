//! Interpolating the vectors of a [`Displacement`]. The arithmetic is in integers, and `gather.wgsl` repeats it exactly,
//! so both devices pick the same voxels.

use super::kernel::FRACTION_BITS;
use super::warped::Displacement;

/// A position in the lattice has this many bits after the point, so few that no product needs more than 32 bits.
const WEIGHT_BITS: u32 = 12;

const WEIGHT_MASK: i32 = (1 << WEIGHT_BITS) - 1;

/// Finds the vectors along a row of the output. A row mostly follows the lattice's last axis, so the work on the other
/// two is kept from one element to the next.
pub(super) struct VectorFinder<'a> {
    displacement: &'a Displacement,
    /// The positions along the first two axes, and the node along the last, that `ends` belongs to.
    known: [i32; 3],
    /// The vectors at that node and at the next.
    ends: [[i32; 3]; 2],
}

impl<'a> VectorFinder<'a> {
    pub(super) fn new(displacement: &'a Displacement) -> Self {
        Self { displacement, known: [-1; 3], ends: [[0; 3]; 2] }
    }

    /// The vector at these fixed-point coordinates in the lattice.
    #[inline(always)]
    pub(super) fn at(&mut self, coordinates: [i32; 3]) -> [i32; 3] {
        let first = self.position(0, coordinates[0]);
        let second = self.position(1, coordinates[1]);
        let last = self.position(2, coordinates[2]);
        let wanted = [first, second, last >> WEIGHT_BITS];
        if wanted != self.known {
            self.known = wanted;
            let [lower, upper] = self.nodes_around(2, last);
            self.ends = [self.within_plane(first, second, lower), self.within_plane(first, second, upper)];
        }
        between(self.ends[0], self.ends[1], last)
    }

    /// A coordinate as a position that is within the lattice.
    #[inline(always)]
    fn position(&self, axis: usize, coordinate: i32) -> i32 {
        let last_node = self.displacement.lattice[axis].len as i32 - 1;
        (coordinate >> (FRACTION_BITS - WEIGHT_BITS)).max(0).min(last_node << WEIGHT_BITS)
    }

    #[inline(always)]
    fn nodes_around(&self, axis: usize, position: i32) -> [usize; 2] {
        let lower = (position >> WEIGHT_BITS) as usize;
        [lower, (lower + 1).min(self.displacement.lattice[axis].len - 1)]
    }

    /// The vector at two positions along the first two axes, and at `node` along the last.
    fn within_plane(&self, first: i32, second: i32, node: usize) -> [i32; 3] {
        let Displacement { lattice, vectors } = self.displacement;
        let [lower_plane, upper_plane] = self.nodes_around(0, first);
        let [lower_row, upper_row] = self.nodes_around(1, second);
        let along_first = |row: usize| {
            let vector = |plane: usize| vectors[(plane * lattice[1].len + row) * lattice[2].len + node];
            between(vector(lower_plane), vector(upper_plane), first)
        };
        between(along_first(lower_row), along_first(upper_row), second)
    }
}

/// The vector at a position between two neighbouring nodes, rounded down.
#[inline(always)]
fn between(lower: [i32; 3], upper: [i32; 3], position: i32) -> [i32; 3] {
    let weight = i64::from(position & WEIGHT_MASK);
    let component = |n: usize| lower[n] + ((i64::from(upper[n] - lower[n]) * weight) >> WEIGHT_BITS) as i32;
    [component(0), component(1), component(2)]
}

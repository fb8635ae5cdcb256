//! The control points of an elastic deformation, and the cubic B-spline that they define.
//!
//! A kernel cannot afford the spline at every voxel. So it is worked out at the nodes of a finer *lattice*, between
//! which the kernel interpolates linearly.

use super::geometry::ONE;

/// The control points that a cubic B-spline blends along each axis.
const SPLINE_TAPS: usize = 4;

/// The most cells of the lattice between two control points. The lattice then stays within about 1% of the spline.
const MAX_CELLS_PER_SPAN: usize = 8;

/// The most cells along an axis of the lattice of a volume, which bounds the memory that it takes.
const MAX_VOLUME_CELLS: usize = 64;

/// The displacements at a regular grid of control points. The second and the last but one along an axis lie on the
/// value's first and last voxels. The result at an index is the source's element at that index plus the displacement.
pub(crate) struct ControlGrid {
    /// The positions in the value of up to three axes.
    pub(crate) axes: Vec<usize>,
    /// The number of control points along each of those axes.
    pub(crate) points: usize,
    /// For each point in row-major order, the displacement in voxels along each of `axes`.
    pub(crate) displacements: Vec<[f64; 3]>,
}

impl ControlGrid {
    /// The number of spans between control points that lie within the value, along an axis that has `points`.
    pub(crate) fn span_count(points: usize) -> usize {
        points + 1 - SPLINE_TAPS
    }

    fn cells_per_span(&self) -> usize {
        if self.axes.len() < 3 {
            return MAX_CELLS_PER_SPAN;
        }
        (MAX_VOLUME_CELLS / Self::span_count(self.points)).clamp(1, MAX_CELLS_PER_SPAN)
    }

    /// The number of nodes along each axis of the lattice.
    pub(super) fn node_count(&self) -> usize {
        Self::span_count(self.points) * self.cells_per_span() + 1
    }

    /// The cells of the lattice in one step along an axis of `len` voxels. It is a whole number in fixed point, so that
    /// a part of the result has exactly the displacements that it has in the whole.
    pub(super) fn cells_per_voxel(&self, len: usize) -> f64 {
        let cells = (self.node_count() - 1) as f64 / len.saturating_sub(1).max(1) as f64;
        libm::rint(cells * ONE as f64) / ONE as f64
    }

    /// The displacement at each node of the lattice, in row-major order.
    pub(super) fn lattice(&self) -> Vec<[f64; 3]> {
        let mut displacements = self.displacements.clone();
        let mut inner_len = 1;
        for _ in &self.axes {
            displacements = self.refine(&displacements, inner_len);
            inner_len *= self.node_count();
        }
        displacements
    }

    /// Replaces the control points with nodes along the axis whose neighbours are `inner_len` apart.
    fn refine(&self, coarse: &[[f64; 3]], inner_len: usize) -> Vec<[f64; 3]> {
        let cells_per_span = self.cells_per_span();
        let last_span = Self::span_count(self.points) - 1;
        let mut fine = Vec::with_capacity(coarse.len() / self.points * self.node_count());
        for block in coarse.chunks(self.points * inner_len) {
            for node in 0..self.node_count() {
                let span = (node / cells_per_span).min(last_span);
                let weights = spline_weights((node - span * cells_per_span) as f64 / cells_per_span as f64);
                for inner in 0..inner_len {
                    let mut sum = [0.0; 3];
                    for (tap, weight) in weights.iter().enumerate() {
                        for (total, part) in sum.iter_mut().zip(block[(span + tap) * inner_len + inner]) {
                            *total += weight * part;
                        }
                    }
                    fine.push(sum);
                }
            }
        }
        fine
    }
}

/// The weights of four control points at the share `t` of the way from the second to the third.
fn spline_weights(t: f64) -> [f64; SPLINE_TAPS] {
    let outer = |near: f64| near * near * near / 6.0;
    let inner = |far: f64| (4.0 + far * far * (3.0 * far - 6.0)) / 6.0;
    [outer(1.0 - t), inner(t), inner(1.0 - t), outer(t)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spline_of_a_parabola_is_that_parabola_raised_by_a_third() {
        let point = |n: usize| [(n / 6) as f64, ((n % 6) * (n % 6)) as f64, 0.0];
        let grid = ControlGrid { axes: vec![0, 1], points: 6, displacements: (0..36).map(point).collect() };
        assert_eq!(grid.node_count(), 25);
        let lattice = grid.lattice();
        assert_eq!(lattice.len(), 25 * 25);
        for (node, displacement) in lattice.into_iter().enumerate() {
            let [row, column] = [node / 25, node % 25].map(|index| 1.0 + index as f64 / 8.0);
            assert!((displacement[0] - row).abs() < 1e-12);
            assert!((displacement[1] - column * column - 1.0 / 3.0).abs() < 1e-12);
        }
    }
}

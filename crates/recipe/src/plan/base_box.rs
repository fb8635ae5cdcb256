//! The bounding box of the elements that a value uses from its base, which is the array underneath it. Only that box
//! has to be read or resampled.

use patchlens_compute::FRACTION_BITS;

use super::geometry::{ONE, ValueGeometry};

/// A box in the whole-number indices of a value's base.
pub(super) struct BaseBox {
    pub(super) origin: Vec<i64>,
    pub(super) shape: Vec<usize>,
}

/// What a [`BaseBox`] does about the part of a value that lies outside its base.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overhang {
    Included,
    Excluded,
}

impl ValueGeometry {
    /// The smallest box that holds every element of the base that the value copies or interpolates.
    pub(super) fn base_box(&self, overhang: Overhang) -> BaseBox {
        let base_rank = self.origin.len();
        let mut base_box = BaseBox { origin: Vec::with_capacity(base_rank), shape: Vec::with_capacity(base_rank) };
        for base_axis in 0..base_rank {
            let mut lowest = self.origin[base_axis];
            let mut highest = lowest;
            for axis in &self.axes {
                let reach = axis.direction[base_axis] * (axis.len as i64 - 1).max(0);
                lowest += reach.min(0);
                highest += reach.max(0);
            }
            // From fixed point to indices: `lowest` rounds down, `highest` rounds up, and `end` is exclusive.
            let mut start = lowest >> FRACTION_BITS;
            let mut end = ((highest + ONE - 1) >> FRACTION_BITS) + 1;
            let base_len = self.base_shape[base_axis] as i64;
            if overhang == Overhang::Excluded || base_len == 0 {
                start = start.clamp(0, base_len);
                end = end.clamp(0, base_len);
            }
            base_box.origin.push(start);
            base_box.shape.push((end - start) as usize);
        }
        base_box
    }

    /// Rewrites the index map for a new base, which is a box of the old one with its axes in `order`.
    pub(super) fn move_into_box(&mut self, origin: &[i64], shape: &[usize], order: &[usize]) {
        self.base_shape = order.iter().map(|&old_axis| shape[old_axis] as u64).collect();
        self.origin = order.iter().map(|&old_axis| self.origin[old_axis] - origin[old_axis] * ONE).collect();
        for axis in &mut self.axes {
            axis.direction = order.iter().map(|&old_axis| axis.direction[old_axis]).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use patchlens_dataset::Geometry;

    use super::*;

    #[test]
    fn a_flipped_crop_over_the_edge_has_its_box_with_or_without_the_overhang() {
        let mut geometry = ValueGeometry::new(&[10], &Geometry { axes: "x".into(), ..Geometry::default() });
        geometry.reverse(0);
        geometry.narrow(0, -2, 5);
        let included = geometry.base_box(Overhang::Included);
        assert_eq!((included.origin[0], included.shape[0]), (7, 5));
        let excluded = geometry.base_box(Overhang::Excluded);
        assert_eq!((excluded.origin[0], excluded.shape[0]), (7, 3));
    }
}

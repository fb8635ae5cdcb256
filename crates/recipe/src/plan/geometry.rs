//! The geometry of a value: its axes, and an affine map from their indices to the indices of its base.
//!
//! The base is the array underneath the value, such as a stored field or a kernel's result. Cropping, flipping,
//! transposing, slicing and rotating only change this map. The emitter later turns it into the smallest read and at
//! most one gather. Positions in the base are in fixed point, so that every device rounds alike.

use patchlens_compute::FRACTION_BITS;
use patchlens_dataset::Geometry;
use patchlens_formats::shape_text;
use patchlens_world::DVec3;

use super::merging::MergeState;
use super::placement::{Placement, unit_step};
use crate::declare::AxisName;

/// The number one in fixed point.
pub(super) const ONE: i64 = 1 << FRACTION_BITS;

/// The most elements in one array. Kernels count elements in 32 bits, and a browser has 4 GiB in all.
const MAX_ELEMENTS: usize = if cfg!(target_pointer_width = "64") { (1 << 31) - 1 } else { 1 << 27 };

/// One axis of a value.
#[derive(Clone)]
pub(crate) struct Axis {
    /// Such as `x`, `y` or `z` for space, `c` for channels and `n` for tiles.
    pub(crate) letter: char,
    pub(crate) len: usize,
    /// The distance between neighbouring voxels, in the dataset's unit of length.
    pub(crate) spacing: f64,
    /// How far one step along this axis moves along each axis of the base, in fixed point.
    pub(super) direction: Vec<i64>,
    /// How far one step along this axis moves along x, y and z of the field that the value came from, in its voxels.
    pub(super) field_step: DVec3,
}

impl Axis {
    /// An axis of a field, with a spacing of 1. It has no direction until [`ValueGeometry::reset_map`].
    pub(super) fn new(letter: char, len: usize) -> Self {
        Self { letter, len, spacing: 1.0, direction: Vec::new(), field_step: unit_step(letter) }
    }

    /// The base axis that this axis follows one to one. It is `None` if the axis is flipped, strided, rotated or
    /// broadcast.
    pub(super) fn base_axis(&self) -> Option<usize> {
        let base_axis = self.direction.iter().position(|&step| step == ONE)?;
        let moving_axes = self.direction.iter().filter(|&&step| step != 0).count();
        if moving_axes == 1 { Some(base_axis) } else { None }
    }
}

/// A value's axes, and where each of its indices lies in its base.
#[derive(Clone)]
pub(crate) struct ValueGeometry {
    /// Reordering these transposes the value.
    pub(crate) axes: Vec<Axis>,
    /// Whether the axes' spacings are known, and not just 1.
    pub(crate) has_spacing: bool,
    /// The numbers of the steps that have cut, flipped or turned the value. Values line up if these are the same. A
    /// random step is listed even if this draw moved nothing, so that the warning about misaligned outputs does not
    /// depend on the draw.
    pub(crate) moved_by: Vec<usize>,
    /// Where the value lies in the field that it came from. This has no effect on its elements.
    pub(crate) placement: Placement,
    pub(super) base_shape: Vec<u64>,
    /// Where index zero lies in the base, in fixed point.
    pub(super) origin: Vec<i64>,
    /// Whether nothing has been cropped from the base, so that whatever lies outside the axes is the fill.
    pub(super) shows_whole_base: bool,
    /// The number for positions outside the base, if the map reaches there.
    pub(super) fill: Option<f64>,
    pub(super) merging: MergeState,
}

/// A rotation, scaling and shift of some axes. Its lists have an entry for each of those axes.
pub(crate) struct Warp {
    /// One step along axis `j` of the result is `matrix[i][j]` steps along each axis `i` of the source.
    pub(crate) matrix: Vec<Vec<f64>>,
    /// The index that the matrix leaves where it is.
    pub(crate) centre: Vec<f64>,
    /// How many voxels the content then moves. A plane ignores the third number.
    pub(crate) offset: [f64; 3],
}

impl ValueGeometry {
    /// The geometry of a value that shows a base of this shape as it is.
    pub(super) fn new(base_shape: &[u64], stored: &Geometry) -> Self {
        let mut axes = Vec::with_capacity(base_shape.len());
        for ((letter, &len), spacing) in stored.axes.chars().zip(base_shape).zip(stored.scale()) {
            axes.push(Axis { spacing, ..Axis::new(letter, usize::try_from(len).unwrap_or(usize::MAX)) });
        }
        let mut geometry = Self {
            axes,
            has_spacing: stored.spacing.is_some(),
            moved_by: Vec::new(),
            placement: Placement::new(base_shape, stored),
            base_shape: Vec::new(),
            origin: Vec::new(),
            shows_whole_base: true,
            fill: None,
            merging: MergeState::default(),
        };
        geometry.reset_map();
        // These are the exact lengths, even where one does not fit a `usize`.
        geometry.base_shape = base_shape.to_vec();
        geometry
    }

    /// Makes the map the identity, for a new base that has the shape of the axes.
    pub(super) fn reset_map(&mut self) {
        let rank = self.axes.len();
        for (position, axis) in self.axes.iter_mut().enumerate() {
            axis.direction = (0..rank).map(|base_axis| if base_axis == position { ONE } else { 0 }).collect();
        }
        self.base_shape = self.axes.iter().map(|axis| axis.len as u64).collect();
        self.origin = vec![0; rank];
        self.shows_whole_base = true;
        self.fill = None;
        self.merging = MergeState::default();
    }

    pub(crate) fn rank(&self) -> usize {
        self.axes.len()
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The length of one axis.
    pub(crate) fn len_of(&self, axis: usize) -> usize {
        self.axes[axis].len
    }

    pub(crate) fn element_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    pub(crate) fn letters(&self) -> String {
        self.axes.iter().map(|axis| axis.letter).collect()
    }

    /// The position of the axis that has this letter.
    pub(crate) fn axis(&self, letter: char) -> Option<usize> {
        self.axes.iter().position(|axis| axis.letter == letter)
    }

    /// The positions of the axes x, y and z, in the value's order.
    pub(crate) fn spatial_axes(&self) -> Vec<usize> {
        (0..self.rank()).filter(|&axis| Geometry::is_space(self.axes[axis].letter)).collect()
    }

    /// The shape and the letters, as in `384×384×160 (xyz)`.
    pub(crate) fn describe(&self) -> String {
        format!("{} ({})", shape_text(&self.shape()), self.letters())
    }

    pub(crate) fn check_size(&self) -> Result<(), String> {
        check_size(&self.shape())
    }

    /// The position of an axis that a recipe names. An error is the rest of a sentence that starts with the value's
    /// name.
    pub(crate) fn named_axis(&self, name: AxisName) -> Result<usize, String> {
        let position = name.position_in(self.axes.iter().map(|axis| axis.letter));
        position.ok_or_else(|| format!("has no axis {name}: it is {}", self.describe()))
    }

    /// As [`Self::named_axis`], for several axes that must all be different.
    pub(crate) fn named_axes(&self, names: &[AxisName]) -> Result<Vec<usize>, String> {
        let mut axes = Vec::new();
        for &name in names {
            let axis = self.named_axis(name)?;
            if axes.contains(&axis) {
                return Err(format!("has its axis {name} named twice"));
            }
            axes.push(axis);
        }
        Ok(axes)
    }

    /// Whether some index falls between the elements of the base along `base_axis`.
    pub(super) fn is_fractional(&self, base_axis: usize) -> bool {
        self.origin[base_axis] % ONE != 0
            || self.axes.iter().any(|axis| axis.len > 1 && axis.direction[base_axis] % ONE != 0)
    }

    /// Whether anything outside the base is positive zero, with which a read pads.
    pub(super) fn has_zero_fill(&self) -> bool {
        self.fill.is_none_or(|fill| fill.to_bits() == 0)
    }

    /// Keeps `len` indices from `start`. If they reach outside the axis, call `Emitter::surround` first.
    pub(crate) fn narrow(&mut self, axis: usize, start: i64, len: usize) {
        self.regrid(axis, start as f64, 1.0);
        let axis = &mut self.axes[axis];
        for (origin, direction) in self.origin.iter_mut().zip(&axis.direction) {
            *origin += start * direction;
        }
        let keeps_all = start <= 0 && start + len as i64 >= axis.len as i64;
        self.shows_whole_base &= keeps_all;
        self.merging.ends_with_warp &= keeps_all || !Geometry::is_space(axis.letter);
        axis.len = len;
    }

    /// Keeps every `stride`th index of an axis, from the first.
    pub(super) fn subsample(&mut self, axis: usize, stride: usize) {
        self.regrid(axis, 0.0, stride as f64);
        let axis = &mut self.axes[axis];
        for direction in &mut axis.direction {
            *direction *= stride as i64;
        }
        self.shows_whole_base &= stride == 1;
        axis.len = axis.len.div_ceil(stride);
    }

    /// Flips an axis.
    pub(crate) fn reverse(&mut self, axis: usize) {
        let last_index = (self.len_of(axis) as i64 - 1).max(0);
        self.regrid(axis, last_index as f64, -1.0);
        let axis = &mut self.axes[axis];
        for (origin, direction) in self.origin.iter_mut().zip(&mut axis.direction) {
            *origin += last_index * *direction;
            *direction = -*direction;
        }
    }

    /// Keeps one index of an axis, and drops the axis.
    pub(crate) fn select(&mut self, axis: usize, index: usize) {
        self.narrow(axis, index as i64, 1);
        self.place_selection(axis, index);
        self.axes.remove(axis);
    }

    /// Adds a last axis, along which the values repeat.
    pub(crate) fn broadcast(&mut self, letter: char, len: usize) {
        self.axes.push(Axis { direction: vec![0; self.origin.len()], ..Axis::new(letter, len) });
    }

    /// Adds a first axis of length 1.
    pub(crate) fn add_first_axis(&mut self, letter: char) {
        self.broadcast(letter, 1);
        self.axes.rotate_right(1);
    }

    /// Moves an axis to the end, keeping the order of the others.
    pub(crate) fn move_axis_last(&mut self, axis: usize) {
        self.axes[axis..].rotate_left(1);
    }

    /// Resamples `axes` through a warp. The result reaches outside them, so call `Emitter::surround` first.
    pub(crate) fn warp(&mut self, axes: &[usize], warp: &Warp) {
        self.warp_placement(axes, warp);
        let Warp { matrix, centre, offset } = warp;
        let old_directions: Vec<Vec<i64>> = axes.iter().map(|&axis| self.axes[axis].direction.clone()).collect();
        for (base_axis, origin) in self.origin.iter_mut().enumerate() {
            let old_step = |i: usize| old_directions[i][base_axis] as f64;
            let mut shift = 0.0;
            for (j, &axis) in axes.iter().enumerate() {
                let step = libm::rint((0..axes.len()).map(|i| matrix[i][j] * old_step(i)).sum());
                self.axes[axis].direction[base_axis] = step as i64;
                shift += centre[j] * (old_step(j) - step) - offset[j] * step;
            }
            *origin += libm::rint(shift) as i64;
        }
        self.shows_whole_base = false;
        self.merging.ends_with_warp = true;
    }

    /// Records that the cuts since [`Self::warp`] only gave that warp its extent, so a deformation may reach past them.
    pub(crate) fn count_cuts_as_part_of_warp(&mut self) {
        self.merging.ends_with_warp = true;
    }
}

/// Checks that an array of this shape may exist. An error is the rest of a sentence that starts with its name.
pub(crate) fn check_size(shape: &[usize]) -> Result<(), String> {
    match shape.iter().try_fold(1usize, |product, &len| product.checked_mul(len)) {
        Some(..=MAX_ELEMENTS) => Ok(()),
        _ => Err(format!(
            "would be {}, which is more than the limit of {MAX_ELEMENTS} elements; crop it first",
            shape_text(shape)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image() -> ValueGeometry {
        ValueGeometry::new(&[10, 20], &Geometry { axes: "yx".into(), ..Geometry::default() })
    }

    #[test]
    fn a_crop_after_a_flip_counts_from_the_far_end() {
        let mut geometry = image();
        geometry.reverse(1);
        assert!(geometry.shows_whole_base);
        geometry.narrow(1, 2, 5);
        geometry.subsample(1, 2);
        assert_eq!(geometry.origin, [0, 17 * ONE]);
        assert_eq!(geometry.axes[1].direction, [0, -2 * ONE]);
        assert_eq!(geometry.describe(), "10×3 (yx)");
        assert!(!geometry.shows_whole_base);
    }

    #[test]
    fn a_shift_by_half_a_voxel_is_fractional_along_its_own_axis() {
        let mut geometry = image();
        let matrix = vec![vec![1.0, 0.0], vec![0.0, 1.0]];
        geometry.warp(&[0, 1], &Warp { matrix, centre: vec![0.0; 2], offset: [3.0, 0.5, 0.0] });
        assert_eq!(geometry.origin, [-3 * ONE, -ONE / 2]);
        assert_eq!([0, 1].map(|axis| geometry.is_fractional(axis)), [false, true]);
    }
}

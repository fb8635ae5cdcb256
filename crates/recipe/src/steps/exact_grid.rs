//! The grid onto which `resample` puts a field when its spacing is to be exact. It is the grid of MONAI's `Spacing`.
//!
//! The new axes are at right angles, and the first runs as the old first does. So unless a scan is sheared, as by a tilted
//! gantry, each axis is resampled by itself.
//!
//! With round spacings, lengths and positions often fall just half way between two whole numbers, and rounding errors
//! then decide. So the arithmetic here has MONAI's order of operations, even where another would be shorter.

use patchlens_compute::Filter;
use patchlens_world::{DAffine3, DMat3, DVec3};

use super::pad::nearest_edge_index;
use super::resize::{MAX_RESIZED_LEN, ResizeMethod, check_new_shape};
use super::shared_axes::SharedAxes;
use crate::plan::{AxisPass, Planner, Resampler, Stretch, Value, ValueResult, Warp};

/// MONAI leaves a spacing, or a whole grid, as it is if the new one differs by no more than this.
const SAME_GRID_TOLERANCE: f64 = 1e-3;

/// A spacing that is left as it is must also be within this share of the new one, which matters in large units.
const SAME_SPACING_SHARE: f64 = 1e-2;

/// If no voxel would lie further than this before the first, in new voxels, both grids start at the same place.
const CORNER_TOLERANCE: f64 = 1e-8;

/// A shear that moves no voxel by more than this share of one comes from the rounding of the affine, and is ignored.
const NEGLIGIBLE_SHEAR: f64 = 5e-3;

/// A position this near to a voxel is on it, so that a NaN beside that voxel does not spread.
const ON_VOXEL_TOLERANCE: f64 = 1e-9;

/// An axis is flat if no more than this share of it stands out from the axes before it.
const FLAT_SHARE: f64 = 1e-6;

/// The new voxels of a step's shared axes. Vectors and matrices have an entry for each of those axes, and the identity's
/// entries after them.
pub(super) struct ExactGrid {
    shape: Vec<usize>,
    spacing: Vec<f64>,
    /// From an index of this grid to an index of the old one.
    old_from_new: DAffine3,
    is_sheared: bool,
}

/// The old axes in terms of perpendicular unit vectors, which are the directions of the new axes.
struct Frame {
    directions: Vec<DVec3>,
    /// Column `j` is one step along the old axis `j`. The matrix is upper triangular.
    old_steps: DMat3,
}

impl Frame {
    /// Makes the first `rank` columns of `axes` perpendicular, by Gram and Schmidt's method. It is `None` if they are flat.
    fn new(axes: DMat3, rank: usize) -> Option<Self> {
        let mut frame = Self { directions: Vec::with_capacity(rank), old_steps: DMat3::IDENTITY };
        for axis in 0..rank {
            let mut rest = axes.col(axis);
            for (earlier, &direction) in frame.directions.iter().enumerate() {
                let along = direction.dot(axes.col(axis));
                frame.old_steps.col_mut(axis)[earlier] = along;
                rest -= direction * along;
            }
            let length = rest.length();
            if !length.is_finite() || length <= FLAT_SHARE * axes.col(axis).length() {
                return None;
            }
            frame.old_steps.col_mut(axis)[axis] = length;
            frame.directions.push(rest / length);
        }
        Some(frame)
    }
}

impl ExactGrid {
    /// The grid with the `wanted` spacing for a step's first field. A spacing of 0 keeps that of the axis.
    pub(super) fn new(first: &Value, old_shape: &[usize], wanted: &[f64]) -> ValueResult<Self> {
        let rank = old_shape.len();
        let world = first.geometry.world()?.world_from_voxel;
        let frame = Frame::new(world.matrix3, rank).ok_or("has an affine whose axes lie in one plane")?;
        let spacing: Vec<f64> =
            (0..rank).map(|axis| new_spacing(world.matrix3.col(axis).length(), wanted[axis])).collect();
        let last_index = vector(old_shape.iter().map(|&len| (len - 1) as f64));

        let mut shape = Vec::with_capacity(rank);
        let mut scales = DVec3::ONE;
        let mut new_sizes = DVec3::ONE;
        let mut starts_at_corner = true;
        for axis in 0..rank {
            let old_size = frame.old_steps.col(axis)[axis];
            new_sizes[axis] = old_size * old_size.recip() * spacing[axis];
            scales[axis] = new_sizes[axis] * old_size.recip();
            // How far each old axis reaches along this new one, and where the old grid starts, in new voxels.
            let reaches = frame.old_steps.row(axis) * new_sizes[axis].recip() * last_index;
            let start = frame.directions[axis].dot(world.translation) * new_sizes[axis].recip();
            let lowest = reaches.min(DVec3::ZERO).element_sum();
            let highest = reaches.max(DVec3::ZERO).element_sum();
            let len = libm::rint((highest + start) - (lowest + start) + 1.0);
            shape.push(if len.is_finite() { len as usize } else { usize::MAX });
            starts_at_corner &= lowest >= -CORNER_TOLERANCE;
        }
        check_new_shape(&shape)?;

        let new_lens = vector(shape.iter().map(|&len| len as f64));
        let sheared = frame.old_steps.inverse() * DMat3::from_diagonal(new_sizes);
        let unsheared = DMat3::from_diagonal(scales);
        let is_sheared = ((sheared - unsheared).abs() * new_lens).max_element() > NEGLIGIBLE_SHEAR;
        if is_sheared && (sheared.abs() * new_lens).max_element() > MAX_RESIZED_LEN as f64 {
            return Err(
                format!("is sheared, and its new grid would span more than {MAX_RESIZED_LEN} old voxels").into()
            );
        }
        let mut old_from_new = DAffine3::from_mat3(if is_sheared { sheared } else { unsheared });
        if !starts_at_corner {
            // No corner of the old grid comes first along every new axis, so the grids share their middle instead.
            let old_lens = vector(old_shape.iter().map(|&len| len as f64));
            old_from_new.translation = (old_lens - old_from_new.matrix3 * new_lens) / 2.0;
        }
        if shape == old_shape && old_from_new.abs_diff_eq(DAffine3::IDENTITY, SAME_GRID_TOLERANCE) {
            return Ok(Self { shape, spacing, old_from_new: DAffine3::IDENTITY, is_sheared: false });
        }
        Ok(Self { shape, spacing, old_from_new, is_sheared })
    }

    /// Puts a value on this grid. Past its outermost voxels, it has their values.
    pub(super) fn resample(
        &self,
        planner: &mut Planner,
        value: &mut Value,
        shared: &SharedAxes,
        method: &ResizeMethod,
    ) -> ValueResult<()> {
        let filter = method.filter_for(value);
        if filter.is_some() {
            planner.emitter.invalid_to_nan(value)?;
        }
        let axes = shared.positions_in(value);
        if self.is_sheared {
            if value.meaning.role.is_interpolated() && (filter != Some(Filter::Linear) || method.antialias) {
                return Err("is sheared, so an exact spacing needs the linear filter, without `antialias`".into());
            }
            self.unshear(planner, value, &axes);
        } else {
            self.scale_each_axis(planner, value, &axes, method);
        }
        for (&axis, &spacing) in axes.iter().zip(&self.spacing) {
            value.geometry.axes[axis].spacing = spacing;
        }
        if filter.is_some() {
            planner.emitter.make_float(value)?;
        }
        Ok(())
    }

    fn scale_each_axis(&self, planner: &mut Planner, value: &mut Value, axes: &[usize], method: &ResizeMethod) {
        let mut passes = Vec::new();
        let mut stretches = Vec::new();
        for (shared_axis, &axis) in axes.iter().enumerate().rev() {
            let line = Line {
                old_len: value.geometry.len_of(axis),
                len: self.shape[shared_axis],
                start: self.old_from_new.translation[shared_axis],
                scale: self.old_from_new.matrix3.col(shared_axis)[shared_axis],
            };
            value.geometry.regrid(axis, line.start, line.scale);
            if line.keeps_every_voxel() {
                continue;
            }
            stretches.push(Stretch { axis, start: line.start, scale: line.scale });
            let indices = 0..line.len;
            passes.push(match method.filter_for(value) {
                Some(filter) => {
                    let stretch = if method.antialias { line.scale.max(1.0) } else { 1.0 };
                    let taps = indices.map(|index| filter.taps_at(line.old_len, line.position(index) + 0.5, stretch));
                    AxisPass { axis, resampler: Resampler::Blend { taps: taps.collect(), keeps_bytes: false } }
                }
                None => AxisPass::pick(axis, indices.map(|index| line.nearest(index))),
            });
        }
        planner.emitter.resample(value, passes);
        if method.can_merge(value) {
            planner.allow_merging(value, stretches);
        }
    }

    /// Repeats a value's edges as far as the grid reaches, and then warps it.
    fn unshear(&self, planner: &mut Planner, value: &mut Value, axes: &[usize]) {
        let rank = axes.len();
        let half_extent = vector(self.shape.iter().map(|&len| (len - 1) as f64 / 2.0));
        let old_centre = self.old_from_new.transform_point3(half_extent);
        // The spare voxel allows for the rounding of the warp's coordinates.
        let reach = self.old_from_new.matrix3.abs() * half_extent + 1.0;
        let first = (old_centre - reach).floor();
        let last = (old_centre + reach).ceil();

        let mut passes = Vec::with_capacity(rank);
        for (shared_axis, &axis) in axes.iter().enumerate() {
            let old_len = value.geometry.len_of(axis);
            let indices = first[shared_axis] as i64..=last[shared_axis] as i64;
            passes.push(AxisPass::pick(axis, indices.map(|index| nearest_edge_index(index, old_len))));
            value.geometry.regrid(axis, first[shared_axis], 1.0);
        }
        planner.emitter.resample(value, passes);

        let centre = old_centre - first;
        let warp = Warp {
            matrix: (0..rank).map(|row| self.old_from_new.matrix3.row(row).to_array()[..rank].to_vec()).collect(),
            centre: centre.to_array()[..rank].to_vec(),
            offset: (half_extent - centre).to_array(),
        };
        value.geometry.warp(axes, &warp);
        for (&axis, &len) in axes.iter().zip(&self.shape) {
            value.geometry.narrow(axis, 0, len);
        }
    }
}

/// The spacing that an axis gets when `wanted` is asked for.
fn new_spacing(old: f64, wanted: f64) -> f64 {
    let is_near_enough = (old - wanted).abs() <= SAME_GRID_TOLERANCE.min(SAME_SPACING_SHARE * wanted);
    if wanted == 0.0 || is_near_enough { old } else { wanted }
}

/// A vector of up to three numbers, followed by zeros.
fn vector(mut numbers: impl Iterator<Item = f64>) -> DVec3 {
    DVec3::from_array(std::array::from_fn(|_| numbers.next().unwrap_or(0.0)))
}

/// The new voxels along one axis. Voxel `i` lies at the old index `start + i × scale`.
struct Line {
    old_len: usize,
    len: usize,
    start: f64,
    scale: f64,
}

impl Line {
    fn keeps_every_voxel(&self) -> bool {
        self.len == self.old_len && [0, self.len - 1].iter().all(|&index| self.is_on_voxel(index))
    }

    /// Whether a new voxel lies on the old one of the same index.
    fn is_on_voxel(&self, index: usize) -> bool {
        (self.start + index as f64 * (self.scale - 1.0)).abs() <= ON_VOXEL_TOLERANCE
    }

    /// The old index at which a new voxel is sampled.
    fn position(&self, index: usize) -> f64 {
        let position = (self.start + index as f64 * self.scale).clamp(0.0, (self.old_len - 1) as f64);
        let nearest = libm::rint(position);
        if (position - nearest).abs() <= ON_VOXEL_TOLERANCE { nearest } else { position }
    }

    /// The old voxel that is nearest to a new one. The position goes by way of PyTorch's coordinates, which run from −1
    /// to 1 across an axis, so that a voxel half way between two others takes the one that it takes in MONAI.
    fn nearest(&self, index: usize) -> usize {
        let old_len = self.old_len as f64;
        let len = self.len as f64;
        let indices_per_unit = (2.0 / len).recip();
        let old_units_per_index = 2.0 / old_len * self.scale;
        let middle_index = -(len.recip() - 1.0) * indices_per_unit;
        let slope = old_units_per_index * indices_per_unit;
        let intercept = old_units_per_index * middle_index + (2.0 / old_len * self.start + (old_len.recip() - 1.0));

        // This is `torch.linspace(-1, 1, len)`, which counts from the nearer end.
        let gap = 2.0 / (len - 1.0).max(1.0);
        let spaced = if index < self.len / 2 {
            libm::fma(gap, index as f64, -1.0)
        } else {
            libm::fma(-gap, (self.len - 1 - index) as f64, 1.0)
        };
        let old_coordinate = spaced * (len - 1.0) / len * slope + intercept;
        let position = ((old_coordinate + 1.0) * old_len - 1.0) / 2.0;
        libm::rint(position.clamp(0.0, old_len - 1.0)) as usize
    }
}

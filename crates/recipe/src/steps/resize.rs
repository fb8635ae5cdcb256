//! Steps that resample the spatial axes to other lengths. They differ only in how they choose those lengths.

use patchlens_compute::{DType, Filter, nearest_indices};

use super::exact_grid::ExactGrid;
use super::shared_axes::{Lengths, SharedAxes};
use crate::declare::takes::Takes;
use crate::declare::{SPATIAL_FIELDS, choices, declare_step, takes};
use crate::plan::{AxisPass, Planner, Resampler, Stretch, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

/// The greatest new length of an axis, since a filter's weights are kept for each of its elements.
pub(super) const MAX_RESIZED_LEN: usize = 1 << 20;

choices! {
    pub(super) enum FilterName {
        Nearest = "nearest",
        Box = "box",
        Linear = "linear",
        Bilinear = "bilinear",
        Cubic = "cubic",
        Bicubic = "bicubic",
        Lanczos = "lanczos",
    }
}

impl FilterName {
    /// The interpolation filter, or `None` for nearest-neighbour sampling.
    fn weighting(self) -> Option<Filter> {
        match self {
            Self::Nearest => None,
            Self::Box => Some(Filter::Box),
            Self::Linear | Self::Bilinear => Some(Filter::Linear),
            Self::Cubic | Self::Bicubic => Some(Filter::Cubic),
            Self::Lanczos => Some(Filter::Lanczos),
        }
    }
}

pub(super) const FILTER: Takes<FilterName> = takes::choice().or("\"linear\"").described("Pillow's, under either name.");
const ANTIALIAS: Takes<bool> = takes::flag().described("Whether the filter widens as an axis shrinks.");

declare_step! {
    /// Resizes as Pillow does, one axis at a time from the last. A uint8 image with no invalid value stays so, with
    /// Pillow's very bytes. Any other that is interpolated becomes float32.
    #[step(op = "resize", works_on = SPATIAL_FIELDS, one_of = [shape, short_side])]
    struct Resize {
        /// The new size.
        shape: Option<Vec<usize>> = takes::shape().optional(),
        /// The shortest axis's new length. The others keep in proportion, truncated.
        short_side: Option<usize> = takes::length().optional(),
        /// `short_side` is divided by this and truncated, to leave a margin for a later crop: 0.875 turns 224 into 256.
        crop_fraction: f64 = takes::number(0.01, 1.0).or("1"),
        filter: FilterName = FILTER,
        antialias: bool = ANTIALIAS.or("true"),
    }
}

impl Operation for Resize {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let lengths = if self.shape.is_some() { Lengths::MayDiffer } else { Lengths::MustAgree };
        let Some(shared) = SharedAxes::of(planner, step, lengths)? else { return Ok(()) };
        if self.shape.is_some() && *self.crop_fraction != 1.0 {
            return Err(planner.mistake(&self.crop_fraction.span, "`crop_fraction` goes with `short_side`"));
        }
        let short_side = self.short_side.map(|side| (side as f64 / *self.crop_fraction) as usize);
        let shape = match (self.shape.given(), short_side) {
            (Some(shape), _) => shared.per_axis(planner, &shape)?,
            (_, Some(short_side)) => with_short_side(&shared.shape, short_side),
            (None, None) => unreachable!("`one_of` requires one of them"),
        };
        let method = ResizeMethod { filter: *self.filter, antialias: *self.antialias, keeps_uint8: true };
        planner.change(step, |planner, value| method.resize(planner, value, &shared, &shape))
    }
}

/// A shape of the same proportions whose shortest side is `short_side`.
fn with_short_side(shape: &[usize], short_side: usize) -> Vec<usize> {
    let shortest = shape.iter().copied().fold(usize::MAX, usize::min);
    let scaled = |len: usize| (short_side as u64 * len as u64 / shortest as u64).min(u32::MAX.into()) as usize;
    shape.iter().copied().map(scaled).collect()
}

declare_step! {
    /// If a side is under `min`, resizes so that the shortest is `min`. Otherwise, if one is over `max`, so that the
    /// longest is `max`. Another side becomes trunc(side × (new / old)), and of equal sides the first leads.
    #[step(op = "bound_size", works_on = SPATIAL_FIELDS)]
    struct BoundSize {
        /// The least length.
        min: usize = takes::length().or("1"),
        /// The greatest length.
        max: Option<usize> = takes::length().optional(),
        filter: FilterName = FILTER,
        antialias: bool = ANTIALIAS.or("true"),
    }
}

impl Operation for BoundSize {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        let shape = bounded(&shared.shape, *self.min, self.max.unwrap_or(usize::MAX));
        let method = ResizeMethod { filter: *self.filter, antialias: *self.antialias, keeps_uint8: true };
        planner.change(step, |planner, value| method.resize(planner, value, &shared, &shape))
    }
}

/// The shape that `bound_size` gives.
fn bounded(shape: &[usize], min: usize, max: usize) -> Vec<usize> {
    // Ties go to the first axis in both cases. `max_by_key` returns the last maximum, hence the `rev`.
    let shortest = (0..shape.len()).min_by_key(|&axis| shape[axis]);
    let longest = (0..shape.len()).rev().max_by_key(|&axis| shape[axis]);
    match (shortest, longest) {
        (Some(axis), _) if shape[axis] < min => scaled_by_axis(shape, axis, min),
        (_, Some(axis)) if shape[axis] > max => scaled_by_axis(shape, axis, max),
        _ => shape.to_vec(),
    }
}

/// A shape of about the same proportions, in which `leading_axis` is exactly `new_len` long.
fn scaled_by_axis(shape: &[usize], leading_axis: usize, new_len: usize) -> Vec<usize> {
    let factor = new_len as f64 / shape[leading_axis] as f64;
    let mut scaled: Vec<usize> = shape.iter().map(|&len| ((len as f64 * factor) as usize).max(1)).collect();
    scaled[leading_axis] = new_len;
    scaled
}

declare_step! {
    /// Resizes to a voxel spacing. Images become float32. A later crop still reads and resamples only what is under it.
    #[step(op = "resample", works_on = SPATIAL_FIELDS)]
    struct Resample {
        /// For each spatial axis or for all, in the layout's unit. 0 keeps an axis as it is.
        spacing: Vec<f64> = takes::numbers(0.0, f64::MAX),
        /// If false, the volume keeps its extent, and a length becomes round(length × old / new). If true, the grid is
        /// that of MONAI's `Spacing`: the first voxel stays, a length becomes round((length − 1) × old / new + 1), and
        /// the edge is repeated.
        exact: bool = takes::flag().or("false"),
        filter: FilterName = FILTER,
        antialias: bool = ANTIALIAS.or("false"),
    }
}

impl Operation for Resample {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let Some(shared) = SharedAxes::of(planner, step, Lengths::MustAgree)? else { return Ok(()) };
        if !shared.has_spacing {
            let cause = format!("the spacing of `{}` is unknown; give `spacing` in a dataset.toml", shared.first_field);
            return Err(planner.misfit(&self.spacing.span, cause));
        }
        let spacing = shared.per_axis(planner, &self.spacing)?;
        let method = ResizeMethod { filter: *self.filter, antialias: *self.antialias, keeps_uint8: false };
        if *self.exact {
            let first = planner.values_of(step)?.remove(0);
            let grid = ExactGrid::new(&first.value, &shared.shape, &spacing);
            let grid = grid.map_err(|error| planner.blame(&self.spacing.span, &first.name, error))?;
            return planner.change(step, |planner, value| grid.resample(planner, value, &shared, &method));
        }
        let mut shape = shared.shape.clone();
        for (axis, new_spacing) in spacing.into_iter().enumerate() {
            if new_spacing != 0.0 {
                shape[axis] = (libm::rint(shape[axis] as f64 * shared.spacing[axis] / new_spacing) as usize).max(1);
            }
        }
        planner.change(step, |planner, value| {
            method.resize(planner, value, &shared, &shape)?;
            if method.can_merge(value) {
                let stretch = |(shared_axis, axis): (usize, usize)| {
                    let scale = shared.shape[shared_axis] as f64 / shape[shared_axis] as f64;
                    Stretch { axis, start: (scale - 1.0) / 2.0, scale }
                };
                let stretches = shared.positions_in(value).into_iter().enumerate().map(stretch).collect();
                planner.allow_merging(value, stretches);
            }
            Ok(())
        })
    }
}

/// Checks that spatial axes may be resized to this shape. The planner checks the number of elements after the step, as
/// it knows whether a later one cuts them down.
pub(super) fn check_new_shape(shape: &[usize]) -> Result<(), String> {
    match shape.iter().find(|&&len| len > MAX_RESIZED_LEN) {
        Some(len) => Err(format!("would be {len} long, past the limit of {MAX_RESIZED_LEN}")),
        None => Ok(()),
    }
}

/// How images are interpolated. Labels and depth always take the nearest element.
pub(super) struct ResizeMethod {
    filter: FilterName,
    pub(super) antialias: bool,
    /// Whether a uint8 image stays uint8, with Pillow's arithmetic. Otherwise it becomes float32 like any other.
    keeps_uint8: bool,
}

impl ResizeMethod {
    /// Pillow's way: the filter widens as an axis shrinks, and uint8 stays uint8.
    pub(super) fn like_pillow(filter: FilterName) -> Self {
        Self { filter, antialias: true, keeps_uint8: true }
    }

    /// The filter that interpolates a value, or `None` if it takes the nearest element.
    pub(super) fn filter_for(&self, value: &Value) -> Option<Filter> {
        if value.meaning.role.is_interpolated() { self.filter.weighting() } else { None }
    }

    /// Whether this samples a value as a warp does, so that the two can be merged.
    pub(super) fn can_merge(&self, value: &Value) -> bool {
        let is_plainly_linear = self.filter.weighting() == Some(Filter::Linear) && !self.antialias;
        is_plainly_linear || !value.meaning.role.is_interpolated()
    }

    /// Resamples the shared axes of a value to `shape`, from the last axis to the first.
    pub(super) fn resize(
        &self,
        planner: &mut Planner,
        value: &mut Value,
        shared: &SharedAxes,
        shape: &[usize],
    ) -> ValueResult<()> {
        check_new_shape(shape)?;
        let filter = self.filter_for(value);
        if filter.is_some() {
            planner.emitter.invalid_to_nan(value)?;
        }
        let keeps_bytes = self.keeps_uint8 && value.dtype() == DType::Uint8;

        let mut passes = Vec::new();
        for (axis, &new_len) in shared.positions_in(value).into_iter().zip(shape).rev() {
            let len = value.geometry.len_of(axis);
            if new_len == len {
                continue;
            }
            let scale = len as f64 / new_len as f64;
            let resampler = match filter {
                Some(filter) => {
                    let taps = (0..new_len).map(|index| filter.taps(len, scale, index, self.antialias)).collect();
                    Resampler::Blend { taps, keeps_bytes }
                }
                None => Resampler::Pick { indices: nearest_indices(len, scale, new_len), fill: 0.0 },
            };
            passes.push(AxisPass { axis, resampler });
            value.geometry.regrid_from_edge(axis, scale);
        }
        planner.emitter.resample(value, passes);
        // The dtype must not depend on whether this sample happened to have the new shape already.
        if filter.is_some() && !keeps_bytes {
            planner.emitter.make_float(value)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_length_is_met_before_the_greatest() {
        assert_eq!(bounded(&[10, 300], 20, 100), [20, 600]);
        assert_eq!(bounded(&[2, 300], 1, 100), [1, 100]);
        assert_eq!(bounded(&[30, 50], 20, 100), [30, 50]);
    }
}

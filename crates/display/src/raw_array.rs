//! An array that no layout describes, as the Files tab shows it: as an image, a table or a line, along axes that the
//! user has chosen. In `axes`, each of the array's axes has a letter, or `-` if it is not shown.

use std::ops::Range;

use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_dataset::{Field, Geometry, Level, Meaning, Role};
use patchlens_formats::{NumericArray, Region, Selection};

/// An array is stretched if one side would be more than this many times the other.
const MAX_ASPECT: f64 = 8.0;

/// An array as a field, so that it can be drawn as a sample's would be.
pub fn raw_field(numbers: &NumericArray, axes: &str, role: Role) -> Field {
    Field {
        meaning: Meaning { role, ..Meaning::default() },
        geometry: Geometry { axes: axes.into(), spacing: Some(spacing(numbers, axes)), ..Geometry::default() },
        levels: Level::pyramid(numbers),
        picture: None,
    }
}

/// The size of a voxel along each spatial axis, as the file states it. If the file names no axes, the short side of a
/// very thin 2-D array is stretched to half its long side, so that it stays visible.
fn spacing(numbers: &NumericArray, axes: &str) -> Vec<f64> {
    let shape = &numbers.array.info().shape;
    let stated_geometry = Geometry {
        axes: numbers.axes.clone().unwrap_or_default(),
        spacing: numbers.spacing.clone().map(|(spacing, _unit)| spacing),
        ..Geometry::default()
    };
    let stated_steps = stated_geometry.scale();
    let spatial_axes: Vec<usize> = axes.match_indices(Geometry::is_space).map(|(axis, _)| axis).collect();
    let longest = spatial_axes.iter().map(|&axis| shape[axis]).max().unwrap_or(1) as f64;
    let is_thin = |axis: usize| spatial_axes.len() == 2 && longest / shape[axis] as f64 > MAX_ASPECT;
    let step = |&axis: &usize| match stated_steps.get(axis) {
        Some(&step) if step.is_normal() => step,
        None if is_thin(axis) => longest / shape[axis].max(1) as f64 / 2.0,
        _ => 1.0,
    };
    spatial_axes.iter().map(step).collect()
}

/// Stretches `labels` over the grid of `image`.
pub fn stretch_over(labels: &mut Field, image: &Field) {
    let labels_shape = labels.info().shape.clone();
    let image_shape = image.geometry.xyz(&image.info().shape, 1);
    for (axis, letter) in labels.geometry.axes.chars().enumerate() {
        let Some(image_axis) = "xyz".find(letter) else { continue };
        let ratio = image_shape[image_axis] as f64 / labels_shape[axis] as f64;
        for level in &mut labels.levels {
            level.factors[axis] *= ratio;
        }
    }
}

/// The axes that an image of `shape` most likely has, if it can be one.
pub fn likely_axes(shape: &[u64]) -> Option<String> {
    patchlens_dataset::guess_axes(shape, Role::Image)
}

/// Selects `rows` along `y` and `columns` along `x`, at `index` along the other axes. The values come row by row.
pub fn select_window(axes: &str, index: &[u64], rows: &Range<u64>, columns: &Range<u64>) -> Selection {
    let mut region = Region { start: Vec::new(), shape: Vec::new() };
    for (letter, &fixed) in axes.chars().zip(index) {
        let span = match letter {
            'y' => rows.clone(),
            'x' => columns.clone(),
            _ => fixed..fixed + 1,
        };
        region.start.push(span.start);
        region.shape.push(span.end - span.start);
    }
    let mut selection = Selection::of(&region);
    selection.order.sort_by_key(|&axis| axes.as_bytes()[axis] != b'y');
    selection
}

/// The least and greatest finite values among some consecutive values. Both are NaN if none is finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    pub min: f64,
    pub max: f64,
    pub non_finite: u64,
}

impl Extremes {
    fn of(values: &[f64]) -> Self {
        let mut extremes = Self { min: f64::NAN, max: f64::NAN, non_finite: 0 };
        for &value in values {
            if value.is_finite() {
                extremes.min = extremes.min.min(value);
                extremes.max = extremes.max.max(value);
            } else {
                extremes.non_finite += 1;
            }
        }
        extremes
    }
}

/// Splits `values` into up to `max_runs` runs of nearly equal length, and returns the extremes of each. A line plot of
/// these shows every spike.
pub fn envelope(values: &Tensor, max_runs: usize) -> Vec<Extremes> {
    let wide = convert(values, DType::Float64, &Fresh);
    let values = wide.values::<f64>();
    let runs = max_runs.min(values.len()) as u64;
    let start = |run: u64| (run * values.len() as u64 / runs) as usize;
    (0..runs).map(|run| Extremes::of(&values[start(run)..start(run + 1)])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_keeps_spikes_and_counts_what_is_not_finite() {
        let values = Tensor::from_values(&[5], &[1.0f32, 90.0, f32::INFINITY, -4.0, 2.0]);
        let expected =
            [Extremes { min: 1.0, max: 90.0, non_finite: 0 }, Extremes { min: -4.0, max: 2.0, non_finite: 1 }];
        assert_eq!(envelope(&values, 2), expected);
        assert_eq!(envelope(&values, 100).len(), 5);
    }
}

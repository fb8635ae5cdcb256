//! An array that no layout describes, as the Files tab shows it: as an image, a table or a line, along axes that the
//! user has chosen. In `axes`, each of the array's axes has a letter, or `-` if it is not shown.

use std::ops::Range;

use patchlens_compute::{DType, Fresh, Tensor, as_stored, convert};
use patchlens_dataset::{Field, Geometry, Level, Meaning, Role};
use patchlens_formats::{NumericArray, Region, Selection};
use patchlens_world::{DAffine3, DMat3, DVec3, WorldKind, WorldMap};

/// An array is stretched if one side would be more than this many times the other.
const MAX_ASPECT: f64 = 8.0;

/// An array as a field, so that it can be drawn as a sample's would be.
pub fn raw_field(numbers: &NumericArray, axes: &str, role: Role) -> Field {
    let unit = if shows_only_space(numbers, axes) { stated_geometry(numbers).unit } else { None };
    Field {
        meaning: Meaning { role, ..Meaning::default() },
        geometry: Geometry { axes: axes.into(), spacing: Some(spacing(numbers, axes)), unit, ..Geometry::default() },
        levels: Level::pyramid(numbers),
        picture: None,
        channel_settings: numbers.settings_along(axes).to_vec(),
        settings_warning: numbers.settings_warning(axes),
    }
}

/// What the file says of how its array lies in space.
fn stated_geometry(numbers: &NumericArray) -> Geometry {
    let stated_unit = numbers.spacing.as_ref().map(|(_spacing, unit)| unit.clone());
    Geometry {
        axes: numbers.axes.clone().unwrap_or_default(),
        spacing: numbers.spacing.clone().map(|(spacing, _unit)| spacing),
        unit: stated_unit.filter(|unit| !unit.is_empty()),
        origin: numbers.origin.clone(),
        affine: numbers.affine,
    }
}

/// Whether every axis that is shown as x, y or z is one that the file says is space.
fn shows_only_space(numbers: &NumericArray, axes: &str) -> bool {
    let stated_axes = stated_geometry(numbers).spatial_axes();
    axes.match_indices(Geometry::is_space).all(|(axis, _)| stated_axes.contains(&axis))
}

/// Where the voxels lie that are shown along `axes`, with the other axes held at `index`. The user may show any of the
/// file's axes as x, y or z. If one of those is not space, such as time, the picture lies in no world.
pub fn raw_world(numbers: &NumericArray, axes: &str, index: &[u64]) -> WorldMap {
    let stated = stated_geometry(numbers);
    let WorldMap { world_from_voxel, kind } = stated.world();
    if kind == WorldKind::Indices || !shows_only_space(numbers, axes) {
        return WorldMap::default();
    }

    // For each of the shown x, y and z, this is the step that it makes along the file's own.
    let mut steps = [None; 3];
    let mut unshown_steps = Vec::new();
    let mut first_voxel = DVec3::ZERO;
    for (letter, step) in "xyz".chars().zip(DVec3::AXES) {
        let axis = stated.axis(letter);
        let shown_letter = axis.and_then(|axis| axes.chars().nth(axis));
        match shown_letter.and_then(|letter| "xyz".find(letter)) {
            Some(shown_axis) => steps[shown_axis] = Some(step),
            None => {
                first_voxel += step * axis.and_then(|axis| index.get(axis)).map_or(0.0, |&index| index as f64);
                unshown_steps.push(step);
            }
        }
    }
    // The axis that a flat picture lacks is the one that is held fixed.
    let mut unshown_steps = unshown_steps.into_iter();
    let [x, y, z] = steps.map(|step| step.or_else(|| unshown_steps.next()).unwrap_or_default());
    let stated_from_shown = DAffine3::from_mat3_translation(DMat3::from_cols(x, y, z), first_voxel);
    WorldMap { world_from_voxel: world_from_voxel * stated_from_shown, kind }
}

/// The size of a voxel along each spatial axis, as the file states it. If the file names no axes, the short side of a
/// very thin 2-D array is stretched to half its long side, so that it stays visible.
fn spacing(numbers: &NumericArray, axes: &str) -> Vec<f64> {
    let shape = &numbers.array.info().shape;
    let stated_steps = stated_geometry(numbers).scale();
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

/// The least and greatest finite values among some consecutive values, apart from those that are marked as missing.
/// Both are NaN if no value is left.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    pub min: f64,
    pub max: f64,
    pub non_finite: u64,
    pub missing: u64,
}

impl Extremes {
    fn of(values: &[f64], missing_values: &[f64]) -> Self {
        let mut extremes = Self { min: f64::NAN, max: f64::NAN, non_finite: 0, missing: 0 };
        for &value in values {
            if missing_values.contains(&value) {
                extremes.missing += 1;
            } else if value.is_finite() {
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
pub fn envelope(values: &Tensor, missing_values: &[f64], max_runs: usize) -> Vec<Extremes> {
    let missing_values = as_stored_markers(missing_values, values.dtype());
    let wide = convert(values, DType::Float64, &Fresh);
    let values = wide.values::<f64>();
    let runs = max_runs.min(values.len()) as u64;
    let start = |run: u64| (run * values.len() as u64 / runs) as usize;
    (0..runs).map(|run| Extremes::of(&values[start(run)..start(run + 1)], &missing_values)).collect()
}

/// The marks of missing values as an array of `dtype` has them. A file may state them with more digits than its floats
/// have.
fn as_stored_markers(markers: &[f64], dtype: DType) -> Vec<f64> {
    markers.iter().map(|&marker| if dtype.is_float() { as_stored(marker, dtype) } else { marker }).collect()
}

/// `values`, in which all that are marked as missing have the first of `missing_values`.
pub(crate) fn with_one_marker(values: Tensor, missing_values: &[f64]) -> Tensor {
    let [first, _, ..] = *missing_values else { return values };
    let markers = as_stored_markers(missing_values, values.dtype());
    let wide = convert(&values, DType::Float64, &Fresh);
    let unify = |value: &f64| if markers.contains(value) { first } else { *value };
    Tensor::from_values(values.shape(), &Vec::from_iter(wide.values::<f64>().iter().map(unify)))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use patchlens_formats::InMemory;

    use super::*;

    #[test]
    fn a_voxel_keeps_its_place_in_the_world_along_whichever_axes_it_is_shown() {
        let array = Arc::new(InMemory::from(Tensor::from_values(&[4, 4, 4, 2], &[0u8; 128])));
        let plain = NumericArray::without_geometry(array);
        let rows = [[0.0, 0.0, -3.0, 10.0], [-1.0, 0.0, 0.0, 20.0], [0.0, 2.0, 0.0, 30.0]];
        let spacing = Some((vec![1.0, 2.0, 3.0], "millimeter".into()));
        let scan = NumericArray { axes: Some("xyzt".into()), spacing, affine: Some(rows), ..plain.clone() };
        for (axes, index, shown_voxel) in [
            ("xyz-", [0, 0, 0, 1], [1.0, 2.0, 3.0]),
            ("zxy-", [0, 0, 0, 1], [2.0, 3.0, 1.0]),
            ("y-x-", [0, 2, 0, 1], [3.0, 1.0, 0.0]),
        ] {
            let world = raw_world(&scan, axes, &index);
            assert_eq!(world.world_from_voxel.transform_point3(shown_voxel.into()).to_array(), [1.0, 19.0, 34.0]);
            assert!(world.orientation().is_some());
            assert_eq!(raw_field(&scan, axes, Role::Image).geometry.unit.as_deref(), Some("millimeter"));
        }
        assert_eq!(raw_world(&scan, "x--y", &[0; 4]), WorldMap::default());
        assert_eq!(raw_field(&scan, "x--y", Role::Image).geometry.unit, None);
        assert_eq!(raw_world(&plain, "xyz-", &[0; 4]), WorldMap::default());
    }

    #[test]
    fn an_envelope_keeps_spikes_and_counts_what_is_not_finite() {
        let values = Tensor::from_values(&[5], &[1.0f32, 90.0, f32::INFINITY, -4.0, 2.0]);
        let expected = [
            Extremes { min: 1.0, max: 90.0, non_finite: 0, missing: 0 },
            Extremes { min: -4.0, max: 2.0, non_finite: 1, missing: 0 },
        ];
        assert_eq!(envelope(&values, &[], 2), expected);
        assert_eq!(envelope(&values, &[], 100).len(), 5);
    }

    #[test]
    fn an_envelope_leaves_out_missing_values() {
        let expected = [Extremes { min: 0.0, max: 2.0, non_finite: 0, missing: 1 }];
        assert_eq!(envelope(&Tensor::from_values(&[3], &[0.0f32, 1e20, 2.0]), &[1e20], 1), expected);
        assert_eq!(envelope(&Tensor::from_values(&[3], &[0i16, -999, 2]), &[-999.0], 1), expected);
        assert_eq!(envelope(&Tensor::from_values(&[2], &[0u8, 2]), &[-999.0], 1)[0].missing, 0);
    }
}

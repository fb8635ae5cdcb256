//! An array that no layout describes, with axes that the user has chosen.

use patchlens_compute::{DType, Fresh, Tensor, convert};
use patchlens_formats::{Numbers, Region, Selection};

use patchlens_dataset::{Field, Geometry, Level, Meaning, Role};

/// An array is stretched if one side would be more than this many times the other.
const MAX_ASPECT: f64 = 8.0;

impl Field {
    /// `axes` has a letter for each of the array's axes, or `-` for one that is not shown.
    pub fn bare(numbers: &Numbers, axes: &str, role: Role) -> Self {
        let (shape, own) = (&numbers.array.info().shape, numbers.axes.as_deref().unwrap_or(""));
        let stated = Geometry {
            axes: own.into(),
            spacing: numbers.spacing.clone().map(|(spacing, _)| spacing),
            ..Geometry::default()
        }
        .scale();
        let spatial = || axes.match_indices(Geometry::is_space).map(|(axis, _)| axis);
        let longest = spatial().map(|axis| shape[axis]).max().unwrap_or(1) as f64;
        let step = |axis: usize| match stated.get(axis) {
            Some(&step) if step.is_normal() => step,
            Some(_) => 1.0,
            None if spatial().count() == 2 && longest / shape[axis] as f64 > MAX_ASPECT => {
                longest / shape[axis].max(1) as f64 / 2.0
            }
            None => 1.0,
        };
        let geometry =
            Geometry { axes: axes.into(), spacing: Some(spatial().map(step).collect()), ..Geometry::default() };
        Self { meaning: Meaning { role, ..Meaning::default() }, geometry, levels: Level::all(numbers), picture: None }
    }

    /// Stretches it over the grid of `image`.
    pub fn cover(&mut self, image: &Self) {
        let (own, target) = (self.info().shape.clone(), image.geometry.xyz(&image.info().shape, 1));
        for (axis, letter) in self.geometry.axes.chars().enumerate() {
            let ratio = "xyz".find(letter).map_or(1.0, |along| target[along] as f64 / own[axis] as f64);
            self.levels.iter_mut().for_each(|level| level.factors[axis] *= ratio);
        }
    }
}

/// The axes that an image of `shape` most likely has, if it can be one.
pub fn likely_axes(shape: &[u64]) -> Option<String> {
    patchlens_dataset::guess_axes(shape, Role::Image)
}

/// Ranges of rows along `y` and of columns along `x`, at `index` along the other axes.
pub fn select_window(axes: &str, index: &[u64], [rows, columns]: &[std::ops::Range<u64>; 2]) -> Selection {
    let span = |(letter, &at): (char, &u64)| match letter {
        'y' => (rows.start, rows.end - rows.start),
        'x' => (columns.start, columns.end - columns.start),
        _ => (at, 1),
    };
    let (start, shape) = axes.chars().zip(index).map(span).unzip();
    let mut selection = Selection::of(&Region { start, shape });
    selection.order.sort_by_key(|&axis| axes.as_bytes()[axis] != b'y');
    selection
}

/// For each of up to `count` equal runs of `values`: the least and the greatest of the finite ones, and how many are not.
pub fn envelope(values: &Tensor, count: usize) -> Vec<([f64; 2], u64)> {
    let wide = convert(values, DType::Float64, &Fresh);
    let (values, count) = (wide.values::<f64>(), count.min(values.len()) as u64);
    let start = |number: u64| (number * values.len() as u64 / count) as usize;
    let fold = |([low, high], others): ([f64; 2], u64), &value: &f64| match value.is_finite() {
        true => ([low.min(value), high.max(value)], others),
        false => ([low, high], others + 1),
    };
    (0..count).map(|number| values[start(number)..start(number + 1)].iter().fold(([f64::NAN; 2], 0), fold)).collect()
}

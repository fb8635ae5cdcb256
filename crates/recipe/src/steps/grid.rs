//! The spatial axes that a step's fields share, so that one box or one turn serves them all.

use crate::plan::{Lowered, Planner, Value};
use crate::{Result, Step};

/// The spatial axes of the step's first field, in its order. The others have them too, perhaps in another order.
pub(super) struct Grid {
    pub(super) name: String,
    pub(super) letters: Vec<char>,
    pub(super) lens: Vec<usize>,
    pub(super) spacing: Vec<f64>,
    pub(super) has_spacing: bool,
}

impl Grid {
    /// `None` if all the fields are absent.
    pub(super) fn of(planner: &mut Planner, step: &Step) -> Result<Option<Self>> {
        Self::matching(planner, step, true)
    }

    /// As [`Self::of`], where the fields may differ in their lengths.
    pub(super) fn of_any_size(planner: &mut Planner, step: &Step) -> Result<Option<Self>> {
        Self::matching(planner, step, false)
    }

    fn matching(planner: &mut Planner, step: &Step, lens_agree: bool) -> Result<Option<Self>> {
        let values = planner.values(step, "fields")?;
        let Some((name, first)) = values.first() else { return Ok(None) };
        let axes = || first.spatial_axes().into_iter().map(|axis| &first.axes[axis]);
        let grid = Self {
            name: name.clone(),
            letters: axes().map(|axis| axis.letter).collect(),
            lens: axes().map(|axis| axis.len).collect(),
            spacing: axes().map(|axis| axis.spacing).collect(),
            has_spacing: first.has_spacing,
        };
        if grid.letters.is_empty() {
            return Err(planner.error(
                step,
                "fields",
                format!("`{name}` has no spatial axes; name them with `axes` in a dataset.toml"),
            ));
        }
        if grid.lens.contains(&0) {
            return Err(planner.error(step, "fields", format!("`{name}` is empty: it is {}", first.describe())));
        }
        let fits = |value: &Value| {
            let lens = grid.lens_of(value);
            lens.len() == grid.lens.len()
                && value.spatial_axes().len() == lens.len()
                && !lens.contains(&0)
                && (!lens_agree || lens == grid.lens)
        };
        match values.iter().find(|(_, value)| !fits(value)) {
            Some((other, value)) => {
                let (first, value, op) = (first.describe(), value.describe(), step.declaration.op);
                Err(planner.error(
                    step,
                    "fields",
                    format!("`{name}` is {first} but `{other}` is {value}, so one `{op}` cannot fit both"),
                ))
            }
            None => Ok(Some(grid)),
        }
    }

    /// Where a value has each of the axes.
    pub(super) fn axes_of(&self, value: &Value) -> Vec<usize> {
        self.letters.iter().filter_map(|&letter| value.axis(letter)).collect()
    }

    pub(super) fn lens_of(&self, value: &Value) -> Vec<usize> {
        self.axes_of(value).iter().map(|&axis| value.axes[axis].len).collect()
    }

    /// One of `values` for each axis, from the argument `key`.
    pub(super) fn each<T: Copy>(&self, planner: &Planner, step: &Step, key: &str, values: &[T]) -> Result<Vec<T>> {
        match (values, self.lens.len()) {
            (&[one], rank) => Ok(vec![one; rank]),
            (all, rank) if all.len() == rank => Ok(all.to_vec()),
            (all, rank) => Err(planner.error(
                step,
                key,
                format!("`{}` has {rank} spatial axes, but `{key}` has {} numbers", self.name, all.len()),
            )),
        }
    }

    pub(super) fn lengths(&self, planner: &Planner, step: &Step, key: &str) -> Result<Vec<usize>> {
        Ok(self.each(planner, step, key, step.integers(key))?.iter().map(|&len| len as usize).collect())
    }

    /// The places among the axes of those that the argument `key` names, by their letters or by those places.
    pub(super) fn places(&self, planner: &Planner, step: &Step, key: &str) -> Result<Vec<usize>> {
        let (letters, rank): (String, _) = (self.letters.iter().collect(), self.letters.len() as i64);
        let by_number = step
            .integers(key)
            .iter()
            .map(|number| (-rank..rank).contains(number).then(|| number.rem_euclid(rank) as usize));
        let places: Option<Vec<usize>> =
            step.words(key).iter().map(|letter| letters.find(letter)).chain(by_number).collect();
        let are_distinct = |places: &Vec<usize>| (0..places.len()).all(|n| !places[..n].contains(&places[n]));
        places.filter(are_distinct).ok_or_else(|| {
            planner.error(
                step,
                key,
                format!("`{key}` must be different spatial axes, and those of `{}` are {letters}", self.name),
            )
        })
    }

    /// Narrows a value to a box, which may reach outside it.
    pub(super) fn cut(
        &self,
        planner: &mut Planner,
        value: &mut Value,
        origin: &[i64],
        shape: &[usize],
        fill: f64,
    ) -> Lowered<()> {
        let (axes, lens) = (self.axes_of(value), self.lens_of(value));
        if (0..axes.len()).any(|n| origin[n] < 0 || origin[n] + shape[n] as i64 > lens[n] as i64) {
            planner.emitter.surround(value, fill)?;
        }
        axes.iter().enumerate().for_each(|(n, &axis)| value.narrow(axis, origin[n], shape[n], 1));
        Ok(())
    }

    /// A rotation by `degrees` about a unit `axis`, as a matrix on voxel indices. Two dimensions have a third for it.
    pub(super) fn rotation(&self, degrees: f64, axis: [f64; 3]) -> Vec<Vec<f64>> {
        let ([x, y, z], sin, cos) = (axis, libm::sin(degrees.to_radians()), libm::cos(degrees.to_radians()));
        // Rodrigues' formula.
        let cross = [[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]];
        let entry = |i: usize, j: usize| f64::from(i == j) * cos + sin * cross[i][j] + (1.0 - cos) * axis[i] * axis[j];
        let (spacing, axes) = (&self.spacing, 0..self.spacing.len());
        axes.clone().map(|i| axes.clone().map(|j| entry(i, j) * spacing[j] / spacing[i]).collect()).collect()
    }

    /// In three dimensions any direction, and in two the one that turns the plane.
    pub(super) fn random_axis(&self, generator: &mut rand_chacha::ChaCha8Rng) -> [f64; 3] {
        let direction = if self.lens.len() == 3 {
            [(); 3].map(|()| patchlens_compute::standard_normal(generator))
        } else {
            [0.0, 0.0, 1.0]
        };
        let length = libm::sqrt(direction.iter().map(|part| part * part).sum());
        direction.map(|part| part / length)
    }

    /// Resamples a value through `matrix` about `centre`, and moves it by `offset`.
    pub(super) fn warp(
        &self,
        planner: &mut Planner,
        value: &mut Value,
        matrix: &[Vec<f64>],
        centre: &[f64],
        offset: &[f64],
    ) -> Lowered<()> {
        if value.meaning.role.is_interpolated() {
            planner.emitter.hide_invalid(value)?;
        }
        planner.emitter.surround(value, value.blank())?;
        value.warp(&self.axes_of(value), matrix, centre, offset);
        Ok(())
    }
}

/// Gives a field that a step may interpolate the dtype that it would then have, so that examples can be stacked.
pub(super) fn as_if_blended(planner: &mut Planner, value: &mut Value) -> Lowered<()> {
    if value.meaning.role.is_interpolated() { planner.emitter.make_float(value) } else { Ok(()) }
}

/// The distance between tiles or patches of length `len`.
pub(super) fn stride(len: usize, overlap: f64) -> usize {
    ((len as f64 * (1.0 - overlap)) as usize).max(1)
}

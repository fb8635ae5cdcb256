//! The spatial axes that a step's fields have in common, so that one box or one rotation can serve them all.

use patchlens_compute::{as_stored, standard_normal};
use patchlens_dataset::document::Span;
use rand_chacha::ChaCha8Rng;

use super::outside::Outside;
use crate::declare::{Argument, AxisName};
use crate::plan::{NamedValue, Planner, Reach, Value, ValueResult, Warp};
use crate::{Error, Result, Step};

/// The spatial axes of a step's first field, in that field's order. The step's other fields have the same axes, though
/// perhaps in another order. The lists here, and the shapes and origins that the methods take, all follow this order.
pub(super) struct SharedAxes {
    /// The recipe's name for the first field.
    pub(super) first_field: String,
    pub(super) letters: Vec<char>,
    /// The first field's lengths.
    pub(super) shape: Vec<usize>,
    pub(super) spacing: Vec<f64>,
    /// Whether the spacing is known, and not just 1.
    pub(super) has_spacing: bool,
}

/// Whether a step's fields must have the same lengths along their spatial axes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lengths {
    MustAgree,
    MayDiffer,
}

impl SharedAxes {
    /// Checks that the step's fields have the same spatial axes. Returns `None` if every field is optional and absent,
    /// which leaves the step nothing to do.
    pub(super) fn of(planner: &mut Planner, step: &Step, lengths: Lengths) -> Result<Option<Self>> {
        let values = planner.values_of(step)?;
        let Some(NamedValue { name, value: first }) = values.first() else { return Ok(None) };
        let misfit = |cause: String| Err(planner.misfit(step.fields_span(), cause));
        let shared = Self::of_value(name, first);
        if shared.letters.is_empty() {
            return misfit(format!("`{name}` has no spatial axes; name them with `axes` in a dataset.toml"));
        }
        if shared.shape.contains(&0) {
            return misfit(format!("`{name}` is empty: it is {}", first.describe()));
        }
        if let Some(other) = values.iter().find(|other| !shared.fits(&other.value, lengths)) {
            return misfit(format!(
                "`{name}` is {} but `{}` is {}, so one `{}` cannot fit both",
                first.describe(),
                other.name,
                other.value.describe(),
                step.declaration.op
            ));
        }
        Ok(Some(shared))
    }

    fn of_value(name: &str, value: &Value) -> Self {
        let positions = value.geometry.spatial_axes();
        let axes = || positions.iter().map(|&axis| &value.geometry.axes[axis]);
        Self {
            first_field: name.to_owned(),
            letters: axes().map(|axis| axis.letter).collect(),
            shape: axes().map(|axis| axis.len).collect(),
            spacing: axes().map(|axis| axis.spacing).collect(),
            has_spacing: value.geometry.has_spacing,
        }
    }

    /// Whether a value has the shared axes and no other spatial ones.
    pub(super) fn fits(&self, value: &Value, lengths: Lengths) -> bool {
        let shape = self.shape_of(value);
        let has_same_axes = shape.len() == self.rank() && value.geometry.spatial_axes().len() == self.rank();
        has_same_axes && !shape.contains(&0) && (lengths == Lengths::MayDiffer || shape == self.shape)
    }

    pub(super) fn rank(&self) -> usize {
        self.letters.len()
    }

    /// For each shared axis, its position among all the axes of a value.
    pub(super) fn positions_in(&self, value: &Value) -> Vec<usize> {
        self.letters.iter().filter_map(|&letter| value.geometry.axis(letter)).collect()
    }

    fn shape_of(&self, value: &Value) -> Vec<usize> {
        self.positions_in(value).iter().map(|&axis| value.geometry.len_of(axis)).collect()
    }

    /// A number for each shared axis, from an argument that has either one number per axis or a single number for all.
    pub(super) fn per_axis<T: Copy>(&self, planner: &Planner, argument: &Argument<impl AsRef<[T]>>) -> Result<Vec<T>> {
        let rank = self.rank();
        match argument.as_ref() {
            &[number] => Ok(vec![number; rank]),
            numbers if numbers.len() == rank => Ok(numbers.to_vec()),
            numbers => {
                let cause = format!(
                    "`{}` has {rank} spatial axes, but `{}` has {} numbers",
                    self.first_field,
                    argument.name,
                    numbers.len()
                );
                Err(self.misfit(planner, &argument.span, cause))
            }
        }
    }

    /// The shared axes that an argument names, as indices into the lists here. Numbers count only the spatial axes.
    pub(super) fn named(&self, planner: &Planner, argument: &Argument<impl AsRef<[AxisName]>>) -> Result<Vec<usize>> {
        let mut axes = Vec::new();
        for name in argument.as_ref() {
            match name.position_in(self.letters.iter().copied()) {
                Some(axis) if !axes.contains(&axis) => axes.push(axis),
                _ => {
                    let cause = format!(
                        "`{}` must be different spatial axes, and those of `{}` are {}",
                        argument.name,
                        self.first_field,
                        String::from_iter(&self.letters)
                    );
                    return Err(self.misfit(planner, &argument.span, cause));
                }
            }
        }
        Ok(axes)
    }

    /// The error for an argument that does not fit the axes. If a built-in recipe is meant for another number of axes,
    /// the error says that in place of `cause`.
    fn misfit(&self, planner: &Planner, span: &Span, cause: String) -> Error {
        let Some(other) = planner.recipe.counterpart_for_rank(self.rank()) else { return planner.misfit(span, cause) };
        let cause = format!("`{}` is {}-D, which this recipe is not for; use `{other}`", self.first_field, self.rank());
        planner.misfit(span, cause)
    }

    /// How cutting this box reaches outside the fields, if it does.
    pub(super) fn reach_of_cut(&self, origin: &[i64], shape: &[usize]) -> Option<Reach> {
        (!box_fits(origin, shape, &self.shape)).then_some(Reach::Cut)
    }

    /// Narrows a value to a box, which may reach outside it.
    pub(super) fn cut(
        &self,
        planner: &mut Planner,
        value: &mut Value,
        origin: &[i64],
        shape: &[usize],
        outside: Outside,
    ) -> ValueResult<()> {
        outside.check(value)?;
        planner.begin_move(value);
        if !box_fits(origin, shape, &self.shape_of(value)) {
            let fill = outside.fill(planner, value)?;
            planner.reach_outside(value, fill, Reach::Cut)?;
        }
        self.narrow(value, origin, shape);
        Ok(())
    }

    /// Narrows a value to a box. If the box reaches outside it, the value must have been surrounded with a fill.
    pub(super) fn narrow(&self, value: &mut Value, origin: &[i64], shape: &[usize]) {
        for (shared, axis) in self.positions_in(value).into_iter().enumerate() {
            value.geometry.narrow(axis, origin[shared], shape[shared]);
        }
    }

    /// Resamples a value through a warp, which may reach outside it.
    pub(super) fn warp(
        &self,
        planner: &mut Planner,
        value: &mut Value,
        warp: &Warp,
        outside: Outside,
    ) -> ValueResult<()> {
        prepare_to_sample(planner, value, outside, Reach::Warp)?;
        let axes = self.positions_in(value);
        value.geometry.warp(&axes, warp);
        Ok(())
    }

    /// A rotation by `degrees` about the unit vector `axis`, as a matrix on voxel indices that allows for the spacing.
    /// For a plane, the vector's third component is the plane's normal.
    pub(super) fn rotation(&self, degrees: f64, axis: [f64; 3]) -> Vec<Vec<f64>> {
        let sin = libm::sin(degrees.to_radians());
        let cos = libm::cos(degrees.to_radians());
        // This is Rodrigues' formula.
        let [x, y, z] = axis;
        let cross = [[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]];
        let in_space =
            |i: usize, j: usize| f64::from(i == j) * cos + sin * cross[i][j] + (1.0 - cos) * axis[i] * axis[j];
        let in_voxels = |i: usize, j: usize| in_space(i, j) * self.spacing[j] / self.spacing[i];
        (0..self.rank()).map(|i| (0..self.rank()).map(|j| in_voxels(i, j)).collect()).collect()
    }

    /// A unit vector to rotate about. For a volume it is random. For a plane it is the normal, and nothing is drawn.
    pub(super) fn draw_rotation_axis(&self, generator: &mut ChaCha8Rng) -> [f64; 3] {
        if self.rank() != 3 {
            return [0.0, 0.0, 1.0];
        }
        let direction: [f64; 3] = std::array::from_fn(|_| standard_normal(generator));
        let length = libm::sqrt(direction.iter().map(|part| part * part).sum());
        direction.map(|part| part / length)
    }
}

/// Whether a box lies wholly within an array of the shape `within`.
pub(super) fn box_fits(origin: &[i64], shape: &[usize], within: &[usize]) -> bool {
    (0..within.len()).all(|axis| origin[axis] >= 0 && origin[axis] + shape[axis] as i64 <= within[axis] as i64)
}

/// Prepares a value to be sampled between its elements, and outside them.
pub(super) fn prepare_to_sample(
    planner: &mut Planner,
    value: &mut Value,
    outside: Outside,
    reach: Reach,
) -> ValueResult<()> {
    planner.begin_move(value);
    if value.meaning.role.is_interpolated() {
        planner.emitter.invalid_to_nan(value)?;
    } else {
        outside.check(value)?;
    }
    let fill = outside.fill(planner, value)?;
    // A warp by whole voxels copies elements in their own dtype, which must then hold the fill.
    if !value.dtype().is_float() && as_stored(fill, value.dtype()) != fill {
        make_float_if_interpolated(planner, value)?;
    }
    planner.reach_outside(value, fill, reach)
}

/// Makes a field float32 if warping would interpolate it. Examples then have one dtype whatever was drawn for them, and
/// so can be stacked.
pub(super) fn make_float_if_interpolated(planner: &mut Planner, value: &mut Value) -> ValueResult<()> {
    if value.meaning.role.is_interpolated() {
        planner.emitter.make_float(value)?;
    }
    Ok(())
}

/// The distance between the starts of tiles or patches of length `len` that overlap by the fraction `overlap`.
pub(super) fn stride(len: usize, overlap: f64) -> usize {
    ((len as f64 * (1.0 - overlap)) as usize).max(1)
}

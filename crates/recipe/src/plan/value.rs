//! A field part-way through a recipe: some numbers that exist, and what has yet to be done to them.

use std::sync::Arc;

use patchlens_compute::{DType, FRACTION_BITS, Op, ValueId};
use patchlens_dataset::{Field, Geometry, Meaning, Role};
use patchlens_formats::{Fold, shape_text};

use super::place::Resampling;
use crate::argument::Argument;

/// One, in fixed point.
pub(super) const ONE: i64 = 1 << FRACTION_BITS;

/// Kernels count elements in 32 bits, and a browser has 4 GiB in all.
const MAX_ELEMENTS: usize = if cfg!(target_pointer_width = "64") { (1 << 31) - 1 } else { 1 << 27 };

#[derive(Clone)]
pub(super) enum Base {
    /// Not read yet. A channel axis may be folded away as it is read.
    Field {
        name: String,
        field: Arc<Field>,
        fold: Option<(usize, Fold)>,
    },
    Resampled(Arc<Resampling>),
    Node(ValueId),
}

#[derive(Clone)]
pub(crate) struct Axis {
    pub(crate) letter: char,
    pub(crate) len: usize,
    pub(crate) spacing: f64,
    /// How far one step along this axis moves along each axis of the base, in fixed point.
    pub(super) direction: Vec<i64>,
}

/// The base, seen through an affine map of indices, put through `ops`, and then `cast`.
#[derive(Clone)]
pub(crate) struct Value {
    pub(super) base: Base,
    pub(super) base_shape: Vec<u64>,
    pub(super) base_dtype: DType,
    /// Where index zero lies in the base, in fixed point.
    pub(super) origin: Vec<i64>,
    pub(crate) axes: Vec<Axis>,
    /// Whether the map shows all of the base, so that what lies outside the axes is the fill.
    pub(super) is_whole: bool,
    /// What lies outside the base, if the map reaches there.
    pub(super) fill: Option<f64>,
    /// `None` keeps the dtype. Any program, even an empty one, gives float32.
    pub(super) ops: Option<Vec<Op>>,
    pub(super) cast: Option<DType>,
    pub(crate) meaning: Meaning,
    /// The dataset's name for the field that it came from.
    pub(crate) source: String,
    /// The dtype whose range its values are in: that of the field, or of a cast to integers. Joined fields may have none.
    pub(crate) range_dtype: Option<DType>,
    /// The least and the greatest id that computed labels can hold, if the step that made them knows.
    pub(crate) id_bounds: Option<[i64; 2]>,
    /// Whether a step has left its classes with no true left and right pairs.
    pub(crate) has_lost_pairs: bool,
    pub(crate) has_spacing: bool,
    /// The value of elements that are no measurement.
    pub(crate) invalid: Option<f64>,
    /// Whether those elements are NaN for now.
    pub(crate) is_hidden: bool,
    /// The id of the first channel of one-hot labels.
    pub(crate) first_class: usize,
    /// The steps that have cut, flipped or turned it.
    pub(crate) moves: Vec<usize>,
    /// Whether labels have been reduced to "any", and so no longer tell classes apart.
    pub(crate) is_binary: bool,
    /// The steps whose work is pending.
    pub(crate) steps: Vec<usize>,
}

impl Value {
    pub(super) fn new(base: Base, dtype: DType, shape: &[u64], geometry: &Geometry, meaning: Meaning) -> Self {
        let axis = |((letter, &len), spacing): ((char, &u64), f64)| Axis {
            letter,
            len: usize::try_from(len).unwrap_or(usize::MAX),
            spacing,
            direction: Vec::new(),
        };
        let axes = geometry.axes.chars().zip(shape).zip(geometry.scale()).map(axis).collect();
        let (base_shape, origin, steps, moves) = Default::default();
        let mut value = Self {
            base: base.clone(),
            base_shape,
            base_dtype: dtype,
            origin,
            axes,
            is_whole: true,
            ops: None,
            fill: None,
            cast: None,
            source: String::new(),
            range_dtype: Some(dtype),
            id_bounds: None,
            has_lost_pairs: false,
            has_spacing: geometry.spacing.is_some(),
            invalid: None,
            is_hidden: false,
            first_class: 1,
            moves,
            meaning,
            is_binary: false,
            steps,
        };
        value.rebase(base, dtype);
        value.base_shape = shape.to_vec();
        value
    }

    pub(super) fn of_field(name: &str, field: Arc<Field>) -> Self {
        let base = Base::Field { name: name.to_owned(), field: field.clone(), fold: None };
        let value = Self::new(base, field.info().dtype, &field.info().shape, &field.geometry, field.meaning.clone());
        let first_class = usize::from(!(field.is_one_hot() && field.meaning.background));
        Self { source: name.to_owned(), invalid: field.invalid(), first_class, ..value }
    }

    /// Makes this a plain view of `base`, which has the shape of the present axes.
    pub(super) fn rebase(&mut self, base: Base, dtype: DType) {
        let rank = self.axes.len();
        for (n, axis) in self.axes.iter_mut().enumerate() {
            axis.direction = (0..rank).map(|other| if other == n { ONE } else { 0 }).collect();
        }
        self.base_shape = self.axes.iter().map(|axis| axis.len as u64).collect();
        (self.base, self.base_dtype, self.origin, self.is_whole, self.fill) = (base, dtype, vec![0; rank], true, None);
    }

    /// As [`Self::rebase`], where `base` has had all the pending work done to it.
    pub(super) fn settle(&mut self, base: Base, dtype: DType) {
        (self.ops, self.cast, self.steps) = (None, None, Vec::new());
        self.rebase(base, dtype);
    }

    /// Gives a value that has been placed other axes, with as many elements.
    pub(crate) fn reshape(&mut self, letters: &str, shape: &[usize]) {
        let axis = |(letter, &len)| Axis { letter, len, spacing: 1.0, direction: Vec::new() };
        (self.axes, self.has_spacing) = (letters.chars().zip(shape).map(axis).collect(), false);
        self.rebase(self.base.clone(), self.base_dtype);
    }

    /// Notes that an axis now spans its extent in `len` steps.
    pub(crate) fn resize(&mut self, axis: usize, len: usize) {
        let axis = &mut self.axes[axis];
        (axis.spacing, axis.len) = (axis.spacing * axis.len as f64 / len as f64, len);
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub(crate) fn dtype(&self) -> DType {
        self.cast.unwrap_or(if self.ops.is_some() || self.blends() { DType::Float32 } else { self.base_dtype })
    }

    pub(crate) fn is_labels(&self) -> bool {
        self.meaning.role == Role::Labels
    }

    /// What padding should be: no measurement, if the field has a value for that.
    pub(crate) fn blank(&self) -> f64 {
        match self.invalid {
            Some(_) if self.is_hidden => f64::NAN,
            Some(invalid) if self.class_axis().is_none() => invalid,
            _ => 0.0,
        }
    }

    /// The axis of labels that have a channel for each class.
    pub(crate) fn class_axis(&self) -> Option<usize> {
        self.axis('c').filter(|&axis| self.is_labels() && !self.meaning.packed && self.axes[axis].len > 1)
    }

    /// Leaves out the first channel of labels, if that is the background's.
    pub(crate) fn drop_background(&mut self) {
        if let Some(axis) = self.class_axis().filter(|_| self.first_class == 0) {
            self.narrow(axis, 1, self.axes[axis].len - 1, 1);
        }
        self.first_class = 1;
    }

    /// Whether it is a field's own elements, not read yet.
    pub(crate) fn is_unread(&self) -> bool {
        matches!(self.base, Base::Field { fold: None, .. })
            && self.ops.is_none()
            && self.cast.is_none()
            && self.has_zero_fill()
    }

    pub(super) fn has_zero_fill(&self) -> bool {
        self.fill.is_none_or(|fill| fill.to_bits() == 0)
    }

    /// As `384×384×160 (xyz)`.
    pub(crate) fn describe(&self) -> String {
        format!("{} ({})", shape_text(&self.shape()), self.letters())
    }

    pub(crate) fn check_size(&self) -> Result<(), String> {
        check_size(&self.shape())
    }

    pub(crate) fn axis(&self, letter: char) -> Option<usize> {
        self.axes.iter().position(|axis| axis.letter == letter)
    }

    pub(crate) fn letters(&self) -> String {
        self.axes.iter().map(|axis| axis.letter).collect()
    }

    pub(crate) fn spatial_axes(&self) -> Vec<usize> {
        (0..self.axes.len()).filter(|&axis| Geometry::is_space(self.axes[axis].letter)).collect()
    }

    /// The axes that an argument of kind `Axis` or `Axes` names.
    pub(crate) fn named_axes(&self, argument: &Argument) -> Result<Vec<usize>, String> {
        let rank = self.axes.len() as i64;
        let by_number = |number: &i64| (-rank..rank).contains(number).then(|| number.rem_euclid(rank) as usize);
        let found: Vec<(String, Option<usize>)> = match argument {
            Argument::Integers(numbers) => {
                numbers.iter().map(|number| (number.to_string(), by_number(number))).collect()
            }
            Argument::Words(letters) => {
                letters.iter().map(|letter| (letter.clone(), self.letters().find(letter))).collect()
            }
            _ => unreachable!("axes are numbers or letters"),
        };
        let mut axes = Vec::new();
        for (name, axis) in found {
            match axis {
                Some(axis) if axes.contains(&axis) => return Err(format!("has its axis {name} named twice")),
                Some(axis) => axes.push(axis),
                None => return Err(format!("has no axis {name}: it is {}", self.describe())),
            }
        }
        Ok(axes)
    }

    /// Whether some index falls between the elements of the base along `base_axis`.
    pub(super) fn is_fractional(&self, base_axis: usize) -> bool {
        self.origin[base_axis] % ONE != 0
            || self.axes.iter().any(|axis| axis.len > 1 && axis.direction[base_axis] % ONE != 0)
    }

    /// Whether the map is sampled by blending neighbours. Labels and depth never are.
    pub(crate) fn blends(&self) -> bool {
        self.meaning.role.is_interpolated() && (0..self.origin.len()).any(|axis| self.is_fractional(axis))
    }

    /// Keeps `len` indices from `start`, every `step`th. To reach outside the axis, see `Emitter::surround`.
    pub(crate) fn narrow(&mut self, axis: usize, start: i64, len: usize, step: usize) {
        let axis = &mut self.axes[axis];
        for (origin, direction) in self.origin.iter_mut().zip(&mut axis.direction) {
            *origin += start * *direction;
            *direction *= step as i64;
        }
        self.is_whole &= start <= 0 && step == 1 && start + len as i64 >= axis.len as i64;
        (axis.len, axis.spacing) = (len, axis.spacing * step as f64);
    }

    pub(crate) fn reverse(&mut self, axis: usize) {
        let axis = &mut self.axes[axis];
        for (origin, direction) in self.origin.iter_mut().zip(&mut axis.direction) {
            *origin += (axis.len as i64 - 1).max(0) * *direction;
            *direction = -*direction;
        }
    }

    /// Keeps one index of an axis, and drops the axis.
    pub(crate) fn select(&mut self, axis: usize, index: usize) {
        self.narrow(axis, index as i64, 1, 1);
        self.axes.remove(axis);
    }

    /// Adds a last axis along which the values repeat.
    pub(crate) fn broadcast(&mut self, letter: char, len: usize) {
        self.axes.push(Axis { letter, len, spacing: 1.0, direction: vec![0; self.origin.len()] });
    }

    /// Resamples `axes` about the point `centre`: a step along axis `j` becomes `matrix[i][j]` steps along each
    /// axis `i`, and the content moves by `offset`. That reaches outside the axes, so see `Emitter::surround`.
    pub(crate) fn warp(&mut self, axes: &[usize], matrix: &[Vec<f64>], centre: &[f64], offset: &[f64]) {
        let before: Vec<Vec<i64>> = axes.iter().map(|&axis| self.axes[axis].direction.clone()).collect();
        for (base_axis, origin) in self.origin.iter_mut().enumerate() {
            let mut shift = 0.0;
            for (j, &axis) in axes.iter().enumerate() {
                let step = libm::rint((0..axes.len()).map(|i| matrix[i][j] * before[i][base_axis] as f64).sum());
                self.axes[axis].direction[base_axis] = step as i64;
                shift += centre[j] * (before[j][base_axis] as f64 - step) - offset[j] * step;
            }
            *origin += libm::rint(shift) as i64;
        }
        self.is_whole = false;
    }
}

/// The base axis along which a direction takes single forward steps, if it does nothing else.
pub(super) fn unit_direction(direction: &[i64]) -> Option<usize> {
    let axis = direction.iter().position(|&step| step == ONE)?;
    (direction.iter().filter(|&&step| step != 0).count() == 1).then_some(axis)
}

pub(crate) fn check_size(shape: &[usize]) -> Result<(), String> {
    match shape.iter().try_fold(1usize, |product, &len| product.checked_mul(len)) {
        Some(..=MAX_ELEMENTS) => Ok(()),
        _ => Err(format!(
            "would be {}, which is more than the limit of {MAX_ELEMENTS} elements; crop it first",
            shape_text(shape)
        )),
    }
}

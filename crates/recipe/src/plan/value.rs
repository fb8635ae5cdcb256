//! A field part-way through a recipe: some numbers that exist, and what has yet to be done to them.

use std::sync::Arc;

use patchlens_compute::{DType, FRACTION_BITS, Op, ValueId};
use patchlens_dataset::{Field, Geometry, Meaning, Role};
use patchlens_formats::{Fold, shape_text};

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

/// The base, seen through an affine map of indices, and then put through `ops`.
#[derive(Clone)]
pub(crate) struct Value {
    pub(super) base: Base,
    pub(super) base_shape: Vec<u64>,
    pub(super) base_dtype: DType,
    /// Where index zero lies in the base, in fixed point.
    pub(super) origin: Vec<i64>,
    pub(crate) axes: Vec<Axis>,
    /// Whether the map shows all of the base, so that what lies outside the axes is zeros.
    pub(super) is_whole: bool,
    /// `None` keeps the dtype. Any program, even an empty one, gives float32.
    pub(super) ops: Option<Vec<Op>>,
    pub(crate) meaning: Meaning,
    /// Whether labels have been reduced to "any", and so no longer tell classes apart.
    pub(crate) is_binary: bool,
    /// The steps whose work is pending.
    pub(super) steps: Vec<usize>,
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
        let (base_shape, origin, steps) = Default::default();
        let mut value = Self {
            base: base.clone(),
            base_shape,
            base_dtype: dtype,
            origin,
            axes,
            is_whole: true,
            ops: None,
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
        Self::new(base, field.info().dtype, &field.info().shape, &field.geometry, field.meaning.clone())
    }

    /// Makes this a plain view of `base`, which has the shape of the present axes.
    pub(super) fn rebase(&mut self, base: Base, dtype: DType) {
        let rank = self.axes.len();
        for (n, axis) in self.axes.iter_mut().enumerate() {
            axis.direction = (0..rank).map(|other| if other == n { ONE } else { 0 }).collect();
        }
        self.base_shape = self.axes.iter().map(|axis| axis.len as u64).collect();
        (self.base, self.base_dtype, self.origin, self.is_whole) = (base, dtype, vec![0; rank], true);
    }

    pub(crate) fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    pub(crate) fn dtype(&self) -> DType {
        if self.ops.is_some() || self.blends() { DType::Float32 } else { self.base_dtype }
    }

    pub(crate) fn is_labels(&self) -> bool {
        self.meaning.role == Role::Labels
    }

    pub(super) fn check_size(&self) -> Result<(), String> {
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

    /// The axis that an argument of kind `Axis` names.
    pub(crate) fn named_axis(&self, argument: &Argument) -> Result<usize, String> {
        let rank = self.axes.len() as i64;
        let found = match argument {
            Argument::Integers(numbers) => {
                (-rank..rank).contains(&numbers[0]).then(|| numbers[0].rem_euclid(rank) as usize)
            }
            _ => argument.to_string().chars().next().and_then(|letter| self.axis(letter)),
        };
        found.ok_or_else(|| format!("has no axis {argument}: it is {} ({})", shape_text(&self.shape()), self.letters()))
    }

    /// Whether some index falls between the elements of the base along `base_axis`.
    pub(super) fn is_fractional(&self, base_axis: usize) -> bool {
        self.origin[base_axis] % ONE != 0
            || self.axes.iter().any(|axis| axis.len > 1 && axis.direction[base_axis] % ONE != 0)
    }

    /// Whether the map is sampled by blending neighbours. Labels never are.
    pub(super) fn blends(&self) -> bool {
        !self.is_labels() && (0..self.origin.len()).any(|axis| self.is_fractional(axis))
    }

    /// Whether indices outside the axes give zeros as things stand, so that a map may reach there.
    pub(super) fn has_zero_surround(&self) -> bool {
        self.is_whole && self.ops.is_none()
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
    /// axis `i`. That reaches outside the axes, so see `Emitter::surround`.
    pub(crate) fn warp(&mut self, axes: &[usize], matrix: &[Vec<f64>], centre: &[f64]) {
        let before: Vec<Vec<i64>> = axes.iter().map(|&axis| self.axes[axis].direction.clone()).collect();
        for (base_axis, origin) in self.origin.iter_mut().enumerate() {
            let mut shift = 0.0;
            for (j, &axis) in axes.iter().enumerate() {
                let step = libm::rint((0..axes.len()).map(|i| matrix[i][j] * before[i][base_axis] as f64).sum());
                self.axes[axis].direction[base_axis] = step as i64;
                shift += centre[j] * (before[j][base_axis] as f64 - step);
            }
            *origin += libm::rint(shift) as i64;
        }
        self.is_whole = false;
    }

    pub(crate) fn apply(&mut self, op: Op) {
        self.ops.get_or_insert_default().push(op);
    }

    pub(crate) fn make_float(&mut self) {
        if self.dtype() != DType::Float32 {
            self.ops = Some(Vec::new());
        }
    }
}

pub(super) fn check_size(shape: &[usize]) -> Result<(), String> {
    match shape.iter().try_fold(1usize, |product, &len| product.checked_mul(len)) {
        Some(..=MAX_ELEMENTS) => Ok(()),
        _ => Err(format!(
            "would be {}, which is more than the limit of {MAX_ELEMENTS} elements; crop it first",
            shape_text(shape)
        )),
    }
}

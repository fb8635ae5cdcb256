//! The moments of only some of a value's elements: those within a mask, those that are not zero, or both.
//!
//! The others are made NaN, which the sums then skip. The sums are exact, so a survey gives what the whole value does.

use patchlens_compute::parts::{ExactMoments, mark_non_zero};
use patchlens_compute::{Buffers, DType, Fresh, Groups, Moments, Op, Tensor, convert};
use patchlens_formats::Fold;

use super::MAX_SURVEYED_GROUPS;
use crate::plan::emit::Emitter;
use crate::plan::value::{InvalidElements, Value};
use crate::plan::value_error::ValueResult;

/// Whether a value's zeros count towards its statistics.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Zeros {
    Counted,
    LeftOut,
}

impl Emitter<'_> {
    /// A value with the very axes of `value`, which is zero outside `mask`. The mask is where any of its channels is
    /// neither zero nor invalid, apart from the background's, and is repeated along the axes that it lacks.
    pub(crate) fn mask_for(&mut self, value: &Value, mut mask: Value) -> ValueResult<Value> {
        let mismatch = format!("is {}, so a mask of {} does not fit it", value.describe(), mask.describe());
        mask.pending.clips.clear();
        mask.drop_background();
        match mask.geometry.axis('c') {
            Some(axis) => self.fold(&mut mask, axis, Fold::Any)?,
            None => self.invalid_to_zero(&mut mask)?,
        }
        let geometry = &mut mask.geometry;
        if geometry.spatial_axes().len() != value.geometry.spatial_axes().len() {
            return Err(mismatch.into());
        }
        for axis in &value.geometry.axes {
            match geometry.axis(axis.letter) {
                Some(own) if geometry.len_of(own) == axis.len => geometry.move_axis_last(own),
                Some(_) => return Err(mismatch.into()),
                None => geometry.broadcast(axis.letter, axis.len),
            }
        }
        if geometry.letters() != value.geometry.letters() {
            return Err(mismatch.into());
        }
        if geometry.moved_by != value.geometry.moved_by && !geometry.lies_on(&value.geometry) {
            return Err("no longer lines up with its mask; list both in the steps that move it".into());
        }
        Ok(mask)
    }

    /// A copy of a value to be measured, in which the zeros are invalid too.
    pub(crate) fn without_zeros(&mut self, value: &Value) -> ValueResult<Value> {
        let mut rest = self.with_invalid_as_nan(value)?;
        self.apply_to_all(&mut rest, Op::Remap { pairs: vec![[0.0, f32::NAN]], nan: f32::NAN, other: None })?;
        rest.invalid = InvalidElements { marker: Some(f64::NAN), are_nan: true };
        Ok(rest)
    }

    /// The moments of a value's valid elements that are not NaN, for each index along the axis `each` or else for all.
    /// If there is a `mask`, from [`Self::mask_for`], only the elements within it count.
    pub(crate) fn moments_within(
        &mut self,
        value: &mut Value,
        mask: Option<&Value>,
        zeros: Zeros,
        each: Option<usize>,
    ) -> ValueResult<Vec<Moments>> {
        let groups = each.map_or(Groups::ONE, |axis| Groups::along(&value.shape(), axis));
        let can_have_facts = value.can_have_facts() && mask.is_none_or(Value::can_have_facts);
        if self.will_cut && can_have_facts && groups.count <= MAX_SURVEYED_GROUPS {
            let counted = self.counted_elements(value, zeros)?;
            if let Some(moments) = self.surveyed_moments(&counted, mask, each)? {
                return Ok(moments);
            }
        }
        let marks = match mask {
            Some(mask) => Some(mark_non_zero(self.evaluate(&mut mask.clone())?)),
            None => None,
        };
        // The value itself is computed, so that the steps before this one do not run twice.
        self.evaluate(value)?;
        let mut counted = self.counted_elements(value, zeros)?;
        let elements = self.evaluate(&mut counted)?;
        let masked = marks.map(|marks| with_nan_outside(elements, &marks, &Fresh));
        let mut sums = ExactMoments::default();
        sums.add(masked.as_ref().unwrap_or(elements), groups, 0);
        Ok(sums.of_each_group(true))
    }

    /// A copy of a value in which whatever is not to be measured is NaN, and whose NaNs are invalid.
    fn counted_elements(&mut self, value: &Value, zeros: Zeros) -> ValueResult<Value> {
        if zeros == Zeros::LeftOut {
            return self.without_zeros(value);
        }
        let mut valid = self.with_invalid_as_nan(value)?;
        valid.invalid = InvalidElements { marker: Some(f64::NAN), are_nan: true };
        Ok(valid)
    }
}

/// The elements in float32, with NaN wherever their mark is 0.
pub(super) fn with_nan_outside(elements: &Tensor, marks: &[u8], buffers: &dyn Buffers) -> Tensor {
    let mut masked = convert(elements, DType::Float32, buffers);
    for (element, &mark) in masked.values_mut::<f32>().iter_mut().zip(marks) {
        *element = if mark == 0 { f32::NAN } else { *element };
    }
    masked
}

//! Adding element-wise ops and casts to a value's pending work.
//!
//! Invalid elements are those that hold a field's marker for "no data", such as the holes in a depth map. Arithmetic
//! must leave them alone, so they are first turned into NaN, which every op preserves and measurements skip. The marker
//! is restored before the value is cast to integers or output.

use patchlens_compute::{DType, Op, as_stored};

use super::deferred::work_for_each_index;
use super::{Emitter, NO_STEP};
use crate::plan::value::Value;
use crate::plan::value_error::ValueResult;

impl Emitter<'_> {
    /// Adds an op that leaves invalid elements alone.
    pub(crate) fn apply(&mut self, value: &mut Value, op: Op) -> ValueResult<()> {
        self.invalid_to_nan(value)?;
        self.apply_to_all(value, op)
    }

    /// Adds an op that treats invalid elements like any others.
    pub(crate) fn apply_to_all(&mut self, value: &mut Value, op: Op) -> ValueResult<()> {
        self.make_float(value)?;
        value.labels.id_bounds = None;
        value.scale = value.scale.after(&op);
        let depends_on_position = op.is_placed();
        if depends_on_position
            && self.should_defer(value)
            && let Some(work) = work_for_each_index(&op, &value.shape())
        {
            self.defer(value, vec![value.clone()], work, DType::Float32);
            return Ok(());
        }
        value.pending.ops.get_or_insert_default().push(op);
        if self.step != NO_STEP {
            value.pending.steps.push(self.step);
        }
        // An op that depends on an element's position cannot stay pending, as a later step may move the elements.
        if depends_on_position {
            self.emit(value)?;
        }
        Ok(())
    }

    /// Makes a value float32.
    pub(crate) fn make_float(&mut self, value: &mut Value) -> ValueResult<()> {
        self.emit_if_cast(value)?;
        if value.base_dtype != DType::Float32 {
            value.pending.ops.get_or_insert_default();
        }
        Ok(())
    }

    /// Converts a value to `dtype`.
    pub(crate) fn cast(&mut self, value: &mut Value, dtype: DType) -> ValueResult<()> {
        match dtype {
            DType::Float32 => return self.make_float(value),
            DType::Float16 | DType::Float64 => {}
            DType::Bool => self.invalid_to_zero(value)?,
            _ => self.restore_invalid(value)?,
        }
        if value.dtype() != dtype {
            self.emit_if_cast(value)?;
            value.pending.cast = Some(dtype);
            value.invalid.marker = value.invalid.marker.map(|marker| as_stored(marker, dtype));
        }
        Ok(())
    }

    /// Settles a value that has a pending cast. The cast is the last of the pending work, so nothing can be added after
    /// it.
    pub(super) fn emit_if_cast(&mut self, value: &mut Value) -> ValueResult<()> {
        if value.pending.cast.is_some() {
            self.settle(value)?;
        }
        Ok(())
    }

    /// Turns invalid elements into NaN, until [`Self::restore_invalid`].
    pub(crate) fn invalid_to_nan(&mut self, value: &mut Value) -> ValueResult<()> {
        let Some(marker) = value.invalid.marker else { return Ok(()) };
        if !value.invalid.are_nan {
            let pairs = if marker.is_nan() { Vec::new() } else { vec![[marker as f32, f32::NAN]] };
            self.apply_to_all(value, Op::Remap { pairs, nan: f32::NAN, other: None })?;
            value.invalid.are_nan = true;
        }
        Ok(())
    }

    /// Gives invalid elements their marker again, if they have been turned into NaN.
    pub(crate) fn restore_invalid(&mut self, value: &mut Value) -> ValueResult<()> {
        let Some(marker) = value.invalid.marker else { return Ok(()) };
        let were_nan = std::mem::take(&mut value.invalid.are_nan);
        if !were_nan || marker.is_nan() {
            return Ok(());
        }
        let dtype = value.dtype();
        self.apply_to_all(value, Op::Remap { pairs: Vec::new(), nan: marker as f32, other: None })?;
        self.cast(value, dtype)
    }

    /// Sets every element that is NaN or invalid to `replacement`, and all others to `for_valid` if that is given. The
    /// value then has no invalid elements.
    pub(crate) fn replace_invalid(
        &mut self,
        value: &mut Value,
        replacement: f32,
        for_valid: Option<f32>,
    ) -> ValueResult<()> {
        let mut pairs = Vec::new();
        if let Some(marker) = value.invalid.marker.take() {
            if !value.invalid.are_nan && !marker.is_nan() {
                pairs.push([marker as f32, replacement]);
            }
            value.invalid.are_nan = false;
        }
        self.apply_to_all(value, Op::Remap { pairs, nan: replacement, other: for_valid })
    }

    /// Makes invalid elements zero, for a step that asks which elements are non-zero.
    pub(crate) fn invalid_to_zero(&mut self, value: &mut Value) -> ValueResult<()> {
        if value.invalid.marker.is_some() {
            self.replace_invalid(value, 0.0, None)?;
        }
        Ok(())
    }
}

//! Steps that cast a field, copy it, or deal with its invalid elements.

use patchlens_compute::{DType, Op};
use patchlens_dataset::Role;

use crate::declare::{FIELD, FIELDS, INTO, REQUIRED_INTO, declare_step, takes};
use crate::plan::{IdGuard, Planner, ValueScale};
use crate::step::Operation;
use crate::{Result, Step};

/// The name of every dtype. A new `cast` step in the viewer starts with the first.
const DTYPE_NAMES: &[&str] = &[
    "float32", "float16", "float64", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "bool",
];

declare_step! {
    /// Changes the dtype as NumPy's `astype` does, except that integers saturate and NaN becomes 0. A label id that the
    /// dtype cannot hold is an error, and so is a fraction in labels that become integers without `round`.
    #[step(op = "cast", works_on = FIELDS, result = INTO)]
    struct Cast {
        /// The new dtype.
        dtype: DType = takes::dtype(DTYPE_NAMES),
        /// Round to the nearest whole number first, rather than towards zero.
        round: bool = takes::flag().or("false"),
    }
}

impl Operation for Cast {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let dtype = *self.dtype;
        planner.change(step, |planner, value| {
            if *self.round && value.dtype().is_float() {
                planner.emitter.apply_to_all(value, Op::Round)?;
                // The user has said what becomes of fractions.
                value.labels.source_fields.clear();
            }
            if !dtype.is_float() && value.dtype().is_float() {
                planner.emitter.require_whole_numbers(value)?;
            }
            // The ids of a field that is still unread are checked when it is read, so that a later crop can reduce what
            // is checked.
            let converts_ids = value.is_labels() && value.dtype() != dtype;
            let setting_key = converts_ids.then(|| step.setting_key(&self.dtype));
            if converts_ids
                && !value.is_unread()
                && let Some(guard) = IdGuard::for_cast(dtype, setting_key.as_deref())
            {
                planner.emitter.restore_invalid(value)?;
                planner.emitter.check_ids(value, guard)?;
            }
            if !dtype.is_float() {
                value.range_dtype = Some(dtype);
                value.scale = ValueScale::STORED;
            }
            planner.emitter.cast(value, dtype)?;
            if converts_ids {
                value.pending.cast_setting_key = setting_key;
            }
            Ok(())
        })
    }

    fn rounds_values(&self) -> bool {
        *self.round || !matches!(*self.dtype, DType::Float32 | DType::Float64)
    }
}

declare_step! {
    /// Gives a field a second name, under which it can go its own way.
    #[step(op = "copy", works_on = FIELD, result = REQUIRED_INTO)]
    struct CopyField {}
}

impl Operation for CopyField {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        // Storing the unchanged value under `into` is the copy.
        planner.change(step, |_, _| Ok(()))
    }
}

declare_step! {
    /// Replaces NaN and the field's invalid value, in float32.
    #[step(op = "replace_nan", works_on = FIELDS, result = INTO)]
    struct ReplaceNan {
        /// What they become.
        value: f64 = takes::fill().or("0"),
    }
}

impl Operation for ReplaceNan {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        let replacement = *self.value as f32;
        planner.change(step, |planner, value| planner.emitter.replace_invalid(value, replacement, None))
    }
}

declare_step! {
    /// Float32 0 where a value is NaN or the field's invalid one, and 1 elsewhere.
    #[step(op = "is_valid", works_on = FIELD, result = INTO)]
    struct IsValid {}
}

impl Operation for IsValid {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |planner, value| {
            planner.emitter.replace_invalid(value, 0.0, Some(1.0))?;
            planner.emitter.change_role(value, Role::Labels)?;
            value.labels.is_binary = true;
            value.labels.source_fields.clear();
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cast_offers_exactly_the_dtypes_that_there_are() {
        assert_eq!(DTYPE_NAMES.len(), DType::ALL.len());
        assert!(DType::ALL.iter().all(|dtype| DTYPE_NAMES.contains(&dtype.name())));
    }
}

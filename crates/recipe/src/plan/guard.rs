//! Checks that labels hold no id which a later step would silently change or lose.
//!
//! A guard is usually attached to the read of a field, so that only the patch that is read has to be looked at.

use std::ops::RangeInclusive;

use patchlens_compute::{DType, Element, Tensor, with_element};

use crate::declare::MAX_EXACT_ID;

/// Every integer up to this one can be represented exactly as a float16.
const MAX_EXACT_FLOAT16: i64 = 2048;

/// The label ids that a step can keep.
#[derive(Clone)]
pub(crate) struct IdGuard {
    pub(crate) allowed: RangeInclusive<i64>,
    /// An id outside that range which is allowed too, such as the field's invalid id.
    pub(crate) also_allowed: Option<i64>,
    /// What would become of any other id, and what to do about it. It follows "holds the id 7, which".
    pub(crate) consequence: String,
}

impl IdGuard {
    /// The guard for a cast. It is `None` if `dtype` holds any id that a recipe can make.
    pub(crate) fn for_cast(dtype: DType) -> Option<Self> {
        let [low, high] = match dtype {
            DType::Bool | DType::Int64 => return None,
            DType::Float16 => [-MAX_EXACT_FLOAT16, MAX_EXACT_FLOAT16],
            _ => dtype.integer_range()?.map(|end| end.min(i64::MAX.into()) as i64),
        };
        let consequence = format!("{dtype} would change; choose a wider dtype");
        Some(Self { allowed: low..=high, also_allowed: None, consequence })
    }

    /// The guard for ids that go through a kernel which works in float32.
    pub(super) fn for_float32() -> Self {
        let consequence = "float32 would change; renumber the labels".into();
        Self { allowed: -MAX_EXACT_ID..=MAX_EXACT_ID, also_allowed: None, consequence }
    }

    /// Checks that every id is allowed. An error is the rest of a sentence that starts with the labels' name.
    pub(super) fn check(&self, ids: &Tensor) -> Result<(), String> {
        if self.allows_all_of(ids.dtype()) {
            return Ok(());
        }
        let is_forbidden = |id: i64| !self.allowed.contains(&id) && Some(id) != self.also_allowed;
        match with_element!(ids.dtype(), T => ids.values::<T>().iter().position(|id| is_forbidden(id.to_id()))) {
            Some(index) => Err(format!("holds the id {}, which {}", ids.format(index), self.consequence)),
            None => Ok(()),
        }
    }

    fn allows_all_of(&self, dtype: DType) -> bool {
        let Some([least, greatest]) = dtype.integer_range() else { return false };
        i128::from(*self.allowed.start()) <= least && greatest <= i128::from(*self.allowed.end())
    }
}

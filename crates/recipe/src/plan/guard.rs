//! Checks that labels hold no id which a later step would silently change or lose.
//!
//! A guard is usually attached to the read of a field, so that only the patch that is read has to be looked at.

use std::ops::RangeInclusive;

use patchlens_compute::{DType, Element, Gather, Tensor, with_element};
use patchlens_hint::{Hint, Message};

use super::inputs::FieldRead;
use crate::declare::MAX_EXACT_ID;

/// Every integer up to this one can be represented exactly as a float16.
const MAX_EXACT_FLOAT16: i64 = 2048;

/// What the steps assume of everything that is read from a field of labels. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum LabelDemand {
    /// The values are only moved, so they may be probabilities.
    #[default]
    Nothing,
    /// Each value is an id.
    WholeNumbers,
    /// The channels are what the field's encoding says.
    Encoding,
}

impl LabelDemand {
    /// Checks what was read. An error is the rest of a sentence that starts with the labels' name.
    pub(super) fn check(self, read: &FieldRead, values: &Tensor) -> Result<(), String> {
        if self >= Self::WholeNumbers {
            read.field.check_whole_numbers(values)?;
        }
        // A read that folds channels has checked them itself.
        if self >= Self::Encoding
            && read.selection.fold.is_none()
            && let Some(axis) = read.channel_axis()
        {
            read.field.check_encoding(values, axis)?;
        }
        Ok(())
    }
}

/// The label ids that a step can keep.
#[derive(Clone)]
pub(crate) struct IdGuard {
    pub(crate) allowed: RangeInclusive<i64>,
    /// An id outside that range which is allowed too, such as the field's invalid id.
    pub(crate) also_allowed: Option<i64>,
    /// What would become of any other id, and what to do about it. It follows "holds the id 7, which".
    pub(crate) consequence: Message,
}

/// A guard on a read.
pub(crate) struct ReadGuard {
    pub(super) guard: IdGuard,
    /// Set if the guarded value has only some of the channels that are read. The others, such as alpha, hold no ids.
    pub(super) channels: Option<UsedChannels>,
}

/// The channels of a read that reach a value.
pub(super) struct UsedChannels {
    axis: usize,
    range: RangeInclusive<i64>,
}

impl UsedChannels {
    /// The channels that `gather` takes from an input which has them along `axis`.
    pub(super) fn of(gather: &Gather, axis: usize) -> Option<Self> {
        let coordinate = gather.coordinates.get(axis).filter(|coordinate| !coordinate.fractional)?;
        let mut lowest = i64::from(coordinate.origin);
        let mut highest = lowest;
        for (&step, &len) in coordinate.steps.iter().zip(&gather.output_shape) {
            let distance = i64::from(step) * (len as i64 - 1);
            lowest += distance.min(0);
            highest += distance.max(0);
        }
        Some(Self { axis, range: lowest..=highest })
    }

    /// Whether the element at the flat `index` of a read with this `shape` is in one of the channels.
    fn contain(&self, shape: &[usize], index: usize) -> bool {
        let stride: usize = shape[self.axis + 1..].iter().product();
        self.range.contains(&((index / stride % shape[self.axis]) as i64))
    }
}

impl IdGuard {
    /// The guard for a cast. It is `None` if `dtype` holds any id that a recipe can make. `setting_key` is the key
    /// of the setting that changes the dtype, if a step has chosen it.
    pub(crate) fn for_cast(dtype: DType, setting_key: Option<&str>) -> Option<Self> {
        let [low, high] = match dtype {
            DType::Bool | DType::Int64 => return None,
            DType::Float16 => [-MAX_EXACT_FLOAT16, MAX_EXACT_FLOAT16],
            _ => dtype.integer_range()?.map(|end| end.min(i64::MAX.into()) as i64),
        };
        let mut consequence = Message::from(format!("{dtype} would change; choose a wider dtype"));
        if let Some(key) = setting_key {
            let wider = if dtype.size_bytes() < DType::Int32.size_bytes() { DType::Int32 } else { DType::Int64 };
            consequence = consequence.then(" with ").hint(Hint::Set { key: key.into(), value: wider.name().into() });
        }
        Some(Self { allowed: low..=high, also_allowed: None, consequence })
    }

    /// The guard for ids that go through a kernel which works in float32.
    pub(super) fn for_float32() -> Self {
        let consequence = "float32 would change; renumber the labels".into();
        Self { allowed: -MAX_EXACT_ID..=MAX_EXACT_ID, also_allowed: None, consequence }
    }

    /// Checks that every id is allowed, or only those in `channels`. An error is the rest of a sentence that starts
    /// with the labels' name.
    pub(super) fn check(&self, ids: &Tensor, channels: Option<&UsedChannels>) -> Result<(), Message> {
        if self.allows_all_of(ids.dtype()) {
            return Ok(());
        }
        let is_forbidden = |id: i64| !self.allowed.contains(&id) && Some(id) != self.also_allowed;
        let is_used = |index: usize| channels.is_none_or(|channels| channels.contain(ids.shape(), index));
        let first_forbidden = with_element!(ids.dtype(), T => {
            ids.values::<T>().iter().enumerate().position(|(index, id)| is_forbidden(id.to_id()) && is_used(index))
        });
        match first_forbidden {
            Some(index) => {
                Err(Message::from(format!("holds the id {}, which ", ids.format(index))).then(self.consequence.clone()))
            }
            None => Ok(()),
        }
    }

    fn allows_all_of(&self, dtype: DType) -> bool {
        let Some([least, greatest]) = dtype.integer_range() else { return false };
        i128::from(*self.allowed.start()) <= least && greatest <= i128::from(*self.allowed.end())
    }
}

//! Facts of a sample: what steps ask of a whole value, such as its mean or where its labels lie.
//!
//! If the value is large and does not depend on the draw, the answer comes from the store or from the dataset's cache,
//! or else from a *survey*, which computes the value a block at a time. Nothing is added to the graph, so the value
//! stays lazy and a later step reads only its patch. Any other value is computed whole.

mod blocks;
mod class_voxel;
mod key;
mod labelled_voxel;
mod masked;
mod stored;
mod subject;
mod survey;

use std::ops::Range;

use patchlens_compute::parts::{SetCounts, mark_above};
use patchlens_compute::{Isa, Moments, moments, percentiles};
use patchlens_dataset::facts::occupied_range;

pub(crate) use self::masked::Zeros;
use self::subject::Subject;
use self::survey::{Fact, Question};
use super::Emitter;
use crate::plan::value::Value;
use crate::plan::value_error::ValueResult;

/// The most indices of an axis whose moments are kept as a fact.
const MAX_SURVEYED_GROUPS: usize = 4096;

impl Emitter<'_> {
    /// The moments of a value's valid elements, for each index along the axis `each` or else for all of them.
    ///
    /// It is `None` if they are better left to [`Self::measure`], as they are when all of the value will be read anyway.
    pub(crate) fn known_moments(&mut self, value: &Value, each: Option<usize>) -> ValueResult<Option<Vec<Moments>>> {
        let has_few_groups = each.is_none_or(|axis| value.geometry.len_of(axis) <= MAX_SURVEYED_GROUPS);
        if self.will_cut && has_few_groups { self.surveyed_moments(value, None, each) } else { Ok(None) }
    }

    /// As [`Self::known_moments`], for all of a value except its NaNs, whether the field declares them invalid or not.
    pub(crate) fn known_moments_without_nan(&mut self, value: &Value) -> ValueResult<Option<Moments>> {
        // The plain moments are tried first, as a store may hold them.
        let mut known = self.known_moments(value, None)?;
        if value.invalid.marker.is_none() && known.as_ref().is_some_and(|moments| moments[0].mean.is_nan()) {
            let mut declared = value.clone();
            declared.invalid.marker = Some(f64::NAN);
            known = self.known_moments(&declared, None)?;
        }
        Ok(known.map(|moments| moments[0]))
    }

    /// As [`Self::known_moments`], if the value can have facts. With a `mask`, the value's NaNs must be invalid.
    fn surveyed_moments(
        &mut self,
        value: &Value,
        mask: Option<&Value>,
        each: Option<usize>,
    ) -> ValueResult<Option<Vec<Moments>>> {
        let Some(mut subject) = self.valid_elements(value)? else { return Ok(None) };
        if let Some(mask) = mask {
            self.note_fields_of(mask);
            subject.restrict_to(mask);
        }
        let group_axis = subject.axes.iter().position(|axis| Some(axis.in_value) == each);
        let mut moments = match stored::moments(&subject.value, group_axis).filter(|_| mask.is_none()) {
            Some(moments) => moments,
            None => {
                let question = Question::Moments { group_axis, skips_nan: subject.value.invalid.are_nan };
                let Fact::Moments(moments) = self.fact(&subject, question)? else { return Ok(None) };
                moments
            }
        };
        if group_axis.is_some_and(|axis| subject.axes[axis].is_reversed) {
            moments.reverse();
        }
        Ok(Some(moments))
    }

    /// The least of a value's valid elements that are not NaN, if it has any.
    pub(crate) fn minimum(&mut self, value: &Value) -> ValueResult<Option<f64>> {
        let range = match self.surveyed_moments(value, None, None)? {
            Some(moments) => moments[0],
            None => {
                let mut valid = self.with_invalid_as_nan(value)?;
                moments(Isa::best(), self.evaluate(&mut valid)?, &[&[]], &[])[0]
            }
        };
        Ok((range.min <= range.max).then_some(range.min.into()))
    }

    /// Two percentiles of a value's valid elements that are not NaN, if it has any.
    pub(crate) fn percentiles(&mut self, value: &mut Value, percents: [f64; 2]) -> ValueResult<Option<[f32; 2]>> {
        if self.will_cut
            && let Some(subject) = self.valid_elements(value)?
            && let Fact::Percentiles(found) = self.fact(&subject, Question::Percentiles(percents.map(f64::to_bits)))?
        {
            return Ok(found);
        }
        self.invalid_to_nan(value)?;
        Ok(percentiles(self.evaluate(value)?, percents))
    }

    /// For each axis of a value, the range of the valid elements that are greater than `above`, if there are any.
    pub(crate) fn foreground_box(&mut self, value: &Value, above: f64) -> ValueResult<Option<Vec<Range<usize>>>> {
        let above = above as f32;
        if let Some(subject) = self.valid_elements(value)?
            && let Fact::Box(ranges) = self.fact(&subject, Question::BoxAbove(above.to_bits()))?
        {
            return Ok(ranges.map(|ranges| subject.box_in_value(&ranges, value.geometry.rank())));
        }
        let shape = value.shape();
        if shape.is_empty() {
            return Err("has no axes".into());
        }
        let mut valid = self.with_invalid_as_nan(value)?;
        let marks = mark_above(self.evaluate(&mut valid)?, above);
        let mut counts = SetCounts::new(&shape, &[], 1);
        counts.add(&vec![0; shape.len()], &shape, &marks);
        Ok(bounding_box(&counts))
    }

    /// A value with its invalid elements as NaN, if it can have facts.
    fn valid_elements(&mut self, value: &Value) -> ValueResult<Option<Subject>> {
        if !value.can_have_facts() {
            return Ok(None);
        }
        let mut valid = value.clone();
        // Without this, work that follows a cast would emit all of the value.
        if valid.pending.cast.is_some() && valid.invalid.marker.is_some() {
            self.defer_work(&mut valid);
        }
        self.invalid_to_nan(&mut valid)?;
        self.note_fields_of(&valid);
        Ok(Subject::of(&valid))
    }

    /// A copy of a value to be computed for a fact alone. The checks of its clips are left to the value itself.
    fn with_invalid_as_nan(&mut self, value: &Value) -> ValueResult<Value> {
        let mut valid = value.clone();
        valid.pending.clips.clear();
        self.invalid_to_nan(&mut valid)?;
        Ok(valid)
    }
}

/// For each axis, the range of the elements that are set, if there are any.
fn bounding_box(counts: &SetCounts) -> Option<Vec<Range<usize>>> {
    counts.planes.iter().map(|counts| occupied_range(counts)).collect()
}

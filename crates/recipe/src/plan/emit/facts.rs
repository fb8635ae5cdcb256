//! What steps ask of a whole value while they are lowered.

use std::ops::Range;

use patchlens_compute::{Isa, moments};

use super::Emitter;
use crate::plan::value::Value;
use crate::plan::value_error::ValueResult;

#[allow(dead_code)]
impl Emitter<'_> {
    /// The least of a value's valid elements that are not NaN, if it has any.
    pub(crate) fn minimum(&mut self, value: &Value) -> ValueResult<Option<f64>> {
        let mut value = value.clone();
        self.invalid_to_nan(&mut value)?;
        let range = moments(Isa::best(), self.evaluate(&mut value)?, &[&[]], &[])[0];
        Ok((range.min <= range.max).then_some(range.min.into()))
    }

    /// For each axis of a value, the range of the valid elements that are greater than `above`, if there are any.
    pub(crate) fn foreground_box(&mut self, value: &Value, above: f64) -> ValueResult<Option<Vec<Range<usize>>>> {
        let mut value = value.clone();
        self.invalid_to_nan(&mut value)?;
        self.make_float(&mut value)?;
        let shape = value.shape();
        let mut ranges: Option<Vec<Range<usize>>> = None;
        let elements = self.evaluate(&mut value)?.values::<f32>();
        for mut flat in (0..elements.len()).filter(|&flat| elements[flat] > above as f32) {
            let ranges = ranges.get_or_insert_with(|| shape.iter().map(|&len| len..0).collect());
            for (range, len) in ranges.iter_mut().zip(&shape).rev() {
                *range = range.start.min(flat % len)..range.end.max(flat % len + 1);
                flat /= len;
            }
        }
        Ok(ranges)
    }
}

//! Which values can have facts, and the one form that all the flips and transpositions of a value share.

use std::ops::Range;

use patchlens_compute::Op;
use patchlens_dataset::facts::MAX_SMALL_VOXELS;

use crate::plan::geometry::Axis;
use crate::plan::value::{Base, Value};

/// What a fact is about: a value with its axes in the order and direction of its base, and without those of length 1.
pub(super) struct Subject {
    pub(super) value: Value,
    /// For each of its axes, the one of the original value.
    pub(super) axes: Vec<OriginalAxis>,
    /// A value with the same axes. Where it is zero, the subject's elements count as NaN.
    pub(super) mask: Option<Value>,
}

#[derive(Clone, Copy)]
pub(super) struct OriginalAxis {
    /// Its position in the original value.
    pub(super) in_value: usize,
    pub(super) is_reversed: bool,
}

impl Subject {
    /// The subject of a value that [can have facts](Value::can_have_facts), unless that is a single element or none.
    pub(super) fn of(original: &Value) -> Option<Self> {
        let mut value = original.clone();
        let geometry = &mut value.geometry;
        let mut axes = Vec::new();
        for in_value in 0..geometry.rank() {
            let direction = &geometry.axes[in_value].direction;
            let is_reversed = direction.iter().find(|&&step| step != 0).is_some_and(|&step| step < 0);
            if is_reversed {
                geometry.reverse(in_value);
            }
            if geometry.len_of(in_value) != 1 {
                axes.push(OriginalAxis { in_value, is_reversed });
            }
        }
        if axes.is_empty() || geometry.shape().contains(&0) {
            return None;
        }
        let first_base_axis = |axis: &Axis| axis.direction.iter().position(|&step| step != 0);
        axes.sort_by_key(|axis| first_base_axis(&geometry.axes[axis.in_value]));
        geometry.axes = axes.iter().map(|axis| geometry.axes[axis.in_value].clone()).collect();
        Some(Self { value, axes, mask: None })
    }

    /// Restricts the subject to a mask that can have facts too, and has the axes of the original value.
    pub(super) fn restrict_to(&mut self, mask: &Value) {
        let mut mask = mask.clone();
        for axis in self.axes.iter().filter(|axis| axis.is_reversed) {
            mask.geometry.reverse(axis.in_value);
        }
        mask.geometry.axes = self.axes.iter().map(|axis| mask.geometry.axes[axis.in_value].clone()).collect();
        self.mask = Some(mask);
    }

    /// Turns a box of the subject into one of the original value, which has `rank` axes.
    pub(super) fn box_in_value(&self, ranges: &[Range<usize>], rank: usize) -> Vec<Range<usize>> {
        let mut in_value = Vec::from_iter(std::iter::repeat_n(0..1, rank));
        for (axis, (original, range)) in self.axes.iter().zip(ranges).enumerate() {
            let len = self.value.geometry.len_of(axis);
            in_value[original.in_value] =
                if original.is_reversed { len - range.end..len - range.start } else { range.clone() };
        }
        in_value
    }
}

impl Value {
    /// Whether the value is worth a survey, and is the same in every draw that gets this far in the same way.
    pub(super) fn can_have_facts(&self) -> bool {
        self.is_large_and_lazy() && self.stands_alone()
    }

    /// Whether any block of the value can be computed from the fields alone, and none of it was drawn at random.
    fn stands_alone(&self) -> bool {
        let reads_slots = self.pending.ops.iter().flatten().flat_map(Op::slots).next().is_some();
        let is_emitted = matches!(self.base, Base::Node(_));
        !self.is_drawn && !reads_slots && !is_emitted && self.sources().iter().all(Self::stands_alone)
    }

    /// Whether nothing of the value has been emitted, and a part of it costs much less than the whole.
    ///
    /// This decides how moments are summed, so it must be the same for a store and for its source.
    pub(in crate::plan) fn is_large_and_lazy(&self) -> bool {
        let spatial = self.geometry.axes.iter().filter(|axis| axis.letter != 'c');
        let has_many_voxels =
            spatial.fold(1u64, |count, axis| count.saturating_mul(axis.len as u64)) > MAX_SMALL_VOXELS;
        match &self.base {
            Base::Node(_) => false,
            Base::Unread(unread) => has_many_voxels && unread.field.is_large(),
            Base::Resampled(_) | Base::Deferred(_) => {
                self.sources().iter().any(Self::is_large_and_lazy) || (has_many_voxels && self.is_made_from_arrays())
            }
        }
    }

    /// Whether the value comes from unread fields that are no image files, which would be decoded anew for each block.
    fn is_made_from_arrays(&self) -> bool {
        match &self.base {
            Base::Node(_) => false,
            Base::Unread(unread) => !unread.field.is_decoded_whole(),
            Base::Resampled(_) | Base::Deferred(_) => self.sources().iter().all(Self::is_made_from_arrays),
        }
    }
}

//! Finding the nth labelled voxel of a value, from counts of its labels and a read of one short segment.

use std::sync::Arc;

use patchlens_compute::find_set;
use patchlens_dataset::facts::{AxisWalk, LabelCounts};
use patchlens_formats::Fold;

use super::stored;
use super::subject::Subject;
use super::survey::{Fact, Question};
use crate::Error;
use crate::plan::emit::Emitter;
use crate::plan::value::{Base, Value};
use crate::plan::value_error::{ValueError, ValueResult};

/// The counts of a value's labels.
pub(super) struct CountedLabels {
    pub(super) counts: Arc<LabelCounts>,
    /// One for each axis of the counts, in the value's order.
    pub(super) axes: Vec<CountedAxis>,
}

/// How one of a value's axes runs along one of the counts' axes.
pub(super) struct CountedAxis {
    /// Its position in the value, channels included.
    pub(super) in_value: usize,
    pub(super) walk: AxisWalk,
    /// The counts' index of the value's index 0.
    origin: i64,
}

impl CountedAxis {
    pub(super) fn new(in_value: usize, in_counts: usize, is_reversed: bool, origin: i64) -> Self {
        Self { in_value, walk: AxisWalk { axis: in_counts, is_reversed }, origin }
    }

    pub(super) fn index_in_value(&self, index_in_counts: u64) -> i64 {
        let distance = index_in_counts as i64 - self.origin;
        if self.walk.is_reversed { -distance } else { distance }
    }
}

impl Emitter<'_> {
    /// Chooses a voxel that has a class, and returns its index. The labels lose their channels, and so does the index.
    ///
    /// `pick` is given the number of such voxels, and says which to take, counting from 0 in the value's own order. If
    /// there are none, it is not called.
    pub(crate) fn pick_labelled_voxel(
        &mut self,
        labels: &mut Value,
        pick: impl FnOnce(usize) -> usize,
    ) -> ValueResult<Option<Vec<usize>>> {
        labels.drop_background();
        let mut counted = stored::label_counts(labels).map_err(|error| self.fault_of_sample(error))?;
        if let Some(channel_axis) = labels.geometry.axis('c') {
            self.fold(labels, channel_axis, Fold::Any)?;
            for axis in counted.iter_mut().flat_map(|counted| &mut counted.axes) {
                axis.in_value -= usize::from(axis.in_value > channel_axis);
            }
        }
        // If the fold had to be emitted, all of the labels will be read anyway.
        if matches!(labels.base, Base::Node(_)) {
            counted = None;
        } else if counted.is_none() {
            counted = self.surveyed_label_counts(labels)?;
        }
        let Some(counted) = counted else { return self.pick_in_whole(labels.clone(), pick) };

        self.note_fields_of(labels);
        match counted.counts.total() {
            0 => Ok(None),
            total => self.find_labelled_voxel(labels, &counted, pick(total as usize) as u64).map(Some),
        }
    }

    fn pick_in_whole(
        &mut self,
        mut labels: Value,
        pick: impl FnOnce(usize) -> usize,
    ) -> ValueResult<Option<Vec<usize>>> {
        let node = self.foreground(&mut labels)?;
        Ok(find_set(self.evaluate_node(node)?, &labels.shape(), pick))
    }

    fn surveyed_label_counts(&mut self, labels: &Value) -> ValueResult<Option<CountedLabels>> {
        let Some(subject) = Subject::of(labels).filter(|_| labels.can_have_facts()) else { return Ok(None) };
        let shape = subject.value.shape();
        let mut axes = Vec::new();
        for (in_counts, original) in subject.axes.iter().enumerate() {
            let origin = if original.is_reversed { shape[in_counts] as i64 - 1 } else { 0 };
            axes.push(CountedAxis::new(original.in_value, in_counts, original.is_reversed, origin));
        }
        axes.sort_by_key(|axis| axis.in_value);
        let axis = axes[axes.len() - 1].walk.axis;
        let Some(segment_len) = LabelCounts::segment_len(&shape, &[axis]) else { return Ok(None) };
        match self.fact(&subject, Question::LabelCounts { axis, segment_len })? {
            Fact::LabelCounts(counts) => Ok(Some(CountedLabels { counts, axes })),
            _ => Ok(None),
        }
    }

    /// The index of the labelled voxel that has `number` others before it.
    fn find_labelled_voxel(&mut self, labels: &Value, counted: &CountedLabels, number: u64) -> ValueResult<Vec<usize>> {
        let mismatch =
            "does not match the counts of its labels; if it is in a store, that is damaged, so pack it again";
        let order: Vec<AxisWalk> = counted.axes.iter().map(|axis| axis.walk).collect();
        let located = counted.counts.locate(&order, number).map_err(|error| self.fault_of_sample(error))?;
        let segment = located.ok_or(mismatch)?;

        let mut part = labels.clone();
        let mut start = vec![0; labels.geometry.rank()];
        for axis in &counted.axes {
            let range = &segment.ranges[axis.walk.axis];
            let last_index = labels.geometry.len_of(axis.in_value) as i64 - 1;
            let ends = [range.start, range.end - 1].map(|end| axis.index_in_value(end).clamp(0, last_index));
            start[axis.in_value] = ends[0].min(ends[1]) as usize;
            part.geometry.narrow(axis.in_value, ends[0].min(ends[1]), ends[0].abs_diff(ends[1]) as usize + 1);
        }
        let pick = |count: usize| if count as u64 == segment.count { segment.earlier as usize } else { count };
        let within = self.holding_inflated_files(|emitter| emitter.pick_in_whole(part, pick))?.ok_or(mismatch)?;
        Ok(start.iter().zip(within).map(|(start, within)| start + within).collect())
    }

    pub(super) fn fault_of_sample(&self, error: patchlens_formats::Error) -> ValueError {
        Error::of_sample(self.context.sample_id, error.into()).into()
    }
}

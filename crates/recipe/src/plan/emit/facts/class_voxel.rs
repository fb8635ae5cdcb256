//! Finding the nth voxel of one class of a value, from the counts of its classes in each cell and a read of one cell.
//!
//! A class's voxels are numbered cell by cell, and both the cells and the voxels of each go in the value's own order.
//! So the voxel depends only on the value's elements, and not on whether or in which orientation it was surveyed.

use std::sync::Arc;

use patchlens_compute::parts::{CellCount, Cells, ClassCells, ClassCoding, ClassCounts, Classifier};
use patchlens_compute::strided::Layout;

use super::subject::{OriginalAxis, Subject};
use super::survey::{Fact, Question};
use crate::plan::emit::Emitter;
use crate::plan::value::Value;
use crate::plan::value_error::ValueResult;

const TOO_MANY_CLASSES: &str = "has too many ids, in too many places, to count each; merge them with `remap` or \
                                `encode_labels`, or leave out `balance` and `class_weights`";

/// Labels whose classes have been counted.
pub(crate) struct CountedClasses {
    /// The labels, with any channels of classes last.
    pub(crate) labels: Value,
    /// The classes that occur, in the order of their ids.
    pub(crate) classes: Arc<[ClassCells]>,
    classifier: Classifier,
    /// The cells of `labels`.
    cells: Cells,
    /// For each axis of the cells that were counted, the one of `labels`.
    counted_axes: Vec<OriginalAxis>,
}

/// Where one voxel of a class lies.
struct VoxelInCell {
    /// The cell, and how many voxels of the class it has.
    cell: CellCount,
    /// How many of those come before the voxel.
    earlier: usize,
}

impl Emitter<'_> {
    /// Counts the classes of labels that hold ids, or have a channel for each class, and have no empty axis.
    pub(crate) fn count_classes(&mut self, mut labels: Value) -> ValueResult<CountedClasses> {
        let mut coding = ClassCoding::Ids;
        let mut voxel_shape = labels.shape();
        if let Some(axis) = labels.class_axis() {
            labels.drop_alpha();
            coding = ClassCoding::Channels { count: labels.geometry.len_of(axis), first_id: labels.labels.first_class };
            labels.geometry.move_axis_last(axis);
            voxel_shape.remove(axis);
        }
        let classifier = classifier_of(&labels, coding);
        let cells = Cells::of(&voxel_shape);

        if let Some(subject) = subject_with_channels_last(&labels, voxel_shape.len())
            && let Fact::Classes(classes) = self.fact(&subject, Question::Classes(coding))?
        {
            self.note_fields_of(&labels);
            let classes = classes.ok_or(TOO_MANY_CLASSES)?;
            let counted_axes = subject.axes.into_iter().filter(|axis| axis.in_value < voxel_shape.len()).collect();
            return Ok(CountedClasses { labels, classes, classifier, cells, counted_axes });
        }
        let mut counts = ClassCounts::new(&voxel_shape, classifier);
        counts.add(&vec![0; voxel_shape.len()], &voxel_shape, self.evaluate(&mut labels)?);
        let classes = counts.classes().ok_or(TOO_MANY_CLASSES)?.into();
        let counted_axes =
            (0..voxel_shape.len()).map(|in_value| OriginalAxis { in_value, is_reversed: false }).collect();
        Ok(CountedClasses { labels, classes, classifier, cells, counted_axes })
    }

    /// The index of the voxel of `class` that has `number` others before it, along each axis but that of the classes.
    pub(crate) fn find_voxel_of_class(
        &mut self,
        counted: &CountedClasses,
        class: &ClassCells,
        number: u64,
    ) -> ValueResult<Vec<usize>> {
        let mismatch = "does not match the counts of its classes";
        let VoxelInCell { cell, earlier } = counted.locate(class, number).ok_or(mismatch)?;
        let ranges = counted.cells.ranges(cell.cell as usize);
        let mut part = counted.labels.clone();
        for (axis, range) in ranges.iter().enumerate() {
            part.geometry.narrow(axis, range.start as i64, range.len());
        }
        let found = self.holding_inflated_files(|emitter| {
            let elements = emitter.evaluate(&mut part);
            elements.map(|elements| counted.classifier.find(elements, class.id, earlier, cell.count as usize))
        });
        let mut in_cell = found?.ok_or(mismatch)?;

        let mut index = vec![0; ranges.len()];
        for (along_axis, range) in index.iter_mut().zip(&ranges).rev() {
            *along_axis = range.start + in_cell % range.len();
            in_cell /= range.len();
        }
        Ok(index)
    }
}

impl CountedClasses {
    /// The cell of the labels that holds the voxel of `class` with `number` others before it.
    fn locate(&self, class: &ClassCells, mut number: u64) -> Option<VoxelInCell> {
        let strides = Layout::row_major(self.cells.grid_shape()).strides;
        let renumbered = |counted: &CellCount| CellCount { cell: self.own_number(counted.cell, &strides), ..*counted };
        let mut cells: Vec<CellCount> = class.cells.iter().map(renumbered).collect();
        cells.sort_unstable_by_key(|cell| cell.cell);
        for cell in cells {
            match number.checked_sub(cell.count.into()) {
                Some(rest) => number = rest,
                None => return Some(VoxelInCell { cell, earlier: number as usize }),
            }
        }
        None
    }

    /// Turns the number that a cell had when it was counted into its number in the labels, whose cells have `strides`.
    fn own_number(&self, counted_number: u32, strides: &[usize]) -> u32 {
        let mut rest = counted_number as usize;
        let mut number = 0;
        for axis in self.counted_axes.iter().rev() {
            let count = self.cells.grid_shape()[axis.in_value];
            let position = if axis.is_reversed { count - 1 - rest % count } else { rest % count };
            number += position * strides[axis.in_value];
            rest /= count;
        }
        number as u32
    }
}

pub(super) fn classifier_of(labels: &Value, coding: ClassCoding) -> Classifier {
    let marker = labels.invalid.marker.filter(|_| !labels.invalid.are_nan);
    Classifier { coding, invalid: marker.map(|marker| marker as f32) }
}

/// The subject of labels whose first `voxel_rank` axes are those of their voxels, if they can have facts. Any channels
/// stay last, and keep their direction, on which their ids depend.
fn subject_with_channels_last(labels: &Value, voxel_rank: usize) -> Option<Subject> {
    let mut subject = Subject::of(labels).filter(|_| labels.can_have_facts())?;
    if let Some(channel_axis) = subject.axes.iter().position(|axis| axis.in_value == voxel_rank) {
        if std::mem::take(&mut subject.axes[channel_axis].is_reversed) {
            subject.value.geometry.reverse(channel_axis);
        }
        subject.value.geometry.move_axis_last(channel_axis);
        subject.axes[channel_axis..].rotate_left(1);
    }
    (subject.axes[0].in_value < voxel_rank).then_some(subject)
}

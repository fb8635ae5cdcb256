//! Counting the voxels of every class of some labels at once, in each of their [`Cells`].
//!
//! A count is kept only where a class occurs in a cell, so many classes take little more memory than one.

use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;

use super::cells::Cells;
use crate::dtype::Element;
use crate::select::unravel;
use crate::strided::Layout;
use crate::tensor::Tensor;
use crate::with_element;

/// The most counts that are kept. They suffice for 128 classes that each occur in every cell.
const MAX_COUNTS: usize = 1 << 21;

/// How the elements of labels say which classes a voxel has. The background is the class with id 0.
#[derive(Clone, Copy, Hash)]
pub enum ClassCoding {
    /// A voxel is one element, which is its id.
    Ids,
    /// A voxel is `count` consecutive elements, and has the class of each that is not zero. If `first_id` is 1, the
    /// background has no channel, and is where they are all zero.
    Channels { count: usize, first_id: usize },
}

/// Tells the classes of voxels from their elements.
#[derive(Clone, Copy)]
pub struct Classifier {
    pub coding: ClassCoding,
    /// An element that equals this stands for no class, not even the background. Nor does NaN.
    pub invalid: Option<f32>,
}

/// How many voxels of one class lie in one cell.
#[derive(Clone, Copy)]
pub struct CellCount {
    pub cell: u32,
    pub count: u32,
}

/// Where the voxels of one class lie.
pub struct ClassCells {
    pub id: i64,
    /// The cells that have any, in the order of their numbers.
    pub cells: Vec<CellCount>,
}

/// The counts of the parts that have been added so far.
pub struct ClassCounts {
    classifier: Classifier,
    cells: Cells,
    counts: BTreeMap<ClassInCell, u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ClassInCell {
    id: i64,
    cell: u32,
}

/// Some voxels of one class.
#[derive(Clone, Copy)]
struct ClassVoxels {
    id: i64,
    count: u32,
}

/// The rows that a cell has within a part of the labels. All is in voxels.
struct CellRows {
    cell: u32,
    starts: Vec<usize>,
    len: usize,
}

impl Classifier {
    /// The index in `labels` of the voxel of class `id` that has `number` others before it. It is `None` unless the
    /// class has exactly `expected_count` voxels there.
    pub fn find(self, labels: &Tensor, id: i64, number: usize, expected_count: usize) -> Option<usize> {
        let indices: Vec<usize> = with_element!(labels.dtype(), T => {
            let voxels = labels.values::<T>().chunks_exact(self.voxel_len()).enumerate();
            voxels.filter(|(_, voxel)| self.has_class(voxel, id)).map(|(index, _)| index).collect()
        });
        indices.get(number).copied().filter(|_| indices.len() == expected_count)
    }

    fn voxel_len(self) -> usize {
        match self.coding {
            ClassCoding::Ids => 1,
            ClassCoding::Channels { count, .. } => count,
        }
    }

    fn is_valid<T: Element>(self, element: T) -> bool {
        let number = element.to_f32();
        !number.is_nan() && Some(number) != self.invalid
    }

    fn is_set<T: Element>(self, element: T) -> bool {
        element.to_f32() != 0.0 && self.is_valid(element)
    }

    fn has_class<T: Element>(self, voxel: &[T], id: i64) -> bool {
        match self.coding {
            ClassCoding::Ids => voxel[0].to_id() == id && self.is_valid(voxel[0]),
            ClassCoding::Channels { first_id, .. } => match (id as usize).checked_sub(first_id) {
                Some(channel) => self.is_set(voxel[channel]),
                None => voxel.iter().all(|element| element.to_f32() == 0.0),
            },
        }
    }

    /// The voxels of each class in some rows of `elements`. A class may be listed several times, or with no voxel.
    fn count<T: Element>(self, elements: &[T], rows: &CellRows) -> Vec<ClassVoxels> {
        let voxel_len = self.voxel_len();
        let rows = rows.starts.iter().map(|start| &elements[start * voxel_len..][..rows.len * voxel_len]);
        match self.coding {
            ClassCoding::Ids => self.count_ids(rows),
            ClassCoding::Channels { count, first_id } => self.count_channels(rows, count, first_id),
        }
    }

    fn count_ids<'a, T: Element>(self, rows: impl Iterator<Item = &'a [T]>) -> Vec<ClassVoxels> {
        let mut runs: Vec<ClassVoxels> = Vec::new();
        let mut add_run = |run: &[T]| {
            if !self.is_valid(run[0]) {
                return;
            }
            let id = run[0].to_id();
            match runs.last_mut() {
                Some(last) if last.id == id => last.count += run.len() as u32,
                _ => runs.push(ClassVoxels { id, count: run.len() as u32 }),
            }
        };
        for row in rows {
            // Most rows have one id, which a loop without a branch finds quickly.
            if row.iter().map(|&element| u32::from(element != row[0])).sum::<u32>() == 0 {
                add_run(row);
            } else {
                row.chunk_by(|one, next| one == next).for_each(&mut add_run);
            }
        }
        runs
    }

    fn count_channels<'a, T: Element>(
        self,
        rows: impl Iterator<Item = &'a [T]>,
        channels: usize,
        first_id: usize,
    ) -> Vec<ClassVoxels> {
        let mut counts = vec![0; first_id + channels];
        for voxel in rows.flat_map(|row| row.chunks_exact(channels)) {
            if voxel.iter().all(|element| element.to_f32() == 0.0) {
                counts[0] += u32::from(first_id > 0);
                continue;
            }
            for (count, &element) in counts[first_id..].iter_mut().zip(voxel) {
                *count += u32::from(self.is_set(element));
            }
        }
        (0..).zip(counts).map(|(id, count)| ClassVoxels { id, count }).collect()
    }
}

impl ClassCounts {
    /// Starts to count labels whose voxels have this `shape`, with at least one axis and no empty one.
    pub fn new(shape: &[usize], classifier: Classifier) -> Self {
        Self { classifier, cells: Cells::of(shape), counts: BTreeMap::new() }
    }

    /// Adds `part`, which is the box of `shape` at `start`. Any channels are a further, last axis of it, and are ignored
    /// if `start` and `shape` list them.
    pub fn add(&mut self, start: &[usize], shape: &[usize], part: &Tensor) {
        let rank = self.cells.grid_shape().len();
        let start = &start[..rank];
        let shape = &shape[..rank];
        let first_position = |axis: usize| self.cells.position_along(axis, start[axis]);
        let last_position = |axis: usize| self.cells.position_along(axis, start[axis] + shape[axis] - 1);
        let first_positions: Vec<usize> = (0..rank).map(first_position).collect();
        let spans: Vec<usize> = (0..rank).map(|axis| last_position(axis) + 1 - first_positions[axis]).collect();

        for number in 0..spans.iter().product() {
            if self.counts.len() > MAX_COUNTS {
                return;
            }
            let offsets = unravel(number, &spans);
            let positions: Vec<usize> =
                first_positions.iter().zip(offsets).map(|(first, offset)| first + offset).collect();
            let rows = self.rows_of_cell(&positions, start, shape);
            let mut found = with_element!(part.dtype(), T => self.classifier.count(part.values::<T>(), &rows));
            found.sort_unstable_by_key(|voxels| voxels.id);
            for class in found.chunk_by(|one, next| one.id == next.id) {
                let count: u32 = class.iter().map(|voxels| voxels.count).sum();
                if count > 0 {
                    *self.counts.entry(ClassInCell { id: class[0].id, cell: rows.cell }).or_default() += count;
                }
            }
        }
    }

    /// The rows that the cell at `positions` has within the box of `shape` at `start`.
    fn rows_of_cell(&self, positions: &[usize], start: &[usize], shape: &[usize]) -> CellRows {
        let strides = Layout::row_major(shape).strides;
        let mut rows = CellRows { cell: 0, starts: vec![0], len: 0 };
        for (axis, &position) in positions.iter().enumerate() {
            rows.cell = rows.cell * self.cells.grid_shape()[axis] as u32 + position as u32;
            let range = self.cells.range_along(axis, position);
            let first = range.start.saturating_sub(start[axis]);
            let mut end = shape[axis].min(range.end - start[axis]);
            if axis + 1 == positions.len() {
                rows.len = end - first;
                end = first + 1;
            }
            let stride = strides[axis];
            let starts_from = |&outer: &usize| (first..end).map(move |index| outer + index * stride);
            rows.starts = rows.starts.iter().flat_map(starts_from).collect();
        }
        rows
    }

    /// The classes that occur, in the order of their ids. It is `None` if they were too many to count.
    pub fn classes(&self) -> Option<Vec<ClassCells>> {
        if self.counts.len() > MAX_COUNTS {
            return None;
        }
        let mut classes: Vec<ClassCells> = Vec::new();
        for (&ClassInCell { id, cell }, &count) in &self.counts {
            match classes.last_mut() {
                Some(last) if last.id == id => last.cells.push(CellCount { cell, count }),
                _ => classes.push(ClassCells { id, cells: vec![CellCount { cell, count }] }),
            }
        }
        classes.iter_mut().for_each(|class| class.cells.shrink_to_fit());
        Some(classes)
    }

    /// About how much memory the counts take.
    pub fn size_bytes(&self) -> usize {
        // The nodes of the map may be half empty.
        2 * self.counts.len() * (size_of::<ClassInCell>() + size_of::<u32>())
    }
}

impl ClassCells {
    /// How many voxels have the class.
    pub fn total(&self) -> u64 {
        self.cells.iter().map(|cell| u64::from(cell.count)).sum()
    }

    /// About how much memory the counts take.
    pub fn size_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.cells[..])
    }
}

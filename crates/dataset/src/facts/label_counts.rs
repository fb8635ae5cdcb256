//! Where the labelled voxels of an array lie, so that the nth of them is found without reading the array.
//!
//! There is a count for each *plane*, the voxels that share an index along one axis, and for each *segment*, a run of
//! about a chunk's length along one axis. They lead to the segment that holds the voxel, in any order and direction of
//! the axes. Nothing here knows what counts as labelled, so one class can be counted as well as all of them.

use std::ops::Range;
use std::sync::Arc;

use patchlens_compute::Fresh;
use patchlens_compute::parts::{SegmentCounts, SetCounts};
use patchlens_formats::{Array, ArrayRead, InMemory, Region, Result, Selection, read_region};

/// The length of a segment is the first of these at which the counts along one axis stay within [`TABLE_BYTES`].
const SEGMENT_LENS: [u8; 3] = [32, 64, 128];
const TABLE_BYTES: u64 = 8 << 20;

/// An array whose counts would exceed this even with the longest segments is not counted.
const MAX_TABLE_BYTES: u64 = 64 << 20;

/// The counts of one array's labelled voxels.
pub struct LabelCounts {
    /// For each axis, the count of each plane.
    pub planes: Vec<Vec<u64>>,
    pub tables: Vec<SegmentTable>,
}

/// The counts of the segments along one axis.
#[derive(Clone)]
pub struct SegmentTable {
    pub axis: usize,
    pub segment_len: u8,
    /// Uint8, with the axes of the labels, of which `axis` counts segments. It covers every segment that has a label.
    pub counts: Arc<dyn Array>,
    /// The index of the first of `counts`.
    pub origin: Vec<u64>,
}

/// One axis of the order in which voxels are numbered.
#[derive(Clone, Copy)]
pub struct AxisWalk {
    pub axis: usize,
    pub is_reversed: bool,
}

/// The segment that holds a labelled voxel.
pub struct LabelledSegment {
    /// Its range along each axis.
    pub ranges: Vec<Range<u64>>,
    /// How many labelled voxels it has.
    pub count: u64,
    /// How many of them come before the one that is wanted.
    pub earlier: u64,
}

/// The range from the first count that is not zero to the last, if there is one.
pub fn occupied_range(counts: &[u64]) -> Option<Range<usize>> {
    Some(counts.iter().position(|&count| count > 0)?..counts.iter().rposition(|&count| count > 0)? + 1)
}

impl LabelCounts {
    /// The length of the segments along `axes` of an array of `shape`, unless it is too large to be counted.
    pub fn segment_len(shape: &[usize], axes: &[usize]) -> Option<u8> {
        let largest_table = |len: u8| {
            let tables = axes.iter().map(|&axis| SegmentCounts::shape(shape, axis, len));
            tables.map(|table| table.iter().fold(1u64, |size, &len| size.saturating_mul(len as u64))).max().unwrap_or(0)
        };
        let [.., longest] = SEGMENT_LENS;
        let len = SEGMENT_LENS.into_iter().find(|&len| largest_table(len) <= TABLE_BYTES).unwrap_or(longest);
        (largest_table(len) <= MAX_TABLE_BYTES).then_some(len)
    }

    /// Keeps finished counts in memory, without the empty segments around the labels.
    pub fn in_memory(counts: SetCounts) -> Result<Self> {
        let mut kept = Self { planes: counts.planes, tables: Vec::new() };
        for SegmentCounts { axis, len, counts } in counts.segments {
            let Some(occupied) = kept.occupied_segments(axis, len) else { continue };
            let counts = Arc::new(InMemory::from(read_region(&InMemory::from(counts), &occupied)?));
            kept.tables.push(SegmentTable { axis, segment_len: len, counts, origin: occupied.start });
        }
        Ok(kept)
    }

    /// How much memory the counts take, if they are in memory.
    pub fn size_bytes(&self) -> usize {
        let planes: usize = self.planes.iter().map(|counts| size_of_val(&counts[..])).sum();
        planes + self.tables.iter().map(|table| table.counts.info().size_bytes() as usize).sum::<usize>()
    }

    /// How many voxels are labelled.
    pub fn total(&self) -> u64 {
        self.planes[0].iter().copied().fold(0, u64::saturating_add)
    }

    /// The box of the segments along `axis` that holds every label, if there is any.
    fn occupied_segments(&self, axis: usize, segment_len: u8) -> Option<Region> {
        let ranges: Vec<Range<usize>> =
            self.planes.iter().map(|counts| occupied_range(counts)).collect::<Option<_>>()?;
        let voxels = Region {
            start: ranges.iter().map(|range| range.start as u64).collect(),
            shape: ranges.iter().map(|range| range.len() as u64).collect(),
        };
        let mut segment_shape = vec![1; ranges.len()];
        segment_shape[axis] = segment_len.into();
        Some(voxels.cells(&segment_shape))
    }

    /// Finds the labelled voxel that has `number` others before it, where `order` lists every axis and the last varies
    /// fastest. It is `None` if the counts have no such voxel, or no table along that last axis.
    pub fn locate(&self, order: &[AxisWalk], mut number: u64) -> Result<Option<LabelledSegment>> {
        let [slower @ .., fastest] = order else { return Ok(None) };
        let Some(table) = self.tables.iter().find(|table| table.axis == fastest.axis) else { return Ok(None) };
        let Some(mut region) = self.occupied_segments(table.axis, table.segment_len) else { return Ok(None) };
        // The counts of the planes spare reading more than one plane of the table.
        if let Some(slowest) = slower.first() {
            let counts = self.planes[slowest.axis].iter().copied();
            let Some(plane) = slowest.find(counts, &mut number) else { return Ok(None) };
            region.start[slowest.axis] = plane as u64;
            region.shape[slowest.axis] = 1;
        }

        let selection = Selection {
            origin: region
                .start
                .iter()
                .zip(&table.origin)
                .map(|(&start, &origin)| start as i64 - origin as i64)
                .collect(),
            order: order.iter().map(|walk| walk.axis).collect(),
            ..Selection::of(&region)
        };
        let plane = ArrayRead::plan(&*table.counts, &selection)?.load(&Fresh)?;
        let mut counts = plane.bytes();
        for walk in order {
            let part_len = counts.len() / region.shape[walk.axis] as usize;
            let sums = counts.chunks_exact(part_len).map(|part| part.iter().map(|&count| u64::from(count)).sum());
            let Some(index) = walk.find(sums, &mut number) else { return Ok(None) };
            counts = &counts[index * part_len..][..part_len];
            region.start[walk.axis] += index as u64;
        }

        let mut ranges: Vec<Range<u64>> = region.start.iter().map(|&index| index..index + 1).collect();
        let segment_len = u64::from(table.segment_len);
        let start = region.start[table.axis] * segment_len;
        ranges[table.axis] = start..start + segment_len;
        Ok(Some(LabelledSegment { ranges, count: counts[0].into(), earlier: number }))
    }
}

impl AxisWalk {
    /// The index of the count that takes in the voxel with `number`, which becomes its number within that count.
    fn find(self, counts: impl DoubleEndedIterator<Item = u64> + ExactSizeIterator, number: &mut u64) -> Option<usize> {
        let mut counts = counts.enumerate();
        loop {
            let (index, count) = if self.is_reversed { counts.next_back() } else { counts.next() }?;
            if *number < count {
                return Some(index);
            }
            *number -= count;
        }
    }
}

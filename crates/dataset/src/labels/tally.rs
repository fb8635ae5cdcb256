//! Counting the classes of labels, and what is wrong with their values.

use std::collections::BTreeMap;

use patchlens_compute::{DType, Element, Tensor, with_element};
use patchlens_formats::{ArrayInfo, Region, read_region};

use super::conformity::{LabelFlaws, ValueRule};
use super::encoding::LabelEncoding;
use super::pixels::for_each_run;
use crate::Field;

/// At most this many distinct ids are counted. An instance segmentation may have more, and the highest ids are then
/// left out of the counts.
const MAX_CLASSES: usize = 1 << 16;

/// Labels with more ids than this are taken for intensities if most of their runs are specks.
const MANY_IDS: usize = 16;

/// A mask of 0 and 255 that was resized smoothly may have few values. It has at least this many, and a third of its
/// runs are specks.
const MIN_BLURRED_IDS: usize = 5;

/// [`LabelTally::scan`] reads blocks of about this size, unless the chunks are larger.
const BLOCK_BYTES: u64 = 16 << 20;

/// An accumulator for the statistics of labels. The parts of a field are tallied separately, and then merged.
///
/// A *run* is consecutive voxels with one id other than 0. A *speck* is a run of one voxel whose two neighbours differ
/// from each other. Objects make few specks, whereas intensities and blurred edges are mostly specks.
#[derive(Default)]
pub struct LabelTally {
    /// The number of voxels of each id.
    classes: BTreeMap<i64, u64>,
    fractional: u64,
    misfits: u64,
    runs: u64,
    specks: u64,
}

impl LabelTally {
    /// Reads and tallies all of a field, in blocks that have every channel.
    pub fn scan(field: &Field) -> patchlens_formats::Result<Self> {
        let mut tally = Self::default();
        for block in Region::whole(&field.info().shape).split(&block_shape(field)) {
            tally.merge(Self::of_part(field, &block.start, &read_region(field.array(), &block)?));
        }
        Ok(tally)
    }

    /// Tallies `values`, which are the box of `field` that starts at `start`. The box must have every channel if the
    /// field [needs whole pixels](Field::needs_whole_pixels).
    pub(crate) fn of_part(field: &Field, start: &[u64], values: &Tensor) -> Self {
        let rule = ValueRule::of(field);
        let mut tally = match field.one_hot_axis() {
            Some(class_axis) => Self::of_channels(field, values, class_axis, start[class_axis]),
            None if field.needs_whole_pixels() => {
                Self::of_ids(DType::Int64, bytemuck::cast_slice(&field.ids_of_pixels(values)))
            }
            None if field.encoding() == Some(LabelEncoding::Packed) => return Self::default(),
            None => Self::of_ids(values.dtype(), values.bytes()),
        };
        tally.fractional = rule.count_fractional(values.dtype(), values.bytes());
        tally.misfits = field.count_misfits(values, field.geometry.axis('c'));
        tally
    }

    /// Tallies a chunk of labels that do not need whole pixels. Without a `channel`, the bytes are ids. With one, they
    /// are all from that channel of one-hot labels.
    pub fn of_chunk(dtype: DType, bytes: &[u8], channel: Option<u64>, rule: ValueRule) -> Self {
        let mut tally = match channel {
            Some(channel) => Self::of_channel(dtype, bytes, channel),
            None => Self::of_ids(dtype, bytes),
        };
        tally.fractional = rule.count_fractional(dtype, bytes);
        tally.misfits = rule.count_misfits(dtype, bytes);
        tally
    }

    /// Tallies elements that are ids.
    pub fn of_ids(dtype: DType, bytes: &[u8]) -> Self {
        let mut tally = Self::default();
        let mut previous = 0;
        let mut current = 0;
        let mut len = 0;
        let mut start_run = |next: i64, len: u64| {
            if current != 0 {
                tally.add_voxels(current, len);
                tally.runs += 1;
                tally.specks += u64::from(len == 1 && previous != next);
            }
            previous = std::mem::replace(&mut current, next);
        };
        with_element!(dtype, T => {
            // Neighbours mostly have the same value, so an id is only worked out where the value changes.
            let mut last_value = <T as Element>::from_f32(0.0);
            let mut last_id = 0;
            for value in bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>) {
                if value != last_value {
                    last_value = value;
                    if value.to_id() != last_id {
                        last_id = value.to_id();
                        start_run(last_id, std::mem::take(&mut len));
                    }
                }
                len += 1;
            }
        });
        start_run(0, len);
        tally
    }

    fn of_channel(dtype: DType, bytes: &[u8], channel: u64) -> Self {
        let voxels = with_element!(dtype, T => {
            let values = bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>);
            values.filter(|value| value.to_id() != 0).count()
        });
        let mut tally = Self::default();
        tally.add_voxels(channel as i64 + 1, voxels as u64);
        tally
    }

    /// Tallies a box of one-hot labels, which starts at `first_channel` along `class_axis`.
    fn of_channels(field: &Field, values: &Tensor, class_axis: usize, first_channel: u64) -> Self {
        let mut voxels_by_channel = vec![0; values.shape()[class_axis]];
        for_each_run(values, Some(class_axis), &mut |pixel, len| {
            for (voxels, value) in voxels_by_channel.iter_mut().zip(pixel) {
                if value.to_id() != 0 {
                    *voxels += len as u64;
                }
            }
        });
        let mut tally = Self::default();
        for (channel, voxels) in (first_channel..field.channels_without_alpha()).zip(voxels_by_channel) {
            tally.add_voxels(channel as i64 + 1, voxels);
        }
        tally
    }

    fn add_voxels(&mut self, id: i64, voxels: u64) {
        if voxels > 0 {
            *self.classes.entry(id).or_default() += voxels;
            if self.classes.len() > MAX_CLASSES {
                self.classes.pop_last();
            }
        }
    }

    /// Adds the tally of another part of the same field.
    pub(crate) fn merge(&mut self, other: Self) {
        for (id, voxels) in other.classes {
            self.add_voxels(id, voxels);
        }
        self.fractional += other.fractional;
        self.misfits += other.misfits;
        self.runs += other.runs;
        self.specks += other.specks;
    }

    /// Each id other than 0, in ascending order, with its number of voxels.
    pub fn classes(&self) -> Vec<(i64, u64)> {
        self.classes.iter().map(|(&id, &voxels)| (id, voxels)).collect()
    }

    pub(crate) fn flaws(&self) -> LabelFlaws {
        let is_rough = if self.classes.len() > MANY_IDS {
            2 * self.specks > self.runs
        } else {
            let ends_at_white = self.classes.keys().next_back() == Some(&255);
            ends_at_white && self.classes.len() >= MIN_BLURRED_IDS && 3 * self.specks > self.runs
        };
        LabelFlaws { fractional: self.fractional, misfits: self.misfits, is_rough }
    }
}

/// A whole number of the smallest boxes that are worth reading, with every channel.
fn block_shape(field: &Field) -> Vec<u64> {
    let ArrayInfo { shape, dtype, .. } = field.info();
    let mut block = ArrayInfo::unchunked(field.array().disk_layout().grain, *dtype);
    if let Some(axis) = field.geometry.axis('c') {
        block.shape[axis] = shape[axis];
    }
    for len in &mut block.shape {
        *len = (*len).max(1);
    }
    for (axis, len) in shape.iter().enumerate().rev() {
        let repeats_in_field = len.div_ceil(block.shape[axis]).max(1);
        block.shape[axis] *= (BLOCK_BYTES / block.size_bytes()).clamp(1, repeats_in_field);
    }
    block.shape
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_counted_without_the_background() {
        assert_eq!(LabelTally::of_ids(DType::Uint8, &[2, 2, 0, 7, 2, 0, 0, 7]).classes(), [(2, 3), (7, 2)]);
        let scaled = [0.003f32, 0.9961, 1.0, 1.992];
        assert_eq!(LabelTally::of_ids(DType::Float32, bytemuck::cast_slice(&scaled)).classes(), [(1, 2), (2, 1)]);
    }

    #[test]
    fn a_channel_of_one_hot_labels_is_the_next_id() {
        assert_eq!(LabelTally::of_channel(DType::Uint8, &[1, 0, 1, 1], 4).classes(), [(5, 3)]);
    }

    #[test]
    fn a_ramp_is_rough_and_many_objects_are_not() {
        let is_rough = |ids: Vec<u8>| LabelTally::of_ids(DType::Uint8, &ids).flaws().is_rough;
        assert!(is_rough((0..100).collect()));
        assert!(!is_rough((0..100).flat_map(|id| [id; 3]).collect()));
        assert!(!is_rough((0..100).flat_map(|id| [id, 0]).collect()));
    }
}

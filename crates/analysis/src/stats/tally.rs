//! Reads one field of some samples, and keeps what its statistics need.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use patchlens_compute::Fresh;
use patchlens_dataset::labels::ClassRun;
use patchlens_dataset::{Field, Role};
use patchlens_formats::{ArrayRead, Region, Result};

use super::histogram::Histogram;
use super::moments::Moments;
use crate::slabs::{shape_xyz, slabs, time_points};
use crate::{MAX_CLASSES, too_many_classes};

/// This many values are converted at once, so that they stay in the cache.
const BLOCK_LEN: usize = 8192;

/// The labels that say which voxels of a sample are its foreground.
#[derive(Clone, Copy)]
pub(super) struct Truth<'a> {
    pub(super) name: &'a str,
    pub(super) field: &'a Field,
}

#[derive(Default)]
pub(super) struct FieldTally {
    /// The grid of each sample that has the field.
    pub(super) grids: Vec<Grid>,
    pub(super) dtypes: BTreeSet<&'static str>,
    /// Samples are kept apart by their number of channels, as a folder may mix grey pictures with coloured ones.
    pub(super) by_channel_count: BTreeMap<u64, Vec<Channel>>,
    /// Whether some sample's field is no picture file.
    pub(super) has_arrays: bool,
    /// How many values were invalid, NaN or infinite.
    pub(super) left_out: u64,
    pub(super) classes: BTreeMap<i64, ClassCount>,
    /// How many voxels the labels have whose classes were counted.
    pub(super) labelled_voxels: u64,
    /// Whether some sample's labels have a channel for each class.
    pub(super) has_class_channels: bool,
    /// Why some sample's labels have no classes to count.
    pub(super) uncounted: Option<String>,
}

pub(super) struct Grid {
    pub(super) has_axis: [bool; 3],
    pub(super) shape: [u64; 3],
    pub(super) spacing: Option<[f64; 3]>,
    pub(super) unit: Option<String>,
}

#[derive(Clone, Default)]
pub(super) struct Channel {
    pub(super) all: Moments,
    pub(super) foreground: Moments,
    pub(super) foreground_histogram: Histogram,
}

#[derive(Default)]
pub(super) struct ClassCount {
    pub(super) voxels: u64,
    pub(super) samples: u64,
}

impl Channel {
    pub(super) fn merge(&mut self, other: &Self) {
        self.all.merge(&other.all);
        self.foreground.merge(&other.foreground);
        self.foreground_histogram.merge(&other.foreground_histogram);
    }
}

impl FieldTally {
    pub(super) fn add(&mut self, name: &str, field: &Field, truth: Option<Truth>) -> Result<()> {
        let geometry = &field.geometry;
        self.grids.push(Grid {
            has_axis: ['x', 'y', 'z'].map(|letter| geometry.axis(letter).is_some()),
            shape: shape_xyz(field),
            spacing: geometry.spacing.is_some().then(|| geometry.xyz(&geometry.scale(), 1.0)),
            unit: geometry.unit.clone(),
        });
        if field.meaning.role == Role::Labels { self.add_classes(name, field) } else { self.add_values(field, truth) }
    }

    fn add_classes(&mut self, name: &str, field: &Field) -> Result<()> {
        if let Some(cause) = field.why_without_ids() {
            self.uncounted = Some(cause);
            return Ok(());
        }
        self.has_class_channels |= field.is_one_hot();
        let mut voxel_counts: BTreeMap<i64, u64> = BTreeMap::new();
        for time in 0..time_points(field) {
            for slab in slabs(shape_xyz(field), field.channels()) {
                field.for_each_class_run(name, &slab, time, &mut |ClassRun { id, voxels }| {
                    if let Some(id) = id.filter(|_| voxel_counts.len() <= MAX_CLASSES) {
                        *voxel_counts.entry(id).or_default() += voxels.len() as u64;
                    }
                })?;
                if voxel_counts.len() > MAX_CLASSES {
                    return Err(too_many_classes(name));
                }
                self.labelled_voxels += slab.len();
            }
        }
        for (id, voxels) in voxel_counts {
            self.count_class(id, &ClassCount { voxels, samples: 1 });
        }
        Ok(())
    }

    fn count_class(&mut self, id: i64, count: &ClassCount) {
        let total = self.classes.entry(id).or_default();
        total.voxels += count.voxels;
        total.samples += count.samples;
    }

    fn add_values(&mut self, field: &Field, truth: Option<Truth>) -> Result<()> {
        self.dtypes.insert(field.info().dtype.name());
        self.has_arrays |= field.picture.is_none();
        let channel_count = field.channels();
        let channels = self.by_channel_count.entry(channel_count).or_default();
        channels.resize_with(channel_count as usize, Channel::default);
        let invalid = field.invalid().map_or(f32::NAN, |invalid| invalid as f32);
        let mut block = Vec::new();

        // A slab must also be small enough for the labels, which may have more channels.
        let most_channels = channel_count.max(truth.map_or(1, |truth| truth.field.channels()));
        for time in 0..time_points(field) {
            for slab in slabs(shape_xyz(field), most_channels) {
                let values = ArrayRead::plan(field.array(), &field.select_planar(&slab, time))?.load(&Fresh)?;
                let foreground = truth.map(|truth| truth.foreground(&slab, time)).transpose()?.unwrap_or_default();
                let plane_len = slab.len() as usize;
                for (number, channel) in channels.iter_mut().enumerate() {
                    // This gives the valid values of some voxels a block at a time, and returns how many were not valid.
                    let mut visit = |voxels: Range<usize>, add: &mut dyn FnMut(&[f32])| {
                        let mut left_out = voxels.len();
                        for start in voxels.clone().step_by(BLOCK_LEN) {
                            block.resize(BLOCK_LEN.min(voxels.end - start), 0.0);
                            values.load_f32(number * plane_len + start, 1, &mut block);
                            block.retain(|&value| value.is_finite() && value != invalid);
                            left_out -= block.len();
                            add(&block);
                        }
                        left_out as u64
                    };
                    self.left_out += visit(0..plane_len, &mut |valid| channel.all.add(valid));
                    for voxels in &foreground {
                        visit(voxels.clone(), &mut |valid| {
                            channel.foreground.add(valid);
                            channel.foreground_histogram.add(valid);
                        });
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.grids.extend(other.grids);
        self.dtypes.extend(other.dtypes);
        for (count, other_channels) in other.by_channel_count {
            let channels = self.by_channel_count.entry(count).or_default();
            channels.resize_with(other_channels.len(), Channel::default);
            for (channel, other_channel) in channels.iter_mut().zip(&other_channels) {
                channel.merge(other_channel);
            }
        }
        self.has_arrays |= other.has_arrays;
        self.has_class_channels |= other.has_class_channels;
        self.left_out += other.left_out;
        for (id, count) in other.classes {
            self.count_class(id, &count);
        }
        self.labelled_voxels += other.labelled_voxels;
        self.uncounted = self.uncounted.take().or(other.uncounted);
    }
}

impl Truth<'_> {
    /// The runs of voxels in a slab that are of some class. No voxel is in two of them.
    fn foreground(self, slab: &Region, time: u64) -> Result<Vec<Range<usize>>> {
        let mut runs = Vec::new();
        self.field.for_each_class_run(self.name, slab, time, &mut |run| runs.extend(run.id.map(|_| run.voxels)))?;
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|run, earlier| {
            let touches = run.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(run.end);
            }
            touches
        });
        Ok(runs)
    }
}

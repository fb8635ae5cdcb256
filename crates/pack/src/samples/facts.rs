//! Works out the facts that a store keeps of a large field, so that a recipe's first patch need not read all of it.
//!
//! An image's moments are summed while it is copied. Labels are counted from the stored copy, most of whose chunks are
//! empty. Both are exact, so they are what a recipe would find for itself, however the work was divided.

use std::borrow::Cow;

use patchlens_compute::parts::{ExactMoments, SegmentCounts, SetCounts, mark_non_zero};
use patchlens_compute::{Fresh, Groups, Isa, Op, Tensor, map};
use patchlens_dataset::facts::{
    FactsRecord, LabelCounts, LabelCountsRecord, MomentsRecord, counted_axes, counted_channels,
};
use patchlens_dataset::labels::LabelFlaws;
use patchlens_dataset::{Field, Role};
use patchlens_formats::{ArrayRead, Fold, InMemory, Region, Selection};

use super::array_copy::{ArrayCopy, write_values};
use super::segment_folder::SegmentFolder;
use crate::error::Result;
use crate::parallel::in_waves;
use crate::tiling;

/// The moments of each channel are part of the segment's metadata, so a field with more has only those of the whole.
const MAX_MEASURED_CHANNELS: u64 = 16;

/// Labels with more axes than this would need many tables of counts.
const MAX_COUNTED_AXES: usize = 3;

/// Labels are counted in blocks of about this many voxels, and this many blocks at a time.
const BLOCK_VOXELS: u64 = 1 << 20;
const BLOCKS_PER_WAVE: u64 = 8;

/// The side of a chunk of a table of counts. A draw reads one plane of the table, so the chunks are thin.
const TABLE_CHUNK_SIDE: u64 = 16;

/// How the blocks of an image are summed.
#[derive(Clone, Copy)]
pub(super) struct MomentsRule {
    invalid: Option<f64>,
    /// The axis whose indices are summed apart.
    channel_axis: Option<usize>,
}

impl MomentsRule {
    /// The rule for a field, if its moments are to be kept.
    pub(super) fn of(field: &Field) -> Option<Self> {
        let has_few_channels = (2..=MAX_MEASURED_CHANNELS).contains(&field.channels());
        let channel_axis = field.geometry.axis('c').filter(|_| has_few_channels);
        (field.is_large() && field.meaning.role != Role::Labels)
            .then(|| Self { invalid: field.invalid(), channel_axis })
    }

    /// Sums `values`, which are those of `region`.
    pub(super) fn sum(self, values: &Tensor, region: &Region) -> ExactMoments {
        let groups = self.channel_axis.map_or(Groups::ONE, |axis| Groups::along(values.shape(), axis));
        let first_channel = self.channel_axis.map_or(0, |axis| region.start[axis] as usize);
        let mut sums = ExactMoments::default();
        sums.add(&replace_invalid(values, self.invalid, f32::NAN), groups, first_channel);
        sums
    }
}

/// The values with `replacement` for the marker `invalid` and for NaN, if there is a marker.
fn replace_invalid(values: &Tensor, invalid: Option<f64>, replacement: f32) -> Cow<'_, Tensor> {
    let Some(marker) = invalid else { return Cow::Borrowed(values) };
    let pairs = if marker.is_nan() { Vec::new() } else { vec![[marker as f32, replacement]] };
    let remap = Op::Remap { pairs, nan: replacement, other: None };
    Cow::Owned(map(Isa::best(), Cow::Borrowed(values), &[remap], &[], &Fresh))
}

/// The facts of an image whose blocks have these `sums`. There are none if its moments are not finite.
pub(super) fn of_image(field: &Field, sums: &ExactMoments) -> Option<FactsRecord> {
    let rule = MomentsRule::of(field)?;
    let skips_nan = rule.invalid.is_some();
    let moments = MomentsRecord::of(sums.of_all_groups(skips_nan))?;
    let each_channel = if rule.channel_axis.is_some() { sums.of_each_group(skips_nan) } else { Vec::new() };
    let channels: Option<Vec<MomentsRecord>> = each_channel.into_iter().map(MomentsRecord::of).collect();
    Some(FactsRecord { moments: Some(moments), channels: channels.unwrap_or_default(), ..FactsRecord::empty(field) })
}

/// Counts the labels that have been stored at `path`, and writes the counts there.
///
/// Labels with `flaws` get none, so that a recipe meets each flaw as it does in the source.
pub(super) fn write_label_counts(
    folder: &mut SegmentFolder,
    labels: &Field,
    flaws: LabelFlaws,
    path: &str,
) -> Result<Option<FactsRecord>> {
    let axes = counted_axes(labels);
    let has_flaws = flaws.fractional > 0 || flaws.misfits > 0;
    if !labels.is_large() || has_flaws || axes.len() > MAX_COUNTED_AXES || !has_plain_classes(labels) {
        return Ok(None);
    }
    let shape: Vec<usize> = axes.iter().map(|&axis| labels.info().shape[axis] as usize).collect();
    let all_axes = Vec::from_iter(0..axes.len());
    let Some(segment_len) = LabelCounts::segment_len(&shape, &all_axes) else { return Ok(None) };

    let mut counts = SetCounts::new(&shape, &all_axes, segment_len);
    let along_axes = |numbers: &[u64]| -> Vec<usize> { axes.iter().map(|&axis| numbers[axis] as usize).collect() };
    let read = |block: &Region| Ok((block.clone(), read_marks(labels, block)?));
    in_waves(blocks(labels), BLOCKS_PER_WAVE, read, |(block, marks)| {
        counts.add(&along_axes(&block.start), &along_axes(&block.shape), &marks);
        Ok(())
    })?;

    let planes = counts.planes.concat();
    write_values(folder, &LabelCountsRecord::planes_path(path), &[planes.len()], &planes, None)?;
    for SegmentCounts { axis, counts, .. } in counts.segments {
        let mut chunk_shape: Vec<u64> = counts.shape().iter().map(|&len| TABLE_CHUNK_SIDE.min(len as u64)).collect();
        chunk_shape[axis] = counts.shape()[axis] as u64;
        let table = InMemory::from(counts);
        ArrayCopy { chunk_shape, ..ArrayCopy::plain(&table, None) }
            .write(folder, &LabelCountsRecord::segments_path(path, axis))?;
    }
    let record = LabelCountsRecord { segment_len, first_channel: counted_channels(labels).start };
    Ok(Some(FactsRecord { label_counts: Some(record), ..FactsRecord::empty(labels) }))
}

/// Whether the labels are ids in one channel, or channels of classes that a read can fold.
fn has_plain_classes(labels: &Field) -> bool {
    if labels.needs_whole_pixels() || labels.meaning.packed {
        return false;
    }
    let can_fold = Fold::Any.suits(labels.info().dtype, labels.channels() as usize) && labels.invalid().is_none();
    labels.channels() == 1 || (labels.is_one_hot() && can_fold)
}

/// Boxes of whole chunks that cover the labels, each with all the channels that count.
fn blocks(labels: &Field) -> impl Iterator<Item = Region> {
    let info = labels.info();
    let mut whole = Region::whole(&info.shape);
    let mut chunk_shape = info.chunk_shape.clone();
    if let Some(axis) = labels.geometry.axis('c') {
        let channels = counted_channels(labels);
        whole.start[axis] = channels.start;
        whole.shape[axis] = channels.end - channels.start;
        chunk_shape[axis] = channels.end;
    }
    let chunk_voxels: u64 = counted_axes(labels).iter().map(|&axis| chunk_shape[axis]).product();
    whole.split(&tiling::join_cells(&chunk_shape, &info.shape, BLOCK_VOXELS / chunk_voxels))
}

/// 1 for each voxel of `block` that has a label, and 0 for the others. It is empty if nothing is stored there.
fn read_marks(labels: &Field, block: &Region) -> Result<Vec<u8>> {
    let mut selection = Selection::of(block);
    if let Some(axis) = labels.one_hot_axis() {
        selection.order.remove(axis);
        selection.fold = Some((axis, Fold::Any));
    }
    if ArrayRead::plan(labels.array(), &selection)?.is_all_zeros() {
        return Ok(Vec::new());
    }
    let values = labels.read_labels("labels", &selection, &Fresh)?;
    Ok(mark_non_zero(&replace_invalid(&values, labels.invalid(), 0.0)))
}

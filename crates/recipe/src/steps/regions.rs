//! The step `regions`, which gives labels a channel for each of some sets of ids.

use patchlens_compute::Op;
use patchlens_dataset::LabelEncoding;

use super::labelled_voxel::require_classes;
use crate::declare::{FIELD, INTO, declare_step, takes};
use crate::plan::{Planner, Value, ValueResult};
use crate::step::Operation;
use crate::{Result, Step};

declare_step! {
    /// Turns ids into a float32 channel for each region, along a new last axis, as nnU-Net's region-based training does.
    /// A channel is 1 where the id is one of its region's, so channels may overlap. What a later step adds outside
    /// the field is in no region, and is not marked as invalid.
    #[step(op = "regions", works_on = FIELD, result = INTO, for_labels = true)]
    struct Regions {
        /// The ids of each region. If absent, the regions of the dataset's dataset.json, in its order.
        ids: Option<Vec<Vec<i64>>> = takes::id_lists().optional(),
        /// If the field has an invalid id, such as nnU-Net's `ignore`, add a last channel that marks it, as nnU-Net does.
        /// Without that, those voxels look like the background.
        invalid_channel: bool = takes::flag().or("true"),
    }
}

/// What one channel of the result marks.
struct Region {
    name: String,
    ids: Vec<f64>,
}

impl Operation for Regions {
    fn lower(&self, planner: &mut Planner, step: &Step) -> Result<()> {
        planner.change(step, |planner, value| {
            prepare_ids(planner, value)?;
            let regions = self.regions_of(value)?;
            // Nothing in the result is invalid.
            value.invalid.marker = None;
            planner.emitter.share(value)?;
            let mut channels = Vec::with_capacity(regions.len());
            for region in &regions {
                let mut channel = value.clone();
                planner.emitter.apply_to_all(&mut channel, region.marking())?;
                // Joining whole channels is much quicker than interleaving them, and `channels_first` then costs nothing.
                channel.geometry.add_first_axis('c');
                channels.push(channel);
            }
            *value = planner.emitter.join(channels, 0)?;
            value.geometry.move_axis_last(0);
            describe_channels(value, regions);
            Ok(())
        })
    }
}

impl Regions {
    fn regions_of(&self, labels: &Value) -> ValueResult<Vec<Region>> {
        let declared = &labels.meaning.regions;
        let mut regions: Vec<Region> = match self.ids.as_ref() {
            Some(lists) => lists.iter().map(|ids| Region::unnamed(ids)).collect(),
            None if declared.is_empty() || labels.labels.is_binary => {
                return Err(
                    "has no regions from a dataset.json, or has had its ids changed; list the regions as `ids`, \
                            such as [[1, 2], [2]]"
                        .into(),
                );
            }
            None => declared.iter().map(|(name, ids)| Region::new(name.clone(), ids)).collect(),
        };
        if *self.invalid_channel
            && let Some(marker) = labels.invalid.marker
        {
            regions.push(Region { name: "ignore".into(), ids: vec![marker] });
        }
        Ok(regions)
    }
}

impl Region {
    fn new(name: String, ids: &[i64]) -> Self {
        Self { name, ids: ids.iter().map(|&id| id as f64).collect() }
    }

    fn unnamed(ids: &[i64]) -> Self {
        Self::new(Vec::from_iter(ids.iter().map(i64::to_string)).join("+"), ids)
    }

    fn has(&self, id: i64) -> bool {
        self.ids.contains(&(id as f64))
    }

    /// The op that gives 1 for the region's ids, and 0 for any other.
    fn marking(&self) -> Op {
        let mut pairs: Vec<[f32; 2]> = self.ids.iter().filter(|id| !id.is_nan()).map(|&id| [id as f32, 1.0]).collect();
        pairs.sort_by(|one, other| one[0].total_cmp(&other[0]));
        pairs.dedup();
        Op::Remap { pairs, nan: f32::from(self.ids.iter().any(|id| id.is_nan())), other: Some(0.0) }
    }
}

/// Brings labels into the form of ids without a channel axis.
fn prepare_ids(planner: &mut Planner, labels: &mut Value) -> ValueResult<()> {
    if labels.class_axis().is_some() {
        return Err("has a channel for each class; use `encode_labels` with as = \"labels\" first".into());
    }
    planner.emitter.restore_invalid(labels)?;
    require_classes(planner, labels)?;
    match labels.geometry.axis('c') {
        Some(axis) if labels.geometry.len_of(axis) == 1 => labels.geometry.select(axis, 0),
        Some(_) => return Err("has ids in each channel; choose one channel with `slice` first".into()),
        None => {}
    }
    Ok(())
}

/// Makes the regions the classes of the result.
fn describe_channels(labels: &mut Value, regions: Vec<Region>) {
    let class_pairs = std::mem::take(&mut labels.meaning.class_pairs);
    let is_one_sided = |region: &Region| class_pairs.iter().any(|&[left, right]| region.has(left) != region.has(right));
    labels.labels.has_lost_pairs |= regions.iter().any(is_one_sided);
    labels.labels.encoding = LabelEncoding::Channels;
    labels.labels.first_class = 1;
    labels.labels.has_alpha = false;
    labels.labels.is_binary = false;
    labels.labels.id_bounds = Some(0..=1);
    labels.meaning.packed = false;
    labels.meaning.regions.clear();
    labels.meaning.classes = regions.into_iter().map(|region| region.name).collect();
}

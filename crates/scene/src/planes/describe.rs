//! Describes a scene, which is the images and label maps (*layers*) of one sample or array. For each layer, the page
//! gets its resolution levels, its statistics, its legend and any warning.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures::future::try_join_all;
use patchlens_compute::{DType, Histogram};
use patchlens_dataset::{Field, Role, Schema};
use patchlens_display::{Layer, Tiling, display_id};
use patchlens_protocol::request::DescribeScene;
use patchlens_protocol::session::Session;
use patchlens_protocol::{
    COLOUR_CHANNEL, ChosenChannel, Class, LayerInfo, LevelInfo, MAX_LISTED_CLASSES, ReadCost, SceneInfo, Subject,
};
use patchlens_view::channels::{ChannelSelection, ImageChannels};

use super::channels::{measured_windows, stated_channels};
use super::layers::layers;
use super::pairs::pair_side;
use super::speed_warning::speed_warning;
use super::statistics::{LayerStatistics, PackedSample, statistics_without_sky};
use crate::failure::Result;
use crate::open_source::OpenSource;
use crate::wording::{PackTarget, with_pack_command};

/// If a layer that is read in place is larger than this, the page does not run the recipe until the user asks.
const COSTLY_BYTES: u64 = 512 << 20;

/// Where a scene's layers come from.
#[derive(Clone, Copy)]
enum SceneSource<'a> {
    Store(PackedSample<'a>),
    /// A sample that is read in place.
    Files,
    /// An array of the Files tab.
    Array {
        address: &'a str,
    },
}

pub(crate) async fn describe_scene(source: &OpenSource, request: &DescribeScene) -> Result<SceneInfo> {
    let layers = layers(source, &request.subject).await?;
    let samples;
    let mut schema = None;
    let scene_source = match &request.subject {
        Subject::Array { image, .. } => SceneSource::Array { address: &image.address },
        Subject::Sample { number, .. } => {
            samples = source.samples().await?;
            schema = Some(samples.dataset().schema());
            match samples.store() {
                Some(store) => SceneSource::Store(PackedSample { store, sample: *number }),
                None => SceneSource::Files,
            }
        }
    };
    let scene = Scene { schema, source: scene_source, session: &source.session };
    let selections = scene.selections(&layers, request.channel.as_ref());
    let narrowed = |(layer, selection): (&Layer, &ChannelSelection)| match selection.current {
        COLOUR_CHANNEL => layer.clone(),
        channel => layer.narrowed_to(channel),
    };
    let layers: Vec<Layer> = layers.iter().zip(&selections).map(narrowed).collect();

    let packed = if let SceneSource::Store(packed) = scene_source { Some(packed) } else { None };
    let measuring = layers.iter().map(|layer| statistics_without_sky(&*source.fetcher, layer, packed, request.near));
    let all_statistics = try_join_all(measuring).await?;

    let mut described = Vec::new();
    for ((layer, selection), statistics) in layers.iter().zip(&selections).zip(all_statistics) {
        let windows = if scene.is_byte_colour(layer) {
            BTreeMap::new()
        } else {
            measured_windows(&*source.fetcher, layer, selection, request.near).await?
        };
        described.push(scene.layer_info(layer, statistics, windows));
    }
    let has_large_layer = described.iter().any(|layer| layer.size_bytes > COSTLY_BYTES);
    let is_costly = has_large_layer && matches!(scene_source, SceneSource::Files);
    Ok(SceneInfo { subject: request.subject.clone(), layers: described, is_costly })
}

/// The context needed to describe one layer.
struct Scene<'a> {
    /// The fields of the samples. It is `None` for an array of the Files tab.
    schema: Option<&'a Schema>,
    source: SceneSource<'a>,
    session: &'a Session,
}

impl Scene<'_> {
    /// The channels that each layer shows. The user's choice applies to the chosen image and to those that are like it.
    fn selections(&self, layers: &[Layer], chosen: Option<&ChosenChannel>) -> Vec<ChannelSelection> {
        let chosen = chosen.cloned().unwrap_or_default();
        let mut images = layers.iter().filter(|layer| !layer.is_labels());
        let chosen_image = images.clone().find(|layer| Some(&layer.name) == chosen.image.as_ref()).or(images.next());
        let kind = |layer: &Layer| (layer.field.meaning.role, layer.field.info().dtype, layer.field.channels());
        let selection = |layer: &Layer| {
            let stated = stated_channels(&layer.field);
            let channels =
                ImageChannels { count: layer.field.channels(), is_colour: self.is_colour(layer), stated: &stated };
            if chosen_image.map(kind) == Some(kind(layer)) {
                channels.select(&chosen)
            } else {
                channels.select_default()
            }
        };
        layers.iter().map(selection).collect()
    }

    fn layer_info(
        &self,
        layer: &Layer,
        measured: LayerStatistics,
        measured_windows: BTreeMap<u64, [f64; 2]>,
    ) -> LayerInfo {
        let LayerStatistics { statistics, voxels, is_complete } = measured;
        let field = &layer.field;
        LayerInfo {
            name: layer.name.clone(),
            is_labels: layer.is_labels(),
            is_depth: field.meaning.role == Role::Depth,
            pair_side: self.schema.and_then(|schema| pair_side(schema, &layer.field_name)),
            dtype: field.info().dtype,
            axes: field.geometry.axes.clone(),
            channels: field.channels(),
            is_colour: self.is_colour(layer),
            stated_channels: stated_channels(field),
            settings_warning: field.settings_warning.clone(),
            measured_windows,
            time_points: field.geometry.axis('t').map_or(1, |axis| field.info().shape[axis]),
            size_bytes: field.info().size_bytes(),
            speed_warning: self.speed_warning(layer),
            sampled_share: if is_complete { None } else { Some(sampled_share(layer, voxels)) },
            spacing: field.geometry.xyz(&field.geometry.scale(), 1.0),
            world: layer.world,
            unit: field.geometry.unit.clone(),
            levels: layer.tilings.iter().map(level_info).collect(),
            histogram: Histogram { range: [statistics.min, statistics.max], counts: statistics.histogram },
            window: if self.is_byte_colour(layer) { [0.0, 255.0] } else { statistics.window },
            non_finite: statistics.non_finite,
            classes: legend(field, statistics.classes, voxels),
        }
    }

    fn is_byte_colour(&self, layer: &Layer) -> bool {
        self.is_colour(layer) && layer.field.info().dtype == DType::Uint8
    }

    fn is_colour(&self, layer: &Layer) -> bool {
        match self.source {
            // In the Files tab an image has a channel axis only if the user chose to see its channels.
            SceneSource::Array { .. } => !layer.is_labels() && matches!(layer.field.channels(), 3 | 4),
            SceneSource::Store(_) | SceneSource::Files => layer.is_colour(),
        }
    }

    fn speed_warning(&self, layer: &Layer) -> Option<String> {
        let target = match self.source {
            SceneSource::Store(_) => return None,
            SceneSource::Files => PackTarget::WholeSource,
            SceneSource::Array { address } => PackTarget::File(address),
        };
        Some(with_pack_command(&speed_warning(layer)?, self.session, target))
    }
}

/// The fraction of a layer that was measured. For an image, `measured` counts each channel of a voxel.
fn sampled_share(layer: &Layer, measured: u64) -> f64 {
    let channels = layer.covered_channels();
    let values_per_voxel = if layer.is_labels() { 1 } else { channels.end - channels.start };
    let total = layer.shape().iter().product::<u64>() * values_per_voxel;
    measured as f64 / total.max(1) as f64
}

fn level_info(tiling: &Tiling) -> LevelInfo {
    let cost = tiling.brick_cost();
    LevelInfo {
        shape: tiling.shape,
        factors: tiling.factors,
        brick_shape: tiling.brick_shape,
        normal: tiling.normal,
        is_stored: tiling.is_stored(),
        brick_cost: ReadCost { reads: cost.reads, bytes: cost.size_bytes },
        bricks_per_read: tiling.bricks_per_grain(),
    }
}

/// The classes to list, by id. `counts` has each id that was found among `voxels`, with its number of voxels.
/// If there are too many, those with the most voxels are listed.
fn legend(field: &Field, mut counts: Vec<(i64, u64)>, voxels: u64) -> Vec<Class> {
    // A class that the dataset declares and this sample lacks is worth showing.
    let declared: Vec<i64> = if field.is_one_hot() {
        (1..=field.channels() as i64).take(MAX_LISTED_CLASSES).collect()
    } else {
        field.meaning.class_ids().take(MAX_LISTED_CLASSES).collect()
    };
    for id in declared {
        if counts.iter().all(|&(found, _)| found != id) {
            counts.push((id, 0));
        }
    }
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.truncate(MAX_LISTED_CLASSES);
    counts.sort_unstable();
    let class = |(id, count): (i64, u64)| Class {
        id: display_id(id),
        name: field.class_name(id),
        share: count as f64 / voxels.max(1) as f64,
    };
    counts.into_iter().map(class).collect()
}

//! Reads a scene's voxels: as bricks (boxes of voxels) for the slice panes, as one small volume for the 3D view, or
//! exactly at one point.

use std::collections::BTreeMap;

use futures::future::join_all;
use patchlens_compute::Tensor;
use patchlens_display::{DrawnChannels, VolumeVoxels, display_id, volume_voxels};
use patchlens_protocol::request::{LoadBricks, LoadVolume, ProbeVoxel};
use patchlens_protocol::{COLOUR_CHANNEL, Fact, LoadedBricks, MAX_LISTED_CLASSES, ProbedLayer, VolumeInfo};

use super::layers::layers;
use crate::array_reads::{read_brick, read_bricks, read_one};
use crate::failure::Result;
use crate::open_source::OpenSource;
use crate::response::{Buffer, WithBuffers};
use crate::wording::for_page;

pub(crate) async fn load_bricks(source: &OpenSource, request: &LoadBricks) -> Result<WithBuffers<LoadedBricks>> {
    let layers = layers(source, &request.subject).await?;
    let mut bricks = Vec::new();
    for key in &request.keys {
        let layer = &layers[key.layer];
        let drawn = if key.channel == COLOUR_CHANNEL {
            DrawnChannels::Colour(request.range)
        } else {
            DrawnChannels::Channel(key.channel)
        };
        bricks.push(layer.brick(layer.tilings[key.level], key.index, drawn));
    }

    let mut errors = Vec::new();
    let mut buffers = Vec::new();
    let mut class_names = BTreeMap::new();
    for (key, outcome) in request.keys.iter().zip(read_bricks(&*source.fetcher, bricks).await?) {
        if request.names_classes
            && let Ok(brick) = &outcome
        {
            let ids = brick.class_ids().into_iter().take(MAX_LISTED_CLASSES);
            class_names.extend(ids.map(|id| (display_id(id), layers[key.layer].field.class_name(id))));
        }
        errors.push(outcome.as_ref().err().map(|error| for_page(&error.message())));
        let values = outcome.ok().and_then(|brick| brick.finish());
        buffers.push(values.map_or(Buffer::Bytes(Vec::new()), Buffer::Tensor));
    }
    Ok(WithBuffers { reply: LoadedBricks { errors, class_names }, buffers })
}

pub(crate) async fn load_volume(source: &OpenSource, request: &LoadVolume) -> Result<WithBuffers<Option<VolumeInfo>>> {
    let layers = layers(source, &request.subject).await?;
    // The volume takes the shape of the first layer that is chosen.
    let mut shape = None;
    let mut image = None;
    let mut labels = None;
    let mut damage = None;
    for (chosen, values) in [(request.image_layer, &mut image), (request.labels_layer, &mut labels)] {
        let Some(number) = chosen else { continue };
        let layer = &layers[number];
        let channel = if layer.is_labels() { 0 } else { request.channel };
        let Some(brick) = layer.volume_brick(channel) else { return Ok(WithBuffers::none(None)) };
        let brick_shape = brick.shape;
        match read_brick(&*source.fetcher, brick).await {
            Ok(brick) => {
                shape.get_or_insert(brick_shape);
                *values = brick.finish();
            }
            Err(error) if error.is_outage() => return Err(error.into()),
            Err(error) => damage = Some(error),
        }
    }
    // A damaged layer does not hide the other. The slices that need it name the error.
    let Some(shape) = shape else { return damage.map_or(Ok(WithBuffers::none(None)), |error| Err(error.into())) };
    let VolumeVoxels { texture, ids } = volume_voxels(shape, image.as_ref(), request.range, labels.as_ref());
    let buffers = vec![Buffer::Bytes(texture), Buffer::Tensor(Tensor::from_values(&[ids.len()], &ids))];
    Ok(WithBuffers { reply: Some(VolumeInfo { shape }), buffers })
}

/// The value of each of the request's layers that contains the voxel. It comes from full resolution in the stored
/// dtype, whatever level is being drawn.
pub(crate) async fn probe_voxel(source: &OpenSource, request: &ProbeVoxel) -> Result<Vec<Fact>> {
    let layers = layers(source, &request.subject).await?;
    let mut probes = Vec::new();
    for ProbedLayer { layer, channel, channel_name } in &request.layers {
        let Some(layer) = layers.get(*layer) else { continue };
        let is_narrowed = layer.has_many_channels() || channel_name.is_some();
        probes.push((if is_narrowed { layer.narrowed_to(*channel) } else { layer.clone() }, channel_name));
    }
    probes.retain(|(layer, _)| layer.probe(request.voxel).is_some());
    let reads = probes.iter().filter_map(|(layer, _)| layer.probe(request.voxel));
    let all_values = join_all(reads.map(|read| read_one(&*source.fetcher, read))).await;
    let mut facts = Vec::new();
    for ((layer, channel_name), values) in probes.iter().zip(all_values) {
        let text = match values {
            Ok(values) if channel_name.is_some() => values.format(0),
            Ok(values) => layer.probe_text(values),
            Err(error) if error.is_outage() => return Err(error.into()),
            Err(_) => "unreadable".into(),
        };
        facts.push(Fact::new(channel_name.as_ref().unwrap_or(&layer.name), text));
    }
    Ok(facts)
}

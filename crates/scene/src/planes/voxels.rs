//! Reads a scene's voxels: as bricks (boxes of voxels) for the slice panes, as one small volume for the 3D view, or
//! exactly at one point.

use patchlens_display::{DrawnChannels, volume_texture};
use patchlens_protocol::request::{LoadBricks, LoadVolume, ProbeVoxel};
use patchlens_protocol::{COLOUR_CHANNEL, Fact, LoadedBricks, VolumeInfo};

use super::layers::layers;
use crate::array_reads::{read_all, read_brick, read_bricks};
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
    for outcome in read_bricks(&*source.fetcher, bricks).await? {
        errors.push(outcome.as_ref().err().map(|error| for_page(&error.message())));
        let values = outcome.ok().and_then(|brick| brick.finish());
        buffers.push(values.map_or(Buffer::Bytes(Vec::new()), Buffer::Tensor));
    }
    Ok(WithBuffers { reply: LoadedBricks { errors }, buffers })
}

pub(crate) async fn load_volume(source: &OpenSource, request: &LoadVolume) -> Result<WithBuffers<Option<VolumeInfo>>> {
    let layers = layers(source, &request.subject).await?;
    // The volume takes the shape of the first layer that is chosen.
    let mut shape = None;
    let mut image = None;
    let mut labels = None;
    for (chosen, values) in [(request.image_layer, &mut image), (request.labels_layer, &mut labels)] {
        let Some(number) = chosen else { continue };
        let layer = &layers[number];
        let channel = if layer.is_labels() { 0 } else { request.channel };
        let Some(brick) = layer.volume_brick(channel) else { return Ok(WithBuffers::none(None)) };
        shape.get_or_insert(brick.shape);
        *values = read_brick(&*source.fetcher, brick).await?.finish();
    }
    let Some(shape) = shape else { return Ok(WithBuffers::none(None)) };
    let texture = volume_texture(shape, image.as_ref(), request.range, labels.as_ref());
    Ok(WithBuffers::one(Some(VolumeInfo { shape }), texture))
}

/// The value of each layer that contains the voxel. It comes from full resolution in the stored dtype, whatever level
/// is being drawn.
pub(crate) async fn probe_voxel(source: &OpenSource, request: &ProbeVoxel) -> Result<Vec<Fact>> {
    let layers = layers(source, &request.subject).await?;
    let mut probed_layers = Vec::new();
    let mut reads = Vec::new();
    for layer in layers.iter() {
        if let Some(read) = layer.probe(request.voxel) {
            probed_layers.push(layer);
            reads.push(read);
        }
    }
    let all_values = read_all(&*source.fetcher, &reads).await?;
    let facts =
        probed_layers.iter().zip(all_values).map(|(layer, values)| Fact::new(&layer.name, layer.probe_text(values)));
    Ok(facts.collect())
}

//! One sample for the planes: what it holds, its bricks, and the exact value at a voxel.

use std::sync::Arc;

use js_sys::Uint8Array;
use patchlens_compute::{Fresh, Histogram, Tensor, strided};
use patchlens_dataset::store::Store;
use patchlens_dataset::store::format::THUMBNAIL_SIDE;
use patchlens_dataset::{Dataset, Field, Level, Role, display_id, display_values};
use patchlens_formats::{Array, Read, Region, Selection};
use patchlens_view::colours::thumbnail_pixels;
use patchlens_view::protocol::{BrickKey, Class, LayerInfo, LevelInfo, Reply, SampleInfo};

use crate::{Parcel, Result, http};

/// The legend names this many classes, the largest first where there are more.
const MAX_CLASSES: usize = 500;

/// The value under the pointer lists this many channels.
const MAX_PROBED_CHANNELS: usize = 8;

/// A sample's images and labels, in the order that numbers its layers.
fn layers(store: &Store, sample: usize) -> Result<Vec<(&str, Arc<Field>)>> {
    let mut layers = Vec::new();
    for (name, _) in store.schema().fields.iter().filter(|(_, meaning)| meaning.role.is_spatial()) {
        layers.extend(store.field(sample, name)?.map(|field| (name.as_str(), field)));
    }
    Ok(layers)
}

fn level_info(field: &Field, level: &Level) -> LevelInfo {
    let (info, xyz) = (level.array.info(), |values: &[u64]| field.geometry.xyz(values, 1));
    LevelInfo { shape: xyz(&info.shape), factors: xyz(&level.factors), brick_shape: xyz(&info.chunk_shape) }
}

pub(crate) fn describe(store: &Store, sample: usize) -> Result<SampleInfo> {
    let describe_layer = |(name, field): (&str, Arc<Field>)| {
        let statistics = store.statistics(sample, name)?;
        let voxels = field.info().shape.iter().product::<u64>() as f64 / field.channels() as f64;
        let mut counts = statistics.classes;
        // A class that this sample lacks is worth showing.
        let declared = if field.is_one_hot() { field.channels() as usize } else { field.meaning.classes.len() };
        let absent: Vec<i64> =
            (1..=declared.min(MAX_CLASSES) as i64).filter(|id| counts.iter().all(|(other, _)| other != id)).collect();
        counts.extend(absent.into_iter().map(|id| (id, 0)));
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts.truncate(MAX_CLASSES);
        counts.sort_unstable();
        let class = |(id, count): (i64, u64)| Class {
            id: display_id(id),
            name: field.class_name(id),
            share: count as f64 / voxels,
        };
        Ok(LayerInfo {
            name: name.to_owned(),
            is_labels: field.meaning.role == Role::Labels,
            is_packed: field.meaning.packed,
            dtype: field.info().dtype,
            channels: field.channels(),
            spacing: field.geometry.xyz(&field.geometry.scale(), 1.0),
            levels: field.levels.iter().map(|level| level_info(&field, level)).collect(),
            histogram: Histogram { range: [statistics.min, statistics.max], counts: statistics.histogram },
            window: statistics.window,
            non_finite: statistics.non_finite,
            classes: counts.into_iter().map(class).collect(),
        })
    };
    Ok(SampleInfo { sample, layers: layers(store, sample)?.into_iter().map(describe_layer).collect::<Result<_>>()? })
}

pub(crate) fn thumbnail(store: &Store, sample: usize) -> Result<Parcel> {
    let of_role = |role: Role| {
        let first = store.schema().fields.iter().find(|(_, meaning)| meaning.role == role);
        first.map_or(Ok(None), |(name, _)| store.thumbnail(sample, name))
    };
    let (image, labels) = (of_role(Role::Image)?, of_role(Role::Labels)?);
    let [image, labels] = [&image, &labels].map(|thumbnail| thumbnail.as_ref().map_or(&[][..], Tensor::bytes));
    Ok((Reply::Thumbnail(THUMBNAIL_SIDE), vec![thumbnail_pixels(image, labels).as_slice().into()]))
}

/// Plans each read, fetches for all of them at once, and decodes each.
async fn read_all(reads: &[(&dyn Array, Selection)]) -> Result<Vec<patchlens_formats::Result<Tensor>>> {
    let indexes = reads.iter().map(|(array, selection)| array.indexes(&selection.region(&array.info().shape)));
    let _indexes = http::fetch(indexes.collect::<Result<Vec<_>, _>>()?.iter().flatten()).await?;
    let plans = reads.iter().map(|(array, selection)| Read::plan(*array, selection)).collect::<Result<Vec<_>, _>>()?;
    let _chunks = http::fetch(plans.iter().flat_map(Read::extents)).await?;
    Ok(plans.iter().map(|plan| plan.load(&Fresh)).collect())
}

/// The keys differ only in their index.
pub(crate) async fn bricks(store: &Store, keys: &[BrickKey]) -> Result<Parcel> {
    let BrickKey { sample, layer, channel, level, .. } = keys[0];
    let field = &layers(store, sample)?[layer].1;
    let (array, info) = (&*field.levels[level].array, level_info(field, &field.levels[level]));
    let select = |key: &BrickKey| {
        let (start, shape) = info.brick(key.index);
        (array, field.select_for_display(&Region { start: start.into(), shape: shape.into() }, channel))
    };
    let (mut errors, mut buffers) = (Vec::new(), Vec::new());
    for (key, values) in keys.iter().zip(read_all(&keys.iter().map(select).collect::<Vec<_>>()).await?) {
        errors.push(values.as_ref().err().map(ToString::to_string));
        let values = values.ok().filter(|values| !strided::is_zero(values.bytes()));
        let values =
            values.map(|values| display_values(field, values, info.brick(key.index).1.map(|len| len as usize)));
        buffers.push(Uint8Array::from(values.as_ref().map_or(&[][..], Tensor::bytes)));
    }
    Ok((Reply::Bricks(errors), buffers))
}

/// Values come from full resolution in the stored dtype, whatever is being drawn.
pub(crate) async fn probe(store: &Store, sample: usize, voxel: [u64; 3]) -> Result<Vec<(String, String)>> {
    let mut layers = layers(store, sample)?;
    layers.retain(|(_, field)| {
        field.geometry.xyz(&field.info().shape, 1).iter().zip(voxel).all(|(&len, index)| index < len)
    });
    let region = Region { start: voxel.into(), shape: vec![1; 3] };
    let channels = |field: &Field| {
        if field.is_one_hot() { field.channels() } else { field.channels().min(MAX_PROBED_CHANNELS as u64) }
    };
    let reads: Vec<_> =
        layers.iter().map(|(_, field)| (field.array(), field.select_xyz(&region, 0..channels(field)))).collect();
    let values = read_all(&reads).await?;
    layers
        .iter()
        .zip(values)
        .map(|((name, field), values)| Ok(((*name).to_owned(), patchlens_dataset::value_text(field, &values?))))
        .collect()
}

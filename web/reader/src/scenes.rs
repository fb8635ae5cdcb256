//! What the planes show: its layers, their bricks, and the exact value at a voxel.

use std::rc::Rc;

use js_sys::Uint8Array;
use patchlens_compute::{DType, Histogram, Tensor};
use patchlens_dataset::statistics::Statistics;
use patchlens_dataset::{Field, Role};
use patchlens_display::{self, Brick, Layer, Shade, Tiling, display_id};
use patchlens_formats::hdf5::reader::PACK;
use patchlens_formats::shape_text;
use patchlens_protocol::{BrickKey, COLOUR, Class, Cut, LayerInfo, LevelInfo, Reply, SceneInfo, Subject};
use patchlens_view::camera::{AXIS_LETTERS, Plane};
use patchlens_view::size_text;

use crate::samples::Samples;
use crate::session::Opened;
use crate::{Failure, Parcel, Result, reads};

/// The legend names this many classes, the largest first where there are more.
const MAX_CLASSES: usize = 500;

/// Browsing is slow if a slice reads more than this, and more than so many times what it shows.
const SLOW_BYTES: u64 = 48 << 20;
const SLOW_RATIO: u64 = 16;

/// A recipe waits to be asked if a layer that is read in place is larger than this.
const COSTLY_BYTES: u64 = 512 << 20;

/// In the order that numbers them. A field that cannot be opened fails them all, so that it is named.
pub(crate) async fn layers(opened: &Opened, subject: &Subject) -> Result<Rc<[Layer]>> {
    if let Some(layers) = opened.layers.borrow_mut().get(subject) {
        return Ok(layers.clone());
    }
    let mut layers = Vec::new();
    match subject {
        Subject::Sample { number, time } => {
            let samples = opened.samples().await?;
            for (name, _) in samples.dataset().schema().fields.iter().filter(|(_, meaning)| meaning.role.is_spatial()) {
                let field = samples.dataset().field(*number, name)?;
                field.iter().flat_map(|field| &field.picture).try_for_each(|picture| picture.check())?;
                layers.extend(
                    field.iter().flat_map(|field| Layer::all(name, field, &vec![*time; field.geometry.axes.len()])),
                );
            }
        }
        Subject::Array { image, labels } => {
            let name = |cut: &Cut| {
                cut.address
                    .rsplit('/')
                    .find(|part| !patchlens_formats::browse::Browser::is_marker(part))
                    .unwrap_or("array")
                    .to_owned()
            };
            let mut field = Field::bare(&opened.numbers(&image.address, false)?, &image.axes, Role::Image);
            field.meaning.invalid = opened.node(&image.address, false)?.missing_value();
            layers.push(Layer::new(&name(image), &field, &image.index));
            if let Some(cut) = labels {
                let mut labels = Field::bare(&opened.numbers(&cut.address, true)?, &cut.axes, Role::Labels);
                labels.cover(&field);
                layers.push(Layer::new(&name(cut), &labels, &cut.index));
                layers[1].rounds = true;
            }
        }
    }
    Ok(opened.layers.borrow_mut().get_or_insert(subject.clone(), || layers.into()).clone())
}

fn level_info(tiling: &Tiling) -> LevelInfo {
    let Tiling { shape, factors, brick_shape, normal, .. } = *tiling;
    LevelInfo {
        shape,
        factors,
        brick_shape,
        normal,
        is_stored: tiling.is_stored(),
        brick_cost: tiling.brick_cost(),
        sharing: tiling.bricks_per_grain(),
    }
}

/// Of the coarsest level, which is what a first look needs.
fn slowness(layer: &Layer) -> Option<String> {
    let cost = |plane: Plane| {
        let tiling = layer
            .tilings
            .iter()
            .rfind(|tiling| tiling.is_stored() && tiling.normal.is_none_or(|normal| normal == plane.normal))?;
        let count = |axis: usize| {
            tiling.shape[axis].div_ceil(tiling.brick_shape[axis]).div_ceil(tiling.bricks_per_grain()[axis])
        };
        let [read, shown] = [
            (tiling.brick_cost()[1], plane.across.map(count)),
            (4, plane.across.map(|axis| tiling.shape[axis].min(2048))),
        ]
        .map(|(each, [columns, rows])| each.saturating_mul(columns).saturating_mul(rows));
        (read > SLOW_BYTES && read / SLOW_RATIO > shown)
            .then(|| (read.min(layer.field.info().size_bytes()), plane.normal))
    };
    let ((size_bytes, normal), stored) =
        (Plane::for_shape(layer.shape()).into_iter().filter_map(cost).max()?, layer.field.array().stored());
    let how =
        if stored.is_chunked { format!("in chunks of {}", shape_text(&stored.grain)) } else { "in one run".into() };
    let what = if layer.shape().contains(&1) {
        "the whole picture".into()
    } else {
        format!("a slice along {}", AXIS_LETTERS[normal])
    };
    Some(format!("It is stored {how}, so {what} reads {}. A store is quick: {PACK}", size_text(size_bytes)))
}

/// A store's own, or else an estimate. With the voxels that they are of, and whether that is all of them.
pub(crate) async fn statistics(
    layer: &Layer,
    packed: Option<(&Samples, usize)>,
    near: Option<[u64; 3]>,
) -> Result<(Statistics, u64, bool)> {
    if let Some((store, number)) =
        packed.and_then(|(samples, number)| Some((samples.store()?, number))).filter(|_| !layer.field.meaning.packed)
    {
        let voxels = layer.field.info().shape.iter().product::<u64>() / layer.field.channels().max(1);
        return Ok((store.statistics(number, &layer.name)?, voxels, true));
    }
    let (readings, is_whole) = layer.sampling(near);
    // What cannot be read is named by the pane that needs it.
    let mut parts = Vec::new();
    reads::each(&readings, |_, part| parts.extend(part.ok())).await?;
    let is_whole = is_whole && parts.len() == readings.len();
    let (statistics, voxels) = layer.statistics(parts);
    Ok((statistics, voxels, is_whole))
}

/// Renderers give the sky one huge depth, which would leave the window with nothing but that.
async fn telling_statistics(
    layer: &Layer,
    packed: Option<(&Samples, usize)>,
    near: Option<[u64; 3]>,
) -> Result<(Statistics, u64, bool)> {
    let found = statistics(layer, packed, near).await?;
    if layer.field.meaning.role != Role::Depth || !found.0.has_lone_maximum() {
        return Ok(found);
    }
    let mut field = layer.field.clone();
    field.meaning.invalid = Some(found.0.max);
    statistics(&Layer::new(&layer.name, &field, &[]), None, near).await
}

pub(crate) async fn describe(opened: &Opened, subject: Subject, near: Option<[u64; 3]>) -> Result<SceneInfo> {
    let (layers, mut described) = (layers(opened, &subject).await?, Vec::new());
    let sample =
        if let Subject::Sample { number, .. } = subject { Some((opened.samples().await?, number)) } else { None };
    let sample = sample.as_ref().map(|(samples, number)| (&**samples, *number));
    let is_packed = sample.map(|(samples, _)| samples.store().is_some());
    let address = if let Subject::Array { image, .. } = &subject { Some(image.address.clone()) } else { None };
    let all = futures::future::try_join_all(layers.iter().map(|layer| telling_statistics(layer, sample, near))).await?;
    for (layer, (statistics, voxels, is_whole)) in layers.iter().zip(all) {
        let (field, mut counts) = (&layer.field, statistics.classes);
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
            share: count as f64 / voxels.max(1) as f64,
        };
        let is_colour = if sample.is_some() { layer.is_colour() } else { !layer.is_labels() && field.channels() >= 3 };
        let bytes = (is_colour && field.info().dtype == DType::Uint8).then_some([0.0, 255.0]);
        let values =
            layer.shape().iter().product::<u64>() * if layer.is_labels() { 1 } else { field.channels().min(8) };
        described.push(LayerInfo {
            name: layer.name.clone(),
            is_labels: layer.is_labels(),
            is_depth: field.meaning.role == Role::Depth,
            is_other_side: layers.iter().any(|other| other.field.meaning.pair.as_ref() == Some(&layer.name)),
            dtype: field.info().dtype,
            channels: field.channels(),
            is_colour,
            times: field.geometry.axis('t').map_or(1, |axis| field.info().shape[axis]),
            size_bytes: field.info().size_bytes(),
            slowness: slowness(layer)
                .filter(|_| is_packed != Some(true))
                .map(|text| opened.advise(&text, address.as_deref(), false)),
            sampled: (!is_whole).then(|| voxels as f64 / values.max(1) as f64),
            spacing: field.geometry.xyz(&field.geometry.scale(), 1.0),
            levels: layer.tilings.iter().map(level_info).collect(),
            histogram: Histogram { range: [statistics.min, statistics.max], counts: statistics.histogram },
            window: bytes.unwrap_or(statistics.window),
            non_finite: statistics.non_finite,
            classes: counts.into_iter().map(class).collect(),
        });
    }
    let is_costly = is_packed == Some(false) && described.iter().any(|layer| layer.size_bytes > COSTLY_BYTES);
    Ok(SceneInfo { subject, layers: described, is_costly })
}

/// Reads each brick, or says why it cannot.
pub(crate) async fn load(mut bricks: Vec<Brick<'_>>) -> Result<Vec<Result<Brick<'_>, String>>> {
    let (mut owners, mut readings, mut errors) = (Vec::new(), Vec::new(), vec![None; bricks.len()]);
    for (number, brick) in bricks.iter().enumerate() {
        let own = brick.readings();
        owners.extend((0..own.len()).map(|part| (number, part)));
        readings.extend(own);
    }
    let place = |number: usize, values: patchlens_formats::Result<Tensor>| match (owners[number], values) {
        ((brick, part), Ok(values)) => bricks[brick].place(part, values),
        ((brick, _), Err(error)) => drop(errors[brick].get_or_insert(error.to_string())),
    };
    reads::each(&readings, place).await?;
    Ok(bricks.into_iter().zip(errors).map(|(brick, error)| error.map_or(Ok(brick), Err)).collect())
}

pub(crate) async fn bricks(opened: &Opened, subject: &Subject, keys: &[BrickKey], range: [f64; 2]) -> Result<Parcel> {
    let (BrickKey { layer, channel, level, .. }, layers) = (keys[0], layers(opened, subject).await?);
    let (layer, shade) =
        (&layers[layer], if channel == COLOUR { Shade::Colour(range) } else { Shade::Channel(channel) });
    let loaded = load(keys.iter().map(|key| layer.brick(layer.tilings[level], key.index, shade)).collect()).await?;
    let loaded = Vec::from_iter(loaded.into_iter().map(|brick| brick.map(Brick::finish)));
    let buffers = loaded
        .iter()
        .map(|values| Uint8Array::from(values.iter().flatten().next().map_or(&[][..], Tensor::bytes)))
        .collect();
    Ok((Reply::Bricks(loaded.into_iter().map(Result::err).collect()), buffers))
}

pub(crate) async fn solid(
    opened: &Opened,
    subject: &Subject,
    chosen: [Option<usize>; 2],
    channel: u64,
    range: [f64; 2],
) -> Result<Parcel> {
    let (layers, mut shape, mut values) = (layers(opened, subject).await?, None, [None, None]);
    for (values, layer) in values.iter_mut().zip(chosen).filter_map(|(values, layer)| Some((values, &layers[layer?]))) {
        let Some(brick) = layer.solid_brick(if layer.is_labels() { 0 } else { channel }) else {
            return Ok((Reply::Solid(None), Vec::new()));
        };
        shape.get_or_insert(brick.shape);
        *values = load(vec![brick]).await?.remove(0).map_err(Failure)?.finish();
    }
    let bytes = shape.map(|shape| display::solid(shape, values[0].as_ref(), range, values[1].as_ref()));
    Ok((Reply::Solid(shape), bytes.iter().map(|bytes| bytes.as_slice().into()).collect()))
}

/// Values come from full resolution in the stored dtype, whatever is being drawn.
pub(crate) async fn probe(opened: &Opened, subject: &Subject, voxel: [u64; 3]) -> Result<Vec<(String, String)>> {
    let layers = layers(opened, subject).await?;
    let (within, readings): (Vec<_>, Vec<_>) =
        layers.iter().filter_map(|layer| Some((layer, layer.probe(voxel)?))).unzip();
    let values = reads::all(&readings).await?;
    Ok(within.iter().zip(values).map(|(layer, values)| (layer.name.clone(), layer.text(values))).collect())
}

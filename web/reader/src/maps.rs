//! A sample's bags, the grids of features that its recipe makes, or else its matrices, as colours.

use std::cell::RefCell;
use std::rc::Rc;

use patchlens_compute::Tensor;
use patchlens_dataset::{Field, Role};
use patchlens_display::{Components, FeatureMap, Reading};
use patchlens_formats::{Region, Selection};
use patchlens_protocol::{MapInfo, PatchJob, Reply, Tint};
use patchlens_view::colours::colour_map;

use crate::patches::Task;
use crate::samples::Samples;
use crate::{Parcel, Result, reads};

/// A larger bag is drawn by its coordinates alone.
const MAX_BYTES: u64 = 256 << 20;

/// A larger array of two axes is left to the Files tab.
const MAX_MATRIX_BYTES: u64 = 1 << 20;

type Maps = Rc<[(String, FeatureMap, Components)]>;

thread_local! {
    /// A click only changes the colours.
    static LAST: RefCell<Option<(PatchJob, Maps)>> = const { RefCell::new(None) };
}

async fn whole(field: Option<&Field>, most_bytes: u64) -> Result<Option<Tensor>> {
    let Some((array, info)) =
        field.map(|field| (field.array(), field.info())).filter(|(_, info)| info.size_bytes() <= most_bytes)
    else {
        return Ok(None);
    };
    Ok(reads::all(&[Reading {
        array,
        selection: Selection::of(&Region::whole(&info.shape)),
        size_bytes: info.size_bytes(),
    }])
    .await?
    .pop())
}

pub(crate) async fn bag(
    samples: &Samples,
    sample: usize,
    (coordinates, features): (&str, Option<&str>),
    most_bytes: u64,
) -> Result<Option<FeatureMap>> {
    let open = |name: &str| samples.dataset().field(sample, name);
    let Some(coordinates) = whole(open(coordinates)?.as_deref(), MAX_BYTES).await? else { return Ok(None) };
    Ok(FeatureMap::of_bag(
        &coordinates,
        whole(features.map(open).transpose()?.flatten().as_deref(), most_bytes).await?.as_ref(),
    ))
}

/// The finest first.
async fn grids(samples: &Samples, job: &PatchJob) -> Result<Vec<(String, FeatureMap)>> {
    let task = Task::new(samples, job, true).await?;
    let mut draw = task.draw(0).await?;
    let is_grid = |axes: &str| axes.len() == 3 && "cyx".chars().all(|letter| axes.contains(letter));
    let outputs = Vec::from_iter(
        std::mem::take(&mut draw.plan.outputs)
            .into_iter()
            .filter(|output| output.role == Role::Array && is_grid(&output.axes)),
    );
    let (values, _) = task.evaluate(&mut draw, &Vec::from_iter(outputs.iter().map(|output| output.value))).await?;
    let grids = outputs.into_iter().zip(values).filter(|(_, values)| !values.is_empty());
    let mut grids = Vec::from_iter(grids.filter_map(|(output, values)| {
        Some((output.name, FeatureMap::of_grid(&values.reshaped(&output.shape), &output.axes)?))
    }));
    grids.sort_by_key(|(_, map)| std::cmp::Reverse(map.count()));
    Ok(grids)
}

async fn find(samples: &Samples, job: &PatchJob) -> Result<Maps> {
    let mut maps = Vec::new();
    for names in samples.dataset().schema().bags() {
        let found = bag(samples, job.sample, names, MAX_BYTES).await?;
        maps.extend(
            found
                .map(|map| (map.components(), map))
                .map(|(components, map)| (names.1.unwrap_or(names.0).to_owned(), map, components)),
        );
    }
    // What is wrong with the recipe is shown beside it. Grids share their colours, so that they can be compared.
    let grids = grids(samples, job).await.unwrap_or_default();
    let finest = grids.first().map(|(_, map)| (map.depth(), map.components()));
    for (name, map) in grids {
        let components = finest
            .clone()
            .filter(|(depth, _)| *depth == map.depth())
            .map_or_else(|| map.components(), |(_, shared)| shared);
        maps.push((name, map, components));
    }
    if maps.is_empty() {
        for name in samples.fields(Role::Array) {
            let values = whole(samples.dataset().field(job.sample, name)?.as_deref(), MAX_MATRIX_BYTES).await?;
            maps.extend(
                values
                    .as_ref()
                    .and_then(FeatureMap::of_matrix)
                    .map(|map| (map.components(), map))
                    .map(|(components, map)| (name.clone(), map, components)),
            );
        }
    }
    Ok(maps.into())
}

pub(crate) async fn painted(samples: &Samples, job: PatchJob, tint: Tint, colours: usize) -> Result<Parcel> {
    let maps = match LAST.take().filter(|(last, _)| *last == job) {
        Some((_, maps)) => maps,
        None => find(samples, &job).await?,
    };
    LAST.set(Some((job, maps.clone())));
    let paint = |(name, map, components): &(String, FeatureMap, Components)| {
        let pixels = match tint {
            _ if map.depth() == 1 => map.by_channel(0, &colour_map(colours)),
            Tint::Components => map.by_components(components),
            Tint::Channel(channel) => map.by_channel(channel, &colour_map(colours)),
            Tint::Similarity(point) => map.by_similarity(point, &colour_map(colours)),
        };
        (
            MapInfo { name: name.clone(), size: map.size, count: map.count(), depth: map.depth() },
            pixels.as_slice().into(),
        )
    };
    let (infos, buffers): (_, Vec<js_sys::Uint8Array>) = maps.iter().map(paint).unzip();
    Ok((Reply::Maps(infos), buffers))
}

//! Finds and paints a sample's feature maps, which are pictures with a vector of features at each point.
//!
//! The maps come from the sample's bags (lists of feature vectors with their coordinates), and from the grids of
//! features that the recipe outputs. If there are neither, the sample's small matrices are painted instead.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::rc::Rc;

use patchlens_compute::{Tensor, ValueId};
use patchlens_dataset::{Field, Role};
use patchlens_display::{BagFields, FeatureMap, PaintedMap, PrincipalComponents, ReadRequest, bags};
use patchlens_formats::{Region, Selection};
use patchlens_protocol::request::{DrawFeatureMaps, ProbeFeatureMaps};
use patchlens_protocol::{Fact, MapColouring, MapInfo, PatchJob};
use patchlens_recipe::Output;
use patchlens_view::colours::colour_map;
use patchlens_view::short_number;

use crate::array_reads::read_one;
use crate::examples::{ExampleTask, ReadCaching};
use crate::failure::Result;
use crate::response::{Buffer, WithBuffers};
use crate::samples::Samples;

/// If a bag's features exceed this size, only its coordinates are drawn. If its coordinates do, it is not drawn.
const MAX_BAG_BYTES: u64 = 256 << 20;

/// A larger matrix is left to the Files tab.
const MAX_MATRIX_BYTES: u64 = 1 << 20;

/// Caches the maps of the last job, as a click on a map changes only its colours.
#[derive(Default)]
pub(crate) struct FeatureMapCache(RefCell<Option<MapsOfJob>>);

struct MapsOfJob {
    job: PatchJob,
    maps: Rc<[NamedMap]>,
}

/// A map, and the principal components that give its colours.
struct NamedMap {
    name: String,
    map: FeatureMap,
    components: PrincipalComponents,
}

impl NamedMap {
    fn new(name: &str, map: FeatureMap) -> Self {
        Self { name: name.into(), components: map.principal_components(), map }
    }

    /// The nearest colouring to `wanted` that the map's vectors are long enough for.
    fn colouring(&self, wanted: MapColouring) -> MapColouring {
        let last_channel = self.map.vector_len().saturating_sub(1);
        match wanted {
            _ if last_channel == 0 => MapColouring::Channel(0),
            MapColouring::Channel(channel) => MapColouring::Channel(channel.min(last_channel)),
            _ => wanted,
        }
    }

    /// The numbers that give the cell at `point` its colour, and what they are. `None` if no vector lies there.
    fn value_text(&self, point: [f64; 2], wanted: MapColouring) -> Option<String> {
        let map = &self.map;
        let number = map.vector_at(point)?;
        let caveat = if map.is_finite(number) { "" } else { ", with NaN and infinity as 0" };
        Some(match self.colouring(wanted) {
            MapColouring::Channel(channel) => match map.value_text(number, channel) {
                Some(value) if map.vector_len() == 1 => value,
                Some(value) => format!("{value} (channel {channel})"),
                None => format!("row {number}"),
            },
            MapColouring::Components => {
                let scores = map.scores(number, &self.components).map(|score| short_number(score.into()));
                format!("{} (PCA{caveat})", scores.join(", "))
            }
            MapColouring::Similarity(chosen) => {
                format!("{} (cosine{caveat})", short_number(map.similarity(number, chosen).into()))
            }
        })
    }
}

pub(crate) async fn draw(
    samples: &Samples,
    cache: &FeatureMapCache,
    request: &DrawFeatureMaps,
) -> Result<WithBuffers<Vec<MapInfo>>> {
    // Another job's maps are dropped before the new ones are read, as both may be large.
    let cached = cache.0.take().filter(|cached| cached.job == request.job);
    let maps = match cached {
        Some(cached) => cached.maps,
        None => find_maps(samples, &request.job).await?.into(),
    };
    cache.0.replace(Some(MapsOfJob { job: request.job.clone(), maps: maps.clone() }));

    let colours = colour_map(request.colour_map);
    let mut infos = Vec::new();
    let mut buffers = Vec::new();
    for named @ NamedMap { name, map, components } in maps.iter() {
        let PaintedMap { rgba, ranges } = match named.colouring(request.colouring) {
            MapColouring::Components => map.paint_components(components),
            MapColouring::Channel(channel) => map.paint_channel(channel, &colours),
            MapColouring::Similarity(point) => map.paint_similarity(point, &colours),
        };
        buffers.push(Buffer::Bytes(rgba));
        infos.push(MapInfo {
            name: name.clone(),
            size: map.size,
            vector_count: map.vector_count(),
            vector_len: map.vector_len(),
            ranges: ranges.into_iter().map(|range| range.map(f64::from)).collect(),
        });
    }
    Ok(WithBuffers { reply: infos, buffers })
}

/// The value at a point of each map that has a vector there.
pub(crate) fn probe(cache: &FeatureMapCache, request: &ProbeFeatureMaps) -> Vec<Fact> {
    let fact = |map: &NamedMap| Some(Fact::new(&map.name, map.value_text(request.point, request.colouring)?));
    match &*cache.0.borrow() {
        Some(cached) if cached.job == request.job => cached.maps.iter().filter_map(fact).collect(),
        _ => Vec::new(),
    }
}

async fn find_maps(samples: &Samples, job: &PatchJob) -> Result<Vec<NamedMap>> {
    let mut maps = Vec::new();
    for bag in bags(samples.dataset().schema()) {
        if let Some(map) = read_bag(samples, job.sample, bag, MAX_BAG_BYTES).await? {
            maps.push(NamedMap::new(bag.features.unwrap_or(bag.coordinates), map));
        }
    }
    // Whatever is wrong with the recipe is already shown beside it.
    if let Ok(grids) = recipe_grids(samples, job).await {
        maps.extend(grids);
    }
    if maps.is_empty() {
        for name in samples.field_names(Role::Array) {
            let values = read_if_small(samples, job.sample, name, MAX_MATRIX_BYTES).await?;
            if let Some(map) = values.as_ref().and_then(FeatureMap::of_matrix) {
                maps.push(NamedMap::new(name, map));
            }
        }
    }
    Ok(maps)
}

/// A sample's bag. If its features are larger than `max_feature_bytes`, it has only its coordinates.
pub(super) async fn read_bag(
    samples: &Samples,
    sample: usize,
    bag: BagFields<'_>,
    max_feature_bytes: u64,
) -> Result<Option<FeatureMap>> {
    let Some(coordinates) = read_if_small(samples, sample, bag.coordinates, MAX_BAG_BYTES).await? else {
        return Ok(None);
    };
    let features = match bag.features {
        Some(name) => read_if_small(samples, sample, name, max_feature_bytes).await?,
        None => None,
    };
    Ok(FeatureMap::of_bag(&coordinates, features.as_ref()))
}

/// All of a field's values, unless the sample lacks the field or it is larger than `max_bytes`.
async fn read_if_small(samples: &Samples, sample: usize, name: &str, max_bytes: u64) -> Result<Option<Tensor>> {
    let Some(field) = samples.dataset().field(sample, name)? else { return Ok(None) };
    if field.info().size_bytes() > max_bytes {
        return Ok(None);
    }
    Ok(Some(read_one(&*samples.fetcher, whole(&field)).await?))
}

fn whole(field: &Field) -> ReadRequest<'_> {
    let info = field.info();
    ReadRequest {
        array: field.array(),
        selection: Selection::of(&Region::whole(&info.shape)),
        size_bytes: info.size_bytes(),
    }
}

fn is_grid_of_features(output: &Output) -> bool {
    output.role == Role::Array && output.axes.len() == 3 && "cyx".chars().all(|letter| output.axes.contains(letter))
}

/// The recipe's outputs that are grids of features, the finest first.
async fn recipe_grids(samples: &Samples, job: &PatchJob) -> Result<Vec<NamedMap>> {
    let task = ExampleTask::new(samples, job, ReadCaching::Keep).await?;
    let mut draw = task.draw_preview(0).await?;
    let mut outputs = std::mem::take(&mut draw.plan.outputs);
    outputs.retain(is_grid_of_features);
    let wanted: Vec<ValueId> = outputs.iter().map(|output| output.node).collect();
    let evaluated = task.evaluate(&mut draw, &wanted).await?;

    let mut grids = Vec::new();
    for (output, values) in outputs.into_iter().zip(evaluated.values) {
        if !values.is_empty()
            && let Some(map) = FeatureMap::of_grid(&values.reshaped(&output.shape), &output.axes)
        {
            grids.push((output.name, map));
        }
    }
    grids.sort_by_key(|(_, map)| Reverse(map.vector_count()));

    let mut maps: Vec<NamedMap> = Vec::new();
    for (name, map) in grids {
        // A grid with the same vector length as the finest grid reuses its principal components, so that their colours
        // can be compared.
        let components = match maps.first() {
            Some(finest) if finest.map.vector_len() == map.vector_len() => finest.components.clone(),
            _ => map.principal_components(),
        };
        maps.push(NamedMap { name, map, components });
    }
    Ok(maps)
}

//! The store of the chosen sample's feature maps. A grid of feature vectors, or a bag (a list of vectors with
//! coordinates), is not an image. A worker paints it as one, and the Sample tab shows that picture in a pane of its
//! own.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::request::{DrawFeatureMaps, ProbeFeatureMaps};
use patchlens_protocol::{MapColouring, MapInfo, PatchJob};
use patchlens_view::camera::Plane;
use patchlens_view::colours::DEPTH_COLOUR_MAP;
use patchlens_view::link::Tab;
use patchlens_view::pixels::Pixels;

use super::answers::{Answered, Attempt, Loaded};
use super::app::App;
use super::source::Source;
use super::strip::Strip;
use super::viewport::Hover;
use crate::workers::{Lane, WithBuffers};

/// One grid or bag of features, painted with a pixel for each vector.
#[derive(Clone, PartialEq)]
pub(crate) struct FeatureMap {
    pub(crate) info: MapInfo,
    pub(crate) pixels: Pixels,
    /// The index of the colour map that single values were painted with.
    pub(crate) colour_map: usize,
}

impl FeatureMap {
    /// Without an image, this spacing gives a pane's square grid the proportions of the map.
    pub(crate) fn spacing(&self) -> [f64; 3] {
        let [columns, rows] = self.info.size;
        [columns as f64, rows as f64, 1.0]
    }
}

/// The chosen sample's maps. There are none outside the Sample tab.
#[derive(Clone, Copy)]
pub(crate) struct FeatureMaps {
    /// The maps that were painted last, which may be those of the previous sample.
    pub(crate) latest: Memo<Loaded<Arc<[FeatureMap]>>>,
    /// Whether newer maps are on their way.
    pub(crate) is_stale: Memo<bool>,
    /// What those maps were painted from.
    painted_from: Memo<Option<MapsQuestion>>,
}

/// What the maps' pixels depend on.
#[derive(Clone, PartialEq)]
struct MapsQuestion {
    job: PatchJob,
    colouring: MapColouring,
    colour_map: usize,
}

impl FeatureMaps {
    pub(super) fn new(app: App, strip: Strip) -> Self {
        let source = app.source;
        let is_wanted = Memo::new(move |_| {
            app.tab.get() == Some(Tab::Sample)
                && app.samples.loaded_catalogue().is_some_and(|catalogue| catalogue.has_maps)
        });
        let attempt = Memo::new(move |_| {
            // The maps wait until the strip of examples has a job, so a costly sample is not read before the user asks.
            let sample = strip.job(0)?.sample;
            if !is_wanted.get() {
                return None;
            }
            let job = app.recipe.first_job(sample)?;
            let colour_map = app.view.read().colour_map.unwrap_or(DEPTH_COLOUR_MAP);
            Some(source.attempt(MapsQuestion { job, colouring: colouring(app), colour_map }))
        });
        let painted = source.answer_to(
            move || attempt.get(),
            async move |attempt: Attempt<MapsQuestion>| {
                let maps = paint(source, attempt.question.clone()).await;
                Answered { question: attempt, answer: maps }
            },
        );
        let latest =
            Memo::new(move |_| if is_wanted.get() { Some(painted.get()?.answer) } else { Some(Ok(Arc::default())) });
        let is_stale = Memo::new(move |_| {
            attempt.read().is_some() && painted.get().map(|painted| painted.question) != attempt.get()
        });
        let painted_from = Memo::new(move |_| Some(painted.get()?.question.question));
        Self { latest, is_stale, painted_from }
    }

    /// The request for the values of the maps on show, under the pointer or else at the crosshair.
    pub(crate) fn probe(self, app: App) -> Option<ProbeFeatureMaps> {
        let viewport = app.viewport;
        let maps = self.list();
        let is_beside_volume = viewport.scene.read().as_ref().is_some_and(|scene| scene.planes().len() > 1);
        if maps.is_empty() || is_beside_volume {
            return None;
        }
        let shape = viewport.shape();
        let hovered = viewport.hover.get().and_then(|Hover { plane, pane_size, pixel }| {
            // Without an image every pane is a map, and each has its own proportions.
            let spacing = maps.get(viewport.active_pane.get()).map_or([1.0; 3], FeatureMap::spacing);
            let camera = viewport.camera(plane, pane_size, spacing);
            camera.voxel_from_pixel(pixel).filter(|_| plane.normal == Plane::ALL[0].normal)?;
            Some(camera.point_from_pixel(pixel))
        });
        let point = hovered.unwrap_or_else(|| viewport.navigation().cursor.map(|index| index as f64 + 0.5));
        let MapsQuestion { job, colouring, .. } = self.painted_from.get()?;
        Some(ProbeFeatureMaps { job, colouring, point: [0, 1].map(|axis| point[axis] / shape[axis] as f64) })
    }

    /// The maps to show. The list is empty until the first maps have loaded, and after a failure.
    pub(crate) fn list(self) -> Arc<[FeatureMap]> {
        self.latest.get().and_then(Result::ok).unwrap_or_default()
    }
}

/// How the view asks for features to be coloured.
fn colouring(app: App) -> MapColouring {
    let view = app.view.read();
    if view.shows_similarity {
        let cursor = app.viewport.navigation().cursor;
        let shape = app.viewport.shape();
        MapColouring::Similarity([0, 1].map(|axis| (cursor[axis] as f64 + 0.5) / shape[axis] as f64))
    } else if let Some(channel) = view.feature {
        MapColouring::Channel(channel)
    } else {
        MapColouring::Components
    }
}

async fn paint(source: Source, question: MapsQuestion) -> Result<Arc<[FeatureMap]>, String> {
    let MapsQuestion { job, colouring, colour_map } = question;
    let request = DrawFeatureMaps { job, colouring, colour_map };
    let WithBuffers { reply, buffers } = source.ask_with_buffers(Lane::FILES, request).await?;
    let maps = reply.into_iter().zip(buffers).map(|(info, buffer)| {
        let pixels = Pixels { width: info.size[0], rgba: buffer.to_vec() };
        FeatureMap { info, pixels, colour_map }
    });
    Ok(maps.collect())
}

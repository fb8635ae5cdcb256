//! The bar at the foot of the page: where the voxel under the pointer lies and its exact values, and what is drawing and
//! how much it caches.

use leptos::prelude::*;
use patchlens_protocol::request::{ProbeFeatureMaps, ProbeVoxel};
use patchlens_protocol::{Fact, ProbedLayer, Subject};
use patchlens_view::count_text;
use patchlens_view::link::{Tab, View};
use patchlens_view::world_position::world_position;

use crate::state::answers::Answered;
use crate::state::draw_status::DrawStatus;
use crate::state::feature_maps::FeatureMaps;
use crate::state::viewport::{Hover, Viewport};
use crate::state::{App, Stores};
use crate::workers::Lane;

const WORLD_EXPLANATION: &str =
    "The voxel's centre in the world. In a patient, R, A and S are negative towards the left, the back and the feet.";

/// The voxel whose values are shown.
#[derive(Clone, PartialEq)]
struct Probe {
    subject: Subject,
    voxel: [u64; 3],
    layers: Vec<ProbedLayer>,
    /// Its coordinates in the world as text, if it has any.
    world_position: Option<String>,
}

#[component]
pub(super) fn StatusBar(stores: Stores) -> impl IntoView {
    let Stores { app, strip, status, maps, .. } = stores;
    let listed_count = move || {
        let list = app.samples.loaded_list()?;
        if app.tab.get() != Some(Tab::Gallery) {
            return None;
        }
        Some(format!("{} shown", count_text(list.samples.len())))
    };
    let tier = move || {
        let recipe_time = match strip.selected_preview() {
            Some(preview) => format!(" · recipe {:.0} ms", preview.results.milliseconds),
            None => String::new(),
        };
        Some(format!("{}{recipe_time}", status.tier_name.get()?))
    };
    let cache_size = move || {
        status.tier_name.get()?;
        Some(format!("cache {} MB", status.cache_megabytes.get()))
    };
    view! {
        <footer>
            {voxel_values(app, status)}
            {map_values(app, maps)}
            {listed_count}
            <span class="spacer"></span>
            <span id="tier">{tier}</span>
            <span>{cache_size}</span>
        </footer>
    }
}

/// The voxel under the pointer, or else the one at the crosshair.
fn voxel_to_probe(viewport: Viewport, view: RwSignal<View>) -> Option<Probe> {
    let scene = viewport.scene.get()?;
    let hovered = viewport.hover.get().and_then(|Hover { plane, pane_size, pixel }| {
        viewport.camera(plane, pane_size, scene.spacing).voxel_from_pixel(pixel)
    });
    let voxel = hovered.unwrap_or_else(|| viewport.navigation().cursor);
    let world_position = world_position(&scene.world, scene.unit.as_deref(), scene.shape, voxel);
    let layers = scene.probed_layers(&view.read());
    Some(Probe { subject: scene.info.subject.clone(), voxel, layers, world_position })
}

/// A voxel's position and each layer's value there. The position is shown with its values, never ahead of them.
fn voxel_values(app: App, status: DrawStatus) -> impl IntoView {
    let App { source, viewport, .. } = app;
    let question = move || {
        let probe = voxel_to_probe(viewport, app.view)?;
        if status.has_first_picture.get() { Some(probe) } else { None }
    };
    let probed = source.answer_to(question, async move |probe: Probe| {
        let request = ProbeVoxel { subject: probe.subject.clone(), voxel: probe.voxel, layers: probe.layers.clone() };
        let values = source.ask(Lane::for_subject(&probe.subject), request).await;
        Answered { question: probe, answer: values }
    });
    move || {
        let Answered { question: Probe { voxel: [x, y, z], world_position, .. }, answer: values } = probed.get()?;
        let is_flat = viewport.scene.read().as_ref()?.shape[2] == 1;
        let position = if is_flat { format!("x {x} y {y}") } else { format!("x {x} y {y} z {z}") };
        let values = values.ok().map(|values| values.into_iter().map(layer_value).collect_view());
        Some(view! {
            <span id="position">{position}</span>
            {world_position.map(|text| view! { <span id="world-position" title=WORLD_EXPLANATION>{text}</span> })}
            {values}
        })
    }
}

/// The value of each feature map that has a vector at the same place.
fn map_values(app: App, maps: FeatureMaps) -> impl IntoView {
    let source = app.source;
    let request = Memo::new(move |_| maps.probe(app));
    let probed = source.answer_to(
        move || request.get(),
        async move |request: ProbeFeatureMaps| source.ask(Lane::FILES, request).await.unwrap_or_default(),
    );
    move || {
        let values = probed.get().filter(|_| request.read().is_some())?;
        Some(values.into_iter().map(layer_value).collect_view())
    }
}

fn layer_value(Fact { name, value }: Fact) -> impl IntoView {
    view! { <span data-field=name.clone()>{name.clone()} " " <b>{value}</b></span> }
}

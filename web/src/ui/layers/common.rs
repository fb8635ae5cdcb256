//! What the sections of the image and of the labels both have: the layer's name, and a note on estimated statistics.

use leptos::prelude::*;
use patchlens_protocol::LayerInfo;
use patchlens_view::given_spacing::GivenSpacing;
use patchlens_view::scene::Scene;
use patchlens_view::short_number;

use crate::state::App;

/// The layer's name, as a menu if the sample has other layers of its kind.
pub(super) fn layer_name(app: App, scene: &Scene, layer: &LayerInfo) -> AnyView {
    let is_labels = layer.is_labels;
    let candidates: Vec<&LayerInfo> = scene.info.layers.iter().filter(|other| other.is_labels == is_labels).collect();
    if candidates.len() == 1 {
        return view! { <span class="clipped">{layer.name.clone()}</span> }.into_any();
    }
    let options = candidates.into_iter().map(|candidate| {
        let is_selected = candidate.name == layer.name;
        view! { <option prop:selected=is_selected>{candidate.name.clone()}</option> }
    });
    let info = scene.info.clone();
    let shape = scene.shape;
    let channels = layer.channels;
    let on_change = move |event| {
        let name = event_target_value(&event);
        let has_same_shape = info.layers.iter().any(|other| other.name == name && other.shape() == shape);
        let has_as_many_channels = info.layers.iter().any(|other| other.name == name && other.channels == channels);
        app.viewport.change(|scene, view| {
            if is_labels {
                view.labels = Some(name);
                view.hidden_classes = Vec::new();
            } else {
                scene.keep_channels(view);
                view.image = Some(name);
                view.window = None;
                view.channel = None;
                view.shown_channels = None;
                if !has_as_many_channels {
                    view.channel_mode = None;
                }
                // The voxels of an image of another shape are not those that the user gave a size to.
                if !has_same_shape {
                    view.sample_spacing = GivenSpacing::default();
                }
            }
        });
    };
    view! { <select class="plain" aria-label="Field to show" on:change=on_change>{options.collect_view()}</select> }
        .into_any()
}

/// Says how much of a layer its statistics come from, if not from all of it.
pub(super) fn estimate_note(layer: &LayerInfo) -> Option<impl IntoView + use<>> {
    let share = layer.sampled_share?;
    let amount = if share < 0.001 {
        "under 0.1%".into()
    } else {
        let per_cent_to_a_tenth = (1000.0 * share).round() / 10.0;
        format!("{}%", short_number(per_cent_to_a_tenth))
    };
    Some(view! { <p class="muted">{format!("Estimated from {amount} of it.")}</p> })
}

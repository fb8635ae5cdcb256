//! The controls for the labels: whether they are filled or outlined, their opacity, and a legend of the classes in
//! which each can be hidden.

use leptos::prelude::*;
use patchlens_protocol::{LayerInfo, MAX_LISTED_CLASSES};
use patchlens_view::colours::label_colour;
use patchlens_view::legend::{LayerKey, LegendEntry};
use patchlens_view::scene::{Scene, Undrawn};

use super::common::{estimate_note, layer_name};
use crate::state::App;

const OTHER_SHAPE: &str = "▲ Not drawn: its shape is not the image's";
const OTHER_VIEW: &str = "▲ Not drawn: no pane has the view that it labels";
const MISPLACED: &str = "▲ Laid by index: its affine is not the image's";
const ROUNDED: &str = "Fractions are drawn rounded, so a probability counts above 0.5.";
const MORE_CLASSES: &str = "There may be more classes than can be listed.";

pub(super) fn labels_section(app: App, scene: &Scene, layer: &LayerInfo) -> impl IntoView + use<> {
    let opacity = Memo::new(move |_| match &*app.viewport.scene.read() {
        Some(scene) => scene.label_opacity(&app.view.read()),
        None => 0,
    });
    let style_text =
        move || if app.view.read().outline { "outline".into() } else { format!("fill {}%", opacity.get()) };
    let toggle_outline = move |_| app.view.update(|view| view.outline = !view.outline);

    let undrawn_warning = scene.undrawn_labels().map(|reason| match reason {
        Undrawn::OtherShape => OTHER_SHAPE,
        Undrawn::OtherView => OTHER_VIEW,
    });
    let has_fractions = layer.dtype.is_float() && !scene.is_sample();
    let no_classes = if layer.sampled_share.is_some() { "No label was seen." } else { "Nothing is labelled." };
    let entries = Memo::new(move |_| legend_entries(app).unwrap_or_default());
    let legend = move || entries.get().into_iter().map(|entry| legend_entry(app, entry)).collect_view();
    let is_full = move || entries.read().len() >= MAX_LISTED_CLASSES;
    view! {
        <section class="labels">
            <h2>
                {layer_name(app, scene, layer)}
                <button class="plain figure" title="Outline or fill (O)" on:click=toggle_outline>{style_text}</button>
            </h2>
            <input
                type="range"
                aria-label="Opacity of the labels"
                min="0"
                max="100"
                step="5"
                prop:value=opacity
                on:input=move |event| app.view.write().label_opacity = event_target_value(&event).parse().ok()
            />
            {undrawn_warning.map(|warning| view! { <p class="warning">{warning}</p> })}
            {scene.has_misplaced_overlay().then(|| view! { <p class="warning">{MISPLACED}</p> })}
            {has_fractions.then(|| view! { <p class="muted">{ROUNDED}</p> })}
            {move || entries.read().is_empty().then(|| view! { <p class="muted">{no_classes}</p> })}
            <ul class="legend">{legend}</ul>
            {move || is_full().then(|| view! { <p class="muted">{MORE_CLASSES}</p> })}
            {estimate_note(layer)}
        </section>
    }
}

/// The legend of the chosen labels, which grows as the panes come upon classes that an estimate has missed.
fn legend_entries(app: App) -> Option<Vec<LegendEntry>> {
    let scene = app.viewport.scene.get()?;
    let key = LayerKey { scene: scene.id, layer: scene.labels? };
    Some(app.viewport.seen_classes.read().legend(key, scene.label_layer()?))
}

/// A class's colour, name and percentage of the voxels. A click hides or shows the class.
fn legend_entry(app: App, LegendEntry { id, name, amount }: LegendEntry) -> impl IntoView {
    let [red, green, blue, _] = label_colour(id);
    let is_shown = move || !app.view.read().hidden_classes.contains(&id);
    let toggle = move |_| {
        app.view.update(|view| {
            if let Some(index) = view.hidden_classes.iter().position(|&hidden| hidden == id) {
                view.hidden_classes.remove(index);
            } else {
                view.hidden_classes.push(id);
            }
        });
    };
    view! {
        <li>
            <button aria-pressed=move || is_shown().to_string() title="Hide or show it" on:click=toggle>
                <span class="swatch" style:background=format!("rgb({red} {green} {blue})")></span>
                <span class="clipped">{name}</span>
                <span class="figure">{amount}</span>
            </button>
        </li>
    }
}

//! The controls for the labels: whether they are filled or outlined, their opacity, and a legend of the classes in
//! which each can be hidden.

use leptos::prelude::*;
use patchlens_protocol::{Class, LayerInfo};
use patchlens_view::colours::label_colour;
use patchlens_view::scene::Scene;

use super::common::{estimate_note, layer_name};
use crate::state::App;

const OTHER_SHAPE: &str = "▲ Not drawn: its shape is not the image's";
const MISPLACED: &str = "▲ Laid by index: its affine is not the image's";
const ROUNDED: &str = "Fractions are drawn rounded, so a probability counts above 0.5.";

pub(super) fn labels_section(app: App, scene: &Scene, layer: &LayerInfo) -> impl IntoView + use<> {
    let opacity = Memo::new(move |_| match &*app.viewport.scene.read() {
        Some(scene) => scene.label_opacity(&app.view.read()),
        None => 0,
    });
    let style_text =
        move || if app.view.read().outline { "outline".into() } else { format!("fill {}%", opacity.get()) };
    let toggle_outline = move |_| app.view.update(|view| view.outline = !view.outline);

    let has_other_shape = scene.overlay().is_none();
    let has_fractions = layer.dtype.is_float() && !scene.is_sample();
    let no_classes = if layer.sampled_share.is_some() { "No label was seen." } else { "Nothing is labelled." };
    let legend = layer.classes.iter().map(|class| legend_entry(app, layer, class));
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
            {has_other_shape.then(|| view! { <p class="warning">{OTHER_SHAPE}</p> })}
            {scene.has_misplaced_overlay().then(|| view! { <p class="warning">{MISPLACED}</p> })}
            {has_fractions.then(|| view! { <p class="muted">{ROUNDED}</p> })}
            {layer.classes.is_empty().then(|| view! { <p class="muted">{no_classes}</p> })}
            <ul class="legend">{legend.collect_view()}</ul>
            {estimate_note(layer)}
        </section>
    }
}

/// A class's colour, name and percentage of the voxels. A click hides or shows the class.
fn legend_entry(app: App, layer: &LayerInfo, class: &Class) -> impl IntoView + use<> {
    let id = class.id;
    let [red, green, blue, _] = label_colour(id);
    let share = match 100.0 * class.share {
        0.0 if layer.sampled_share.is_some() => "not seen".into(),
        0.0 => "none".into(),
        ..0.01 => "<0.01%".into(),
        per_cent => format!("{per_cent:.2}%"),
    };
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
                <span class="clipped">{class.name.clone()}</span>
                <span class="figure">{share}</span>
            </button>
        </li>
    }
}

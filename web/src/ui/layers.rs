//! How the image and the labels are shown: the window, the colour map, and the legend.

use leptos::ev::PointerEvent;
use leptos::prelude::*;
use patchlens_compute::DType;
use patchlens_protocol::{COLOUR, Class, LayerInfo};
use patchlens_view::colours::{COLOUR_MAPS, label_colour};
use patchlens_view::short_number;
use patchlens_view::window::Grip;

use super::bars::Bars;
use super::{number_field, said};
use crate::scene::Scene;
use crate::state::App;

#[component]
pub(super) fn Layers(app: App) -> impl IntoView {
    move || {
        let scene = app.scene.get()?;
        let image = scene.layer(scene.image).map(|layer| image(app, &scene, layer));
        let slowness = [scene.image, scene.labels].into_iter().find_map(|layer| scene.layer(layer)?.slowness.as_ref());
        let slowness = slowness.map(|text| view! { <p class="warning slow">"▲ "{said(text)}</p> });
        Some((image, scene.layer(scene.labels).map(|layer| labels(app, &scene, layer)), slowness))
    }
}

/// The layer's name, as a choice if the sample has others of its kind.
fn title(app: App, scene: &Scene, layer: &LayerInfo) -> AnyView {
    let is_labels = layer.is_labels;
    let others = scene.info.layers.iter().filter(|other| other.is_labels == is_labels);
    if others.clone().count() == 1 {
        return view! { <span class="clipped">{layer.name.clone()}</span> }.into_any();
    }
    let options = others
        .map(|other| view! { <option selected=other.name == layer.name>{other.name.clone()}</option> })
        .collect_view();
    let choose = move |event| {
        app.view.update(|view| match Some(event_target_value(&event)) {
            name if is_labels => (view.labels, view.hidden) = (name, Vec::new()),
            name => (view.image, view.window, view.channel) = (name, None, None),
        });
    };
    view! { <select class="plain" aria-label="Field to show" on:change=choose>{options}</select> }.into_any()
}

fn image(app: App, scene: &Scene, layer: &LayerInfo) -> impl IntoView + use<> {
    let (range, channels) = (layer.histogram.range, layer.channels);
    let window = Memo::new(move |_| {
        app.scene.read().as_ref().and_then(|scene| Some(scene.window(&app.view.read(), scene.image?))).unwrap_or(range)
    });
    let set_window = move |window: [f64; 2]| {
        app.view.update(|view| view.window = Some(window).filter(|[low, high]| low < high).or(view.window))
    };
    let per_cent =
        move |value: f64| (100.0 * (value - range[0]) / (range[1] - range[0]).max(f64::MIN_POSITIVE)).clamp(0.0, 100.0);

    let grip = StoredValue::new(None::<Grip>);
    let share_at = |event: &PointerEvent| {
        let bounds = event_target::<web_sys::Element>(event)
            .closest(".windowed")
            .ok()
            .flatten()
            .map(|target| target.get_bounding_client_rect());
        bounds.map_or(0.0, |bounds| (f64::from(event.client_x()) - bounds.left()) / bounds.width())
    };
    let drag = move |event: PointerEvent| {
        grip.get_value().iter().for_each(|grip| set_window(grip.window_at(share_at(&event))))
    };
    let press = move |event: PointerEvent| {
        event_target::<web_sys::Element>(&event).set_pointer_capture(event.pointer_id()).ok();
        grip.set_value(Some(Grip::new(range, window.get_untracked(), share_at(&event))));
    };
    let colour_maps = COLOUR_MAPS.map(|(name, _)| view! { <option>{name}</option> });
    let choose_colours = move |event| {
        app.view.update(|view| {
            view.colour_map = Some(event_target::<web_sys::HtmlSelectElement>(&event).selected_index() as usize)
        })
    };
    let choose_channel = move |event| app.view.update(|view| view.channel = event_target_value(&event).parse().ok());
    let channel = match channels {
        ..=1 => None,
        _ if layer.is_colour => Some(view! {
            <label class="control">"channel"
                <select class="field" aria-label="Channel" on:change=choose_channel prop:selectedIndex=move || app.view.read().channel.map_or(0, |channel| channel.min(channels - 1) + 1) as u32>
                    <option>"RGB"</option>{(0..channels).map(|channel| view! { <option>{channel}</option> }).collect_view()}
                </select>
            </label>
        }.into_any()),
        _ => Some(view! {
            <label class="control">
                {format!("channel, of {channels}")}
                {number_field("Channel", move || app.view.read().channel.unwrap_or(0).min(channels - 1).to_string(),
                    move |channel: u64| app.view.update(|view| view.channel = Some(channel.min(channels - 1))))}
            </label>
        }.into_any()),
    };
    let times = layer.times;
    let time = (times > 1).then(|| view! {
        <label class="control">
            {format!("time, of {times}")}
            {number_field("Time", move || app.view.read().time.min(times - 1).to_string(), move |time: u64| app.view.update(|view| view.time = time.min(times - 1)))}
        </label>
    });
    let non_finite = if layer.sampled.is_some() { "Some".into() } else { layer.non_finite.to_string() };
    let unfit = if layer.dtype == DType::Float64 { "NaN, infinite or beyond float32" } else { "NaN or infinite" };
    let is_wide = layer.dtype.size_bytes() == 8 && range[1] - range[0] < range[1].abs() * 1e-4;
    let is_colour = move || {
        app.scene
            .read()
            .as_ref()
            .is_some_and(|scene| scene.image.is_some_and(|layer| scene.channel(&app.view.read(), layer) == COLOUR))
    };
    view! {
        <section>
            <h2>{title(app, scene, layer)} <span class="figure">{layer.dtype.name()}</span></h2>
            <div class="windowed" title="Drag an edge or the middle of the window. Double-click to reset it."
                on:pointerdown=press on:pointermove=drag on:lostpointercapture=move |_| grip.set_value(None)
                on:dblclick=move |_| app.view.update(|view| view.window = None)>
                <Bars counts=layer.histogram.counts.chunks(2).map(|pair| pair.iter().sum()).collect() />
                <div class="window" style:left=move || format!("{}%", per_cent(window.get()[0]))
                    style:right=move || format!("{}%", 100.0 - per_cent(window.get()[1]))></div>
            </div>
            <div class="ends">
                {number_field("Low end of the window", move || short_number(window.get()[0]),
                    move |low: f64| set_window([low.max(f64::MIN), window.get_untracked()[1]]))}
                <select class="plain figure" aria-label="Colour map" hidden=is_colour on:change=choose_colours
                    prop:selectedIndex=move || app.colour_map()>{colour_maps}</select>
                {number_field("High end of the window", move || short_number(window.get()[1]),
                    move |high: f64| set_window([window.get_untracked()[0], high.min(f64::MAX)]))}
            </div>
            {channel}
            {time}
            {estimate(layer)}
            {(layer.non_finite > 0).then(|| view! { <p class="warning">{format!("▲ {non_finite} {unfit}, in magenta")}</p> })}
            {is_wide.then(|| view! { <p class="muted">"It is drawn as float32. The status bar has the exact values."</p> })}
        </section>
    }
}

fn estimate(layer: &LayerInfo) -> impl IntoView + use<> {
    let share = |share: f64| {
        if share < 0.001 { "under 0.1%".into() } else { format!("{}%", short_number((1000.0 * share).round() / 10.0)) }
    };
    layer.sampled.map(|sampled| view! { <p class="muted">{format!("Estimated from {} of it.", share(sampled))}</p> })
}

fn labels(app: App, scene: &Scene, layer: &LayerInfo) -> impl IntoView + use<> {
    let entry = |class: &Class| {
        let [r, g, b, _] = label_colour(class.id);
        let share = match 100.0 * class.share {
            0.0 if layer.sampled.is_some() => "not seen".into(),
            0.0 => "none".into(),
            ..0.01 => "<0.01%".into(),
            per_cent => format!("{per_cent:.2}%"),
        };
        let id = class.id;
        let toggle = move |_| {
            app.view.update(|view| match view.hidden.iter().position(|&other| other == id) {
                Some(place) => _ = view.hidden.remove(place),
                None => view.hidden.push(id),
            });
        };
        view! {
            <li><button aria-pressed=move || (!app.view.read().hidden.contains(&id)).to_string() title="Hide or show it" on:click=toggle>
                <span class="swatch" style:background=format!("rgb({r} {g} {b})")></span>
                <span class="clipped">{class.name.clone()}</span>
                <span class="figure">{share}</span>
            </button></li>
        }
    };
    let no_legend = if layer.sampled.is_some() { "No label was seen." } else { "Nothing is labelled." };
    let fill = Memo::new(move |_| app.scene.read().as_ref().map_or(0, |scene| scene.fill(&app.view.read())));
    view! {
        <section class="labels">
            <h2>{title(app, scene, layer)} <button class="plain figure" title="Outline or fill (O)" on:click=move |_| app.view.write().outline ^= true>
                {move || if app.view.read().outline { "outline".into() } else { format!("fill {}%", fill.get()) }}
            </button></h2>
            <input type="range" aria-label="Opacity of the labels" min="0" max="100" step="5" prop:value=fill
                on:input=move |event| app.view.update(|view| view.fill = event_target_value(&event).parse().ok()) />
            {scene.overlay().is_none().then(|| view! { <p class="warning">"▲ Not drawn: its shape is not the image's"</p> })}
            {(layer.dtype.is_float() && !scene.is_sample()).then(|| view! { <p class="muted">"Fractions are drawn rounded, so a probability counts above 0.5."</p> })}
            {layer.classes.is_empty().then(|| view! { <p class="muted">{no_legend}</p> })}
            <ul class="legend">{layer.classes.iter().map(entry).collect_view()}</ul>
            {estimate(layer)}
        </section>
    }
}

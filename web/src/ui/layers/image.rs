//! The controls for the image: its histogram with the intensity window over it, the windows for CT, the colour map,
//! the channels and the time point.

use leptos::ev::{Event, PointerEvent};
use leptos::prelude::*;
use patchlens_compute::{DType, Histogram};
use patchlens_protocol::{COLOUR_CHANNEL, ChannelMode, LayerInfo};
use patchlens_view::colours::COLOUR_MAPS;
use patchlens_view::ct_windows::{CT_WINDOWS, CtWindow, may_be_hounsfield};
use patchlens_view::number_on_axis;
use patchlens_view::scene::Scene;
use patchlens_view::window::{WindowDrag, with_high_end, with_low_end};
use web_sys::{Element, HtmlSelectElement};

use super::channels::channel_controls;
use super::common::{estimate_note, layer_name};
use crate::browser::dom::{capture_pointer, share_across};
use crate::state::App;
use crate::ui::histogram::Bars;
use crate::ui::widgets::{number_field, rich_text};

/// Each bar that is drawn sums this many bins of the layer's histogram.
const BINS_PER_BAR: usize = 2;

/// 64-bit values that span less than this fraction of their magnitude may differ by less than float32 can show.
const FLOAT32_SAFE_SHARE: f64 = 1e-4;

pub(super) fn image_section(app: App, scene: &Scene, layer: &LayerInfo) -> impl IntoView + use<> {
    let range = layer.histogram.range;
    let window = Memo::new(move |_| app.viewport.image_window().unwrap_or(range));
    view! {
        <section>
            <h2>{layer_name(app, scene, layer)} <span class="figure">{layer.dtype.name()}</span></h2>
            {windowed_histogram(app, &layer.histogram, window)}
            {window_fields(app, window)}
            {ct_window_menu(app, layer)}
            {channel_controls(app, scene, layer)}
            {settings_warning(layer)}
            {time_field(app, layer.time_points)}
            {estimate_note(layer)}
            {non_finite_warning(layer)}
            {precision_note(layer)}
        </section>
    }
}

/// Sets the window, unless its ends are out of order.
fn set_window(app: App, [low, high]: [f64; 2]) {
    if low < high {
        app.viewport.change(|scene, view| scene.set_window(view, Some([low, high])));
    }
}

/// The histogram, with the window as a box over it that can be dragged.
fn windowed_histogram(app: App, histogram: &Histogram, window: Memo<[f64; 2]>) -> impl IntoView + use<> {
    let range @ [least, greatest] = histogram.range;
    let counts = histogram.counts.chunks(BINS_PER_BAR).map(|bins| bins.iter().sum()).collect();
    let per_cent_across =
        move |value: f64| (100.0 * (value - least) / (greatest - least).max(f64::MIN_POSITIVE)).clamp(0.0, 100.0);

    let drag = StoredValue::new(None::<WindowDrag>);
    let on_press = move |event: PointerEvent| {
        capture_pointer(&event);
        drag.set_value(Some(WindowDrag::new(range, window.get_untracked(), share_across_histogram(&event))));
    };
    let on_move = move |event: PointerEvent| {
        if let Some(drag) = drag.get_value() {
            set_window(app, drag.window_at(share_across_histogram(&event)));
        }
    };
    view! {
        <div
            class="windowed"
            title="Drag an edge or the middle of the window. Double-click to reset it."
            on:pointerdown=on_press
            on:pointermove=on_move
            on:lostpointercapture=move |_| drag.set_value(None)
            on:dblclick=move |_| app.viewport.change(|scene, view| scene.set_window(view, None))
        >
            <Bars counts />
            <div
                class="window"
                style:left=move || format!("{}%", per_cent_across(window.get()[0]))
                style:right=move || format!("{}%", 100.0 - per_cent_across(window.get()[1]))
            ></div>
        </div>
    }
}

fn share_across_histogram(event: &PointerEvent) -> f64 {
    match event_target::<Element>(event).closest(".windowed") {
        Ok(Some(histogram)) => share_across(&histogram, event),
        _ => 0.0,
    }
}

/// The window's two ends as numbers, with the menu of colour maps between them.
fn window_fields(app: App, window: Memo<[f64; 2]>) -> impl IntoView {
    let low = move || number_on_axis(window.get()[0], window.get());
    let high = move || number_on_axis(window.get()[1], window.get());
    let set = move |typed: Option<[f64; 2]>| {
        if let Some(typed) = typed {
            set_window(app, typed);
        }
    };
    let set_low = move |low: f64| set(with_low_end(window.get_untracked(), low));
    let set_high = move |high: f64| set(with_high_end(window.get_untracked(), high));
    view! {
        <div class="ends">
            {number_field("Low end of the window", low, set_low)}
            {colour_map_menu(app)}
            {number_field("High end of the window", high, set_high)}
        </div>
    }
}

/// The menu is hidden while the image is shown in its own colours.
fn colour_map_menu(app: App) -> impl IntoView {
    let has_own_colours = move || match &*app.viewport.scene.read() {
        Some(scene) => scene.image.is_some_and(|layer| {
            let selection = scene.selection(&app.view.read(), layer);
            selection.mode != ChannelMode::Single || selection.current == COLOUR_CHANNEL
        }),
        None => false,
    };
    let on_change = move |event: Event| {
        let index = event_target::<HtmlSelectElement>(&event).selected_index();
        app.viewport.change(|scene, view| {
            scene.keep_channels(view);
            view.colour_map = Some(index as usize);
        });
    };
    // Each option says whether it is chosen, because a menu's own index would be set before it has any options.
    let options = COLOUR_MAPS.iter().enumerate().map(|(index, map)| {
        view! { <option prop:selected=move || app.viewport.colour_map() == index>{map.name}</option> }
    });
    view! {
        <select class="plain figure" aria-label="Colour map" hidden=has_own_colours on:change=on_change>
            {options.collect_view()}
        </select>
    }
}

/// The menu of windows for CT. It also shows while one of them is in use, which may be so from another sample.
fn ct_window_menu(app: App, layer: &LayerInfo) -> impl IntoView + use<> {
    let is_offered = may_be_hounsfield(layer);
    let chosen = Memo::new(move |_| {
        let scene = app.viewport.scene.get()?;
        let view = app.view.read();
        let image = scene.image?;
        CtWindow::with_ends(scene.chosen_window(&view, image, scene.channel(&view, image))?)
    });
    let on_change = move |event| {
        let name = event_target_value(&event);
        let preset = CT_WINDOWS.into_iter().find(|preset| preset.name == name);
        app.viewport.change(|scene, view| scene.set_window(view, preset.map(CtWindow::ends)));
    };
    let options = CT_WINDOWS.map(|preset| {
        view! { <option value=preset.name prop:selected=move || chosen.get() == Some(preset)>{preset.label()}</option> }
    });
    view! {
        <select
            class="field ct-windows"
            aria-label="CT window"
            title="Windows for CT, by their level and width in Hounsfield units"
            hidden=move || !is_offered && chosen.read().is_none()
            on:change=on_change
        >
            <option value="" prop:selected=move || chosen.read().is_none()>"CT window: none"</option>
            {options}
        </select>
    }
}

fn time_field(app: App, time_points: u64) -> Option<impl IntoView> {
    if time_points <= 1 {
        return None;
    }
    let time = move || app.view.read().time.min(time_points - 1).to_string();
    let set_time = move |time: u64| app.view.write().time = time.min(time_points - 1);
    Some(view! {
        <label class="control">
            {format!("time, of {time_points}")}
            {number_field("Time", time, set_time)}
        </label>
    })
}

fn settings_warning(layer: &LayerInfo) -> Option<impl IntoView + use<>> {
    let warning = layer.settings_warning.as_ref()?;
    Some(view! { <p class="warning" id="ignored-settings">"▲ " {rich_text(warning)}</p> })
}

fn non_finite_warning(layer: &LayerInfo) -> Option<impl IntoView + use<>> {
    if layer.non_finite == 0 {
        return None;
    }
    let count = if layer.sampled_share.is_some() { "Some".into() } else { layer.non_finite.to_string() };
    let kinds = if layer.dtype == DType::Float64 { "NaN, infinite or beyond float32" } else { "NaN or infinite" };
    Some(view! { <p class="warning">{format!("▲ {count} {kinds}, in magenta")}</p> })
}

fn precision_note(layer: &LayerInfo) -> Option<impl IntoView + use<>> {
    let [least, greatest] = layer.histogram.range;
    let loses_detail = layer.dtype.size_bytes() == 8 && greatest - least < greatest.abs() * FLOAT32_SAFE_SHARE;
    loses_detail.then(|| view! { <p class="muted">"It is drawn as float32. The status bar has the exact values."</p> })
}

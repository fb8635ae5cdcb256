//! The 3-D pane. The volume is rendered on the stage's canvas, underneath. This component is the box over it, which
//! draws the edges of the volume and of the patch, and turns them with the pointer or the arrow keys.

use leptos::ev::{KeyboardEvent, PointerEvent, WheelEvent};
use leptos::prelude::*;
use patchlens_protocol::ChannelMode;
use patchlens_view::pointer::{Rotation, Scroll};
use patchlens_world::Direction;

use super::pane_parts::alone_button;
use crate::browser::dom::{capture_pointer, client_pixel};
use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::strip::Strip;
use crate::state::volume::Volume;
use crate::ui::widgets::{ready_state, rich_text};

const TOO_COSTLY: &str = "It would read too much of this file. A store has a small copy of each volume.";

#[component]
pub(super) fn VolumePane(app: App, strip: Strip, status: DrawStatus, volume: Volume, number: usize) -> impl IntoView {
    let App { view, viewport, .. } = app;
    let rotate =
        move |rotation: Rotation| view.update(|view| view.orbit_degrees = rotation.applied_to(view.orbit_degrees));
    // Where the pointer was last seen, during a drag.
    let drag_pixel = StoredValue::new(None::<[f64; 2]>);
    let on_press = move |event: PointerEvent| {
        capture_pointer(&event);
        drag_pixel.set_value(Some(client_pixel(&event)));
    };
    let on_move = move |event: PointerEvent| {
        viewport.active_pane.set(number);
        if let Some(from) = drag_pixel.get_value() {
            let to = client_pixel(&event);
            drag_pixel.set_value(Some(to));
            rotate(Rotation::from_drag(from, to));
        }
    };
    let on_key = move |event: KeyboardEvent| {
        if let Some(rotation) = Rotation::from_key(&event.key()) {
            event.prevent_default();
            rotate(rotation);
        }
    };
    let on_wheel = move |event: WheelEvent| {
        event.prevent_default();
        let factor = Scroll::from_pixels(event.delta_y()).zoom_factor();
        viewport.navigate(|navigation| navigation.zoom_about(navigation.centre, factor));
    };
    let is_loading = move || volume.voxels.read().is_none();
    Effect::new(move || status.layout_changed.notify());
    view! {
        <div
            class="solid"
            tabindex="0"
            role="group"
            aria-label="3-D view; the arrow keys turn it"
            data-state=move || ready_state(!is_loading())
            on:pointerdown=on_press
            on:pointermove=on_move
            on:lostpointercapture=move |_| drag_pixel.set_value(None)
            on:keydown=on_key
            on:wheel=on_wheel
            on:focus=move |_| viewport.active_pane.set(number)
        >
            {edges(app, strip, volume)}
            {letters(volume)}
            <div class="caption figure">
                "3-D · "
                {move || lone_channel(app).map(|name| format!("{name} alone · "))}
                "drag to turn"
                {move || is_loading().then(|| view! { <span class="spinner"></span> })}
            </div>
            {missing_volume_notice(volume)}
            {alone_button(app, number)}
        </div>
    }
}

/// The name of the one channel that the pane has, while the planes show a composite.
fn lone_channel(app: App) -> Option<String> {
    let scene = app.viewport.scene.get()?;
    let view = app.view.read();
    let selection = scene.selection(&view, scene.image?);
    if selection.mode == ChannelMode::Single {
        return None;
    }
    Some(scene.channel_name(&view, scene.image?, selection.current))
}

/// The edges of the volume and of the selected patch.
fn edges(app: App, strip: Strip, volume: Volume) -> impl IntoView {
    let volume_edges = move || {
        let shape = app.viewport.shape();
        Some(volume.orbit()?.edges([0; 3], shape))
    };
    let patch = Memo::new(move |_| strip.selected_patch());
    let patch_edges = move || {
        let patch = patch.get()?;
        Some(volume.orbit()?.edges(patch.origin, patch.shape))
    };
    view! {
        <svg viewBox="-0.5 -0.5 1 1" aria-hidden="true">
            <path class="edges" d=volume_edges />
            <path class="box" d=patch_edges />
        </svg>
    }
}

/// The letters of a patient's directions, which turn with the volume.
fn letters(volume: Volume) -> impl IntoView {
    let letter = |(direction, [x, y]): (Direction, [f64; 2])| {
        let place = format!("--x: {x:.4}; --y: {y:.4}");
        view! { <span class="mark-text edge-letter" style=place>{direction.letter()}</span> }
    };
    move || Some(volume.orbit()?.letters().into_iter().map(letter).collect_view())
}

/// Says why no volume is shown, if none will be.
fn missing_volume_notice(volume: Volume) -> impl IntoView {
    move || {
        let reason = match volume.voxels.get()? {
            Ok(Some(_)) => return None,
            Ok(None) => view! { <p>{TOO_COSTLY}</p> }.into_any(),
            Err(message) => view! { <p>{rich_text(&message)}</p> }.into_any(),
        };
        Some(view! { <div class="offer">{reason}</div> })
    }
}

//! The keyboard.

use leptos::ev;
use leptos::prelude::*;
use patchlens_view::camera::Plane;
use patchlens_view::link::Tab;
use wasm_bindgen::JsCast;

use crate::state::App;

pub(super) const SHORTCUTS: [(&str, &str); 12] = [
    ("Click", "Move the crosshair"),
    ("Drag", "Pan, or move the patch from inside its box"),
    ("Shift + drag", "Pan from anywhere"),
    ("Wheel, ↑ ↓", "Step through the slices"),
    ("Page Up, Page Down", "Ten slices at a time"),
    ("Ctrl + wheel, + −", "Zoom"),
    ("0", "Fit the volume"),
    ("[ ]", "Previous or next sample"),
    ("← →", "Previous or next patch"),
    ("R", "Redraw the patches with the next seed"),
    ("M", "Hide or show the labels"),
    ("?", "This list"),
];

const ZOOM_STEP: f64 = 1.4;

pub(super) fn listen(app: App) {
    let hidden_fill = StoredValue::new(None);
    window_event_listener(ev::keydown, move |event| {
        let is_typing = event
            .target()
            .and_then(|target| target.dyn_into::<web_sys::Element>().ok())
            .is_some_and(|target| target.matches("input:not([type=checkbox]), select").unwrap_or(false));
        if is_typing || event.ctrl_key() || event.meta_key() || event.alt_key() {
            return;
        }
        let plane =
            app.scene.get_untracked().map(|scene| Plane::for_shape(scene.shape)).filter(|planes| planes.len() == 1);
        let plane = plane.map_or(app.active_plane.get_untracked(), |only| only[0]);
        let step = |slices: i64| app.navigate(|navigation| navigation.step(plane, slices));
        let zoom = |factor: f64| {
            app.navigate(|navigation| navigation.zoom_about(navigation.cursor.map(|index| index as f64 + 0.5), factor))
        };
        let (has_planes, has_samples) =
            (app.scene.read_untracked().is_some(), app.tab.get_untracked() == Some(Tab::Sample));
        match event.key().as_str() {
            "[" | "]" | "ArrowLeft" | "ArrowRight" | "r" | "R" if !has_samples => return,
            key if !has_planes && !["?", "[", "]"].contains(&key) => return,
            "ArrowUp" => step(1),
            "ArrowDown" => step(-1),
            "PageUp" => step(10),
            "PageDown" => step(-10),
            "+" | "=" => zoom(ZOOM_STEP),
            "-" | "_" => zoom(1.0 / ZOOM_STEP),
            "0" => app.view.update(|view| view.navigation = None),
            "[" => app.step_sample(-1),
            "]" => app.step_sample(1),
            "ArrowLeft" => app.view.update(|view| view.step_patch(-1)),
            "ArrowRight" => app.view.update(|view| view.step_patch(1)),
            "r" | "R" => app.redraw(),
            "m" | "M" => app.view.update(|view| match view.fill.replace(0) {
                Some(0) => view.fill = hidden_fill.get_value(),
                shown => hidden_fill.set_value(shown),
            }),
            "?" => document()
                .get_element_by_id("help-button")
                .iter()
                .for_each(|button| button.unchecked_ref::<web_sys::HtmlElement>().click()),
            _ => return,
        }
        event.prevent_default();
    });
}

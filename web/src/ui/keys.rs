//! The keyboard.

use leptos::ev;
use leptos::prelude::*;
use patchlens_view::camera::Plane;
use patchlens_view::link::Tab;
use wasm_bindgen::JsCast;

use crate::state::App;

pub(super) const SHORTCUTS: [(&str, &str); 18] = [
    ("1 to 6", "Go to a tab"),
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
    ("O", "Outline or fill the labels"),
    ("F", "Show one pane alone"),
    ("Arrows, Enter", "In the gallery: move, and open"),
    ("Ctrl + Z, Ctrl + Shift + Z", "Undo or redo a change to the recipe"),
    ("Esc", "Close the chosen step"),
    ("?", "This list"),
];

const ZOOM_STEP: f64 = 1.4;

pub(super) fn listen(app: App) {
    let hidden_fill = StoredValue::new(None);
    window_event_listener(ev::keydown, move |event| {
        let target = event.target().and_then(|target| target.dyn_into::<web_sys::Element>().ok());
        let is_in = |selector: &str| target.as_ref().is_some_and(|target| target.matches(selector).unwrap_or(false));
        let (key, is_command) = (event.key(), event.ctrl_key() || event.meta_key());
        if is_command && ["z", "Z", "y"].contains(&&*key) && !is_in("textarea, input.field") {
            event.prevent_default();
            return app.step_undo(if key == "z" && !event.shift_key() { -1 } else { 1 });
        }
        if is_in("input:not([type=checkbox]), select, textarea")
            || is_command
            || event.alt_key()
            || event.default_prevented()
        {
            return;
        }
        let slots = app.scene.get_untracked().map_or_else(Vec::new, |scene| scene.slots());
        let pane = app.view.read_untracked().only.unwrap_or(app.active_pane.get_untracked());
        let plane = slots.get(pane).or(slots.first()).map_or(Plane::ALL[0], |slot| slot.plane);
        let step = |slices: i64| app.navigate(|navigation| navigation.step(plane, slices));
        let zoom = |factor: f64| {
            app.navigate(|navigation| navigation.zoom_about(navigation.cursor.map(|index| index as f64 + 0.5), factor))
        };
        let Some(tab) = app.tab.get_untracked().or((key == "?").then_some(Tab::Health)) else { return };
        let has_panes = tab == Tab::Sample || !slots.is_empty();
        match key.as_str() {
            "1" | "2" | "3" | "4" | "5" | "6" => app.choose_tab(Tab::ALL[usize::from(key.as_bytes()[0] - b'1')].0),
            "Escape" if document().query_selector(":popover-open").is_ok_and(|open| open.is_none()) => {
                app.view.write().step = None
            }
            "[" | "]" | "r" | "R" if [Tab::Files, Tab::Health, Tab::Runs].contains(&tab) => return,
            "ArrowLeft" | "ArrowRight" if tab != Tab::Sample => return,
            key if !has_panes && !["?", "[", "]", "r", "R"].contains(&key) => return,
            "o" | "O" => app.view.write().outline ^= true,
            "f" | "F" => app.view.update(|view| view.only = view.only.xor(Some(pane))),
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

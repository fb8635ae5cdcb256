//! Carries out the keyboard shortcuts that work anywhere on the page. [`Shortcut`] says what each key means. The
//! gallery, the tree of files and the 3-D pane handle some keys of their own first.

use js_sys::Reflect;
use leptos::ev::{self, KeyboardEvent};
use leptos::prelude::*;
use patchlens_view::camera::Plane;
use patchlens_view::link::Tab;
use patchlens_view::shortcuts::{Focus, FocusedBy, PaneShortcut, Shortcut};
use wasm_bindgen::JsCast;
use web_sys::{Element, Event, HtmlElement, HtmlInputElement};

use super::start::can_close_start;
use super::tabs::layout_of;
use crate::state::App;
use crate::state::recipe::HistoryStep;
use crate::state::source::StartScreen;

/// The elements that have an undo of their own.
const TEXT_FIELDS: &str = "textarea, input.field";

/// The attribute in which a field of the recipe's form has the value that is in use.
const IN_USE: &str = "data-in-use";

/// The selector of each kind of element that needs some keys itself. The first that matches counts.
const KEY_TAKERS: [(&str, Focus); 3] = [
    ("input[type=range]", Focus::Slider),
    ("select", Focus::Menu),
    ("input:not([type=checkbox], [type=file]), textarea", Focus::TextField),
];

/// The handler of key presses, and what it remembers between them.
#[derive(Clone, Copy)]
struct Keyboard {
    app: App,
    /// The labels' opacity before they were hidden, which is restored when they are shown again.
    opacity_before_hiding: StoredValue<Option<u8>>,
    /// Whether a click or the Tab key has last moved the focus.
    focused_by: StoredValue<FocusedBy>,
}

pub(super) fn listen_for_keys(app: App) {
    let focused_by = StoredValue::new(FocusedBy::Keyboard);
    let keyboard = Keyboard { app, opacity_before_hiding: StoredValue::new(None), focused_by };
    window_event_listener(ev::pointerdown, move |_| focused_by.set_value(FocusedBy::Pointer));
    window_event_listener(ev::keydown, move |event| {
        if event.key() == "Tab" {
            focused_by.set_value(FocusedBy::Keyboard);
        }
        if keyboard.handle(&event) {
            event.prevent_default();
        }
    });
    window_event_listener(ev::input, |event| apply_undone_text(&event));
}

/// The browser's own Undo and Redo change a field's text, but send no `change`. This sends it, so that the value on
/// show is the one in use.
fn apply_undone_text(event: &Event) {
    let input_type = Reflect::get(event, &"inputType".into()).unwrap_or_default();
    if (input_type == "historyUndo" || input_type == "historyRedo")
        && target_matches(event, "input.field")
        && let Ok(change) = Event::new("change")
    {
        event_target::<Element>(event).dispatch_event(&change).ok();
    }
}

/// The field of the recipe's form that a key was pressed in, if any.
fn recipe_field(event: &Event) -> Option<HtmlInputElement> {
    event.target()?.dyn_into::<HtmlInputElement>().ok().filter(|field| field.has_attribute(IN_USE))
}

fn target_matches(event: &Event, selector: &str) -> bool {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    target.is_some_and(|target| target.matches(selector).unwrap_or(false))
}

fn focus_of(event: &Event) -> Focus {
    KEY_TAKERS
        .into_iter()
        .find(|(selector, _)| target_matches(event, selector))
        .map_or(Focus::Other, |(_, focus)| focus)
}

/// Takes back what has been typed into a field of the recipe's form and not yet entered. Returns whether there was any.
fn discard_typing(event: &Event) -> bool {
    let Some(field) = recipe_field(event) else { return false };
    let in_use = field.get_attribute(IN_USE).unwrap_or_default();
    let has_typing = field.value() != in_use;
    if has_typing {
        field.set_value(&in_use);
    }
    has_typing
}

/// What a key does to the recipe's history when it is pressed with Ctrl or Command.
fn history_step(event: &KeyboardEvent) -> Option<HistoryStep> {
    match event.key().as_str() {
        "z" if !event.shift_key() => Some(HistoryStep::Undo),
        "z" | "Z" | "y" => Some(HistoryStep::Redo),
        _ => None,
    }
}

fn no_popover_is_open() -> bool {
    document().query_selector(":popover-open").is_ok_and(|open| open.is_none())
}

impl Keyboard {
    /// Returns whether the key did something.
    fn handle(self, event: &KeyboardEvent) -> bool {
        if event.ctrl_key() || event.meta_key() {
            let Some(step) = history_step(event) else { return false };
            return self.step_history(step, event);
        }
        let key = event.key();
        if focus_of(event).keeps(&key, self.focused_by.get_value()) || event.alt_key() || event.default_prevented() {
            return false;
        }
        match Shortcut::from_key(&key) {
            Some(Shortcut::Close) if discard_typing(event) => true,
            // Escape empties a search box.
            Some(Shortcut::Close) if target_matches(event, "[type=search]:not(:placeholder-shown)") => false,
            Some(shortcut) if self.is_available(shortcut) => {
                self.carry_out(shortcut);
                true
            }
            _ => false,
        }
    }

    /// Undoes or redoes a change to the recipe, unless the key belongs to a field. Returns whether it was handled.
    fn step_history(self, step: HistoryStep, event: &Event) -> bool {
        if discard_typing(event) {
            return true;
        }
        if recipe_field(event).is_none() && target_matches(event, TEXT_FIELDS) {
            return false;
        }
        self.app.recipe.step_history(step);
        true
    }

    fn is_available(self, shortcut: Shortcut) -> bool {
        let Some(tab) = self.app.tab.get_untracked() else {
            let closes_start =
                shortcut == Shortcut::Close && no_popover_is_open() && untrack(|| can_close_start(self.app));
            return closes_start || shortcut == Shortcut::ShowHelp;
        };
        match shortcut {
            Shortcut::ShowHelp | Shortcut::GoToTab(_) => true,
            // Escape closes a popover first.
            Shortcut::Close => no_popover_is_open(),
            Shortcut::StepSample(_) | Shortcut::Redraw => layout_of(tab).has_recipe,
            Shortcut::StepPatch(_) => tab == Tab::Sample,
            Shortcut::Pane(_) => tab == Tab::Sample || !self.planes().is_empty(),
        }
    }

    fn carry_out(self, shortcut: Shortcut) {
        let app = self.app;
        match shortcut {
            Shortcut::ShowHelp => {
                if let Some(button) = document().get_element_by_id("help-button") {
                    button.unchecked_ref::<HtmlElement>().click();
                }
            }
            Shortcut::GoToTab(tab) => app.choose_tab(tab),
            Shortcut::Close if app.tab.get_untracked().is_none() => app.source.start_screen.set(StartScreen::Closed),
            Shortcut::Close => app.view.write().step = None,
            Shortcut::StepSample(by) => app.step_sample(by),
            Shortcut::StepPatch(by) => app.view.write().step_patch(by),
            Shortcut::Redraw => app.redraw(),
            Shortcut::Pane(shortcut) => self.carry_out_in_pane(shortcut),
        }
    }

    fn carry_out_in_pane(self, shortcut: PaneShortcut) {
        let App { view, viewport, .. } = self.app;
        let pane = untrack(|| viewport.lone_pane()).unwrap_or(viewport.active_pane.get_untracked());
        match shortcut {
            PaneShortcut::StepSlices(slices) => {
                let planes = self.planes();
                let plane = planes.get(pane).or(planes.first()).copied().unwrap_or(Plane::ALL[0]);
                viewport.navigate(|navigation| navigation.step(plane, slices));
            }
            PaneShortcut::Zoom(factor) => viewport.navigate(|navigation| {
                let crosshair = navigation.cursor.map(|index| index as f64 + 0.5);
                navigation.zoom_about(crosshair, factor);
            }),
            PaneShortcut::Fit => view.write().navigation = None,
            PaneShortcut::ToggleLabels => view.update(|view| {
                if view.label_opacity == Some(0) {
                    view.label_opacity = self.opacity_before_hiding.get_value();
                } else {
                    self.opacity_before_hiding.set_value(view.label_opacity);
                    view.label_opacity = Some(0);
                }
            }),
            PaneShortcut::ToggleOutline => view.update(|view| view.outline = !view.outline),
            PaneShortcut::ToggleAlone => viewport.toggle_alone(pane),
        }
    }

    /// The plane of each pane that shows slices.
    fn planes(self) -> Vec<Plane> {
        match self.app.viewport.scene.get_untracked() {
            Some(scene) => scene.slice_panes().iter().map(|pane| pane.plane).collect(),
            None => Vec::new(),
        }
    }
}

//! Keeps the view and the URL in step, both ways, so that a link or the browser's Back button restores a view.

use std::time::Duration;

use leptos::ev::{self, PopStateEvent};
use leptos::prelude::*;
use patchlens_view::link::View;
use wasm_bindgen::JsValue;

use super::app::App;

/// How long the URL waits after a change, because browsers refuse to change it many times a second.
const URL_DELAY: Duration = Duration::from_millis(200);

/// The `history.state` that marks the entries that the page writes. An entry for a link that the user typed has no
/// state.
const WRITTEN_BY_PAGE: JsValue = JsValue::TRUE;

/// A view, and the timer that writes it into the URL.
struct DelayedUrl {
    view: View,
    timer: Option<TimeoutHandle>,
}

pub(super) fn view_in_url() -> View {
    let query = location().search().unwrap_or_default();
    let fragment = location().hash().unwrap_or_default();
    View::from_query(&(query + &fragment))
}

impl App {
    /// Brings the URL up to date with the view. Only navigation, such as to another tab or sample, adds an entry to the
    /// browser's history.
    pub(crate) fn write_url(self) {
        self.write_url_of(&self.view.read_untracked());
    }

    fn write_url_of(self, view: &View) {
        let Ok(history) = window().history() else { return };
        let link = view.link();
        let problem = link.clone().err();
        if *self.link_problem.read_untracked() != problem {
            self.link_problem.set(problem);
        }
        let Ok(query) = link else { return };
        let url = if query.is_empty() { location().pathname().unwrap_or_default() } else { format!("?{query}") };
        if view_in_url().needs_history_entry(view) {
            history.push_state_with_url(&WRITTEN_BY_PAGE, "", Some(&url)).ok();
        } else {
            history.replace_state_with_url(&WRITTEN_BY_PAGE, "", Some(&url)).ok();
        }
    }

    /// From here on, the URL follows the view, and the view follows Back and Forward.
    pub(super) fn sync_with_url(self) {
        Effect::new(move |last: Option<DelayedUrl>| {
            let view = self.view.get();
            if let Some(last) = last {
                if let Some(timer) = last.timer {
                    timer.clear();
                }
                // An entry that is being left gets its latest changes at once, so that Back finds them.
                if last.view.needs_history_entry(&view) && !view_in_url().needs_history_entry(&last.view) {
                    self.write_url_of(&last.view);
                }
            }
            DelayedUrl { view, timer: set_timeout_with_handle(move || self.write_url(), URL_DELAY).ok() }
        });
        window_event_listener(ev::beforeunload, move |_| self.write_url());
        window_event_listener(ev::popstate, move |event| self.read_url(&event));
    }

    fn read_url(self, event: &PopStateEvent) {
        let mut linked = view_in_url();
        let present = self.view.get_untracked();
        let is_same_source = linked.source == present.source;
        let is_same_recipe =
            is_same_source && linked.samples_key == present.samples_key && linked.recipe.name == present.recipe.name;
        // The Back button must not revert edits to the recipe, which have an undo of their own.
        if is_same_recipe && event.state().is_truthy() {
            linked.recipe = present.recipe;
            linked.step = present.step;
            linked.as_text = present.as_text;
        }
        self.viewport.keep_position_of(&linked);
        self.view.set(linked);
        if !is_same_source {
            self.open_linked_source();
        }
    }
}

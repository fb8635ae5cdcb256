//! Keeps the view and the URL in step, both ways, so that a link or the browser's Back button restores a view.

use std::time::Duration;

use leptos::ev::{self, PopStateEvent};
use leptos::prelude::*;
use patchlens_view::link::View;
use wasm_bindgen::JsValue;

use super::app::App;
use crate::browser::session;

/// How long the URL waits after a change, because browsers refuse to change it many times a second.
const URL_DELAY: Duration = Duration::from_millis(200);

/// How long the URL waits after the browser has refused to change it, as Safari does after 100 changes in a short time.
const REFUSED_URL_DELAY: Duration = Duration::from_secs(2);

/// Where the page leaves its view in the tab's session storage, for a reload.
const LAST_VIEW_KEY: &str = "patchlens view";

/// The `history.state` that marks the entries that the page writes. An entry for a link that the user typed has no
/// state.
const WRITTEN_BY_PAGE: JsValue = JsValue::TRUE;

/// A view, and the timer that writes it into the URL.
struct DelayedUrl {
    view: View,
    timer: Option<TimeoutHandle>,
}

/// The view that the page starts with. A browser reloads the URL as it was when the user asked, which may lack the last
/// changes, so a reload goes by the view that the page left behind.
pub(super) fn first_view() -> View {
    match session::take(LAST_VIEW_KEY) {
        Some(query) if session::is_reload() => View::from_query(&query),
        _ => view_in_url(),
    }
}

/// The page's own URL, with a view's `query`.
fn absolute_url(query: &str) -> String {
    let page = location().origin().unwrap_or_default() + &location().pathname().unwrap_or_default();
    if query.is_empty() { page } else { format!("{page}?{query}") }
}

fn view_in_url() -> View {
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

    /// The link to the view, whether or not the browser's URL has caught up with it.
    pub(crate) fn absolute_link(self) -> String {
        absolute_url(&self.view.read_untracked().to_query())
    }

    /// The view that the URL stands for. Its recipe is named as the page would name it, which is no step for Back to undo.
    fn linked_view(self) -> View {
        let view = view_in_url();
        untrack(|| self.with_recipe_named(&view)).unwrap_or(view)
    }

    fn write_url_of(self, view: &View) {
        let Ok(history) = window().history() else { return };
        let link = view.link();
        let problem = link.clone().err();
        if *self.link_problem.read_untracked() != problem {
            self.link_problem.set(problem);
        }
        let Ok(query) = link else { return };
        let url = absolute_url(&query);
        let outcome = if self.linked_view().needs_history_entry(view) {
            history.push_state_with_url(&WRITTEN_BY_PAGE, "", Some(&url))
        } else {
            history.replace_state_with_url(&WRITTEN_BY_PAGE, "", Some(&url))
        };
        if outcome.is_err() {
            set_timeout(move || self.write_url_if_behind(), REFUSED_URL_DELAY);
        }
    }

    fn write_url_if_behind(self) {
        if view_in_url().to_query() != self.view.read_untracked().to_query() {
            self.write_url();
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
                if last.view.needs_history_entry(&view) && !self.linked_view().needs_history_entry(&last.view) {
                    self.write_url_of(&last.view);
                }
            }
            DelayedUrl { view, timer: set_timeout_with_handle(move || self.write_url(), URL_DELAY).ok() }
        });
        // The user may be on the way to the address bar, to another tab, or to another page.
        for event in ["blur", "visibilitychange", "beforeunload"] {
            window_event_listener_untyped(event, move |_| self.write_url_if_behind());
        }
        window_event_listener_untyped("pagehide", move |_| {
            session::put(LAST_VIEW_KEY, &self.view.read_untracked().to_query());
        });
        window_event_listener(ev::popstate, move |event| self.read_url(&event));
    }

    fn read_url(self, event: &PopStateEvent) {
        let mut linked = self.linked_view();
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

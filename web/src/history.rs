//! Keeping the view and the URL in step, both ways.

use std::time::Duration;

use leptos::ev;
use leptos::prelude::*;
use patchlens_view::link::View;
use wasm_bindgen::JsValue;

use crate::state::App;

/// Browsers refuse to change the URL many times a second.
const LINK_DELAY: Duration = Duration::from_millis(200);

pub(crate) fn linked_view() -> View {
    View::from_query(&(location().search().unwrap_or_default() + &location().hash().unwrap_or_default()))
}

impl App {
    /// Brings the URL up to date with the view.
    pub(crate) fn write_link(self) {
        let (view, Ok(history)) = (self.view.read_untracked(), window().history()) else { return };
        let link = view.link();
        self.link_problem.maybe_update(|problem| std::mem::replace(problem, link.clone().err()) != *problem);
        let Ok(query) = link else { return };
        let url = if query.is_empty() { location().pathname().unwrap_or_default() } else { format!("?{query}") };
        match linked_view().is_elsewhere(&view) {
            true => history.push_state_with_url(&JsValue::TRUE, "", Some(&url)).ok(),
            false => history.replace_state_with_url(&JsValue::TRUE, "", Some(&url)).ok(),
        };
    }

    pub(crate) fn follow_link(self) {
        Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
            self.view.track();
            timer.flatten().inspect(|timer| timer.clear());
            set_timeout_with_handle(move || self.write_link(), LINK_DELAY).ok()
        });
        window_event_listener(ev::beforeunload, move |_| self.write_link());
        window_event_listener(ev::popstate, move |event| {
            let (mut linked, present) = (linked_view(), self.view.get_untracked());
            let is_other_source = linked.source != present.source;
            // Going back to another place must not take back edits, which have an undo of their own. A typed link has no state.
            if event.state().is_truthy()
                && !is_other_source
                && (&linked.recipe.name, &linked.within) == (&present.recipe.name, &present.within)
            {
                (linked.recipe, linked.step, linked.as_text) = (present.recipe, present.step, present.as_text);
            }
            self.view.set(linked);
            if is_other_source {
                self.open_linked();
            }
        });
    }
}

//! What the stage says in place of its panes: that they are loading, that they failed, or that there is nothing to
//! draw.

use leptos::prelude::*;
use patchlens_view::link::Tab;

use crate::state::source::Source;
use crate::state::{App, Stores};
use crate::ui::widgets::{Failure, Notice, Waiting};

const SAMPLE_FAILED: &str = "This sample could not be opened";

/// The notice that the stage should have, if any. This reads signals, so call it in a reactive closure.
pub(super) fn stage_notice(stores: Stores, is_shown: Signal<bool>, has_panes: impl Fn() -> bool) -> Option<AnyView> {
    let App { source, tab, samples, viewport, .. } = stores.app;
    let is_of_sample = tab.get()? != Tab::Files;
    if !is_shown.get() {
        return None;
    }
    let catalogue = samples.catalogue.get();
    let subject = viewport.subject.get();
    let info = viewport.info.get();

    if is_of_sample {
        match catalogue {
            None => return Some(waiting("Finding the samples…")),
            Some(Err(message)) => return Some(failure(source, "No samples were found", message)),
            Some(Ok(_)) => {}
        }
    }
    if subject.is_none() {
        return if is_of_sample && samples.list.read().is_some() { Some(no_such_sample()) } else { None };
    }
    if let Some(message) = stores.status.failure.get() {
        return Some(cannot_draw(message));
    }
    match info {
        None => Some(waiting("Opening…")),
        Some(Err(message)) if is_of_sample => Some(failure(source, SAMPLE_FAILED, message)),
        Some(Err(message)) => Some(failure(source, "This could not be opened", message)),
        Some(Ok(_)) if has_panes() => None,
        Some(Ok(_)) => Some(notice_without_layers(stores)),
    }
}

/// A sample that has neither an image nor labels may still have feature maps on their way.
fn notice_without_layers(Stores { app, strip, maps, .. }: Stores) -> AnyView {
    match maps.latest.get() {
        None if strip.has_jobs() || app.recipe.choice.read().is_none() => waiting("Opening…"),
        Some(Err(message)) => failure(app.source, SAMPLE_FAILED, message),
        _ => nothing_to_draw(),
    }
}

fn waiting(text: &'static str) -> AnyView {
    view! { <Waiting text /> }.into_any()
}

fn failure(source: Source, title: &'static str, message: String) -> AnyView {
    view! { <Failure source title message /> }.into_any()
}

fn no_such_sample() -> AnyView {
    view! {
        <Notice title="There is no such sample">
            <p>"The link names a sample that is not in this dataset. Choose one from the list."</p>
        </Notice>
    }
    .into_any()
}

fn cannot_draw(message: String) -> AnyView {
    view! {
        <Notice title="Nothing can be drawn">
            <p class="error">{message}</p>
        </Notice>
    }
    .into_any()
}

fn nothing_to_draw() -> AnyView {
    view! {
        <Notice title="There is nothing to draw">
            <p>"This sample has no image, labels or coordinates. The Files tab shows any array."</p>
        </Notice>
    }
    .into_any()
}

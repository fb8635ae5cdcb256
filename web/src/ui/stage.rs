//! The middle of the screen in the Sample and Files tabs: the panes, and what is shown in their place.

use leptos::prelude::*;
use patchlens_view::link::Tab;

use super::canvas::StageCanvas;
use super::files::{NodeView, Toolbar};
use super::maps::Maps;
use super::pane::{Content, Pane};
use super::patches::{Inspector, Patches};
use super::solid::{SolidPane, Volume};
use super::status::Status;
use super::{Failure, Notice, Waiting};
use crate::sampler::Sampler;
use crate::state::App;
use crate::strip::Strip;

const MAX_PANES: usize = 6;

#[component]
pub(super) fn Stage(
    app: App,
    strip: Strip,
    status: Status,
    sampler: Sampler,
    maps: Maps,
    is_shown: Signal<bool>,
) -> impl IntoView {
    let volume = Volume::new(app, status);
    // `None` is the 3-D pane.
    let all = Memo::new(move |_| {
        let slots = app.scene.get().map_or_else(Vec::new, |scene| scene.slots());
        let is_volume = slots.iter().any(|slot| slot.plane != slots[0].plane);
        let others =
            if is_volume { vec![None] } else { (0..maps.list().len()).map(|map| Some(Content::Map(map))).collect() };
        Vec::from_iter(
            slots.into_iter().map(|slot| Some(Content::Slice(slot))).chain(others).take(MAX_PANES).enumerate(),
        )
    });
    let panes = Memo::new(move |_| {
        app.view.read().only.and_then(|only| all.read().get(only).copied()).map_or_else(|| all.get(), |only| vec![only])
    });
    let pane = move |(number, content): (usize, Option<Content>)| match content {
        Some(content) => view! { <Pane app strip status sampler maps number content /> }.into_any(),
        None => view! { <SolidPane app strip status volume number /> }.into_any(),
    };
    let has_samples = Memo::new(move |_| app.tab.get() == Some(Tab::Sample) && app.opened().is_some());
    let in_files = Memo::new(move |_| (app.tab.get() == Some(Tab::Files)).then(|| app.opening.get()));
    let step = Memo::new(move |_| app.view.read().step.filter(|_| has_samples.get()));
    let notice = move || {
        let is_sample = app.tab.get().filter(|_| is_shown.get())? != Tab::Files;
        Some(match (app.catalogue.get(), app.subject.get(), app.described.get()) {
            (None, ..) if is_sample => view! { <Waiting text="Finding the samples…" /> }.into_any(),
            (Some(Err(message)), ..) if is_sample => view! { <Failure app title="No samples were found" message /> }.into_any(),
            (_, None, _) if is_sample && app.listing.read().is_some() => view! {
                <Notice title="There is no such sample"><p>"The link names a sample that is not in this dataset. Choose one from the list."</p></Notice>
            }.into_any(),
            (_, None, _) => return None,
            _ if status.failure.read().is_some() => view! { <Notice title="Nothing can be drawn"><p class="error">{status.failure.get()}</p></Notice> }.into_any(),
            (.., None) => view! { <Waiting text="Opening…" /> }.into_any(),
            (.., Some(Err(message))) => view! { <Failure app title=if is_sample { "This sample could not be opened" } else { "This could not be opened" } message /> }.into_any(),
            _ if !all.read().is_empty() => return None,
            _ => match maps.found.get() {
                None if strip.has_jobs() || app.work.choice.read().is_none() => view! { <Waiting text="Opening…" /> }.into_any(),
                Some(Err(message)) => view! { <Failure app title="This sample could not be opened" message /> }.into_any(),
                _ => view! {
                    <Notice title="There is nothing to draw"><p>"This sample has no image, labels or coordinates. The Files tab shows any array."</p></Notice>
                }.into_any(),
            },
        })
    };
    let is_behind = move || {
        maps.is_behind.get()
            || app
                .described
                .get()
                .and_then(Result::ok)
                .is_some_and(|info| Some(&info.subject) != app.subject.read().as_ref())
    };
    view! {
        <main class="stage" class:wide=move || !has_samples.get() && in_files.read().is_none() hidden=move || !is_shown.get()>
            <StageCanvas app strip status volume />
            {move || in_files.get().map(|_| view! { <Toolbar app /> })}
            <div class="panes" data-count=move || panes.read().len() data-state=move || is_behind().then_some("loading")>
                <For each=move || panes.get() key=|pane| *pane children=pane />
                {move || in_files.get().map(|_| view! { <NodeView app /> })}
                {notice}
            </div>
            {move || step.get().map(|number| view! { <Inspector app strip status number /> })}
            {move || has_samples.get().then(|| view! { <Patches app strip /> })}
        </main>
    }
}

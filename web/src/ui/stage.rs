//! The middle of the screen: the planes, and under them the strip of patches.

use leptos::prelude::*;
use patchlens_view::camera::Plane;
use patchlens_view::link::{STRIP_LEN, Tab};

use super::canvas::{StageCanvas, Status};
use super::files::{NodeView, Toolbar};
use super::pane::Pane;
use super::{Failure, Notice, Waiting, number_field, said};
use crate::state::App;
use crate::strip::Strip;

#[component]
pub(super) fn Stage(app: App, strip: Strip, status: Status) -> impl IntoView {
    let planes = Memo::new(move |_| app.scene.get().map_or(Vec::new(), |scene| Plane::for_shape(scene.shape)));
    let has_samples = Memo::new(move |_| app.tab.get() == Some(Tab::Sample) && app.opened().is_some());
    let in_files = Memo::new(move |_| (app.tab.get() == Some(Tab::Files)).then(|| app.opening.get()));
    let notice = move || {
        let is_sample = app.tab.get()? == Tab::Sample;
        Some(match (app.catalogue.get(), app.subject.get(), app.described.get()) {
            (None, ..) if is_sample => view! { <Waiting text="Finding the samples…" /> }.into_any(),
            (Some(Err(message)), ..) if is_sample => view! { <Failure app title="No samples were found" message /> }.into_any(),
            (_, None, _) if is_sample && app.listed.read().is_some() => view! {
                <Notice title="There is no such sample"><p>"The link names a sample that is not in this dataset. Choose one from the list."</p></Notice>
            }.into_any(),
            (_, None, _) => return None,
            _ if status.failure.read().is_some() => view! { <Notice title="Nothing can be drawn"><p class="error">{status.failure.get()}</p></Notice> }.into_any(),
            (.., None) => view! { <Waiting text="Opening…" /> }.into_any(),
            (.., Some(Err(message))) => view! { <Failure app title=if is_sample { "This sample could not be opened" } else { "This could not be opened" } message /> }.into_any(),
            _ if planes.read().is_empty() => view! {
                <Notice title="There is nothing to draw"><p>"No field of this sample has the role of an image or of labels. The Files tab shows any array."</p></Notice>
            }.into_any(),
            _ => return None,
        })
    };
    let is_behind = move || {
        app.described.get().and_then(Result::ok).is_some_and(|info| Some(&info.subject) != app.subject.read().as_ref())
    };
    view! {
        <main class="stage" class:wide=move || !has_samples.get() && in_files.read().is_none() hidden=move || app.tab.read().is_none()>
            <StageCanvas app strip status />
            {move || in_files.get().map(|_| view! { <Toolbar app /> })}
            <div class="panes" data-state=move || is_behind().then_some("loading")>
                {move || planes.get().into_iter().map(|plane| view! { <Pane app strip status plane /> }).collect_view()}
                {move || in_files.get().map(|_| view! { <NodeView app /> })}
                {notice}
            </div>
            {move || has_samples.get().then(|| view! { <Patches app strip /> })}
        </main>
    }
}

#[component]
fn Patches(app: App, strip: Strip) -> impl IntoView {
    let selected = Memo::new(move |_| app.view.read().patch);
    let failure = Memo::new(move |_| strip.cell(selected.get())?.outcome.err());
    let notice = move || {
        failure.get().map(|message| view! {
        <div class="notice" role="alert">
            <p class="error">{said(&message)}</p>
            <div>
                <button class="button" on:click=move |_| app.retry()>"Try again"</button>" "
                {move || app.view.read().pinned.map(|_| view! {
                    <button class="button" on:click=move |_| app.view.update(|view| view.pinned = None)>"Put the patch back"</button>
                })}
            </div>
        </div>
    })
    };
    let is_offered = move || {
        app.described.get().and_then(Result::ok).is_some_and(|info| info.is_costly)
            && strip.permitted.get() != Some(app.opening.get())
    };
    let offer = move || {
        is_offered().then(|| view! {
            <div class="notice">
                <p>"This sample is large and not packed, so its patches may read much of it."</p>
                <button class="button" on:click=move |_| strip.permitted.set(Some(app.opening.get()))>"Make them"</button>
            </div>
        })
    };
    let is_idle = move || is_offered() || app.subject.read().is_none() || matches!(app.described.get(), Some(Err(_)));
    let is_ready = move || is_idle() || (0..STRIP_LEN).all(|place| strip.is_current(place));
    view! {
        <section class="strip" data-state=move || if is_ready() { "ready" } else { "loading" }>
            <h2>
                <span class="clipped spacer" title="The next eight examples from this sample: the middle slice of each, after the recipe">"What the model sees"</span>
                <label>"Seed" {number_field("Seed", move || app.view.read().seed.to_string(),
                    move |seed: u64| app.view.update(|view| (view.seed, view.pinned) = (seed, None)))}</label>
                <label>"from epoch" {number_field("Epoch", move || app.view.read().epoch.to_string(),
                    move |epoch: u64| app.view.update(|view| (view.epoch, view.pinned) = (epoch, None)))}</label>
                <button class="plain" on:click=move |_| app.redraw()>"Redraw (R)"</button>
            </h2>
            <div class="cells">
                {(0..STRIP_LEN).map(|place| cell(app, strip, place, selected)).collect_view()}
                {notice}
                {offer}
            </div>
        </section>
    }
}

fn cell(app: App, strip: Strip, place: usize, selected: Memo<usize>) -> impl IntoView {
    let is_moved = move || strip.cell(place).is_some_and(|cell| cell.job.pinned.is_some());
    let caption = move || {
        let (info, _) = strip.result(place)?;
        let origin = info.patch.as_ref().map_or_else(|| format!("epoch {}", info.epoch), |patch| patch.caption.clone());
        Some(if is_moved() { format!("✥ {origin}") } else { origin })
    };
    let title = move || match strip.cell(place).map(|cell| cell.outcome) {
        Some(Ok(_)) if is_moved() => "Moved by hand. Click to put it back.".into(),
        Some(Ok((info, _))) => format!("Epoch {}, example {}", info.epoch, info.example),
        Some(Err(message)) => message,
        None => "Loading".into(),
    };
    let sign = move || match strip.cell(place).map(|cell| cell.outcome) {
        Some(Err(_)) => Some(view! { <span class="error">"failed"</span> }.into_any()),
        _ => (strip.result(place).is_none() && strip.has_jobs())
            .then(|| view! { <span class="spinner"></span> }.into_any()),
    };
    // Choosing a patch brings the planes to its middle, which is the slice that the strip shows.
    let choose = move |_| {
        let patch = untrack(|| strip.result(place).filter(|_| !is_moved())).and_then(|(info, _)| info.patch.clone());
        app.view.update(|view| (view.patch, view.pinned) = (place, None));
        if let Some(patch) = patch {
            let middle = |axis: usize| (patch.origin[axis] + (patch.shape[axis] as i64 - 1) / 2).max(0) as u64;
            app.navigate(|navigation| navigation.cursor = [0, 1, 2].map(middle));
        }
    };
    view! {
        <button class="cell" title=title aria-pressed=move || (selected.get() == place).to_string() on:click=choose>
            <span class="picture">{sign}</span>
            <span class="figure clipped">{caption}</span>
        </button>
    }
}

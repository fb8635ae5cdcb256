//! Under the panes: the strip of what the model sees, and what the chosen step takes and leaves.

use leptos::prelude::*;
use patchlens_protocol::{Reply, Request};
use patchlens_view::link::STRIP_LEN;

use super::bars::Spread;
use super::status::Status;
use super::{draw_fields, said};
use crate::answers::answers;
use crate::state::App;
use crate::strip::Strip;
use crate::workers::{Lane, ask};

#[component]
pub(super) fn Patches(app: App, strip: Strip) -> impl IntoView {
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
    let is_ready = move || is_idle() || strip.has_jobs() && strip.is_ready();
    view! {
        <section class="strip" data-state=move || if is_ready() { "ready" } else { "loading" }>
            <h2>
                <span class="clipped spacer" title="After the recipe: the middle slice of this sample's next eight examples, or else its tiles or its outputs">"What the model sees"</span>
                {draw_fields(app)}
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
    let is_blank = move || strip.result(place).is_some_and(|(_, computed)| computed.picture.is_none());
    let caption = move || {
        let (info, _) = strip.result(place)?;
        Some(format!("{}{}", if is_moved() { "✥ " } else { "" }, info.caption))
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
        let patch = untrack(|| strip.result(place).filter(|_| !is_moved()))
            .and_then(|(info, _)| Some(info.outline.patch?.scaled(untrack(|| app.shape()))));
        app.view.update(|view| (view.patch, view.pinned) = (place, None));
        if let Some(patch) = patch {
            let middle = |axis: usize| (patch.origin[axis] + (patch.shape[axis] as i64 - 1) / 2).max(0) as u64;
            app.navigate(|navigation| navigation.cursor = [0, 1, 2].map(middle));
        }
    };
    view! {
        <button class="cell" title=title disabled=is_blank aria-pressed=move || (selected.get() == place).to_string() on:click=choose>
            <span class="picture" data-place=move || (!is_blank()).then_some(place)>{sign}</span>
            <span class="figure clipped">{caption}</span>
        </button>
    }
}

#[component]
pub(super) fn Inspector(app: App, strip: Strip, status: Status, number: usize) -> impl IntoView {
    let step = Memo::new(move |_| app.work.form()?.steps.iter().find(|step| step.number == number).cloned());
    let time = answers(
        app.opening,
        move || strip.job(STRIP_LEN + 1).filter(|_| strip.is_ready()),
        async move |job: patchlens_protocol::PatchJob| {
            ask!(app.workers(), Lane::Fixed(job.turn as usize), Request::Time(job), (Reply::Time(text), _) => text).ok()
        },
    );
    let side = move |place: usize, title: &'static str| {
        let facts = move || match strip.cell(place)?.outcome {
            Err(message) => Some(view! { <p class="error">{said(&message)}</p> }.into_any()),
            Ok((info, computed)) => {
                let (name, form) =
                    info.outline.outputs.first().cloned().unwrap_or_else(|| ("no array".into(), String::new()));
                Some(view! { <p class="clipped">{name}" "<span class="figure form">{form}</span></p><Spread histogram=computed.histogram.clone() /> }.into_any())
            }
        };
        view! { <div class="side"><span class="picture" data-place=place></span><div><h3>{title}</h3>{facts}</div></div> }
    };
    Effect::new(move || status.moved.notify());
    view! {
        <section class="inspector" aria-label="The chosen step">
            <h2>
                <span>{move || step.get().map(|step| format!("Step {number} · {}", step.op))}</span>
                <span class="figure clipped spacer" id="step-time">{move || time.get().flatten()}</span>
                <button class="plain" on:click=move |_| app.view.write().step = None>"Close (Esc)"</button>
            </h2>
            <div class="sides">{side(STRIP_LEN, "Takes")}{side(STRIP_LEN + 1, "Leaves")}</div>
        </section>
    }
}

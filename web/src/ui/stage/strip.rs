//! "What the model sees", under the panes: a cell for each of the next examples that the recipe makes of the sample.
//! Their pictures are drawn on the stage's canvas, in each element that has a `data-place`.

use leptos::prelude::*;
use patchlens_view::link::STRIP_LEN;

use crate::state::App;
use crate::state::strip::Strip;
use crate::ui::example_letters::example_letters;
use crate::ui::widgets::{ready_state, rich_text, seed_and_epoch_fields};

const EXPLANATION: &str =
    "After the recipe: the middle slice of this sample's next eight examples, or else its tiles or its outputs";

const AXES_EXPLANATION: &str =
    "The direction in which each axis of the selected example runs. Its picture is not turned upright.";

#[component]
pub(super) fn ExampleStrip(app: App, strip: Strip) -> impl IntoView {
    let selected = Memo::new(move |_| app.view.read().patch);
    let has_nothing_to_make = move || {
        strip.awaits_permission()
            || app.viewport.subject.read().is_none()
            || matches!(app.viewport.info.get(), Some(Err(_)))
    };
    let is_ready = move || has_nothing_to_make() || (strip.has_jobs() && strip.is_ready());
    let axes = move || Some(format!("axes {}", strip.selected_preview()?.info.axis_directions.as_ref()?));
    let cells = (0..STRIP_LEN).map(|cell| example_cell(app, strip, cell, selected));
    view! {
        <section class="strip" data-state=move || ready_state(is_ready())>
            <h2>
                <span class="clipped" title=EXPLANATION>"What the model sees"</span>
                <span class="figure clipped spacer" id="example-axes" title=AXES_EXPLANATION>{axes}</span>
                {seed_and_epoch_fields(app)}
                <button class="plain" on:click=move |_| app.redraw()>"Redraw (R)"</button>
            </h2>
            <div class="cells">
                {cells.collect_view()}
                {failure_notice(app, strip, selected)}
                {permission_notice(strip)}
            </div>
        </section>
    }
}

fn example_cell(app: App, strip: Strip, cell: usize, selected: Memo<usize>) -> impl IntoView {
    let is_blank = move || strip.preview(cell).is_some_and(|preview| preview.results.image.is_none());
    let caption = move || {
        let preview = strip.preview(cell)?;
        let mark = if is_moved_by_hand(strip, cell) { "✥ " } else { "" };
        Some(format!("{mark}{}", preview.info.caption))
    };
    let title = move || match strip.finished(cell).map(|finished| finished.outcome) {
        Some(Ok(_)) if is_moved_by_hand(strip, cell) => "Moved by hand. Click to put it back.".into(),
        Some(Ok(preview)) => format!("Epoch {}, example {}", preview.info.epoch, preview.info.example),
        Some(Err(message)) => message,
        None => "Loading".into(),
    };
    let placeholder = move || match strip.finished(cell).map(|finished| finished.outcome) {
        Some(Err(_)) => Some(view! { <span class="error">"failed"</span> }.into_any()),
        None if strip.has_jobs() => Some(view! { <span class="spinner"></span> }.into_any()),
        _ => None,
    };
    view! {
        <button
            class="cell"
            title=title
            disabled=is_blank
            aria-pressed=move || (selected.get() == cell).to_string()
            on:click=move |_| untrack(|| select_cell(app, strip, cell))
        >
            <span class="picture" data-place=move || (!is_blank()).then_some(cell)>
                {placeholder}
                {move || example_letters(strip.preview(cell)?.info.picture_orientation)}
            </span>
            <span class="figure clipped">{caption}</span>
        </button>
    }
}

fn is_moved_by_hand(strip: Strip, cell: usize) -> bool {
    strip.finished(cell).is_some_and(|finished| finished.job.pinned_origin.is_some())
}

/// Selects an example, and brings the planes to the middle of its patch, which is the slice that its cell shows. A
/// patch that was moved by hand is put back instead.
fn select_cell(app: App, strip: Strip, cell: usize) {
    let patch = match strip.preview(cell) {
        Some(preview) if !is_moved_by_hand(strip, cell) => preview.info.outline.patch,
        _ => None,
    };
    let patch = patch.map(|patch| patch.scaled(app.viewport.shape()));
    app.view.update(|view| {
        view.patch = cell;
        view.pinned_origin = None;
    });
    if let Some(patch) = patch {
        let middle = |axis: usize| (patch.origin[axis] + (patch.shape[axis] as i64 - 1) / 2).max(0) as u64;
        app.viewport.navigate(|navigation| navigation.cursor = [0, 1, 2].map(middle));
    }
}

/// Says why the selected example could not be made.
fn failure_notice(app: App, strip: Strip, selected: Memo<usize>) -> impl IntoView {
    let failure = Memo::new(move |_| strip.finished(selected.get())?.outcome.err());
    let unpin_button = move || {
        app.view.read().pinned_origin?;
        Some(view! {
            <button class="button" on:click=move |_| app.view.write().pinned_origin = None>"Put the patch back"</button>
        })
    };
    move || {
        let message = failure.get()?;
        Some(view! {
            <div class="notice" role="alert">
                <p class="error">{rich_text(&message)}</p>
                <div>
                    <button class="button" on:click=move |_| app.source.retry()>"Try again"</button>
                    " "
                    {unpin_button}
                </div>
            </div>
        })
    }
}

/// Offers to make the examples of a sample that is costly to read.
fn permission_notice(strip: Strip) -> impl IntoView {
    move || {
        if !strip.awaits_permission() {
            return None;
        }
        Some(view! {
            <div class="notice">
                <p>"This sample is large and not packed, so its patches may read much of it."</p>
                <button class="button" on:click=move |_| strip.permit()>"Make them"</button>
            </div>
        })
    }
}

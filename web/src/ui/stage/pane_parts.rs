//! The small controls in a pane: the button that shows it alone, and what it says while its slice is loading, is too
//! costly to load unasked, or has failed. Each stops a press from reaching the pane, where it would start a drag.

use leptos::prelude::*;
use patchlens_view::size_text;

use crate::gpu::planes::Progress;
use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::source::Source;
use crate::ui::widgets::rich_text;

/// The button that toggles whether the pane with this `number` is shown alone.
pub(super) fn alone_button(app: App, number: usize) -> impl IntoView {
    let is_alone = move || app.viewport.lone_pane() == Some(number);
    view! {
        <button
            class="widen"
            aria-label="Show this pane alone"
            title="Show this pane alone (F)"
            aria-pressed=move || is_alone().to_string()
            on:pointerdown=|event| event.stop_propagation()
            on:click=move |_| app.viewport.toggle_alone(number)
        >
            "⛶"
        </button>
    }
}

/// The value of a pane's `data-state`.
pub(super) fn progress_state(progress: &Progress) -> &'static str {
    match progress {
        Progress::Complete { .. } => "ready",
        Progress::Offered { .. } => "offered",
        Progress::Loading => "loading",
        Progress::Failed(_) => "failed",
    }
}

/// What follows the caption: a spinner, or a note that the slice is shown at less than its full resolution.
pub(super) fn progress_remark(progress: RwSignal<Progress>) -> impl IntoView {
    move || match progress.get() {
        Progress::Complete { is_reduced: true } => Some(view! { <span>"· reduced; zoom in for all"</span> }.into_any()),
        Progress::Loading => Some(view! { <span class="spinner"></span> }.into_any()),
        _ => None,
    }
}

/// Offers to load a slice that would read much of its file.
pub(super) fn offer_box(status: DrawStatus, number: usize, progress: RwSignal<Progress>) -> impl IntoView {
    move || {
        let Progress::Offered { size_bytes } = progress.get() else { return None };
        Some(view! {
            <div class="offer">
                <p>{format!("This slice reads about {} of the file.", size_text(size_bytes))}</p>
                <button
                    class="button"
                    on:pointerdown=|event| event.stop_propagation()
                    on:click=move |_| status.permitted_pane.set(Some(number))
                >
                    "Load it"
                </button>
            </div>
        })
    }
}

pub(super) fn failure_box(source: Source, progress: RwSignal<Progress>) -> impl IntoView {
    move || {
        let Progress::Failed(message) = progress.get() else { return None };
        Some(view! {
            <div class="failure" role="alert" on:pointerdown=|event| event.stop_propagation()>
                <p class="error spacer">{rich_text(&message)}</p>
                <button class="button" on:click=move |_| source.retry()>"Retry"</button>
            </div>
        })
    }
}

//! The left-hand panel of the Runs tab: each training run under the one that it resumed from, with a checkbox that puts
//! it in the chart, and then notes on the runs.

use leptos::prelude::*;
use patchlens_protocol::RunInfo;
use patchlens_view::{count_text, runs};

use super::store::RunsStore;

/// How far a run is indented under its parent. Indentation stops growing after `MAX_DEPTH` levels.
const INDENT_PIXELS: usize = 12;
const MAX_DEPTH: usize = 6;

/// About so many characters of a name fit in a row that is not indented, and three fewer for every two levels.
const NAME_CHARS: usize = 21;

pub(super) fn resume_tree(store: RunsStore) -> impl IntoView {
    let choose_all = move |_| {
        let folders = store.runs.read_untracked().iter().map(|run| run.folder.clone()).collect();
        store.update_view(|view| view.chosen = Some(folders));
    };
    let choose_none = move |_| store.update_view(|view| view.chosen = Some(Vec::new()));
    let rows = move || {
        let tree = runs::tree(&store.runs.read());
        tree.into_iter().map(|row| resume_row(store, row.run, row.depth)).collect_view()
    };
    view! {
        <section class="samples">
            <h2>
                <span class="spacer">"Resumes"</span>
                <button class="plain" on:click=choose_all>"All"</button>
                <button class="plain" on:click=choose_none>"None"</button>
            </h2>
            <ul class="rows resumes">{rows}</ul>
        </section>
    }
}

/// The row of a run that has `depth` ancestors. This reads signals.
fn resume_row(store: RunsStore, index: usize, depth: usize) -> impl IntoView {
    let RunInfo { name, parent, .. } = store.run(index);
    let origin = parent
        .map(|parent| format!("from {} at {} kimg", store.run(parent.run).short_name, count_text(parent.iteration)));
    let caption = runs::telling_name(&store.runs.read(), index, NAME_CHARS - 3 * depth.min(MAX_DEPTH) / 2);
    let toggle = move |_| store.update_view(|view| view.toggle(&store.runs.read_untracked(), index));
    view! {
        <li style:padding-left=format!("{}px", INDENT_PIXELS * depth.min(MAX_DEPTH))>
            <label title=name>
                <input
                    type="checkbox"
                    style:accent-color=move || store.colour(index)
                    prop:checked=move || store.chosen.read().contains(&index)
                    on:change=toggle
                />
                <span class="clipped">{caption}</span>
                <span class="figure clipped">{origin}</span>
            </label>
        </li>
    }
}

/// The notes on the runs that are chosen or in focus, and then those on the search for runs.
pub(super) fn notes(store: RunsStore, search_notes: Signal<Vec<String>>) -> impl IntoView {
    move || {
        let mut notes = Vec::new();
        for (index, run) in store.runs.get().iter().enumerate() {
            if store.chosen.read().contains(&index) || store.focus.get() == Some(index) {
                notes.extend(run.notes.iter().map(|note| format!("{}: {note}", run.short_name)));
            }
        }
        notes.extend(search_notes.get());
        if notes.is_empty() {
            return None;
        }
        Some(view! {
            <section class="notes">
                <h2>"Notes"</h2>
                <ul>{notes.into_iter().map(|note| view! { <li>{note}</li> }).collect_view()}</ul>
            </section>
        })
    }
}

//! The Runs tab, for a source that holds StyleGAN training runs. The tree on the left shows which run resumed from
//! which, and chooses the runs to compare. The middle has a table of all runs, a chart of the chosen ones, and the
//! snapshots of the one in focus.

mod chart;
mod options;
mod resumes;
mod snapshots;
mod store;
mod table;

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::RunInfo;
use patchlens_protocol::request::ListRuns;
use store::RunsStore;

use super::widgets::{Failure, Notice, Waiting};
use crate::state::App;
use crate::workers::Lane;

/// The source's runs, and notes on the search for them.
#[derive(Clone, Default)]
struct FoundRuns {
    runs: Arc<[RunInfo]>,
    notes: Vec<String>,
}

/// The state of the list of runs. A refresh that does not change this state keeps the tab's components.
#[derive(Clone, PartialEq)]
enum Listing {
    Loading,
    Failed(String),
    Empty,
    Ready,
}

#[component]
pub(super) fn RunsTab(app: App) -> impl IntoView {
    let source = app.source;
    let answer = source.retried_answer_to(
        || Some(()),
        async move |()| {
            let list = source.ask(Lane::FILES, ListRuns).await;
            list.map(|list| FoundRuns { runs: list.runs.into(), notes: list.notes })
        },
    );
    let found = move || answer.get().and_then(Result::ok).unwrap_or_default();
    let store = RunsStore::new(app, Memo::new(move |_| found().runs));
    let search_notes = Signal::derive(move || found().notes);
    let listing = Memo::new(move |_| match answer.get() {
        None => Listing::Loading,
        Some(Err(message)) => Listing::Failed(message),
        Some(Ok(found)) if found.runs.is_empty() => Listing::Empty,
        Some(Ok(_)) => Listing::Ready,
    });
    move || match listing.get() {
        Listing::Loading => view! { <Waiting text="Finding the runs…" /> }.into_any(),
        Listing::Failed(message) => {
            view! { <Failure source title="The runs could not be listed" message /> }.into_any()
        }
        Listing::Empty => no_runs_notice().into_any(),
        Listing::Ready => panels(store, search_notes).into_any(),
    }
}

fn no_runs_notice() -> impl IntoView {
    view! {
        <Notice title="There are no runs here">
            <p>"A run is a folder with training_options.json, metrics or snapshots."</p>
        </Notice>
    }
}

fn panels(store: RunsStore, search_notes: Signal<Vec<String>>) -> impl IntoView {
    view! {
        <aside class="browse" aria-label="Resumes">
            {resumes::resume_tree(store)}
            {resumes::notes(store, search_notes)}
        </aside>
        <main class="page runs" tabindex="0">
            {table::run_table(store)}
            {chart::chart_section(store)}
            {snapshots::snapshots_section(store)}
        </main>
        <aside class="details" aria-label="Options" tabindex="0">
            {options::training_set(store)}
            {options::training_options(store)}
        </aside>
    }
}

//! The Runs tab: StyleGAN runs, their curves and their snapshots.

mod chart;
mod lists;
mod snapshots;

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{Reply, Request, RunInfo};
use patchlens_view::colours::label_colour;
use patchlens_view::runs::RunsView;

use super::{Failure, Notice, Waiting};
use crate::answers::answers;
use crate::state::App;
use crate::workers::{FILES, ask};

#[derive(Clone, Copy)]
struct Board {
    app: App,
    runs: Memo<Arc<[RunInfo]>>,
    view: Memo<RunsView>,
    /// The runs in the chart, and the one whose snapshots are shown.
    chosen: Memo<Vec<usize>>,
    focus: Memo<Option<usize>>,
}

impl Board {
    fn change(self, change: impl FnOnce(&mut RunsView)) {
        self.app.view.update(|view| change(&mut view.runs));
    }

    fn run(self, number: usize) -> RunInfo {
        self.runs.read().get(number).cloned().unwrap_or_default()
    }

    /// Shows a run's snapshot at some cumulative kimg, or else its best.
    fn show(self, number: usize, kimg: Option<u64>) {
        let folder = untrack(|| self.run(number)).folder;
        self.change(|view| (view.focus, view.kimg) = (Some(folder), kimg));
    }

    fn colour(self, number: usize) -> String {
        let place = self.chosen.read().iter().position(|&other| other == number);
        place
            .map(|place| label_colour([2, 1, 3, 5, 6, 7, 4].get(place).copied().unwrap_or(place as u32 + 1)))
            .map_or("transparent".into(), |[r, g, b, _]| format!("rgb({r} {g} {b})"))
    }
}

#[component]
pub(super) fn Runs(app: App) -> impl IntoView {
    let found = answers(
        app.opening,
        move || Some(app.retries.get()),
        async move |_| ask!(app.workers(), FILES, Request::Runs, (Reply::Runs(runs, notes), _) => (Arc::<[_]>::from(runs), notes)),
    );
    let (runs, view) = (
        Memo::new(move |_| found.get().and_then(Result::ok).unwrap_or_default().0),
        Memo::new(move |_| app.view.read().runs.clone()),
    );
    let board = Board {
        app,
        runs,
        view,
        chosen: Memo::new(move |_| view.read().numbers(&runs.read())),
        focus: Memo::new(move |_| view.read().focused(&runs.read())),
    };
    let state = Memo::new(move |_| found.get().map(|found| found.map(|(runs, _)| runs.is_empty())));
    let notes = Signal::derive(move || found.get().and_then(Result::ok).unwrap_or_default().1);
    move || {
        match state.get() {
        None => view! { <Waiting text="Finding the runs…" /> }.into_any(),
        Some(Err(message)) => view! { <Failure app title="The runs could not be listed" message /> }.into_any(),
        Some(Ok(true)) => view! { <Notice title="There are no runs here"><p>"A run is a folder with training_options.json, metrics or snapshots."</p></Notice> }.into_any(),
        Some(Ok(false)) => view! {
            <aside class="browse" aria-label="Resumes">{lists::tree(board)}{lists::notes(board, notes)}</aside>
            <main class="page runs" tabindex="0">{lists::table(board)}{chart::chart(board)}{snapshots::snapshots(board)}</main>
            <aside class="details" aria-label="Options" tabindex="0">{lists::training_set(board)}{lists::options(board)}</aside>
        }.into_any(),
    }
    }
}

//! The state that the sections of the Runs tab share. It lasts while the tab is on show. A run is identified by its
//! index in the list of runs.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::RunInfo;
use patchlens_view::colours::label_colour;
use patchlens_view::runs::RunsView;

use crate::state::App;

/// Runs borrow the colours of label ids. The first few chosen runs use these ids in order, and later runs use 8, 9 and
/// so on.
const FIRST_COLOUR_IDS: [u32; 7] = [2, 1, 3, 5, 6, 7, 4];

/// The runs, and which of them the user is looking at.
#[derive(Clone, Copy)]
pub(super) struct RunsStore {
    pub(super) app: App,
    pub(super) runs: Memo<Arc<[RunInfo]>>,
    /// This tab's part of the view.
    pub(super) view: Memo<RunsView>,
    /// The runs in the chart.
    pub(super) chosen: Memo<Vec<usize>>,
    /// The run whose snapshots and training set are shown.
    pub(super) focus: Memo<Option<usize>>,
}

impl RunsStore {
    pub(super) fn new(app: App, runs: Memo<Arc<[RunInfo]>>) -> Self {
        let view = Memo::new(move |_| app.view.read().runs.clone());
        let chosen = Memo::new(move |_| view.read().chosen_runs(&runs.read()));
        let focus = Memo::new(move |_| view.read().focused(&runs.read()));
        Self { app, runs, view, chosen, focus }
    }

    pub(super) fn update_view(self, change: impl FnOnce(&mut RunsView)) {
        self.app.view.update(|view| change(&mut view.runs));
    }

    /// A run, or an empty one if a refresh has just shortened the list.
    pub(super) fn run(self, index: usize) -> RunInfo {
        self.runs.read().get(index).cloned().unwrap_or_default()
    }

    pub(super) fn focused_run(self) -> Option<RunInfo> {
        Some(self.run(self.focus.get()?))
    }

    /// Puts a run in focus, at its snapshot nearest to some cumulative `kimg`, or else at its best.
    pub(super) fn focus_on(self, index: usize, kimg: Option<u64>) {
        let folder = untrack(|| self.run(index)).folder;
        self.update_view(|view| {
            view.focus = Some(folder);
            view.kimg = kimg;
        });
    }

    /// The CSS colour of a run's curve. A run that is not chosen has none.
    pub(super) fn colour(self, index: usize) -> String {
        let Some(position) = self.chosen.read().iter().position(|&chosen| chosen == index) else {
            return "transparent".into();
        };
        let id = FIRST_COLOUR_IDS.get(position).copied().unwrap_or(position as u32 + 1);
        let [red, green, blue, _] = label_colour(id);
        format!("rgb({red} {green} {blue})")
    }

    /// A small square of a run's colour.
    pub(super) fn swatch(self, index: usize) -> impl IntoView {
        view! { <span class="swatch" style:background=move || self.colour(index)></span> }
    }
}

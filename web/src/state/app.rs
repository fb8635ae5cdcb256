//! [`App`] joins the stores that every tab uses, and has the actions that span several of them.

use leptos::prelude::*;
use patchlens_protocol::{BatchJob, Subject};
use patchlens_view::link::{Tab, View};

use super::explorer::Explorer;
use super::health_scan::HealthScan;
use super::recipe::RecipeEditor;
use super::samples::{Samples, list_needs_health, load_catalogue, reopen_if_samples_change};
use super::source::{Source, StartScreen};
use super::tabs::{TabNeeds, current_tab};
use super::thumbnails::Thumbnails;
use super::viewport::Viewport;

/// The state that nearly every component is given. It is only handles, so it is cheap to copy.
#[derive(Clone, Copy)]
pub(crate) struct App {
    /// Everything that the user has chosen. The URL holds it.
    pub(crate) view: RwSignal<View>,
    /// Why the view cannot be written into the URL, if it cannot.
    pub(crate) link_problem: RwSignal<Option<String>>,
    pub(crate) source: Source,
    /// `None` unless a source is open and on show.
    pub(crate) tab: Memo<Option<Tab>>,
    pub(crate) samples: Samples,
    pub(crate) health: HealthScan,
    pub(crate) files: Explorer,
    pub(crate) viewport: Viewport,
    pub(crate) recipe: RecipeEditor,
    pub(crate) thumbnails: Thumbnails,
}

impl App {
    pub(super) fn new(view: View, needs_of: fn(Tab) -> TabNeeds) -> Self {
        let view = RwSignal::new(view);
        let source = Source::new();
        let catalogue = load_catalogue(source);
        let has_samples = move || matches!(catalogue.get(), Some(Ok(_)));
        let tab = current_tab(view, source, catalogue);
        reopen_if_samples_change(source, catalogue, move || tab.get().is_some_and(|tab| needs_of(tab).samples));

        let wants_health = source.latch(move || {
            has_samples() && (tab.get().is_some_and(|tab| needs_of(tab).health) || view.with(list_needs_health))
        });
        let health = HealthScan::new(source, catalogue, wants_health);
        let samples = Samples::new(view, source, catalogue, health);
        let files = Explorer::new(view, source, Memo::new(move |_| tab.get() == Some(Tab::Files)));

        let subject = Memo::new(move |_| match tab.get()? {
            Tab::Sample => Some(Subject::Sample { number: samples.chosen.get()?, time: view.read().time }),
            Tab::Files => files.subject(),
            _ => None,
        });
        let viewport = Viewport::new(view, source, subject);

        let wants_recipe = source.latch(move || match tab.get() {
            // The sample's first picture comes before the recipe.
            Some(Tab::Sample) => viewport.info.read().is_some(),
            Some(tab) => needs_of(tab).samples && has_samples(),
            None => false,
        });
        let recipe = RecipeEditor::new(view, source, wants_recipe);

        let link_problem = RwSignal::new(None);
        let thumbnails = Thumbnails::new(source);
        Self { view, link_problem, source, tab, samples, health, files, viewport, recipe, thumbnails }
    }

    pub(crate) fn choose_tab(self, tab: Tab) {
        self.source.start_screen.set(StartScreen::Closed);
        let before = self.tab.get_untracked();
        if before == Some(tab) {
            return;
        }
        self.view.update(|view| {
            view.tab = Some(tab);
            // The Files tab shows a different picture, so the position, window and channel do not carry over.
            if tab == Tab::Files || before == Some(Tab::Files) {
                view.reset_picture();
            }
        });
    }

    pub(crate) fn choose_sample(self, sample: usize) {
        let Some(catalogue) = untrack(|| self.samples.loaded_catalogue()) else { return };
        let tab = self.tab.get_untracked();
        self.view.update(|view| {
            view.sample = Some(catalogue.ids[sample].clone());
            view.pinned_origin = None;
            // A view that names a sample defaults to the Sample tab, so any other tab must be named to stay on show.
            if tab.is_some_and(|tab| tab != Tab::Sample) {
                view.tab = tab;
            }
        });
    }

    /// Chooses the sample that is `by` places further on in the filtered list, or the first if the chosen one is not
    /// listed.
    pub(crate) fn step_sample(self, by: isize) {
        let Some(list) = untrack(|| self.samples.loaded_list()) else { return };
        let chosen = self.samples.chosen.get_untracked();
        let next = match list.samples.iter().position(|&sample| Some(sample) == chosen) {
            Some(position) => position.checked_add_signed(by),
            None => Some(0),
        };
        if let Some(&sample) = next.and_then(|position| list.samples.get(position)) {
            self.choose_sample(sample);
        }
    }

    /// Changes the filter. That changes every batch, so the Batch tab goes back to the first batch.
    pub(crate) fn set_filter(self, filter: String) {
        self.view.update(|view| {
            view.filter = filter;
            view.batch = 0;
        });
    }

    /// The job of the batch that the view names, of the samples that pass the filter.
    pub(crate) fn batch_job(self) -> Option<BatchJob> {
        let recipe = self.recipe.choice.get()?;
        // A batch does not depend on how the list is sorted.
        let mut samples = self.samples.loaded_list()?.samples.clone();
        samples.sort_unstable();
        let view = self.view.read();
        Some(BatchJob {
            recipe,
            samples,
            seed: view.seed,
            epoch: view.epoch,
            shuffle: view.shuffle,
            size: view.batch_size,
            number: view.batch,
        })
    }

    /// Draws the examples again, with the next seed.
    pub(crate) fn redraw(self) {
        self.view.update(|view| {
            view.seed = view.seed.wrapping_add(1);
            view.pinned_origin = None;
        });
    }
}

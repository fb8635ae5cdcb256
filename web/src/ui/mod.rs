//! The interface: one component for each part of the screen.

mod bars;
mod batch;
mod canvas;
mod drawing;
mod export;
mod facets;
mod files;
mod frame;
mod gallery;
mod health;
mod keys;
mod layers;
mod maps;
mod pane;
mod patches;
mod recipe;
mod runs;
mod samples;
mod solid;
mod stage;
mod start;
mod status;
mod widgets;

use leptos::prelude::*;
use patchlens_view::link::Tab;
use status::Status;
use widgets::*;

use crate::opening::Chooser;
use crate::sampler::Sampler;
use crate::state::App;
use crate::strip::Strip;

#[component]
pub(crate) fn Page() -> impl IntoView {
    let app = App::new();
    let (strip, status, is_dragging) = (Strip::new(app), Status::new(app), start::listen_for_drops(app));
    let (sampler, maps) = (Sampler::new(app, strip), maps::Maps::new(app, strip));
    keys::listen(app);
    // `Ok` is the start screen, and `Err` something to wait for.
    let interlude = Memo::new(move |_| match (app.tab.get(), app.chooser.get(), app.source.get()) {
        (Some(_), ..) => None,
        (_, Chooser::Working(what), _) => Some(Err(what)),
        (_, Chooser::Closed, None) => Some(Err("Opening…")),
        _ => Some(Ok(())),
    });
    // The tab with its source. One that needs samples is not there until they have been found.
    let place = Memo::new(move |_| {
        app.tab
            .get()
            .filter(|tab| [Tab::Files, Tab::Runs].contains(tab) || app.opened().is_some())
            .map(|tab| (tab, app.opening.get()))
    });
    let left = move || {
        Some(match (place.get()?.0, untrack(|| app.opened())) {
            (Tab::Sample, Some(catalogue)) => view! {
                <aside class="browse" aria-label="Samples and layers">
                    <samples::Samples app status catalogue=catalogue.clone() />
                    <layers::Layers app />
                    <maps::Tints app maps />
                    <samples::Columns app />
                    <samples::Notes notes=catalogue.notes.clone() />
                </aside>
            }
            .into_any(),
            (Tab::Gallery, Some(catalogue)) => {
                view! { <facets::Facets app /> <gallery::Gallery app catalogue /> }.into_any()
            }
            (Tab::Batch, Some(catalogue)) => view! { <batch::Batch app catalogue /> }.into_any(),
            (Tab::Health, Some(catalogue)) => view! { <health::Health app catalogue /> }.into_any(),
            (Tab::Runs, _) => view! { <runs::Runs app /> }.into_any(),
            _ => view! { <files::TreePanel app /> }.into_any(),
        })
    };
    let has_recipe = Memo::new(move |_| {
        place.get().filter(|(tab, _)| ![Tab::Files, Tab::Health, Tab::Runs].contains(tab)).map(|(_, opening)| opening)
    });
    let in_files = Memo::new(move |_| place.get().filter(|(tab, _)| *tab == Tab::Files));
    let has_stage = Signal::derive(move || {
        app.tab.read().is_some() && place.get().is_none_or(|(tab, _)| [Tab::Sample, Tab::Files].contains(&tab))
    });
    view! {
        <div class="app" class:dragging=is_dragging data-tab=move || in_files.get().map(|_| "files")>
            <frame::Header app strip status />
            {move || interlude.get().map(|interlude| match interlude {
                Ok(()) => view! { <start::Start app /> }.into_any(),
                Err(text) => view! { <Waiting text /> }.into_any(),
            })}
            {left}
            <stage::Stage app strip status sampler maps is_shown=has_stage />
            {move || has_recipe.get().and_then(|_| untrack(|| app.opened())).map(|catalogue| view! { <recipe::RecipePanel app strip sampler catalogue /> })}
            {move || in_files.get().map(|_| view! { <files::DetailsPanel app /> })}
            <frame::StatusBar app strip status />
        </div>
    }
}

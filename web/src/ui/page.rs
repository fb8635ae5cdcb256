//! The whole page: the header, the tab on show with the stage (the panes in the middle) and the side panels that it
//! has, and the status bar.

use leptos::prelude::*;
use patchlens_view::link::Tab;

use super::files::DetailsPanel;
use super::header::Header;
use super::keys::listen_for_keys;
use super::recipe::RecipePanel;
use super::stage::Stage;
use super::start::{Start, listen_for_drops};
use super::status_bar::StatusBar;
use super::tabs::{TabContent, layout_of, needs_of};
use super::widgets::Waiting;
use crate::state::source::StartScreen;
use crate::state::{App, Stores};

/// A tab that is ready to be shown. The source's number is part of it, so that each source gets new components.
#[derive(Clone, Copy, PartialEq)]
struct ReadyTab {
    tab: Tab,
    source_number: u32,
}

/// What the page shows while there is no tab.
#[derive(Clone, Copy, PartialEq)]
enum Placeholder {
    StartScreen,
    Waiting(&'static str),
}

#[component]
pub(crate) fn Page() -> impl IntoView {
    let stores = Stores::start(needs_of);
    let Stores { app, strip, status, sampler, .. } = stores;
    let is_dragging_files = listen_for_drops(app);
    listen_for_keys(app);

    let ready_tab = Memo::new(move |_| {
        let tab = app.tab.get()?;
        if needs_of(tab).samples && app.samples.loaded_catalogue().is_none() {
            return None;
        }
        Some(ReadyTab { tab, source_number: app.source.number.get() })
    });
    let catalogue = move || untrack(|| app.samples.loaded_catalogue());
    let tab_content = move || match layout_of(ready_tab.get()?.tab).content {
        TabContent::OfSamples(content) => Some(content(stores, catalogue()?)),
        TabContent::OfSource(content) => Some(content(stores)),
    };
    // While a tab waits for the samples, the stage is shown instead, with a notice of that.
    let has_stage = Signal::derive(move || {
        app.tab.read().is_some() && ready_tab.get().is_none_or(|ready| layout_of(ready.tab).has_stage)
    });

    // The recipe panel stays as it is between the tabs that have it.
    let recipe_source = Memo::new(move |_| {
        let ready = ready_tab.get().filter(|ready| layout_of(ready.tab).has_recipe)?;
        Some(ready.source_number)
    });
    let recipe_panel = move || {
        recipe_source.get()?;
        let catalogue = catalogue()?;
        Some(view! { <RecipePanel app strip sampler catalogue /> })
    };
    let files_tab = Memo::new(move |_| ready_tab.get().filter(|ready| ready.tab == Tab::Files));

    view! {
        <div class="app" class:dragging=is_dragging_files data-tab=move || files_tab.get().map(|_| "files")>
            <Header app strip status />
            {placeholder(app)}
            {tab_content}
            <Stage stores is_shown=has_stage />
            {recipe_panel}
            {move || files_tab.get().map(|_| view! { <DetailsPanel app /> })}
            <StatusBar stores />
        </div>
    }
}

fn placeholder(app: App) -> impl IntoView {
    let placeholder = Memo::new(move |_| {
        if app.tab.get().is_some() {
            return None;
        }
        Some(match app.source.start_screen.get() {
            StartScreen::Working(text) => Placeholder::Waiting(text),
            StartScreen::Closed if app.source.info.get().is_none() => Placeholder::Waiting("Opening…"),
            _ => Placeholder::StartScreen,
        })
    });
    move || {
        Some(match placeholder.get()? {
            Placeholder::StartScreen => view! { <Start app /> }.into_any(),
            Placeholder::Waiting(text) => view! { <Waiting text /> }.into_any(),
        })
    }
}

//! Which tab is on show: the one that the user chose, or else the one that suits the source.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::{Catalogue, SourceInfo};
use patchlens_view::link::{Tab, View};

use super::answers::Loaded;
use super::source::{Source, StartScreen};

/// A dataset with more samples than this opens in the gallery.
const FEW_SAMPLES: usize = 200;

/// What the stores must load while a tab is on show.
#[derive(Clone, Copy)]
pub(crate) struct TabNeeds {
    /// Whether the tab is about the dataset's samples, rather than the source's files. Such a tab gets the recipe too.
    pub(crate) samples: bool,
    pub(crate) health: bool,
}

/// The tab on show. There is none while no source is open, or while the start screen is up.
pub(super) fn current_tab(
    view: RwSignal<View>,
    source: Source,
    catalogue: Signal<Loaded<Arc<Catalogue>>>,
) -> Memo<Option<Tab>> {
    Memo::new(move |_| {
        let default = default_tab(view, source, catalogue.get());
        if !source.is_open.get() || source.start_screen.get() != StartScreen::Closed {
            return None;
        }
        Some(view.read().tab.unwrap_or(default))
    })
}

fn default_tab(view: RwSignal<View>, source: Source, catalogue: Loaded<Arc<Catalogue>>) -> Tab {
    if matches!(source.info.get(), Some(Ok(Some(SourceInfo { has_runs: true, .. })))) {
        return Tab::Runs;
    }
    match catalogue {
        None => Tab::Sample,
        Some(Ok(catalogue)) if catalogue.has_pictures => {
            let is_many = catalogue.ids.len() > FEW_SAMPLES;
            if is_many && view.read().sample.is_none() { Tab::Gallery } else { Tab::Sample }
        }
        Some(_) => Tab::Files,
    }
}

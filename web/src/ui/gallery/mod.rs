//! The Gallery tab: a panel that filters and sorts the samples, and a grid of their thumbnails.

mod cards;
mod facets;
mod filter_panel;

use std::sync::Arc;

use cards::Cards;
use filter_panel::FilterPanel;
use leptos::prelude::*;
use patchlens_protocol::Catalogue;

use crate::state::App;

#[component]
pub(super) fn GalleryTab(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    view! {
        <FilterPanel app />
        <Cards app catalogue />
    }
}

//! The left-hand panel of the Sample tab: the list of samples, and how the chosen one is shown. The stage and the
//! recipe panel make up the rest of the tab.

mod columns;
mod feature_colours;
mod list;
mod unreadable;

use std::sync::Arc;

pub(super) use columns::Columns;
use feature_colours::FeatureColours;
use leptos::prelude::*;
use list::SampleList;
use patchlens_protocol::Catalogue;
use unreadable::UnreadableFields;

use super::layers::Layers;
use super::widgets::Notes;
use crate::state::Stores;

#[component]
pub(super) fn SamplePanel(stores: Stores, catalogue: Arc<Catalogue>) -> impl IntoView {
    let Stores { app, status, maps, .. } = stores;
    let notes = catalogue.notes.clone();
    view! {
        <aside class="browse" aria-label="Samples and layers">
            <SampleList app status catalogue />
            <UnreadableFields app />
            <Layers app />
            <FeatureColours app maps />
            <Columns app />
            <Notes notes />
        </aside>
    }
}

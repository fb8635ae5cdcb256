//! What each tab is made of. A new [`Tab`] needs a component, and an arm in [`layout_of`] that shows it.

use std::sync::Arc;

use leptos::prelude::*;
use patchlens_protocol::Catalogue;
use patchlens_view::link::Tab;

use super::batch::BatchTab;
use super::files::TreePanel;
use super::gallery::GalleryTab;
use super::health::HealthTab;
use super::runs::RunsTab;
use super::sample::SamplePanel;
use crate::state::Stores;
use crate::state::tabs::TabNeeds;

/// A tab's own content, and the shared parts of the page that go with it.
pub(super) struct TabLayout {
    pub(super) content: TabContent,
    /// Whether the stage, with its panes, follows the content.
    pub(super) has_stage: bool,
    /// Whether the recipe panel is on the right. The keys that change the sample or the seed work only in such tabs.
    pub(super) has_recipe: bool,
    needs_health: bool,
}

/// Makes a tab's content. It is made afresh whenever the tab is chosen, and for each source.
pub(super) enum TabContent {
    /// The tab is about the samples, and waits until they have been found.
    OfSamples(fn(Stores, Arc<Catalogue>) -> AnyView),
    /// The tab works on any source, even one without samples.
    OfSource(fn(Stores) -> AnyView),
}

impl TabLayout {
    /// A layout with none of the shared parts.
    fn new(content: TabContent) -> Self {
        Self { content, has_stage: false, has_recipe: false, needs_health: false }
    }

    fn of_samples(content: fn(Stores, Arc<Catalogue>) -> AnyView) -> Self {
        Self::new(TabContent::OfSamples(content))
    }

    fn of_source(content: fn(Stores) -> AnyView) -> Self {
        Self::new(TabContent::OfSource(content))
    }
}

pub(super) fn layout_of(tab: Tab) -> TabLayout {
    match tab {
        Tab::Gallery => TabLayout {
            has_recipe: true,
            needs_health: true,
            ..TabLayout::of_samples(|stores, catalogue| view! { <GalleryTab app=stores.app catalogue /> }.into_any())
        },
        Tab::Sample => TabLayout {
            has_stage: true,
            has_recipe: true,
            ..TabLayout::of_samples(|stores, catalogue| view! { <SamplePanel stores catalogue /> }.into_any())
        },
        Tab::Batch => TabLayout {
            has_recipe: true,
            ..TabLayout::of_samples(|stores, catalogue| view! { <BatchTab app=stores.app catalogue /> }.into_any())
        },
        Tab::Health => TabLayout {
            needs_health: true,
            ..TabLayout::of_samples(|stores, catalogue| view! { <HealthTab app=stores.app catalogue /> }.into_any())
        },
        Tab::Files => TabLayout {
            has_stage: true,
            ..TabLayout::of_source(|stores| view! { <TreePanel app=stores.app /> }.into_any())
        },
        Tab::Runs => TabLayout::of_source(|stores| view! { <RunsTab app=stores.app /> }.into_any()),
    }
}

/// What the stores must load for a tab.
pub(super) fn needs_of(tab: Tab) -> TabNeeds {
    let layout = layout_of(tab);
    TabNeeds { samples: matches!(layout.content, TabContent::OfSamples(_)), health: layout.needs_health }
}

//! The stage is the middle of the page in the Sample and Files tabs: a grid of panes, and under it the strip of
//! examples.
//!
//! One canvas lies under all of it, because a WebGL2 device can have only one. The panes and the strip's cells are
//! transparent boxes over that canvas, and each frame draws wherever the browser has laid them out.

mod canvas;
mod colour_bars;
mod drawing;
mod inspector;
mod notice;
mod pane;
mod pane_marks;
mod pane_parts;
mod pane_pointer;
mod scale_bar;
mod strip;
mod volume_pane;

use canvas::StageCanvas;
use inspector::Inspector;
use leptos::prelude::*;
use notice::stage_notice;
use pane::{Pane, PaneContent};
use patchlens_view::link::Tab;
use patchlens_view::scene::Scene;
use strip::ExampleStrip;
use volume_pane::VolumePane;

use super::files::{NodeView, Toolbar};
use super::widgets::loading_state;
use crate::state::Stores;
use crate::state::volume::Volume;

const MAX_PANES: usize = 6;

/// One cell of the grid of panes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PaneSlot {
    /// Its position among all the panes, whether or not the others are on show.
    number: usize,
    kind: PaneKind,
}

/// Which component a pane is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PaneKind {
    Flat(PaneContent),
    Volume,
}

/// The stage always exists, so that its GPU device outlives the tabs. It is hidden unless it `is_shown`.
#[component]
pub(super) fn Stage(stores: Stores, is_shown: Signal<bool>) -> impl IntoView {
    let Stores { app, strip, status, .. } = stores;
    let volume = Volume::new(app, status);
    let all_panes = Memo::new(move |_| all_panes(stores));
    let shown_panes = Memo::new(move |_| {
        let lone_pane = app.viewport.lone_pane().and_then(|number| all_panes.read().get(number).copied());
        match lone_pane {
            Some(pane) => vec![pane],
            None => all_panes.get(),
        }
    });
    let pane = move |PaneSlot { number, kind }| match kind {
        PaneKind::Flat(content) => view! { <Pane stores number content /> }.into_any(),
        PaneKind::Volume => view! { <VolumePane app strip status volume number /> }.into_any(),
    };
    let notice = move || stage_notice(stores, is_shown, || !all_panes.read().is_empty());

    let is_compared = move || {
        let is_compared = |scene: &Scene| scene.is_split() || (scene.planes().len() > 1 && !scene.has_three_planes());
        app.viewport.scene.read().as_ref().is_some_and(is_compared)
    };

    let has_sample = Memo::new(move |_| app.tab.get() == Some(Tab::Sample) && app.samples.loaded_catalogue().is_some());
    // In the Files tab this is the source's number, so that each source gets new components.
    let files_source =
        Memo::new(move |_| if app.tab.get() == Some(Tab::Files) { Some(app.source.number.get()) } else { None });
    let inspected_step = Memo::new(move |_| if has_sample.get() { app.view.read().step } else { None });
    let has_no_side_panels = move || !has_sample.get() && files_source.read().is_none();

    view! {
        <main class="stage" class:wide=has_no_side_panels hidden=move || !is_shown.get()>
            <StageCanvas app strip status volume />
            {move || files_source.get().map(|_| view! { <Toolbar app /> })}
            <div
                class="panes"
                class:compared=is_compared
                data-count=move || shown_panes.read().len()
                data-state=move || loading_state(is_stale(stores))
            >
                <For each=move || shown_panes.get() key=|pane| *pane children=pane />
                {move || files_source.get().map(|_| view! { <NodeView app /> })}
                {notice}
            </div>
            {move || inspected_step.get().map(|number| view! { <Inspector app strip status number /> })}
            {move || has_sample.get().then(|| view! { <ExampleStrip app strip /> })}
        </main>
    }
}

/// The panes of slices, and after them the 3-D pane for a volume's three planes, or a pane for each feature map unless
/// the image is a volume.
fn all_panes(stores: Stores) -> Vec<PaneSlot> {
    let scene = stores.app.viewport.scene.get();
    let slices = scene.as_ref().map(Scene::slice_panes).unwrap_or_default();
    let mut kinds: Vec<PaneKind> = slices.into_iter().map(|slice| PaneKind::Flat(PaneContent::Slice(slice))).collect();
    if scene.as_ref().is_some_and(Scene::has_three_planes) {
        kinds.push(PaneKind::Volume);
    } else if scene.is_none_or(|scene| scene.planes().len() == 1) {
        kinds.extend((0..stores.maps.list().len()).map(|index| PaneKind::Flat(PaneContent::FeatureMap(index))));
    }
    kinds.into_iter().take(MAX_PANES).enumerate().map(|(number, kind)| PaneSlot { number, kind }).collect()
}

/// Whether the panes still show what was chosen before.
fn is_stale(stores: Stores) -> bool {
    stores.maps.is_stale.get() || stores.app.viewport.is_stale.get()
}

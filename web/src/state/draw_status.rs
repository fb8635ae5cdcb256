//! The store that links the code that draws the panes' canvas to the rest of the page, in both directions.

use leptos::prelude::*;
use patchlens_view::scene::MAX_SLICE_PANES;

use super::app::App;
use crate::gpu::planes::Progress;

/// What the last frame found out, and what the page asks of the next.
#[derive(Clone, Copy)]
pub(crate) struct DrawStatus {
    /// What draws and computes, such as "WebGPU", once a device is open.
    pub(crate) tier_name: RwSignal<Option<&'static str>>,
    /// Why nothing can be drawn.
    pub(crate) failure: RwSignal<Option<String>>,
    /// The size of the cached bricks, and of the recipe's inputs on the GPU.
    pub(crate) cache_megabytes: RwSignal<usize>,
    /// How far each pane has loaded.
    pub(crate) progress: [RwSignal<Progress>; MAX_SLICE_PANES],
    /// Whether no pane on show is loading.
    pub(crate) is_done: Memo<bool>,
    /// Whether the panes have been done at some time since the source was opened. Until then, background work such as
    /// thumbnails waits, so that the panes have the workers to themselves.
    pub(crate) has_first_picture: Memo<bool>,

    /// For the next frame: the pane whose costly slice the user has just asked for.
    pub(crate) permitted_pane: RwSignal<Option<usize>>,
    /// For the next frame: the name of a PNG file to save it as.
    pub(crate) snapshot_name: RwSignal<Option<String>>,
    /// Asks for a frame, because a pane or a preview cell has moved or the theme has changed.
    pub(crate) layout_changed: Trigger,
}

impl DrawStatus {
    pub(super) fn new(app: App) -> Self {
        let progress: [RwSignal<Progress>; MAX_SLICE_PANES] = Default::default();
        let is_done = Memo::new(move |_| {
            let pane_count = app.viewport.scene.read().as_ref().map_or(0, |scene| scene.slice_panes().len());
            let lone_pane = app.viewport.lone_pane();
            let mut shown = (0..pane_count).filter(|&number| lone_pane.is_none_or(|lone| lone == number));
            app.viewport.info.read().is_some() && shown.all(|number| *progress[number].read() != Progress::Loading)
        });
        Self {
            tier_name: RwSignal::new(None),
            failure: RwSignal::new(None),
            cache_megabytes: RwSignal::new(0),
            progress,
            is_done,
            has_first_picture: app.source.latch(move || is_done.get()),
            permitted_pane: RwSignal::new(None),
            snapshot_name: RwSignal::new(None),
            layout_changed: Trigger::new(),
        }
    }
}

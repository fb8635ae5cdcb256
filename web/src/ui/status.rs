//! What drawing has found out, for the rest of the page to show.

use leptos::prelude::*;

use crate::answers::latch;
use crate::planes::Progress;
use crate::scene::MAX_SLOTS;
use crate::state::App;

#[derive(Clone, Copy)]
pub(super) struct Status {
    pub(super) tier: RwSignal<Option<&'static str>>,
    pub(super) failure: RwSignal<Option<String>>,
    pub(super) cache_megabytes: RwSignal<usize>,
    /// How far each pane has loaded.
    pub(super) progress: [RwSignal<Progress>; MAX_SLOTS],
    /// The pane whose costly slice the user has just asked for.
    pub(super) asked: RwSignal<Option<usize>>,
    /// The name of a PNG file that the next frame is to be saved as.
    pub(super) snapshot: RwSignal<Option<String>>,
    /// Fires when a box that is drawn in has moved.
    pub(super) moved: Trigger,
    /// Whether the panes are done, and whether they have been since the source was opened. Until then they have the
    /// workers to themselves.
    pub(super) is_done: Memo<bool>,
    pub(super) has_picture: Memo<bool>,
}

impl Status {
    pub(super) fn new(app: App) -> Self {
        let (tier, failure, cache_megabytes, asked, snapshot) = Default::default();
        let progress: [RwSignal<Progress>; MAX_SLOTS] = Default::default();
        let is_done = Memo::new(move |_| {
            let (count, only) =
                (app.scene.read().as_ref().map_or(0, |scene| scene.slots().len()), app.view.read().only);
            let mut shown = (0..count).filter(|&number| only.is_none_or(|only| only == number));
            app.described.read().is_some() && shown.all(|number| *progress[number].read() != Progress::Loading)
        });
        Self {
            tier,
            failure,
            cache_megabytes,
            progress,
            asked,
            snapshot,
            moved: Trigger::new(),
            is_done,
            has_picture: latch(app.opening, move || is_done.get()),
        }
    }
}

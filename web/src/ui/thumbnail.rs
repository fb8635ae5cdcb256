//! A canvas that loads and shows one thumbnail, for the lists of samples, the gallery, batches and training runs.

use leptos::html::Canvas;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::example_letters::example_letters;
use crate::browser::canvas::paint;
use crate::state::App;
use crate::state::thumbnails::{ThumbnailKey, ThumbnailResult};

/// What a [`Thumbnail`] has loaded, for its parent to describe. It holds `None` while the thumbnail is loading.
#[derive(Clone, Copy, Default)]
pub(super) struct ThumbnailState(RwSignal<Option<ThumbnailResult>>);

impl ThumbnailState {
    pub(super) fn result(self) -> Option<ThumbnailResult> {
        self.0.get()
    }

    pub(super) fn is_loading(self) -> bool {
        self.0.read().is_none()
    }

    /// Why there is no picture, or why it lacks one of the sample's fields.
    pub(super) fn error(self) -> Option<String> {
        self.result()?.map_or_else(Some, |image| image.warning.clone())
    }

    /// The letters for the edges of the thumbnail of an example, once that has loaded.
    pub(super) fn letters(self) -> impl IntoView {
        move || example_letters(self.result()?.ok()?.example_orientation)
    }

    /// The shape of what the thumbnail shows, or "failed".
    pub(super) fn caption(self) -> Option<String> {
        Some(match self.result()? {
            Ok(image) => image.caption.clone(),
            Err(_) => "failed".into(),
        })
    }
}

#[component]
pub(super) fn Thumbnail(
    app: App,
    /// What to show. Nothing is asked for while this is `None`.
    key: Signal<Option<ThumbnailKey>>,
    /// Chooses the worker that paints it.
    lane: usize,
    state: ThumbnailState,
) -> impl IntoView {
    let ThumbnailState(result) = state;
    let canvas = NodeRef::<Canvas>::new();
    let key = Memo::new(move |_| key.get());
    Effect::new(move || {
        let wanted = key.get();
        app.source.retries.track();
        let cached = wanted.as_ref().and_then(|wanted| app.thumbnails.cached(wanted));
        let is_cached = cached.is_some();
        result.set(cached.map(Ok));
        if !is_cached && let Some(wanted) = wanted {
            spawn_local(async move {
                // The `key` signal has been disposed if this component has been removed meanwhile.
                let is_wanted = || key.try_get_untracked().flatten().as_ref() == Some(&wanted);
                let loaded = app.thumbnails.load(wanted.clone(), lane, is_wanted).await;
                if is_wanted() {
                    result.set(loaded);
                }
            });
        }
    });
    // The old picture stays until the next has loaded. A failure clears the canvas.
    Effect::new(move || {
        if let Some(result) = result.get()
            && let Some(canvas) = canvas.get()
        {
            paint(&canvas, &result.unwrap_or_default().pixels).ok();
        }
    });
    view! { <canvas class="thumbnail" width="0" height="0" node_ref=canvas></canvas> }
}

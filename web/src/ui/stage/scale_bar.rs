//! The scale bar in the lower left corner of a pane of slices.

use leptos::prelude::*;
use patchlens_view::camera::Camera;
use patchlens_view::scale_bar::ScaleBar;
use patchlens_view::scene::SlicePane;

use crate::state::viewport::Viewport;

pub(super) fn scale_bar(viewport: Viewport, slice: SlicePane, camera: Memo<Option<Camera>>) -> impl IntoView {
    let bar = Memo::new(move |_| {
        let camera = camera.get()?;
        let scene = viewport.scene.get()?;
        // Images side by side are all drawn as the chosen one is, so its bar is wrong for one with another spacing.
        let own_layer = slice.image.and_then(|image| scene.info.layers.get(image));
        if let (Some(own), Some(chosen)) = (own_layer, scene.image_layer())
            && (own.spacing != chosen.spacing || own.unit != chosen.unit)
        {
            return None;
        }
        ScaleBar::new(&camera, &scene.world, scene.unit.as_deref())
    });
    move || {
        let ScaleBar { pixels, label } = bar.get()?;
        Some(view! {
            <div class="scale-bar mark-fill">
                <span class="mark-text">{label}</span>
                <span class="length mark-fill" style:width=format!("{pixels}px")></span>
            </div>
        })
    }
}

//! The controls for how the panes show their image and their labels. The Sample tab has them on the left, and the Files
//! tab on the right.

mod channels;
mod common;
mod comparison;
mod image;
mod labels;
mod orientation;
mod spacing;

use comparison::comparison_menu;
use image::image_section;
use labels::labels_section;
use leptos::prelude::*;
use orientation::orientation_section;
use spacing::spacing_section;

use super::widgets::rich_text;
use crate::state::App;

#[component]
pub(super) fn Layers(app: App) -> impl IntoView {
    let sections = move || {
        let scene = app.viewport.scene.get()?;
        let image = scene.image_layer();
        let labels = scene.label_layer();
        let speed_warning = [image, labels].into_iter().find_map(|layer| layer?.speed_warning.as_ref());
        Some((
            image.map(|layer| image_section(app, &scene, layer)),
            comparison_menu(app, &scene),
            labels.map(|layer| labels_section(app, &scene, layer)),
            orientation_section(app, &scene),
            speed_warning.map(|warning| view! { <p class="warning slow">"▲ " {rich_text(warning)}</p> }),
        ))
    };
    (sections, spacing_section(app))
}

//! The menu that lays a sample's volumes, or the channels of one, side by side in one of their planes.

use leptos::prelude::*;
use patchlens_view::camera::AXIS_LETTERS;
use patchlens_view::scene::{MAX_SLICE_PANES, Scene};

use crate::state::App;

/// There is none for flat images, which always lie side by side, or for a volume with nothing to lie beside.
pub(super) fn comparison_menu(app: App, scene: &Scene) -> Option<impl IntoView + use<>> {
    let planes = scene.planes();
    let image_count = scene.images_on_grid().len();
    let is_split = scene.is_split();
    if planes.len() == 1 || (image_count < 2 && !is_split) {
        return None;
    }
    let chosen = scene.common_plane();
    let options = planes.into_iter().enumerate().map(|(number, plane)| {
        let name = match plane.section() {
            Some(section) => section.name().to_owned(),
            None => format!("across {}", AXIS_LETTERS[plane.normal]),
        };
        let is_chosen = chosen == Some(number);
        view! { <option value=number prop:selected=is_chosen>{name}</option> }
    });
    let on_change = move |event| {
        let number: Option<usize> = event_target_value(&event).parse().ok();
        app.viewport.change(|scene, view| {
            scene.keep_channels(view);
            view.compared_plane = number.map(|number| scene.plane_name(number));
            view.only_pane = None;
        });
    };
    let has_more = chosen.is_some() && !is_split && image_count > MAX_SLICE_PANES;
    let remark = has_more.then(|| format!("{MAX_SLICE_PANES} at a time. Choose another field for the others."));
    let is_off = chosen.is_none();
    Some(view! {
        <section>
            <label class="control">
                "side by side"
                <select class="field" aria-label="Side by side" on:change=on_change>
                    <option value="" hidden=is_split prop:selected=is_off>"off"</option>
                    {options.collect_view()}
                </select>
            </label>
            {remark.map(|text| view! { <p class="muted">{text}</p> })}
        </section>
    })
}

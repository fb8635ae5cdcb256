//! The lines that a flat pane draws over its slice, as SVG: the recipe's tiles, the crosshair and the patch's box.

use leptos::prelude::*;
use patchlens_protocol::{PatchBox, TileBounds};
use patchlens_view::camera::Camera;
use patchlens_view::tiles::tile_in;

use crate::state::App;
use crate::state::strip::Strip;

/// No more tiles than this are drawn.
const MAX_TILES: usize = 1024;

/// The marks of the pane with this `number`. Only one pane has the tiles.
pub(super) fn pane_marks(
    app: App,
    strip: Strip,
    number: usize,
    camera: Memo<Option<Camera>>,
    patch: Memo<Option<PatchBox>>,
) -> impl IntoView {
    let has_tiles = Memo::new(move |_| app.viewport.scene.get().map_or(number == 0, |scene| scene.has_tiles(number)));
    let tiles = Memo::new(move |_| match strip.selected_preview() {
        Some(preview) if has_tiles.get() => preview.info.outline.tiles.clone(),
        _ => Vec::new(),
    });
    let marks = move || {
        let camera = camera.get()?;
        let patch_outline = patch.get().map(|patch| patch_outline(&camera, patch));
        let tile_outlines = tile_outlines(&camera, &tiles.read(), app.view.read().patch);
        Some(view! {
            {tile_outlines}
            <path class="crosshair" d=crosshair_path(&camera) />
            {patch_outline}
        })
    };
    view! { <svg aria-hidden="true">{marks}</svg> }
}

/// Two lines across the image, through the middle of the crosshair's voxel.
fn crosshair_path(camera: &Camera) -> String {
    let middle = camera.navigation.cursor.map(|index| index as f64 + 0.5);
    // A line is sharp if it runs through the middles of pixels.
    let [x, y] = camera.pixel_from_point(middle).map(|pixel| pixel.floor() + 0.5);
    let [left, top, right, bottom] = camera.bounds_of([0; 3], camera.shape);
    format!("M{x} {top}V{bottom}M{left} {y}H{right}")
}

/// The patch's box, which is dashed if this slice does not cut through the patch.
fn patch_outline(camera: &Camera, PatchBox { origin, shape, .. }: PatchBox) -> impl IntoView + use<> {
    let [left, top, right, bottom] = camera.bounds_of(origin, shape);
    let axis = camera.plane.normal;
    let slices = origin[axis]..origin[axis] + shape[axis] as i64;
    let is_in_slice = slices.contains(&(camera.navigation.cursor[axis] as i64));
    view! { <rect class="box" class:elsewhere=!is_in_slice x=left y=top width=right - left height=bottom - top /> }
}

fn tile_outlines(camera: &Camera, tiles: &[TileBounds], selected: usize) -> impl IntoView + use<> {
    let [left, top, right, bottom] = camera.bounds_of([0; 3], camera.shape);
    let width = right - left;
    let height = bottom - top;
    let outline = |(index, &tile): (usize, &TileBounds)| {
        let tile = tile_in(camera.plane, tile);
        view! {
            <rect
                class="tile"
                class:chosen=index == selected
                x=left + tile.left * width
                y=top + tile.top * height
                width=(tile.right - tile.left) * width
                height=(tile.bottom - tile.top) * height
            />
        }
    };
    tiles.iter().enumerate().take(MAX_TILES).map(outline).collect_view()
}

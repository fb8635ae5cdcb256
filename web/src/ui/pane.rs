//! One plane: its crosshair, the patch box, and what the pointer does there.

use leptos::ev::{MouseEvent, PointerEvent, WheelEvent};
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_view::camera::{AXIS_LETTERS, Camera, Plane};
use patchlens_view::protocol::PatchBox;
use patchlens_view::size_text;

use super::canvas::Status;
use super::said;
use crate::planes::Progress;
use crate::state::App;
use crate::strip::Strip;

/// A press that moves less than this is a click.
const CLICK_PIXELS: f64 = 3.0;

/// A mouse wheel's notch is at least this far, and is one slice. A touchpad's small moves add up to it.
const WHEEL_PIXELS_PER_SLICE: f64 = 40.0;

#[derive(Clone)]
struct Press {
    pixel: [f64; 2],
    camera: Camera,
    /// The box that is being moved, or else the drag pans.
    patch: Option<PatchBox>,
    has_moved: bool,
}

#[component]
pub(super) fn Pane(app: App, strip: Strip, status: Status, plane: Plane) -> impl IntoView {
    let (pane, progress) = (NodeRef::<Div>::new(), status.progress[plane.normal]);
    let camera = Memo::new(move |_| {
        let size = Some(status.pane_sizes[plane.normal].get()).filter(|size| size[0] > 0.0 && size[1] > 0.0)?;
        Some(app.scene.read().as_ref()?.camera(&app.view.read(), plane, size))
    });
    // The box follows the pointer at once, ahead of its patch.
    let patch = Memo::new(move |_| {
        let patch = strip.selected()?.0.patch.clone()?;
        Some(PatchBox { origin: app.view.read().pinned.unwrap_or(patch.origin), ..patch })
    });
    let pixel_of = move |event: &MouseEvent| {
        let corner = pane
            .get_untracked()
            .map_or([0.0; 2], |pane| [pane.get_bounding_client_rect().left(), pane.get_bounding_client_rect().top()]);
        [f64::from(event.client_x()) - corner[0], f64::from(event.client_y()) - corner[1]]
    };
    let patch_under = move |camera: &Camera, [x, y]: [f64; 2]| {
        let covers = |[left, top, right, bottom]: [f64; 4]| (left..right).contains(&x) && (top..bottom).contains(&y);
        let can_move = |patch: &PatchBox| plane.across.iter().any(|&axis| patch.shape[axis] != camera.shape[axis]);
        patch.get_untracked().filter(|patch| can_move(patch) && covers(camera.bounds_of(patch.origin, patch.shape)))
    };

    let (press, is_over_box, wheel_pixels) =
        (StoredValue::new(None::<Press>), RwSignal::new(false), StoredValue::new(0.0));
    let on_press = move |event: PointerEvent| {
        let (Some(camera), Some(pane), pixel) = (camera.get_untracked(), pane.get_untracked(), pixel_of(&event)) else {
            return;
        };
        pane.set_pointer_capture(event.pointer_id()).ok();
        let patch = patch_under(&camera, pixel).filter(|_| event.button() == 0 && !event.shift_key());
        press.set_value(Some(Press { pixel, camera, patch, has_moved: false }));
    };
    let on_move = move |event: PointerEvent| {
        let (Some(camera), pixel) = (camera.get_untracked(), pixel_of(&event)) else { return };
        app.active_plane.set(plane);
        app.hovered.set(Some((plane, pixel)));
        let Some(pressed) = press.get_value() else { return is_over_box.set(patch_under(&camera, pixel).is_some()) };
        let moved = [pixel[0] - pressed.pixel[0], pixel[1] - pressed.pixel[1]];
        if !pressed.has_moved && moved[0].hypot(moved[1]) < CLICK_PIXELS {
            return;
        }
        match &pressed.patch {
            Some(patch) => app
                .view
                .update(|view| view.pinned = Some(pressed.camera.dragged_origin(patch.origin, patch.shape, moved))),
            None => {
                let (centre, voxels) = (pressed.camera.navigation.centre, pressed.camera.voxels_from_drag(moved));
                app.navigate(|navigation| navigation.centre = [0, 1, 2].map(|axis| centre[axis] - voxels[axis]));
            }
        }
        press.set_value(Some(Press { has_moved: true, ..pressed }));
    };
    let on_release = move |_| {
        let click = press.get_value().filter(|pressed| !pressed.has_moved);
        if let Some(voxel) = click.and_then(|click| click.camera.voxel_from_pixel(click.pixel)) {
            app.navigate(|navigation| navigation.cursor = voxel);
        }
    };
    let on_wheel = move |event: WheelEvent| {
        event.prevent_default();
        let (Some(before), pixel) = (camera.get_untracked(), pixel_of(&event)) else { return };
        let is_in_pixels = event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL;
        let pixels = (event.delta_y() * if is_in_pixels { 1.0 } else { WHEEL_PIXELS_PER_SLICE })
            .clamp(-WHEEL_PIXELS_PER_SLICE, WHEEL_PIXELS_PER_SLICE);
        if event.ctrl_key() || event.meta_key() || before.shape[plane.normal] == 1 {
            app.navigate(|navigation| navigation.zoom_about(before.point_from_pixel(pixel), (-pixels / 160.0).exp()));
        } else {
            let total = wheel_pixels.get_value() - pixels;
            wheel_pixels.set_value(total % WHEEL_PIXELS_PER_SLICE);
            app.navigate(|navigation| navigation.step(plane, (total / WHEEL_PIXELS_PER_SLICE) as i64));
        }
    };

    let caption = move || {
        camera.get().filter(|camera| camera.shape[plane.normal] > 1).map(|camera| {
            format!(
                "{} {} / {}",
                AXIS_LETTERS[plane.normal], camera.navigation.cursor[plane.normal], camera.shape[plane.normal]
            )
        })
    };
    let (state, remark) = (
        move || match *progress.read() {
            Progress::Complete(_) => "ready",
            Progress::Offered(_) => "offered",
            Progress::Loading => "loading",
            Progress::Failed(_) => "failed",
        },
        move || match progress.get() {
            Progress::Complete(true) => Some(view! { <span>"reduced; zoom in for every voxel"</span> }.into_any()),
            Progress::Loading => Some(view! { <span class="spinner"></span> }.into_any()),
            _ => None,
        },
    );
    let failure = move || {
        let Progress::Failed(message) = progress.get() else { return None };
        Some(view! {
            <div class="failure" role="alert" on:pointerdown=|event| event.stop_propagation()>
                <p class="error spacer">{said(&message)}</p>
                <button class="button" on:click=move |_| app.retry()>"Retry"</button>
            </div>
        })
    };
    let offer = move || {
        let Progress::Offered(size_bytes) = progress.get() else { return None };
        Some(view! {
            <div class="offer">
                <p>{format!("This slice reads about {} of the file.", size_text(size_bytes))}</p>
                <button class="button" on:pointerdown=|event| event.stop_propagation() on:click=move |_| status.asked.set(Some(plane.normal))>"Load it"</button>
            </div>
        })
    };
    view! {
        <div class="pane" class:over-box=is_over_box node_ref=pane data-normal=plane.normal data-state=state
            tabindex="0" role="group" aria-label=format!("Slices along {}", AXIS_LETTERS[plane.normal])
            on:focus=move |_| app.active_plane.set(plane) on:pointerdown=on_press on:pointermove=on_move on:pointerup=on_release
            on:lostpointercapture=move |_| press.set_value(None) on:pointerleave=move |_| app.hovered.set(None)
            on:wheel=on_wheel on:contextmenu=|event| event.prevent_default()>
            <svg>{move || camera.get().map(|camera| marks(&camera, patch.get()))}</svg>
            <div class="caption figure"><span>{caption}</span>{remark}</div>
            {offer}
            {failure}
        </div>
    }
}

/// The crosshair, and the patch box: dashed where this slice does not cut it.
fn marks(camera: &Camera, patch: Option<PatchBox>) -> impl IntoView + use<> {
    let [x, y] = camera
        .pixel_from_point(camera.navigation.cursor.map(|index| index as f64 + 0.5))
        .map(|along| along.floor() + 0.5);
    let [left, top, right, bottom] = camera.bounds_of([0; 3], camera.shape);
    let outline = patch.map(|PatchBox { origin, shape, .. }| {
        let ([left, top, right, bottom], normal) = (camera.bounds_of(origin, shape), camera.plane.normal);
        let is_cut = (origin[normal]..origin[normal] + shape[normal] as i64)
            .contains(&(camera.navigation.cursor[normal] as i64));
        view! { <rect class="box" class:elsewhere=!is_cut x=left y=top width=right - left height=bottom - top /> }
    });
    view! {
        <path class="crosshair" d=format!("M{x} {top}V{bottom}M{left} {y}H{right}") />
        {outline}
    }
}

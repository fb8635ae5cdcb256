//! One plane of an image, or a map of features: what is drawn over it, and what the pointer does there.

use leptos::ev::{MouseEvent, PointerEvent, WheelEvent};
use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use patchlens_protocol::PatchBox;
use patchlens_view::camera::{AXIS_LETTERS, Camera, Plane};
use patchlens_view::colours::{colour_map, gradient};
use patchlens_view::insight::coverage;
use patchlens_view::{counted, per_cent, short_number, size_text};

use super::maps::Maps;
use super::status::Status;
use super::{said, size_of};
use crate::planes::Progress;
use crate::sampler::Sampler;
use crate::scene::Slot;
use crate::state::App;
use crate::strip::Strip;
use crate::thumbnails::Pixels;

/// The colour map of coverage.
const HEAT: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Content {
    Slice(Slot),
    /// By its place among the maps.
    Map(usize),
}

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

/// The selected patch within what the panes show. It follows the pointer at once, ahead of its pictures.
pub(super) fn patch_box(app: App, strip: Strip) -> Memo<Option<PatchBox>> {
    Memo::new(move |_| {
        let patch = strip.selected()?.0.outline.patch?;
        Some(PatchBox { origin: app.view.read().pinned.unwrap_or(patch.origin), ..patch }.scaled(app.shape()))
    })
}

/// The button that gives a pane the whole stage, and takes it back.
pub(super) fn widener(app: App, number: usize) -> impl IntoView {
    let is_alone = move || app.view.read().only == Some(number);
    view! {
        <button class="widen" aria-label="Show this pane alone" title="Show this pane alone (F)" aria-pressed=move || is_alone().to_string()
            on:pointerdown=|event| event.stop_propagation() on:click=move |_| { let only = (!is_alone()).then_some(number); app.view.write().only = only }>"⛶"</button>
    }
}

#[component]
pub(super) fn Pane(
    app: App,
    strip: Strip,
    status: Status,
    sampler: Sampler,
    maps: Maps,
    number: usize,
    content: Content,
) -> impl IntoView {
    let (slot, map) = (if let Content::Slice(slot) = content { Some(slot) } else { None }, move || {
        maps.list().get(if let Content::Map(map) = content { map } else { usize::MAX }).cloned()
    });
    let (pane, plane) = (NodeRef::<Div>::new(), slot.map_or(Plane::ALL[0], |slot| slot.plane));
    let (size, progress) =
        (size_of(pane), slot.map_or_else(|| RwSignal::new(Progress::Complete(false)), |_| status.progress[number]));
    Effect::watch(move || size.track(), move |(), _, _| status.moved.notify(), false);
    let map = Memo::new(move |_| map());
    let camera = Memo::new(move |_| {
        let [columns, rows] = map.read().as_ref().map_or([1; 2], |(map, _)| map.size);
        Some(size.get())
            .filter(|size| size[0] > 0.0 && size[1] > 0.0)
            .map(|size| app.camera(plane, size, [columns as f64, rows as f64, 1.0]))
    });
    let patch = patch_box(app, strip);
    let tiles = Memo::new(move |_| {
        strip.selected().filter(|_| number == 0).map_or_else(Vec::new, |(info, _)| info.outline.tiles.clone())
    });
    let cut =
        Memo::new(move |_| app.view.read().coverage.then(|| (app.shape(), app.navigation().cursor[plane.normal])));
    let heat = Memo::new(move |_| {
        cut.get()
            .filter(|_| slot.is_some() && sampler.has_patch.get())
            .map(|(shape, index)| heat(coverage(&sampler.draws.read(), shape, plane, index)))
    });
    let overlay = Memo::new(move |_| heat.get().map(|(pixels, _)| pixels).or_else(|| Some(map.get()?.1)));
    let canvas = NodeRef::<Canvas>::new();
    Effect::new(move |_| Some(overlay.get().unwrap_or_default().paint(&canvas.get()?).is_ok()));
    let placed = move || {
        let [left, top, right, bottom] = camera.get().map(|camera| camera.bounds_of([0; 3], camera.shape))?;
        Some(format!("left: {left}px; top: {top}px; width: {}px; height: {}px", right - left, bottom - top))
    };
    let pixel_of = move |event: &MouseEvent| {
        let corner = pane
            .get_untracked()
            .map_or([0.0; 2], |pane| [pane.get_bounding_client_rect().left(), pane.get_bounding_client_rect().top()]);
        [f64::from(event.client_x()) - corner[0], f64::from(event.client_y()) - corner[1]]
    };
    let patch_under = move |camera: &Camera, [x, y]: [f64; 2]| {
        let covers = |[left, top, right, bottom]: [f64; 4]| (left..right).contains(&x) && (top..bottom).contains(&y);
        let can_move = |patch: &PatchBox| {
            patch.within == camera.shape && plane.across.iter().any(|&axis| patch.shape[axis] != camera.shape[axis])
        };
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
        app.active_pane.set(number);
        app.hovered.set(Some((plane, camera.pane, pixel)));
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

    let layer = move || app.scene.get().zip(slot?.image).filter(|(scene, layer)| *layer < scene.info.layers.len());
    let caption = move || match (map.get(), camera.get()?) {
        (Some((map, _)), _) if map.count == map.size[0] * map.size[1] => {
            Some(format!("{} {}×{}", map.name, map.size[0], map.size[1]))
        }
        (Some((map, _)), _) => Some(format!("{} · {}", map.name, counted(map.count, "vector"))),
        (_, camera) if camera.shape[plane.normal] > 1 => Some(format!(
            "{} {} / {}",
            AXIS_LETTERS[plane.normal], camera.navigation.cursor[plane.normal], camera.shape[plane.normal]
        )),
        _ => layer().filter(|(scene, _)| scene.is_sample()).map(|(scene, layer)| scene.info.layers[layer].name.clone()),
    };
    let colour_bar = move || {
        let of_depth = || {
            let (scene, layer) = layer().filter(|(scene, layer)| scene.info.layers[*layer].is_depth)?;
            Some((scene.window(&app.view.read(), layer).map(short_number), app.colour_map()))
        };
        let ([low, high], colours) = heat
            .get()
            .map(|(_, most)| (["0".into(), format!("{} of draws", per_cent(most.into()))], HEAT))
            .or_else(of_depth)?;
        Some(view! { <div class="colour-bar figure">{low}<span style:background=gradient(colours)></span>{high}</div> })
    };
    let (state, remark) = (
        move || match *progress.read() {
            Progress::Complete(_) => "ready",
            Progress::Offered(_) => "offered",
            Progress::Loading => "loading",
            Progress::Failed(_) => "failed",
        },
        move || match progress.get() {
            Progress::Complete(true) => Some(view! { <span>"· reduced; zoom in for all"</span> }.into_any()),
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
                <button class="button" on:pointerdown=|event| event.stop_propagation() on:click=move |_| status.asked.set(Some(number))>"Load it"</button>
            </div>
        })
    };
    view! {
        <div class="pane" class:over-box=is_over_box class:map=slot.is_none() node_ref=pane data-number=number data-normal=plane.normal data-state=state
            tabindex="0" role="group" aria-label=move || caption().unwrap_or_else(|| "The image".into())
            on:focus=move |_| app.active_pane.set(number) on:pointerdown=on_press on:pointermove=on_move on:pointerup=on_release
            on:lostpointercapture=move |_| press.set_value(None) on:pointerleave=move |_| app.hovered.set(None)
            on:wheel=on_wheel on:contextmenu=|event| event.prevent_default()>
            <canvas node_ref=canvas hidden=move || overlay.read().is_none() style=placed></canvas>
            <svg aria-hidden="true">{move || camera.get().map(|camera| marks(&camera, patch.get(), &tiles.read(), app.view.read().patch))}</svg>
            <div class="caption figure"><span>{caption}</span>{remark}</div>
            {colour_bar}
            {widener(app, number)}
            {offer}
            {failure}
        </div>
    }
}

/// Cells that no patch covers are clear. With the share of the draws that cover the brightest.
fn heat((width, shares): (usize, Vec<f32>)) -> (Pixels, f32) {
    let (colours, most) = (colour_map(HEAT), shares.iter().copied().fold(0.0, f32::max));
    let pixel = |&share: &f32| {
        let [red, green, blue, _] = colours[(255.0 * share / most) as usize];
        [red, green, blue, if share > 0.0 { 150 } else { 0 }]
    };
    (Pixels { width, bytes: shares.iter().flat_map(pixel).collect() }, most)
}

/// The crosshair, the tiles, and the patch box: dashed where this slice does not cut it.
fn marks(camera: &Camera, patch: Option<PatchBox>, tiles: &[[f64; 4]], chosen: usize) -> impl IntoView + use<> {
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
    let tile = |(number, shares): (usize, &[f64; 4])| {
        let (width, height) = (right - left, bottom - top);
        view! { <rect class="tile" class:chosen=number == chosen x=left + shares[0] * width y=top + shares[1] * height width=(shares[2] - shares[0]) * width height=(shares[3] - shares[1]) * height /> }
    };
    view! {
        {tiles.iter().enumerate().take(1024).map(tile).collect_view()}
        <path class="crosshair" d=format!("M{x} {top}V{bottom}M{left} {y}H{right}") />
        {outline}
    }
}

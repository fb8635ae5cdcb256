//! The one canvas under the panes and the strip. Each frame draws a panel wherever the page has laid out a box.

use std::rc::Rc;

use leptos::html::Canvas;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_gpu::{Layer, Look, Panel, Picture, Texels};
use patchlens_view::camera::Camera;
use patchlens_view::link::STRIP_LEN;
use patchlens_view::slice::Slice;
use wasm_bindgen::prelude::*;
use web_sys::{Element, HtmlCanvasElement, ResizeObserver};

use super::solid::Volume;
use crate::answers::latch;
use crate::planes::{Planes, Progress};
use crate::scene::{MAX_SLOTS, Slot};
use crate::screen::Screen;
use crate::state::App;
use crate::strip::Strip;

/// `--surface` in the style sheet, dark and light.
const BACKGROUNDS: [[u8; 3]; 2] = [[0x16, 0x1b, 0x22], [0xff; 3]];

/// The width of an outline, in CSS pixels.
const OUTLINE_PIXELS: f64 = 1.5;

/// What drawing has found out, for the rest of the page to show.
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

fn set_if_changed<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, value: T) {
    if *signal.read_untracked() != value {
        signal.set(value);
    }
}

#[component]
pub(super) fn StageCanvas(app: App, strip: Strip, status: Status, volume: Volume) -> impl IntoView {
    let (canvas, screen) = (NodeRef::<Canvas>::new(), RwSignal::new_local(None::<Rc<Screen>>));
    let (planes, is_scheduled) = (Planes::new(app.workers()), StoredValue::new(false));
    let light = window().match_media("(prefers-color-scheme: light)").ok().flatten();
    light.iter().for_each(|light| {
        light
            .set_onchange(Some(Closure::<dyn Fn()>::new(move || status.moved.notify()).into_js_value().unchecked_ref()))
    });
    canvas.on_load(move |canvas| {
        let on_resize = Closure::<dyn Fn()>::new(move || status.moved.notify()).into_js_value();
        ResizeObserver::new(on_resize.unchecked_ref()).iter().for_each(|observer| observer.observe(&canvas));
        spawn_local(async move {
            match Screen::open(canvas, app.view.with_untracked(|view| view.tier)).await {
                Ok(opened) => {
                    status.tier.set(Some(opened.tier_name()));
                    screen.set(Some(Rc::new(opened)));
                }
                Err(message) => status.failure.set(Some(message)),
            }
        });
    });

    Effect::new(move |_| screen.get().filter(|_| status.has_picture.get()).map(|screen| strip.refresh(&screen)));

    let retried = planes.clone();
    Effect::watch(move || app.retries.track(), move |(), _, _| retried.retry(), false);
    Effect::new(move || {
        app.view.track();
        app.scene.track();
        app.retries.track();
        app.tab.track();
        status.asked.track();
        screen.track();
        status.moved.track();
        status.snapshot.track();
        volume.voxels.track();
        planes.arrived.track();
        strip.cells.iter().for_each(Track::track);
        let Some(canvas) = canvas.get().filter(|_| !is_scheduled.get_value()) else { return };
        is_scheduled.set_value(true);
        let (planes, background) =
            (planes.clone(), BACKGROUNDS[usize::from(light.as_ref().is_some_and(|light| light.matches()))]);
        request_animation_frame(move || {
            is_scheduled.set_value(false);
            untrack(|| Frame { app, strip, status, volume, canvas, background }.draw(&planes, screen.get().as_deref()));
            status.snapshot.write_untracked().take().map(crate::snapshot::save);
        });
    });
    view! { <canvas node_ref=canvas></canvas> }
}

struct Frame {
    app: App,
    strip: Strip,
    status: Status,
    volume: Volume,
    canvas: HtmlCanvasElement,
    background: [u8; 3],
}

/// A pane, with what is visible of the image and of the labels.
struct Pane {
    number: usize,
    bounds: [f64; 4],
    camera: Camera,
    window: [f32; 2],
    slices: [Option<Slice>; 2],
}

/// The largest box of that `aspect` in the middle of `bounds`.
fn fitted([left, top, right, bottom]: [f64; 4], aspect: f64) -> [f64; 4] {
    let width = (right - left).min((bottom - top) * aspect);
    let (x, y) = ((right - left - width) / 2.0, (bottom - top - width / aspect) / 2.0);
    [left + x, top + y, right - x, bottom - y]
}

impl Frame {
    /// The left, top, right and bottom of an element, in CSS pixels from the canvas's corner.
    fn bounds_of(&self, element: &Element) -> [f64; 4] {
        let (own, origin) = (element.get_bounding_client_rect(), self.canvas.get_bounding_client_rect());
        [own.left() - origin.left(), own.top() - origin.top(), own.right() - origin.left(), own.bottom() - origin.top()]
    }

    fn find(&self, selector: &str) -> Option<[f64; 4]> {
        Some(self.bounds_of(&self.canvas.parent_element()?.query_selector(selector).ok()??))
            .filter(|[left, top, right, bottom]| left < right && top < bottom)
    }

    fn panes(&self) -> Vec<Pane> {
        let (Some(scene), view) = (self.app.scene.get(), self.app.view.read()) else { return Vec::new() };
        let pane = |(number, slot): (usize, Slot)| {
            let bounds = self.find(&format!(".pane[data-number='{number}']"))?;
            let camera = self.app.camera(slot.plane, [bounds[2] - bounds[0], bounds[3] - bounds[1]], scene.spacing);
            let slice = |layer: usize, channel: u64| {
                Slice::visible(&camera, scene.id, layer, channel, &scene.info.layers[layer])
            };
            let labels =
                scene.overlay().filter(|_| slot.has_labels && scene.fill(&view) > 0).and_then(|layer| slice(layer, 0));
            let window = slot.image.map_or([0.0, 1.0], |layer| scene.brick_window(&view, layer).map(|end| end as f32));
            Some(Pane {
                number,
                bounds,
                camera,
                window,
                slices: [slot.image.and_then(|layer| slice(layer, scene.channel(&view, layer))), labels],
            })
        };
        scene.slots().into_iter().enumerate().filter_map(pane).collect()
    }

    fn solid(&self, screen: &Screen, ratio: f64, label_opacity: f32) -> Option<([f64; 4], Rc<Picture>)> {
        let (bounds, voxels) = (self.find(".solid")?, self.volume.voxels.get()?.ok()??);
        let [left, _, right, _] = fitted(bounds, 1.0);
        let (directions, side) =
            (self.volume.orbit()?.directions(), ((right - left) * ratio).clamp(1.0, screen.most_rays()).round() as f32);
        Some((bounds, screen.solid(&voxels, Look { directions, window: self.volume.window(), label_opacity, side })))
    }

    /// Bricks are asked for even before there is a `screen` to draw them on.
    fn draw(&self, planes: &Rc<Planes>, screen: Option<&Screen>) {
        let panes = self.panes();
        let slices: Vec<&Slice> = panes.iter().flat_map(|pane| pane.slices.iter().flatten()).collect();
        let asked = self.status.asked.write_untracked().take();
        for pane in panes.iter().filter(|pane| Some(pane.number) == asked) {
            pane.slices.iter().flatten().for_each(|slice| planes.permit(slice));
        }
        planes.want(self.app.scene.get().map(|scene| scene.info), &slices);
        let is_absent = |number: &usize| panes.iter().all(|pane| pane.number != *number);
        (0..MAX_SLOTS)
            .filter(is_absent)
            .for_each(|number| set_if_changed(self.status.progress[number], Progress::Loading));
        let [_, _, width, height] = self.bounds_of(&self.canvas);
        let Some(screen) = screen.filter(|_| width >= 1.0 && height >= 1.0) else { return };

        let (view, ratio) = (self.app.view.read(), screen.pixel_ratio([width, height]));
        screen.set_colours(self.app.colour_map(), &view.hidden);
        let on_canvas = |bounds: [f64; 4]| bounds.map(|edge| (edge * ratio) as f32);
        let label_opacity = self.app.scene.get().map_or(0.6, |scene| f32::from(scene.fill(&view)) / 100.0);
        let outline = if view.outline && label_opacity > 0.0 { (OUTLINE_PIXELS * ratio) as f32 } else { 0.0 };
        let (pictures, mut panels) = (planes.pictures(&screen.gpu, &slices), Vec::new());
        let mut pictures = pictures.iter();
        for Pane { number, bounds, camera, window, slices } in &panes {
            let shown = slices.each_ref().map(|slice| slice.as_ref().and_then(|_| pictures.next()));
            let [image, labels] = shown.map(|shown| {
                let within = shown?.slice.bounds(camera);
                Some(Layer {
                    picture: &shown?.picture,
                    bounds: on_canvas([0, 1, 2, 3].map(|edge| within[edge] + bounds[edge % 2])),
                })
            });
            let texels =
                if slices[0].as_ref().is_some_and(Slice::is_colour) { Texels::Colours } else { Texels::Values };
            panels.push(Panel {
                clip: on_canvas(*bounds),
                image,
                window: *window,
                texels,
                labels,
                label_opacity,
                outline,
                ..Panel::default()
            });
            let progress = shown.iter().flatten().map(|shown| shown.progress.clone()).max();
            set_if_changed(self.status.progress[*number], progress.unwrap_or(Progress::Complete(false)));
        }

        let solid = self.solid(screen, ratio, label_opacity);
        panels.extend(self.find(".solid").map(|bounds| {
            let image =
                solid.as_ref().map(|(bounds, picture)| Layer { picture, bounds: on_canvas(fitted(*bounds, 1.0)) });
            Panel { clip: on_canvas(bounds), image, window: [0.0, 1.0], texels: Texels::Colours, ..Panel::default() }
        }));

        let results: Vec<_> = (0..self.strip.cells.len()).map(|place| self.strip.result(place)).collect();
        for (place, result) in results.iter().enumerate() {
            let Some(clip) = self.find(&format!(".picture[data-place='{place}']")) else { continue };
            let (info, computed) = result.as_ref().map(|(info, computed)| (info, computed)).unzip();
            let layer =
                |picture| Layer { picture, bounds: on_canvas(fitted(clip, info.map_or(1.0, |info| info.aspect))) };
            panels.push(Panel {
                clip: on_canvas(clip),
                image: computed.and_then(|computed| computed.picture.as_ref()).map(layer),
                window: [0.0, 1.0],
                texels: if info.is_some_and(|info| info.is_colour) { Texels::Triples } else { Texels::Values },
                labels: computed.and_then(|computed| computed.overlay.as_ref()).map(layer),
                labels_are_floats: true,
                labels_are_binary: info.is_some_and(|info| info.overlay_is_binary),
                label_opacity,
                outline: if place < STRIP_LEN { 0.0 } else { outline },
            });
        }
        let drawn = screen.draw([width, height].map(|side| (side * ratio).round() as u32), self.background, &panels);
        set_if_changed(self.status.failure, drawn.err());
        set_if_changed(self.status.cache_megabytes, (planes.size_bytes() + self.strip.gpu_bytes()) / 1_000_000);
    }
}

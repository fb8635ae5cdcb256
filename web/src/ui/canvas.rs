//! The one canvas under the panes and the strip. Each frame draws a panel wherever the page has laid out a box.

use std::rc::Rc;

use leptos::html::Canvas;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_gpu::{Layer, Panel};
use patchlens_view::camera::{Camera, Plane};
use patchlens_view::slice::Slice;
use wasm_bindgen::prelude::*;
use web_sys::{Element, HtmlCanvasElement, ResizeObserver};

use crate::planes::{Planes, Progress};
use crate::screen::Screen;
use crate::state::App;
use crate::strip::Strip;

/// What drawing has found out, for the rest of the page to show.
#[derive(Clone, Copy)]
pub(super) struct Status {
    pub(super) tier: RwSignal<Option<&'static str>>,
    pub(super) failure: RwSignal<Option<String>>,
    pub(super) cache_megabytes: RwSignal<usize>,
    /// By the axis that each plane is normal to: its pane's size, and how far it has loaded.
    pub(super) pane_sizes: [RwSignal<[f64; 2]>; 3],
    pub(super) progress: [RwSignal<Progress>; 3],
    /// The axis of the plane whose costly slice the user has just asked for.
    pub(super) asked: RwSignal<Option<usize>>,
    /// The source, by its number, whose planes have been done once. Until then they have the workers to themselves.
    pub(super) has_picture: Memo<Option<u32>>,
}

impl Status {
    pub(super) fn new(app: App) -> Self {
        let (tier, failure, cache_megabytes, pane_sizes, asked) = Default::default();
        let progress: [RwSignal<Progress>; 3] = Default::default();
        let has_picture = Memo::new(move |had: Option<&Option<u32>>| {
            let planes = app.scene.read().as_ref().map_or(Vec::new(), |scene| Plane::for_shape(scene.shape));
            let is_done = |plane: &Plane| *progress[plane.normal].read() != Progress::Loading;
            let is_complete = app.described.read().is_some() && planes.iter().all(is_done);
            Some(app.opening.get()).filter(|now| had == Some(&Some(*now)) || is_complete)
        });
        Self { tier, failure, cache_megabytes, pane_sizes, progress, asked, has_picture }
    }
}

fn set_if_changed<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, value: T) {
    if *signal.read_untracked() != value {
        signal.set(value);
    }
}

#[component]
pub(super) fn StageCanvas(app: App, strip: Strip, status: Status) -> impl IntoView {
    let (canvas, screen) = (NodeRef::<Canvas>::new(), RwSignal::new_local(None::<Rc<Screen>>));
    let (planes, resized, is_scheduled) = (Planes::new(app.workers()), Trigger::new(), StoredValue::new(false));
    canvas.on_load(move |canvas| {
        let on_resize = Closure::<dyn Fn()>::new(move || resized.notify()).into_js_value();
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

    Effect::new(move |_| {
        screen.get().filter(|_| status.has_picture.read().is_some()).map(|screen| strip.refresh(&screen))
    });

    let retried = planes.clone();
    Effect::watch(move || app.retries.track(), move |(), _, _| retried.retry(), false);
    Effect::new(move || {
        app.view.track();
        app.scene.track();
        app.retries.track();
        app.tab.track();
        status.asked.track();
        screen.track();
        resized.track();
        planes.arrived.track();
        strip.cells.iter().for_each(Track::track);
        let Some(canvas) = canvas.get().filter(|_| !is_scheduled.get_value()) else { return };
        is_scheduled.set_value(true);
        let planes = planes.clone();
        request_animation_frame(move || {
            is_scheduled.set_value(false);
            untrack(|| Frame { app, strip, status, canvas }.draw(&planes, screen.get().as_deref()));
        });
    });
    view! { <canvas node_ref=canvas></canvas> }
}

struct Frame {
    app: App,
    strip: Strip,
    status: Status,
    canvas: HtmlCanvasElement,
}

/// A pane, with what is visible of the image and of the labels.
struct Pane {
    bounds: [f64; 4],
    camera: Camera,
    slices: [Option<Slice>; 2],
}

impl Frame {
    /// The left, top, right and bottom of an element, in CSS pixels from the canvas's corner.
    fn bounds_of(&self, element: &Element) -> [f64; 4] {
        let (own, origin) = (element.get_bounding_client_rect(), self.canvas.get_bounding_client_rect());
        [own.left() - origin.left(), own.top() - origin.top(), own.right() - origin.left(), own.bottom() - origin.top()]
    }

    fn find(&self, selector: &str) -> Option<[f64; 4]> {
        Some(self.bounds_of(&self.canvas.parent_element()?.query_selector(selector).ok()??))
    }

    fn panes(&self) -> Vec<Pane> {
        let (Some(scene), view) = (self.app.scene.get(), self.app.view.read()) else { return Vec::new() };
        let pane = |plane: Plane| {
            let bounds = self.find(&format!(".pane[data-normal='{}']", plane.normal))?;
            let camera = scene.camera(&view, plane, [bounds[2] - bounds[0], bounds[3] - bounds[1]]);
            set_if_changed(self.status.pane_sizes[plane.normal], camera.pane);
            let slice = |layer: usize, channel: u64| {
                Slice::visible(&camera, scene.id, layer, channel, &scene.info.layers[layer])
            };
            let labels = scene.overlay().filter(|_| scene.fill(&view) > 0).and_then(|layer| slice(layer, 0));
            Some(Pane {
                bounds,
                camera,
                slices: [scene.image.and_then(|layer| slice(layer, scene.channel(&view))), labels],
            })
        };
        Plane::for_shape(scene.shape).into_iter().filter_map(pane).collect()
    }

    /// Bricks are asked for even before there is a `screen` to draw them on.
    fn draw(&self, planes: &Rc<Planes>, screen: Option<&Screen>) {
        let panes = self.panes();
        let slices: Vec<&Slice> = panes.iter().flat_map(|pane| pane.slices.iter().flatten()).collect();
        let asked = self.status.asked.write_untracked().take();
        for pane in panes.iter().filter(|pane| Some(pane.camera.plane.normal) == asked) {
            pane.slices.iter().flatten().for_each(|slice| planes.permit(slice));
        }
        planes.want(self.app.scene.get().map(|scene| scene.info), &slices);
        let is_absent = |normal: &usize| panes.iter().all(|pane| pane.camera.plane.normal != *normal);
        (0..3).filter(is_absent).for_each(|normal| set_if_changed(self.status.progress[normal], Progress::Loading));
        let [_, _, width, height] = self.bounds_of(&self.canvas);
        let Some(screen) = screen.filter(|_| width >= 1.0 && height >= 1.0) else { return };

        let (view, ratio) = (self.app.view.read(), screen.pixel_ratio([width, height]));
        let on_canvas = |bounds: [f64; 4]| bounds.map(|edge| (edge * ratio) as f32);
        let label_opacity = self.app.scene.get().map_or(0.0, |scene| f32::from(scene.fill(&view)) / 100.0);
        let window = self.app.scene.get().map_or([0.0, 1.0], |scene| scene.brick_window(&view).map(|end| end as f32));
        let (pictures, mut panels) = (planes.pictures(&screen.gpu, &slices), Vec::new());
        let mut pictures = pictures.iter();
        for Pane { bounds, camera, slices } in &panes {
            let shown = slices.each_ref().map(|slice| slice.as_ref().and_then(|_| pictures.next()));
            let [image, labels] = shown.map(|shown| {
                let within = shown?.slice.bounds(camera);
                Some(Layer {
                    picture: &shown?.picture,
                    bounds: on_canvas([0, 1, 2, 3].map(|edge| within[edge] + bounds[edge % 2])),
                })
            });
            panels.push(Panel {
                clip: on_canvas(*bounds),
                image,
                window,
                is_colour: slices[0].as_ref().is_some_and(Slice::is_colour),
                labels,
                labels_are_floats: false,
                labels_are_binary: false,
                label_opacity,
            });
            let progress = shown.iter().flatten().map(|shown| shown.progress.clone()).max();
            set_if_changed(self.status.progress[camera.plane.normal], progress.unwrap_or(Progress::Complete(false)));
        }

        let results: Vec<_> = (0..self.strip.cells.len()).map(|place| self.strip.result(place)).collect();
        for (place, result) in results.iter().enumerate() {
            let Some(clip @ [left, top, right, bottom]) =
                self.find(&format!(".cell:nth-of-type({}) .picture", place + 1))
            else {
                continue;
            };
            let aspect = result.as_ref().map_or(1.0, |(info, _)| info.aspect);
            let width = (right - left).min((bottom - top) * aspect);
            let (x, y) = ((right - left - width) / 2.0, (bottom - top - width / aspect) / 2.0);
            let layer = |picture| Layer { picture, bounds: on_canvas([left + x, top + y, right - x, bottom - y]) };
            panels.push(Panel {
                clip: on_canvas(clip),
                image: result.as_ref().map(|(_, computed)| layer(&computed.picture)),
                window: [0.0, 1.0],
                is_colour: false,
                labels: result.as_ref().and_then(|(_, computed)| computed.overlay.as_ref()).map(layer),
                labels_are_floats: true,
                labels_are_binary: result.as_ref().is_some_and(|(info, _)| info.overlay_is_binary),
                label_opacity,
            });
        }
        let drawn = screen.draw([width, height].map(|side| (side * ratio).round() as u32), view.colour_map, &panels);
        set_if_changed(self.status.failure, drawn.err());
        set_if_changed(self.status.cache_megabytes, (planes.size_bytes() + self.strip.gpu_bytes()) / 1_000_000);
    }
}

//! One frame of the canvas: a panel wherever the page has laid out a box.

use std::rc::Rc;

use leptos::prelude::*;
use patchlens_gpu::{Layer, Look, Panel, Picture, Texels};
use patchlens_view::camera::Camera;
use patchlens_view::link::STRIP_LEN;
use patchlens_view::slice::Slice;
use web_sys::{Element, HtmlCanvasElement};

use super::solid::Volume;
use super::status::Status;
use crate::planes::{Planes, Progress};
use crate::scene::{MAX_SLOTS, Slot};
use crate::screen::Screen;
use crate::state::App;
use crate::strip::Strip;

/// The width of an outline, in CSS pixels.
const OUTLINE_PIXELS: f64 = 1.5;

fn set_if_changed<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, value: T) {
    if *signal.read_untracked() != value {
        signal.set(value);
    }
}

pub(super) struct Frame {
    pub(super) app: App,
    pub(super) strip: Strip,
    pub(super) status: Status,
    pub(super) volume: Volume,
    pub(super) canvas: HtmlCanvasElement,
    pub(super) background: [u8; 3],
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
    pub(super) fn draw(&self, planes: &Rc<Planes>, screen: Option<&Screen>) {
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

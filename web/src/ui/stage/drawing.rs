//! Draws one frame of the stage's canvas. Wherever the browser has laid out a pane or a cell of the strip, the frame
//! has a [`Panel`] with that box's pictures.

use std::rc::Rc;

use leptos::prelude::*;
use patchlens_gpu::{Channel, GpuPicture, Layer, Panel, Texels, VolumeView};
use patchlens_protocol::ChannelMode;
use patchlens_view::camera::Camera;
use patchlens_view::link::{STRIP_LEN, View};
use patchlens_view::scene::{MAX_SLICE_PANES, Scene, SlicePane};
use patchlens_view::slice::Slice;
use web_sys::{Element, HtmlCanvasElement};

use crate::gpu::patches::Preview;
use crate::gpu::planes::{Planes, Progress, SliceTexture};
use crate::gpu::screen::Screen;
use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::strip::{CELL_COUNT, Strip};
use crate::state::volume::Volume;

/// The width of the labels' outlines, in CSS pixels.
const OUTLINE_PIXELS: f64 = 1.5;

/// The opacity of the labels in the strip when there is no scene to give one.
const DEFAULT_LABEL_OPACITY: f32 = 0.6;

/// The window of a picture whose values already run from 0 to 1.
const UNIT_WINDOW: [f32; 2] = [0.0, 1.0];

/// The left, top, right and bottom of a box, in CSS pixels from the canvas's corner.
type Bounds = [f64; 4];

/// What a frame is drawn from, and on.
pub(super) struct Frame {
    pub(super) app: App,
    pub(super) strip: Strip,
    pub(super) status: DrawStatus,
    pub(super) volume: Volume,
    pub(super) canvas: HtmlCanvasElement,
    pub(super) background: [u8; 3],
}

/// A pane of slices that is on show, with what is visible of its image and of its labels.
struct VisiblePane {
    number: usize,
    bounds: Bounds,
    camera: Camera,
    channels: Vec<VisibleChannel>,
    labels: Option<Slice>,
}

/// What is visible of one channel of a pane's image.
struct VisibleChannel {
    slice: Slice,
    window: [f32; 2],
    /// The colour that it adds to a composite. Without one it is the only channel, and goes through the colour map.
    colour: Option<[u8; 3]>,
}

/// What all the panels of a frame have in common.
struct PanelStyle {
    /// How many of the canvas's pixels make one CSS pixel.
    pixel_ratio: f64,
    label_opacity: f32,
    /// The width of the labels' outlines in the canvas's pixels, or zero if labels are filled.
    outline: f32,
}

impl Frame {
    /// Asks for the bricks that the panes need, even before there is a `screen`, and draws what has arrived.
    pub(super) fn draw(&self, planes: &Rc<Planes>, screen: Option<&Screen>) {
        let panes = self.visible_panes();
        let slices: Vec<&Slice> = panes.iter().flat_map(VisiblePane::slices).collect();
        self.permit_requested_pane(planes, &panes);
        planes.want(self.app.viewport.scene.get().map(|scene| scene.info), &slices);
        for number in 0..MAX_SLICE_PANES {
            if panes.iter().all(|pane| pane.number != number) {
                set_if_changed(self.status.progress[number], Progress::Loading);
            }
        }

        let [_, _, width, height] = self.bounds_of(&self.canvas);
        let Some(screen) = screen else { return };
        if width < 1.0 || height < 1.0 {
            return;
        }
        let style = self.style(screen.pixel_ratio([width, height]));
        screen.set_colours(self.app.viewport.colour_map(), &self.app.view.read().hidden_classes);

        let textures = planes.textures(&screen.gpu, &slices);
        let mut panels = self.slice_panels(&panes, &textures, &style);

        let volume_bounds = self.find(".solid");
        let volume_picture = volume_bounds.and_then(|bounds| self.render_volume(screen, bounds, &style));
        if let Some(bounds) = volume_bounds {
            panels.push(style.volume_panel(bounds, volume_picture.as_deref()));
        }

        let previews: Vec<Option<Preview>> = (0..CELL_COUNT).map(|cell| self.strip.preview(cell)).collect();
        for (cell, preview) in previews.iter().enumerate() {
            if let Some(bounds) = self.find(&format!(".picture[data-place='{cell}']")) {
                panels.push(style.preview_panel(cell, bounds, preview.as_ref()));
            }
        }

        let size = [width, height].map(|side| (side * style.pixel_ratio).round() as u32);
        set_if_changed(self.status.failure, screen.draw(size, self.background, &panels).err());
        set_if_changed(self.status.cache_megabytes, (planes.size_bytes() + self.strip.gpu_bytes()) / 1_000_000);
    }

    fn bounds_of(&self, element: &Element) -> Bounds {
        let rect = element.get_bounding_client_rect();
        let canvas = self.canvas.get_bounding_client_rect();
        [
            rect.left() - canvas.left(),
            rect.top() - canvas.top(),
            rect.right() - canvas.left(),
            rect.bottom() - canvas.top(),
        ]
    }

    /// The bounds of the stage's element that matches `selector`, unless it is absent or has no area.
    fn find(&self, selector: &str) -> Option<Bounds> {
        let element = self.canvas.parent_element()?.query_selector(selector).ok()??;
        let bounds @ [left, top, right, bottom] = self.bounds_of(&element);
        if left < right && top < bottom { Some(bounds) } else { None }
    }

    fn visible_panes(&self) -> Vec<VisiblePane> {
        let Some(scene) = self.app.viewport.scene.get() else { return Vec::new() };
        let view = self.app.view.read();
        let panes = scene.slice_panes().into_iter().enumerate();
        panes.filter_map(|(number, pane)| self.visible_pane(&scene, &view, number, pane)).collect()
    }

    fn visible_pane(&self, scene: &Scene, view: &View, number: usize, pane: SlicePane) -> Option<VisiblePane> {
        let bounds @ [left, top, right, bottom] = self.find(&format!(".pane[data-number='{number}']"))?;
        let camera = self.app.viewport.camera(pane.plane, [right - left, bottom - top], scene.spacing);
        let slice =
            |layer: usize, channel| Slice::visible(&camera, scene.id, layer, channel, &scene.info.layers[layer]);

        let mut channels = Vec::new();
        if let Some(layer) = pane.image {
            let selection = scene.selection(view, layer);
            let is_composite = selection.mode != ChannelMode::Single;
            for channel in pane.channel.map_or(selection.shown, |channel| vec![channel]) {
                let Some(slice) = slice(layer, channel) else { continue };
                let window = scene.brick_window(view, layer, channel).map(|end| end as f32);
                let colour = is_composite.then(|| scene.channel_colour(view, layer, channel));
                channels.push(VisibleChannel { slice, window, colour });
            }
        }
        let labels = match scene.overlay() {
            Some(layer) if pane.has_labels && scene.label_opacity(view) > 0 => slice(layer, 0),
            _ => None,
        };
        Some(VisiblePane { number, bounds, camera, channels, labels })
    }

    /// Lets a pane's costly slices be read, if the user has just asked for them.
    fn permit_requested_pane(&self, planes: &Planes, panes: &[VisiblePane]) {
        let requested = self.status.permitted_pane.write_untracked().take();
        if let Some(pane) = panes.iter().find(|pane| Some(pane.number) == requested) {
            for slice in pane.slices() {
                planes.permit(slice);
            }
        }
    }

    fn style(&self, pixel_ratio: f64) -> PanelStyle {
        let view = self.app.view.read();
        let label_opacity = match self.app.viewport.scene.get() {
            Some(scene) => f32::from(scene.label_opacity(&view)) / 100.0,
            None => DEFAULT_LABEL_OPACITY,
        };
        let outline = if view.outline && label_opacity > 0.0 { (OUTLINE_PIXELS * pixel_ratio) as f32 } else { 0.0 };
        PanelStyle { pixel_ratio, label_opacity, outline }
    }

    /// Makes a panel for each pane, and also updates the pane's progress signal. `textures` has a texture for each of
    /// the panes' slices, in order.
    fn slice_panels<'a>(
        &self,
        panes: &[VisiblePane],
        textures: &'a [Rc<SliceTexture>],
        style: &PanelStyle,
    ) -> Vec<Panel<'a>> {
        let mut textures = textures.iter().map(Rc::as_ref);
        let mut panels = Vec::new();
        for pane in panes {
            let channels: Vec<&SliceTexture> = textures.by_ref().take(pane.channels.len()).collect();
            let labels = if pane.labels.is_some() { textures.next() } else { None };
            panels.push(style.slice_panel(pane, &channels, labels));

            let worst = channels.into_iter().chain(labels).map(|texture| texture.progress.clone()).max();
            set_if_changed(self.status.progress[pane.number], worst.unwrap_or(Progress::NOTHING_TO_LOAD));
        }
        panels
    }

    /// The square picture for a 3-D pane with these `bounds`, once the volume has loaded.
    fn render_volume(&self, screen: &Screen, bounds: Bounds, style: &PanelStyle) -> Option<Rc<GpuPicture>> {
        let voxels = self.volume.voxels.get()?.ok()??;
        let [left, _, right, _] = fit_within(bounds, 1.0);
        let look = VolumeView {
            directions: self.volume.orbit()?.directions(),
            window: self.volume.window(),
            label_opacity: style.label_opacity,
            side: ((right - left) * style.pixel_ratio).clamp(1.0, screen.max_volume_side()).round() as f32,
        };
        Some(screen.render_volume(&voxels, look))
    }
}

impl VisiblePane {
    /// The slice of each channel, and then the labels' slice if the pane has one.
    fn slices(&self) -> impl Iterator<Item = &Slice> {
        self.channels.iter().map(|channel| &channel.slice).chain(&self.labels)
    }
}

impl PanelStyle {
    fn in_canvas_pixels(&self, bounds: Bounds) -> [f32; 4] {
        bounds.map(|edge| (edge * self.pixel_ratio) as f32)
    }

    fn slice_panel<'a>(
        &self,
        pane: &VisiblePane,
        channels: &[&'a SliceTexture],
        labels: Option<&'a SliceTexture>,
    ) -> Panel<'a> {
        let [pane_left, pane_top, ..] = pane.bounds;
        let layer = |texture: &'a SliceTexture| {
            let [left, top, right, bottom] = texture.slice.bounds(&pane.camera);
            let bounds = [left + pane_left, top + pane_top, right + pane_left, bottom + pane_top];
            Layer { picture: &texture.picture, bounds: self.in_canvas_pixels(bounds) }
        };
        let mut panel = Panel {
            clip: self.in_canvas_pixels(pane.bounds),
            labels: labels.map(layer),
            label_opacity: self.label_opacity,
            outline: self.outline,
            ..Panel::default()
        };
        for (&VisibleChannel { ref slice, window, colour }, &texture) in pane.channels.iter().zip(channels) {
            if let Some(colour) = colour {
                panel.channels.push(Channel { layer: layer(texture), window, colour });
            } else {
                panel.image = Some(layer(texture));
                panel.window = window;
                panel.texels = if slice.is_colour() { Texels::Colours } else { Texels::Values };
            }
        }
        panel
    }

    fn volume_panel<'a>(&self, bounds: Bounds, picture: Option<&'a GpuPicture>) -> Panel<'a> {
        Panel {
            clip: self.in_canvas_pixels(bounds),
            image: picture.map(|picture| Layer { picture, bounds: self.in_canvas_pixels(fit_within(bounds, 1.0)) }),
            window: UNIT_WINDOW,
            texels: Texels::Colours,
            ..Panel::default()
        }
    }

    /// The panel of one of the strip's cells. Only the inspector's larger cells may have their labels outlined.
    fn preview_panel<'a>(&self, cell: usize, bounds: Bounds, preview: Option<&'a Preview>) -> Panel<'a> {
        let empty = Panel {
            clip: self.in_canvas_pixels(bounds),
            image: None,
            window: UNIT_WINDOW,
            texels: Texels::Values,
            channels: Vec::new(),
            labels: None,
            labels_are_floats: true,
            labels_are_binary: false,
            label_opacity: self.label_opacity,
            outline: if cell < STRIP_LEN { 0.0 } else { self.outline },
        };
        let Some(Preview { info, results }) = preview else { return empty };
        let layer = |picture| Layer { picture, bounds: self.in_canvas_pixels(fit_within(bounds, info.aspect)) };
        Panel {
            image: results.image.as_ref().map(layer),
            texels: if info.is_colour { Texels::Triples } else { Texels::Values },
            labels: results.overlay.as_ref().map(layer),
            labels_are_binary: info.overlay_is_binary,
            ..empty
        }
    }
}

/// The largest box in the middle of `bounds` whose width is `aspect` times its height.
fn fit_within([left, top, right, bottom]: Bounds, aspect: f64) -> Bounds {
    let width = (right - left).min((bottom - top) * aspect);
    let margin_x = (right - left - width) / 2.0;
    let margin_y = (bottom - top - width / aspect) / 2.0;
    [left + margin_x, top + margin_y, right - margin_x, bottom - margin_y]
}

/// Sets a signal only if its value differs. Most frames report the same as the last one, which should not rerun any
/// effects.
fn set_if_changed<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, value: T) {
    if *signal.read_untracked() != value {
        signal.set(value);
    }
}

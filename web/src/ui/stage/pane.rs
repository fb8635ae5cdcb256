//! A flat pane of the stage, which shows a slice of an image or a feature map.
//!
//! The slice itself is drawn on the stage's canvas, underneath. This component is the box over it, with the caption,
//! the crosshair and the other marks. Feature maps and the sampler's heat map are painted on a small canvas in the box.

use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use patchlens_protocol::{ChannelMode, MapInfo};
use patchlens_view::camera::{AXIS_LETTERS, Camera, Plane};
use patchlens_view::counted;
use patchlens_view::coverage::Coverage;
use patchlens_view::link::View;
use patchlens_view::pixels::HeatMap;
use patchlens_view::scene::{Scene, SlicePane};
use patchlens_view::upright::obliquity_text;

use super::colour_bars::{ColourBar, colour_bars};
use super::pane_marks::pane_marks;
use super::pane_parts::{alone_button, failure_box, offer_box, progress_remark, progress_state};
use super::pane_pointer::PanePointer;
use super::scale_bar::scale_bar;
use crate::browser::canvas::paint;
use crate::browser::dom::track_size;
use crate::gpu::planes::Progress;
use crate::state::feature_maps::FeatureMap;
use crate::state::viewport::Viewport;
use crate::state::{App, Stores};
use crate::ui::edge_letters::edge_letters;

/// What a flat (2-D) pane shows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum PaneContent {
    Slice(SlicePane),
    /// A feature map, by its index among the sample's.
    FeatureMap(usize),
}

/// What one pane shows, and how it looks at that.
#[derive(Clone, Copy)]
struct PaneState {
    view: RwSignal<View>,
    viewport: Viewport,
    /// `None` in a pane of a feature map.
    slice: Option<SlicePane>,
    plane: Plane,
    map: Memo<Option<FeatureMap>>,
    /// `None` until the pane has been laid out.
    camera: Memo<Option<Camera>>,
    /// Where the sampler's patches fell in this slice, if the user has asked to see that.
    heat_map: Memo<Option<HeatMap>>,
}

#[component]
pub(super) fn Pane(stores: Stores, number: usize, content: PaneContent) -> impl IntoView {
    let Stores { app, strip, status, .. } = stores;
    let element = NodeRef::<Div>::new();
    let size = track_size(element);
    Effect::watch(move || size.track(), move |(), _, _| status.layout_changed.notify(), false);

    let pane = PaneState::new(stores, content, size);
    let progress = match content {
        PaneContent::Slice(_) => status.progress[number],
        PaneContent::FeatureMap(_) => RwSignal::new(Progress::NOTHING_TO_LOAD),
    };
    let patch = Memo::new(move |_| strip.selected_patch());
    let pointer = PanePointer::new(app, number, element, pane.camera, patch);
    // A pane that is replaced under a still pointer gets no event, and the next one may show another plane.
    on_cleanup(move || app.viewport.hover.set(None));
    let obliquity = move || obliquity_text(&app.viewport.scene.get().filter(|_| pane.slice.is_some())?.world);
    view! {
        <div
            class="pane"
            class:over-box=pointer.is_over_patch
            class:map=pane.slice.is_none()
            node_ref=element
            data-number=number
            data-normal=pane.plane.normal
            data-state=move || progress_state(&progress.read())
            tabindex="0"
            role="group"
            aria-label=move || pane.caption().unwrap_or_else(|| "The image".into())
            on:focus=move |_| app.viewport.active_pane.set(number)
            on:pointerdown=move |event| pointer.on_press(&event)
            on:pointermove=move |event| pointer.on_move(&event)
            on:pointerup=move |_| pointer.on_release()
            on:lostpointercapture=move |_| pointer.end_press()
            on:pointerleave=move |_| app.viewport.hover.set(None)
            on:wheel=move |event| pointer.on_wheel(&event)
            on:contextmenu=|event| event.prevent_default()
        >
            {overlay_canvas(pane)}
            {pane_marks(app, strip, number, pane.camera, patch)}
            {pane.plane.compass.map(edge_letters)}
            <div class="caption figure">
                {pane.plane.section().map(|section| view! { <span class="section">{section.name()}</span> })}
                <span>{move || pane.caption()}</span>
                {move || pane.subtitle().map(|text| view! { <span class="subtitle">{text}</span> })}
                {move || obliquity().map(|text| view! { <span class="oblique">{text}</span> })}
                {progress_remark(progress)}
            </div>
            {pane.slice.map(|slice| scale_bar(app.viewport, slice, pane.camera))}
            {move || colour_bars(pane.colour_bars(app))}
            {alone_button(app, number)}
            {offer_box(status, number, progress)}
            {failure_box(app.source, progress)}
        </div>
    }
}

impl PaneState {
    fn new(stores: Stores, content: PaneContent, size: RwSignal<[f64; 2]>) -> Self {
        let Stores { app, sampler, maps, .. } = stores;
        let viewport = app.viewport;
        let slice = match content {
            PaneContent::Slice(slice) => Some(slice),
            PaneContent::FeatureMap(_) => None,
        };
        let plane = slice.map_or(Plane::ALL[0], |slice| slice.plane);
        let map = Memo::new(move |_| match content {
            PaneContent::FeatureMap(index) => maps.list().get(index).cloned(),
            PaneContent::Slice(_) => None,
        });
        let camera = Memo::new(move |_| {
            let spacing = map.read().as_ref().map_or([1.0; 3], FeatureMap::spacing);
            let size = size.get();
            if size[0] > 0.0 && size[1] > 0.0 { Some(viewport.camera(plane, size, spacing)) } else { None }
        });

        // These are memos of their own, so that other changes to the view do not make the heat map again.
        let shows_coverage = Memo::new(move |_| app.view.read().coverage);
        let shape = Memo::new(move |_| viewport.shape());
        let slice_index = Memo::new(move |_| viewport.navigation().cursor[plane.normal]);
        let heat_map = Memo::new(move |_| {
            if !shows_coverage.get() || slice.is_none() || !sampler.has_patch.get() {
                return None;
            }
            let coverage = Coverage::new(&sampler.draws.read(), shape.get(), plane, slice_index.get());
            Some(HeatMap::new(coverage.columns, &coverage.shares))
        });
        Self { view: app.view, viewport, slice, plane, map, camera, heat_map }
    }

    /// The index of this pane's image in `scene`. For a moment after the sample changes, the scene may lack it.
    fn image_in(self, scene: &Scene) -> Option<usize> {
        self.slice?.image.filter(|&image| image < scene.info.layers.len())
    }

    /// A map's name and size, a volume's slice such as `z 12 / 40`, or the name of a sample's flat image.
    fn caption(self) -> Option<String> {
        let map = self.map.get();
        let camera = self.camera.get()?;
        if let Some(map) = map {
            return Some(map_caption(&map.info));
        }
        let axis = self.plane.normal;
        if camera.shape[axis] > 1 {
            return Some(format!("{} {} / {}", AXIS_LETTERS[axis], camera.navigation.cursor[axis], camera.shape[axis]));
        }
        let scene = self.viewport.scene.get()?;
        let image = self.image_in(&scene)?;
        if scene.is_sample() { Some(scene.info.layers[image].name.clone()) } else { None }
    }

    /// What the caption leaves out: which of several volumes the pane has, and the name of its channel.
    fn subtitle(self) -> Option<String> {
        let scene = self.viewport.scene.get()?;
        let image = self.image_in(&scene)?;
        let view = self.view.read();
        if let Some(channel) = self.slice?.channel {
            return Some(scene.channel_name(&view, image, channel));
        }
        let mut names = Vec::new();
        if scene.planes().len() > 1 && !scene.has_three_planes() {
            names.push(scene.info.layers[image].name.clone());
        }
        let selection = scene.selection(&view, image);
        if selection.mode == ChannelMode::Single {
            names.extend(scene.given_name(&view, image, selection.current));
        }
        if names.is_empty() { None } else { Some(names.join(" · ")) }
    }

    fn colour_bars(self, app: App) -> Vec<ColourBar> {
        if let Some(heat_map) = self.heat_map.get() {
            return vec![ColourBar::of_heat_map(&heat_map)];
        }
        match self.map.get() {
            Some(map) => ColourBar::of_feature_map(&map),
            None => Vec::from_iter(self.slice.and_then(|slice| ColourBar::of_slice(app, slice))),
        }
    }
}

fn map_caption(map: &MapInfo) -> String {
    let [columns, rows] = map.size;
    let is_grid = map.vector_count == columns * rows;
    if is_grid {
        format!("{} {rows}×{columns}", map.name)
    } else {
        format!("{} · {}", map.name, counted(map.vector_count, "vector"))
    }
}

/// The canvas of the heat map or the feature map, stretched over the image.
fn overlay_canvas(pane: PaneState) -> impl IntoView {
    let pixels = Memo::new(move |_| match pane.heat_map.get() {
        Some(heat_map) => Some(heat_map.pixels),
        None => Some(pane.map.get()?.pixels),
    });
    let canvas = NodeRef::<Canvas>::new();
    Effect::new(move || {
        let pixels = pixels.get().unwrap_or_default();
        if let Some(canvas) = canvas.get() {
            paint(&canvas, &pixels).ok();
        }
    });
    let position = move || {
        let camera = pane.camera.get()?;
        let [left, top, right, bottom] = camera.bounds_of([0; 3], camera.shape);
        Some(format!("left: {left}px; top: {top}px; width: {}px; height: {}px", right - left, bottom - top))
    };
    view! { <canvas node_ref=canvas hidden=move || pixels.read().is_none() style=position></canvas> }
}

//! The one canvas under the stage's panes and strip. This opens its GPU device, opens another if that is lost or
//! fails, and schedules a frame whenever something that is drawn has changed.

use std::rc::Rc;

use leptos::html::Canvas;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::link::Tier;
use wasm_bindgen::prelude::*;
use web_sys::{HtmlCanvasElement, MediaQueryList};

use super::drawing::Frame;
use crate::browser::dom::on_resize;
use crate::browser::snapshot;
use crate::gpu::planes::Planes;
use crate::gpu::screen::Screen;
use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::strip::Strip;
use crate::state::volume::Volume;

/// `--surface` in the style sheet, for each theme.
const DARK_BACKGROUND: [u8; 3] = [0x16, 0x1b, 0x22];
const LIGHT_BACKGROUND: [u8; 3] = [0xff; 3];

/// The page gives up after losing this many GPU devices. After half as many, it falls back from WebGPU to WebGL2.
const MAX_LOSSES: u32 = 8;

const FALLBACK_TIER_NAME: &str = "WebGL2 + CPU, as WebGPU failed";

/// The canvas's device, and the stores that are drawn with it.
#[derive(Clone, Copy)]
struct Renderer {
    app: App,
    strip: Strip,
    status: DrawStatus,
    volume: Volume,
    canvas: NodeRef<Canvas>,
    /// `None` while a device is being opened.
    screen: RwSignal<Option<Rc<Screen>>, LocalStorage>,
    planes: StoredValue<Rc<Planes>, LocalStorage>,
    /// Counts the devices that have been lost.
    losses: RwSignal<u32>,
    /// Whether the page has given up on WebGPU.
    has_webgpu_failed: StoredValue<bool>,
}

#[component]
pub(super) fn StageCanvas(app: App, strip: Strip, status: DrawStatus, volume: Volume) -> impl IntoView {
    let canvas = NodeRef::<Canvas>::new();
    let screen = RwSignal::new_local(None);
    let planes = StoredValue::new_local(Planes::new(app.source.workers(), app.viewport.seen_classes));
    let losses = RwSignal::new(0);
    let has_webgpu_failed = StoredValue::new(false);
    let renderer = Renderer { app, strip, status, volume, canvas, screen, planes, losses, has_webgpu_failed };

    Effect::new(move || {
        if let Some(canvas) = canvas.get() {
            on_resize(&canvas, move || status.layout_changed.notify());
            renderer.open_device(canvas);
        }
    });
    Effect::new(move || {
        if let Some(screen) = screen.get()
            && status.has_first_picture.get()
        {
            strip.refresh(&screen);
        }
    });
    renderer.draw_on_change();

    // A canvas keeps its first context, so each lost device is followed by a new element.
    view! {
        <For each=move || [losses.get()] key=|losses| *losses let(_)>
            <canvas node_ref=canvas></canvas>
        </For>
    }
}

/// A query for whether the user prefers the light theme. A change of theme asks for a new frame.
fn watch_light_theme(status: DrawStatus) -> Option<MediaQueryList> {
    let query = window().match_media("(prefers-color-scheme: light)").ok()??;
    let on_change = Closure::<dyn Fn()>::new(move || status.layout_changed.notify());
    query.set_onchange(Some(on_change.into_js_value().unchecked_ref()));
    Some(query)
}

impl Renderer {
    fn open_device(self, canvas: HtmlCanvasElement) {
        let losses = self.losses.get_untracked();
        if losses == MAX_LOSSES {
            let message = "The GPU keeps failing. Reload the page: the view is kept in its URL.";
            return self.status.failure.set(Some(message.into()));
        }
        let is_fallback = self.has_webgpu_failed.get_value();
        let fallback_tier = if is_fallback { Some(Tier::Cpu) } else { None };
        let tier = self.app.view.read_untracked().tier.or(fallback_tier);
        spawn_local(async move {
            let screen = match Screen::open(canvas.clone(), tier).await {
                Ok(screen) => Rc::new(screen),
                Err(message) => return self.status.failure.set(Some(message)),
            };
            screen.on_loss(&canvas, move || {
                // One loss may be reported twice.
                if self.losses.get_untracked() == losses {
                    self.lose_device();
                }
            });
            self.status.tier_name.set(Some(if is_fallback { FALLBACK_TIER_NAME } else { screen.tier_name() }));
            self.screen.set(Some(screen.clone()));
            if screen.is_webgpu() {
                // A browser reports a pipeline that has failed only after the frame that used it.
                screen.gpu.on_error(move || self.check_webgpu());
                self.check_webgpu();
            }
        });
    }

    fn may_fall_back(self) -> bool {
        self.app.view.read_untracked().tier.is_none()
    }

    /// Moves to WebGL2 if WebGPU has failed. Where the URL demands WebGPU, this asks for a frame, which shows the error.
    fn check_webgpu(self) {
        let Some(screen) = self.screen.get_untracked().filter(|screen| screen.is_webgpu()) else { return };
        let Err(error) = screen.gpu.check() else { return };
        if self.may_fall_back() {
            leptos::logging::warn!("The page draws with WebGL2, because {error}");
            self.has_webgpu_failed.set_value(true);
            self.lose_device();
            screen.gpu.device.destroy();
        } else if self.status.failure.read_untracked().is_none() {
            self.status.layout_changed.notify();
        }
    }

    fn lose_device(self) {
        if let Some(screen) = self.screen.write().take() {
            screen.is_lost.set(true);
            let is_often_lost = self.losses.get_untracked() + 1 >= MAX_LOSSES / 2;
            if is_often_lost && screen.is_webgpu() && self.may_fall_back() {
                self.has_webgpu_failed.set_value(true);
            }
        }
        self.planes.read_value().forget_textures();
        self.strip.forget_previews();
        *self.losses.write() += 1;
    }

    /// Draws at the browser's next animation frame after any change, however many changes there are before then.
    fn draw_on_change(self) {
        let light_theme = watch_light_theme(self.status);
        let is_scheduled = StoredValue::new(false);
        Effect::new(move || {
            self.track_what_is_drawn();
            let Some(canvas) = self.canvas.get() else { return };
            if is_scheduled.get_value() {
                return;
            }
            is_scheduled.set_value(true);
            let is_light = light_theme.as_ref().is_some_and(MediaQueryList::matches);
            let background = if is_light { LIGHT_BACKGROUND } else { DARK_BACKGROUND };
            request_animation_frame(move || {
                is_scheduled.set_value(false);
                untrack(|| self.draw(canvas, background));
            });
        });
    }

    /// A frame is drawn outside any effect, so what it reads must be tracked here.
    fn track_what_is_drawn(self) {
        self.app.view.track();
        self.app.viewport.scene.track();
        self.app.tab.track();
        self.status.permitted_pane.track();
        self.screen.track();
        self.status.layout_changed.track();
        self.status.snapshot_name.track();
        self.volume.voxels.track();
        self.planes.read_value().arrived.track();
        self.strip.track_cells();
    }

    fn draw(self, canvas: HtmlCanvasElement, background: [u8; 3]) {
        let Self { app, strip, status, volume, .. } = self;
        let frame = Frame { app, strip, status, volume, canvas, background };
        frame.draw(&self.planes.get_value(), self.screen.get().as_deref());

        let snapshot_name = status.snapshot_name.write_untracked().take();
        if let Some(name) = snapshot_name {
            snapshot::save(name).ok();
        }
    }
}

//! The one canvas under the panes and the strip: its device, and when it is drawn.

use std::rc::Rc;

use leptos::html::Canvas;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::link::Tier;
use wasm_bindgen::prelude::*;
use web_sys::ResizeObserver;

use super::drawing::Frame;
use super::solid::Volume;
use super::status::Status;
use crate::planes::Planes;
use crate::screen::Screen;
use crate::state::App;
use crate::strip::Strip;

/// `--surface` in the style sheet, dark and light.
const BACKGROUNDS: [[u8; 3]; 2] = [[0x16, 0x1b, 0x22], [0xff; 3]];

/// How often the device is opened. From half way, WebGL2 takes the place of WebGPU.
const MAX_LOSSES: u32 = 8;

#[component]
pub(super) fn StageCanvas(app: App, strip: Strip, status: Status, volume: Volume) -> impl IntoView {
    let (canvas, screen) = (NodeRef::<Canvas>::new(), RwSignal::new_local(None::<Rc<Screen>>));
    let (planes, is_scheduled) = (Planes::new(app.workers()), StoredValue::new(false));
    let light = window().match_media("(prefers-color-scheme: light)").ok().flatten();
    light.iter().for_each(|light| {
        light
            .set_onchange(Some(Closure::<dyn Fn()>::new(move || status.moved.notify()).into_js_value().unchecked_ref()))
    });
    // A canvas keeps its first context, so each lost device is followed by a new canvas.
    let (losses, held) = (RwSignal::new(0), StoredValue::new_local(planes.clone()));
    let lose = move || {
        screen.write().take().inspect(|screen| screen.is_lost.set(true));
        held.read_value().forget_pictures();
        strip.forget_pictures();
        *losses.write() += 1;
    };
    Effect::new(move || {
        let (Some(canvas), lost) = (canvas.get(), losses.get_untracked()) else { return };
        let on_resize = Closure::<dyn Fn()>::new(move || status.moved.notify()).into_js_value();
        ResizeObserver::new(on_resize.unchecked_ref()).iter().for_each(|observer| observer.observe(&canvas));
        if lost == MAX_LOSSES {
            return status
                .failure
                .set(Some("The GPU keeps failing. Reload the page: the view is kept in its URL.".into()));
        }
        let tier = app.view.read_untracked().tier.or((lost >= MAX_LOSSES / 2).then_some(Tier::Cpu));
        spawn_local(async move {
            match Screen::open(canvas.clone(), tier).await {
                Ok(opened) => {
                    opened.on_loss(&canvas, move || _ = (losses.get_untracked() == lost).then(lose));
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
    view! { <For each=move || [losses.get()] key=|lost| *lost children=move |_| view! { <canvas node_ref=canvas></canvas> } /> }
}

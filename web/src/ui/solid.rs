//! The 3-D pane.

use std::sync::Arc;

use leptos::ev::{KeyboardEvent, PointerEvent, WheelEvent};
use leptos::prelude::*;
use patchlens_protocol::{COLOUR, Reply, Request};
use patchlens_view::camera::Plane;
use patchlens_view::orbit::Orbit;

use super::pane::{patch_box, widener};
use super::said;
use super::status::Status;
use crate::answers::{Loaded, answers};
use crate::screen::Voxels;
use crate::state::App;
use crate::strip::Strip;
use crate::workers::{Lane, ask};

const DEGREES_PER_PIXEL: f64 = 0.5;
const DEGREES_PER_KEY: f64 = 15.0;

/// A small copy of the volume on show.
#[derive(Clone, Copy)]
pub(super) struct Volume {
    app: App,
    /// The values that its bytes span.
    range: Memo<[f64; 2]>,
    /// `None` inside if it would read too much.
    pub(super) voxels: Memo<Loaded<Option<Voxels>>>,
}

impl Volume {
    pub(super) fn new(app: App, status: Status) -> Self {
        let range = Memo::new(move |_| {
            let Some((window, range)) = app
                .scene
                .get()
                .and_then(|scene| scene.layer(scene.image).map(|image| (image.window, image.histogram.range)))
            else {
                return [0.0, 1.0];
            };
            let margin = (window[1] - window[0]) / 2.0;
            crate::scene::widened([range[0].max(window[0] - margin), range[1].min(window[1] + margin)])
        });
        let wanted = Memo::new(move |_| {
            let scene = app.scene.get().filter(|scene| Plane::for_shape(scene.shape).len() > 1)?;
            let channel = scene
                .image
                .map(|layer| scene.channel(&app.view.read(), layer))
                .filter(|&channel| channel != COLOUR)
                .unwrap_or(0);
            Some((scene.info.subject.clone(), [scene.image, scene.overlay()], channel, range.get(), app.retries.get()))
        });
        // It waits for the planes, and is not asked for again as they are scrolled through.
        let question = Memo::new(move |last: Option<&Option<_>>| {
            Some(wanted.get()?).filter(|now| last.and_then(Option::as_ref) == Some(now) || status.is_done.get())
        });
        let answer = answers(
            app.opening,
            move || question.get(),
            async move |question: (_, _, _, _, u32)| {
                let (subject, layers, channel, range, _) = question.clone();
                let request = Request::Solid { subject, layers, channel, range };
                (
                    question,
                    ask!(app.workers(), Lane::Fixed(2), request, (Reply::Solid(shape), buffers) => shape.map(|shape| Arc::new((shape, buffers[0].to_vec())))),
                )
            },
        );
        Self {
            app,
            range,
            voxels: Memo::new(move |_| {
                answer.get().filter(|(question, _)| Some(question) == wanted.read().as_ref()).map(|(_, voxels)| voxels)
            }),
        }
    }

    pub(super) fn orbit(self) -> Option<Orbit> {
        let scene = self.app.scene.get()?;
        Some(Orbit::new(self.app.view.read().turn, self.app.navigation(), scene.shape, scene.spacing))
    }

    /// In shares of its range.
    pub(super) fn window(self) -> [f32; 2] {
        let (window, [low, high]) = (
            self.app.scene.get().and_then(|scene| Some(scene.window(&self.app.view.read(), scene.image?))),
            self.range.get(),
        );
        window.map_or([0.0, 1.0], |window| window.map(|end| ((end - low) / (high - low)) as f32))
    }
}

#[component]
pub(super) fn SolidPane(app: App, strip: Strip, status: Status, volume: Volume, number: usize) -> impl IntoView {
    let (patch, held) = (patch_box(app, strip), StoredValue::new(None::<[f64; 2]>));
    let turn = move |[yaw, pitch]: [f64; 2]| {
        app.view.update(|view| view.turn = [(view.turn[0] + yaw) % 360.0, (view.turn[1] + pitch).clamp(-90.0, 90.0)])
    };
    let pixel_of = |event: &PointerEvent| [event.client_x(), event.client_y()].map(f64::from);
    let on_press = move |event: PointerEvent| {
        event_target::<web_sys::Element>(&event).set_pointer_capture(event.pointer_id()).ok();
        held.set_value(Some(pixel_of(&event)));
    };
    let on_move = move |event: PointerEvent| {
        app.active_pane.set(number);
        if let Some((last, now)) = held.get_value().zip(Some(pixel_of(&event))) {
            held.set_value(Some(now));
            turn([DEGREES_PER_PIXEL * (last[0] - now[0]), DEGREES_PER_PIXEL * (now[1] - last[1])]);
        }
    };
    let on_key = move |event: KeyboardEvent| {
        let arrows = [
            ("ArrowLeft", [1.0, 0.0]),
            ("ArrowRight", [-1.0, 0.0]),
            ("ArrowUp", [0.0, -1.0]),
            ("ArrowDown", [0.0, 1.0]),
        ];
        if let Some((_, by)) = arrows.into_iter().find(|(key, _)| *key == event.key()) {
            event.prevent_default();
            turn(by.map(|sign| sign * DEGREES_PER_KEY));
        }
    };
    let on_wheel = move |event: WheelEvent| {
        event.prevent_default();
        app.navigate(|navigation| {
            navigation.zoom_about(navigation.centre, (-event.delta_y().clamp(-40.0, 40.0) / 160.0).exp())
        });
    };
    let edges = move |of_patch: bool| {
        let (origin, shape) =
            if of_patch { patch.get().map(|patch| (patch.origin, patch.shape))? } else { ([0; 3], app.shape()) };
        Some(volume.orbit()?.edges(origin, shape))
    };
    let remark = move || match volume.voxels.get()? {
        Ok(Some(_)) => None,
        Ok(None) => Some(
            view! { <p>"It would read too much of this file. A store has a small copy of each volume."</p> }.into_any(),
        ),
        Err(message) => Some(view! { <p>{said(&message)}</p> }.into_any()),
    };
    Effect::new(move || status.moved.notify());
    view! {
        <div class="solid" tabindex="0" role="group" aria-label="3-D view; the arrow keys turn it"
            data-state=move || if volume.voxels.read().is_some() { "ready" } else { "loading" }
            on:pointerdown=on_press on:pointermove=on_move on:lostpointercapture=move |_| held.set_value(None)
            on:keydown=on_key on:wheel=on_wheel on:focus=move |_| app.active_pane.set(number)>
            <svg viewBox="-0.5 -0.5 1 1" aria-hidden="true"><path class="edges" d=move || edges(false) /><path class="box" d=move || edges(true) /></svg>
            <div class="caption figure">"3-D · drag to turn" {move || volume.voxels.read().is_none().then(|| view! { <span class="spinner"></span> })}</div>
            {move || remark().map(|remark| view! { <div class="offer">{remark}</div> })}
            {widener(app, number)}
        </div>
    }
}

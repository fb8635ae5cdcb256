//! Small parts that many screens have.

use std::time::Duration;

use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::prelude::*;

use crate::state::App;
use crate::thumbnails::{Made, Motif};

/// A message, in which what stands between backticks is code.
pub(super) fn said(message: &str) -> impl IntoView + use<> {
    let part = |(number, text): (usize, &str)| {
        if number % 2 == 1 { view! { <code>{text.to_owned()}</code> }.into_any() } else { text.to_owned().into_any() }
    };
    view! { <span class="said">{message.split('`').enumerate().map(part).collect_view()}</span> }
}

#[component]
pub(super) fn Failure(app: App, title: &'static str, message: String) -> impl IntoView {
    view! {
        <Notice title>
            <p class="error">{said(&message)}</p>
            <button class="button" on:click=move |_| app.retry()>"Try again"</button>
        </Notice>
    }
}

/// The width and the height within an element's scroll bars.
pub(super) fn size_of(element: NodeRef<Div>) -> RwSignal<[f64; 2]> {
    let size = RwSignal::new([0.0; 2]);
    element.on_load(move |element| {
        let measured = element.clone();
        let on_resize = Closure::<dyn Fn()>::new(move || {
            _ = size.try_set([measured.client_width(), measured.client_height()].map(f64::from))
        });
        web_sys::ResizeObserver::new(on_resize.into_js_value().unchecked_ref())
            .iter()
            .for_each(|observer| observer.observe(&element));
    });
    size
}

#[component]
pub(super) fn Notice(title: &'static str, children: Children) -> impl IntoView {
    view! {
        <div class="notice" role="alert">
            <h3>{title}</h3>
            {children()}
        </div>
    }
}

#[component]
pub(super) fn Waiting(text: &'static str) -> impl IntoView {
    view! {
        <div class="notice" role="status">
            <span class="spinner"></span>
            <p>{text}</p>
        </div>
    }
}

/// A number that the user may type over. Text that is no number gives way to the value again.
pub(super) fn number_field<T: std::str::FromStr>(
    label: &'static str,
    text: impl Fn() -> String + Send + Sync + 'static,
    set: impl Fn(T) + 'static,
) -> impl IntoView {
    let text = Signal::derive(text);
    let commit = move |event| {
        let input: web_sys::HtmlInputElement = event_target(&event);
        input.value().trim().parse().ok().map(&set);
        input.set_value(&text.get_untracked());
    };
    view! { <input class="field" inputmode="decimal" aria-label=label prop:value=text on:change=commit /> }
}

pub(super) fn copy(text: &str) -> bool {
    // Plain http on another host has no clipboard.
    match window().is_secure_context() {
        true => drop(window().navigator().clipboard().write_text(text)),
        false => drop(window().prompt_with_message_and_default("Copy this:", text)),
    }
    window().is_secure_context()
}

pub(super) fn copy_button<F: Fn() -> String + 'static>(
    class: &'static str,
    label: &'static str,
    text: F,
) -> impl IntoView + use<F> {
    let copied = RwSignal::new(false);
    let press = move |_| {
        copied.set(copy(&text()));
        set_timeout(move || _ = copied.try_set(false), Duration::from_millis(1500));
    };
    view! { <button class=class on:click=press>{move || if copied.get() { "Copied" } else { label }}</button> }
}

/// The seed and the epoch, which every draw depends on.
pub(super) fn draw_fields(app: App) -> impl IntoView {
    view! {
        <label class="control">"seed" {number_field("Seed", move || app.view.read().seed.to_string(), move |seed: u64| app.view.update(|view| (view.seed, view.pinned) = (seed, None)))}</label>
        <label class="control">"epoch" {number_field("Epoch", move || app.view.read().epoch.to_string(), move |epoch: u64| app.view.update(|view| (view.epoch, view.pinned) = (epoch, None)))}</label>
    }
}

/// A worker of that `lane` makes it. `made` gets its shape or its fault, and is `None` meanwhile.
#[component]
pub(super) fn Thumbnail(
    app: App,
    motif: Signal<Option<Motif>>,
    lane: usize,
    made: RwSignal<Option<Made>>,
) -> impl IntoView {
    let (canvas, motif) = (NodeRef::<Canvas>::new(), Memo::new(move |_| motif.get()));
    Effect::new(move || {
        let (wanted, _) = (motif.get(), app.retries.track());
        made.set(wanted.as_ref().and_then(|wanted| app.thumbnails.kept(wanted)));
        let Some(wanted) = wanted.filter(|_| made.read_untracked().is_none()) else { return };
        spawn_local(async move {
            let is_wanted = || motif.try_get_untracked().flatten().as_ref() == Some(&wanted);
            let found = app.thumbnails.make(app, wanted.clone(), lane, is_wanted).await;
            is_wanted().then(|| made.set(found));
        });
    });
    Effect::new(move |_| Some(made.get()?.unwrap_or_default().1.paint(&canvas.get()?).is_ok()));
    view! { <canvas class="thumbnail" width="0" height="0" node_ref=canvas></canvas> }
}

pub(super) fn shape_of(made: RwSignal<Option<Made>>) -> Option<String> {
    made.get().map(|made| made.map_or_else(|_| "failed".into(), |made| made.0.clone()))
}

/// Keeps the row at `top` in view.
pub(super) fn reveal(scroller: &web_sys::Element, top: usize, height: usize) {
    scroller
        .set_scroll_top(scroller.scroll_top().max((top + height) as i32 - scroller.client_height()).min(top as i32));
}

pub(super) fn focus(element: Option<web_sys::Element>) {
    element.and_then(|element| element.dyn_into::<web_sys::HtmlElement>().ok()?.focus().ok());
}

/// Gives it the keyboard, unless something else has that.
pub(super) fn refocus(element: Option<web_sys::Element>) {
    focus(element.filter(|_| document().active_element() == document().body().map(Into::into)));
}

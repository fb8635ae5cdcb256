//! The interface: one component for each part of the screen.

mod bars;
mod canvas;
mod files;
mod frame;
mod keys;
mod layers;
mod pane;
mod recipe;
mod samples;
mod stage;
mod start;

use leptos::html::Div;
use leptos::prelude::*;
use patchlens_view::link::Tab;
use wasm_bindgen::prelude::*;

use crate::opening::Chooser;
use crate::state::App;
use crate::strip::Strip;
use canvas::Status;

#[component]
pub(crate) fn Page() -> impl IntoView {
    let app = App::new();
    let (strip, status, is_dragging) = (Strip::new(app), Status::new(app), start::listen_for_drops(app));
    keys::listen(app);
    // `Ok` is the start screen, and `Err` something to wait for.
    let interlude = Memo::new(move |_| match (app.tab.get(), app.chooser.get(), app.source.get()) {
        (Some(_), ..) => None,
        (_, Chooser::Working(what), _) => Some(Err(what)),
        (_, Chooser::Closed, None) => Some(Err("Opening…")),
        _ => Some(Ok(())),
    });
    let in_files = Memo::new(move |_| (app.tab.get() == Some(Tab::Files)).then(|| app.opening.get()));
    let catalogue = Memo::new(move |_| {
        app.opened().filter(|_| app.tab.get() == Some(Tab::Sample)).map(|catalogue| (app.opening.get(), catalogue))
    });
    let samples = move || {
        catalogue.get().map(|(_, catalogue)| {
            view! {
                <aside class="browse" aria-label="Samples and layers">
                    <samples::Samples app status catalogue=catalogue.clone() />
                    <layers::Layers app />
                    <samples::Notes notes=catalogue.notes.clone() />
                </aside>
            }
        })
    };
    view! {
        <div class="app" class:dragging=is_dragging data-tab=move || in_files.get().map(|_| "files")>
            <frame::Header app />
            {move || interlude.get().map(|interlude| match interlude {
                Ok(()) => view! { <start::Start app /> }.into_any(),
                Err(text) => view! { <Waiting text /> }.into_any(),
            })}
            {samples}
            {move || in_files.get().map(|_| view! { <files::TreePanel app /> })}
            <stage::Stage app strip status />
            {move || catalogue.get().map(|(_, catalogue)| view! { <recipe::RecipePanel app strip name=catalogue.recipe_name.clone() /> })}
            {move || in_files.get().map(|_| view! { <files::DetailsPanel app /> })}
            <frame::StatusBar app strip status />
        </div>
    }
}

/// A message, in which what stands between backticks is code.
fn said(message: &str) -> impl IntoView + use<> {
    let part = |(number, text): (usize, &str)| {
        if number % 2 == 1 { view! { <code>{text.to_owned()}</code> }.into_any() } else { text.to_owned().into_any() }
    };
    view! { <span class="said">{message.split('`').enumerate().map(part).collect_view()}</span> }
}

#[component]
fn Failure(app: App, title: &'static str, message: String) -> impl IntoView {
    view! {
        <Notice title>
            <p class="error">{said(&message)}</p>
            <button class="button" on:click=move |_| app.retry()>"Try again"</button>
        </Notice>
    }
}

/// The width and the height within an element's scroll bars.
fn size_of(element: NodeRef<Div>) -> RwSignal<[f64; 2]> {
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
fn Notice(title: &'static str, children: Children) -> impl IntoView {
    view! {
        <div class="notice" role="alert">
            <h3>{title}</h3>
            {children()}
        </div>
    }
}

#[component]
fn Waiting(text: &'static str) -> impl IntoView {
    view! {
        <div class="notice" role="status">
            <span class="spinner"></span>
            <p>{text}</p>
        </div>
    }
}

/// A number that the user may type over. Text that is no number gives way to the value again.
fn number_field<T: std::str::FromStr>(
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

//! The interface: one component for each part of the screen.

mod bars;
mod canvas;
mod frame;
mod keys;
mod layers;
mod pane;
mod recipe;
mod samples;
mod stage;

use leptos::prelude::*;

use crate::state::App;
use crate::strip::Strip;
use canvas::Status;

#[component]
pub(crate) fn Page() -> impl IntoView {
    let app = App::new();
    let (strip, status) = (Strip::new(app), Status::new());
    keys::listen(app);
    let body = move || match app.catalogue.get() {
        None => view! { <Waiting text="Opening the dataset…" /> }.into_any(),
        Some(Err(message)) => view! {
            <Notice title="The dataset could not be opened">
                <p class="error">{message}</p>
                <button class="button" on:click=|_| drop(location().reload())>"Try again"</button>
            </Notice>
        }
        .into_any(),
        Some(Ok(None)) => view! {
            <Notice title="No dataset is open">
                <p>"Start the viewer on your own data, or on the demo:"</p>
                <code>"patchlens view SOURCE"</code>
                <code>"patchlens demo"</code>
            </Notice>
        }
        .into_any(),
        Some(Ok(Some(catalogue))) => view! {
            <aside class="browse" aria-label="Samples and layers">
                <samples::Samples app catalogue=catalogue.clone() />
                <layers::Layers app />
            </aside>
            <stage::Stage app strip status />
            <recipe::RecipePanel app strip name=catalogue.recipe_name.clone() />
        }
        .into_any(),
    };
    view! {
        <div class="app">
            <frame::Header app />
            {body}
            <frame::StatusBar app strip status />
        </div>
    }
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

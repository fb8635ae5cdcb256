//! The start screen, and dropping files anywhere on the page.

use leptos::ev::{self, DragEvent, Event, SubmitEvent};
use leptos::html::Input;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::{Reply, Request};
use patchlens_view::link::DEMO;

use crate::answers::answers;
use crate::dropped::Dropped;
use crate::opening::Chooser;
use crate::state::App;
use crate::workers::{FILES, ask};

/// Returns whether files are being dragged over the page.
pub(super) fn listen_for_drops(app: App) -> RwSignal<bool> {
    let is_over = RwSignal::new(false);
    let files_of = |event: &DragEvent| {
        event
            .data_transfer()
            .filter(|transfer| transfer.types().includes(&"Files".into(), 0))
            .inspect(|_| event.prevent_default())
    };
    window_event_listener(ev::dragover, move |event| is_over.set(files_of(&event).is_some()));
    window_event_listener(ev::dragleave, move |event| {
        is_over.set(is_over.get_untracked() && event.related_target().is_some())
    });
    window_event_listener(ev::drop, move |event| {
        is_over.set(false);
        let Some(listing) = files_of(&event).map(|transfer| Dropped::from_drop(&transfer)) else { return };
        app.chooser.set(Chooser::Working("Listing the files…"));
        spawn_local(async move {
            match listing.await {
                Ok(dropped) => app.open_dropped(dropped),
                Err(message) => app.chooser.set(Chooser::Open(Some(message))),
            }
        });
    });
    is_over
}

#[component]
pub(super) fn Start(app: App) -> impl IntoView {
    let demos = answers(
        app.opening,
        || Some(()),
        async move |()| ask!(app.workers(), FILES, Request::Demos, (Reply::Demos(demos), _) => demos),
    );
    let demo = move |(name, about): (String, String)| {
        let source = format!("{DEMO}{name}");
        view! { <button class="demo" on:click=move |_| app.open(source.clone())><b>{name}</b><span class="muted">{about}</span></button> }
    };
    let pick = move |event: Event| {
        let input: web_sys::HtmlInputElement = event_target(&event);
        input.files().and_then(|list| Dropped::picked(&list)).into_iter().for_each(|dropped| app.open_dropped(dropped));
    };
    let url = NodeRef::<Input>::new();
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        url.get()
            .map(|input| input.value().trim().to_owned())
            .filter(|url| !url.is_empty())
            .into_iter()
            .for_each(|url| app.open(url));
    };
    let message = move || match (app.chooser.get(), app.source.get()) {
        (Chooser::Open(Some(message)), _) | (_, Some(Err(message))) => {
            Some(view! { <p class="error" role="alert">{message}</p> })
        }
        _ => None,
    };
    let linked = app.view.read_untracked().source.clone().filter(|source| source.contains('/'));
    view! {
        <main class="start">
            <div class="drop-zone">
                <h3>"Drop a file or a folder here"</h3>
                <p class="muted">"HDF5, Zarr, NIfTI, npy, npz and images, loose or in tar and zip files. They are read where they lie, and nothing is uploaded."</p>
                <div class="pickers">
                    <label class="button primary">"Choose files" <input type="file" id="pick-files" multiple on:change=pick /></label>
                    <label class="button">"Choose a folder" <input type="file" id="pick-folder" prop:webkitdirectory=true {..leptos::attr::custom::custom_attribute("webkitdirectory", "")} on:change=pick /></label>
                </div>
            </div>
            <form on:submit=submit>
                <input class="field spacer" node_ref=url aria-label="URL" inputmode="url" value=linked placeholder="https://…/scan.h5, a .zarr or a folder" />
                <button class="button">"Open URL"</button>
            </form>
            {message}
            <h2>"Or try a generated dataset"</h2>
            <div class="demos">{move || demos.get().and_then(Result::ok).unwrap_or_default().into_iter().map(demo).collect_view()}</div>
        </main>
    }
}

//! Choosing a source: the start screen with its pickers, its box for a URL and its demos, and dropping files anywhere
//! on the page.

use leptos::attr::custom::custom_attribute;
use leptos::ev::{self, DragEvent, Event, SubmitEvent};
use leptos::html::Input;
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_protocol::DemoInfo;
use patchlens_protocol::request::ListDemos;
use patchlens_view::link::DEMO_PREFIX;
use web_sys::{DataTransfer, HtmlInputElement};

use crate::browser::dropped::Dropped;
use crate::state::App;
use crate::state::source::StartScreen;
use crate::workers::Lane;

const FORMATS_HINT: &str = "HDF5, Zarr, NIfTI, npy, npz and images, loose or in tar and zip files. \
    They are read where they lie, and nothing is uploaded.";

/// Opens whatever files are dropped on the page. Returns a signal of whether files are being dragged over it.
pub(super) fn listen_for_drops(app: App) -> RwSignal<bool> {
    let is_over_page = RwSignal::new(false);
    window_event_listener(ev::dragover, move |event| is_over_page.set(claim_files(&event).is_some()));
    window_event_listener(ev::dragleave, move |event| {
        let is_still_on_page = event.related_target().is_some();
        is_over_page.set(is_over_page.get_untracked() && is_still_on_page);
    });
    window_event_listener(ev::drop, move |event| {
        is_over_page.set(false);
        let Some(transfer) = claim_files(&event) else { return };
        let listing = Dropped::from_drop(&transfer);
        app.source.start_screen.set(StartScreen::Working("Listing the files…"));
        spawn_local(async move {
            match listing.await {
                Ok(dropped) => app.open_dropped(dropped),
                Err(message) => app.source.start_screen.set(StartScreen::with_error(message)),
            }
        });
    });
    is_over_page
}

/// If a drag carries files, keeps the browser from opening them itself and returns them.
fn claim_files(event: &DragEvent) -> Option<DataTransfer> {
    let transfer = event.data_transfer().filter(|transfer| transfer.types().includes(&"Files".into(), 0))?;
    event.prevent_default();
    Some(transfer)
}

/// Whether the start screen lies over an open source, to which the user can go back. This reads signals.
pub(super) fn can_close_start(app: App) -> bool {
    let has_source = matches!(app.source.info.get(), Some(Ok(Some(_))));
    has_source && matches!(app.source.start_screen.get(), StartScreen::Open { .. })
}

#[component]
pub(super) fn Start(app: App) -> impl IntoView {
    let error = move || {
        let opening_error = app.source.info.get().and_then(Result::err);
        let message = match app.source.start_screen.get() {
            StartScreen::Open { error: Some(message) } => message,
            _ => opening_error?,
        };
        Some(view! { <p class="error" role="alert">{message}</p> })
    };
    let close = move |_| app.source.start_screen.set(StartScreen::Closed);
    view! {
        <main class="start">
            <h2 hidden=move || !can_close_start(app)>
                "Open another source"
                <button class="plain" on:click=close>"Close (Esc)"</button>
            </h2>
            {drop_zone(app)}
            {url_form(app)}
            {error}
            <h2>"Or try a generated dataset"</h2>
            <div class="demos">{demo_buttons(app)}</div>
        </main>
    }
}

fn drop_zone(app: App) -> impl IntoView {
    let on_pick = move |event: Event| {
        let files = event_target::<HtmlInputElement>(&event).files();
        if let Some(dropped) = files.and_then(|files| Dropped::from_picker(&files)) {
            app.open_dropped(dropped);
        }
    };
    view! {
        <div class="drop-zone">
            <h3>"Drop a file or a folder here"</h3>
            <p class="muted">{FORMATS_HINT}</p>
            <div class="pickers">
                <label class="button primary">
                    "Choose files"
                    <input type="file" id="pick-files" multiple on:change=on_pick />
                </label>
                <label class="button">
                    "Choose a folder"
                    <input
                        type="file"
                        id="pick-folder"
                        prop:webkitdirectory=true
                        {..custom_attribute("webkitdirectory", "")}
                        on:change=on_pick
                    />
                </label>
            </div>
        </div>
    }
}

fn url_form(app: App) -> impl IntoView {
    let input = NodeRef::<Input>::new();
    let on_submit = move |event: SubmitEvent| {
        event.prevent_default();
        let Some(input) = input.get() else { return };
        let url = input.value().trim().to_owned();
        if !url.is_empty() {
            app.open(url);
        }
    };
    // The names of demos and of dropped files have no slash.
    let linked_url = app.view.read_untracked().source.clone().filter(|source| source.contains('/'));
    view! {
        <form on:submit=on_submit>
            <input
                class="field spacer"
                node_ref=input
                aria-label="URL"
                inputmode="url"
                value=linked_url
                placeholder="https://…/scan.h5, a .zarr or a folder"
            />
            <button class="button">"Open URL"</button>
        </form>
    }
}

fn demo_buttons(app: App) -> impl IntoView {
    let source = app.source;
    let demos = source.answer_to(|| Some(()), async move |()| source.ask(Lane::FILES, ListDemos).await);
    let button = move |DemoInfo { name, description }| {
        let linked_name = format!("{DEMO_PREFIX}{name}");
        view! {
            <button class="demo" on:click=move |_| app.open(linked_name.clone())>
                <b>{name}</b>
                <span class="muted">{description}</span>
            </button>
        }
    };
    move || demos.get().and_then(Result::ok).unwrap_or_default().into_iter().map(button).collect_view()
}

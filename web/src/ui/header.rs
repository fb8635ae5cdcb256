//! The header: the source's name, the tabs, the buttons that open, link and export, and the help.

use leptos::prelude::*;
use patchlens_protocol::SourceInfo;
use patchlens_view::link::Tab;
use patchlens_view::{counted, shortcuts};

use super::export::ExportMenu;
use super::widgets::copy_button;
use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::source::StartScreen;
use crate::state::strip::Strip;

#[component]
pub(super) fn Header(app: App, strip: Strip, status: DrawStatus) -> impl IntoView {
    let name_and_tabs = move || Some(name_and_tabs(app, app.source.info.get()?.ok()??));
    let show_start_screen = move |_| app.source.start_screen.set(StartScreen::Open { error: None });
    let help = shortcuts::HELP.map(|(input, effect)| view! { <dt>{input}</dt><dd>{effect}</dd> });
    view! {
        <header>
            <h1>"patchlens"</h1>
            {name_and_tabs}
            {move || damage_alert(app)}
            <span class="spacer"></span>
            <div class="actions" hidden=move || app.tab.read().is_none()>
                <button class="button" on:click=show_start_screen>"Open…"</button>
                {link_button(app)}
                <ExportMenu app strip status />
            </div>
            <button class="button" id="help-button" popovertarget="help" aria-label="Mouse and keys">"?"</button>
            <div class="popover help" id="help" popover="auto">
                <h2>"Mouse and keys"</h2>
                <dl>{help}</dl>
            </div>
        </header>
    }
}

/// The open source's name, which becomes the document's title too, and the buttons of the tabs.
fn name_and_tabs(app: App, info: SourceInfo) -> impl IntoView {
    let name = match &app.view.read_untracked().samples_key {
        Some(key) => format!("{}/{}", info.name, key.trim_end_matches('/')),
        None => info.name,
    };
    document().set_title(&format!("{name} · patchlens"));
    let sample_count = move || {
        let catalogue = app.samples.loaded_catalogue()?;
        if app.tab.get() == Some(Tab::Runs) {
            return None;
        }
        Some(format!(" · {}", counted(catalogue.ids.len(), "sample")))
    };
    let tabs = Tab::ALL.map(|tab| {
        let is_hidden = tab == Tab::Runs && !info.has_runs;
        view! {
            <button
                class="tab"
                role="tab"
                hidden=is_hidden
                aria-selected=move || (app.tab.get() == Some(tab)).to_string()
                on:click=move |_| app.choose_tab(tab)
            >
                {tab.label()}
            </button>
        }
    });
    view! {
        <span class="muted clipped">{name}{sample_count}</span>
        <div class="tabs" role="tablist" aria-label="Views">{tabs}</div>
    }
}

/// Says on every tab that the dataset is smaller than it should be, and leads to the errors. This reads signals.
fn damage_alert(app: App) -> Option<impl IntoView> {
    let catalogue = app.samples.loaded_catalogue().filter(|catalogue| !catalogue.damage.is_empty())?;
    let errors = catalogue.damage.join("\n");
    Some(view! {
        <button class="link" title=errors on:click=move |_| app.choose_tab(Tab::Health)>
            <span class="error">"▲ Samples are lost"</span>
        </button>
    })
}

/// "Copy link", or why the view cannot be put into a link.
fn link_button(app: App) -> impl IntoView {
    let link = move || {
        app.write_url();
        app.absolute_link()
    };
    move || match app.link_problem.get() {
        Some(problem) => view! { <span class="error" role="alert">{problem}</span> }.into_any(),
        None => copy_button("button", "Copy link", link).into_any(),
    }
}

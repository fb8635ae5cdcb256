//! The right-hand panel of the Files tab: the chosen node's facts and attributes, and the controls for its picture.

use leptos::prelude::*;
use patchlens_protocol::Fact;

use super::address::display_path;
use crate::state::App;
use crate::ui::layers::Layers;

#[component]
pub(crate) fn DetailsPanel(app: App) -> impl IntoView {
    let details = move || app.files.node.get()?.details.ok();
    view! {
        <aside class="details" aria-label="Details">
            {move || fact_list("Details", "facts", &details()?.facts)}
            <Layers app />
            {move || overlay_section(app)}
            {move || fact_list("Attributes", "facts attributes", &details()?.attributes)}
        </aside>
    }
}

fn fact_list(title: &'static str, class: &'static str, facts: &[Fact]) -> Option<impl IntoView + use<>> {
    if facts.is_empty() {
        return None;
    }
    let entry = |Fact { name, value }| view! { <div><dt>{name}</dt><dd>{value}</dd></div> };
    Some(view! {
        <section>
            <h2>{title}</h2>
            <dl class=class>{facts.iter().cloned().map(entry).collect_view()}</dl>
        </section>
    })
}

/// For a picture: the array that is laid over it as labels, or how to choose one. This reads signals.
fn overlay_section(app: App) -> Option<AnyView> {
    if !app.files.shows_picture() {
        return None;
    }
    let Some(address) = app.view.read().overlay.clone() else {
        let hint = view! { <p class="muted">"To lay labels over this, press ◩ beside another array in the tree."</p> };
        return Some(hint.into_any());
    };
    let warning = match app.files.overlay.get() {
        Some(Err(message)) => Some(format!("▲ Not drawn: {message}")),
        Some(Ok(overlay)) if overlay.is_stretched => Some("▲ Stretched: its shape is not the image's".into()),
        _ => None,
    };
    let section = view! {
        <section>
            <h2>
                "Labels from"
                <button class="plain" on:click=move |_| app.view.write().overlay = None>"Remove"</button>
            </h2>
            <p class="figure clipped">{display_path(&address)}</p>
            {warning.map(|warning| view! { <p class="warning">{warning}</p> })}
        </section>
    };
    Some(section.into_any())
}

//! Beside a node: its facts, its attributes, and how its picture is shown.

use leptos::prelude::*;

use super::path_of;
use crate::state::App;
use crate::ui::layers::Layers;

#[component]
pub(crate) fn DetailsPanel(app: App) -> impl IntoView {
    let list = |title: &'static str, class: &'static str, pairs: &[(String, String)]| {
        let pair =
            |(name, value): &(String, String)| view! { <div><dt>{name.clone()}</dt><dd>{value.clone()}</dd></div> };
        (!pairs.is_empty()).then(|| view! { <section><h2>{title}</h2><dl class=class>{pairs.iter().map(pair).collect_view()}</dl></section> })
    };
    let details = move || app.files.details.get()?.1.ok();
    let overlay = move || {
        app.files.shown.get().filter(|shown| shown.mode.is_picture())?;
        let Some(address) = app.view.read().overlay.clone() else {
            return Some(
                view! { <p class="muted">"To lay labels over this, press ◩ beside another array in the tree."</p> }
                    .into_any(),
            );
        };
        let remark = match app.files.overlay.get() {
            Some(Err(message)) => Some(format!("▲ Not drawn: {message}")),
            Some(Ok((_, true))) => Some("▲ Stretched: its shape is not the image's".into()),
            _ => None,
        };
        Some(view! {
            <section>
                <h2>"Labels from" <button class="plain" on:click=move |_| app.view.update(|view| view.overlay = None)>"Remove"</button></h2>
                <p class="figure clipped">{path_of(&address)}</p>
                {remark.map(|remark| view! { <p class="warning">{remark}</p> })}
            </section>
        }.into_any())
    };
    view! {
        <aside class="details" aria-label="Details">
            {move || details().map(|details| list("Details", "facts", &details.facts))}
            <Layers app />
            {overlay}
            {move || details().map(|details| list("Attributes", "facts attributes", &details.attributes))}
        </aside>
    }
}

//! The chosen sample's values that are not pictures: its columns, its texts and its tokens.

use leptos::prelude::*;
use patchlens_protocol::Fact;
use patchlens_protocol::request::DescribeSample;

use crate::state::App;
use crate::workers::Lane;

#[component]
pub(crate) fn Columns(app: App) -> impl IntoView {
    let source = app.source;
    let facts = source.retried_answer_to(
        move || app.samples.chosen.get(),
        async move |sample| source.ask(Lane::SAMPLES, DescribeSample { sample }).await,
    );
    let entry = |Fact { name, value }| view! { <div><dt>{name}</dt>" "<dd>{value}</dd></div> };
    move || {
        let facts = facts.get()?.ok().filter(|facts| !facts.is_empty())?;
        Some(view! {
            <section class="columns">
                <h2>"Columns"</h2>
                <dl tabindex="0">{facts.into_iter().map(entry).collect_view()}</dl>
            </section>
        })
    }
}

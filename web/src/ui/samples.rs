//! The list of samples. Only the rows in view exist.

use std::sync::Arc;

use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::{Catalogue, Reply, Request};
use patchlens_view::count_text;

use super::status::Status;
use super::{Thumbnail, reveal, said, shape_of};
use crate::answers::answers;
use crate::state::App;
use crate::thumbnails::Motif;
use crate::workers::{SAMPLES, ask};

/// As `.row` has it.
const ROW_PIXELS: usize = 42;
const ROWS_AT_ONCE: usize = 32;

/// The filter's box, and what is wrong with what it holds.
pub(super) fn filter_box(app: App, placeholder: String) -> impl IntoView {
    let remark = move || match app.listing.get()? {
        Err(message) => Some(view! { <p class="error">{said(&message)}</p> }.into_any()),
        Ok(listed) => listed.samples.is_empty().then(|| view! { <p class="muted">"No sample matches."</p> }.into_any()),
    };
    view! {
        <input class="field search" type="search" aria-label="Filter the samples" placeholder=placeholder prop:value=Memo::new(move |_| app.view.read().filter.clone())
            on:input=move |event| app.view.update(|view| (view.filter, view.batch) = (event_target_value(&event), 0)) />
        {remark}
    }
}

#[component]
pub(super) fn Samples(app: App, status: Status, catalogue: Arc<Catalogue>) -> impl IntoView {
    let (scroller, first) = (NodeRef::<Div>::new(), RwSignal::new(0));
    let listed = Memo::new(move |_| app.listed().unwrap_or_default());
    let rows = move || {
        listed.read().samples.iter().copied().enumerate().skip(first.get()).take(ROWS_AT_ONCE).collect::<Vec<_>>()
    };
    Effect::new(move |_| {
        let (scroller, chosen) = (scroller.get()?, app.sample_number.get());
        listed
            .read()
            .samples
            .iter()
            .position(|&sample| Some(sample) == chosen)
            .map(|place| reveal(&scroller, place * ROW_PIXELS, ROW_PIXELS))
    });
    let total = catalogue.ids.len();
    view! {
        <section class="samples">
            <h2>"Samples" <span class="figure">{move || app.listed().map(|listed| listed.samples.len()).filter(|&len| len != total).map(|len| format!("{} of {}", count_text(len), count_text(total)))}</span></h2>
            {filter_box(app, format!("Filter: {}", catalogue.example_filter))}
            <div class="rows" node_ref=scroller
                on:scroll=move |event| first.set(event_target::<web_sys::Element>(&event).scroll_top() as usize / ROW_PIXELS)>
                <div style:height=move || format!("{}px", listed.read().samples.len() * ROW_PIXELS)>
                    <For each=rows key=|row| *row let((place, sample))>
                        <Row app status place sample id=catalogue.ids.get(sample).cloned().unwrap_or_default() />
                    </For>
                </div>
            </div>
        </section>
    }
}

/// What was assumed of files, and what is missing.
#[component]
pub(super) fn Notes(notes: Vec<String>) -> impl IntoView {
    let title = format!("{} on these files", patchlens_view::counted(notes.len(), "note"));
    (!notes.is_empty()).then(|| view! {
        <details class="notes"><summary>{title}</summary><ul>{notes.iter().map(|note| view! { <li>{said(note)}</li> }).collect_view()}</ul></details>
    })
}

#[component]
fn Row(app: App, status: Status, place: usize, sample: usize, id: String) -> impl IntoView {
    let (made, opening) = (RwSignal::new(None), app.opening.get_untracked());
    let motif = Signal::derive(move || status.has_picture.get().then_some(Motif::Sample(opening, sample)));
    view! {
        <button class="row" style:top=format!("{}px", place * ROW_PIXELS) title=id.clone()
            aria-current=move || (app.sample_number.get() == Some(sample)).to_string()
            on:click=move |_| app.choose_sample(sample)>
            <Thumbnail app motif lane=1 made />
            <span class="clipped">{id.clone()}</span>
            <span class="figure clipped">{move || shape_of(made)}</span>
        </button>
    }
}

/// The chosen sample's columns, text and tokens.
#[component]
pub(super) fn Columns(app: App) -> impl IntoView {
    let facts = answers(
        app.opening,
        move || app.sample_number.get(),
        async move |sample| ask!(app.workers(), SAMPLES, Request::Facts(sample), (Reply::Facts(facts), _) => facts),
    );
    move || {
        let facts = facts.get()?.ok().filter(|facts| !facts.is_empty())?;
        Some(
            view! { <section class="columns"><h2>"Columns"</h2><dl tabindex="0">{facts.into_iter().map(|(name, text)| view! { <div><dt>{name}</dt>" "<dd>{text}</dd></div> }).collect_view()}</dl></section> },
        )
    }
}

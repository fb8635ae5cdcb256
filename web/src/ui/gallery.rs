//! The grid of thumbnails. Only the rows in view exist.

use std::sync::Arc;

use leptos::ev::KeyboardEvent;
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::Catalogue;
use patchlens_view::link::Tab;

use super::{Notice, Thumbnail, refocus, reveal, shape_of, size_of};
use crate::state::App;
use crate::thumbnails::Motif;

/// A card is at least this wide, with its gap. Its caption makes it so much taller.
const MIN_CARD_PIXELS: f64 = 140.0;
const CAPTION_PIXELS: usize = 20;

/// Of a longer id that is a path, a card shows only the end.
const LONG_ID: usize = 12;

/// Browsers lay out nothing taller, so a longer gallery has smaller cards.
const MAX_HEIGHT_PIXELS: f64 = 16e6;

#[component]
pub(super) fn Gallery(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let (scroller, top) = (NodeRef::<Div>::new(), RwSignal::new(0));
    let (size, listed) = (size_of(scroller), Memo::new(move |_| app.listed().unwrap_or_default()));
    // The columns, and the height of a row.
    let grid = Memo::new(move |_| {
        let (width, count) = (size.get()[0].max(MIN_CARD_PIXELS), listed.read().samples.len() as f64);
        let columns = (width / MIN_CARD_PIXELS).floor().max((1.5 * count * width / MAX_HEIGHT_PIXELS).sqrt().ceil());
        (columns as usize, (width / columns) as usize + CAPTION_PIXELS)
    });
    let span = Memo::new(move |_| {
        let (columns, height) = grid.get();
        (top.get() / height * columns, (size.get()[1] as usize / height + 2) * columns)
    });
    let cards =
        move || Vec::from_iter(listed.read().samples.iter().copied().enumerate().skip(span.get().0).take(span.get().1));
    let place =
        Memo::new(move |_| listed.read().samples.iter().position(|&sample| Some(sample) == app.sample_number.get()));
    Effect::new(move |_| {
        let ((columns, height), _) = (grid.get(), listed.track());
        scroller.get().map(|scroller| reveal(&scroller, place.get().unwrap_or(0) / columns * height, height))
    });
    Effect::new(move |_| refocus(scroller.get().map(Into::into)));
    let on_key = move |event: KeyboardEvent| {
        let columns = grid.get_untracked().0 as isize;
        match event.key().as_str() {
            "ArrowLeft" => app.step_sample(-1),
            "ArrowRight" => app.step_sample(1),
            "ArrowUp" => app.step_sample(-columns),
            "ArrowDown" => app.step_sample(columns),
            "Enter" => app.choose_tab(Tab::Sample),
            _ => return,
        }
        event.prevent_default();
    };
    let card = move |(place, sample): (usize, usize)| {
        let style = move || {
            let (columns, height) = grid.get();
            let share = 100.0 / columns as f64;
            format!(
                "top: {}px; left: {}%; width: {share}%; height: {height}px",
                place / columns * height,
                (place % columns) as f64 * share
            )
        };
        view! { <Card app sample id=catalogue.ids.get(sample).cloned().unwrap_or_default() {..} style=style /> }
    };
    view! {
        <main class="gallery">
            <div class="rows" node_ref=scroller tabindex="0" role="listbox" aria-label="Samples; the arrow keys move, and Enter opens" on:keydown=on_key
                aria-activedescendant=move || app.sample_number.get().filter(|_| place.get().is_some_and(|place| (span.get().0..span.get().0 + span.get().1).contains(&place))).map(|sample| format!("card-{sample}"))
                data-state=move || app.listing.read().is_none().then_some("loading")
                on:scroll=move |event| top.set(event_target::<web_sys::Element>(&event).scroll_top() as usize)>
                <div role="presentation" style:height=move || format!("{}px", listed.read().samples.len().div_ceil(grid.get().0) * grid.get().1)>
                    <For each=cards key=|card| *card children=card />
                </div>
            </div>
            {no_match(app)}
        </main>
    }
}

pub(super) fn no_match(app: App) -> impl IntoView {
    move || {
        let is_empty = !app.listing.get()?.is_ok_and(|listed| !listed.samples.is_empty());
        is_empty.then(|| view! { <Notice title="No sample passes the filter"><button class="button" on:click=move |_| app.view.write().filter.clear()>"Clear it"</button></Notice> })
    }
}

#[component]
fn Card(app: App, sample: usize, id: String) -> impl IntoView {
    let (made, opening) = (RwSignal::new(None), app.opening.get_untracked());
    let motif = Signal::derive(move || {
        if app.view.read().after { app.job(sample).map(Motif::Example) } else { Some(Motif::Sample(opening, sample)) }
    });
    let is_chosen = move || app.sample_number.get() == Some(sample);
    let is_flagged = move || app.checkup.is_flagged(sample) || matches!(*made.read(), Some(Err(_)));
    let own = id.clone();
    view! {
        <div class="card" id=format!("card-{sample}") role="option" aria-selected=move || is_chosen().to_string()
            title=move || made.get().and_then(Result::err).unwrap_or_else(|| own.clone()) data-state=move || made.read().is_none().then_some("loading")
            on:click=move |_| app.choose_sample(sample) on:dblclick=move |_| app.choose_tab(Tab::Sample)>
            <Thumbnail app motif lane=sample made />
            <span class="figure"><b class="clipped">{id.rsplit('/').next().filter(|_| id.len() > LONG_ID).unwrap_or(&id).to_owned()}</b><span class:warning=is_flagged>{move || is_flagged().then_some("▲ ")}{move || shape_of(made)}</span></span>
        </div>
    }
}

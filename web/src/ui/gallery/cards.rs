//! The gallery's grid, with a card for each sample that passes the filter. Only the cards in view have DOM elements.

use std::sync::Arc;

use leptos::ev::KeyboardEvent;
use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::Catalogue;
use patchlens_view::gallery::CardGrid;
use patchlens_view::link::Tab;
use patchlens_view::names::telling_part;

use crate::browser::dom::{focus_if_free, scroll_to_row, scrolled_pixels, track_size};
use crate::state::App;
use crate::state::thumbnails::ThumbnailKey;
use crate::ui::thumbnail::{Thumbnail, ThumbnailState};
use crate::ui::widgets::{empty_filter_notice, loading_state};

/// So many characters of an id fit under the narrowest card.
const CAPTION_CHARS: usize = 18;

/// So many fit beside the mark of a sample that has a finding or an error.
const FLAGGED_CAPTION_CHARS: usize = 14;

#[component]
pub(super) fn Cards(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
    let scroller = NodeRef::<Div>::new();
    let scroll_top = RwSignal::new(0);
    let size = track_size(scroller);
    let list = Memo::new(move |_| app.samples.loaded_list().unwrap_or_default());
    let grid = Memo::new(move |_| CardGrid::new(size.get()[0], list.read().samples.len()));
    let visible = Memo::new(move |_| grid.get().visible(scroll_top.get(), size.get()[1] as usize));
    let chosen_position =
        Memo::new(move |_| list.read().samples.iter().position(|&sample| Some(sample) == app.samples.chosen.get()));

    // Keeps the chosen card in view, or goes to the top of a list that lacks it or that has just been sorted.
    Effect::new(move |last_sort: Option<Option<String>>| {
        let grid = grid.get();
        let chosen_position = chosen_position.get();
        let sort = list.with(|list| if list.samples.is_empty() { None } else { Some(list.sort.clone()) });
        let is_newly_sorted = last_sort.flatten().is_some_and(|last| Some(last) != sort);
        if let Some(scroller) = scroller.get() {
            let position = if is_newly_sorted { 0 } else { chosen_position.unwrap_or(0) };
            scroll_to_row(&scroller, grid.top_of(position), grid.row_pixels);
        }
        sort
    });
    Effect::new(move || {
        if let Some(scroller) = scroller.get() {
            focus_if_free(&scroller);
        }
    });

    let visible_cards = move || {
        let list = list.read();
        let visible = visible.get();
        Vec::from_iter(list.samples.iter().copied().enumerate().skip(visible.start).take(visible.len()))
    };
    let card = move |(position, sample): (usize, usize)| {
        let id = catalogue.ids.get(sample).cloned().unwrap_or_default();
        let caption = telling_part(&catalogue.ids, sample, String::clone, CAPTION_CHARS);
        let flagged_caption = telling_part(&catalogue.ids, sample, String::clone, FLAGGED_CAPTION_CHARS);
        view! { <Card app sample id caption flagged_caption {..} style=move || grid.get().card_style(position) /> }
    };
    let full_height = move || format!("{}px", grid.get().height(list.read().samples.len()));
    let chosen_card_id = move || {
        let sample = app.samples.chosen.get()?;
        let position = chosen_position.get()?;
        if visible.get().contains(&position) { Some(card_id(sample)) } else { None }
    };
    view! {
        <main class="gallery">
            <div
                class="rows"
                node_ref=scroller
                tabindex="0"
                role="listbox"
                aria-label="Samples; the arrow keys move, and Enter opens"
                on:keydown=move |event| on_key(app, grid.get_untracked(), &event)
                aria-activedescendant=chosen_card_id
                data-state=move || loading_state(app.samples.list.read().is_none())
                on:scroll=move |event| scroll_top.set(scrolled_pixels(&event))
            >
                <div role="presentation" style:height=full_height>
                    <For each=visible_cards key=|card| *card children=card />
                </div>
            </div>
            {empty_filter_notice(app)}
        </main>
    }
}

fn on_key(app: App, grid: CardGrid, event: &KeyboardEvent) {
    let columns = grid.columns as isize;
    match event.key().as_str() {
        "ArrowLeft" => app.step_sample(-1),
        "ArrowRight" => app.step_sample(1),
        "ArrowUp" => app.step_sample(-columns),
        "ArrowDown" => app.step_sample(columns),
        "Enter" => app.choose_tab(Tab::Sample),
        _ => return,
    }
    event.prevent_default();
}

/// The id of a card's element.
fn card_id(sample: usize) -> String {
    format!("card-{sample}")
}

/// A sample's thumbnail, as it is stored or after the recipe, over its id and its shape.
#[component]
fn Card(app: App, sample: usize, id: String, caption: String, flagged_caption: String) -> impl IntoView {
    let thumbnail = ThumbnailState::default();
    let source_number = app.source.number.get_untracked();
    let key = Signal::derive(move || {
        if app.view.read().shows_examples {
            app.recipe.first_job(sample).map(ThumbnailKey::Example)
        } else {
            Some(ThumbnailKey::Sample { source_number, sample, convention: app.view.read().convention })
        }
    });
    let is_flagged = move || app.health.is_flagged(sample) || thumbnail.error().is_some();
    let caption = move || if is_flagged() { flagged_caption.clone() } else { caption.clone() };
    view! {
        <div
            class="card"
            id=card_id(sample)
            role="option"
            aria-selected=move || (app.samples.chosen.get() == Some(sample)).to_string()
            title=move || thumbnail.error().unwrap_or_else(|| id.clone())
            data-state=move || loading_state(thumbnail.is_loading())
            on:click=move |_| app.choose_sample(sample)
            on:dblclick=move |_| app.choose_tab(Tab::Sample)
        >
            <Thumbnail app key lane=sample state=thumbnail />
            {thumbnail.letters()}
            <span class="figure">
                <b class="clipped">{caption}</b>
                <span class:warning=is_flagged>
                    {move || is_flagged().then_some("▲ ")}
                    {move || thumbnail.caption()}
                </span>
            </span>
        </div>
    }
}

//! The Sample tab's list of the samples that pass the filter. Only the rows near the scroll position have DOM elements.

use std::sync::Arc;

use leptos::html::Div;
use leptos::prelude::*;
use patchlens_protocol::Catalogue;
use patchlens_view::count_text;
use patchlens_view::names::telling_part;

use crate::browser::dom::{scroll_to_row, scrolled_pixels};
use crate::state::App;
use crate::state::draw_status::DrawStatus;
use crate::state::thumbnails::ThumbnailKey;
use crate::ui::thumbnail::{Thumbnail, ThumbnailState};
use crate::ui::widgets::filter_box;

/// The height of `.row` in the style sheet.
const ROW_PIXELS: usize = 42;
const ROWS_AT_ONCE: usize = 32;

/// About so many characters of an id fit in a row.
const CAPTION_CHARS: usize = 18;

/// The second worker paints the thumbnails, which leaves the first to the chosen sample.
const THUMBNAIL_LANE: usize = 1;

#[component]
pub(super) fn SampleList(app: App, status: DrawStatus, catalogue: Arc<Catalogue>) -> impl IntoView {
    let scroller = NodeRef::<Div>::new();
    let first_row = RwSignal::new(0);
    let list = Memo::new(move |_| app.samples.loaded_list().unwrap_or_default());
    let visible_rows = move || {
        Vec::from_iter(list.read().samples.iter().copied().enumerate().skip(first_row.get()).take(ROWS_AT_ONCE))
    };
    // Keeps the chosen sample in view.
    Effect::new(move || {
        let Some(scroller) = scroller.get() else { return };
        let chosen = app.samples.chosen.get();
        if let Some(position) = list.read().samples.iter().position(|&sample| Some(sample) == chosen) {
            scroll_to_row(&scroller, position * ROW_PIXELS, ROW_PIXELS);
        }
    });

    let total = catalogue.ids.len();
    let listed_count = move || {
        let count = app.samples.loaded_list()?.samples.len();
        if count == total { None } else { Some(format!("{} of {}", count_text(count), count_text(total))) }
    };
    let placeholder = format!("Filter: {}", catalogue.example_filter);
    let on_scroll = move |event| first_row.set(scrolled_pixels(&event) / ROW_PIXELS);
    view! {
        <section class="samples">
            <h2>"Samples" <span class="figure">{listed_count}</span></h2>
            {filter_box(app, placeholder)}
            <div class="rows" node_ref=scroller on:scroll=on_scroll>
                <div style:height=move || format!("{}px", list.read().samples.len() * ROW_PIXELS)>
                    <For each=visible_rows key=|row| *row let((position, sample))>
                        <Row app status position sample catalogue=catalogue.clone() />
                    </For>
                </div>
            </div>
        </section>
    }
}

#[component]
fn Row(app: App, status: DrawStatus, position: usize, sample: usize, catalogue: Arc<Catalogue>) -> impl IntoView {
    let id = catalogue.ids.get(sample).cloned().unwrap_or_default();
    let caption = telling_part(&catalogue.ids, sample, String::clone, CAPTION_CHARS);
    let thumbnail = ThumbnailState::default();
    let source_number = app.source.number.get_untracked();
    // The thumbnails wait until the panes have their first picture.
    let key = Signal::derive(move || {
        let convention = app.view.read().convention;
        if status.has_first_picture.get() {
            Some(ThumbnailKey::Sample { source_number, sample, convention })
        } else {
            None
        }
    });
    view! {
        <button
            class="row"
            style:top=format!("{}px", position * ROW_PIXELS)
            title=id
            aria-current=move || (app.samples.chosen.get() == Some(sample)).to_string()
            on:click=move |_| app.choose_sample(sample)
        >
            <Thumbnail app key lane=THUMBNAIL_LANE state=thumbnail />
            <span class="clipped">{caption}</span>
            <span class="figure clipped">{move || thumbnail.caption()}</span>
        </button>
    }
}

//! The list of samples. Only the rows in view exist.

use std::sync::Arc;

use futures::lock::Mutex;
use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::protocol::{Catalogue, Reply, Request};
use wasm_bindgen::{Clamped, JsCast, JsValue};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use super::canvas::Status;
use super::said;
use crate::state::App;
use crate::workers::{FILES, ask};

/// As `.row` has it.
const ROW_PIXELS: usize = 42;
const ROWS_AT_ONCE: usize = 48;

#[component]
pub(super) fn Samples(app: App, status: Status, catalogue: Arc<Catalogue>) -> impl IntoView {
    let (scroller, first) = (NodeRef::<Div>::new(), RwSignal::new(0));
    let listed = Memo::new(move |_| app.listed.get().and_then(Result::ok).unwrap_or_default());
    let rows =
        move || listed.read().iter().copied().enumerate().skip(first.get()).take(ROWS_AT_ONCE).collect::<Vec<_>>();
    let remark = move || match app.listed.get()? {
        Err(message) => Some(view! { <p class="error">{message}</p> }.into_any()),
        Ok(samples) => samples.is_empty().then(|| view! { <p class="muted">"No sample matches."</p> }.into_any()),
    };
    Effect::new(move |_| {
        let (scroller, chosen) = (scroller.get()?, app.sample_number.get());
        let top = (listed.read().iter().position(|&sample| Some(sample) == chosen)? * ROW_PIXELS) as i32;
        scroller.set_scroll_top(scroller.scroll_top().max(top + ROW_PIXELS as i32 - scroller.client_height()).min(top));
        Some(())
    });
    let turn = Arc::new(Mutex::new(()));
    let (placeholder, total) = (format!("Filter: {}", catalogue.example_filter), catalogue.ids.len());
    view! {
        <section class="samples">
            <h2>"Samples" <span class="figure">{move || Some(listed.read().len()).filter(|&len| len != total).map(|len| format!("{len} of {total}"))}</span></h2>
            <input class="field" type="search" aria-label="Filter the samples" placeholder=placeholder
                prop:value=Memo::new(move |_| app.view.read().filter.clone())
                on:input=move |event| app.view.update(|view| view.filter = event_target_value(&event)) />
            {remark}
            <div class="rows" node_ref=scroller
                on:scroll=move |event| first.set(event_target::<web_sys::Element>(&event).scroll_top() as usize / ROW_PIXELS)>
                <div style:height=move || format!("{}px", listed.read().len() * ROW_PIXELS)>
                    <For each=rows key=|row| *row let((place, sample))>
                        <Row app status place sample id=catalogue.ids[sample].clone() turn=turn.clone() />
                    </For>
                </div>
            </div>
        </section>
    }
}

/// What was assumed of files, and what is missing.
#[component]
pub(super) fn Notes(notes: Vec<String>) -> impl IntoView {
    let title = format!("{} note{} on these files", notes.len(), if notes.len() == 1 { "" } else { "s" });
    (!notes.is_empty()).then(|| view! {
        <details class="notes"><summary>{title}</summary><ul>{notes.iter().map(|note| view! { <li>{said(note)}</li> }).collect_view()}</ul></details>
    })
}

/// Thumbnails take `turn`s, as each may mean decoding an image, and one whose row has scrolled away is not made.
#[component]
fn Row(app: App, status: Status, place: usize, sample: usize, id: String, turn: Arc<Mutex<()>>) -> impl IntoView {
    let (canvas, shape) = (NodeRef::<Canvas>::new(), RwSignal::new(String::new()));
    Effect::new(move || {
        let (Some(canvas), Some(_), turn) = (canvas.get(), status.has_picture.get(), turn.clone()) else { return };
        spawn_local(async move {
            let _turn = turn.lock().await;
            if !canvas.is_connected() {
                return;
            }
            // A row without its thumbnail is still a row, and the planes will name what is wrong.
            let found = ask!(app.workers(), FILES, Request::Thumbnail(sample), (Reply::Thumbnail(shape, side), buffers) => (shape, side, buffers));
            let (text, side, buffers) = found.unwrap_or_else(|_| ("cannot be read".into(), 0, Vec::new()));
            buffers.first().map(|pixels| paint(&canvas, side as u32, &pixels.to_vec()));
            shape.try_set(text);
        });
    });
    view! {
        <button class="row" style:top=format!("{}px", place * ROW_PIXELS) title=id.clone()
            aria-current=move || (app.sample_number.get() == Some(sample)).to_string()
            on:click=move |_| app.choose_sample(sample)>
            <canvas node_ref=canvas></canvas>
            <span class="clipped">{id.clone()}</span>
            <span class="figure clipped">{shape}</span>
        </button>
    }
}

fn paint(canvas: &HtmlCanvasElement, side: u32, pixels: &[u8]) -> Result<(), JsValue> {
    canvas.set_width(side);
    canvas.set_height(side);
    let context: CanvasRenderingContext2d = canvas.get_context("2d")?.ok_or(JsValue::NULL)?.unchecked_into();
    context.put_image_data(&ImageData::new_with_u8_clamped_array(Clamped(pixels), side)?, 0.0, 0.0)
}

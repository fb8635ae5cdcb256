//! The list of samples. Only the rows in view exist.

use std::sync::Arc;

use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use leptos::task::spawn_local;
use patchlens_view::protocol::{Catalogue, Reply, Request};
use wasm_bindgen::{Clamped, JsCast, JsValue};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use crate::state::App;
use crate::workers::{Lane, ask};

/// As `.row` has it.
const ROW_PIXELS: usize = 42;
const ROWS_AT_ONCE: usize = 48;

#[component]
pub(super) fn Samples(app: App, catalogue: Arc<Catalogue>) -> impl IntoView {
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
    let (placeholder, total) = (format!("Filter: {}", catalogue.example_filter), catalogue.rows.len());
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
                        <Row app place sample catalogue=catalogue.clone() />
                    </For>
                </div>
            </div>
        </section>
    }
}

#[component]
fn Row(app: App, place: usize, sample: usize, catalogue: Arc<Catalogue>) -> impl IntoView {
    let (canvas, row) = (NodeRef::<Canvas>::new(), &catalogue.rows[sample]);
    canvas.on_load(move |canvas| {
        spawn_local(async move {
            // A row without its thumbnail is still a row, and the planes will name what is wrong.
            let thumbnail = ask!(app.workers(), Lane::Idlest, Request::Thumbnail(sample), (Reply::Thumbnail(side), buffers) => (side, buffers[0].to_vec()));
            thumbnail.map(|(side, pixels)| paint(&canvas, side as u32, &pixels)).ok();
        });
    });
    view! {
        <button class="row" style:top=format!("{}px", place * ROW_PIXELS) title=row.id.clone()
            aria-current=move || (app.sample_number.get() == Some(sample)).to_string()
            on:click=move |_| app.choose_sample(sample)>
            <canvas node_ref=canvas></canvas>
            <span class="clipped">{row.id.clone()}</span>
            <span class="figure clipped">{row.shape.clone()}</span>
        </button>
    }
}

fn paint(canvas: &HtmlCanvasElement, side: u32, pixels: &[u8]) -> Result<(), JsValue> {
    canvas.set_width(side);
    canvas.set_height(side);
    let context: CanvasRenderingContext2d = canvas.get_context("2d")?.ok_or(JsValue::NULL)?.unchecked_into();
    context.put_image_data(&ImageData::new_with_u8_clamped_array(Clamped(pixels), side)?, 0.0, 0.0)
}

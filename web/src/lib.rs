//! The viewer's page. It draws, and owns the GPU; everything that reads or decodes is asked of a worker.

#![cfg(target_arch = "wasm32")]

mod answers;
mod dropped;
mod explorer;
mod opening;
mod planes;
mod scene;
mod screen;
mod state;
mod strip;
mod ui;
mod workers;

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    document().get_element_by_id("starting").inspect(|notice| notice.remove());
    mount_to_body(ui::Page);
}

//! The viewer's page. It draws, and owns the GPU; everything that reads or decodes is asked of a worker.

#![cfg(target_arch = "wasm32")]

mod answers;
mod checkup;
mod dropped;
mod explorer;
mod history;
mod opening;
mod planes;
mod sampler;
mod save;
mod scene;
mod screen;
mod snapshot;
mod state;
mod strip;
mod thumbnails;
mod ui;
mod work;
mod workers;

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    document().get_element_by_id("starting").inspect(|notice| notice.remove());
    mount_to_body(ui::Page);
}

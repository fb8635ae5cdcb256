//! The viewer's page, in Leptos. The page draws and owns the GPU, and asks workers for everything that has to be read
//! or decoded.
//!
//! Each module uses only those before it:
//!
//! 1. [`browser`] wraps the browser's own APIs.
//! 2. [`workers`] is the pool of web workers.
//! 3. [`gpu`] has the canvas's device, and the textures of the slices.
//! 4. [`state`] has the reactive stores.
//! 5. [`ui`] has the components.
//!
//! Logic that needs no browser is in [`patchlens_view`], where it is tested natively.

#![cfg(target_arch = "wasm32")]

mod browser;
mod gpu;
mod state;
mod ui;
mod workers;

use leptos::prelude::*;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    if let Some(notice) = document().get_element_by_id("starting") {
        notice.remove();
    }
    mount_to_body(ui::Page);
}

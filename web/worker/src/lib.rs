//! The worker's wasm module. Linking runs at this crate's optimisation level, and vectorises loops only at a high one.
//! So the code is all in `patchlens_reader`, which can then be built for size.

#![cfg(target_arch = "wasm32")]

use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() -> Result<(), JsValue> {
    patchlens_reader::listen()
}

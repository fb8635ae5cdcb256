//! The entry point of the workers' wasm module.
//!
//! Linking runs at this crate's optimisation level, and vectorises loops only at a high one. So this crate has no code
//! of its own: that is in `patchlens_reader` and `patchlens_scene`, which can then be built for size.

#![cfg(target_arch = "wasm32")]

use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() -> Result<(), JsValue> {
    patchlens_reader::listen()
}

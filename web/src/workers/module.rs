//! The workers' WebAssembly module. The page fetches and compiles it once, and hands it to each worker.

use std::cell::RefCell;

use js_sys::{Promise, WebAssembly};
use leptos::prelude::window;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::{JsFuture, future_to_promise};
use web_sys::Response;

const MODULE_URL: &str = "patchlens-worker_bg.wasm";

thread_local! {
    /// The compilation, once it has begun.
    static COMPILATION: RefCell<Option<Promise>> = const { RefCell::new(None) };
}

/// Returns `None` if the module could not be fetched, in which case the next call tries again.
pub(super) async fn compiled_module() -> Option<JsValue> {
    let compilation = COMPILATION
        .with_borrow_mut(|compilation| compilation.get_or_insert_with(|| future_to_promise(compile())).clone());
    let module = JsFuture::from(compilation).await.ok();
    if module.is_none() {
        COMPILATION.set(None);
    }
    module
}

async fn compile() -> Result<JsValue, JsValue> {
    let response: Response = JsFuture::from(window().fetch_with_str(MODULE_URL)).await?.unchecked_into();
    let bytes = JsFuture::from(response.array_buffer()?).await?;
    JsFuture::from(WebAssembly::compile(&bytes)).await
}

//! The shared checks, in a browser.

#![cfg(all(test, target_arch = "wasm32"))]

#[path = "../../common/mod.rs"]
mod common;

use std::sync::Arc;

use include_dir::{Dir, include_dir};
use patchlens_dataset::store::Store;
use patchlens_formats::Memory;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

fn files(folder: &Dir) -> Vec<(String, Vec<u8>)> {
    let own = folder.files().map(|file| (file.path().display().to_string(), file.contents().to_vec()));
    own.chain(folder.dirs().flat_map(files)).collect()
}

#[wasm_bindgen_test]
fn recipes_give_the_bytes_that_the_native_build_does() {
    let source: Memory = files(&include_dir!("$CARGO_MANIFEST_DIR/../fixtures/volumes.zarr")).into_iter().collect();
    common::same_bytes::check(&Store::open(Arc::new(source)).unwrap().unwrap(), 1);
}

#[wasm_bindgen_test]
fn kernels_match_numpy_and_pytorch() {
    common::kernels::match_numpy_and_pytorch();
}

#[wasm_bindgen_test]
fn simd128_gives_the_bytes_that_scalar_code_does() {
    const { assert!(cfg!(target_feature = "simd128")) };
    common::kernels::give_the_same_bytes_on_every_instruction_set();
}

#[wasm_bindgen_test]
async fn webgpu_kernels_agree_with_the_cpu() {
    common::gpu_twins::agree_with_the_cpu().await;
}

//! The checks of `tests/common`, in a browser. The native tests run the same ones.

#![cfg(all(test, target_arch = "wasm32"))]

#[path = "../../common/cpu.rs"]
mod cpu;
#[path = "../../common/gpu_twins.rs"]
mod gpu_twins;
#[path = "../../common/kernels.rs"]
mod kernels;
#[path = "../../common/orientations.rs"]
mod orientations;
#[path = "../../common/recolour_cases.rs"]
mod recolour_cases;
#[path = "../../common/same_bytes.rs"]
mod same_bytes;
#[path = "../../common/steps.rs"]
mod steps;
#[path = "../../common/tensors.rs"]
mod tensors;

use std::sync::Arc;

use include_dir::{Dir, include_dir};
use patchlens_dataset::store::Store;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::Memory;
use wasm_bindgen_test::{wasm_bindgen_test, wasm_bindgen_test_configure};

wasm_bindgen_test_configure!(run_in_browser);

static FIXTURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../fixtures");

fn fixture(name: &str) -> Arc<Memory> {
    fn files(folder: &Dir, root: &str) -> Vec<(String, Vec<u8>)> {
        let own = folder
            .files()
            .map(|file| (file.path().strip_prefix(root).unwrap().display().to_string(), file.contents().to_vec()));
        own.chain(folder.dirs().flat_map(|folder| files(folder, root))).collect()
    }
    Arc::new(files(FIXTURES.get_dir(name).unwrap(), name).into_iter().collect())
}

#[wasm_bindgen_test]
fn recipes_give_the_bytes_that_the_native_build_does() {
    same_bytes::check("volumes", &Store::open(fixture("volumes.zarr")).unwrap().unwrap(), 1);
    for name in same_bytes::datasets() {
        let files = Files::open(fixture(name), LayoutChoice::Own, patchlens_formats::hdf5::reader::open).unwrap();
        same_bytes::check(name, &files, 1);
    }
}

#[wasm_bindgen_test]
async fn steps_match_numpy_pillow_and_pytorch_on_the_cpu_and_the_gpu() {
    steps::match_their_fixtures(fixture("steps"), &cpu::Cpu).await;
    gpu_twins::steps_match_their_fixtures(fixture("steps")).await;
}

#[wasm_bindgen_test]
async fn every_orientation_gives_the_same_bytes_on_the_cpu_and_the_gpu() {
    orientations::give_the_same_bytes(&cpu::Cpu).await;
    gpu_twins::orientations_give_the_same_bytes().await;
}

#[wasm_bindgen_test]
fn kernels_match_numpy_and_pytorch() {
    kernels::match_numpy_and_pytorch();
}

#[wasm_bindgen_test]
fn simd128_gives_the_bytes_that_scalar_code_does() {
    const { assert!(cfg!(target_feature = "simd128")) };
    kernels::give_the_same_bytes_on_every_instruction_set();
}

#[wasm_bindgen_test]
async fn webgpu_kernels_agree_with_the_cpu() {
    gpu_twins::agree_with_the_cpu().await;
}

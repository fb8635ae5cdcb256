//! The native tests that span crates, as one binary. Those that need other tools or a browser are in `tests/python`.

mod back_ends;
mod bricks;
#[path = "../common/mod.rs"]
mod common;
mod mutations;
mod parsers;
mod reading;
mod recipes;
mod shortcuts;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_dataset::store::Store;
use patchlens_dataset::{Files, LayoutChoice};
use patchlens_formats::Folder;
use patchlens_formats::hdf5::Backend;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

fn store_at(path: &Path) -> Store {
    Store::open(Arc::new(Folder::open(path).unwrap())).unwrap().unwrap()
}

fn files_at(path: &Path, backend: Backend) -> Files {
    Files::open(Arc::new(Folder::open(path).unwrap()), LayoutChoice::Own, backend).unwrap()
}

/// Quick, and the same on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

#[test]
fn kernels_match_numpy_and_pytorch() {
    common::kernels::match_numpy_and_pytorch();
}

#[test]
fn every_instruction_set_gives_the_same_bytes() {
    common::kernels::give_the_same_bytes_on_every_instruction_set();
}

#[test]
fn gpu_kernels_agree_with_the_cpu() {
    pollster::block_on(common::gpu_twins::agree_with_the_cpu());
}

#[test]
fn steps_match_numpy_pillow_and_pytorch_on_the_cpu_and_the_gpu() {
    pollster::block_on(common::steps::match_their_fixtures(Arc::new(Folder::open(&fixture("steps")).unwrap())));
}

//! The native tests that span crates, as one binary. Those that need other tools or a browser are in `tests/python`.

#[path = "../common/mod.rs"]
mod common;
mod reading;
mod recipes;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use patchlens_dataset::Files;
use patchlens_dataset::store::Store;
use patchlens_formats::Folder;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

fn store_at(path: &Path) -> Store {
    Store::open(Arc::new(Folder::open(path).unwrap())).unwrap().unwrap()
}

fn hdf5_volumes() -> Files {
    Files::open(Arc::new(Folder::open(&fixture("volumes")).unwrap()), None, patchlens_pack::libhdf5::open).unwrap()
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

//! The native tests that need libhdf5 or a GPU adapter. Those that need neither are in `tests/core`.

mod back_ends;
mod packed_bytes;

#[path = "../common/fixtures.rs"]
mod fixtures;
#[path = "../common/gpu_twins.rs"]
mod gpu_twins;
#[path = "../common/orientations.rs"]
mod orientations;
#[path = "../common/recolour_cases.rs"]
mod recolour_cases;
#[path = "../common/same_bytes.rs"]
mod same_bytes;
#[path = "../common/steps.rs"]
mod steps;
#[path = "../common/tensors.rs"]
mod tensors;

use crate::fixtures::{fixture, folder_at};

#[test]
fn gpu_kernels_agree_with_the_cpu() {
    pollster::block_on(gpu_twins::agree_with_the_cpu());
}

#[test]
fn every_orientation_gives_the_same_bytes_on_the_gpu() {
    pollster::block_on(gpu_twins::orientations_give_the_same_bytes());
}

#[test]
fn steps_match_numpy_pillow_and_pytorch_on_the_gpu() {
    pollster::block_on(gpu_twins::steps_match_their_fixtures(folder_at(&fixture("steps"))));
}

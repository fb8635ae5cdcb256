//! The tests of kernels, reads, the planner and the steps. They link no libhdf5, GPU library or server, so they build
//! quickly. Those that need one are in `tests/integration`, and those that need other tools in `tests/python`.

mod blends;
mod bricks;
mod erased_classes;
mod facts;
mod fast_paths;
mod filter_plans;
mod generated;
mod hdf5;
mod mutations;
mod parsers;
mod reading;
mod recipes;
mod recolour;
mod world_steps;

#[path = "../common/cpu.rs"]
mod cpu;
#[path = "../common/fixtures.rs"]
mod fixtures;
#[path = "../common/kernels.rs"]
mod kernels;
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

use proptest::test_runner::{Config, RngSeed};

use crate::fixtures::{fixture, folder_at};

/// The settings of a property test that is quick, and the same on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[test]
fn kernels_match_numpy_and_pytorch() {
    kernels::match_numpy_and_pytorch();
}

#[test]
fn every_instruction_set_gives_the_same_bytes() {
    kernels::give_the_same_bytes_on_every_instruction_set();
}

#[test]
fn steps_match_numpy_pillow_and_pytorch_on_the_cpu() {
    pollster::block_on(steps::match_their_fixtures(folder_at(&fixture("steps")), &cpu::Cpu));
}

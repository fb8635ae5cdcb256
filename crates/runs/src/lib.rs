//! The folders that StyleGAN2-ADA, StyleGAN3 and their forks write as they train.
//!
//! What is missing or damaged in one becomes a note, and the rest is still read. Pickles are known by their names alone.

mod find;
mod grid;
mod lineage;
mod lines;
mod report;
mod run;
mod statistics;

pub use find::{holds_runs, training_set};
pub use grid::Crop;
pub use lineage::Runs;
pub use run::{Run, Snapshot};
pub use statistics::Statistics;

/// The parts of a path that was written on any system.
fn parts(path: &str) -> Vec<&str> {
    path.split(['/', '\\']).filter(|part| !["", "."].contains(part)).collect()
}

//! The folders that StyleGAN2-ADA, StyleGAN3 and their forks write as they train.
//!
//! [`Runs::open`] finds the runs in a source and works out which resumed from which. A [`Run`] has its options, its
//! snapshots and their metrics; its [`Statistics`] and the cells of its sample grids ([`Crop`]) are read only on demand.
//! Training is measured in kimg, thousands of real images shown, and a snapshot's *iteration* is its kimg.
//!
//! What is missing or damaged in a run becomes a note, and the rest is still read. Pickles are known by their names
//! alone, and are never opened.

mod file_names;
mod grid;
mod json_lines;
mod lineage;
mod options;
mod read;
mod report;
mod run;
mod search;
mod statistics;

pub use grid::{CellRange, Crop};
pub use lineage::Runs;
pub use run::{CurvePoint, Parent, Run, Snapshot};
pub use search::{holds_runs, training_set};
pub use statistics::Statistics;

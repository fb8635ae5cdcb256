//! Recipes: the steps that turn a sample into examples for training.
//!
//! A recipe goes through four stages:
//!
//! 1. [`Recipe::parse`] checks a TOML text and some [`Setting`]s against the [`Declaration`]s of its steps.
//! 2. [`Recipe::draw`] plans one example. Crops are pushed down into the reads, and the other steps become a few fused
//!    kernels.
//! 3. [`Recipe::compute`] evaluates that [`Plan`] to give an [`Example`]. [`Recipe::example`] does stages 2 and 3.
//! 4. [`Batch::collate`] puts several examples together.
//!
//! This crate knows nothing of GPUs, other than that a [`Device`] can evaluate a graph.

mod collate;
mod declare;
mod device;
mod draw;
pub mod edit;
mod error;
mod example;
mod notes;
mod parse;
mod plan;
mod pool;
mod precision;
mod random;
mod recipe;
mod setting;
mod step;
mod steps;
mod suggestion;
mod timing;

pub use collate::{Batch, BorrowedArray, BorrowedExample, Collator, ExampleArray, RowWarning};
pub use declare::{Declaration, Parameter, ParameterKind};
pub use device::Device;
pub use draw::Draw;
pub use error::{Error, Result};
pub use example::Example;
pub use plan::{
    ClippedShare, FieldBox, FieldMap, FieldRead, GeneratedArray, Input, InspectionPoint, KeptBox, Measurement,
    Observation, Output, Patch, Plan, Preview, Provenance, Purpose, Reader, ResultType, Tile,
};
pub use pool::BufferPool;
pub use random::{Address, Shuffle};
pub use recipe::{Param, Recipe};
pub use setting::{Setting, SettingValue};
pub use step::{Control, Step};
pub use steps::{ops, reference};
pub use timing::{StepTime, Timings};

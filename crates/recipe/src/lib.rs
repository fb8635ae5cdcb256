//! Recipes: the steps that turn a sample into examples.
//!
//! [`Recipe::parse`] checks a TOML file against the steps' declarations. [`Recipe::draw`] plans one example: crops
//! go down into the reads, and the other steps become a few fused kernels. [`Epoch`] runs them all and collates,
//! and a [`Feed`] does so for a training loop.
//! This crate knows nothing of GPUs, other than that a [`Device`] can evaluate a graph.

mod argument;
mod collate;
mod device;
mod draw;
pub mod edit;
mod epoch;
mod error;
mod feed;
mod params;
mod plan;
mod pool;
mod random;
mod recipe;
mod setting;
mod step;
mod steps;
mod threads;
mod timing;

pub use argument::Kind;
pub use collate::{Batch, BorrowedArray, BorrowedExample, Collator, ExampleArray, RowWarning};
pub use device::Device;
pub use draw::{Draw, Example};
pub use epoch::{Epoch, Order};
pub use error::{Error, Result};
pub use feed::{Feed, Pass, Stream};
pub use params::Param;
pub use plan::{
    ClippedShare, FieldRead, Input, InspectionPoint, Measurement, Observation, Output, Patch, Plan, Preview, Purpose,
    Reader, Tile,
};
pub use pool::BufferPool;
pub use random::{Address, Shuffle};
pub use recipe::Recipe;
pub use setting::{Setting, SettingValue};
pub use step::{Control, Step};
pub use steps::{Declaration, Parameter, ops, reference};
pub use threads::default_threads;
pub use timing::{StepTime, Timings};

#[deprecated(note = "use `BorrowedArray`")]
pub type Lent<'a> = BorrowedArray<'a>;

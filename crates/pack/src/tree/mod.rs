//! Mirrors HDF5 files as a *tree*: a store with the same groups, datasets and attributes, and no samples.
//!
//! 1. `hierarchy` lists a file's objects and their names, and `survey` finds what of them cannot be kept.
//! 2. `plan` decides which files must be packed.
//! 3. `run` packs those files, each through `write`. A dataset becomes one Zarr array for each of its type's `leaves`,
//!    and is written in `units`, which a `journal` records so that a pack can be resumed or shared.
//! 4. `publish` writes the store's root, and moves the files' groups into place.

mod chunks;
mod compare;
mod estimate;
mod hierarchy;
mod journal;
mod leaves;
mod nodes;
mod plan;
mod publish;
mod reader;
mod record;
mod run;
mod source;
mod specs;
mod summary;
mod survey;
mod units;
mod write;

pub use plan::TreePlan;
pub(crate) use record::TreeRoot;
pub use source::{TreeSource, is_hdf5};
pub use summary::TreeSummary;
pub use survey::ArraySummary;

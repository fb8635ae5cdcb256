//! Writes a store, in bounded memory and on every core, and checks it afterwards.
//!
//! A pack takes an [`Output`], plans what is left to do, and runs that plan. Finished work is kept beside the output,
//! so that a pack that stopped can be resumed and several packs can share the work.
//!
//! The modules form layers, and each uses only those below it:
//!
//! 1. [`check`] verifies a store of either kind, and compares it with its source.
//! 2. [`samples`] packs a dataset's samples, and [`tree`] mirrors whole HDF5 files. Neither knows of the other.
//! 3. [`libhdf5`] reads HDF5 through the C library, which no other crate links.
//! 4. The private modules hold what both kinds of pack share: the output, durable writes, shards and threads.

pub mod check;
mod disk;
mod error;
pub mod libhdf5;
mod lock;
mod loss;
mod message_text;
mod metadata;
mod moves;
mod names;
mod options;
mod outcome;
mod output;
mod parallel;
mod parts;
mod progress;
mod provenance;
mod report;
pub mod samples;
mod shards;
mod tiling;
pub mod tree;

pub use error::{Error, Result};
pub use loss::Loss;
pub use options::{Existing, Options, Share};
pub use outcome::{Counts, Estimate, Outcome};
pub use output::Output;
pub use progress::{Progress, Stage};

//! Internal: what the command, the Python module and the browser's worker share. **Any of it may change in any
//! version**, so other programs should use only the documented API.
//!
//! A front end goes through these steps, all of which [`Request::open`] takes at once:
//!
//! 1. A [`Location`] is a path or a URL as a source of files. The browser has a source of its own instead.
//! 2. [`Opened`] is that source as a dataset, be it a store or files with a layout, with whatever is joined to it.
//! 3. A [`Selection`] picks some of the dataset's samples.
//! 4. [`check_before_running`] finds what would go wrong.
//! 5. A [`Driver`] makes the examples and batches of any epoch.
//!
//! Nothing here prints. What the user should know is added to [`Notes`], which the front end shows in its own way.

mod cause;
mod documents;
mod epochs;
#[cfg(feature = "remote")]
mod join;
#[cfg(feature = "remote")]
mod location;
mod memory;
mod notes;
mod opened;
#[cfg(feature = "pack")]
mod packing;
mod readiness;
#[cfg(feature = "remote")]
mod request;
#[cfg(feature = "remote")]
mod runs;
mod selection;
#[cfg(feature = "pack")]
mod stitching;

pub(crate) use cause::Cause;
pub use documents::{layout_named, read_document, recipe_named};
pub use epochs::{
    DatasetHandle, Driver, EpochOrder, ExampleIndex, Key, Pass, PooledTensor, Sampler, Sampling, ScheduledExample,
    Shuffling, SkipPolicy, Stream, Weights, default_threads,
};
#[cfg(feature = "remote")]
pub use join::Join;
#[cfg(feature = "remote")]
pub use location::{Location, WaitListener};
pub use memory::within_memory;
pub use notes::{Note, Notes};
pub use opened::{Hdf5Backend, layout_for_a_store, open_source, open_within, recipe_of_layout, suited_recipe};
#[cfg(feature = "pack")]
pub use packing::{
    Hdf5Tree, MIN_MEMORY_BYTES, PackObserver, PackReport, PackResult, PackUnit, Packable, Packer, temporary_folder,
};
pub use patchlens_dataset::{Base, Opened};
pub use readiness::check_before_running;
#[cfg(feature = "remote")]
pub use request::{CheckedRequest, Request, SelectedSamples, SourceRequest};
#[cfg(feature = "remote")]
pub use runs::open_runs;
pub use selection::{Ids, Selection};
#[cfg(feature = "pack")]
pub use stitching::{Stitcher, Stitching};

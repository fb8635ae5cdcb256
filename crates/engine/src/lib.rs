//! Datasets, loaders and packing: the Rust API of patchlens. It gives the same bytes as the `patchlens` command, its
//! viewer and its Python package, which are all built on this crate.
//!
//! A [`Dataset`] applies a recipe to the samples of a [`Source`], and gives any one [`Example`]. A [`Loader`] makes an
//! epoch's [`Batch`]es ahead on threads. Their [`Array`]s are lent as `ndarray` views, with no copy. [`pack`] converts
//! a source to a store, which is faster to train from.
//!
//! ```
//! use patchlens_engine::{Dataset, Loader};
//!
//! # std::env::set_current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures"))?;
//! let data = Dataset::builder("volumes.zarr")
//!     .recipe("volume-patches")
//!     .param("shape", [16, 16, 4])
//!     .param("position", "uniform")
//!     .open()?;
//! let loader = Loader::builder(&data).batch_size(2).shuffle(true).build()?;
//! for epoch in 0..3 {
//!     for batch in loader.epoch(epoch) {
//!         let batch = batch?;
//!         let images = batch.array("image")?.view::<f32>()?;
//!         assert_eq!(images.shape(), [2, 16, 16, 4, 1]);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! Both are on by default.
//!
//! - `remote` opens paths and URLs. Everything but the error types needs it.
//! - `pack` adds [`pack`], and builds libhdf5 for it, which takes CMake and some minutes.

#[cfg(feature = "remote")]
mod api;
mod error;
#[doc(hidden)]
pub mod internal;

#[cfg(feature = "remote")]
pub use api::{
    Array, Batch, Batches, Condition, Dataset, DatasetBuilder, Element, Example, Loader, LoaderBuilder, OnError,
    ParamValue, Source,
};
#[cfg(feature = "pack")]
pub use api::{Codec, Pack, Packed, pack};
pub use error::{Error, Fault, Result};
/// The element type of a `float16` array.
pub use half::f16;
/// The version of `ndarray` whose views this crate gives.
pub use ndarray;

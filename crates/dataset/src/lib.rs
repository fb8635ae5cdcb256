//! Samples: how a source's files become them, and how a store gives them back.
//!
//! A [`Dataset`] is a list of samples, each with an id, text columns and lazy [`Field`]s. [`Files`] makes one from a
//! source and a [`Layout`], and [`store::Store`] from what `pack` wrote. This crate knows nothing of recipes, nor of
//! any particular dataset: the built-in layouts are TOML files.
//!
//! A *field* is one of a sample's named arrays. A *source* is a folder, an archive or a file, and a *layout* says how
//! its files become samples. A *store* is the Zarr folder that `pack` writes.

mod abridge;
mod align;
mod cache;
mod categories;
mod dataset;
mod description;
pub mod document;
mod error;
pub mod facts;
mod field;
mod files;
mod filter;
mod geometry;
pub mod health;
mod joined;
pub mod labels;
mod layout;
mod lookup;
mod meaning;
mod merged;
mod opened;
mod schema;
mod schema_union;
mod spelling;
pub mod statistics;
pub mod stereo;
pub mod store;
pub mod table;

pub use abridge::abridged;
pub use align::{AlignBy, Alignment, Fit};
pub use dataset::{Dataset, column_cells};
pub use description::{ArrayVariant, Describer, Description, FieldDescription, OrientationCount, UnreadableSample};
pub use error::{Error, Result};
pub use field::{Field, Level};
pub use files::{ArrayOrigin, Files, LayoutChoice, LeftOut, SuspectedMasks, folder_hash};
pub use filter::{Comparison, Condition, IdList, ListEffect, Selected, select};
pub use geometry::Geometry;
pub use joined::{Addition, Joined};
pub use labels::LabelEncoding;
pub use layout::{LAYOUT_FILE, Layout, guess_axes};
pub use lookup::shared_id;
pub use meaning::{Meaning, Role};
pub use merged::{Merged, SampleOfPart};
pub use opened::{Base, Opened};
pub use patchlens_formats::natural_order;
pub use schema::{Entry, Schema};

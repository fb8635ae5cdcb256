//! Packs a dataset's samples into a store.
//!
//! A store of samples is a list of *segments*. Each is a Zarr group with some samples' fields and an index of their
//! ids, columns, statistics and thumbnails. A pack goes through these steps:
//!
//! 1. `survey` looks at each sample's metadata, and `inventory` finds the samples that are packed already.
//! 2. `matching` decides which samples must be read, and `segmenting` which segment each goes into.
//!    Together they make the [`SamplesPlan`].
//! 3. `run` writes the segments that are missing, each through `segment_writer`.
//! 4. `publish` writes the store's root, and moves the segments into place.

mod array_copy;
mod arrays;
mod context;
mod description;
mod difference;
mod estimate;
mod facts;
mod flat;
mod index;
mod inventory;
mod left_out;
mod levels;
mod matching;
mod merge;
mod moved;
mod ome;
mod packed_field;
mod packed_segment;
mod plan;
mod planned_sample;
mod publish;
mod ragged;
mod run;
mod schema;
mod segment_folder;
mod segment_writer;
mod segmenting;
mod size;
mod stream;
mod survey;

pub(crate) use difference::{are_alike, field_difference, value_difference};
pub(crate) use left_out::LeftOut;
pub use plan::SamplesPlan;
pub use survey::Survey;
pub(crate) use survey::SurveyedSample;

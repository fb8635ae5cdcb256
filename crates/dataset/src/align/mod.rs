//! Putting the fields of a sample on one grid, and the samples of a dataset in one unit.
//!
//! A *grid* is a shape together with the place of its voxels in the world. Each field has its *own* grid, which is how
//! its file and a store hold it. [`Dataset::field`](crate::Dataset::field) gives it on the grid of the sample's first
//! image, so nothing after this crate has to align anything.
//!
//! - `relation` decides from two `grid`s whether a field is moved, is matched by index, or is left alone.
//! - `qform` recognises a field that was placed by the other of a NIfTI image's two affines.
//! - `moved_field` makes the lazy view, whose levels are each a `moved_array` that computes its values by `sampling`.
//! - `units` converts the geometry, and `aligner` does all this for both kinds of dataset.

mod aligner;
mod alignment;
mod grid;
mod moved_array;
mod moved_field;
mod qform;
mod relation;
mod sampling;
#[cfg(test)]
mod tests;
mod units;

pub(crate) use aligner::{AlignedField, Aligner, OpenedField};
pub use alignment::{AlignBy, Alignment, Fit};
pub(crate) use qform::carried_to_sform;

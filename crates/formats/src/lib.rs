//! Bytes to arrays.
//!
//! A [`Source`] holds named [`Blob`]s, which are read by byte ranges. An [`Array`] says which ranges hold a
//! region and decodes them, and a [`Read`] puts the two together. This crate knows nothing of samples, and
//! starts no thread.

mod array;
mod error;
pub mod hdf5;
pub mod npz;
mod read;
mod region;
mod source;
pub mod zarr;

pub use array::{Array, ArrayInfo, Content, InMemory, Piece, Transposed};
pub use error::{Error, Result};
pub use read::{Fold, Read, Selection, read_region};
pub use region::Region;
pub use source::{Blob, Extent, Folder, Memory, Source};

/// A shape as people write it: `384×384×160`.
pub fn shape_text<T: ToString>(shape: &[T]) -> String {
    if shape.is_empty() { "scalar".into() } else { shape.iter().map(T::to_string).collect::<Vec<_>>().join("×") }
}

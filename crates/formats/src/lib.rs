//! Bytes to arrays.
//!
//! A [`Source`] holds named [`Blob`]s, which are read by byte ranges. A [`Container`] finds the arrays in one.
//! An [`Array`] says which ranges hold a
//! region and decodes them, and a [`Read`] puts the two together. This crate knows nothing of samples, and
//! starts no thread.

mod array;
mod blosc;
pub mod browse;
mod container;
mod contiguous;
mod error;
pub mod foreign;
pub mod hdf5;
mod nifti;
pub mod npy;
pub mod npz;
mod parts;
mod picture;
mod read;
mod region;
mod source;
pub mod table;
pub mod zarr;

pub use array::{Array, ArrayInfo, Content, InMemory, Piece, Stored, Transposed};
pub use container::{Cells, Container, Item, Numbers, Strings};
pub use error::{Error, Result};
pub use parts::{Rows, Run, extents_under};
pub use picture::{Encoding, Header, Picture};
pub use read::{Fold, Read, Selection, read_region};
pub use region::Region;
pub use source::{
    Archives, Blob, Child, Extent, Folder, Listed, Local, Memory, Picked, Source, Web, Within, children_among, escaped,
    is_hidden,
};

/// A shape as people write it: `384×384×160`.
pub fn shape_text<T: ToString>(shape: &[T]) -> String {
    if shape.is_empty() { "scalar".into() } else { shape.iter().map(T::to_string).collect::<Vec<_>>().join("×") }
}

/// What follows the last dot of a file's name, in lower case.
pub fn extension(name: &str) -> String {
    name.rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| !extension.contains('/'))
        .unwrap_or("")
        .to_lowercase()
}

/// The order of files and of samples' ids: `a2` comes before `a10`.
pub fn natural_order(a: &str, b: &str) -> std::cmp::Ordering {
    natord::compare(a, b).then_with(|| a.cmp(b))
}

/// Deflate cannot shrink anything more than this.
const MAX_DEFLATE_RATIO: u64 = 1032;

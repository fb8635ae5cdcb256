//! From bytes to arrays.
//!
//! A [`Source`] holds named files, each a [`Blob`] that is read by byte ranges. A [`Container`] recognises a file's
//! format and finds the arrays in it. An [`Array`] says which byte ranges hold a region, and decodes them. An
//! [`ArrayRead`] puts the two together: it fetches the ranges and assembles a tensor.
//!
//! This crate knows nothing of samples, and starts no thread.

mod array;
mod blosc;
pub mod browse;
mod bytes;
mod container;
mod element_text;
mod error;
pub mod hdf5;
mod item;
mod lock;
mod member;
mod names;
mod nifti;
pub mod npy;
pub mod npz;
mod picture;
mod read;
mod region;
mod source;
pub mod table;
pub mod unsupported;
pub mod zarr;

pub use array::{
    Array, ArrayInfo, ChunkFile, Content, InMemory, InnerRead, Piece, RegionCache, Rows, Run, Stored, Transposed,
};
pub use container::{Container, FileSet};
pub use error::{Error, Result};
pub use item::{Cells, Item, Numbers, Strings};
pub use member::Leaf;
pub use names::{extension, natural_order, shape_text};
pub use picture::{Encoding, Header, Picture, PixelValues};
pub use read::{Fold, Read, Selection, extents_under, read_region};
pub use region::Region;
pub use source::{
    ArchiveListing, Archives, Blob, Child, Extent, Folder, Listed, Local, Memory, Picked, Source, Web, Within,
    ZarrRoot, children_among, escaped, is_hidden,
};

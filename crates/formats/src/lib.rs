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
mod channel_settings;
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
mod outage;
mod picture;
mod read;
mod region;
mod source;
pub mod table;
pub mod unsupported;
pub mod write;
pub mod zarr;

pub use array::{
    Array, ArrayInfo, ChunkFile, DiskLayout, FlatSlice, InMemory, InnerRead, Piece, PieceSource, RegionCache, Rows,
    Transposed,
};
pub use channel_settings::ChannelSettings;
pub use container::{Container, FileSet};
pub use error::{Error, Result};
pub use item::{Item, NumericArray, StringArray, TextCells};
pub use member::Leaf;
pub use names::{extension, natural_order, shape_text};
pub use nifti::PairName;
pub use outage::watching_for_outages;
pub use picture::{Encoding, ExifOrientation, ImageHeader, Picture, PixelValues};
pub use read::{ArrayRead, Fold, Selection, extents_to_fetch, read_region};
pub use region::Region;
pub use source::web;
pub use source::{
    Adoption, ArchiveListing, Archives, Blob, Child, Extent, Folder, InflatedFiles, ListingRow, LocalPath, Memory,
    PickedFiles, PinnedFiles, SavedArchives, Scan, Source, Subtree, Web, ZarrRoot, children_among, is_hidden,
    key_as_url_path,
};

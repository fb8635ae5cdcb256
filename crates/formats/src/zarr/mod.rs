//! Zarr, in two forms.
//!
//! A patchlens store is made of one narrow kind of Zarr v3 array: sharded, with a checksum on every chunk and on every
//! index. [`ArraySpec`] describes such an array, and [`ShardedArray`] reads it. The Zarr that other tools write is read
//! by the module `general`, as one more format of source.

mod checksum;
mod codec;
mod general;
mod open_shards;
mod shard_index;
mod sharded;
mod spec;

pub use checksum::checksum;
pub use codec::Codec;
pub(crate) use general::FORMAT;
pub use general::{OmeImage, OmeImages, Well};
pub use shard_index::ShardIndex;
pub use sharded::{Manifest, ShardedArray};
pub use spec::{ArraySpec, Element};

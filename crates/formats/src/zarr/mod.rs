//! The kind of Zarr v3 array that a store is made of: sharded, with a checksum on every chunk and index. Any other
//! kind is `foreign`.

mod codec;
mod foreign;
mod shard;
mod sharded;
mod spec;

pub use codec::Codec;
pub(crate) use foreign::{Hierarchy, MARKERS};
pub use shard::ShardIndex;
pub use sharded::{Manifest, ShardedArray};
pub use spec::{ArraySpec, Element};

/// The crc32c of some metadata.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc32c::crc32c(bytes)
}

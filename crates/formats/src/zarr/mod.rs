//! The kind of Zarr v3 array that a store is made of: sharded, with a checksum on every chunk and index. Any other
//! kind is `foreign`.

mod codec;
mod crc;
mod foreign;
mod shard;
mod sharded;
mod spec;

pub use codec::Codec;
pub use crc::checksum;
pub(crate) use foreign::{Hierarchy, MARKERS};
pub use shard::ShardIndex;
pub use sharded::{Manifest, ShardedArray};
pub use spec::{ArraySpec, Element};

//! HDF5: one interface to a file's tree, its attributes and where its chunks lie, and one way to decode the chunks.
//!
//! There are two back ends behind [`File`]: the pure Rust one in [`reader`], and libhdf5 in `patchlens-pack`. A back
//! end only answers questions about metadata. The values are read and decoded here, outside any lock of the back end's.

mod chunked;
mod chunks;
mod filters;
mod format;
pub mod reader;
mod storage;

use std::collections::{HashSet, VecDeque};
use std::fmt::Display;
use std::sync::Arc;

pub use chunks::{Chunks, EdgeChunks};
pub use filters::Filter;
pub(crate) use format::FORMAT;
use serde_json::{Map, Value};
pub use storage::{IndirectRead, Storage};

pub use crate::member::{ArraySummary, Member, MemberKind, ROOT};
use crate::names::member_path;
use crate::{Array, Blob, Leaf, Result};

/// Opens a file with one of the back ends.
pub type Backend = fn(Arc<dyn Blob>) -> Result<Box<dyn File>>;

/// An HDF5 file that a back end has opened. Paths start at the root, without a leading `/`, and the root's path is
/// empty.
pub trait File {
    /// What lies directly in a group.
    fn members(&self, group: &str) -> Result<Vec<Member>>;

    /// The attributes of a group or a dataset. An attribute whose value the back end cannot read is null.
    fn attributes(&self, path: &str) -> Result<Map<String, Value>>;

    /// The shape and type of a dataset.
    fn dataset(&self, path: &str) -> Result<ArraySummary>;

    /// Opens a dataset of numbers.
    fn array(&self, path: &str) -> Result<Arc<dyn Array>>;
}

/// What either back end says of a file without HDF5's signature. HDF5 is the format that is tried last, so no other
/// format has recognised the file either.
pub const NOT_HDF5: &str = "this is not an HDF5 file, nor in another format that patchlens reads";

/// What either back end says of a file that is shorter than its header claims.
pub fn truncation_message(size_bytes: u64, claimed_bytes: impl Display) -> String {
    format!("the file is truncated: it has {size_bytes} of its {claimed_bytes} bytes; copy it again")
}

/// Every dataset of a file, and whatever else is not a group, breadth first. A group with several names is visited
/// once.
pub fn leaves(file: &dyn File) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    let mut entered = HashSet::from([ROOT]);
    let mut groups = VecDeque::from([String::new()]);
    while let Some(group) = groups.pop_front() {
        for Member { name, kind } in file.members(&group)? {
            let path = member_path(&group, &name);
            let MemberKind::Group(number) = kind else {
                leaves.push(Leaf { path, kind });
                continue;
            };
            if entered.insert(number) {
                groups.push_back(path);
            }
        }
    }
    Ok(leaves)
}

//! HDF5: one interface to a file's tree, its attributes and where its chunks lie, and one way to decode them.
//!
//! A back end only answers questions about metadata. The data is read and decoded here, outside any lock of its.

pub(crate) mod cells;
mod chunked;
mod filters;
mod links;
mod locate;
pub mod reader;

use std::borrow::Cow;
use std::sync::Arc;

pub use chunked::Chunks;
pub use filters::Filter;
use patchlens_compute::DType;

use crate::contiguous::{Contiguous, little_endian};
use crate::{Array, ArrayInfo, Blob, Content, Error, Piece, Region, Result, Stored};

/// Opens a file with one of the back ends.
pub type Backend = fn(Arc<dyn Blob>) -> Result<Box<dyn File>>;

/// Paths start at the root, without a leading `/`. The root itself is the empty path.
pub trait File {
    fn members(&self, group: &str) -> Result<Vec<Member>>;

    /// An attribute whose value the back end cannot read is null.
    fn attributes(&self, path: &str) -> Result<serde_json::Map<String, serde_json::Value>>;

    fn dataset(&self, path: &str) -> Result<Dataset>;

    /// Opens a dataset of numbers.
    fn array(&self, path: &str) -> Result<Arc<dyn Array>>;
}

pub struct Member {
    pub name: String,
    pub kind: MemberKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    /// With a number that is the same under each of the group's names, and is [`ROOT`] for the root.
    Group(u64),
    Dataset,
    /// A named type, or a link that the back end cannot follow.
    Other,
}

pub const ROOT: u64 = 0;

pub struct Dataset {
    pub shape: Vec<u64>,
    /// The number type, or what the elements are instead.
    pub dtype: Result<DType, String>,
}

pub enum Storage {
    Contiguous {
        offset: u64,
        big_endian: bool,
    },
    Chunked {
        chunks: Chunks,
        /// In the order that they were applied when writing.
        filters: Vec<Filter>,
        big_endian: bool,
        /// Little-endian.
        fill: [u8; 8],
    },
    /// Nothing was ever written, so every element is this value.
    Unwritten {
        fill: [u8; 8],
    },
    /// Only the back end can decode it: a function from a region to its little-endian elements.
    Indirect {
        chunk_shape: Option<Vec<u64>>,
        read: IndirectRead,
    },
}

pub type IndirectRead = Box<dyn Fn(&Region) -> Result<Vec<u8>> + Send + Sync>;

/// A file is taken for HDF5 last, as that may start with any bytes.
pub const NOT_HDF5: &str = "this is not an HDF5 file, nor in another format that patchlens reads";

/// What either back end says of a file that is shorter than its header claims.
pub fn truncation(size_bytes: u64, whole_bytes: impl std::fmt::Display) -> String {
    format!("the file is truncated: it has {size_bytes} of its {whole_bytes} bytes; copy it again")
}

/// The path of every dataset, and of whatever else is not a group. A group with several names is entered once.
pub fn leaves(file: &dyn File) -> Result<Vec<(String, MemberKind)>> {
    let (mut leaves, mut entered) = (Vec::new(), std::collections::HashSet::from([ROOT]));
    let mut groups = std::collections::VecDeque::from([String::new()]);
    while let Some(group) = groups.pop_front() {
        for Member { name, kind } in file.members(&group)? {
            let path = if group.is_empty() { name } else { format!("{group}/{name}") };
            match kind {
                MemberKind::Group(identity) => groups.extend(entered.insert(identity).then_some(path)),
                _ => leaves.push((path, kind)),
            }
        }
    }
    Ok(leaves)
}

impl Storage {
    /// The array of `info` that lies thus in `blob`. `place` is what messages call it.
    pub fn into_array(self, place: String, blob: Arc<dyn Blob>, info: ArrayInfo) -> Result<Arc<dyn Array>> {
        if info.size_bytes() >= 1 << 62 {
            return Err(Error::damaged(
                place,
                format!("its shape {} is impossibly large", crate::shape_text(&info.shape)),
            ));
        }
        Ok(match self {
            Self::Contiguous { offset, big_endian } => Contiguous::row_major(blob, info, offset, big_endian)?,
            Self::Chunked { chunks, filters, big_endian, fill } => {
                Arc::new(chunked::Chunked::new(place, blob, ArrayInfo { fill, ..info }, chunks, filters, big_endian)?)
            }
            Self::Unwritten { fill } => Arc::new(Indirect { info: ArrayInfo { fill, ..info }, read: None }),
            Self::Indirect { chunk_shape, read } => Arc::new(Indirect {
                info: ArrayInfo { chunk_shape: chunk_shape.unwrap_or(info.chunk_shape), ..info },
                read: Some(read),
            }),
        })
    }
}

/// An array that is not read by byte ranges.
struct Indirect {
    info: ArrayInfo,
    read: Option<IndirectRead>,
}

impl Array for Indirect {
    fn info(&self) -> &ArrayInfo {
        &self.info
    }

    fn stored(&self) -> Stored {
        let size_bytes = Some(if self.read.is_some() { self.info.size_bytes() } else { 0 });
        let is_chunked = self.info.chunk_shape.iter().any(|&len| len > 1);
        Stored { size_bytes, ..if is_chunked { Stored::in_chunks(&self.info) } else { Stored::in_one_run(&self.info) } }
    }

    fn plan(&self, region: &Region) -> Result<Vec<Piece>> {
        Ok(self.read.iter().map(|_| Piece::row_major(region.clone(), Content::Held)).collect())
    }

    fn decode<'a>(&'a self, piece: &Piece, _: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.read.as_ref().expect("an unwritten array has no pieces")(&piece.region).map(Cow::Owned)
    }
}

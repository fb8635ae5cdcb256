//! What a store says about itself, in the `patchlens` attribute of its root and of each segment.
//!
//! `docs/format.md` specifies it.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use patchlens_formats::Header;
use patchlens_formats::zarr::Manifest;
use serde::{Deserialize, Serialize};

use crate::{Geometry, Schema};

pub const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Root {
    pub format_version: u64,
    #[serde(flatten)]
    pub schema: Schema,
    pub layout: LayoutRecord,
    pub provenance: Provenance,
    pub segments: Vec<SegmentRecord>,
    /// Whether the segments' ids are out of order from one to the next, as they may be after samples were added.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interleaved: bool,
    /// The checksum of `left_out/zarr.json`, if the source had more than the store does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<u32>,
}

/// The name of the layout of a store that mirrors HDF5 files and has no samples.
pub const TREE: &str = "tree";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayoutRecord {
    pub name: String,
    pub toml: String,
    /// The built-in recipe that suits it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipe: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub generator: String,
    pub source: String,
    /// The codec that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub codec: Option<String>,
    /// What was assumed or left out.
    pub notes: Vec<String>,
    /// Ids that the lists of more than one split had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listed_twice: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentRecord {
    /// The segment's group, from the root.
    pub path: String,
    pub samples: usize,
    /// Of its `zarr.json`.
    pub checksum: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segment<P = Option<Placement>> {
    pub samples: usize,
    /// The store's, when the segment was written. Fields and columns may have been added since.
    pub schema: Schema,
    /// For each field, where each sample has it.
    pub fields: IndexMap<String, Vec<P>>,
    /// For each array, the shards that were written.
    pub shards: BTreeMap<String, Manifest>,
}

/// What a sample was packed from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampleSource {
    /// Each is a hash of its folder's path, a `/`, and its own name or that of its archive and its path within that.
    pub files: Vec<String>,
    /// A hash of the files' names, sizes and times, and of its place within them.
    pub stamp: String,
    /// A hash of the fields that are lists in a table.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub lists: String,
}

impl SampleSource {
    /// Whether the two are versions of one sample, rather than two that have one id.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.files.iter().any(|file| other.files.contains(file))
    }

    /// Whether it is what remains of `whole` after some or all of its files were deleted.
    pub fn is_remnant_of(&self, whole: &Self) -> bool {
        self.files.len() < whole.files.len() && self.files.iter().all(|file| whole.files.contains(file))
    }

    /// The name of its first file, for messages.
    pub fn place(&self) -> &str {
        self.files.first().and_then(|file| file.split_once('/')).map_or("", |(_, name)| name)
    }
}

/// Where one sample's field is. Paths start at the segment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// An OME-Zarr group whose arrays are `0`, `1` and so on, a ragged list if there is a `run`, or else an array.
    pub path: String,
    #[serde(flatten)]
    pub geometry: Geometry,
    /// Each level's factors, in the order of `geometry.axes`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<Vec<u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Run>,
    /// If the run is the bytes of an image file, what they decode to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub encoded: Option<Header>,
}

impl Placement {
    /// An array of its own, with no levels.
    pub fn new(path: String, field: &crate::Field) -> Self {
        Self { path, geometry: field.geometry.clone(), levels: Vec::new(), run: None, encoded: None }
    }
}

/// An array in row-major order within the data of a ragged list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub start: u64,
    pub shape: Vec<u64>,
}

/// The paths of a segment's index.
pub mod index {
    /// A ragged list is a group of two arrays: row `n` is `data[offsets[n]:offsets[n + 1]]`.
    pub const RAGGED: [&str; 2] = ["data", "offsets"];

    pub const IDS: &str = "index/ids";
    pub const SOURCES: &str = "index/sources";

    /// A column whose name cannot be a folder's goes by its number.
    pub fn column(number: usize, name: &str) -> String {
        if crate::layout::is_name(name) { format!("index/columns/{name}") } else { format!("index/columns/{number}") }
    }

    pub fn summary(field: &str) -> String {
        format!("index/fields/{field}/summary")
    }

    pub fn histogram(field: &str) -> String {
        format!("index/fields/{field}/histogram")
    }

    pub fn classes(field: &str) -> String {
        format!("index/fields/{field}/classes")
    }

    pub fn digest(field: &str) -> String {
        format!("index/fields/{field}/digest")
    }

    pub fn thumbnail(field: &str) -> String {
        format!("index/fields/{field}/thumbnail")
    }
}

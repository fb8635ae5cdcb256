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

/// The side of a thumbnail, in pixels.
pub const THUMBNAIL_SIDE: usize = 96;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Root {
    pub format_version: u64,
    #[serde(flatten)]
    pub schema: Schema,
    pub layout: LayoutRecord,
    pub provenance: Provenance,
    pub segments: Vec<SegmentRecord>,
}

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
    /// What was assumed or left out.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentRecord {
    /// The segment's group, from the root.
    pub path: String,
    pub samples: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Segment {
    /// For each field, where each sample has it.
    pub fields: IndexMap<String, Vec<Option<Placement>>>,
    /// For each array, the shards that were written.
    pub shards: BTreeMap<String, Manifest>,
}

/// Where one sample's field is. Paths start at the segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub start: u64,
    pub shape: Vec<u64>,
}

/// The paths of a segment's index.
pub mod index {
    /// A ragged list is a group of two arrays: row `n` is `data[offsets[n]:offsets[n + 1]]`.
    pub const RAGGED: [&str; 2] = ["data", "offsets"];

    pub const IDS: &str = "index/ids";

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

    pub fn thumbnail(field: &str) -> String {
        format!("index/fields/{field}/thumbnail")
    }
}

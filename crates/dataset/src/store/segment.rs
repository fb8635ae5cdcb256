//! Opening one segment of a store, which holds the arrays and the index of some of its samples.
//!
//! This module reads the segment's `zarr.json` and opens the arrays that it lists. `segment_fields` makes samples'
//! fields of them, and `segment_index` reads ids, columns and statistics.

use std::collections::HashMap;
use std::fmt::Display;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use patchlens_formats::Source;
use patchlens_formats::zarr::{ArraySpec, Element, Manifest, ShardedArray, checksum};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::format::{Placement, Segment, SegmentRecord};
use super::texts::EntryTexts;
use crate::{Error, Result, Schema};

/// The bytes of a segment's `zarr.json` that are one JSON value.
type JsonRange = Range<usize>;

/// A segment whose metadata has been read. A *row* is the number of a sample within it.
///
/// A segment may have thousands of arrays, of which few are used. So each array's metadata, and each [`Placement`] that
/// says where a sample's field is stored, stays unparsed until it is needed.
pub struct OpenSegment {
    source: Arc<dyn Source>,
    record: SegmentRecord,
    /// The text of the segment's `zarr.json`.
    json: String,
    description: Segment<JsonRange>,
    /// The metadata of every group and array, by its path from the segment.
    nodes: HashMap<String, JsonRange>,
    /// The ids and the columns of all rows, which are read on first use.
    pub(super) entries: OnceLock<EntryTexts>,
}

/// A group or an array within a segment.
pub struct SegmentNode<'a> {
    /// The path from the segment.
    pub path: &'a str,
    /// The node's Zarr metadata, as JSON.
    pub metadata: &'a str,
    /// The shards that were written, if the node is an array.
    pub shards: Option<&'a Manifest>,
}

/// The parts of a segment's `zarr.json` that are read.
#[derive(Deserialize)]
struct GroupFile<'a> {
    #[serde(borrow)]
    attributes: Attributes<'a>,
    consolidated_metadata: Consolidated<'a>,
}

#[derive(Deserialize)]
struct Attributes<'a> {
    #[serde(borrow)]
    patchlens: Segment<&'a RawValue>,
}

#[derive(Deserialize)]
struct Consolidated<'a> {
    #[serde(borrow)]
    metadata: HashMap<String, &'a RawValue>,
}

/// Where `value`, which was parsed from `json` without being copied, lies within it.
fn range_within(json: &str, value: &RawValue) -> JsonRange {
    let start = value.get().as_ptr().addr() - json.as_ptr().addr();
    start..start + value.get().len()
}

impl OpenSegment {
    /// Reads the segment at `path` of a store. It must agree with `expected`, which is the root's record of it.
    pub fn read(source: Arc<dyn Source>, path: &str, expected: Option<&SegmentRecord>) -> Result<Self> {
        let blob = source.open(&format!("{path}/zarr.json"))?;
        let damaged = |cause: &dyn Display| Error::Store {
            location: blob.name().into(),
            cause: format!("the file is damaged: {cause}"),
        };
        let json = String::from_utf8(blob.read_all()?).map_err(|cause| damaged(&cause))?;
        let file: GroupFile = serde_json::from_str(&json).map_err(|cause| damaged(&cause))?;
        let Segment { samples, schema, fields, shards } = file.attributes.patchlens;

        let record = SegmentRecord { path: path.into(), samples, checksum: checksum(json.as_bytes()) };
        if let Some(expected) = expected
            && (expected.samples != record.samples || expected.checksum != record.checksum)
        {
            return Err(damaged(&"it fails its checksum"));
        }

        let range_of = |value: &RawValue| range_within(&json, value);
        let fields = fields.into_iter().map(|(name, rows)| (name, rows.into_iter().map(range_of).collect())).collect();
        let description = Segment { samples, schema, fields, shards };
        let nodes =
            file.consolidated_metadata.metadata.into_iter().map(|(path, node)| (path, range_of(node))).collect();
        Ok(Self { source, record, json, description, nodes, entries: OnceLock::new() })
    }

    /// The entry that the store's root must have for this segment: its path, sample count and checksum.
    pub fn record(&self) -> &SegmentRecord {
        &self.record
    }

    /// The store's schema when the segment was written.
    pub fn schema(&self) -> &Schema {
        &self.description.schema
    }

    /// Every group and array within the segment, in no particular order.
    pub fn nodes(&self) -> impl Iterator<Item = SegmentNode<'_>> {
        self.nodes.iter().map(|(path, range)| SegmentNode {
            path,
            metadata: &self.json[range.clone()],
            shards: self.description.shards.get(path),
        })
    }

    /// Where a sample's field is stored. `None` if the sample lacks it.
    pub fn placement(&self, row: usize, field: &str) -> Result<Option<Placement>> {
        let Some(range) = self.description.fields.get(field).and_then(|rows| rows.get(row)) else { return Ok(None) };
        serde_json::from_str(&self.json[range.clone()]).map_err(|cause| self.damaged("zarr.json", cause))
    }

    /// The size of all the segment's shards.
    pub fn stored_bytes(&self) -> u64 {
        let shard_sizes = self.description.shards.values().flat_map(|manifest| manifest.values());
        shard_sizes.copied().fold(0, u64::saturating_add)
    }

    pub(super) fn has_node(&self, path: &str) -> bool {
        self.nodes.contains_key(path)
    }

    pub(super) fn array_paths(&self) -> impl Iterator<Item = &str> {
        self.description.shards.keys().map(String::as_str)
    }

    /// The metadata of the array at `path`, which must hold numbers and be zero where nothing was written.
    pub(super) fn array_spec(&self, path: &str) -> Result<ArraySpec> {
        let range = self.nodes.get(path).ok_or_else(|| self.damaged(path, "the array has no metadata"))?;
        let metadata = serde_json::from_str(&self.json[range.clone()]).map_err(|cause| self.damaged(path, cause))?;
        let spec = ArraySpec::from_json(&metadata).map_err(|cause| self.damaged(path, cause))?;
        if !matches!(spec.element, Element::Number(_)) || spec.fill != spec.element.zero() {
            return Err(self.damaged(path, "it does not hold numbers on a ground of zeros"));
        }
        Ok(spec)
    }

    pub(super) fn array(&self, path: &str) -> Result<ShardedArray> {
        self.array_with_spec(path, self.array_spec(path)?)
    }

    /// As [`Self::array`], for a caller that has parsed the array's metadata already.
    pub(super) fn array_with_spec(&self, path: &str, spec: ArraySpec) -> Result<ShardedArray> {
        let Some(manifest) = self.description.shards.get(path) else {
            return Err(self.damaged(path, "its shards are not listed"));
        };
        Ok(ShardedArray::new(self.source.clone(), format!("{}/{path}", self.record.path), spec, manifest.clone()))
    }

    /// What messages call the node at `path`.
    pub(super) fn location(&self, path: &str) -> String {
        format!("{}/{}/{path}", self.source.name().trim_end_matches('/'), self.record.path)
    }

    pub(super) fn damaged(&self, path: &str, cause: impl Display) -> Error {
        Error::Store { location: self.location(path), cause: format!("the store is damaged: {cause}") }
    }
}

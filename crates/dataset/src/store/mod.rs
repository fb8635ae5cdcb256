//! A dataset read from a store.

pub mod format;
mod segment;

use std::sync::Arc;

use format::{FORMAT_VERSION, Root};
use patchlens_compute::Tensor;
use patchlens_formats::{Error as FormatError, Extent, Source};
use segment::OpenSegment;
use serde::Deserialize;

use crate::cache::Cache;
use crate::statistics::Statistics;
use crate::{Categories, Dataset, Entry, Error, Field, Result, Schema};

const OPEN_SEGMENTS: usize = 256;

/// Each open field holds file handles.
const OPEN_FIELDS: usize = 32;

/// Opening reads only the root. A segment is read when one of its samples is first wanted.
pub struct Store {
    source: Arc<dyn Source>,
    root: Root,
    /// The number of the sample after each segment's last.
    ends: Vec<usize>,
    segments: Cache<usize, Arc<OpenSegment>>,
    fields: Cache<(usize, String), Option<Arc<Field>>>,
    categories: Categories,
}

impl Store {
    /// `None` if the source is not Zarr.
    pub fn open(source: Arc<dyn Source>) -> Result<Option<Self>> {
        let bytes = match source.open("zarr.json").and_then(|blob| blob.read_all()) {
            Err(FormatError::Missing { .. }) => return Ok(None),
            bytes => bytes?,
        };
        let error = |cause: String| Error::Store { place: source.name(), cause };
        let damaged = |cause: serde_json::Error| error(format!("its zarr.json is damaged: {cause}"));
        let metadata: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
        let Some(attributes) = metadata.pointer("/attributes/patchlens") else {
            return Err(error("this is Zarr, but not a store that `patchlens pack` wrote".into()));
        };
        if let Some(version) = attributes["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION) {
            return Err(error(format!(
                "the store has format version {version}, and this patchlens reads up to {FORMAT_VERSION}; upgrade patchlens"
            )));
        }
        let root = Root::deserialize(attributes).map_err(damaged)?;
        let ends = root.segments.iter().scan(0usize, |end, segment| {
            *end = end.saturating_add(segment.samples);
            Some(*end)
        });
        Ok(Some(Self {
            ends: ends.collect(),
            root,
            source,
            segments: Cache::new(OPEN_SEGMENTS),
            fields: Cache::new(OPEN_FIELDS),
            categories: Categories::default(),
        }))
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    /// The keys of the segments' metadata, for a caller that can fetch ahead.
    pub fn segment_keys(&self) -> impl Iterator<Item = String> {
        self.root.segments.iter().map(|segment| format!("{}/zarr.json", segment.path))
    }

    /// What must be read for the entries and statistics of a segment, for a caller that can fetch ahead.
    pub fn index_extents(&self, segment: usize) -> Result<Vec<Extent>> {
        self.segment(segment)?.index_extents()
    }

    /// The bytes of all the shards.
    pub fn stored_bytes(&self) -> Result<u64> {
        (0..self.ends.len()).map(|segment| Ok(self.segment(segment)?.stored_bytes())).sum()
    }

    pub fn statistics(&self, sample: usize, field: &str) -> Result<Statistics> {
        let (segment, row) = self.locate(sample)?;
        segment.statistics(row, field)
    }

    /// A square of the middle slice, as uint8: grey for an image, and for labels 0 or a number for each id.
    pub fn thumbnail(&self, sample: usize, field: &str) -> Result<Option<Tensor>> {
        let (segment, row) = self.locate(sample)?;
        segment.thumbnail(row, field)
    }

    fn segment(&self, number: usize) -> Result<Arc<OpenSegment>> {
        self.segments
            .get_or_open(number, || OpenSegment::read(self.source.clone(), &self.root.segments[number]).map(Arc::new))
    }

    fn locate(&self, sample: usize) -> Result<(Arc<OpenSegment>, usize)> {
        let number = self.ends.partition_point(|&end| end <= sample);
        Ok((self.segment(number)?, sample - number.checked_sub(1).map_or(0, |previous| self.ends[previous])))
    }
}

impl Dataset for Store {
    fn name(&self) -> String {
        self.source.name()
    }

    fn schema(&self) -> &Schema {
        &self.root.schema
    }

    fn sample_count(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn entry(&self, sample: usize) -> Result<Entry> {
        let (segment, row) = self.locate(sample)?;
        Ok(segment.entries(&self.root.schema.columns)?[row].clone())
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some(meaning) = self.root.schema.fields.get(name) else { return Ok(None) };
        self.fields.get_or_open((sample, name.to_owned()), || {
            let (segment, row) = self.locate(sample)?;
            Ok(segment.field(row, name, meaning)?.map(Arc::new))
        })
    }

    fn categories(&self, column: usize) -> Result<Arc<[String]>> {
        self.categories.of(self, column)
    }
}

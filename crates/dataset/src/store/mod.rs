//! A dataset read from a store.

pub mod format;
mod root;
mod segment;

use std::sync::{Arc, OnceLock};

use format::Root;
use patchlens_formats::{Extent, Source};
pub use root::{description, is_tree, sealed};
pub use segment::OpenSegment;
use serde::Deserialize;

use crate::cache::Cache;
use crate::document::Document;
use crate::health::{Context, Profile};
use crate::statistics::Statistics;
use crate::{Categories, Dataset, Entry, Error, Field, Layout, Result, Schema};

const OPEN_SEGMENTS: usize = 256;

/// Each open field holds file handles.
const OPEN_FIELDS: usize = 32;

/// Opening reads only the root. A segment is read when one of its samples is first wanted.
pub struct Store {
    source: Arc<dyn Source>,
    root: Root,
    /// The number of the sample after each segment's last.
    ends: Vec<usize>,
    /// If the segments are interleaved, where each sample lies among them.
    order: OnceLock<Vec<usize>>,
    segments: Cache<usize, Arc<OpenSegment>>,
    fields: Cache<(usize, String), Option<Arc<Field>>>,
    categories: Categories,
}

impl Store {
    /// `None` if the source is no store, which other tools' Zarr is not.
    pub fn open(source: Arc<dyn Source>) -> Result<Option<Self>> {
        let Some(description) = description(&*source)? else { return Ok(None) };
        let error = |cause: String| Error::Store { place: source.name(), cause };
        if root::describes_tree(&description) {
            return Err(error(
                "it mirrors HDF5 files and has no samples; browse its files, or pack the source with a layout".into(),
            ));
        }
        let root =
            Root::deserialize(description).map_err(|cause| error(format!("its zarr.json is damaged: {cause}")))?;
        let ends = root.segments.iter().scan(0usize, |end, segment| {
            *end = end.saturating_add(segment.samples);
            Some(*end)
        });
        Ok(Some(Self {
            ends: ends.collect(),
            order: OnceLock::new(),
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

    /// What `patchlens_display::Thumbnail::encoded` made. It is empty if the field is so small that it is its own.
    pub fn thumbnail(&self, sample: usize, field: &str) -> Result<Vec<u8>> {
        let (segment, row) = self.locate(sample)?;
        segment.thumbnail(row, field)
    }

    /// For each sample, from the index alone.
    pub fn profiles(&self) -> Result<Vec<Vec<Profile>>> {
        let mut rows = Vec::new();
        for (number, record) in self.root.segments.iter().enumerate() {
            let (segment, first) = (self.segment(number)?, rows.len());
            rows.resize(first + record.samples, Vec::new());
            for (name, meaning) in &self.root.schema.fields {
                rows[first..]
                    .iter_mut()
                    .zip(segment.profiles(name, meaning)?)
                    .for_each(|(row, profile)| row.push(profile));
            }
        }
        Ok(if self.root.interleaved {
            self.order()?.iter().map(|&place| std::mem::take(&mut rows[place])).collect()
        } else {
            rows
        })
    }

    pub fn health_context(&self) -> Context {
        let layout = Layout::parse(Document::new(&self.root.layout.name, &self.root.layout.toml));
        let group = layout.ok().and_then(|layout| layout.group).map(|(name, _)| name);
        Context { group, damage: Vec::new(), listed_twice: self.root.provenance.listed_twice.clone() }
    }

    pub fn segment(&self, number: usize) -> Result<Arc<OpenSegment>> {
        let record = &self.root.segments[number];
        self.segments
            .get_or_open(number, || OpenSegment::read(self.source.clone(), &record.path, Some(record)).map(Arc::new))
    }

    fn order(&self) -> Result<&[usize]> {
        if let Some(order) = self.order.get() {
            return Ok(order);
        }
        let mut ids = Vec::new();
        for number in 0..self.ends.len() {
            ids.extend(self.segment(number)?.ids()?.map(str::to_owned));
        }
        let mut order = Vec::from_iter(0..ids.len());
        order.sort_by(|&a, &b| crate::natural_order(&ids[a], &ids[b]));
        Ok(self.order.get_or_init(|| order))
    }

    fn locate(&self, sample: usize) -> Result<(Arc<OpenSegment>, usize)> {
        let place = if self.root.interleaved { self.order()?[sample] } else { sample };
        let number = self.ends.partition_point(|&end| end <= place);
        Ok((self.segment(number)?, place - number.checked_sub(1).map_or(0, |previous| self.ends[previous])))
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
        segment.entry(row, &self.root.schema)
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

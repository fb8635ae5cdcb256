//! A store as a [`Dataset`]: finding the segment that holds a sample, and keeping recently used ones open.
//!
//! A *segment* is a folder of the store that holds some of its samples, with an index of their ids and statistics.

use std::sync::{Arc, OnceLock};

use patchlens_formats::{Extent, Source};
use serde::Deserialize;

use super::flat_lists::FlatLists;
use super::format::{Placement, Root, SampleSource};
use super::left_out::{damaged_archives, read_record};
use super::root::{describes_tree, read_description};
use super::segment::OpenSegment;
use crate::align::{AlignedField, Aligner, OpenedField};
use crate::cache::Cache;
use crate::categories::CategoryCache;
use crate::document::Document;
use crate::facts::FactCache;
use crate::health::{Context, Profile};
use crate::labels::EncodingCache;
use crate::statistics::Statistics;
use crate::{Alignment, Dataset, Entry, Error, Field, Layout, Result, Schema, natural_order};

const CACHED_SEGMENTS: usize = 256;

/// How many fields stay open, each with the indexes of its shards.
const CACHED_FIELDS: usize = 32;

const CACHED_SOURCE_LISTS: usize = 16;

/// A dataset that `pack` wrote. Opening it reads only the root, and a segment is read when a sample of it is wanted.
///
/// A sample's *position* is its index when the segments are laid end to end. Its *number* is its index in the order of
/// ids. The two are equal unless the store is [interleaved](Root::interleaved).
pub struct Store {
    source: Arc<dyn Source>,
    root: Root,
    /// For each segment, the position after that of its last sample.
    segment_ends: Vec<usize>,
    /// If the store is interleaved, the position of each sample. Working it out takes the ids of every segment.
    positions: OnceLock<Vec<usize>>,
    segments: Cache<usize, Arc<OpenSegment>>,
    fields: Cache<FieldKey, Option<Arc<OpenedField>>>,
    flat_lists: FlatLists,
    /// What the samples of the last few segments were packed from.
    sources: Cache<usize, Arc<[SampleSource]>>,
    categories: CategoryCache,
    encodings: EncodingCache,
    facts: FactCache,
    aligner: OnceLock<Aligner>,
}

#[derive(PartialEq, Eq, Hash)]
struct FieldKey {
    sample: usize,
    name: String,
}

/// Where a sample is stored.
struct SampleLocation {
    segment: Arc<OpenSegment>,
    /// The segment's number in the store.
    number: usize,
    /// The sample's number within the segment.
    row: usize,
}

impl Store {
    /// Opens a store of samples. `None` if the source is not a patchlens store, which includes Zarr from other tools.
    pub fn open(source: Arc<dyn Source>) -> Result<Option<Self>> {
        let Some(description) = read_description(&*source)? else { return Ok(None) };
        let error = |cause: String| Error::Store { location: source.name(), cause };
        if describes_tree(&description) {
            let cause = "it mirrors HDF5 files and has no samples; browse its files, or pack the source with a layout";
            return Err(error(cause.into()));
        }
        let root =
            Root::deserialize(description).map_err(|cause| error(format!("its zarr.json is damaged: {cause}")))?;
        let mut segment_ends = Vec::new();
        let mut end = 0_usize;
        for segment in &root.segments {
            end = end.saturating_add(segment.samples);
            segment_ends.push(end);
        }
        let store = Self {
            flat_lists: FlatLists::new(source.clone()),
            source,
            root,
            segment_ends,
            positions: OnceLock::new(),
            segments: Cache::new(CACHED_SEGMENTS),
            fields: Cache::new(CACHED_FIELDS),
            sources: Cache::new(CACHED_SOURCE_LISTS),
            categories: CategoryCache::default(),
            encodings: EncodingCache::default(),
            facts: FactCache::default(),
            aligner: OnceLock::new(),
        };
        // A segment of another pack of similar samples may well have the same metadata, and so pass its checksum.
        store.source.pin(&Vec::from_iter(store.segment_keys()))?;
        Ok(Some(store))
    }

    /// What the store says about itself.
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

    /// The size of all the shards of all the segments.
    pub fn stored_bytes(&self) -> Result<u64> {
        (0..self.root.segments.len()).map(|segment| Ok(self.segment(segment)?.stored_bytes())).sum()
    }

    /// The statistics that were gathered when a field was packed.
    pub fn statistics(&self, sample: usize, field: &str) -> Result<Statistics> {
        let SampleLocation { segment, row, .. } = self.locate(sample)?;
        segment.statistics(row, field)
    }

    /// A field's thumbnail, as the bytes of an image file. They are empty if the field is so small that none was
    /// stored, or if the stored one is [out of date](Self::has_current_index).
    pub fn thumbnail(&self, sample: usize, field: &str) -> Result<Vec<u8>> {
        if !self.has_current_index(sample, field)? {
            return Ok(Vec::new());
        }
        let SampleLocation { segment, row, .. } = self.locate(sample)?;
        segment.thumbnail(row, field)
    }

    pub(super) fn placement(&self, sample: usize, field: &str) -> Result<Option<Placement>> {
        let SampleLocation { segment, row, .. } = self.locate(sample)?;
        segment.placement(row, field)
    }

    /// For each sample, the profile of each field. They come from the index, so no field's values are read unless that
    /// is [out of date](Self::has_current_index).
    pub fn profiles(&self) -> Result<Vec<Vec<Profile>>> {
        let mut profiles = self.indexed_profiles()?;
        for (sample, row) in profiles.iter_mut().enumerate() {
            self.update_aligned_profiles(sample, row)?;
            self.update_label_profiles(sample, row)?;
        }
        Ok(profiles)
    }

    fn indexed_profiles(&self) -> Result<Vec<Vec<Profile>>> {
        let mut by_position = Vec::new();
        for (number, record) in self.root.segments.iter().enumerate() {
            let segment = self.segment(number)?;
            let mut rows = vec![Vec::new(); record.samples];
            for (name, meaning) in &self.root.schema.fields {
                for (row, profile) in rows.iter_mut().zip(segment.profiles(name, meaning)?) {
                    row.push(profile);
                }
            }
            by_position.extend(rows);
        }
        if !self.root.interleaved {
            return Ok(by_position);
        }
        Ok(self.positions()?.iter().map(|&position| std::mem::take(&mut by_position[position])).collect())
    }

    /// What a health report needs to know besides the samples themselves.
    pub fn health_context(&self) -> Result<Context> {
        let has_record = self.root.left_out.is_some();
        Ok(Context {
            group: self.layout().and_then(|layout| layout.group).map(|group| group.name),
            damage: Vec::new(),
            damage_when_packed: if has_record { damaged_archives(&*self.source)? } else { Vec::new() },
            listed_twice: self.root.provenance.listed_twice.clone(),
        })
    }

    /// The record of what the store's source had besides, if there is one. `docs/format.md` specifies it.
    pub fn left_out_record(&self) -> Result<Option<serde_json::Value>> {
        self.root.left_out.map(|_| read_record(&*self.source)).transpose()
    }

    /// The files that a sample was packed from.
    pub(crate) fn source_of(&self, sample: usize) -> Result<SampleSource> {
        let SampleLocation { segment, number, row } = self.locate(sample)?;
        Ok(self.sources.get_or_open(number, || Ok(segment.sources()?.into()))?[row].clone())
    }

    /// The unit to which [`Dataset::field`] converts.
    pub(crate) fn unit(&self) -> Result<Option<&str>> {
        self.aligner().unit(self)
    }

    /// The segment with this number in [`Root::segments`].
    pub fn segment(&self, number: usize) -> Result<Arc<OpenSegment>> {
        let record = &self.root.segments[number];
        let read = || OpenSegment::read(self.source.clone(), &record.path, Some(record)).map(Arc::new);
        self.segments.get_or_open(number, read)
    }

    /// The layout with which the source was read. `None` if it no longer parses.
    fn layout(&self) -> Option<Layout> {
        Layout::parse(Document::new(&self.root.layout.name, &self.root.layout.toml)).ok()
    }

    fn aligner(&self) -> &Aligner {
        if let Some(aligner) = self.aligner.get() {
            return aligner;
        }
        let aligner = Aligner::new(self.layout().as_ref(), self.root.schema.unit.as_deref());
        self.aligner.get_or_init(|| aligner)
    }

    fn align(&self, sample: usize, name: &str, own: &Arc<Field>) -> Result<AlignedField> {
        let mut aligned = self.aligner().align(self, sample, name, own)?;
        if let Some(own_from_image) = aligned.alignment.own_from_image {
            let SampleLocation { segment, row, .. } = self.locate(sample)?;
            if let Some(levels) = segment.moved_copy(row, name, &aligned.field, own_from_image)? {
                Arc::make_mut(&mut aligned.field).levels = levels;
            }
        }
        Ok(aligned)
    }

    fn opened_field(&self, sample: usize, name: &str) -> Result<Option<Arc<OpenedField>>> {
        let Some(meaning) = self.root.schema.fields.get(name) else { return Ok(None) };
        let open = |sample| {
            let SampleLocation { segment, number, row } = self.locate(sample)?;
            let open_list = |data_path: &str| self.flat_lists.data(number, &segment, data_path);
            Ok(segment.field_with_lists(row, name, meaning, &open_list)?.map(Arc::new))
        };
        let key = FieldKey { sample, name: name.to_owned() };
        self.fields.get_or_open(key, || Ok(self.encodings.open_field(self, sample, name, &open)?.map(OpenedField::new)))
    }

    /// The position of each sample, found by sorting all the ids.
    fn positions(&self) -> Result<&[usize]> {
        if let Some(positions) = self.positions.get() {
            return Ok(positions);
        }
        let mut ids = Vec::new();
        for number in 0..self.root.segments.len() {
            ids.extend(self.segment(number)?.ids()?.map(str::to_owned));
        }
        let mut positions = Vec::from_iter(0..ids.len());
        positions.sort_by(|&a, &b| natural_order(&ids[a], &ids[b]));
        Ok(self.positions.get_or_init(|| positions))
    }

    fn locate(&self, sample: usize) -> Result<SampleLocation> {
        let position = if self.root.interleaved { self.positions()?[sample] } else { sample };
        let number = self.segment_ends.partition_point(|&end| end <= position);
        let segment_start = if number == 0 { 0 } else { self.segment_ends[number - 1] };
        Ok(SampleLocation { segment: self.segment(number)?, number, row: position - segment_start })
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
        self.segment_ends.last().copied().unwrap_or(0)
    }

    fn entry(&self, sample: usize) -> Result<Entry> {
        let SampleLocation { segment, row, .. } = self.locate(sample)?;
        segment.entry(row, &self.root.schema)
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some(opened) = self.opened_field(sample, name)? else { return Ok(None) };
        Ok(Some(opened.aligned(|own| self.align(sample, name, own))?.field.clone()))
    }

    fn own_field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        Ok(self.opened_field(sample, name)?.map(|opened| opened.own.clone()))
    }

    fn alignment(&self, sample: usize, name: &str) -> Result<Alignment> {
        let Some(opened) = self.opened_field(sample, name)? else { return Ok(Alignment::default()) };
        Ok(opened.aligned(|own| self.align(sample, name, own))?.alignment.clone())
    }

    fn categories(&self, column: usize) -> Result<Arc<[String]>> {
        self.categories.get(self, column)
    }

    fn facts(&self) -> &FactCache {
        &self.facts
    }
}

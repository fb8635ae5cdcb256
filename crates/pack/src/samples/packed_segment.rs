//! Reads the segments that are packed already, and the samples in them.
//!
//! A segment is a folder that holds some samples and their index. It is *published* if it is in the store that this
//! pack adds to, and *staged* if it is among the finished work of a pack that has not ended.

use std::path::PathBuf;
use std::sync::Arc;

use patchlens_dataset::store::OpenSegment;
use patchlens_dataset::store::format::{Placement, Root, SampleSource};
use patchlens_dataset::{Entry, Field, Schema};
use patchlens_formats::Folder;

use super::packed_field::PackedField;
use super::size::SampleSize;
use crate::error::Result;
use crate::output::Output;

/// A complete segment on the disk, with its index in memory.
pub(super) struct PackedSegment {
    pub(super) reader: OpenSegment,
    pub(super) folder: PathBuf,
    state: SegmentState,
    /// Each sample's id and columns.
    entries: Vec<Entry>,
    /// What each sample was packed from.
    sources: Vec<SampleSource>,
}

#[derive(PartialEq)]
enum SegmentState {
    Published,
    Staged,
}

/// One sample of a packed segment.
#[derive(Clone)]
pub(super) struct PackedSample {
    pub(super) segment: Arc<PackedSegment>,
    /// The sample's row in the segment's index.
    pub(super) row: usize,
}

impl PackedSegment {
    /// Opens the segments of the store whose root is `root`.
    pub(super) fn all_published(output: &Output, root: &Root) -> Result<Vec<Arc<Self>>> {
        let store = Arc::new(Folder::open(&output.options.output)?);
        let mut segments = Vec::new();
        for record in &root.segments {
            let reader = OpenSegment::read(store.clone(), &record.path, Some(record))?;
            segments.push(Self::new(reader, output.store.join(&record.path), SegmentState::Published)?);
        }
        Ok(segments)
    }

    /// Opens the staged segments, the newest first.
    ///
    /// One that does not open is left out, and so is packed again. That is not an error, because another part of the
    /// pack may just have deleted it.
    pub(super) fn all_staged(output: &Output) -> Vec<Arc<Self>> {
        let mut names: Vec<String> =
            output.earlier_work().iter().filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names.iter().rev().filter_map(|name| Self::open_staged(output, name).ok()).collect()
    }

    /// Opens the segment called `name` among the finished work.
    pub(super) fn open_staged(output: &Output, name: &str) -> Result<Arc<Self>> {
        let reader = OpenSegment::read(Arc::new(Folder::open(&output.done_folder())?), name, None)?;
        Self::new(reader, output.done_folder().join(name), SegmentState::Staged)
    }

    fn new(reader: OpenSegment, folder: PathBuf, state: SegmentState) -> Result<Arc<Self>> {
        let entries = (0..reader.record().samples).map(|row| reader.entry(row, reader.schema()));
        let entries = entries.collect::<Result<_, _>>()?;
        let sources = reader.sources()?;
        Ok(Arc::new(Self { reader, folder, state, entries, sources }))
    }

    pub(super) fn is_published(&self) -> bool {
        self.state == SegmentState::Published
    }

    /// The store's schema at the time when this segment was written.
    pub(super) fn schema(&self) -> &Schema {
        self.reader.schema()
    }

    pub(super) fn sample_count(&self) -> usize {
        self.sources.len()
    }

    pub(super) fn samples(self: &Arc<Self>) -> impl Iterator<Item = PackedSample> {
        (0..self.sample_count()).map(|row| PackedSample { segment: self.clone(), row })
    }
}

impl PackedSample {
    pub(super) fn id(&self) -> &str {
        &self.segment.entries[self.row].id
    }

    /// The sample's id and columns, with the columns arranged as in `schema`.
    pub(super) fn entry(&self, schema: &Schema) -> Entry {
        self.segment.entries[self.row].converted(self.segment.schema(), schema)
    }

    pub(super) fn source(&self) -> &SampleSource {
        &self.segment.sources[self.row]
    }

    pub(super) fn is_in_same_segment(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.segment, &other.segment)
    }

    /// Where the field called `name` lies in the segment, or `None` if the sample lacks it.
    pub(super) fn placement(&self, name: &str) -> Result<Option<Placement>> {
        Ok(self.segment.reader.placement(self.row, name)?)
    }

    /// Opens the field called `name`, or returns `None` if the sample lacks it.
    pub(super) fn field(&self, name: &str) -> Result<Option<Field>> {
        let Some(meaning) = self.segment.schema().fields.get(name) else { return Ok(None) };
        Ok(self.segment.reader.field(self.row, name, meaning)?)
    }

    /// What the segment records about the field called `name`, or `None` if the sample lacks it.
    pub(super) fn packed_field(&self, name: &str) -> Result<Option<PackedField>> {
        let Some(placement) = self.placement(name)? else { return Ok(None) };
        let thumbnail = self.segment.reader.thumbnail(self.row, name)?;
        let statistics = self.segment.reader.statistics(self.row, name)?;
        Ok(Some(PackedField { placement, statistics, thumbnail }))
    }

    /// Whether two samples share the same stored array for a field, as the rows of a table that name one file do.
    pub(super) fn shares_field(&self, other: &Self, name: &str) -> Result<bool> {
        Ok(self.is_in_same_segment(other) && self.placement(name)? == other.placement(name)?)
    }

    /// The size that the survey found when the sample was packed.
    pub(super) fn size(&self) -> Result<SampleSize> {
        let previous = self.row.checked_sub(1).map(|row| Self { segment: self.segment.clone(), row });
        let mut size = SampleSize::default();
        for name in self.segment.schema().fields.keys() {
            let is_shared = match &previous {
                Some(previous) => self.shares_field(previous, name)?,
                None => false,
            };
            let Some(field) = self.field(name)? else { continue };
            let Some(placement) = self.placement(name)? else { continue };
            if is_shared {
                continue;
            }
            // Only a flat field has a run, which is its position in a ragged list.
            if placement.run.is_some() {
                size.add_flat(&field);
            } else {
                size.add_array(&field);
            }
        }
        Ok(size)
    }
}

/// The schemas of the segments that these samples lie in, once for each run of samples from one segment.
pub(super) fn segment_schemas(samples: &[PackedSample]) -> impl Iterator<Item = &Schema> {
    samples.chunk_by(PackedSample::is_in_same_segment).map(|run| run[0].segment.schema())
}

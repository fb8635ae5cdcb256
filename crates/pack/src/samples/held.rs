//! Samples that are packed already: in the store that is added to, or in the work of a pack that did not finish.

use std::path::PathBuf;
use std::sync::Arc;

use patchlens_dataset::store::OpenSegment;
use patchlens_dataset::store::format::{Placement, Root, SampleSource};
use patchlens_dataset::{Entry, Field, Schema};
use patchlens_formats::Folder;

use super::survey::Weight;
use crate::{Output, Result};

/// A whole segment.
pub(super) struct Held {
    pub(super) segment: OpenSegment,
    pub(super) folder: PathBuf,
    /// Whether it is in the store, rather than in the unfinished work.
    pub(super) is_published: bool,
    entries: Vec<Entry>,
    sources: Vec<SampleSource>,
}

/// One sample of a segment.
#[derive(Clone)]
pub(super) struct Row {
    pub(super) held: Arc<Held>,
    pub(super) number: usize,
}

impl Held {
    pub(super) fn published(output: &Output, root: &Root) -> Result<Vec<Arc<Self>>> {
        let source = Arc::new(Folder::open(&output.options.output)?);
        let open = |record: &patchlens_dataset::store::format::SegmentRecord| {
            Self::new(
                OpenSegment::read(source.clone(), &record.path, Some(record))?,
                output.store.join(&record.path),
                true,
            )
        };
        root.segments.iter().map(open).collect()
    }

    /// The newest first. One that does not open is done again, and another part may just have deleted it.
    pub(super) fn staged(output: &Output) -> Vec<Arc<Self>> {
        let entries =
            output.earlier_work().and_then(|done| std::fs::read_dir(done).ok()).into_iter().flatten().flatten();
        let mut names = Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
        names.sort();
        names.iter().rev().filter_map(|name| Self::open_staged(output, name).ok()).collect()
    }

    pub(super) fn open_staged(output: &Output, name: &str) -> Result<Arc<Self>> {
        Self::new(
            OpenSegment::read(Arc::new(Folder::open(&output.done())?), name, None)?,
            output.done().join(name),
            false,
        )
    }

    fn new(segment: OpenSegment, folder: PathBuf, is_published: bool) -> Result<Arc<Self>> {
        let entries = (0..segment.record().samples).map(|row| segment.entry(row, segment.schema()));
        let entries = entries.collect::<Result<_, _>>()?;
        Ok(Arc::new(Self { entries, sources: segment.sources()?, segment, folder, is_published }))
    }

    pub(super) fn len(&self) -> usize {
        self.sources.len()
    }

    pub(super) fn rows(self: &Arc<Self>) -> impl Iterator<Item = Row> {
        (0..self.len()).map(|number| Row { held: self.clone(), number })
    }
}

impl Row {
    fn own_entry(&self) -> &Entry {
        &self.held.entries[self.number]
    }

    pub(super) fn id(&self) -> &str {
        &self.own_entry().id
    }

    pub(super) fn entry(&self, schema: &Schema) -> Entry {
        self.own_entry().moved(self.held.segment.schema(), schema)
    }

    pub(super) fn source(&self) -> &SampleSource {
        &self.held.sources[self.number]
    }

    pub(super) fn placement(&self, field: &str) -> Result<Option<Placement>> {
        Ok(self.held.segment.placement(self.number, field)?)
    }

    pub(super) fn field(&self, name: &str) -> Result<Option<Field>> {
        let Some(meaning) = self.held.segment.schema().fields.get(name) else { return Ok(None) };
        Ok(self.held.segment.field(self.number, name, meaning)?)
    }

    /// Whether the two have one array for a field, as rows of a table that name one file do.
    pub(super) fn shares(&self, other: &Self, field: &str) -> Result<bool> {
        Ok(Arc::ptr_eq(&self.held, &other.held) && self.placement(field)? == other.placement(field)?)
    }

    /// What the survey found when the sample was packed.
    pub(super) fn weight(&self) -> Result<Weight> {
        let (mut weight, previous) =
            (Weight::default(), self.number.checked_sub(1).map(|number| Self { number, ..self.clone() }));
        for name in self.held.segment.schema().fields.keys() {
            let is_shared = previous.as_ref().map_or(Ok(false), |previous| self.shares(previous, name))?;
            if let Some((field, placement)) = self.field(name)?.zip(self.placement(name)?).filter(|_| !is_shared) {
                weight.add(&field, placement.run.is_some());
            }
        }
        Ok(weight)
    }
}

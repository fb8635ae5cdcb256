//! The [`Files`] type and its accessors: the samples of an open source, and what was assumed in finding them.
//!
//! A *group* is the files that belong together, such as an image and its mask. It usually holds one sample, but in a
//! layout with rows it holds one for each index along the arrays' first axis.

use std::sync::{Arc, OnceLock};

use patchlens_formats::{Error as FormatError, Scan, Source, shape_text};
use patchlens_hint::Message;

use super::columns::SchemaCells;
use super::field_array::LocatedArray;
use super::open_file::Opener;
use super::sample_list::SampleList;
use super::single_axes::VECTOR_IMAGE_AXES;
use super::unread::notes_on_unread_formats;
use crate::align::{Aligner, OpenedField};
use crate::cache::Cache;
use crate::categories::CategoryCache;
use crate::facts::FactCache;
use crate::health::Context;
use crate::labels::EncodingCache;
use crate::{Alignment, Dataset, Entry, Error, Field, LAYOUT_FILE, Layout, Result, Schema};

/// How many fields stay open. Each holds a file handle.
const CACHED_FIELDS: usize = 64;

const CACHED_FOLDERS: usize = 1024;

/// How many samples [`Files::layout_mismatch`] tries before it concludes that the layout does not fit.
const SAMPLES_TRIED: usize = 3;

/// A dataset that is read in place, from a source's own files. [`Files::open`] makes one.
pub struct Files {
    pub(super) opener: Opener,
    /// The layout, with its templates expanded and its roles guessed.
    pub(super) layout: Layout,
    pub(super) list: SampleList,
    pub(super) cells: SchemaCells,
    pub(super) archive_damage: Vec<String>,
    pub(super) unused_files: Vec<String>,
    pub(super) caches: Caches,
}

pub(super) struct Caches {
    fields: Cache<FieldKey, Option<Arc<OpenedField>>>,
    /// In a layout with rows, the whole arrays, which all the samples of a group share.
    pub(super) row_arrays: Cache<RowArrayKey, Option<Arc<LocatedArray>>>,
    categories: CategoryCache,
    encodings: EncodingCache,
    facts: FactCache,
    aligner: OnceLock<Aligner>,
    /// The hash of each folder's real path, by the path that messages give it.
    pub(super) folder_hashes: Cache<String, String>,
}

impl Default for Caches {
    fn default() -> Self {
        Self {
            fields: Cache::new(CACHED_FIELDS),
            row_arrays: Cache::new(CACHED_FIELDS),
            categories: CategoryCache::default(),
            encodings: EncodingCache::default(),
            facts: FactCache::default(),
            aligner: OnceLock::new(),
            folder_hashes: Cache::new(CACHED_FOLDERS),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct FieldKey {
    origin: ArrayOrigin,
    field: usize,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct RowArrayKey {
    pub(super) group: usize,
    pub(super) field: usize,
}

/// Where in the source a sample's arrays are. Samples with one origin, such as two rows of a table that name one
/// file, have the same arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayOrigin {
    group: usize,
    row: u64,
}

impl Files {
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Makes it cheap to open the fields of one sample after another, for as long as the result is kept.
    #[must_use]
    pub fn begin_scan(&self) -> Arc<Scan> {
        self.opener.source.begin_scan()
    }

    /// What was assumed and what was left out. Any axes that it names are those guessed for the first sample.
    pub fn notes(&self) -> Vec<Message> {
        let mut notes = self.list.notes.clone();
        notes.extend(notes_on_unread_formats(&*self.opener.source, &self.unused_files).into_iter().map(Message::from));
        let guesses: Vec<String> = (0..self.layout.fields.len()).filter_map(|field| self.guessed_axes(field)).collect();
        if !guesses.is_empty() {
            let guesses = guesses.join(" and ");
            notes.push(format!("assumed the axes of {guesses}; to change that, set `axes` in a {LAYOUT_FILE}").into());
        }
        notes.extend(self.note_on_vector_image().map(Message::from));
        notes
    }

    /// Says how to lose the time axis of a NIfTI vector image, if the first sample has one whose axes the layout leaves.
    fn note_on_vector_image(&self) -> Option<String> {
        let is_vector_image = |name: &&String| match self.own_field(0, name) {
            Ok(Some(field)) => field.geometry.axes == VECTOR_IMAGE_AXES && field.info().shape[3] == 1,
            _ => false,
        };
        let without_axes =
            self.layout.fields.iter().filter(|(_, rule)| rule.axes.is_empty() && rule.meaning.role.is_spatial());
        let name = without_axes.map(|(name, _)| name).find(is_vector_image)?;
        Some(format!(
            "`{name}` is {VECTOR_IMAGE_AXES} with one time point, as NIfTI keeps a vector image; to leave that axis out, \
             set axes = \"xyzc\" in a {LAYOUT_FILE}"
        ))
    }

    /// Describes a field's guessed axes, as in `image 20×30×40 as zyx`. `None` if the layout or the first sample's file
    /// states the axes, so that nothing was guessed.
    fn guessed_axes(&self, field: usize) -> Option<String> {
        let rule = &self.layout.fields[field];
        if !rule.axes.is_empty() || !rule.meaning.role.is_spatial() {
            return None;
        }
        let name = self.layout.field_name(field);
        let Ok(Some(opened)) = self.own_field(0, name) else { return None };
        if opened.picture.as_ref().is_some_and(|picture| !picture.has_guessed_axes)
            || self.first_file_states_axes(field)
        {
            return None;
        }
        Some(format!("{name} {} as {}", shape_text(&opened.info().shape), opened.geometry.axes))
    }

    /// What is wrong with each archive of which only a part could be listed, and with each file of rows that does not
    /// open. Samples are then missing.
    pub fn archive_damage(&self) -> &[String] {
        &self.archive_damage
    }

    /// What a health report needs to know besides the samples themselves.
    pub fn health_context(&self) -> Context {
        Context {
            group: self.layout.group.as_ref().map(|group| group.name.clone()),
            damage: self.archive_damage.clone(),
            damage_when_packed: Vec::new(),
            listed_twice: self.list.listed_twice.clone(),
        }
    }

    /// The keys of the files that no field, list or table uses.
    pub fn unused_files(&self) -> &[String] {
        &self.unused_files
    }

    /// If none of the first few samples matches the layout, the reason for the first whose files are intact.
    pub fn layout_mismatch(&self) -> Option<Message> {
        let first_field = self.schema().fields.keys().next()?;
        let mut first_mismatch = None;
        for sample in 0..self.sample_count().min(SAMPLES_TRIED) {
            match self.own_field(sample, first_field) {
                Err(error) if error.is_layout_mismatch() => first_mismatch.get_or_insert_with(|| error.message()),
                Err(Error::Format(FormatError::Damaged { .. })) => continue,
                _ => return None,
            };
        }
        first_mismatch
    }

    /// Whether many rows share each chunk, so that they are slow to read out of order.
    pub fn rows_share_chunks(&self) -> bool {
        self.list.rows_share_chunks
    }

    pub fn origin(&self, sample: usize) -> ArrayOrigin {
        let sample = &self.list.samples[sample];
        ArrayOrigin { group: sample.group, row: sample.row }
    }

    /// Whether a field comes from the sample's files, rather than from its row of a table.
    pub fn is_in_files(&self, field: &str) -> bool {
        self.layout.fields.contains_key(field)
    }

    /// Whether the sample has any file. A table may name a sample that has none.
    pub fn has_files(&self, sample: usize) -> bool {
        self.list.group_of(sample).files().next().is_some()
    }

    /// The unit to which [`Dataset::field`] converts: the layout's, or else the first sample's.
    pub fn unit(&self) -> Result<Option<&str>> {
        self.aligner().unit(self)
    }

    /// A field as its own file and the layout describe it, to look at where none of the sample's images can be opened.
    /// Nothing is taken from an image, so it may lie otherwise than [`Dataset::field`] would have it.
    pub fn field_without_images(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some((field, _, rule)) = self.layout.fields.get_full(name) else { return Ok(None) };
        let Some(located) = self.located_array(sample, field)? else { return Ok(None) };
        let mut opened = self.field_from(&located, &self.list.samples[sample], rule)?;
        rule.space.apply(&located.space, &mut opened.geometry, &self.layout.document, &located.relative_location)?;
        let open = |sample| self.open_field(sample, field);
        self.caches.encodings.with_encoding(self, name, Arc::new(opened), &open).map(Some)
    }

    fn aligner(&self) -> &Aligner {
        self.caches.aligner.get_or_init(|| Aligner::new(Some(&self.layout), None))
    }

    fn opened_field(&self, sample: usize, name: &str) -> Result<Option<Arc<OpenedField>>> {
        let Some(field) = self.layout.fields.get_index_of(name) else {
            return Ok(self.list_field(sample, name).map(OpenedField::new));
        };
        let key = FieldKey { origin: self.origin(sample), field };
        let open = |sample| self.open_field(sample, field);
        let open_with_encoding = || self.caches.encodings.open_field(self, sample, name, &open);
        self.caches.fields.get_or_open(key, || Ok(open_with_encoding()?.map(OpenedField::new)))
    }
}

impl Dataset for Files {
    fn name(&self) -> String {
        self.opener.source.name()
    }

    fn schema(&self) -> &Schema {
        &self.cells.schema
    }

    fn sample_count(&self) -> usize {
        self.list.samples.len()
    }

    fn entry(&self, sample: usize) -> Result<Entry> {
        let sample = &self.list.samples[sample];
        let columns = self.cells.columns.iter().map(|&column| sample.cell(column).text()).collect();
        Ok(Entry { id: sample.id.clone(), columns })
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some(opened) = self.opened_field(sample, name)? else { return Ok(None) };
        Ok(Some(opened.aligned(|own| self.aligner().align(self, sample, name, own))?.field.clone()))
    }

    fn own_field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        Ok(self.opened_field(sample, name)?.map(|opened| opened.own.clone()))
    }

    fn alignment(&self, sample: usize, name: &str) -> Result<Alignment> {
        let Some(opened) = self.opened_field(sample, name)? else { return Ok(Alignment::default()) };
        Ok(opened.aligned(|own| self.aligner().align(self, sample, name, own))?.alignment.clone())
    }

    fn categories(&self, column: usize) -> Result<Arc<[String]>> {
        self.caches.categories.get(self, column)
    }

    fn facts(&self) -> &FactCache {
        &self.caches.facts
    }

    fn as_files(&self) -> Option<&Files> {
        Some(self)
    }
}

//! Adding to a dataset from elsewhere: a table's columns, or a second source as one more field.
//!
//! Both are matched with the dataset's samples by id. The samples themselves, and their numbers, stay as they are.

mod field;
mod nnunet_splits;
mod table;

use std::sync::Arc;

use indexmap::IndexMap;
use patchlens_formats::Source;
use patchlens_formats::hdf5::Backend;
use patchlens_hint::Message;

use self::field::JoinedField;
use self::table::JoinedColumn;
use crate::align::{AlignedField, Aligner, Fit, OpenedField};
use crate::cache::Cache;
use crate::categories::CategoryCache;
use crate::facts::FactCache;
use crate::store::format::SampleSource;
use crate::{Alignment, Dataset, Entry, Error, Field, Files, Result, Schema};

/// How many of the joined fields stay open. Each holds a file handle.
const CACHED_FIELDS: usize = 16;

/// Something to join to a dataset.
#[derive(Clone)]
pub struct Addition {
    /// The name of the field that the source is to become. Without one, the source is a table.
    pub field: Option<String>,
    pub source: Arc<dyn Source>,
}

/// A dataset with any number of additions. With none, it gives just what its base does.
pub struct Joined {
    base: Arc<dyn Dataset>,
    schema: Schema,
    columns: Vec<JoinedColumn>,
    fields: IndexMap<String, JoinedField>,
    notes: Vec<Message>,
    opened_fields: Cache<FieldKey, Option<Arc<OpenedField>>>,
    categories: CategoryCache,
    aligner: Aligner,
}

#[derive(PartialEq, Eq, Hash)]
struct FieldKey {
    sample: usize,
    field: usize,
}

impl Joined {
    pub fn new(base: Arc<dyn Dataset>) -> Self {
        Self {
            schema: base.schema().clone(),
            base,
            columns: Vec::new(),
            fields: IndexMap::new(),
            notes: Vec::new(),
            opened_fields: Cache::new(CACHED_FIELDS),
            categories: CategoryCache::default(),
            aligner: Aligner::new(None, None),
        }
    }

    /// Joins one more table or field. After an error the dataset is as it was.
    pub fn add(&mut self, addition: &Addition, backend: Backend) -> Result<()> {
        match &addition.field {
            Some(name) => self.add_field(name, addition.source.clone(), backend),
            None => self.add_table(&*addition.source),
        }
    }

    /// What did not match, and what was assumed.
    pub fn notes(&self) -> &[Message] {
        &self.notes
    }

    /// The names of the fields that come from other sources.
    pub fn joined_fields(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// The files of a sample's joined fields.
    pub(crate) fn joined_sources(&self, sample: usize) -> Result<Vec<SampleSource>> {
        self.fields.values().filter_map(|field| field.source_of(sample)).collect()
    }

    /// A joined field, which must be the one with this `number`.
    fn opened_field(&self, sample: usize, number: usize) -> Result<Option<Arc<OpenedField>>> {
        let open = || Ok(self.fields[number].open(sample)?.map(OpenedField::new));
        self.opened_fields.get_or_open(FieldKey { sample, field: number }, open)
    }

    fn align(&self, sample: usize, name: &str, own: &Arc<Field>) -> Result<AlignedField> {
        let mut aligned = self.aligner.align(self, sample, name, own)?;
        // Only the base knows the unit and the spacing that its layout gives to the image.
        if !matches!(aligned.alignment.fit, Fit::Reference | Fit::OwnGrid | Fit::Elsewhere)
            && let Some(image) = self.base.field(sample, &aligned.alignment.image)?
        {
            let geometry = aligned.field.geometry.on_grid_of(&image.geometry);
            Arc::make_mut(&mut aligned.field).geometry = geometry;
        }
        Ok(aligned)
    }
}

/// An error about something that was to be joined.
fn refusal(location: impl Into<String>, cause: impl Into<String>) -> Error {
    Error::Unjoinable { location: location.into(), cause: cause.into() }
}

impl Dataset for Joined {
    fn name(&self) -> String {
        self.base.name()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn sample_count(&self) -> usize {
        self.base.sample_count()
    }

    fn entry(&self, sample: usize) -> Result<Entry> {
        let mut entry = self.base.entry(sample)?;
        entry.columns.resize(self.schema.columns.len(), String::new());
        for column in &self.columns {
            entry.columns[column.number].clone_from(&column.cells[sample]);
        }
        Ok(entry)
    }

    fn field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some(number) = self.fields.get_index_of(name) else { return self.base.field(sample, name) };
        let Some(opened) = self.opened_field(sample, number)? else { return Ok(None) };
        Ok(Some(opened.aligned(|own| self.align(sample, name, own))?.field.clone()))
    }

    fn own_field(&self, sample: usize, name: &str) -> Result<Option<Arc<Field>>> {
        let Some(number) = self.fields.get_index_of(name) else { return self.base.own_field(sample, name) };
        Ok(self.opened_field(sample, number)?.map(|opened| opened.own.clone()))
    }

    fn alignment(&self, sample: usize, name: &str) -> Result<Alignment> {
        let Some(number) = self.fields.get_index_of(name) else { return self.base.alignment(sample, name) };
        let Some(opened) = self.opened_field(sample, number)? else { return Ok(Alignment::default()) };
        Ok(opened.aligned(|own| self.align(sample, name, own))?.alignment.clone())
    }

    fn categories(&self, column: usize) -> Result<Arc<[String]>> {
        if self.columns.iter().any(|joined| joined.number == column) {
            self.categories.get(self, column)
        } else {
            self.base.categories(column)
        }
    }

    fn facts(&self) -> &FactCache {
        self.base.facts()
    }

    fn as_files(&self) -> Option<&Files> {
        self.base.as_files()
    }

    fn id_in_source<'a>(&self, id: &'a str) -> &'a str {
        self.base.id_in_source(id)
    }
}

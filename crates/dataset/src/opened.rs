//! A source that has been opened, as a store or as files, with whatever has been joined to it.
//!
//! It is a [`Dataset`], and also says where its samples come from, which a pack records.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use patchlens_formats::Scan;
use patchlens_hint::Message;
use xxhash_rust::xxh3::xxh3_64;

use crate::health::{Context, Profile};
use crate::store::Store;
use crate::store::format::{LayoutRecord, SampleSource};
use crate::{Dataset, Files, Joined, Result, Role};

/// One source's own samples.
#[derive(Clone)]
pub enum Base {
    /// What `pack` wrote.
    Store(Arc<Store>),
    /// Files that are read where they lie.
    Files(Arc<Files>),
}

impl Base {
    pub fn dataset(&self) -> Arc<dyn Dataset> {
        match self {
            Self::Store(store) => store.clone(),
            Self::Files(files) => files.clone(),
        }
    }

    /// The files that a sample is read from. For a store they are those that it was packed from.
    pub(crate) fn source_of(&self, sample: usize) -> Result<SampleSource> {
        match self {
            Self::Store(store) => store.source_of(sample),
            Self::Files(files) => files.source_of(sample),
        }
    }
}

/// A [`Base`] and its additions. It dereferences to the dataset that they make together.
pub struct Opened {
    pub base: Base,
    joined: Joined,
}

impl From<Base> for Opened {
    fn from(base: Base) -> Self {
        Self { joined: Joined::new(base.dataset()), base }
    }
}

impl Deref for Opened {
    type Target = Joined;

    fn deref(&self) -> &Joined {
        &self.joined
    }
}

impl DerefMut for Opened {
    fn deref_mut(&mut self) -> &mut Joined {
        &mut self.joined
    }
}

impl Opened {
    pub fn dataset(&self) -> &dyn Dataset {
        &self.joined
    }

    pub fn into_dataset(self) -> Box<dyn Dataset> {
        Box::new(self.joined)
    }

    pub fn store(&self) -> Option<&Store> {
        if let Base::Store(store) = &self.base { Some(store) } else { None }
    }

    pub fn files(&self) -> Option<&Files> {
        if let Base::Files(files) = &self.base { Some(files) } else { None }
    }

    /// The store that holds the field `name`. There is none for a joined field.
    pub fn store_of(&self, name: &str) -> Option<&Store> {
        self.store().filter(|store| store.schema().fields.contains_key(name))
    }

    /// The layout with which the files are read, or with which a store's were.
    pub fn layout(&self) -> LayoutRecord {
        match &self.base {
            Base::Store(store) => store.root().layout.clone(),
            Base::Files(files) => {
                let layout = files.layout();
                let document = &layout.document;
                LayoutRecord {
                    name: document.name.to_string(),
                    toml: document.text.to_string(),
                    recipe: layout.recipe.clone(),
                }
            }
        }
    }

    /// What was assumed and what was left out: in reading the files or in packing them.
    pub fn source_notes(&self) -> Vec<Message> {
        match &self.base {
            Base::Store(store) => store.root().provenance.notes.iter().map(Message::from).collect(),
            Base::Files(files) => files.notes(),
        }
    }

    /// See [`Files::archive_damage`].
    pub fn archive_damage(&self) -> &[String] {
        self.files().map_or(&[], Files::archive_damage)
    }

    /// See [`Files::begin_scan`].
    #[must_use]
    pub fn begin_scan(&self) -> Option<Arc<Scan>> {
        self.files().map(Files::begin_scan)
    }

    /// The unit in which the fields' places are given.
    pub fn unit(&self) -> Result<Option<&str>> {
        match &self.base {
            Base::Store(store) => store.unit(),
            Base::Files(files) => files.unit(),
        }
    }

    pub fn health_context(&self) -> Result<Context> {
        match &self.base {
            Base::Store(store) => store.health_context(),
            Base::Files(files) => Ok(files.health_context()),
        }
    }

    /// Completes a sample's profiles from a store's index with those of its joined fields, which are read whole.
    pub fn add_joined_profiles(&self, sample: usize, profiles: &mut Vec<Profile>) -> Result<()> {
        for name in self.joined.joined_fields() {
            profiles.push(Profile::scan_field(&self.joined, sample, name)?);
        }
        Ok(())
    }

    /// Names and fingerprints every file of a sample, those of its joined fields too.
    pub fn source_of(&self, sample: usize) -> Result<SampleSource> {
        let mut source = self.base.source_of(sample)?;
        for joined in self.joined.joined_sources(sample)? {
            source.files.extend(joined.files);
            source.stamp = format!("{:016x}", xxh3_64((source.stamp + &joined.stamp).as_bytes()));
        }
        Ok(source)
    }

    /// Whether samples that come from the same files have the same values in a field. A table's rows have their own.
    pub fn is_in_files(&self, field: &str) -> bool {
        match self.files() {
            Some(files) if files.is_in_files(field) => true,
            _ => self.schema().fields.get(field).is_some_and(|meaning| meaning.role != Role::Array),
        }
    }

    /// See [`Files::has_files`].
    pub fn has_files(&self, sample: usize) -> bool {
        self.files().is_none_or(|files| files.has_files(sample))
    }

    /// See [`Files::labels_field_of`].
    pub fn labels_field_of(&self, sample: usize) -> Option<&str> {
        self.files()?.labels_field_of(sample)
    }
}

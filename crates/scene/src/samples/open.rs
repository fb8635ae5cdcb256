//! Opens the source's samples, and holds them with what is cached about them.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::sync::Arc;

use patchlens_dataset::document::Document;
use patchlens_dataset::store::Store;
use patchlens_dataset::table::SampleTable;
use patchlens_dataset::{Dataset, Field, Layout, LayoutChoice, Role};
use patchlens_engine::internal::{Base, Hdf5Backend, Opened, open_within};
use patchlens_formats::{Archives, Extent, Source};
use patchlens_protocol::session::Session;

use super::classes::ClassCache;
use crate::failure::{Failure, Result};
use crate::fetcher::{Fetcher, fetch};
use crate::read_cache::ReadCache;

/// How many of a store's segments (folders of samples) are fetched before anything is shown. Others are fetched as they
/// are needed.
const SEGMENTS_AHEAD: usize = 128;

/// How many samples are tried in the search for a field that opens.
const TRIED_SAMPLES: usize = 16;

/// An open dataset.
pub(crate) struct Samples {
    pub(crate) session: Session,
    /// The part of the source that the samples are in.
    pub(crate) source: Archives,
    pub(crate) opened: Opened,
    pub(crate) fetcher: Rc<dyn Fetcher>,
    pub(crate) read_cache: ReadCache,
    pub(super) class_cache: ClassCache,
    /// The samples' columns, once something has needed them.
    table: RefCell<Option<SampleTable>>,
}

/// A field, and the number of the sample that it belongs to.
pub(crate) struct FieldOfSample {
    pub(crate) sample: usize,
    pub(crate) field: Arc<Field>,
}

impl Samples {
    pub(crate) async fn open(source: Archives, session: Session, fetcher: Rc<dyn Fetcher>) -> Result<Self> {
        let opened = open_within(source.clone(), || layout_choice(&session), Hdf5Backend::InPlace)?;
        match &opened.base {
            Base::Store(store) => fetch_store_metadata(store, &source, &*fetcher).await?,
            Base::Files(files) => {
                if let Some(misfit) = files.layout_mismatch() {
                    return Err(Failure(misfit));
                }
            }
        }
        Ok(Self {
            session,
            source,
            opened,
            fetcher,
            read_cache: ReadCache::default(),
            class_cache: ClassCache::default(),
            table: RefCell::default(),
        })
    }

    pub(crate) fn dataset(&self) -> &dyn Dataset {
        self.opened.dataset()
    }

    /// The store, unless the samples are read in place from other files.
    pub(crate) fn store(&self) -> Option<&Store> {
        self.opened.store()
    }

    /// The names of the fields that have `role`.
    pub(crate) fn field_names(&self, role: Role) -> impl Iterator<Item = &str> {
        let fields = self.dataset().schema().fields.iter();
        fields.filter(move |(_, meaning)| meaning.role == role).map(|(name, _)| name.as_str())
    }

    /// The name of the first field that has `role`.
    pub(crate) fn first_field_name(&self, role: Role) -> Option<&str> {
        self.field_names(role).next()
    }

    /// Tries the field called `name` in the first few samples, and returns the first one that opens.
    pub(crate) fn first_readable(&self, name: &str) -> Option<FieldOfSample> {
        for sample in 0..self.dataset().sample_count().min(TRIED_SAMPLES) {
            if let Ok(Some(field)) = self.dataset().field(sample, name)
                && field.check().is_ok()
            {
                return Some(FieldOfSample { sample, field });
            }
        }
        None
    }

    /// The table of the samples' columns, which is built on first use.
    pub(crate) fn table(&self) -> Result<RefMut<'_, SampleTable>> {
        let mut slot = self.table.borrow_mut();
        let table = match slot.take() {
            Some(table) => table,
            None => SampleTable::new(self.dataset())?,
        };
        Ok(RefMut::map(slot, |slot| slot.insert(table)))
    }
}

fn layout_choice(session: &Session) -> patchlens_engine::Result<LayoutChoice> {
    let Some(toml) = &session.layout else { return Ok(LayoutChoice::Own) };
    let layout = Layout::parse(Document::new(&toml.name, &toml.text)).map_err(patchlens_dataset::Error::from)?;
    Ok(LayoutChoice::Given(layout.into()))
}

/// Fetches the first segments' metadata and indexes concurrently, as listing the samples would read them one by one.
async fn fetch_store_metadata(store: &Store, source: &Archives, fetcher: &dyn Fetcher) -> Result<()> {
    let mut segments = Vec::new();
    for key in store.segment_keys().take(SEGMENTS_AHEAD) {
        segments.push(Extent::whole(source.open(&key)?));
    }
    let _pinned_segments = fetch(fetcher, &segments).await?;
    let mut indexes = Vec::new();
    for segment in 0..segments.len() {
        indexes.extend(store.index_extents(segment)?);
    }
    fetch(fetcher, &indexes).await?;
    Ok(())
}

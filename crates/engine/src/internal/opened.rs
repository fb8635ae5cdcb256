//! Opens a source as a dataset: as a store if it is one, and otherwise as files with a layout.

use std::fmt::Display;
use std::sync::Arc;

use patchlens_dataset::store::Store;
use patchlens_dataset::{Base, Files, LayoutChoice, Opened};
use patchlens_formats::{Archives, Source, hdf5, watching_for_outages};
use patchlens_hint::{Hint, Message};
use patchlens_recipe::Recipe;

use crate::{Error, Result};

/// Which code finds the arrays in HDF5 files.
#[derive(Clone, Copy)]
pub enum Hdf5Backend {
    /// The reader in Rust, which takes no global lock, and so survives a fork.
    InPlace,
    /// libhdf5, which opens everything. It is for packing.
    #[cfg(feature = "pack")]
    Library,
}

impl Hdf5Backend {
    pub(super) fn opener(self) -> hdf5::Backend {
        match self {
            Self::InPlace => hdf5::reader::open,
            #[cfg(feature = "pack")]
            Self::Library => patchlens_pack::libhdf5::open,
        }
    }
}

/// Opens a store, or else files by the layout that is chosen.
///
/// A store has its own layout, so `layout` is then ignored. To refuse that case instead, use [`layout_for_a_store`].
pub fn open_source(source: Arc<dyn Source>, layout: LayoutChoice, backend: Hdf5Backend) -> Result<Opened> {
    store_or_files(source.clone(), Archives::new(source), || Ok(layout), backend)
}

/// As [`open_source`], but shares the indexes of archives with the clones of `source`, and calls `layout` only if the
/// source is not a store.
pub fn open_within(
    source: Archives,
    layout: impl FnOnce() -> Result<LayoutChoice>,
    backend: Hdf5Backend,
) -> Result<Opened> {
    store_or_files(Arc::new(source.clone()), source, layout, backend)
}

/// `as_store` and `as_files` are the same source, in the form that each kind of dataset reads.
fn store_or_files(
    as_store: Arc<dyn Source>,
    as_files: Archives,
    layout: impl FnOnce() -> Result<LayoutChoice>,
    backend: Hdf5Backend,
) -> Result<Opened> {
    if let Some(store) = Store::open(as_store)? {
        return Ok(Base::Store(Arc::new(store)).into());
    }
    let layout = layout()?;
    // Finding the samples passes over files that it cannot read, and in an outage would find the wrong ones.
    let files = watching_for_outages(|| Files::open_with_archives(as_files, layout, backend.opener()))?;
    Ok(Base::Files(Arc::new(files)).into())
}

/// The built-in recipe that the dataset's layout names as suiting it, perhaps with settings.
pub fn recipe_of_layout(opened: &Opened) -> Option<&str> {
    match &opened.base {
        Base::Store(store) => store.root().layout.recipe.as_deref(),
        Base::Files(files) => files.layout().recipe.as_deref(),
    }
}

/// The built-in recipe that suits the dataset, by its layout and its first image.
pub fn suited_recipe(opened: &Opened) -> Option<&str> {
    let layout: &str = match &opened.base {
        Base::Store(store) => &store.root().layout.name,
        Base::Files(files) => &files.layout().document.name,
    };
    Recipe::suited_to(opened.dataset(), layout, recipe_of_layout(opened))
}

/// The error for a request that gives a layout although its source is a store.
pub fn layout_for_a_store(store: impl Display) -> Error {
    let message = Message::from(format!("{store} is a store, which has its layout already; leave out "));
    Error::request(message.hint(Hint::Layout))
}

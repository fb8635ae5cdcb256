//! Decides how a source is packed or described: as samples, and then with which layout, or as a tree of arrays.

use patchlens_dataset::document::Document;
use patchlens_dataset::store::format::{LayoutRecord, TREE};
use patchlens_dataset::{Error as DatasetError, LAYOUT_FILE, Layout, LayoutChoice};
use patchlens_formats::{Archives, Source, extension};
use patchlens_hint::Message;

use super::tree_source::has_hdf5;
use crate::internal::{Hdf5Backend, Location, Notes, Opened, SourceRequest};
use crate::{Error, Result};

/// How a source is interpreted.
pub enum Packable {
    Samples(Box<Opened>),
    /// HDF5 files, whose groups, datasets and attributes are mirrored as they are.
    Tree,
    /// Another tool's Zarr that no layout of samples fits. The error says why. Its arrays can only be listed.
    Neither(Error),
}

impl From<Opened> for Packable {
    fn from(opened: Opened) -> Self {
        Self::Samples(Box::new(opened))
    }
}

impl Packable {
    /// `earlier` is the layout of the store that the source is added to, if there is one.
    pub fn open(
        location: &Location,
        request: &SourceRequest,
        earlier: Option<&LayoutRecord>,
        notes: &mut Notes,
    ) -> Result<Self> {
        let asks_for_tree = request.layout.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(TREE));
        let Some(earlier) = earlier else {
            return if asks_for_tree { Ok(Self::Tree) } else { for_new_store(location, request, notes) };
        };
        // A tree has no layout, so its record has no TOML text.
        let was_tree = earlier.toml.is_empty();
        if request.layout.is_some() && asks_for_tree != was_tree {
            return Err(another_layout(earlier));
        }
        if was_tree {
            return Ok(Self::Tree);
        }
        for_existing_store(location, request, earlier).map(Self::from)
    }
}

/// Takes the source as samples, unless the layout was left to be guessed and no guess fits.
fn for_new_store(location: &Location, request: &SourceRequest, notes: &mut Notes) -> Result<Packable> {
    let opened = open_as_requested(location, request);
    if request.layout.is_some() || has_own_layout(location) {
        return opened.map(Packable::from);
    }
    let Some(misfit) = misfit_of(&opened) else { return opened.map(Packable::from) };
    if has_hdf5(location) {
        let note = Message::from("taking it as a tree of groups and datasets, as no layout of samples fits (");
        notes.remark(note.then(misfit).then(")"));
        return Ok(Packable::Tree);
    }
    if has_zarr(location) {
        return Ok(Packable::Neither(opened.err().unwrap_or_else(|| Error::other(misfit))));
    }
    opened.map(Packable::from)
}

/// Opens the source with the layout that the store was packed with, and refuses if the user has chosen another.
fn for_existing_store(location: &Location, request: &SourceRequest, earlier: &LayoutRecord) -> Result<Opened> {
    let opened = open_as_requested(location, request);
    // Naming the store's own built-in layout does not count as choosing another, even if that built-in's text has
    // changed since the store was packed.
    let is_chosen = match &request.layout {
        Some(name) => earlier.name != *name || Layout::built_in(name).is_none(),
        None => has_own_layout(location),
    };
    match opened {
        Ok(opened) if has_layout(&opened, earlier) => Ok(opened),
        Ok(opened) if opened.store().is_some() => {
            let name = location.path.display();
            Err(Error::request(format!(
                "{name} and the output were packed with different layouts, so cannot be merged"
            )))
        }
        Ok(_) if is_chosen => Err(another_layout(earlier)),
        opened if is_chosen => opened,
        _ => {
            let layout = Layout::parse(Document::new(&earlier.name, &earlier.toml)).map_err(DatasetError::from)?;
            location.open_dataset(LayoutChoice::Given(Box::new(layout)), Hdf5Backend::Library)
        }
    }
}

fn has_layout(opened: &Opened, layout: &LayoutRecord) -> bool {
    let own = opened.layout();
    Document::new(&own.name, &own.toml).is_equivalent_to(&layout.toml)
}

fn open_as_requested(location: &Location, request: &SourceRequest) -> Result<Opened> {
    location.open_dataset(request.layout_choice()?, Hdf5Backend::Library)
}

/// Why no layout fits the source. `None` if one fits, or if the failure has another cause, such as a damaged file.
fn misfit_of(opened: &Result<Opened>) -> Option<Message> {
    match opened {
        Ok(opened) => opened.files()?.layout_mismatch(),
        Err(error) if error.dataset_error().is_some_and(DatasetError::is_layout_mismatch) => Some(error.message()),
        Err(_) => None,
    }
}

fn another_layout(earlier: &LayoutRecord) -> Error {
    let advice = "`patchlens init STORE` prints it; use that, or choose another output";
    Error::request(format!("the output was packed with another layout, {}; {advice}", earlier.name))
}

fn has_own_layout(location: &Location) -> bool {
    let children = location.source.children("").unwrap_or_default();
    children.iter().any(|child| child.name.eq_ignore_ascii_case(LAYOUT_FILE))
}

fn has_zarr(location: &Location) -> bool {
    let keys = Archives::new(location.source.clone()).keys().unwrap_or_default();
    keys.iter().any(|key| extension(key) == "zarr")
}

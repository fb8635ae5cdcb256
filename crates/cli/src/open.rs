//! From the words of a command line to datasets, layouts and recipes.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use patchlens_dataset::document::{Document, unknown};
use patchlens_dataset::store::Store;
use patchlens_dataset::store::format::TREE;
use patchlens_dataset::{Condition, Dataset, Files, IdList, Layout, LayoutChoice};
use patchlens_recipe::Recipe;

use crate::place::Place;
use crate::report::{self, Usage};

const MAX_LIST_BYTES: u64 = 512 << 20;

pub(crate) enum Opened {
    Store(Box<Store>),
    Files(Box<Files>),
}

impl Opened {
    pub(crate) fn dataset(&self) -> &dyn Dataset {
        match self {
            Self::Store(store) => &**store,
            Self::Files(files) => &**files,
        }
    }

    pub(crate) fn into_dataset(self) -> Box<dyn Dataset> {
        match self {
            Self::Store(store) => store,
            Self::Files(files) => files,
        }
    }
}

/// Which back end finds the arrays in HDF5 files.
#[derive(Clone, Copy)]
pub(crate) enum Hdf5 {
    /// The one that takes no global lock.
    InPlace,
    /// The one that opens everything, for packing.
    Library,
}

/// A store, or else files.
pub(crate) fn source(place: &Place, layout: LayoutChoice, hdf5: Hdf5) -> Result<Opened> {
    if let Some(store) = Store::open(place.source.clone())? {
        return match layout {
            LayoutChoice::Given(_) => Err(has_layout(place)),
            _ => Ok(Opened::Store(Box::new(store))),
        };
    }
    let backend = match hdf5 {
        Hdf5::InPlace => patchlens_formats::hdf5::reader::open,
        Hdf5::Library => patchlens_pack::libhdf5::open,
    };
    Ok(Opened::Files(Box::new(Files::open(place.source.clone(), layout, backend)?)))
}

pub(crate) fn has_layout(store: &Place) -> anyhow::Error {
    Usage(format!("{} is a store, which has its layout already; leave out --layout", store.path.display())).into()
}

/// A built-in layout, or a file.
pub(crate) fn layout(name: &str) -> Result<LayoutChoice> {
    let layout = match Layout::built_in(name) {
        Some(layout) => layout,
        None if name.eq_ignore_ascii_case(TREE) => {
            return Err(Usage("a tree has no samples, so it is only for `pack` and `info`".into()).into());
        }
        None => Layout::parse(file("layout", name, &[Layout::built_in_names(), vec![TREE]].concat())?)
            .map_err(patchlens_dataset::Error::from)?,
    };
    Ok(LayoutChoice::Given(Box::new(layout)))
}

/// The text of a built-in recipe, or of a file.
pub(crate) fn recipe(name: &str) -> Result<Document> {
    Recipe::built_in(name).map_or_else(|| file("recipe", name, &Recipe::built_in_names()), Ok)
}

/// The samples for which the conditions hold, less what the lists leave out. Each list comes with whether it excludes.
pub(crate) fn select(
    dataset: &dyn Dataset,
    conditions: &[Condition],
    lists: impl Iterator<Item = Result<(IdList, bool)>>,
) -> Result<Vec<usize>> {
    let (mut samples, notes) = patchlens_dataset::select(dataset, conditions)?;
    report::notes(&notes);
    for list in lists {
        let (list, excludes) = list?;
        report::notes(list.apply(dataset, &mut samples, excludes)?.as_slice());
    }
    Ok(samples)
}

pub(crate) fn id_list(path: &Path) -> Result<IdList> {
    let name = path.display();
    let bytes = start_of(path, MAX_LIST_BYTES + 1).with_context(|| format!("{name}: cannot read the list of ids"))?;
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_LIST_BYTES,
        "{name}: this is past the limit of {MAX_LIST_BYTES} bytes for a list of ids"
    );
    Ok(IdList::new(&path.display().to_string(), &bytes)?)
}

fn file(kind: &str, name: &str, built_in: &[&str]) -> Result<Document> {
    if !Path::new(name).exists() && !name.contains(['.', '/', '\\']) {
        return Err(Usage(unknown(kind, name, built_in)).into());
    }
    document(kind, name)
}

pub(crate) fn document(kind: &str, name: &str) -> Result<Document> {
    let bytes =
        start_of(name.as_ref(), Document::READ_BYTES).with_context(|| format!("{name}: cannot read the {kind}"))?;
    Ok(Document::from_bytes(name, &bytes)?)
}

/// It may be a pipe, which has no size to ask for.
fn start_of(path: &Path, most_bytes: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(most_bytes).read_to_end(&mut bytes).map(|_| bytes)
}

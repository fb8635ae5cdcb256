//! From the words of a command line to datasets, layouts and recipes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use patchlens_dataset::document::{Document, unknown};
use patchlens_dataset::store::Store;
use patchlens_dataset::{Dataset, Files, Layout};
use patchlens_formats::Folder;
use patchlens_recipe::Recipe;

use crate::report::Usage;

pub(crate) enum Opened {
    Store(Store),
    Files(Files),
}

impl Opened {
    pub(crate) fn dataset(&self) -> &dyn Dataset {
        match self {
            Self::Store(store) => store,
            Self::Files(files) => files,
        }
    }
}

/// A store, or else files with the named `layout` or the one that fits them.
pub(crate) fn source(path: &Path, layout: Option<&str>) -> Result<Opened> {
    if path.extension().is_some_and(|extension| extension == "unfinished")
        || !path.exists() && path.with_added_extension("unfinished").exists()
    {
        anyhow::bail!(
            "{}: the pack that writes this store has not finished; wait for it, or run it again",
            path.display()
        );
    }
    let folder = Arc::new(Folder::open(path)?);
    if let Some(store) = Store::open(folder.clone())? {
        return match layout {
            Some(_) => {
                Err(Usage(format!("{} is a store, which has its layout already; leave out --layout", path.display()))
                    .into())
            }
            None => Ok(Opened::Store(store)),
        };
    }
    let parse = |name: &str| -> Result<Layout> {
        match Layout::built_in(name) {
            Some(layout) => Ok(layout),
            None => Ok(Layout::parse(file("layout", name, &Layout::built_in_names())?)
                .map_err(patchlens_dataset::Error::from)?),
        }
    };
    Ok(Opened::Files(Files::open(folder, layout.map(parse).transpose()?, patchlens_pack::libhdf5::open)?))
}

/// The text of a built-in recipe, or of a file.
pub(crate) fn recipe(name: &str) -> Result<Document> {
    Recipe::built_in(name).map_or_else(|| file("recipe", name, &Recipe::built_in_names()), Ok)
}

fn file(kind: &str, name: &str, built_in: &[&str]) -> Result<Document> {
    if !Path::new(name).exists() && !name.contains(['.', '/', '\\']) {
        return Err(Usage(unknown(kind, name, built_in)).into());
    }
    let bytes = std::fs::read(name).with_context(|| format!("{name}: cannot read the {kind}"))?;
    Ok(Document::from_bytes(name, &bytes)?)
}

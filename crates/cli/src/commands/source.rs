//! The flags that the commands which read samples share, which say what dataset to read.

use std::path::PathBuf;

use anyhow::{Result, bail};
use patchlens_dataset::{Condition, Files};
use patchlens_engine::internal::{Hdf5Backend, Ids, Join, SelectedSamples, Selection, SourceRequest};

use crate::report::{self, printing_waits};

/// The arguments that say which dataset to read.
#[derive(clap::Args)]
pub(super) struct SourceArguments {
    /// A store, a folder, an archive or one file: a path, an HTTP URL or hf://datasets/OWNER/NAME
    source: PathBuf,
    /// Of the files with its extension, use only those that this matches, such as 'data/00?.tar'
    #[arg(long, value_name = "GLOB")]
    files: Vec<String>,
    /// A built-in layout, a TOML file, or `tree` to mirror HDF5 files [default: SOURCE/dataset.toml, or the built-in that fits]
    #[arg(long, value_name = "L")]
    layout: Option<String>,
    /// Add a table's columns, or as NAME=PATH a second source as the field NAME; both are matched by id
    #[arg(long = "with", value_name = "TABLE|NAME=PATH")]
    joins: Vec<Join>,
    /// Keep only the samples whose column K is V; also K!=V, K<V, K>V and lists such as K=a,b
    #[arg(long = "where", value_name = "K=V")]
    conditions: Vec<Condition>,
    /// Keep only the samples that this file lists, an id on each line
    #[arg(long, value_name = "FILE")]
    ids: Option<PathBuf>,
    /// Leave out the samples that this file lists
    #[arg(long, value_name = "FILE")]
    exclude: Vec<PathBuf>,
}

impl SourceArguments {
    /// Opens the samples and prints what was assumed about them. A damaged archive is refused, as it has lost some.
    pub(super) fn open_whole(&self) -> Result<SelectedSamples> {
        let selected =
            report::printing_notes(|notes| self.request().open(Hdf5Backend::Library, printing_waits(), notes))?;
        if let Some(damage) = selected.opened.archive_damage().first() {
            bail!("{damage}");
        }
        report::notes(selected.opened.files().map(Files::notes).unwrap_or_default());
        Ok(selected)
    }

    pub(super) fn request(&self) -> SourceRequest {
        SourceRequest {
            location: self.source.clone(),
            files: self.files.clone(),
            layout: self.layout.clone(),
            joins: self.joins.clone(),
            selection: Selection {
                conditions: self.conditions.clone(),
                ids: self.ids.clone().map(Ids::File),
                exclude: self.exclude.iter().cloned().map(Ids::File).collect(),
            },
        }
    }
}

//! One module for each command.

pub(crate) mod check;
pub(crate) mod demo;
pub(crate) mod info;
pub(crate) mod init;
pub(crate) mod pack;
pub(crate) mod run;
pub(crate) mod runs;
pub(crate) mod view;

use std::path::PathBuf;

use anyhow::Result;
use patchlens_dataset::{Condition, Dataset, LayoutChoice};

use crate::open::{self, Hdf5, Opened};
use crate::place::Place;
use crate::report;

/// The arguments that say which dataset to read.
#[derive(clap::Args)]
pub(crate) struct SourceArguments {
    /// A store, a folder, an archive or one file: a path, an HTTP URL or hf://datasets/OWNER/NAME
    source: PathBuf,
    /// Of the files with its extension, use only those that this matches, such as 'data/00?.tar'
    #[arg(long, value_name = "GLOB")]
    files: Vec<String>,
    /// A built-in layout, a TOML file, or `tree` to mirror HDF5 files [default: SOURCE/dataset.toml, or the built-in that fits]
    #[arg(long, value_name = "L")]
    layout: Option<String>,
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
    fn place(&self) -> Result<Place> {
        Place::open(&self.source, &self.files)
    }

    /// The dataset, and the samples that were asked for.
    fn open(&self, hdf5: Hdf5) -> Result<(Opened, Vec<usize>)> {
        let opened =
            open::source(&self.place()?, self.layout.as_deref().map_or(Ok(LayoutChoice::Own), open::layout)?, hdf5)?;
        let samples = self.select(opened.dataset())?;
        Ok((opened, samples))
    }

    fn require_no_selection(&self) -> Result<()> {
        match self.conditions.is_empty() && self.ids.is_none() && self.exclude.is_empty() {
            true => Ok(()),
            false => Err(report::Usage(
                "a tree has no samples to choose from; leave out --where, --ids and --exclude".into(),
            )
            .into()),
        }
    }

    fn select(&self, dataset: &dyn Dataset) -> Result<Vec<usize>> {
        let paths = self.ids.iter().map(|path| (path, false)).chain(self.exclude.iter().map(|path| (path, true)));
        open::select(dataset, &self.conditions, paths.map(|(path, excludes)| Ok((open::id_list(path)?, excludes))))
    }
}
